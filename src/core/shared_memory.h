/* Allocations that the host and the devices reach through plain pointers: SVM, and Intel's unified shared memory. */
#pragma once

#include "core/context.h"

struct shared_allocation {
    struct host_block storage;
    size_t size;
    cl_unified_shared_memory_type_intel type; /* CL_MEM_TYPE_UNKNOWN_INTEL for SVM */
    cl_mem_alloc_flags_intel flags;
    cl_device_id device; /* of the context, or NULL */
    cl_device_id owner;  /* whose domain gives the storage; NULL for the host's heap */
};

/* Who allocates the SVM of the context. It is an error if its devices cannot agree on one. */
cl_int shared_find_owner(cl_context context, cl_device_id *owner);
/* Allocates the storage of `wanted`. */
cl_int shared_allocate(cl_context context, struct shared_allocation wanted, size_t alignment, void **pointer);
/* Copies the allocation that `pointer` points into. False if there is none. */
bool shared_find(cl_context context, const void *pointer, struct shared_allocation *found);
/* Whether `pointer` points into an allocation that has an owner. */
bool shared_is_of_device(cl_context context, const void *pointer);
/* False unless `pointer` is the start of an allocation. */
bool shared_free(cl_context context, void *pointer);
void shared_free_all(cl_context context);
/* Waits for the commands enqueued so far that may use the allocation. */
cl_int shared_wait_for_users(cl_context context, const struct shared_allocation *allocation);
