/* What the fuzzers of a remote device's two ends share. Their input is a series of steps, each led by a byte. Most
 * steps feed a link with a message that is a valid one but for a few edits, since random bytes rarely get past the
 * first check; others feed it frames about bulk data, or raw bytes. */
#pragma once

#include "cpu.h"
#include "formats/driver.h"
#include "input.h"
#include "net/link_state.h"
#include "net/messages.h"
#include "util/file.h"

#include <fcntl.h>
#include <unistd.h>

enum { BULK_BYTES = LINK_BULK_THRESHOLD + 4464, MAPPED_BYTES = 2 << 20, FEEDING_STEPS = 16 };

/* Mostly small, or near a power of two. */
static inline uint64_t next_number(void)
{
    uint8_t byte = next_byte();
    if (byte < 192)
        return byte < 128 ? byte % 8 : byte - 128U;
    if (byte < 252)
        return ((uint64_t)1 << next_byte() % 64) + byte % 3 - 1;
    return byte == 252 ? BULK_BYTES : byte == 253 ? UINT64_MAX - next_byte() : read_u64(&input);
}

static inline void append_edited(struct bytes *bytes, struct span original, unsigned edits)
{
    bytes_append(bytes, original.data, original.size);
    for (; edits && bytes->size; edits--) {
        size_t place = next_byte();
        place |= (size_t)next_byte() << 8;
        bytes->data[place % bytes->size] = (char)next_byte();
    }
}

static inline void feed_frame(struct link *link, struct frame frame, const char *body)
{
    struct bytes header = {0};
    bytes_append_frame(&header, frame);
    link_feed(link, bytes_span(&header));
    link_feed(link, (struct span){body, frame.size});
    bytes_free(&header);
}

static inline void feed_parts(struct link *link, struct span head, struct span data)
{
    struct bytes stream = {0};
    bytes_append_u32(&stream, (uint32_t)(head.size + data.size));
    bytes_append(&stream, head.data, head.size);
    bytes_append(&stream, data.data, data.size);
    feed_frame(link, (struct frame){FRAME_STREAM, (uint32_t)stream.size, link->out.acknowledged, link->out.credit},
               stream.data);
    bytes_free(&stream);
}

static inline void feed_message(struct link *link, const struct wire_message *message)
{
    char head[WIRE_HEAD_BYTES];
    feed_parts(link, wire_write_head(message, head), message->data);
}

static inline void feed_edited(struct link *link, struct wire_message message)
{
    char head[WIRE_HEAD_BYTES];
    size_t field_count = wire_write_head(&(struct wire_message){.type = message.type}, head).size - 1;
    uint8_t edits = next_byte();
    for (int i = 0; i < edits % 4; i++) {
        size_t field = next_byte() % field_count;
        uint64_t value = next_number();
        memcpy((char *)&message + offsetof(struct wire_message, hello) + field * sizeof value, &value, sizeof value);
    }
    struct bytes data = {0};
    append_edited(&data, edits & 0x80 ? next_bytes() : message.data, edits / 4 % 4);
    message.data = bytes_span(&data);
    feed_message(link, &message);
    bytes_free(&data);
}

/* All of a transfer, or what the other end says of one. */
static inline void feed_bulk(struct link *link)
{
    static const char zeros[FRAME_BODY_LIMIT];
    static const uint64_t sizes[] = {BULK_BYTES, MAPPED_BYTES, 64, 0};
    uint8_t choice = next_byte();
    uint64_t tag = next_byte() % 8, size = sizes[choice / 8 % COUNT_OF(sizes)];
    if (choice % 8 < 2) {
        for (uint64_t sent = 0; sent < size; sent += sizeof zeros)
            feed_frame(link, (struct frame){FRAME_CHUNK, min_u64(size - sent, sizeof zeros), tag, size}, zeros);
    } else if (choice % 8 < 4) {
        feed_frame(link, (struct frame){FRAME_PULL, 0, tag, size}, NULL);
    } else if (choice % 8 < 7) {
        enum frame_kind kind = choice % 8 == 4 ? FRAME_TAKEN : choice % 8 == 5 ? FRAME_DECLINED : FRAME_WITHHELD;
        feed_frame(link, (struct frame){kind, 0, tag, link->bulk.receipts_seen}, NULL);
    } else {
        feed_frame(link, (struct frame){next_byte(), 0, tag, next_number()}, NULL);
    }
}

/* `step` is below FEEDING_STEPS. */
static inline void feed(struct link *link, unsigned step, const struct wire_message *models, size_t model_count)
{
    if (step == 0)
        link_feed(link, next_bytes());
    else if (step == 1)
        feed_parts(link, next_bytes(), (struct span){0});
    else if (step < 5)
        feed_bulk(link);
    else
        feed_edited(link, models[next_byte() % model_count]);
}

/* Weft's CPU device, and a program binary for it. Its one kernel takes a buffer, 16 bytes, local memory and a buffer.
 */
static inline void open_cpu(struct driver *driver, struct bytes *binary)
{
    setenv("WEFT_CACHE_MIB", "0", 1);
    cl_device_id device = find_cpu();
    require(driver_init(driver, device));
    driver->context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    int file = open(BINARY_PATH, O_RDONLY | O_CLOEXEC);
    require(file >= 0 && file_read(file, FRAME_BODY_LIMIT / 2, binary));
    close(file);
}
