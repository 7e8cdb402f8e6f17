/* A context keeps its shared allocations in a search tree, ordered by address. */
#include "core/shared_memory.h"

#include "core/domain.h"
#include "core/error.h"
#include "core/queue.h"
#include "util/bytes.h"

#include <search.h>
#include <stdlib.h>

/* Ranges that overlap are equal, so a single byte finds the allocation that holds it. */
static int compare_ranges(const void *left, const void *right)
{
    const struct shared_allocation *a = left, *b = right;
    uintptr_t a_start = (uintptr_t)a->storage.data, b_start = (uintptr_t)b->storage.data;
    if (a_start < b_start)
        return b_start - a_start >= a->size ? -1 : 0;
    return a_start - b_start >= b->size;
}

/* Needs the memory_lock. */
static struct shared_allocation *look_up(cl_context context, const void *pointer)
{
    struct shared_allocation key = {.storage.data = (char *)pointer, .size = 1};
    struct shared_allocation **node = tfind(&key, &context->allocations, compare_ranges);
    return node ? *node : NULL;
}

static bool shares_pointers(cl_device_id owner, cl_device_id device)
{
    const struct domain_functions *functions = owner->domain->functions;
    if (!device->domain || device->domain == owner->domain)
        return true;
    return device->backend == owner->backend && functions->shares_pointers_with &&
           functions->shares_pointers_with(owner, device);
}

cl_int shared_find_owner(cl_context context, cl_device_id *owner)
{
    *owner = NULL;
    for (cl_uint i = 0; i < context->worker_count; i++) {
        cl_device_id device = context->workers[i];
        if (!device->domain || !device->description.svm || !device->domain->functions->allocate_shared)
            continue;
        *owner = *owner ? *owner : device;
        REQUIRE(shares_pointers(*owner, device), CL_INVALID_OPERATION, "%s and %s cannot share pointers",
                (*owner)->description.name, device->description.name);
    }
    return CL_SUCCESS;
}

static bool allocate_storage(cl_context context, struct shared_allocation *allocation, size_t alignment)
{
    cl_device_id owner = allocation->owner;
    if (!owner)
        return host_allocate(&context->heap, allocation->size, alignment, &allocation->storage);
    allocation->storage.data =
        owner->domain->functions->allocate_shared(owner, allocation->size, max_u64(alignment, MEMORY_ALIGNMENT));
    return allocation->storage.data;
}

static void free_storage(cl_context context, const struct shared_allocation *allocation)
{
    if (allocation->owner)
        allocation->owner->domain->functions->free_shared(allocation->owner, allocation->storage.data);
    else
        host_free(&context->heap, allocation->storage);
}

cl_int shared_allocate(cl_context context, struct shared_allocation wanted, size_t alignment, void **pointer)
{
    REQUIRE(allocate_storage(context, &wanted, alignment), CL_OUT_OF_RESOURCES, "cannot allocate %zu bytes",
            wanted.size);
    struct shared_allocation *allocation = duplicate_bytes(&wanted, sizeof wanted);
    pthread_mutex_lock(&context->memory_lock);
    bool added = allocation && tsearch(allocation, &context->allocations, compare_ranges);
    pthread_mutex_unlock(&context->memory_lock);
    if (!added) {
        free_storage(context, &wanted);
        free(allocation);
        return OUT_OF_MEMORY();
    }
    *pointer = wanted.storage.data;
    return CL_SUCCESS;
}

bool shared_find(cl_context context, const void *pointer, struct shared_allocation *found)
{
    pthread_mutex_lock(&context->memory_lock);
    const struct shared_allocation *allocation = look_up(context, pointer);
    if (allocation)
        *found = *allocation;
    pthread_mutex_unlock(&context->memory_lock);
    return allocation;
}

bool shared_is_of_device(cl_context context, const void *pointer)
{
    struct shared_allocation allocation;
    return context->coherence && shared_find(context, pointer, &allocation) && allocation.owner;
}

bool shared_free(cl_context context, void *pointer)
{
    pthread_mutex_lock(&context->memory_lock);
    struct shared_allocation *allocation = look_up(context, pointer);
    bool is_start = allocation && allocation->storage.data == pointer;
    if (is_start)
        tdelete(allocation, &context->allocations, compare_ranges);
    pthread_mutex_unlock(&context->memory_lock);
    if (is_start) {
        free_storage(context, allocation);
        free(allocation);
    }
    return is_start;
}

void shared_free_all(cl_context context)
{
    /* A node of the tree, the root included, begins with its key. */
    while (context->allocations)
        shared_free(context, (*(struct shared_allocation **)context->allocations)->storage.data);
}

static bool holds(const struct shared_allocation *allocation, const struct place *place)
{
    return (uintptr_t)place->pointer - (uintptr_t)allocation->storage.data < allocation->size;
}

static bool may_use(const struct command *command, const struct shared_allocation *allocation)
{
    if (command->kind == COMMAND_COPY || command->kind == COMMAND_FILL)
        return holds(allocation, &command->transfer.to) || holds(allocation, &command->transfer.from);
    return command->kind == COMMAND_KERNEL && command->launch.has_raw_pointers;
}

/* Needs the graph_lock. Appends the retained events of the users, but for those that a later one waits for. */
static void list_users(cl_command_queue queue, const struct shared_allocation *allocation, struct bytes *users)
{
    for (struct list *link = queue->unfinished.previous; link != &queue->unfinished; link = link->previous) {
        struct command *command = CONTAINER_OF(link, struct command, queue_link);
        if (!may_use(command, allocation))
            continue;
        cl_event *user = bytes_extend(users, sizeof *user);
        if (user)
            *user = object_retain(command);
        if (!user || command->follows_all)
            return;
    }
}

cl_int shared_wait_for_users(cl_context context, const struct shared_allocation *allocation)
{
    struct bytes users = {0};
    pthread_mutex_lock(&context->graph_lock);
    LIST_FOR_EACH (link, &context->queues)
        list_users(CONTAINER_OF(link, struct _cl_command_queue, context_link), allocation, &users);
    pthread_mutex_unlock(&context->graph_lock);

    cl_event *events = (cl_event *)(void *)users.data;
    for (size_t i = 0; i < users.size / sizeof *events; i++) {
        event_wait(events[i]);
        object_release(events[i]);
    }
    cl_int code = users.failed ? OUT_OF_MEMORY() : CL_SUCCESS;
    bytes_free(&users);
    return code;
}
