/* Enqueueing kernels and native kernels. */
#include "api/commands.h"
#include "core/backend.h"

#include <inttypes.h>
#include <string.h>

static cl_int find_kernel(cl_command_queue queue, cl_kernel kernel, const struct kernel_on_device **bound)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    REQUIRE(kernel->context == queue->context, CL_INVALID_CONTEXT, "the kernel belongs to another context");
    *bound = kernel_on(kernel, queue->device);
    REQUIRE((*bound)->info, CL_INVALID_PROGRAM_EXECUTABLE, "the kernel was not built for the queue's device");
    return CL_SUCCESS;
}

static cl_int check_kernel(cl_command_queue queue, cl_kernel kernel, const struct kernel_on_device **bound)
{
    TRY(find_kernel(queue, kernel, bound));
    for (uint32_t i = 0; i < kernel->info->argument_count; i++) {
        const struct kernel_argument *argument = &kernel->arguments[i];
        REQUIRE(argument->is_set, CL_INVALID_KERNEL_ARGS, "argument %u of kernel %s is not set", i, kernel->info->name);
        REQUIRE(!argument->memory || object_is(argument->memory, OBJECT_MEMORY), CL_INVALID_KERNEL_ARGS,
                "argument %u of kernel %s was released", i, kernel->info->name);
    }
    return CL_SUCCESS;
}

/* Also counts the work-items. */
static cl_int read_global_size(struct range range, struct kernel_launch *geometry, uint64_t *items)
{
    REQUIRE(range.dimensions >= 1 && range.dimensions <= 3, CL_INVALID_WORK_DIMENSION,
            "there are %u dimensions, but must be 1, 2 or 3", range.dimensions);
    *geometry = (struct kernel_launch){.global_size = {1, 1, 1}, .work_dim = range.dimensions};
    *items = 1;
    bool overflows = false, is_empty = false;
    for (cl_uint i = 0; i < range.dimensions; i++) {
        uint64_t size = geometry->global_size[i] = range.global_size ? range.global_size[i] : 0;
        uint64_t offset = geometry->global_offset[i] = range.offset ? range.offset[i] : 0;
        REQUIRE(size <= UINT64_MAX - offset, CL_INVALID_GLOBAL_OFFSET, "the ids of dimension %u overflow", i);
        overflows |= __builtin_mul_overflow(*items, size, items);
        is_empty |= !size;
    }
    REQUIRE(is_empty || !overflows, CL_INVALID_GLOBAL_WORK_SIZE, "the number of work-items does not fit 64 bits");
    return CL_SUCCESS;
}

/* Leaves zeros where the device may choose. */
static cl_int read_local_size(struct range range, const struct kernel_info *info, cl_device_id device,
                              struct kernel_launch *geometry)
{
    const uint32_t *required = info->required_local_size;
    if (!range.local_size && !required[0])
        return CL_SUCCESS;
    uint64_t *local = geometry->local_size, items = 1;
    for (cl_uint i = 0; i < 3; i++) {
        local[i] = i >= range.dimensions ? 1 : range.local_size ? range.local_size[i] : required[i];
        REQUIRE(local[i] <= device_max_item_size(device, i), CL_INVALID_WORK_ITEM_SIZE,
                "local size %u is %" PRIu64 ", but the device takes %zu", i, local[i], device_max_item_size(device, i));
        items *= local[i];
    }
    size_t limit = kernel_max_group_size(info, device);
    REQUIRE(items && items <= limit, CL_INVALID_WORK_GROUP_SIZE,
            "a group has %" PRIu64 " work-items, but kernel %s takes 1 to %zu", items, info->name, limit);
    for (cl_uint i = 0; i < 3; i++) {
        REQUIRE(!required[0] || local[i] == required[i], CL_INVALID_WORK_GROUP_SIZE,
                "kernel %s requires a local size of %u, %u, %u", info->name, required[0], required[1], required[2]);
        REQUIRE(!info->needs_uniform_groups || geometry->global_size[i] % local[i] == 0, CL_INVALID_WORK_GROUP_SIZE,
                "the local size %" PRIu64 " does not divide the global size %" PRIu64
                ", as it must before -cl-std=CL2.0 or under -cl-uniform-work-group-size",
                local[i], geometry->global_size[i]);
    }
    return CL_SUCCESS;
}

/* CL_OUT_OF_RESOURCES says little, and may stand for a compiler's whole log. So the context's callback hears why. */
static cl_int make_or_notify(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                             struct command **command)
{
    cl_context context = kernel->context;
    if (!context->notify)
        return kernel_make_command(kernel, device, geometry, command);
    struct bytes reason = {0};
    error_capture = &reason;
    cl_int code = kernel_make_command(kernel, device, geometry, command);
    error_capture = NULL;
    if (code != CL_SUCCESS && reason.data)
        context->notify(reason.data, NULL, 0, context->user_data);
    bytes_free(&reason);
    return code;
}

cl_int make_launch(cl_command_queue queue, cl_kernel kernel, struct range range, struct command **command)
{
    const struct kernel_on_device *bound = NULL;
    struct kernel_launch geometry;
    uint64_t items = 0;
    TRY(check_kernel(queue, kernel, &bound));
    TRY(read_global_size(range, &geometry, &items));
    if (!items)
        return give_command(command_marker(CL_COMMAND_NDRANGE_KERNEL), command);
    TRY(read_local_size(range, bound->info, queue->device, &geometry));
    return make_or_notify(kernel, queue->device, &geometry, command);
}

static cl_int enqueue_launch(cl_command_queue queue, cl_command_type type, cl_kernel kernel, struct range range,
                             struct waits waits, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(queue, waits));
    TRY(make_launch(queue, kernel, range, &command));
    command->event.type = type;
    return queue_submit(queue, command, waits, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    struct range range = {work_dim, global_work_offset, global_work_size, local_work_size};
    return enqueue_launch(command_queue, CL_COMMAND_NDRANGE_KERNEL, kernel, range, WAITS, event);
}

cl_int clEnqueueTask(cl_command_queue command_queue, cl_kernel kernel, cl_uint num_events_in_wait_list,
                     const cl_event *event_wait_list, cl_event *event)
{
    const size_t one = 1;
    return enqueue_launch(command_queue, CL_COMMAND_TASK, kernel, (struct range){1, NULL, &one, &one}, WAITS, event);
}

cl_int clGetKernelSuggestedLocalWorkSize(cl_command_queue queue, cl_kernel kernel, cl_uint work_dim,
                                         const size_t *global_offset, const size_t *global_size, size_t *local_size)
{
    struct range range = {work_dim, global_offset, global_size, NULL};
    const struct kernel_on_device *bound = NULL;
    struct kernel_launch geometry;
    uint64_t items = 0;
    TRY(check_handle(queue, OBJECT_QUEUE));
    TRY(check_kernel(queue, kernel, &bound));
    TRY(read_global_size(range, &geometry, &items));
    REQUIRE(items, CL_INVALID_GLOBAL_WORK_SIZE, "the global size is NULL or empty");
    REQUIRE(local_size, CL_INVALID_VALUE, "the place for the local size is NULL");
    REQUIRE(queue->device->backend->choose_local_size, CL_INVALID_OPERATION, "the device does not tell its choice");
    queue->device->backend->choose_local_size(queue->device, bound->loaded, &geometry);
    const uint32_t *required = bound->info->required_local_size;
    for (cl_uint i = 0; i < work_dim; i++)
        local_size[i] = required[0] ? required[i] : geometry.local_size[i];
    return CL_SUCCESS;
}

cl_int clExplainKernelWEFT(cl_command_queue queue, cl_kernel kernel, const size_t *local_size, const char **text)
{
    const struct kernel_on_device *bound = NULL;
    TRY(check_handle(queue, OBJECT_QUEUE));
    TRY(find_kernel(queue, kernel, &bound));
    REQUIRE(text, CL_INVALID_VALUE, "the place for the text is NULL");
    REQUIRE(queue->device->backend->explain, CL_INVALID_OPERATION, "the device does not explain its code");
    struct kernel_launch geometry = {.work_dim = 3};
    for (int i = 0; i < 3; i++)
        geometry.global_size[i] = geometry.local_size[i] =
            local_size ? local_size[i] : bound->info->required_local_size[i];
    if (local_size)
        TRY(read_local_size((struct range){3, NULL, local_size, local_size}, bound->info, queue->device, &geometry));
    return queue->device->backend->explain(bound->loaded, &geometry, text);
}

/* A native kernel without arguments gets NULL, not an empty block. */
static void call_without_arguments(void *payload)
{
    (*(void (**)(void *))payload)(NULL);
}

cl_int clEnqueueNativeKernel(cl_command_queue command_queue, void (*user_func)(void *), void *args, size_t cb_args,
                             cl_uint num_mem_objects, const cl_mem *mem_list, const void **args_mem_loc,
                             cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_enqueue(command_queue, WAITS));
    REQUIRE(command_queue->device->description.execution & CL_EXEC_NATIVE_KERNEL, CL_INVALID_OPERATION,
            "the device runs no native kernels");
    REQUIRE(user_func, CL_INVALID_VALUE, "the function is NULL");
    REQUIRE(!args == !cb_args, CL_INVALID_VALUE, "the arguments and their size disagree");
    REQUIRE(!num_mem_objects == !mem_list && !num_mem_objects == !args_mem_loc, CL_INVALID_VALUE,
            "the lists of memory objects and their length disagree");
    for (cl_uint i = 0; i < num_mem_objects; i++) {
        REQUIRE(cb_args >= sizeof(void *) && (uintptr_t)args_mem_loc[i] - (uintptr_t)args <= cb_args - sizeof(void *),
                CL_INVALID_VALUE, "the place of memory object %u lies outside the arguments", i);
        TRY(check_buffer(command_queue->context, mem_list[i]));
    }
    size_t payload_bytes = args ? cb_args : sizeof user_func;
    struct command *command = command_create(CL_COMMAND_NATIVE_KERNEL, COMMAND_NATIVE, num_mem_objects, payload_bytes);
    if (!command)
        return OUT_OF_MEMORY();
    command->function = args ? user_func : call_without_arguments;
    memcpy(command->payload, args ? args : (void *)&user_func, payload_bytes);
    for (cl_uint i = 0; i < num_mem_objects; i++)
        command_add_access(command, mem_list[i], 0, mem_list[i]->size, ACCESS_READ | ACCESS_WRITE)->slot =
            (uintptr_t)args_mem_loc[i] - (uintptr_t)args;
    return queue_submit(command_queue, command, WAITS, event);
}
