/* Copies and fills. A box counts as one run of bytes, row after row, which threads divide into units. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/processor.h"

#include <string.h>

enum {
    UNIT_BYTES = 64 << 10, /* a multiple of every pattern */
    BRIEF_BYTES = 256 << 10,
    BRIEF_ROWS = 1024,
    LINE_BYTES = 64,
    PREFETCH_BYTES = 2048, /* ahead of a copy: the processor's own prefetcher stops at each page's end */
    BLOCK_BYTES = 4096,    /* of repeated patterns, which stay in the nearest cache */
};

static cl_int begin(struct command *command, bool *brief)
{
    struct box box = command->transfer.box;
    cpu_work_of(command)->job.units = divide_up(box_bytes(box), UNIT_BYTES);
    *brief = box_bytes(box) <= BRIEF_BYTES && box.rows * box.slices <= BRIEF_ROWS;
    return CL_SUCCESS;
}

/* Streaming stores do not first read the lines that they replace, which saves a third of the traffic of a copy. */
static void copy_past_caches(char *to, const char *from, size_t size)
{
    size_t done = min_u64(size, -(uintptr_t)to % LINE_BYTES);
    memcpy(to, from, done);
    for (; done + LINE_BYTES <= size; done += LINE_BYTES) {
        __builtin_prefetch(from + min_u64(done + PREFETCH_BYTES, size));
        for (size_t i = done; i < done + LINE_BYTES; i += 16)
            stream_16_bytes(to + i, from + i);
    }
    memcpy(to + done, from + done, size - done);
}

static void copy(char *to, const char *from, size_t size, bool streaming)
{
    /* Reading a CL_MEM_USE_HOST_PTR buffer into its own memory is allowed. */
    if (to == from)
        return;
    if (streaming && size >= BLOCK_BYTES)
        copy_past_caches(to, from, size);
    else
        memmove(to, from, size);
}

static char *address(const struct command *command, const struct place *place, uint64_t row, uint64_t column)
{
    char *base = place->pointer;
    for (size_t i = 0; i < command->access_count; i++)
        if (place->memory == command->accesses[i].memory)
            base = command->accesses[i].address;
    return base + place_row_offset(place, command->transfer.box, row) + column;
}

/* The block holds the pattern over and over. The first piece ends at a cache line, so that the others are aligned. */
static void fill(char *to, size_t size, const char *block, size_t pattern_bytes, bool streaming)
{
    size_t done = min_u64(size, -(uintptr_t)to % LINE_BYTES);
    memcpy(to, block, done);
    for (block += done % pattern_bytes; done < size; done += BLOCK_BYTES)
        copy(to + done, block, min_u64(BLOCK_BYTES, size - done), streaming);
}

static bool run(struct command *command, uint64_t first, uint64_t count)
{
    struct box box = command->transfer.box;
    uint64_t position = first * UNIT_BYTES, end = min_u64((first + count) * UNIT_BYTES, box_bytes(box));
    bool streaming = box_bytes(box) >= cpu_work_of(command)->cache_bytes / 2;

    char block[BLOCK_BYTES + 2 * MAX_PATTERN_BYTES];
    if (command->kind == COMMAND_FILL) {
        size_t needed = min_u64(box.row_bytes, BLOCK_BYTES + MAX_PATTERN_BYTES);
        memcpy(block, command->payload, command->payload_bytes);
        for (size_t size = command->payload_bytes; size < needed; size *= 2)
            memcpy(block + size, block, min_u64(size, needed - size));
    }
    while (position < end) {
        uint64_t row = position / box.row_bytes, column = position % box.row_bytes;
        size_t size = min_u64(box.row_bytes - column, end - position);
        char *to = address(command, &command->transfer.to, row, column);
        if (command->kind == COMMAND_COPY)
            copy(to, address(command, &command->transfer.from, row, column), size, streaming);
        else
            fill(to, size, block, command->payload_bytes, streaming);
        position += size;
    }
    if (streaming)
        end_streaming();
    return true;
}

const struct work_kind transfer_work = {begin, run, NULL};
