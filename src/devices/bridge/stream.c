/* The way of a command to the vendor's queues and back.
 *
 * A chain of commands goes down one stream, with no wait between them. Independent commands get streams of their own,
 * so that transfers overlap kernels and an FPGA's kernels can talk through channels. A command waits on the host for
 * those of other streams. Submission is in a valid order, so the oldest unfinished command can always run.
 *
 * Only streams' threads enqueue, since a driver may block in any call. They wait with clWaitForEvents: drivers deliver
 * callbacks late, and some never for a command that failed. */
#include "devices/bridge/bridge.h"
#include "util/thread.h"

#include <signal.h>

/* Enough to keep a device busy, and few enough that the first one's end is seen soon. */
enum { MAX_RUNNING = 64 };

_Static_assert(sizeof(struct bridge_work) <= sizeof((struct command *)0)->device_state, "the work must fit");

static struct command *command_of(struct list *link)
{
    return CONTAINER_OF(link, struct command, device_state);
}

static bool is_transfer(const struct command *command)
{
    return command->kind == COMMAND_COPY || command->kind == COMMAND_FILL;
}

static bool uses_pointers(const struct command *command)
{
    return command->kind == COMMAND_KERNEL && command->launch.has_raw_pointers;
}

/* The vendor's queue orders only what the vendor does. What this thread does to the host's memory itself must not
 * overtake that, nor be overtaken. */
static bool may_join_running(struct stream *stream, const struct command *command)
{
    if (!stream->running_count)
        return true;
    struct command *newest = command_of(stream->running.previous);
    bool newest_has_bytes_to_deliver = bridge_work_of(newest)->staging && !newest->transfer.to.domain;
    if (stream->running_count == MAX_RUNNING || newest_has_bytes_to_deliver ||
        (command->event.profiled && !stream->is_profiled))
        return false;
    return !is_transfer(command) || (!stream->pointer_launches && !bridge_transfer_is_on_host(command));
}

/* Under the bridge's lock. NULL if the next command cannot go to the vendor yet. */
static struct command *take_next(struct stream *stream)
{
    if (list_is_empty(&stream->waiting))
        return NULL;
    struct command *command = command_of(stream->waiting.next);
    for (unsigned i = 0; i < stream->bridge->stream_count; i++)
        if (&stream->bridge->streams[i] != stream &&
            stream->bridge->streams[i].completed < bridge_work_of(command)->awaited[i])
            return NULL;
    return may_join_running(stream, command) ? command_of(list_pop(&stream->waiting)) : NULL;
}

static void drop_queue(struct stream *stream)
{
    if (stream->queue)
        CALL_VENDOR(stream->bridge, clReleaseCommandQueue, stream->queue);
    stream->queue = NULL;
}

/* Profiling slows some drivers down, so a queue has it only once a command has needed it. */
static cl_int prepare_queue(struct stream *stream, bool profiled)
{
    const struct driver *driver = &stream->bridge->driver;
    REQUIRE(!stream->bridge->domain.is_lost, CL_DEVICE_NOT_AVAILABLE, "the device is lost");
    if (profiled && !stream->is_profiled) {
        drop_queue(stream);
        stream->is_profiled = true;
    }
    cl_int code = CL_SUCCESS;
    if (!stream->queue)
        stream->queue = driver->call->clCreateCommandQueue(driver->context, driver->device,
                                                           stream->is_profiled ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    return bridge_check(stream->bridge, code, "clCreateCommandQueue");
}

/* The core would fail it anyway, but a kernel that runs on bytes that never arrived can take the device down. */
static bool is_doomed(const struct bridge *bridge, const struct bridge_work *work)
{
    for (unsigned i = 0; i < MAX_STREAMS; i++)
        if (work->fails_with >> i & 1 && bridge->streams[i].newest_failure == work->awaited[i])
            return true;
    return false;
}

static cl_int enqueue(struct stream *stream, struct command *command)
{
    if (is_doomed(stream->bridge, bridge_work_of(command)))
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (command->kind == COMMAND_NOTHING)
        return CL_SUCCESS;
    TRY(prepare_queue(stream, command->event.profiled));
    if (command->event.profiled)
        bridge_work_of(command)->enqueued_at = clock_nanoseconds();
    return is_transfer(command) ? bridge_enqueue_transfer(stream, command) : bridge_enqueue_launch(stream, command);
}

static void begin(struct stream *stream, struct command *command)
{
    struct bridge_work *work = bridge_work_of(command);
    work->status = enqueue(stream, command);
    if (work->status != CL_SUCCESS)
        stream->newest_failure = work->number;
    /* Its earlier calls may still use host memory. */
    if (work->status != CL_SUCCESS && is_transfer(command) && stream->queue)
        stream->bridge->driver.call->clFinish(stream->queue);
    list_append(&stream->running, &work->link);
    stream->running_count++;
    stream->pointer_launches += uses_pointers(command);
}

/* The vendor's clock is tied to ours by the moment of the enqueue. */
static void take_times(struct bridge *bridge, struct command *command)
{
    static const cl_profiling_info names[] = {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
                                              CL_PROFILING_COMMAND_END};
    const struct bridge_work *work = bridge_work_of(command);
    cl_ulong times[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (CALL_VENDOR(bridge, clGetEventProfilingInfo, work->event, names[i], sizeof *times, &times[i], NULL))
            return;
    uint64_t now = clock_nanoseconds(), duration = times[2] > times[1] ? times[2] - times[1] : 0;
    uint64_t delay = times[1] > times[0] ? times[1] - times[0] : 0;
    uint64_t ended = min_u64(work->enqueued_at + delay + duration, now);
    command_set_times(command, ended - min_u64(duration, ended), ended);
}

/* Drivers differ on whether the wait itself reports a command's failure. */
static cl_int wait_for(struct bridge *bridge, cl_event event)
{
    const cl_icd_dispatch *call = bridge->driver.call;
    cl_int status = CL_COMPLETE, waited = call->clWaitForEvents(1, &event);
    cl_int asked = call->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return bridge_check(bridge, status < 0 ? status : waited ? waited : asked, "a command");
}

static void end_oldest(struct stream *stream)
{
    struct bridge *bridge = stream->bridge;
    struct command *command = command_of(list_pop(&stream->running));
    struct bridge_work *work = bridge_work_of(command);
    if (work->event && work->status == CL_SUCCESS) {
        if (command->is_watched)
            command_mark_running(command);
        work->status = wait_for(bridge, work->event);
        /* Some drivers go on to fail all that is enqueued behind a failed command, however late. */
        stream->has_failed |= work->status != CL_SUCCESS;
        if (work->status != CL_SUCCESS)
            stream->newest_failure = max_u64(stream->newest_failure, work->number);
        if (work->status == CL_SUCCESS && command->event.profiled)
            take_times(bridge, command);
    }
    if (work->event)
        CALL_VENDOR(bridge, clReleaseEvent, work->event);
    if (is_transfer(command))
        bridge_end_transfer(command);
    stream->pointer_launches -= uses_pointers(command);
    if (--stream->running_count == 0 && stream->has_failed) {
        drop_queue(stream);
        stream->has_failed = false;
    }

    pthread_mutex_lock(&bridge->lock);
    stream->completed++;
    for (struct stream *other = bridge->streams; other < bridge->streams + bridge->stream_count; other++)
        if (other != stream && !list_is_empty(&other->waiting))
            pthread_cond_signal(&other->changed);
    pthread_mutex_unlock(&bridge->lock);
    command_finish(command, work->status);
}

/* A driver may run kernels on this thread, or start threads from it, and catch their faults. */
static void allow_faults(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaddset(&set, faults[i]);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void *run_stream(void *argument)
{
    struct stream *stream = argument;
    struct bridge *bridge = stream->bridge;
    callbacks_avoid_this_thread();
    allow_faults();
    for (bool needs_flush = false;;) {
        struct command *next = NULL;
        pthread_mutex_lock(&bridge->lock);
        while (!(next = take_next(stream)) && !stream->running_count) {
            stream->is_asleep = true;
            pthread_cond_wait(&stream->changed, &bridge->lock);
            stream->is_asleep = false;
        }
        pthread_mutex_unlock(&bridge->lock);
        if (next)
            begin(stream, next);
        else if (needs_flush && stream->queue)
            CALL_VENDOR(bridge, clFlush, stream->queue);
        if (!next)
            end_oldest(stream);
        needs_flush = next;
    }
    return NULL;
}

bool bridge_is_idle(struct bridge *bridge)
{
    bool is_idle = true;
    pthread_mutex_lock(&bridge->lock);
    for (struct stream *stream = bridge->streams; stream < bridge->streams + bridge->stream_count; stream++)
        is_idle &= stream->is_asleep && list_is_empty(&stream->waiting);
    pthread_mutex_unlock(&bridge->lock);
    return is_idle;
}

/* This and the next need the bridge's lock. */
static struct stream *add_stream(struct bridge *bridge)
{
    if (bridge->stream_count == MAX_STREAMS)
        return NULL;
    struct stream *stream = &bridge->streams[bridge->stream_count];
    *stream = (struct stream){.bridge = bridge, .changed = PTHREAD_COND_INITIALIZER};
    list_init(&stream->waiting);
    list_init(&stream->running);
    if (!thread_start("weft-bridge", run_stream, stream))
        return NULL;
    bridge->stream_count++;
    return stream;
}

/* The stream whose newest command is awaited, else an idle one, else the shortest. */
static struct stream *choose_stream(struct bridge *bridge, const uint64_t *awaited)
{
    struct stream *shortest = NULL;
    for (unsigned i = 0; i < bridge->stream_count; i++) {
        struct stream *stream = &bridge->streams[i];
        if (awaited[i] == stream->submitted && stream->completed < stream->submitted)
            return stream;
        if (!shortest || stream->submitted - stream->completed < shortest->submitted - shortest->completed)
            shortest = stream;
    }
    struct stream *added = shortest && shortest->submitted == shortest->completed ? NULL : add_stream(bridge);
    return added ? added : shortest;
}

static void note_awaited(struct bridge_work *work, const struct edge *edge)
{
    const struct bridge_work *earlier = bridge_work_of(command_of_event(edge->event));
    bridge_await(work, earlier->stream, earlier->number);
    if (earlier->number == work->awaited[earlier->stream] && (edge->passes_failure || edge->brings_data))
        work->fails_with |= 1U << earlier->stream;
}

void bridge_submit(cl_device_id device, struct command *command)
{
    struct bridge *bridge = device->state;
    struct bridge_work *work = bridge_work_of(command);
    *work = (struct bridge_work){0};
    bridge_await_aliases(command);
    for (const struct edge *edge = command->awaited; edge; edge = edge->next)
        if (edge->event)
            note_awaited(work, edge);
    pthread_mutex_lock(&bridge->lock);
    struct stream *stream = choose_stream(bridge, work->awaited);
    if (stream) {
        work->stream = (uint8_t)(stream - bridge->streams);
        work->number = ++stream->submitted;
        bridge_note_uses(command);
        list_append(&stream->waiting, &work->link);
    }
    pthread_mutex_unlock(&bridge->lock);
    if (stream)
        pthread_cond_signal(&stream->changed);
    else
        command_refuse(command, FAIL(CL_OUT_OF_RESOURCES, "cannot start a thread for the device"));
}
