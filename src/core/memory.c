/* See memory.h. */
#include "core/memory.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

static void destroy_memory(void *object)
{
    cl_mem memory = object;
    for (struct list *link; (link = list_pop(&memory->mappings));)
        free(CONTAINER_OF(link, struct mapping, link));
    host_free(&memory->context->heap, memory->storage);
    object_release(memory->parent);
    object_release(memory->context);
    free(memory->properties);
    free(memory);
}

static cl_mem new_memory(cl_context context, cl_mem_flags flags, size_t size)
{
    cl_mem memory = malloc(sizeof *memory);
    if (!memory)
        return NULL;
    *memory =
        (struct _cl_mem){.context = object_retain(context), .type = CL_MEM_OBJECT_BUFFER, .flags = flags, .size = size};
    object_init(&memory->object, OBJECT_MEMORY, destroy_memory);
    list_init(&memory->mappings);
    return memory;
}

cl_int memory_create(cl_context context, cl_mem_flags flags, size_t size, void *host_pointer, cl_mem *result)
{
    cl_mem memory = new_memory(context, flags, size);
    if (!memory)
        return OUT_OF_MEMORY();
    if (flags & CL_MEM_USE_HOST_PTR) {
        memory->host = host_pointer;
    } else if (host_allocate(&context->heap, size, 0, &memory->storage)) {
        memory->host = memory->storage.data;
        if (flags & CL_MEM_COPY_HOST_PTR && host_pointer)
            memcpy(memory->host, host_pointer, size);
    } else {
        object_release(memory);
        return FAIL(CL_MEM_OBJECT_ALLOCATION_FAILURE, "cannot allocate %zu bytes", size);
    }
    *result = memory;
    return CL_SUCCESS;
}

cl_int memory_create_view(cl_mem parent, cl_mem_flags flags, size_t origin, size_t size, cl_mem *result)
{
    cl_mem memory = new_memory(parent->context, flags, size);
    if (!memory)
        return OUT_OF_MEMORY();
    memory->parent = object_retain(parent);
    memory->origin = origin;
    memory->host = parent->host + origin;
    memory->has_device_address = parent->has_device_address;
    *result = memory;
    return CL_SUCCESS;
}

cl_mem memory_root(cl_mem memory, size_t *offset)
{
    for (; memory->parent; memory = memory->parent)
        *offset += memory->origin;
    return memory;
}

cl_int memory_add_mapping(cl_mem memory, size_t offset, size_t size, cl_map_flags flags)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return OUT_OF_MEMORY();
    *mapping = (struct mapping){.offset = offset, .size = size, .flags = flags};
    pthread_mutex_lock(&memory->context->memory_lock);
    list_append(&memory->mappings, &mapping->link);
    pthread_mutex_unlock(&memory->context->memory_lock);
    return CL_SUCCESS;
}

bool memory_remove_mapping(cl_mem memory, const void *pointer, struct mapping *removed)
{
    struct mapping *found = NULL;
    pthread_mutex_lock(&memory->context->memory_lock);
    for (struct list *link = memory->mappings.next; link != &memory->mappings && !found; link = link->next) {
        struct mapping *mapping = CONTAINER_OF(link, struct mapping, link);
        if (memory->host + mapping->offset == pointer)
            found = mapping;
    }
    if (found)
        list_remove(&found->link);
    pthread_mutex_unlock(&memory->context->memory_lock);
    if (!found)
        return false;
    *removed = *found;
    free(found);
    return true;
}

cl_uint memory_mapping_count(cl_mem memory)
{
    cl_uint count = 0;
    pthread_mutex_lock(&memory->context->memory_lock);
    LIST_FOR_EACH (link, &memory->mappings) {
        count++;
    }
    pthread_mutex_unlock(&memory->context->memory_lock);
    return count;
}
