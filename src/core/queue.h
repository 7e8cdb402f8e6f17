/* Command queues, and the graph that orders their commands. */
#pragma once

#include "core/command.h"

struct _cl_command_queue {
    struct object object;
    cl_context context; /* retained, as is the device */
    cl_device_id device;
    cl_command_queue_properties flags;
    cl_queue_properties *properties; /* as given; freed with the queue */
    size_t property_bytes;
    atomic_bool is_draining;   /* a hint: some thread has just run a command on the spot, and goes on to the next */
    atomic_int unseen_failure; /* of a command that the device could not run, and that has no event to say so */
    /* Of a command that was refused, and so left old bytes in place, until the application looks at a failed event of
     * the queue. PyOpenCL, for one, asks for every event and looks at few. */
    atomic_int unheeded_failure;

    /* Under the context's graph_lock. */
    struct list context_link;
    struct list unfinished;  /* commands, oldest first */
    struct command *barrier; /* the unfinished command that all new ones wait for, or NULL */
    uint64_t last_traced;    /* the newest command's trace_id */
    /* On an `auto` device: the member that got the last command, and the one that got the last `streak` kernels. */
    cl_device_id last_member, streak_member;
    unsigned streak;
};

enum { HOST_QUEUE_FLAGS = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE };

struct waits {
    cl_uint count;
    const cl_event *events;
};

static inline bool queue_is_in_order(cl_command_queue queue)
{
    return !(queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

cl_int queue_create(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                    cl_command_queue *result);
/* Takes over `command`, also when it fails. A NULL command gives CL_OUT_OF_HOST_MEMORY. `event` may be NULL. */
cl_int queue_submit(cl_command_queue queue, struct command *command, struct waits waits, cl_event *event);
/* Likewise, and if `blocking` waits for the command and reports its failure, or an unseen one. */
cl_int queue_submit_blocking(cl_command_queue queue, struct command *command, bool blocking, struct waits waits,
                             cl_event *event);
/* Takes over `count` commands and submits all or none, as one: each waits for the one before and fails with it. */
cl_int queue_submit_chain(cl_command_queue queue, struct command *const *commands, size_t count, struct waits waits,
                          cl_event *event);
/* Ends a user event. False if it had ended already. */
bool queue_finish_user_event(cl_event event, cl_int status);
void queue_flush(cl_command_queue queue);
/* Returns the queue's unseen failure, once. */
cl_int queue_report_failure(cl_command_queue queue);
/* Waits for all that was enqueued before the call. */
void queue_finish(cl_command_queue queue);
