/* Foreign devices: those that bring their own compiler and describe themselves, as a vendor's driver and a server do.
 * formats/driver.h makes, at the far end, all the bytes that are named here.
 *
 * Such a back end sets `foreign` in its `struct backend`, and has no `load_program`, `unload_program` or
 * `choose_local_size`. Its `find_kernel` gets a program from `build` and may return NULL if it fails. Its `prepare` is
 * optional. */
#pragma once

#include "core/command.h"
#include "formats/driver.h"

/* Each may block, on any thread. The caller may hold a program's lock, but no other. */
struct foreign_functions {
    /* Does what driver_build does. `inputs` are earlier results for the same device. Returns an error only if there
     * is no report. `*program` is NULL at first, and is released if it is set, whatever the report says. */
    cl_int (*build)(cl_device_id device, const struct driver_order *order, void *const *inputs, cl_uint input_count,
                    void **program, struct bytes *report);
    /* No command uses the program any more. May be called on the device's own threads, so it must not wait for them. */
    void (*release)(void *program);
    /* Called when the application first asks, and again only after a lack of resources. */
    cl_int (*binary)(void *program, struct bytes *binary);
    cl_int (*ask_sub_groups)(void *loaded_kernel, const struct sub_group_question *question, uint64_t answer[3]);
    /* From driver_list_image_formats. The bytes last as long as the device. */
    struct span (*image_formats)(cl_device_id device);
};

/* What a back end carries, beyond buffers, images and kernels. */
enum {
    FOREIGN_SVM = 1, /* where the device has fine-grained buffers, which need no maps */
};

/* During discovery: adds a device, described by what driver_describe wrote, less all that does not pass through Weft
 * and the back end. Copies what it keeps. NULL if the answers are damaged, the device is of no use or memory is short.
 * The back end may then change the description, the name for one. */
cl_device_id foreign_add_device(const struct backend *backend, struct span answers, unsigned carried);
/* Only the description, which holds memory also after a failure. */
bool foreign_describe(struct device_description *description, struct span answers, unsigned carried);

/* The payload of a launch begins with one of these for each argument. The local size is all zeros where
 * `local_size_is_open`. `launch.code` is what `find_kernel` gave, unless `prepare` changes it. */
struct foreign_argument {
    enum foreign_argument_kind {
        FOREIGN_VALUE,   /* `size` bytes, at offset `value` of the payload */
        FOREIGN_NULL,    /* no value, and `size`: local memory, or a null buffer */
        FOREIGN_MEMORY,  /* the buffer or image of access number `value` */
        FOREIGN_SAMPLER, /* `value` is from foreign_sampler */
        FOREIGN_POINTER, /* `value` is an address for clSetKernelArgSVMPointer */
    } kind;
    uint64_t size, value;
};

/* The three arguments of clCreateSampler, in 16 bits each from the lowest. */
static inline uint64_t foreign_sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter)
{
    return normalized | (uint64_t)addressing << 16 | (uint64_t)filter << 32;
}

static inline const struct foreign_argument *foreign_arguments(const struct command *command)
{
    return (const struct foreign_argument *)(const void *)command->payload;
}
