/* Kernel objects, and turning one with its arguments into a command. */
#include "core/backend.h"
#include "core/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void destroy_kernel(void *object)
{
    cl_kernel kernel = object;
    program_detach_kernel(kernel->program);
    free(kernel->devices);
    free(kernel->arguments);
    free(kernel->block);
    free(kernel);
}

static bool same_arguments(const struct kernel_info *a, const struct kernel_info *b)
{
    if (a->argument_count != b->argument_count)
        return false;
    for (uint32_t i = 0; i < a->argument_count; i++)
        if (a->arguments[i].kind != b->arguments[i].kind || a->arguments[i].size != b->arguments[i].size ||
            a->arguments[i].offset != b->arguments[i].offset)
            return false;
    return true;
}

static cl_int bind_device(cl_kernel kernel, cl_device_id device, struct kernel_on_device *bound)
{
    const struct executable *executable = program_executable(kernel->program, device);
    if (!executable)
        return CL_SUCCESS;
    const struct program_info *program = executable_info(executable);
    size_t index = 0;
    while (index < program->kernel_count && strcmp(program->kernels[index].name, kernel->info->name) != 0)
        index++;
    REQUIRE(index < program->kernel_count && same_arguments(kernel->info, &program->kernels[index]),
            CL_INVALID_KERNEL_DEFINITION, "kernel %s is not the same on all devices", kernel->info->name);
    void *loaded = NULL;
    TRY(program_loaded(kernel->program, device, &loaded));
    *bound = (struct kernel_on_device){&program->kernels[index], device->backend->find_kernel(loaded, index)};
    return CL_SUCCESS;
}

static cl_int complete_kernel(cl_kernel kernel)
{
    kernel->devices = calloc(kernel->context->device_count, sizeof *kernel->devices);
    kernel->arguments = calloc(kernel->info->argument_count + 1, sizeof *kernel->arguments);
    kernel->block = calloc(kernel->info->argument_bytes + 1, 1);
    if (!kernel->devices || !kernel->arguments || !kernel->block)
        return OUT_OF_MEMORY();
    for (cl_uint i = 0; i < kernel->context->device_count; i++)
        TRY(bind_device(kernel, kernel->context->devices[i], &kernel->devices[i]));
    return CL_SUCCESS;
}

cl_int kernel_create(cl_program program, const struct kernel_info *info, cl_kernel *result)
{
    TRY(program_attach_kernel(program));
    cl_kernel kernel = malloc(sizeof *kernel);
    if (!kernel) {
        program_detach_kernel(program);
        return OUT_OF_MEMORY();
    }
    *kernel = (struct _cl_kernel){.context = program_context(program), .program = program, .info = info};
    object_init(&kernel->object, OBJECT_KERNEL, destroy_kernel);
    cl_int code = complete_kernel(kernel);
    if (code == CL_SUCCESS)
        *result = kernel;
    else
        object_release(kernel);
    return code;
}

cl_int kernel_clone(cl_kernel kernel, cl_kernel *result)
{
    TRY(kernel_create(kernel->program, kernel->info, result));
    memcpy((*result)->arguments, kernel->arguments, kernel->info->argument_count * sizeof *kernel->arguments);
    memcpy((*result)->block, kernel->block, kernel->info->argument_bytes);
    (*result)->has_indirect_access = kernel->has_indirect_access;
    return CL_SUCCESS;
}

const struct kernel_on_device *kernel_on(cl_kernel kernel, cl_device_id device)
{
    for (; device; device = device->parent)
        for (cl_uint i = 0; i < kernel->context->device_count; i++)
            if (kernel->context->devices[i] == device)
                return &kernel->devices[i];
    return NULL;
}

uint64_t kernel_local_bytes(cl_kernel kernel, const struct kernel_info *info)
{
    uint64_t total = info->local_bytes;
    for (uint32_t i = 0; i < info->argument_count; i++)
        if (__builtin_add_overflow(total, kernel->arguments[i].local_bytes, &total))
            return UINT64_MAX;
    return total;
}

size_t kernel_max_group_size(const struct kernel_info *info, cl_device_id device)
{
    size_t size = device->description.max_group_size;
    while (size > 1 && info->private_bytes > device->description.group_private_bytes / size)
        size /= 2;
    return size;
}

static void capture_arguments(cl_kernel kernel, const struct kernel_info *info, struct command *command)
{
    struct launch *launch = &command->launch;
    memcpy(command->payload, kernel->block, info->argument_bytes);
    launch->has_raw_pointers = kernel->has_indirect_access;
    for (uint32_t i = 0; i < info->argument_count; i++) {
        const struct argument_info *declared = &info->arguments[i];
        const struct kernel_argument *argument = &kernel->arguments[i];
        launch->has_raw_pointers |= argument->is_raw_pointer;
        if (argument->memory) {
            unsigned mode = declared->may_write ? ACCESS_READ | ACCESS_WRITE : ACCESS_READ;
            command_add_access(command, argument->memory, 0, argument->memory->size, mode)->slot = declared->offset;
        } else if (declared->kind == ARGUMENT_LOCAL) {
            memcpy(command->payload + declared->offset, &launch->geometry.local_argument_bytes, sizeof(uint64_t));
            launch->geometry.local_argument_bytes += round_up(argument->local_bytes, KERNEL_ALIGNMENT);
        }
    }
}

cl_int kernel_make_command(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                           struct command **result)
{
    const struct kernel_on_device *bound = kernel_on(kernel, device);
    const struct kernel_info *info = bound->info;
    uint64_t local_bytes = kernel_local_bytes(kernel, info);
    REQUIRE(local_bytes <= device->description.local_bytes, CL_OUT_OF_RESOURCES,
            "kernel %s needs %" PRIu64 " bytes of local memory, but the device has %" PRIu64, info->name, local_bytes,
            device->description.local_bytes);

    struct command *command =
        command_create(CL_COMMAND_NDRANGE_KERNEL, COMMAND_KERNEL, info->argument_count, info->argument_bytes);
    if (!command)
        return OUT_OF_MEMORY();
    struct launch *launch = &command->launch;
    launch->kernel = object_retain(kernel);
    launch->geometry = *geometry;
    capture_arguments(kernel, info, command);
    launch->local_size_is_open = !geometry->local_size[0];
    if (launch->local_size_is_open)
        device->backend->choose_local_size(device, bound->loaded, &launch->geometry);
    for (int i = 0; i < 3; i++)
        launch->geometry.group_count[i] = divide_up(geometry->global_size[i], launch->geometry.local_size[i]);

    cl_int code = device->backend->prepare(device, bound->loaded, command);
    if (code == CL_SUCCESS)
        *result = command;
    else
        object_release(command);
    return code;
}
