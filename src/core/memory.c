/* See memory.h. */
#include "core/memory.h"

#include "core/coherence.h"
#include "core/error.h"
#include "core/event.h"
#include "core/shared_memory.h"
#include "util/arithmetic.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void free_mapping(void *record)
{
    object_release(((struct mapping *)record)->map);
    free(record);
}

static void destroy_memory(void *object)
{
    cl_mem memory = object;
    if (memory->context->coherence)
        coherence_forget(memory);
    tdestroy(memory->mappings, free_mapping);
    host_free(&memory->context->heap, memory->storage);
    object_release(memory->parent);
    object_release(memory->context);
    free(memory->gl_object);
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
    return memory;
}

cl_int memory_create(cl_context context, cl_mem_flags flags, size_t size, void *host_pointer, cl_mem *result)
{
    cl_mem memory = new_memory(context, flags, size);
    if (!memory)
        return OUT_OF_MEMORY();
    if (flags & CL_MEM_USE_HOST_PTR) {
        memory->host = host_pointer;
        memory->is_shared = shared_is_of_device(context, host_pointer);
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

static int compare_offsets(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

cl_int memory_add_mapping(cl_mem memory, size_t offset, size_t size, cl_map_flags flags, cl_event map)
{
    struct mapping *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return OUT_OF_MEMORY();
    *fresh = (struct mapping){.offset = offset};
    pthread_mutex_lock(&memory->context->memory_lock);
    struct mapping **node = tsearch(fresh, &memory->mappings, compare_offsets), *mapping = node ? *node : NULL;
    cl_event earlier_map = mapping ? mapping->map : NULL;
    if (mapping) {
        mapping->size = max_u64(size, mapping->size);
        mapping->flags |= flags;
        mapping->count++;
        mapping->map = mapping == fresh && memory->context->coherence ? object_retain(map) : NULL;
        memory->mapping_count++;
    }
    pthread_mutex_unlock(&memory->context->memory_lock);
    object_release(earlier_map);
    if (mapping != fresh)
        free(fresh);
    return mapping ? CL_SUCCESS : OUT_OF_MEMORY();
}

bool memory_remove_mapping(cl_mem memory, const void *pointer, struct mapping *removed)
{
    struct mapping key = {.offset = (uintptr_t)pointer - (uintptr_t)memory->host};
    pthread_mutex_lock(&memory->context->memory_lock);
    struct mapping **node = tfind(&key, &memory->mappings, compare_offsets), *mapping = node ? *node : NULL;
    bool found = mapping;
    if (found) {
        *removed = *mapping;
        memory->mapping_count--;
        if (--mapping->count == 0) {
            tdelete(&key, &memory->mappings, compare_offsets);
            free(mapping);
        }
    }
    pthread_mutex_unlock(&memory->context->memory_lock);
    if (!found)
        return false;
    removed->is_on_host = !memory->context->coherence || (removed->map && removed->map->status == CL_COMPLETE);
    object_release(removed->map);
    removed->map = NULL;
    return true;
}

cl_uint memory_mapping_count(cl_mem memory)
{
    pthread_mutex_lock(&memory->context->memory_lock);
    cl_uint count = memory->mapping_count;
    pthread_mutex_unlock(&memory->context->memory_lock);
    return count;
}
