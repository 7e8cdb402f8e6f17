/* What the front end knows about a linked program: enough to answer every query and to launch its kernels. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The values are stored in program binaries. */
enum argument_kind {
    ARGUMENT_VALUE,    /* the bytes given to clSetKernelArg */
    ARGUMENT_GLOBAL,   /* a 64-bit address */
    ARGUMENT_CONSTANT, /* a 64-bit address */
    ARGUMENT_LOCAL,    /* a 64-bit offset from the start of the launch's local arguments */
    ARGUMENT_IMAGE,    /* a `struct kernel_image`; in the kernel, the image is the address of that */
    ARGUMENT_SAMPLER,  /* the CLK_ bits of OpenCL C, in 64 bits */
};

struct argument_info {
    enum argument_kind kind;
    uint32_t offset, size;                     /* in the argument block; the offset has the alignment of the type */
    bool may_write;                            /* false if the kernel is proven not to write through it */
    uint32_t access_qualifier, type_qualifier; /* as clGetKernelArgInfo gives them */
    const char *name, *type_name;
};

struct kernel_info {
    const char *name, *attributes;
    struct argument_info *arguments;
    uint32_t argument_count, argument_bytes;
    uint32_t required_local_size[3]; /* zeros if left open */
    uint32_t sub_group_size;         /* the same in every version of the kernel; 0 if it uses no sub-groups */
    uint64_t local_bytes;            /* local arrays that it declares */
    uint64_t private_bytes;          /* private arrays of one work-item: an upper bound */
    bool needs_uniform_groups;       /* the local size must divide the global size */
    bool uses_printf;
    bool flushes_denormals; /* built with -cl-denorms-are-zero */

    /* The rest is for kernels that another compiler made (see driver.h), and is zero for ours. Their arguments lie in
     * no block, and a value's size is 0 where it is unknown. */
    bool lacks_argument_info; /* each argument is described as a value */
    bool has_proven_writes;   /* `may_write` is Weft's own finding */
    uint64_t max_group_size, group_multiple;
};

/* The size of a program's variables fits in so many. */
enum { VARIABLE_SIZE_BITS = 48 };

struct program_info {
    struct kernel_info *kernels;
    uint32_t kernel_count;
    uint64_t variable_bytes; /* program-scope variables */
    /* Where there are variables: a hidden kernel without arguments. One work-item of it runs on the zeroed
     * variables before any other kernel. */
    struct kernel_info *initializer;
};
