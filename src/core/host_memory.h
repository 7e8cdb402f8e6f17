/* Storage in the host's memory domain, for buffers and shared allocations. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum { MEMORY_ALIGNMENT = 128, HOST_HEAP_SPARES = 8 };

struct host_block {
    char *data;
    void *base;
    size_t mapped_bytes; /* 0 if `base` is from malloc */
};

/* Keeps a few freed large blocks: array libraries make and drop a temporary per operation, and faulting its pages in
 * costs more than the kernel that fills them. */
struct host_heap {
    /* A device may have more memory than the host, whose copy of a buffer may never be touched. */
    bool overcommits;
    pthread_mutex_t lock;                       /* guards the rest */
    struct host_block spares[HOST_HEAP_SPARES]; /* oldest first */
    size_t spare_count, spare_bytes;
    unsigned colour;
};

void host_heap_init(struct host_heap *heap);
void host_heap_destroy(struct host_heap *heap);

/* `alignment` is a power of two, or 0; the data has at least MEMORY_ALIGNMENT. */
bool host_allocate(struct host_heap *heap, size_t size, size_t alignment, struct host_block *block);
/* Does nothing with a block of zeros. */
void host_free(struct host_heap *heap, struct host_block block);
