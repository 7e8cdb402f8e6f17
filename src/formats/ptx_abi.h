/* The contract between the CUDA device and the PTX of one kernel.
 *
 * A `code_request` whose variant is a `struct ptx_variant` is answered with a `struct ptx_code`, then the text of a PTX
 * module, then a NUL. The module's one entry is PTX_ENTRY. It has one parameter: a `struct ptx_launch`, directly
 * followed by the `argument_bytes` of the argument block, which is laid out as kernel_info.h says. An image is linear
 * memory behind its `struct kernel_image`, and the printf buffer is that of kernel_printf.h. Addresses are the
 * device's.
 *
 * A work-group is a block, and a sub-group is a warp, whatever size the `kernel_info` names. Groups that are smaller
 * than the enqueued size, and groups past CUDA's limits on a grid, take further grids, each with its `first_group`.
 *
 * A build accepts inline PTX and NVIDIA's -cl-nv- options if the device's extensions include PTX_EXTENSION. */
#pragma once

#include "formats/kernel_abi.h"

#define PTX_ENTRY "weft_kernel"
#define PTX_EXTENSION "cl_nv_compiler_options"

enum {
    PTX_VARIANT_TAG = 0x585450, /* "PTX"; no `enum cpu_level` has this value */
    PTX_OLDEST_ARCHITECTURE = 70,
    PTX_OLDEST_DRIVER = 11080, /* as cuDriverGetVersion counts; newer cards need the driver that knows them */
    PTX_MAX_GROUP_SIZE = 1024,
    PTX_USUAL_GROUP_SIZE = 256, /* a block this large leaves each thread all the registers that it can have */
    PTX_SUB_GROUP_SIZE = 32,
    PTX_MAX_TEXTURES = 4,
    PTX_MAX_GROUPS_PER_BLOCK = 8,
    /* The most shared memory that built-ins need beside the kernel's own. */
    PTX_BUILTIN_SHARED_BYTES = 4 * KERNEL_ALIGNMENT,
};

/* Unused dimensions have a size of 1 and an offset of 0. */
struct ptx_launch {
    uint64_t global_size[3], global_offset[3], group_count[3]; /* of the whole launch */
    uint64_t first_group[3];                                   /* the group that block 0 of this grid runs */
    uint64_t program_variables, printf_buffer;
    uint64_t textures[PTX_MAX_TEXTURES]; /* a CUtexObject for each of the code's `textures` */
    uint32_t local_size[3];              /* as enqueued */
    uint32_t work_dim;
};

/* Which version of a kernel to make: the target, and what the launches that use it promise. All zeros after the
 * architecture is right for every launch. It has no padding. */
struct ptx_variant {
    uint32_t tag;          /* PTX_VARIANT_TAG */
    uint32_t architecture; /* the compute capability: 90 for 9.0 */
    /* One grid of whole groups is the launch, with no offset, and each global size is below KERNEL_SMALL_LIMIT. */
    uint32_t plain;
    uint32_t small;          /* every pointer argument is null or a buffer, aligned to KERNEL_ALIGNMENT */
    uint32_t distinct;       /* no memory that an argument may write is reachable through another */
    uint32_t local_size[3];  /* of every group; zeros if it may be any */
    uint32_t max_group_size; /* work-items in a block, which limits their registers; 0 for PTX_MAX_GROUP_SIZE */
    /* With `plain` and a local size: a power of two, up to PTX_MAX_GROUPS_PER_BLOCK, that divides the number of groups
     * in dimension 0. Leave it 0 where the card would not be full with that many times fewer blocks. */
    uint32_t group_multiple;
    /* A bit for each of the first 32 arguments that is a read-only 2D image which a texture object can view, and whose
     * channels it reads as `read_imagef` does. Its filter has 8-bit weights, so all versions should have the same bits
     * here. */
    uint32_t texture_arguments;
    struct known_words known;
};

struct ptx_code {
    /* A block's dynamic shared memory is this much, then the launch's local arguments. A multiple of KERNEL_ALIGNMENT.
     */
    uint32_t shared_bytes;
    /* The grid has this many times fewer blocks than groups in dimension 0. It is 1, or divides `group_multiple`. */
    uint32_t groups_per_block;
    uint32_t ignores_groups; /* nonzero if every local size gives the same result */
    uint32_t texture_count;
    struct {
        uint32_t argument; /* one of `texture_arguments` */
        uint32_t sampler;  /* the CLK_ bits that the texture object must follow */
    } textures[PTX_MAX_TEXTURES];
    uint64_t decisive_arguments; /* a bit for each value or sampler argument that is worth knowing */
};
