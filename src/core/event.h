/* Events: the nodes of the command graph. Every event but a user event is the first member of a command. */
#pragma once

#include "core/context.h"
#include "util/list.h"

enum event_time { TIME_QUEUED, TIME_SUBMITTED, TIME_STARTED, TIME_ENDED, TIME_COUNT };

struct _cl_event {
    struct object object;
    cl_context context;     /* kept alive by `queue`, or retained by a user event */
    cl_command_queue queue; /* retained; NULL for a user event */
    cl_command_type type;
    atomic_int status;          /* only falls; changed under the context's graph_lock */
    bool profiled;              /* its times are taken, for its queue or for the trace */
    uint64_t trace_id;          /* 0 unless it is traced */
    uint64_t times[TIME_COUNT]; /* final once the status is */

    /* Under the context's graph_lock. */
    bool has_sleepers;
    struct list dependants; /* of `struct edge` */
    struct list callbacks;
};

static inline bool event_is_finished(cl_event event)
{
    return atomic_load_explicit(&event->status, memory_order_acquire) <= CL_COMPLETE;
}

void event_init(cl_event event, cl_context context, cl_command_type type, void (*destroy)(void *event));
cl_int event_create_user(cl_context context, cl_event *result);
/* Lowers the status, wakes the waiters and posts the callbacks that are due. Needs the context's graph_lock. */
void event_set_status(cl_event event, cl_int status);
cl_int event_add_callback(cl_event event, cl_int status, void (*notify)(cl_event, cl_int, void *), void *user_data);
/* The status, for the application to see. */
cl_int event_observe(cl_event event);
/* Returns the final status. The calling thread may do some of the work. */
cl_int event_wait(cl_event event);
