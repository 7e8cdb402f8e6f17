/* Kernel objects: a kernel of a built program, and the arguments set so far. */
#pragma once

#include "core/command.h"
#include "formats/kernel_info.h"

struct kernel_argument {
    bool is_set;
    bool is_raw_pointer;
    cl_mem memory;      /* not retained, as the specification says */
    size_t local_bytes; /* of a local argument */
};

/* What one device of the context has of a kernel. */
struct kernel_on_device {
    const struct kernel_info *info; /* NULL if the program is not built for the device */
    void *loaded;                   /* from the back end's `load_kernel` */
};

struct _cl_kernel {
    struct object object;
    cl_context context;
    cl_program program;             /* retained */
    const struct kernel_info *info; /* of any one device; the arguments are the same on all */
    struct kernel_on_device *devices;
    struct kernel_argument *arguments;
    char *block;              /* the argument block, but for the addresses of memory objects and local arguments */
    bool has_indirect_access; /* clSetKernelExecInfo named memory that the arguments do not */
};
