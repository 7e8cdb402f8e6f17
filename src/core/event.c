/* An event's status, the callbacks that it triggers, and waiting for it. */
#include "core/backend.h"
#include "core/trace.h"
#include "util/thread.h"

#include <stdlib.h>

struct event_callback {
    struct callback callback;
    cl_event event; /* retained */
    cl_int status;  /* the one awaited; once posted, the one to report */
    void (*notify)(cl_event event, cl_int status, void *user_data);
    void *user_data;
};

void event_init(cl_event event, cl_context context, cl_command_type type, void (*destroy)(void *event))
{
    *event = (struct _cl_event){.context = context, .type = type, .status = CL_QUEUED};
    object_init(&event->object, OBJECT_EVENT, destroy);
    list_init(&event->dependants);
    list_init(&event->callbacks);
}

static void destroy_user_event(void *object)
{
    cl_event event = object;
    object_release(event->context);
    free(event);
}

cl_int event_create_user(cl_context context, cl_event *result)
{
    cl_event event = malloc(sizeof *event);
    if (!event)
        return OUT_OF_MEMORY();
    event_init(event, object_retain(context), CL_COMMAND_USER, destroy_user_event);
    atomic_init(&event->status, CL_SUBMITTED);
    *result = event;
    return CL_SUCCESS;
}

static void run_callback(struct callback *posted)
{
    struct event_callback *callback = CONTAINER_OF(posted, struct event_callback, callback);
    event_observe(callback->event);
    callback->notify(callback->event, callback->status, callback->user_data);
    object_release(callback->event);
    free(callback);
}

static bool is_due(const struct event_callback *callback, cl_int status)
{
    return status <= callback->status;
}

static void post_callback(struct event_callback *callback, cl_int status)
{
    if (status < CL_COMPLETE)
        callback->status = status;
    callbacks_post(&callback->callback);
}

/* A status that was skipped gets the time of the next one. */
static void record_time(cl_event event, cl_int status)
{
    uint64_t now = clock_nanoseconds();
    int last = status <= CL_COMPLETE ? TIME_ENDED : CL_QUEUED - status;
    for (int time = last; time >= 0 && !event->times[time]; time--)
        event->times[time] = now;
    if (event->trace_id && status <= CL_COMPLETE)
        trace_finish(command_of_event(event), status);
}

void event_set_status(cl_event event, cl_int status)
{
    if (event->profiled)
        record_time(event, status);
    atomic_store_explicit(&event->status, status, memory_order_release);
    for (struct list *link = event->callbacks.next, *next; link != &event->callbacks; link = next) {
        next = link->next;
        struct event_callback *callback = CONTAINER_OF(link, struct event_callback, callback.link);
        if (is_due(callback, status)) {
            list_remove(link);
            post_callback(callback, status);
        }
    }
    if (status <= CL_COMPLETE && event->has_sleepers)
        futex_wake_all(&event->status);
}

cl_int event_add_callback(cl_event event, cl_int status, void (*notify)(cl_event, cl_int, void *), void *user_data)
{
    TRY(callbacks_start());
    struct event_callback *callback = malloc(sizeof *callback);
    if (!callback)
        return OUT_OF_MEMORY();
    *callback = (struct event_callback){{.run = run_callback}, object_retain(event), status, notify, user_data};
    /* Even one that is due now goes to the thread: callbacks that enqueue and register again would recurse. */
    pthread_mutex_lock(&event->context->graph_lock);
    if (is_due(callback, event->status))
        post_callback(callback, event->status);
    else
        list_append(&event->callbacks, &callback->callback.link);
    pthread_mutex_unlock(&event->context->graph_lock);
    return CL_SUCCESS;
}

cl_int event_observe(cl_event event)
{
    cl_int status = event->status;
    if (status < CL_COMPLETE && event->queue)
        event->queue->unheeded_failure = CL_SUCCESS;
    return status;
}

cl_int event_wait(cl_event event)
{
    if (!event_is_finished(event) && event->queue) {
        cl_device_id device = event->queue->device;
        context_flush(event->context);
        if (device->backend->help)
            device->backend->help(device, CONTAINER_OF(event, struct command, event));
    }
    if (event_is_finished(event))
        return event->status;
    pthread_mutex_lock(&event->context->graph_lock);
    event->has_sleepers = true;
    pthread_mutex_unlock(&event->context->graph_lock);
    cl_int status;
    while ((status = event->status) > CL_COMPLETE)
        futex_wait(&event->status, status);
    return status;
}
