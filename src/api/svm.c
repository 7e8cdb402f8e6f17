/* Shared virtual memory. */
#include "api/commands.h"
#include "core/callbacks.h"
#include "core/shared_memory.h"
#include "util/pages.h"

#include <inttypes.h>
#include <string.h>

/* Devices without any SVM do not count: their kernels take no pointers. */
static cl_int check_svm_support(cl_context context, cl_svm_mem_flags flags)
{
    cl_device_svm_capabilities needed = (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER ? CL_DEVICE_SVM_FINE_GRAIN_BUFFER : 0) |
                                        (flags & CL_MEM_SVM_ATOMICS ? CL_DEVICE_SVM_ATOMICS : 0);
    bool is_supported = false;
    for (cl_uint i = 0; i < context->device_count; i++) {
        const struct device_description *device = &context->devices[i]->description;
        REQUIRE(!device->svm || (device->svm & needed) == needed, CL_INVALID_VALUE, "%s has no such SVM", device->name);
        is_supported |= device->svm != 0;
    }
    REQUIRE(is_supported, CL_INVALID_OPERATION, "no device of the context has SVM");
    return CL_SUCCESS;
}

static cl_int check_svm_queue(cl_command_queue queue)
{
    REQUIRE(queue->device->description.svm, CL_INVALID_OPERATION, "the device has no SVM");
    return CL_SUCCESS;
}

static cl_int check_svm_enqueue(cl_command_queue queue, struct waits waits)
{
    TRY(check_enqueue(queue, waits));
    return check_svm_queue(queue);
}

static struct place pointer_place(cl_context context, const void *pointer)
{
    return (struct place){.pointer = (char *)pointer, .is_shared = shared_is_of_device(context, pointer)};
}

static struct command *command_on_pointer(cl_command_type type, cl_context context, void *pointer, size_t size,
                                          cl_map_flags flags)
{
    struct command *command = command_marker(type);
    if (command) {
        command->transfer.to = pointer_place(context, pointer);
        command->transfer.box = box_of_bytes(size);
        command->transfer.map_flags = flags;
    }
    return command;
}

static cl_int allocate(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment, void **pointer)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    cl_svm_mem_flags access = flags & ~(cl_svm_mem_flags)(CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS);
    REQUIRE(!access || access == CL_MEM_READ_WRITE || access == CL_MEM_WRITE_ONLY || access == CL_MEM_READ_ONLY,
            CL_INVALID_VALUE, "0x%lX is not a valid set of flags", flags);
    REQUIRE(!(flags & CL_MEM_SVM_ATOMICS) || flags & CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_INVALID_VALUE,
            "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER");
    TRY(check_shared_size(context, size, alignment));
    TRY(check_svm_support(context, flags));
    struct shared_allocation wanted = {.size = size, .type = CL_MEM_TYPE_UNKNOWN_INTEL};
    TRY(shared_find_owner(context, &wanted.owner));
    return shared_allocate(context, wanted, alignment, pointer);
}

cl_int check_shared_size(cl_context context, size_t size, cl_uint alignment)
{
    REQUIRE(!alignment || (is_power_of_two(alignment) && alignment <= HUGE_PAGE_BYTES), CL_INVALID_VALUE,
            "the alignment is %u, but must be 0 or a power of two up to %d", alignment, HUGE_PAGE_BYTES);
    REQUIRE(size && size <= context_max_allocation(context), CL_INVALID_BUFFER_SIZE,
            "the size is %zu, but must be from 1 to %" PRIu64, size, context_max_allocation(context));
    return CL_SUCCESS;
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    void *pointer = NULL;
    allocate(context, flags, size, alignment, &pointer);
    return pointer;
}

void clSVMFree(cl_context context, void *svm_pointer)
{
    if (check_handle(context, OBJECT_CONTEXT) == CL_SUCCESS && svm_pointer && !shared_free(context, svm_pointer))
        error_explain(CL_INVALID_VALUE, __func__, "%p is not the start of an allocation", svm_pointer);
}

typedef void free_function(cl_command_queue queue, cl_uint count, void *pointers[], void *user_data);

struct pending_free {
    cl_command_queue queue;
    free_function *function;
    void *user_data;
    cl_uint count;
    void *pointers[];
};

static void run_free(void *payload)
{
    struct pending_free *pending = payload;
    if (pending->function)
        pending->function(pending->queue, pending->count, pending->pointers, pending->user_data);
    else
        for (cl_uint i = 0; i < pending->count; i++)
            clSVMFree(pending->queue->context, pending->pointers[i]);
}

cl_int clEnqueueSVMFree(cl_command_queue command_queue, cl_uint num_svm_pointers, void *svm_pointers[],
                        free_function *pfn_free_func, void *user_data, cl_uint num_events_in_wait_list,
                        const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_svm_enqueue(command_queue, WAITS));
    REQUIRE(!num_svm_pointers == !svm_pointers, CL_INVALID_VALUE, "the list of pointers and its length disagree");
    if (pfn_free_func)
        TRY(callbacks_start());
    size_t pointer_bytes = num_svm_pointers * sizeof(void *);
    struct command *command = command_create(CL_COMMAND_SVM_FREE, pfn_free_func ? COMMAND_CALLBACK : COMMAND_INTERNAL,
                                             0, sizeof(struct pending_free) + pointer_bytes);
    if (!command)
        return OUT_OF_MEMORY();
    struct pending_free *pending = (struct pending_free *)command->payload;
    *pending = (struct pending_free){command_queue, pfn_free_func, user_data, num_svm_pointers};
    if (svm_pointers)
        memcpy(pending->pointers, svm_pointers, pointer_bytes);
    command->function = run_free;
    return queue_submit(command_queue, command, WAITS, event);
}

/* Any host memory may be named, but a range that begins in an allocation must end in it. */
static cl_int check_pointer_range(cl_context context, const void *pointer, size_t size)
{
    REQUIRE(pointer || !size, CL_INVALID_VALUE, "a pointer is NULL");
    struct shared_allocation shared;
    size_t room = UINTPTR_MAX - (uintptr_t)pointer;
    if (shared_find(context, pointer, &shared))
        room = (size_t)(shared.storage.data + shared.size - (const char *)pointer);
    REQUIRE(size <= room, CL_INVALID_VALUE, "%zu bytes from %p run past the end of the allocation", size, pointer);
    return CL_SUCCESS;
}

cl_int make_copy_pointers(cl_command_queue queue, cl_command_type type, void *to, const void *from, size_t size,
                          struct command **command)
{
    TRY(check_svm_queue(queue));
    TRY(check_pointer_range(queue->context, to, size));
    TRY(check_pointer_range(queue->context, from, size));
    REQUIRE(max_u64((uintptr_t)to, (uintptr_t)from) - min_u64((uintptr_t)to, (uintptr_t)from) >= size,
            CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    return give_command(
        command_copy(type, pointer_place(queue->context, to), pointer_place(queue->context, from), box_of_bytes(size)),
        command);
}

cl_int enqueue_copy_pointers(cl_command_queue queue, cl_command_type type, bool blocking, void *to, const void *from,
                             size_t size, struct waits waits, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(queue, waits));
    TRY(make_copy_pointers(queue, type, to, from, size, &command));
    return queue_submit_blocking(queue, command, blocking, waits, event);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue command_queue, cl_bool blocking_copy, void *dst_ptr, const void *src_ptr,
                          size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                          cl_event *event)
{
    return enqueue_copy_pointers(command_queue, CL_COMMAND_SVM_MEMCPY, blocking_copy, dst_ptr, src_ptr, size, WAITS,
                                 event);
}

cl_int make_fill_pointer(cl_command_queue queue, cl_command_type type, void *to, const void *pattern,
                         size_t pattern_bytes, size_t size, struct command **command)
{
    TRY(check_svm_queue(queue));
    TRY(check_pointer_range(queue->context, to, size));
    TRY(check_pattern(pattern, pattern_bytes, (uintptr_t)to, size));
    return give_command(
        command_fill(type, pointer_place(queue->context, to), box_of_bytes(size), pattern, pattern_bytes), command);
}

cl_int enqueue_fill_pointer(cl_command_queue queue, cl_command_type type, void *to, const void *pattern,
                            size_t pattern_bytes, size_t size, struct waits waits, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(queue, waits));
    TRY(make_fill_pointer(queue, type, to, pattern, pattern_bytes, size, &command));
    return queue_submit(queue, command, waits, event);
}

cl_int clEnqueueSVMMemFill(cl_command_queue command_queue, void *svm_ptr, const void *pattern, size_t pattern_size,
                           size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    return enqueue_fill_pointer(command_queue, CL_COMMAND_SVM_MEMFILL, svm_ptr, pattern, pattern_size, size, WAITS,
                                event);
}

cl_int clEnqueueSVMMap(cl_command_queue command_queue, cl_bool blocking_map, cl_map_flags flags, void *svm_ptr,
                       size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_svm_enqueue(command_queue, WAITS));
    REQUIRE(size, CL_INVALID_VALUE, "the size is 0");
    TRY(check_pointer_range(command_queue->context, svm_ptr, size));
    TRY(check_map_flags(flags));
    struct command *command = command_on_pointer(CL_COMMAND_SVM_MAP, command_queue->context, svm_ptr, size, flags);
    return queue_submit_blocking(command_queue, command, blocking_map, WAITS, event);
}

cl_int clEnqueueSVMUnmap(cl_command_queue command_queue, void *svm_ptr, cl_uint num_events_in_wait_list,
                         const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_svm_enqueue(command_queue, WAITS));
    REQUIRE(svm_ptr, CL_INVALID_VALUE, "the pointer is NULL");
    struct command *command = command_on_pointer(CL_COMMAND_SVM_UNMAP, command_queue->context, svm_ptr, 0, 0);
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue command_queue, cl_uint num_svm_pointers, const void **svm_pointers,
                              const size_t *sizes, cl_mem_migration_flags flags, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_svm_enqueue(command_queue, WAITS));
    REQUIRE(num_svm_pointers && svm_pointers, CL_INVALID_VALUE, "the list of pointers is empty");
    TRY(check_migration_flags(flags));
    /* A size of 0 stands for the whole allocation. */
    for (cl_uint i = 0; i < num_svm_pointers; i++)
        TRY(check_pointer_range(command_queue->context, svm_pointers[i], sizes && sizes[i] ? sizes[i] : 1));
    return queue_submit(command_queue, command_marker(CL_COMMAND_SVM_MIGRATE_MEM), WAITS, event);
}
