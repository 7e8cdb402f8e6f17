/* See host_memory.h. */
#include "core/host_memory.h"

#include "util/arithmetic.h"
#include "util/pages.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SPARE_BYTES = 256 << 20,
    /* Blocks on huge pages start at different offsets. Else element i of each would compete for one cache set. */
    COLOURS = 16,
    COLOUR_BYTES = PAGE_BYTES + 2 * MEMORY_ALIGNMENT,
};

void host_heap_init(struct host_heap *heap)
{
    *heap = (struct host_heap){0};
    mutex_init(&heap->lock);
}

static struct host_block take_spare(struct host_heap *heap, size_t index)
{
    struct host_block block = heap->spares[index];
    memmove(&heap->spares[index], &heap->spares[index + 1], (--heap->spare_count - index) * sizeof block);
    heap->spare_bytes -= block.mapped_bytes;
    return block;
}

static void drop_oldest_spare(struct host_heap *heap)
{
    struct host_block block = take_spare(heap, 0);
    pages_free(block.base, block.mapped_bytes);
}

void host_heap_destroy(struct host_heap *heap)
{
    while (heap->spare_count)
        drop_oldest_spare(heap);
    pthread_mutex_destroy(&heap->lock);
}

/* Returns the offset at which the data should begin. */
static size_t map_block(struct host_heap *heap, size_t size, struct host_block *block)
{
    size_t mapped_bytes = round_up(size + COLOURS * COLOUR_BYTES, HUGE_PAGE_BYTES);
    pthread_mutex_lock(&heap->lock);
    size_t offset = heap->colour++ % COLOURS * COLOUR_BYTES;
    for (size_t i = heap->spare_count; i-- && !block->base;)
        if (heap->spares[i].mapped_bytes == mapped_bytes)
            *block = take_spare(heap, i);
    pthread_mutex_unlock(&heap->lock);
    if (!block->base)
        *block =
            (struct host_block){.base = heap->overcommits ? pages_reserve(mapped_bytes) : pages_allocate(mapped_bytes),
                                .mapped_bytes = mapped_bytes};
    return offset;
}

bool host_allocate(struct host_heap *heap, size_t size, size_t alignment, struct host_block *block)
{
    *block = (struct host_block){0};
    alignment = max_u64(alignment, MEMORY_ALIGNMENT);
    if (size > SIZE_MAX / 4)
        return false;
    /* The room after the data forgives the many kernels that read an element too far. */
    size_t needed = size + alignment + MEMORY_ALIGNMENT, offset = 0;
    if (size >= HUGE_PAGE_BYTES)
        offset = map_block(heap, needed, block);
    else
        block->base = malloc(needed);
    if (!block->base) {
        *block = (struct host_block){0};
        return false;
    }
    char *start = (char *)block->base + offset;
    block->data = start + (-(uintptr_t)start & (alignment - 1));
    return true;
}

void host_free(struct host_heap *heap, struct host_block block)
{
    if (!block.mapped_bytes) {
        free(block.base);
    } else if (block.mapped_bytes > MAX_SPARE_BYTES) {
        pages_free(block.base, block.mapped_bytes);
    } else {
        pthread_mutex_lock(&heap->lock);
        while (heap->spare_count == HOST_HEAP_SPARES || heap->spare_bytes + block.mapped_bytes > MAX_SPARE_BYTES)
            drop_oldest_spare(heap);
        heap->spares[heap->spare_count++] = block;
        heap->spare_bytes += block.mapped_bytes;
        pthread_mutex_unlock(&heap->lock);
    }
}
