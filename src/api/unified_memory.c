/* cl_intel_unified_shared_memory. Its three types of allocation differ only in what queries say about them. */
#include "api/commands.h"
#include "core/shared_memory.h"

static cl_int read_flags(const cl_mem_properties_intel *properties, struct shared_allocation *wanted)
{
    const cl_mem_alloc_flags_intel placements =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    cl_mem_alloc_flags_intel allowed =
        CL_MEM_ALLOC_WRITE_COMBINED_INTEL | (wanted->type == CL_MEM_TYPE_SHARED_INTEL ? placements : 0);
    for (const cl_mem_properties_intel *entry = properties; entry && *entry; entry += 2) {
        REQUIRE(entry[0] == CL_MEM_ALLOC_FLAGS_INTEL && !(entry[1] & ~allowed) && (entry[1] & placements) != placements,
                CL_INVALID_PROPERTY, "unknown property 0x%lX, or a bad value for it", entry[0]);
        wanted->flags = entry[1];
    }
    REQUIRE(property_names_differ(properties), CL_INVALID_PROPERTY, "a property is given twice");
    return CL_SUCCESS;
}

/* Without a `device`, any of the context's will do. */
static cl_int check_support(cl_context context, cl_device_id device)
{
    for (cl_uint i = 0; i < context->device_count; i++)
        if (device_has(device ? device : context->devices[i], "cl_intel_unified_shared_memory"))
            return CL_SUCCESS;
    return FAIL(CL_INVALID_OPERATION, "%s has no unified shared memory", device ? "the device" : "the context");
}

static cl_int check_and_allocate(cl_context context, struct shared_allocation wanted,
                                 const cl_mem_properties_intel *properties, cl_uint alignment, void **pointer)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    if (wanted.device || wanted.type == CL_MEM_TYPE_DEVICE_INTEL)
        REQUIRE(context_has_device(context, wanted.device), CL_INVALID_DEVICE, "the device is not of the context");
    TRY(check_support(context, wanted.device));
    TRY(read_flags(properties, &wanted));
    TRY(check_shared_size(context, wanted.size, alignment));
    return shared_allocate(context, wanted, alignment, pointer);
}

static void *allocate(cl_context context, cl_unified_shared_memory_type_intel type, cl_device_id device,
                      const cl_mem_properties_intel *properties, size_t size, cl_uint alignment, cl_int *errcode_ret)
{
    void *pointer = NULL;
    struct shared_allocation wanted = {.size = size, .type = type, .device = device};
    set_error(errcode_ret, check_and_allocate(context, wanted, properties, alignment, &pointer));
    return pointer;
}

void *clHostMemAllocINTEL(cl_context context, const cl_mem_properties_intel *properties, size_t size, cl_uint alignment,
                          cl_int *errcode_ret)
{
    return allocate(context, CL_MEM_TYPE_HOST_INTEL, NULL, properties, size, alignment, errcode_ret);
}

void *clDeviceMemAllocINTEL(cl_context context, cl_device_id device, const cl_mem_properties_intel *properties,
                            size_t size, cl_uint alignment, cl_int *errcode_ret)
{
    return allocate(context, CL_MEM_TYPE_DEVICE_INTEL, device, properties, size, alignment, errcode_ret);
}

void *clSharedMemAllocINTEL(cl_context context, cl_device_id device, const cl_mem_properties_intel *properties,
                            size_t size, cl_uint alignment, cl_int *errcode_ret)
{
    return allocate(context, CL_MEM_TYPE_SHARED_INTEL, device, properties, size, alignment, errcode_ret);
}

static bool find_unified(cl_context context, const void *pointer, struct shared_allocation *found)
{
    return shared_find(context, pointer, found) && found->type != CL_MEM_TYPE_UNKNOWN_INTEL;
}

static cl_int free_unified(cl_context context, void *pointer, bool blocking)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    if (!pointer)
        return CL_SUCCESS;
    struct shared_allocation allocation;
    REQUIRE(find_unified(context, pointer, &allocation) && allocation.storage.data == pointer, CL_INVALID_VALUE,
            "%p is not the start of an allocation", pointer);
    if (blocking)
        TRY(shared_wait_for_users(context, &allocation));
    shared_free(context, pointer);
    return CL_SUCCESS;
}

cl_int clMemFreeINTEL(cl_context context, void *ptr)
{
    return free_unified(context, ptr, false);
}

cl_int clMemBlockingFreeINTEL(cl_context context, void *ptr)
{
    return free_unified(context, ptr, true);
}

cl_int clGetMemAllocInfoINTEL(cl_context context, const void *ptr, cl_mem_info_intel param_name,
                              size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    struct shared_allocation allocation;
    if (!find_unified(context, ptr, &allocation))
        allocation = (struct shared_allocation){.type = CL_MEM_TYPE_UNKNOWN_INTEL};
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_MEM_ALLOC_TYPE_INTEL:
        return ANSWER(query, cl_unified_shared_memory_type_intel, allocation.type);
    case CL_MEM_ALLOC_BASE_PTR_INTEL:
        return ANSWER(query, void *, allocation.storage.data);
    case CL_MEM_ALLOC_SIZE_INTEL:
        return ANSWER(query, size_t, allocation.size);
    case CL_MEM_ALLOC_DEVICE_INTEL:
        return ANSWER(query, cl_device_id, allocation.device);
    case CL_MEM_ALLOC_FLAGS_INTEL:
        return ANSWER(query, cl_mem_alloc_flags_intel, allocation.flags);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

cl_int clSetKernelArgMemPointerINTEL(cl_kernel kernel, cl_uint arg_index, const void *arg_value)
{
    return clSetKernelArgSVMPointer(kernel, arg_index, arg_value);
}

cl_int clEnqueueMemFillINTEL(cl_command_queue command_queue, void *dst_ptr, const void *pattern, size_t pattern_size,
                             size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                             cl_event *event)
{
    return enqueue_fill_pointer(command_queue, CL_COMMAND_MEMFILL_INTEL, dst_ptr, pattern, pattern_size, size, WAITS,
                                event);
}

cl_int clEnqueueMemsetINTEL(cl_command_queue command_queue, void *dst_ptr, cl_int value, size_t size,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    cl_uchar byte = (cl_uchar)value;
    return enqueue_fill_pointer(command_queue, CL_COMMAND_MEMFILL_INTEL, dst_ptr, &byte, 1, size, WAITS, event);
}

cl_int clEnqueueMemcpyINTEL(cl_command_queue command_queue, cl_bool blocking, void *dst_ptr, const void *src_ptr,
                            size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event)
{
    return enqueue_copy_pointers(command_queue, CL_COMMAND_MEMCPY_INTEL, blocking, dst_ptr, src_ptr, size, WAITS,
                                 event);
}

cl_int clEnqueueMigrateMemINTEL(cl_command_queue command_queue, const void *ptr, size_t size,
                                cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                                const cl_event *event_wait_list, cl_event *event)
{
    (void)ptr, (void)size;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(check_migration_flags(flags));
    return queue_submit(command_queue, command_marker(CL_COMMAND_MIGRATEMEM_INTEL), WAITS, event);
}

cl_int clEnqueueMemAdviseINTEL(cl_command_queue command_queue, const void *ptr, size_t size, cl_mem_advice_intel advice,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    (void)ptr, (void)size, (void)advice;
    TRY(check_enqueue(command_queue, WAITS));
    return queue_submit(command_queue, command_marker(CL_COMMAND_MEMADVISE_INTEL), WAITS, event);
}
