/* Mapping, unmapping and migrating. These commands only name ranges: what has to move follows from that. */
#include "api/commands.h"

enum { MAP_WRITING_FLAGS = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION };

cl_int check_map_flags(cl_map_flags flags)
{
    REQUIRE(flags == CL_MAP_WRITE_INVALIDATE_REGION || !(flags & ~(cl_map_flags)(CL_MAP_READ | CL_MAP_WRITE)),
            CL_INVALID_VALUE, "0x%lX is not a valid set of map flags", flags);
    return CL_SUCCESS;
}

cl_int enqueue_map(cl_command_queue queue, cl_command_type type, cl_mem memory, bool blocking, cl_map_flags flags,
                   size_t offset, size_t size, struct waits waits, cl_event *event, void **pointer)
{
    REQUIRE(size, CL_INVALID_VALUE, "the size is 0");
    TRY(check_map_flags(flags));
    TRY(check_host_access(memory,
                          (flags & CL_MAP_READ ? ACCESS_READ : 0) | (flags & MAP_WRITING_FLAGS ? ACCESS_WRITE : 0)));
    /* The range of an image may have gaps, which the application will not write. */
    bool replaces = flags == CL_MAP_WRITE_INVALIDATE_REGION && memory->type == CL_MEM_OBJECT_BUFFER;
    unsigned mode = replaces ? ACCESS_WRITE : ACCESS_READ;
    struct command *command = command_create(type, COMMAND_NOTHING, 1, 0);
    cl_int code = command ? memory_add_mapping(memory, offset, size, flags, &command->event) : OUT_OF_MEMORY();
    if (code != CL_SUCCESS) {
        object_release(command);
        return code;
    }
    command_add_access(command, memory, offset, size, mode | ACCESS_ON_HOST);
    code = queue_submit_blocking(queue, command, blocking, waits, event);
    struct mapping undone;
    if (code == CL_SUCCESS)
        *pointer = memory->host + offset;
    else
        memory_remove_mapping(memory, memory->host + offset, &undone);
    return code;
}

void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map, cl_map_flags map_flags,
                         size_t offset, size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                         cl_event *event, cl_int *errcode_ret)
{
    void *pointer = NULL;
    cl_int code = check_enqueue(command_queue, WAITS);
    if (code == CL_SUCCESS)
        code = check_buffer_range(command_queue->context, buffer, offset, size);
    if (code == CL_SUCCESS)
        code = enqueue_map(command_queue, CL_COMMAND_MAP_BUFFER, buffer, blocking_map, map_flags, offset, size, WAITS,
                           event, &pointer);
    set_error(errcode_ret, code);
    return pointer;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue command_queue, cl_mem memobj, void *mapped_ptr,
                               cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_enqueue(command_queue, WAITS));
    TRY(check_memory(command_queue->context, memobj));
    /* All that can fail comes first, so that a call that fails leaves the mapping open. */
    struct command *command = command_create(CL_COMMAND_UNMAP_MEM_OBJECT, COMMAND_NOTHING, 1, 0);
    struct mapping mapping;
    bool has_room = command && command_reserve_edges(command, (size_t)num_events_in_wait_list + 1);
    if (!has_room || !memory_remove_mapping(memobj, mapped_ptr, &mapping)) {
        object_release(command);
        return has_room ? FAIL(CL_INVALID_VALUE, "%p is not a mapping of the object", mapped_ptr) : OUT_OF_MEMORY();
    }
    /* If the map has failed or may yet fail, the host's bytes may be old, and must not pass for the application's. */
    unsigned mode = mapping.flags == CL_MAP_READ ? 0 : ACCESS_WRITE | (mapping.is_on_host ? 0 : ACCESS_READ);
    command_add_access(command, memobj, mapping.offset, mapping.size, mode | ACCESS_ON_HOST);
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int check_migration_flags(cl_mem_migration_flags flags)
{
    const cl_mem_migration_flags known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    REQUIRE(!(flags & ~known), CL_INVALID_VALUE, "unknown flags in 0x%lX", flags);
    return CL_SUCCESS;
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue command_queue, cl_uint num_mem_objects, const cl_mem *mem_objects,
                                  cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                                  const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_enqueue(command_queue, WAITS));
    REQUIRE(num_mem_objects && mem_objects, CL_INVALID_VALUE, "the list of memory objects is empty");
    TRY(check_migration_flags(flags));
    for (cl_uint i = 0; i < num_mem_objects; i++)
        TRY(check_memory(command_queue->context, mem_objects[i]));
    struct command *command = command_create(CL_COMMAND_MIGRATE_MEM_OBJECTS, COMMAND_NOTHING, num_mem_objects, 0);
    unsigned mode = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? ACCESS_WRITE : ACCESS_READ;
    if (flags & CL_MIGRATE_MEM_OBJECT_HOST)
        mode |= ACCESS_ON_HOST;
    for (cl_uint i = 0; command && i < num_mem_objects; i++)
        command_add_access(command, mem_objects[i], 0, mem_objects[i]->size, mode);
    return queue_submit(command_queue, command, WAITS, event);
}
