/* Program objects: what they were made from, and what has been built of them for each device. */
#pragma once

#include "core/context.h"
#include "core/executable.h"
#include "formats/compile_request.h"

/* CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE. It is the same everywhere, since OpenCL C has it as a macro. */
enum { PROGRAM_MAX_VARIABLE_BYTES = 128 << 20 };

enum program_origin { PROGRAM_FROM_SOURCE, PROGRAM_FROM_IL, PROGRAM_FROM_BINARY, PROGRAM_FROM_LINK };

struct program_build {
    cl_device_id device;
    cl_build_status status;
    struct bytes options, log;
    struct executable *executable; /* of any type, or NULL; one from a binary is there before it is built */
    void *loaded;                  /* the back end's, made at first need */
};

struct _cl_program {
    struct object object;
    cl_context context;
    enum program_origin origin;
    struct bytes text; /* the source or the IL, as it was given */

    pthread_mutex_t lock;     /* guards the rest, but for the devices and their count */
    struct bytes specialized; /* the IL in the machine's byte order, with the constants that were set */
    size_t attached_kernels;
    cl_uint device_count;
    struct program_build builds[];
};

/* A program for those devices of the context, with nothing in it. NULL if memory is short. */
cl_program program_create(cl_context context, enum program_origin origin, const cl_device_id *devices, cl_uint count);
/* The build of `device`, or else of the nearest device that it was split from, or NULL. */
struct program_build *program_find_build(cl_program program, cl_device_id device);
/* Under the program's lock: frees what the back end made. */
void program_unload(struct program_build *build);
/* Under the program's lock: the executable that kernels run on that build's device, or NULL. */
struct executable *program_runnable(cl_program program, const struct program_build *build);

struct build_order {
    const cl_device_id *devices;
    cl_uint device_count; /* 0 for all of the program's */
    const char *options;
    bool links;
    /* The embedded headers of source; for a program from clLinkProgram, its inputs, which have no names. */
    const cl_program *inputs;
    const char *const *input_names;
    cl_uint input_count;
};

/* Builds for the order's devices, for each of which the program has a build, and leaves a status and a log there. The
 * errors are those of clBuildProgram. CL_INVALID_OPERATION means that nothing was begun. */
cl_int program_build(cl_program program, const struct build_order *order);
/* Has the compiler carry out the request in the language of such a device, with further extensions, each followed by a
 * space. The result is as that of `compiler_build`. */
cl_int program_build_for(const struct device_description *description, const char *more_extensions,
                         struct build_request request, struct bytes *binary, struct bytes *log);
/* The compiled object or library that a program has for a device, retained, or NULL. */
struct executable *program_linkable(cl_program program, cl_device_id device);

/* While any kernel is attached, the program cannot be built again, so its executables stay as they are. Attaching
 * retains the program. It gives CL_INVALID_PROGRAM_EXECUTABLE if no device has an executable. */
cl_int program_attach_kernel(cl_program program);
void program_detach_kernel(cl_program program);

/* Only while a kernel is attached. The specification withholds it from source built without -cl-kernel-arg-info. */
bool program_offers_argument_info(cl_program program);

cl_context program_context(cl_program program);

/* Only while a kernel is attached. NULL if the program has no executable for `device`. A sub-device has its
 * parent's, unless it has one of its own. */
struct executable *program_executable(cl_program program, cl_device_id device);
/* Likewise: what the back end's `load_program` made of that executable, or a foreign device's program, or NULL. */
cl_int program_loaded(cl_program program, cl_device_id device, void **loaded);
