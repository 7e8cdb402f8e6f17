/* The contract between the CPU device and the machine code of one kernel. */
#pragma once

#include "util/arithmetic.h"

#include <string.h>

enum {
    KERNEL_MAX_GROUP_SIZE = 4096,
    KERNEL_DEFAULT_SUB_GROUP_SIZE = 16,
    KERNEL_ALIGNMENT = 128, /* of the argument block, the arena, each local argument and the program's variables */
    /* Unused bytes around the parts of an arena, so that whole vectors can be read and written back at their edges. */
    KERNEL_ARENA_PADDING = 512,
    KERNEL_MAX_KNOWN_WORDS = 32,
};

/* Launches whose ids and buffer sizes all stay below this can use a variant with `small` set. */
#define KERNEL_SMALL_LIMIT (((uint64_t)1 << 31) - ((uint64_t)1 << 24))

/* Constant during a launch. Unused dimensions have a size of 1 and an offset of 0. */
struct kernel_launch {
    uint64_t global_size[3], global_offset[3], group_count[3];
    uint64_t local_size[3]; /* as enqueued; the last group of a dimension may be smaller */
    uint64_t work_dim;
    uint64_t local_argument_bytes; /* a multiple of KERNEL_ALIGNMENT */
    const void *arguments;         /* laid out as the kernel's `argument_info` says */
    void *program_variables;
    void *printf_buffer;
};

static inline uint64_t launch_items(const struct kernel_launch *launch)
{
    return launch->global_size[0] * launch->global_size[1] * launch->global_size[2];
}

static inline uint64_t launch_groups(const struct kernel_launch *launch)
{
    return launch->group_count[0] * launch->group_count[1] * launch->group_count[2];
}

static inline uint64_t group_items(const struct kernel_launch *launch)
{
    return launch->local_size[0] * launch->local_size[1] * launch->local_size[2];
}

/* Runs `count` work-groups, from number `first` on; dimension 0 counts fastest. The arena belongs to the calling
 * thread, and its contents do not matter. */
typedef void kernel_entry(const struct kernel_launch *launch, void *arena, uint64_t first, uint64_t count);

/* A kernel's shared object exports one of these, as KERNEL_CODE_SYMBOL. */
struct kernel_code {
    kernel_entry *entry;
    const char *explanation;       /* if the variant asked for one */
    uint64_t arena_bytes;          /* declared local arrays, and private ones that live in one region */
    uint64_t arena_bytes_per_item; /* what lives across barriers */
    uint64_t row_alignment;        /* rows of work-items are padded to a multiple of this */
    uint64_t tile[2];              /* local sizes that are multiples of this run best */
    uint64_t ignores_groups;       /* nonzero if every local size gives the same result */
    uint64_t best_local_size[2];   /* for such a kernel */
    uint64_t decisive_arguments;   /* a bit for each integer argument that addresses or branches depend on */
    uint64_t has_second_choice;    /* nonzero if the cost model could not tell whether vectors pay */
};

#define KERNEL_CODE_SYMBOL "weft_kernel_code"

static inline uint64_t kernel_arena_size(const struct kernel_code *code, const struct kernel_launch *launch)
{
    const uint64_t *size = launch->local_size;
    uint64_t items = round_up(size[0], code->row_alignment) * size[1] * size[2];
    return code->arena_bytes + launch->local_argument_bytes + items * code->arena_bytes_per_item +
           2 * (uint64_t)KERNEL_ARENA_PADDING;
}

/* The values are stored in program binaries. Each level of x86-64 runs the code of those before it. */
enum cpu_level { CPU_X86_64, CPU_X86_64_V2, CPU_X86_64_V3, CPU_X86_64_V4, CPU_AARCH64 };
#define CPU_LEVEL_NAMES "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"

/* The 32-bit words of the argument block that code may take for constants. */
struct known_words {
    uint32_t count;
    struct {
        uint32_t offset, value;
    } words[KERNEL_MAX_KNOWN_WORDS];
};

/* Adds the whole words among `size` bytes of the block, while there is room. */
static inline void known_words_add(struct known_words *known, const char *block, size_t offset, size_t size)
{
    for (size_t at = offset; at + 4 <= offset + size && known->count < KERNEL_MAX_KNOWN_WORDS; at += 4) {
        known->words[known->count].offset = (uint32_t)at;
        memcpy(&known->words[known->count++].value, block + at, 4);
    }
}

/* Which version of a kernel to make: the target, and what the launches that use it promise. All zeros but for the
 * level is right for every launch. It has no padding, so its bytes can be compared, hashed and sent. Program
 * binaries file their code under these bytes, so released fields stay where they are. */
struct kernel_variant {
    uint32_t level;         /* an `enum cpu_level` */
    uint32_t lanes;         /* work-items per step; 0 leaves it to the compiler */
    uint32_t hot;           /* spend compile time for speed */
    uint32_t second_choice; /* take vectors where the cost model would not, and the other way round */
    uint16_t explain;       /* describe the result for the user */
    uint16_t checked;       /* see check_abi.h */
    uint32_t small;         /* see KERNEL_SMALL_LIMIT; every pointer argument is a buffer */
    uint32_t whole_rows;    /* keep each vector within one row of the group, which splits no sub-group */
    uint32_t distinct;      /* no memory that an argument may write is reachable through another */
    uint32_t streaming;     /* the buffers are too large for the caches */
    uint32_t local_size[3]; /* of every group; zeros if it may be any */
    struct known_words known;
};
