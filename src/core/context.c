/* See context.h. */
#include "core/context.h"

#include "core/auto.h"
#include "core/coherence.h"
#include "core/gl/sharing.h"
#include "core/shared_memory.h"
#include "util/arithmetic.h"
#include "util/bytes.h"
#include "util/thread.h"

#include <stdlib.h>

static void destroy_context(void *object)
{
    cl_context context = object;
    gl_sharing_close(context->gl);
    shared_free_all(context);
    learner_destroy(context->learner);
    coherence_destroy(context->coherence);
    host_heap_destroy(&context->heap);
    for (cl_uint i = 0; i < context->device_count; i++)
        object_release(context->devices[i]);
    pthread_mutex_destroy(&context->graph_lock);
    pthread_mutex_destroy(&context->memory_lock);
    free(context->workers);
    free(context->devices);
    free(context->properties);
    free(context);
}

bool context_has_worker(cl_context context, cl_device_id device)
{
    for (cl_uint i = 0; i < context->worker_count; i++)
        if (context->workers[i] == device)
            return true;
    return false;
}

static cl_int add_worker(cl_context context, cl_device_id device)
{
    if (context_has_worker(context, device))
        return CL_SUCCESS;
    REQUIRE(!device_is_lost(device), CL_DEVICE_NOT_AVAILABLE, "%s is lost", device->description.name);
    if (device->backend->open)
        TRY(device->backend->open(device));
    context->workers[context->worker_count++] = device;
    return CL_SUCCESS;
}

/* An `auto` device does without the members that fail. */
static cl_int open_device(cl_context context, cl_device_id device)
{
    if (!device_is_auto(device))
        return add_worker(context, device);
    for (unsigned i = 0; i < device->member_count; i++)
        add_worker(context, device->members[i]);
    return CL_SUCCESS;
}

static cl_int open_devices(cl_context context, const cl_device_id *devices, cl_uint count)
{
    if (!(context->workers = calloc((size_t)context->device_count * MAX_MEMBERS + 1, sizeof *context->workers)))
        return OUT_OF_MEMORY();
    for (cl_uint i = 0; i < count; i++)
        TRY(open_device(context, devices[i]));
    TRY(coherence_create(context));
    context->heap.overcommits = context->coherence;
    return CL_SUCCESS;
}

cl_int context_create(const cl_device_id *devices, cl_uint device_count, const cl_context_properties *properties,
                      size_t property_bytes, cl_context *result)
{
    cl_context context = calloc(1, sizeof *context);
    if (!context)
        return OUT_OF_MEMORY();
    object_init(&context->object, OBJECT_CONTEXT, destroy_context);
    mutex_init(&context->graph_lock);
    mutex_init(&context->memory_lock);
    list_init(&context->queues);
    host_heap_init(&context->heap);
    context->devices = calloc(device_count, sizeof *context->devices);
    context->properties = duplicate_bytes(properties, property_bytes);
    context->property_bytes = property_bytes;
    if (!context->devices || (property_bytes && !context->properties)) {
        object_release(context);
        return OUT_OF_MEMORY();
    }
    for (cl_uint i = 0; i < device_count; i++)
        if (!context_has_device(context, devices[i]))
            context->devices[context->device_count++] = object_retain(devices[i]);
    cl_int code = open_devices(context, devices, device_count);
    if (code == CL_SUCCESS)
        *result = context;
    else
        object_release(context);
    return code;
}

void context_flush(cl_context context)
{
    for (cl_uint i = 0; context->coherence && i < context->worker_count; i++)
        if (context->workers[i]->backend->flush)
            context->workers[i]->backend->flush(context->workers[i]);
}

bool context_has_device(cl_context context, cl_device_id device)
{
    for (cl_uint i = 0; i < context->device_count; i++)
        if (context->devices[i] == device)
            return true;
    return false;
}

cl_ulong context_max_allocation(cl_context context)
{
    cl_ulong largest = 0;
    for (cl_uint i = 0; i < context->device_count; i++)
        largest = max_u64(largest, context->devices[i]->description.max_allocation_bytes);
    return largest;
}
