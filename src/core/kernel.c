/* Kernel objects, and turning one with its arguments into a command. */
#include "core/auto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void destroy_kernel(void *object)
{
    cl_kernel kernel = object;
    for (uint32_t i = 0; kernel->values && i < kernel->info->argument_count; i++)
        bytes_free(&kernel->values[i]);
    free(kernel->values);
    program_detach_kernel(kernel->program);
    free(kernel->devices);
    free(kernel->arguments);
    free(kernel->block);
    free(kernel);
}

static bool is_foreign(const struct kernel_info *info)
{
    return info->max_group_size;
}

static bool same_argument(const struct argument_info *a, const struct argument_info *b, bool both_have_blocks)
{
    if (both_have_blocks)
        return a->kind == b->kind && a->size == b->size && a->offset == b->offset;
    return a->kind == b->kind && (a->kind != ARGUMENT_VALUE || !a->size || !b->size || a->size == b->size);
}

bool kernel_has_same_arguments(const struct kernel_info *a, const struct kernel_info *b)
{
    if (a->argument_count != b->argument_count)
        return false;
    for (uint32_t i = 0; i < a->argument_count && !a->lacks_argument_info && !b->lacks_argument_info; i++)
        if (!same_argument(&a->arguments[i], &b->arguments[i], !is_foreign(a) && !is_foreign(b)))
            return false;
    return true;
}

static cl_int bind_device(cl_kernel kernel, cl_device_id device, struct kernel_on_device *bound)
{
    const struct executable *executable = program_executable(kernel->program, device);
    if (!executable)
        return CL_SUCCESS;
    const struct program_info *program = executable_info(executable);
    const struct kernel_info *info = program_info_find(program, kernel->info->name);
    REQUIRE(info && kernel_has_same_arguments(kernel->info, info), CL_INVALID_KERNEL_DEFINITION,
            "kernel %s is not the same on all devices", kernel->info->name);
    void *loaded = NULL;
    TRY(program_loaded(kernel->program, device, &loaded));
    *bound = (struct kernel_on_device){info, device->backend->find_kernel(loaded, (size_t)(info - program->kernels))};
    REQUIRE(bound->loaded || !is_foreign(info), CL_OUT_OF_RESOURCES, "%s cannot make kernel %s",
            device->description.name, info->name);
    if (is_foreign(kernel->info) && (!is_foreign(info) || kernel->info->lacks_argument_info))
        kernel->info = info;
    return CL_SUCCESS;
}

static cl_int complete_kernel(cl_kernel kernel)
{
    kernel->devices = calloc(kernel->context->device_count, sizeof *kernel->devices);
    if (!kernel->devices)
        return OUT_OF_MEMORY();
    for (cl_uint i = 0; i < kernel->context->device_count; i++)
        TRY(bind_device(kernel, kernel->context->devices[i], &kernel->devices[i]));
    kernel->arguments = calloc(kernel->info->argument_count + 1, sizeof *kernel->arguments);
    if (is_foreign(kernel->info))
        kernel->values = calloc(kernel->info->argument_count + 1, sizeof *kernel->values);
    else
        kernel->block = calloc(kernel->info->argument_bytes + 1, 1);
    return kernel->arguments && (kernel->values || kernel->block) ? CL_SUCCESS : OUT_OF_MEMORY();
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

cl_int kernel_set_argument(cl_kernel kernel, uint32_t index, struct kernel_argument argument, const void *value,
                           size_t size)
{
    const struct argument_info *declared = &kernel->info->arguments[index];
    char *place = NULL;
    if (kernel->values) {
        kernel->values[index].size = 0;
        kernel->values[index].failed = false;
        place = bytes_extend(&kernel->values[index], size);
    } else {
        place = kernel->block + declared->offset;
        size = declared->size;
    }
    argument.is_set = place;
    kernel->arguments[index] = argument;
    if (!place)
        return OUT_OF_MEMORY();
    if (value)
        memcpy(place, value, size);
    else
        memset(place, 0, size);
    return CL_SUCCESS;
}

struct span kernel_argument_value(cl_kernel kernel, uint32_t index)
{
    const struct argument_info *declared = &kernel->info->arguments[index];
    return kernel->values ? bytes_span(&kernel->values[index])
                          : (struct span){kernel->block + declared->offset, declared->size};
}

static cl_int copy_arguments(cl_kernel to, cl_kernel from)
{
    for (uint32_t i = 0; i < from->info->argument_count; i++) {
        struct span value = kernel_argument_value(from, i);
        if (from->arguments[i].is_set)
            TRY(kernel_set_argument(to, i, from->arguments[i], value.data, value.size));
    }
    to->has_indirect_access = from->has_indirect_access;
    return CL_SUCCESS;
}

cl_int kernel_clone(cl_kernel kernel, cl_kernel *result)
{
    cl_kernel clone = NULL;
    TRY(kernel_create(kernel->program, kernel->info, &clone));
    cl_int code = copy_arguments(clone, kernel);
    if (code == CL_SUCCESS)
        *result = clone;
    else
        object_release(clone);
    return code;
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
    if (is_foreign(info))
        return info->max_group_size;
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

/* An image only has to suit some device of its context. */
static cl_int check_images(cl_kernel kernel, cl_device_id device)
{
    for (uint32_t i = 0; device->backend->foreign && i < kernel->info->argument_count; i++) {
        cl_mem memory = kernel->arguments[i].memory;
        if (!memory || memory->type == CL_MEM_OBJECT_BUFFER)
            continue;
        cl_image_format format = {memory->image.argument.channel_order, memory->image.argument.channel_type};
        REQUIRE(device_takes_image(device, memory->type, memory->flags, format), CL_IMAGE_FORMAT_NOT_SUPPORTED,
                "%s does not support the format of argument %u", device->description.name, i);
    }
    return CL_SUCCESS;
}

cl_int kernel_make_command(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                           struct command **result)
{
    return device_is_auto(device)
               ? auto_make_launch(kernel, device, geometry, result)
               : kernel_make_bound_command(kernel, device, kernel_on(kernel, device), geometry, result);
}

cl_int kernel_make_bound_command(cl_kernel kernel, cl_device_id device, const struct kernel_on_device *bound,
                                 const struct kernel_launch *geometry, struct command **result)
{
    const struct kernel_info *info = bound->info;
    uint64_t local_bytes = kernel_local_bytes(kernel, info);
    REQUIRE(local_bytes <= device->description.local_bytes, CL_OUT_OF_RESOURCES,
            "kernel %s needs %" PRIu64 " bytes of local memory, but the device has %" PRIu64, info->name, local_bytes,
            device->description.local_bytes);

    TRY(check_images(kernel, device));

    struct command *command = is_foreign(info) ? foreign_make_launch(kernel, info)
                                               : command_create(CL_COMMAND_NDRANGE_KERNEL, COMMAND_KERNEL,
                                                                info->argument_count, info->argument_bytes);
    if (!command)
        return OUT_OF_MEMORY();
    struct launch *launch = &command->launch;
    launch->kernel = object_retain(kernel);
    launch->geometry = *geometry;
    launch->local_size_is_open = !geometry->local_size[0];
    if (is_foreign(info)) {
        launch->code = bound->loaded;
    } else {
        capture_arguments(kernel, info, command);
        if (launch->local_size_is_open)
            device->backend->choose_local_size(device, bound->loaded, &launch->geometry);
    }
    for (int i = 0; i < 3 && launch->geometry.local_size[0]; i++)
        launch->geometry.group_count[i] = divide_up(geometry->global_size[i], launch->geometry.local_size[i]);

    cl_int code = device->backend->prepare ? device->backend->prepare(device, bound->loaded, command) : CL_SUCCESS;
    if (code == CL_SUCCESS)
        *result = command;
    else
        object_release(command);
    return code;
}
