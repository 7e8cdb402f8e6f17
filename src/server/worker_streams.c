/* Streams: in-order queues whose commands the client knows by position. One DONE reports all of a stream up to a
 * position, so only a command with an error, times or data needs a message of its own. */
#include "server/worker_state.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64, MAX_REASON_BYTES = 64 << 10 };

struct stream *worker_find_stream(struct worker *worker, uint64_t number)
{
    return number < (uint64_t)worker->device_count * WIRE_DEVICE_STREAMS ? &worker->streams[number] : NULL;
}

/* Its queue is out of order, and the client hears nothing of it. */
struct stream *worker_peer_stream(struct worker *worker)
{
    return &worker->streams[(size_t)worker->device_count * WIRE_DEVICE_STREAMS];
}

static struct operation *operation_at(const struct stream *stream, uint64_t position)
{
    return &stream->ring[position & (stream->capacity - 1)];
}

static bool grow(struct stream *stream)
{
    struct stream grown = {.capacity = stream->capacity ? 2 * stream->capacity : FIRST_CAPACITY};
    if (!(grown.ring = malloc(grown.capacity * sizeof *grown.ring)))
        return false;
    for (uint64_t position = stream->reported + 1; position <= stream->last; position++)
        *operation_at(&grown, position) = *operation_at(stream, position);
    free(stream->ring);
    stream->ring = grown.ring;
    stream->capacity = grown.capacity;
    return true;
}

static cl_int open_queue(struct worker *worker, struct stream *stream)
{
    stream->number = (uint64_t)(stream - worker->streams);
    if (stream == worker_peer_stream(worker))
        return worker_side_queue(worker, 0, &stream->queue);
    bool profiles = stream->number % WIRE_DEVICE_STREAMS >= WIRE_DEVICE_STREAMS / 2;
    cl_int code = CL_SUCCESS;
    stream->queue = worker->call->clCreateCommandQueue(worker->context,
                                                       worker->drivers[stream->number / WIRE_DEVICE_STREAMS].device,
                                                       profiles ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    return code;
}

struct operation *worker_begin(struct worker *worker, struct stream *stream, uint64_t flags)
{
    if (!stream)
        return NULL;
    if (stream->last - stream->reported == stream->capacity && !grow(stream))
        return worker_out_of_memory(worker);
    struct operation *operation = operation_at(stream, stream->last + 1);
    *operation = (struct operation){.flags = (unsigned)flags};
    if (!stream->queue)
        operation->error = open_queue(worker, stream);
    return operation;
}

void worker_add_wait(struct worker *worker, cl_event event)
{
    if (!event)
        return;
    bytes_append(&worker->waits, (const void *)&event, sizeof event);
    if (worker->waits.failed)
        worker_out_of_memory(worker);
    else
        worker->call->clRetainEvent(event);
}

void worker_drop_waits(struct worker *worker)
{
    for (size_t i = 0; i < worker->waits.size / sizeof(cl_event); i++)
        worker->call->clReleaseEvent(((cl_event *)(void *)worker->waits.data)[i]);
    worker->waits.size = 0;
}

void worker_end(struct worker *worker, struct stream *stream, struct operation *operation)
{
    /* Later commands count on this one to have waited. */
    if (!operation->event && stream->queue)
        worker->call->clEnqueueMarkerWithWaitList(stream->queue, WORKER_WAITS(worker), &operation->event);
    worker_drop_waits(worker);
    if (operation->error) {
        bytes_free(&operation->data);
        operation->data = worker_take_reason();
    }
    if (stream->last++ == stream->reported)
        list_append(&worker->busy_streams, &stream->link);
    worker->operation_count++;
    worker->inline_bytes += operation->data.size;
}

bool worker_on_wait(struct worker *worker, const struct wire_wait *wait, struct span data)
{
    (void)data;
    const struct stream *stream = worker_find_stream(worker, wait->stream);
    if (!stream || wait->position > stream->last || worker->waits.size >= WIRE_DEVICE_STREAMS * sizeof(cl_event))
        return false;
    if (wait->position > stream->reported)
        worker_add_wait(worker, operation_at(stream, wait->position)->event);
    return true;
}

bool worker_on_mark(struct worker *worker, const struct wire_mark *mark, struct span data)
{
    (void)data;
    struct stream *stream = worker_find_stream(worker, mark->step.stream);
    struct operation *operation = worker_begin(worker, stream, mark->step.flags);
    if (!operation)
        return false;
    if (!operation->error)
        operation->error =
            worker->call->clEnqueueMarkerWithWaitList(stream->queue, WORKER_WAITS(worker), &operation->event);
    worker_end(worker, stream, operation);
    return true;
}

cl_int worker_event_status(const struct worker *worker, cl_event event)
{
    cl_int status = CL_COMPLETE, code = CL_SUCCESS;
    if (event)
        code = worker->call->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return code == CL_SUCCESS ? status : code;
}

static uint64_t event_time(const struct worker *worker, cl_event event, cl_profiling_info name)
{
    cl_ulong time = 0;
    worker->call->clGetEventProfilingInfo(event, name, sizeof time, &time, NULL);
    return time;
}

static void send_result(struct worker *worker, const struct stream *stream, const struct operation *operation,
                        cl_int status)
{
    struct wire_message message = {.type = WIRE_DONE,
                                   .done = {stream->number, stream->reported, .error = (uint64_t)-status}};
    if (operation->error)
        message.data = (struct span){operation->data.data, min_u64(operation->data.size, MAX_REASON_BYTES)};
    else if (operation->returns_data && status == CL_COMPLETE)
        message.data = bytes_span(&operation->data);
    if (operation->flags & WIRE_TIMED && status == CL_COMPLETE) {
        message.done.queued = event_time(worker, operation->event, CL_PROFILING_COMMAND_QUEUED);
        message.done.started = event_time(worker, operation->event, CL_PROFILING_COMMAND_START);
        message.done.ended = event_time(worker, operation->event, CL_PROFILING_COMMAND_END);
        if (operation->passage)
            passage_widen_times(operation->passage, &message.done.started, &message.done.ended);
        message.done.now = clock_nanoseconds();
    }
    link_send_message(worker->client, &message);
    if (message.data.size)
        link_wait_for_room(worker->client);
}

/* Returns whether the client has been told. */
static bool retire(struct worker *worker, struct stream *stream, struct operation *operation, cl_int status)
{
    if (operation->error)
        status = operation->error;
    if (operation->passage && passage_error(operation->passage))
        status = passage_error(operation->passage);
    if (operation->flags & WIRE_PRINTS)
        worker_forward_output(worker, stream->number);
    stream->reported++;
    bool is_news = status != CL_COMPLETE || operation->returns_data || operation->flags & WIRE_TIMED;
    if (is_news && stream != worker_peer_stream(worker))
        send_result(worker, stream, operation, status);
    if (operation->passage)
        passage_free(worker, operation->passage);
    if (operation->event)
        worker->call->clReleaseEvent(operation->event);
    worker->operation_count--;
    worker->inline_bytes -= operation->data.size;
    bytes_free(&operation->data);
    return is_news;
}

static bool report_stream(struct worker *worker, struct stream *stream)
{
    uint64_t before = stream->reported;
    bool is_told = true;
    while (stream->reported < stream->last) {
        struct operation *operation = operation_at(stream, stream->reported + 1);
        cl_int status = worker_event_status(worker, operation->event);
        if (status > CL_COMPLETE || (operation->passage && !passage_is_over(operation->passage)))
            break;
        is_told = retire(worker, stream, operation, status);
    }
    if (!is_told && stream != worker_peer_stream(worker))
        LINK_SEND(worker->client, WIRE_DONE, .done = {.stream = stream->number, .position = stream->reported});
    if (stream->reported == stream->last)
        list_remove(&stream->link);
    return stream->reported != before;
}

bool worker_report(struct worker *worker)
{
    bool reported = false;
    for (struct list *link = worker->busy_streams.next, *next; link != &worker->busy_streams; link = next) {
        next = link->next;
        reported |= report_stream(worker, CONTAINER_OF(link, struct stream, link));
    }
    return reported;
}

static void wake(cl_event event, cl_int status, void *client)
{
    (void)event, (void)status;
    link_wake(client);
}

bool worker_watch(struct worker *worker)
{
    LIST_FOR_EACH (link, &worker->busy_streams) {
        struct stream *stream = CONTAINER_OF(link, struct stream, link);
        cl_event event = operation_at(stream, stream->reported + 1)->event;
        if (!event || stream->watched > stream->reported)
            continue;
        if (worker->call->clSetEventCallback(event, CL_COMPLETE, wake, worker->client) != CL_SUCCESS)
            return false;
        stream->watched = stream->reported + 1;
    }
    return true;
}
