/* Contexts. */
#pragma once

#include "core/device.h"
#include "core/host_memory.h"
#include "util/list.h"

#include <pthread.h>

struct _cl_context {
    struct object object;
    cl_device_id *devices; /* retained, each once */
    cl_uint device_count;
    cl_device_id *workers; /* the devices that run its commands: `devices`, with an `auto` device's members for it */
    cl_uint worker_count;
    struct coherence *coherence; /* NULL if they all work in the host's memory */
    struct gl_sharing *gl;       /* NULL unless it shares with OpenGL */
    cl_context_properties *properties;
    size_t property_bytes;
    void (*notify)(const char *message, const void *details, size_t detail_bytes, void *user_data);
    void *user_data;

    /* Guards the command graph: the fields of queues, events and commands that say so. */
    pthread_mutex_t graph_lock;
    _Atomic(struct learner *) learner; /* see auto.h; made at first need */
    struct list queues;                /* not retained */
    uint64_t enqueued_count;
    uint64_t batched_count; /* of the commands given to devices that have `flush` */

    /* Guards `allocations` and the mappings of memory objects. No other lock is taken under it. */
    pthread_mutex_t memory_lock;
    void *allocations; /* see shared_memory.h */

    struct host_heap heap;
};

/* Copies its arguments. */
cl_int context_create(const cl_device_id *devices, cl_uint device_count, const cl_context_properties *properties,
                      size_t property_bytes, cl_context *result);
/* Has every device send off what it has batched. */
void context_flush(cl_context context);
bool context_has_worker(cl_context context, cl_device_id device);
bool context_has_device(cl_context context, cl_device_id device);
/* The largest memory object that any of its devices takes. */
cl_ulong context_max_allocation(cl_context context);
