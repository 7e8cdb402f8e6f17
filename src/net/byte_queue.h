/* Bytes that are appended at one end and dropped from the other. All zeros is the empty queue. */
#pragma once

#include "util/bytes.h"

struct byte_queue {
    struct bytes bytes; /* append here */
    size_t dropped;
};

static inline struct span byte_queue_span(const struct byte_queue *queue)
{
    size_t size = queue->bytes.size - queue->dropped;
    return (struct span){size ? queue->bytes.data + queue->dropped : NULL, size};
}

static inline size_t byte_queue_size(const struct byte_queue *queue)
{
    return queue->bytes.size - queue->dropped;
}

static inline void byte_queue_drop(struct byte_queue *queue, size_t size)
{
    enum { KEPT_CAPACITY = 16 << 20 };
    queue->dropped += size;
    struct span rest = byte_queue_span(queue);
    if (rest.size > queue->dropped)
        return;
    if (rest.size)
        memmove(queue->bytes.data, rest.data, rest.size);
    else if (queue->bytes.capacity > KEPT_CAPACITY && !queue->bytes.failed)
        bytes_free(&queue->bytes);
    queue->bytes.size = rest.size;
    queue->dropped = 0;
}
