/* Kernel objects: a kernel of a built program, and the arguments set so far. */
#pragma once

#include "core/command.h"
#include "formats/kernel_info.h"

struct kernel_argument {
    bool is_set;
    bool is_raw_pointer;
    cl_mem memory;      /* not retained, as the specification says */
    size_t local_bytes; /* of a local argument */
    uint64_t sampler;   /* from foreign_sampler, or 0 */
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
    const struct kernel_info *info; /* of the device that knows most about the arguments, which are the same on all */
    struct kernel_on_device *devices;
    struct kernel_argument *arguments;
    char *block;              /* the argument block, but for the addresses of memory objects and local arguments */
    struct bytes *values;     /* in place of the block, one for each argument, if `info` is of a foreign device */
    bool has_indirect_access; /* clSetKernelExecInfo named memory that the arguments do not */
};

/* `info` is of one of the executables of the program, to which the caller is attached. */
cl_int kernel_create(cl_program program, const struct kernel_info *info, cl_kernel *result);
cl_int kernel_clone(cl_kernel kernel, cl_kernel *result);
/* NULL if the device is not of the kernel's context. */
const struct kernel_on_device *kernel_on(cl_kernel kernel, cl_device_id device);

/* `value` may be NULL, for zeros. A block takes the declared size, whatever `size` is. */
cl_int kernel_set_argument(cl_kernel kernel, uint32_t index, struct kernel_argument argument, const void *value,
                           size_t size);
struct span kernel_argument_value(cl_kernel kernel, uint32_t index);

/* What the kernel declares, and what its local arguments take so far. It saturates. */
uint64_t kernel_local_bytes(cl_kernel kernel, const struct kernel_info *info);
/* A command with the present arguments. The geometry's local size is all zeros if it is open. */
cl_int kernel_make_command(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                           struct command **result);
/* Likewise, for a device that need not be among the context's own. */
cl_int kernel_make_bound_command(cl_kernel kernel, cl_device_id device, const struct kernel_on_device *bound,
                                 const struct kernel_launch *geometry, struct command **result);
/* Its part for a foreign device: the arguments. NULL if memory is short. */
struct command *foreign_make_launch(cl_kernel kernel, const struct kernel_info *info);
bool kernel_has_same_arguments(const struct kernel_info *a, const struct kernel_info *b);
size_t kernel_max_group_size(const struct kernel_info *info, cl_device_id device);
