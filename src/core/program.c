/* The life of program objects, and what kernels ask of them. */
#include "core/program.h"

#include "core/backend.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_HANDLES = 256 };

void program_unload(struct program_build *build)
{
    if (build->loaded)
        build->device->backend->unload_program(build->loaded);
    build->loaded = NULL;
}

/* PyOpenCL releases the program of a failed link twice. Its handle stays in memory for a while, so that the second
 * time is an error and not a crash. */
static void keep_handle(cl_program program)
{
    static _Atomic(cl_program) kept[KEPT_HANDLES];
    static atomic_uint count;
    free(atomic_exchange(&kept[count++ % KEPT_HANDLES], program));
}

static void destroy(void *object)
{
    cl_program program = object;
    bool link_failed = false;
    for (struct program_build *build = program->builds; build < program->builds + program->device_count; build++) {
        link_failed |= program->origin == PROGRAM_FROM_LINK && build->status == CL_BUILD_ERROR;
        program_unload(build);
        executable_release(build->executable);
        bytes_free(&build->options);
        bytes_free(&build->log);
        object_release(build->device);
    }
    bytes_free(&program->text);
    bytes_free(&program->specialized);
    pthread_mutex_destroy(&program->lock);
    object_release(program->context);
    if (link_failed)
        keep_handle(program);
    else
        free(program);
}

cl_program program_create(cl_context context, enum program_origin origin, const cl_device_id *devices, cl_uint count)
{
    cl_program program = calloc(1, sizeof *program + count * sizeof *program->builds);
    if (!program)
        return NULL;
    object_init(&program->object, OBJECT_PROGRAM, destroy);
    program->context = object_retain(context);
    program->origin = origin;
    pthread_mutex_init(&program->lock, NULL);
    program->device_count = count;
    for (cl_uint i = 0; i < count; i++)
        program->builds[i] = (struct program_build){.device = object_retain(devices[i]), .status = CL_BUILD_NONE};
    return program;
}

struct program_build *program_find_build(cl_program program, cl_device_id device)
{
    for (; device; device = device->parent)
        for (cl_uint i = 0; i < program->device_count; i++)
            if (program->builds[i].device == device)
                return &program->builds[i];
    return NULL;
}

struct executable *program_runnable(cl_program program, const struct program_build *build)
{
    while (build && build->status == CL_BUILD_NONE)
        build = program_find_build(program, build->device->parent);
    bool built = build && build->status == CL_BUILD_SUCCESS && executable_type(build->executable) == BINARY_EXECUTABLE;
    return built ? build->executable : NULL;
}

struct executable *program_linkable(cl_program program, cl_device_id device)
{
    pthread_mutex_lock(&program->lock);
    const struct program_build *build = program_find_build(program, device);
    while (build && build->status == CL_BUILD_NONE && !build->executable)
        build = program_find_build(program, build->device->parent);
    bool fits = build && build->executable && executable_type(build->executable) != BINARY_EXECUTABLE;
    struct executable *found = fits ? executable_retain(build->executable) : NULL;
    pthread_mutex_unlock(&program->lock);
    return found;
}

cl_int program_attach_kernel(cl_program program)
{
    bool runnable = false;
    pthread_mutex_lock(&program->lock);
    for (cl_uint i = 0; i < program->device_count && !runnable; i++)
        runnable = program_runnable(program, &program->builds[i]) != NULL;
    program->attached_kernels += runnable;
    pthread_mutex_unlock(&program->lock);
    REQUIRE(runnable, CL_INVALID_PROGRAM_EXECUTABLE, "the program has been built for no device");
    object_retain(program);
    return CL_SUCCESS;
}

void program_detach_kernel(cl_program program)
{
    pthread_mutex_lock(&program->lock);
    program->attached_kernels--;
    pthread_mutex_unlock(&program->lock);
    object_release(program);
}

cl_context program_context(cl_program program)
{
    return program->context;
}

struct executable *program_executable(cl_program program, cl_device_id device)
{
    pthread_mutex_lock(&program->lock);
    struct executable *executable = program_runnable(program, program_find_build(program, device));
    pthread_mutex_unlock(&program->lock);
    return executable;
}

bool program_offers_argument_info(cl_program program)
{
    static const char option[] = "-cl-kernel-arg-info";
    for (cl_uint i = 0; i < program->device_count; i++) {
        const struct bytes *options = &program->builds[i].options;
        if (options->size && memmem(options->data, options->size, option, strlen(option)))
            return true;
    }
    return program->origin != PROGRAM_FROM_SOURCE;
}

cl_int program_loaded(cl_program program, cl_device_id device, void **loaded)
{
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&program->lock);
    struct program_build *build = program_find_build(program, device);
    struct executable *executable = program_runnable(program, build);
    void *foreign = executable ? executable_foreign(executable) : NULL;
    if (executable && !foreign && !build->loaded)
        code = build->device->backend->load_program(build->device, executable, &build->loaded);
    *loaded = executable && !foreign ? build->loaded : foreign;
    pthread_mutex_unlock(&program->lock);
    return code;
}
