/* Making buffers and sub-buffers, and what all memory objects have in common. */
#include "api/api.h"
#include "core/coherence.h"
#include "core/shared_memory.h"

#include <inttypes.h>

enum {
    KERNEL_ACCESS_FLAGS = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
    HOST_ACCESS_FLAGS = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS,
    HOST_POINTER_FLAGS = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
};

cl_int check_memory(cl_context context, cl_mem memory)
{
    TRY(check_handle(memory, OBJECT_MEMORY));
    REQUIRE(memory->context == context, CL_INVALID_CONTEXT, "the memory object belongs to another context");
    return CL_SUCCESS;
}

cl_int check_buffer(cl_context context, cl_mem buffer)
{
    TRY(check_memory(context, buffer));
    REQUIRE(buffer->type == CL_MEM_OBJECT_BUFFER, CL_INVALID_MEM_OBJECT, "the memory object is not a buffer");
    return CL_SUCCESS;
}

cl_int check_buffer_range(cl_context context, cl_mem buffer, size_t offset, size_t size)
{
    TRY(check_buffer(context, buffer));
    REQUIRE(offset <= buffer->size && size <= buffer->size - offset, CL_INVALID_VALUE,
            "%zu bytes at offset %zu do not fit a buffer of %zu", size, offset, buffer->size);
    return CL_SUCCESS;
}

cl_int check_host_access(cl_mem memory, unsigned mode)
{
    REQUIRE(!(mode & ACCESS_READ && memory->flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)),
            CL_INVALID_OPERATION, "the object's flags forbid the host to read it");
    REQUIRE(!(mode & ACCESS_WRITE && memory->flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)),
            CL_INVALID_OPERATION, "the object's flags forbid the host to write it");
    return CL_SUCCESS;
}

static cl_int check_flag_groups(cl_mem_flags flags, cl_mem_flags allowed)
{
    REQUIRE(!(flags & ~allowed), CL_INVALID_VALUE, "the flags 0x%lX are unknown or not allowed here", flags & ~allowed);
    REQUIRE(__builtin_popcountl(flags & KERNEL_ACCESS_FLAGS) <= 1 &&
                __builtin_popcountl(flags & HOST_ACCESS_FLAGS) <= 1,
            CL_INVALID_VALUE, "the access flags in 0x%lX exclude each other", flags);
    return CL_SUCCESS;
}

cl_int check_memory_flags(cl_mem_flags flags, const void *host_pointer)
{
    TRY(check_flag_groups(flags, KERNEL_ACCESS_FLAGS | HOST_ACCESS_FLAGS | HOST_POINTER_FLAGS));
    REQUIRE(!(flags & CL_MEM_USE_HOST_PTR) || (flags & HOST_POINTER_FLAGS) == CL_MEM_USE_HOST_PTR, CL_INVALID_VALUE,
            "CL_MEM_USE_HOST_PTR excludes CL_MEM_ALLOC_HOST_PTR and CL_MEM_COPY_HOST_PTR");
    REQUIRE(!host_pointer == !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)), CL_INVALID_HOST_PTR,
            "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and they with it");
    return CL_SUCCESS;
}

cl_int inherit_memory_flags(cl_mem parent, cl_mem_flags *flags)
{
    TRY(check_flag_groups(*flags, KERNEL_ACCESS_FLAGS | HOST_ACCESS_FLAGS));
    cl_mem_flags kernel = *flags & KERNEL_ACCESS_FLAGS, parent_kernel = parent->flags & KERNEL_ACCESS_FLAGS;
    cl_mem_flags host = *flags & HOST_ACCESS_FLAGS, parent_host = parent->flags & HOST_ACCESS_FLAGS;
    REQUIRE(!kernel || !parent_kernel || parent_kernel == CL_MEM_READ_WRITE || kernel == parent_kernel,
            CL_INVALID_VALUE, "the flags give kernels more access than the parent's do");
    REQUIRE(!host || !parent_host || host == CL_MEM_HOST_NO_ACCESS || host == parent_host, CL_INVALID_VALUE,
            "the flags give the host more access than the parent's do");
    *flags = (kernel ? kernel : parent_kernel) | (host ? host : parent_host) | (parent->flags & HOST_POINTER_FLAGS);
    return CL_SUCCESS;
}

static cl_int create_buffer(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags, size_t size,
                            void *host_pointer, cl_mem *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    bool has_device_address = false;
    for (const cl_mem_properties *entry = properties; entry && *entry; entry += 2) {
        REQUIRE(entry[0] == CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT && entry[1] <= CL_TRUE, CL_INVALID_PROPERTY,
                "unknown property 0x%lX, or a bad value for it", entry[0]);
        has_device_address = entry[1];
    }
    REQUIRE(property_names_differ(properties), CL_INVALID_PROPERTY, "a property is given twice");
    REQUIRE(!has_device_address || !context->coherence, CL_INVALID_OPERATION,
            "buffers have no fixed address in a context where they move between devices");
    TRY(check_memory_flags(flags, host_pointer));
    REQUIRE(size && size <= context_max_allocation(context), CL_INVALID_BUFFER_SIZE,
            "the size is %zu, but must be from 1 to %" PRIu64, size, context_max_allocation(context));
    struct shared_allocation shared;
    if (flags & CL_MEM_USE_HOST_PTR && shared_find(context, host_pointer, &shared))
        REQUIRE(size <= (size_t)(shared.storage.data + shared.size - (char *)host_pointer), CL_INVALID_BUFFER_SIZE,
                "the buffer is larger than the shared allocation that it would use");

    cl_mem buffer = NULL;
    TRY(memory_create(context, flags ? flags : CL_MEM_READ_WRITE, size, host_pointer, &buffer));
    buffer->has_device_address = has_device_address;
    TRY(keep_properties(buffer, properties, &buffer->properties, &buffer->property_bytes));
    *result = buffer;
    return CL_SUCCESS;
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                    size_t size, void *host_ptr, cl_int *errcode_ret)
{
    cl_mem buffer = NULL;
    set_error(errcode_ret, create_buffer(context, properties, flags, size, host_ptr, &buffer));
    return buffer;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr, cl_int *errcode_ret)
{
    return clCreateBufferWithProperties(context, NULL, flags, size, host_ptr, errcode_ret);
}

static cl_int create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                                const cl_buffer_region *region, cl_mem *result)
{
    TRY(check_handle(parent, OBJECT_MEMORY));
    REQUIRE(parent->type == CL_MEM_OBJECT_BUFFER && !parent->parent, CL_INVALID_MEM_OBJECT,
            "the parent is an image or a sub-buffer");
    TRY(inherit_memory_flags(parent, &flags));
    REQUIRE(type == CL_BUFFER_CREATE_TYPE_REGION && region, CL_INVALID_VALUE, "there is no region");
    REQUIRE(region->size, CL_INVALID_BUFFER_SIZE, "the size is 0");
    TRY(check_buffer_range(parent->context, parent, region->origin, region->size));
    REQUIRE(region->origin % MEMORY_ALIGNMENT == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the origin %zu is not a multiple of %d", region->origin, MEMORY_ALIGNMENT);
    return memory_create_view(parent, flags, region->origin, region->size, result);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type buffer_create_type,
                         const void *buffer_create_info, cl_int *errcode_ret)
{
    cl_mem part = NULL;
    set_error(errcode_ret, create_sub_buffer(buffer, flags, buffer_create_type, buffer_create_info, &part));
    return part;
}

cl_int clRetainMemObject(cl_mem memobj)
{
    return retain_handle(memobj, OBJECT_MEMORY);
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    if (object_is(memobj, OBJECT_MEMORY) && memobj->flags & CL_MEM_USE_HOST_PTR && memobj->context->coherence)
        coherence_await_evictions(memobj);
    return release_handle(memobj, OBJECT_MEMORY);
}

cl_int clSetMemObjectDestructorCallback(cl_mem memobj, void (*pfn_notify)(cl_mem, void *), void *user_data)
{
    TRY(check_handle(memobj, OBJECT_MEMORY));
    REQUIRE(pfn_notify, CL_INVALID_VALUE, "the callback is NULL");
    return object_add_destructor(memobj, (void (*)(void))pfn_notify, user_data);
}

static bool uses_shared_pointer(cl_mem memory)
{
    struct shared_allocation shared;
    return memory->flags & CL_MEM_USE_HOST_PTR && shared_find(memory->context, memory->host, &shared);
}

static cl_int answer_device_addresses(struct query query, cl_mem memory)
{
    REQUIRE(memory->has_device_address, CL_INVALID_OPERATION, "the buffer was not made with a device address");
    struct bytes addresses = {0};
    for (cl_uint i = 0; i < memory->context->device_count; i++)
        bytes_append_u64(&addresses, (uintptr_t)memory->host);
    return answer_built(query, &addresses, false);
}

cl_int clGetMemObjectInfo(cl_mem memobj, cl_mem_info param_name, size_t param_value_size, void *param_value,
                          size_t *param_value_size_ret)
{
    TRY(check_handle(memobj, OBJECT_MEMORY));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_MEM_TYPE:
        return ANSWER(query, cl_mem_object_type, memobj->type);
    case CL_MEM_FLAGS:
        return ANSWER(query, cl_mem_flags, memobj->flags);
    case CL_MEM_SIZE:
        return ANSWER(query, size_t, memobj->size);
    case CL_MEM_HOST_PTR:
        return ANSWER(query, void *, memobj->flags &CL_MEM_USE_HOST_PTR ? memobj->host : NULL);
    case CL_MEM_MAP_COUNT:
        return ANSWER(query, cl_uint, memory_mapping_count(memobj));
    case CL_MEM_REFERENCE_COUNT:
        return answer_references(query, memobj);
    case CL_MEM_CONTEXT:
        return ANSWER(query, cl_context, memobj->context);
    case CL_MEM_ASSOCIATED_MEMOBJECT:
        return ANSWER(query, cl_mem, memobj->parent);
    case CL_MEM_OFFSET:
        return ANSWER(query, size_t, memobj->origin);
    case CL_MEM_USES_SVM_POINTER:
        return ANSWER(query, cl_bool, uses_shared_pointer(memobj));
    case CL_MEM_PROPERTIES:
        return answer_bytes(query, memobj->properties, memobj->property_bytes);
    case CL_MEM_DEVICE_ADDRESS_EXT:
        return answer_device_addresses(query, memobj);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
