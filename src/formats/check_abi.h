/* The contract between the CPU device and the machine code of a checked kernel, on top of kernel_abi.h. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The bytes that a pointer may reach: those of the buffer or the array that it was derived from. */
struct check_origin {
    uint64_t start, size;
    uint64_t object; /* a position in the tables' `objects`, perhaps with OBJECT_PART */
};

enum {
    OBJECT_UNKNOWN = 0,    /* with a size of 0, the host decides on each access */
    OBJECT_PART = 1 << 30, /* the bytes are those of a row or a member that is an array */
};

enum check_mode { MODE_READ, MODE_WRITE, MODE_ATOMIC_READ, MODE_ATOMIC_WRITE, MODE_COUNT };

/* An access or a barrier in the kernel. */
struct check_site {
    const char *file; /* "" for the program's own text */
    uint32_t line;    /* 0 if the program has no lines */
    uint8_t mode;
    bool is_copy;                /* part of an asynchronous copy */
    bool has_digest;             /* a write whose `digest` stands for the value */
    atomic_uchar reported_kinds; /* the host's; it starts as 0 */
};

/* A checked kernel's shared object exports one of these too, as CHECK_TABLES_SYMBOL. */
struct check_tables {
    struct check_site *sites;
    const char *const *objects; /* such as "the buffer 'out'" */
};

#define CHECK_TABLES_SYMBOL "weft_check_tables"

/* A checked kernel gets one of these in place of its launch's `printf_buffer`, and runs one group at a call. Each
 * function takes only 64-bit integers after the context. `item` is the linear local id. They need not return. */
struct check_context {
    /* An access is not within its origin. Returns whether it may happen; if not, a read gives zeros. */
    uint64_t (*stray)(struct check_context *context, uint64_t item, uint64_t site, uint64_t address, uint64_t bytes,
                      uint64_t start, uint64_t size, uint64_t object);
    /* An access to local memory; `offset` is from an aligned place just before that. */
    void (*touch)(struct check_context *context, uint64_t item, uint64_t site, uint64_t offset, uint64_t bytes,
                  uint64_t digest, uint64_t object);
    /* The barrier that comes next has no CLK_LOCAL_MEM_FENCE. */
    void (*omit_fence)(struct check_context *context, uint64_t item);
    void (*arrive)(struct check_context *context, uint64_t item, uint64_t site);
    void (*pass_sub_group_barrier)(struct check_context *context, uint64_t item);
    /* After an atomic operation that may take or release a lock. */
    void (*synchronize)(struct check_context *context, uint64_t item);
    /* These keep the origins of pointers that go through memory. The result lasts until the next call. */
    void (*remember)(struct check_context *context, uint64_t pointer, uint64_t start, uint64_t size, uint64_t object);
    const struct check_origin *(*recall)(struct check_context *context, uint64_t pointer);

    void *printf_buffer;
    uint64_t variable_bytes;
    /* For each argument: `start` and `size` of a buffer, and `size` of local memory. */
    const struct check_origin *arguments;
};

/* The objects start with the unknown one, and then the arguments. */
static inline uint64_t object_of_argument(uint32_t index)
{
    return 1 + (uint64_t)index;
}
