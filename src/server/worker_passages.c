/* Passages: reads and writes whose bytes are bulk data on a link. The bytes move once the event `opening` has ended,
 * and the stream waits for them at the user event `gate`:
 *
 *   a long row of a buffer   map (opening), then unmap behind the gate; nothing is copied
 *   another write            into spare memory at once, then a write behind the gate
 *   another read             a read into spare memory (opening), and no gate
 *
 * The last two let the link and the stream run ahead of each other. Once too much spare memory is out, markers make
 * them keep step, so that it is touched for one transfer at a time. */
#include "server/worker_state.h"

#include <stdlib.h>

enum { LEAST_MAPPED_BYTES = 2 << 20, MAX_STAGED_BYTES = 128 << 20 };

struct passage {
    struct worker *worker;
    struct task task;
    struct bulk bulk;
    struct peer *peer;         /* NULL once the client stands in for it */
    uint64_t stream, position; /* of the command */
    bool writes, is_from_peer, has_moved, is_over;
    cl_int error;
    cl_event opening, gate;
    void *spare;
    uint64_t opened, closed;
};

bool passage_is_over(const struct passage *passage)
{
    return passage->is_over;
}

cl_int passage_error(const struct passage *passage)
{
    return passage->error;
}

void passage_widen_times(const struct passage *passage, uint64_t *started, uint64_t *ended)
{
    /* Without an opening, the bytes came while earlier commands ran. */
    if (passage->opening)
        *started = min_u64(*started, passage->opened);
    if (passage->gate)
        *ended = max_u64(*ended, passage->closed);
}

void passage_free(struct worker *worker, struct passage *passage)
{
    if (passage->opening)
        worker->call->clReleaseEvent(passage->opening);
    if (passage->gate)
        worker->call->clReleaseEvent(passage->gate);
    if (passage->spare)
        worker->staged_bytes -= passage->bulk.size;
    free(passage->spare);
    free(passage);
}

static void move(struct worker *worker, struct task *task);

static void close_passage(struct worker *worker, struct task *task)
{
    struct passage *passage = CONTAINER_OF(task, struct passage, task);
    if (passage->peer && passage->writes && !passage->has_moved && !passage->error) {
        LINK_SEND(worker->client, WIRE_MISSED, .missed = {passage->stream, passage->position});
        passage->peer = NULL;
        move(worker, task);
        return;
    }
    /* A read that nobody took has done no harm. */
    if (passage->writes && !passage->has_moved && !passage->error)
        passage->error = CL_OUT_OF_RESOURCES;
    worker->open_peer_writes -= passage->is_from_peer;
    passage->is_over = true;
    passage->closed = clock_nanoseconds();
    if (passage->gate)
        worker->call->clSetUserEventStatus(passage->gate, passage->writes ? passage->error : CL_COMPLETE);
}

/* On the thread of either link. */
static void note_moved(struct bulk *bulk, bool moved)
{
    struct passage *passage = CONTAINER_OF(bulk, struct passage, bulk);
    passage->has_moved = moved;
    passage->task.run = close_passage;
    worker_post(passage->worker, &passage->task);
}

static void move(struct worker *worker, struct task *task)
{
    struct passage *passage = CONTAINER_OF(task, struct passage, task);
    struct peer *peer = passage->peer;
    if (peer && peer->state == PEER_UNLINKED) {
        task->run = move;
        list_append(&peer->waiting, &task->link);
        return;
    }
    if (!passage->error)
        passage->error = worker_event_status(worker, passage->opening);
    passage->opened = clock_nanoseconds();
    passage->bulk = (struct bulk){.tag = passage->bulk.tag,
                                  .data = passage->error ? NULL : passage->bulk.data,
                                  .size = passage->bulk.size,
                                  .done = note_moved};
    struct link *link = !peer ? worker->client : peer->state == PEER_LINKED ? peer->link : NULL;
    if (!link || !(passage->writes ? link_expect : link_offer)(link, &passage->bulk))
        note_moved(&passage->bulk, false);
    else if (peer)
        link_flush(link);
}

static void note_opened(cl_event event, cl_int status, void *argument)
{
    (void)event, (void)status;
    struct passage *passage = argument;
    passage->task.run = move;
    worker_post(passage->worker, &passage->task);
}

static cl_int make_gate(struct worker *worker, struct passage *passage)
{
    cl_int code = CL_SUCCESS;
    passage->gate = worker->call->clCreateUserEvent(worker->context, &code);
    return code;
}

static cl_int enqueue_mapped(struct worker *worker, cl_command_queue queue, struct passage *passage,
                             const struct passage_order *order, cl_event *event)
{
    cl_mem buffer = order->object->memory;
    cl_int code = make_gate(worker, passage);
    if (code == CL_SUCCESS)
        passage->bulk.data = worker->call->clEnqueueMapBuffer(
            queue, buffer, CL_FALSE, order->writes ? CL_MAP_WRITE_INVALIDATE_REGION : CL_MAP_READ,
            order->transfer->place.origin[0], order->transfer->size, WORKER_WAITS(worker), &passage->opening, &code);
    if (code != CL_SUCCESS)
        return code;
    return worker->call->clEnqueueUnmapMemObject(queue, buffer, passage->bulk.data, 1, &passage->gate, event);
}

static cl_int enqueue_staged(struct worker *worker, cl_command_queue queue, struct passage *passage,
                             const struct passage_order *order, cl_event *event)
{
    const cl_icd_dispatch *call = worker->call;
    if (order->transfer->size > order->object->size)
        return CL_INVALID_VALUE;
    if (!(passage->bulk.data = passage->spare = malloc(order->transfer->size)))
        return CL_OUT_OF_HOST_MEMORY;
    worker->staged_bytes += order->transfer->size;
    bool keeps_step = worker->staged_bytes > MAX_STAGED_BYTES;
    cl_int code = order->writes || keeps_step ? make_gate(worker, passage) : CL_SUCCESS;
    if (code == CL_SUCCESS && order->writes && keeps_step)
        code = call->clEnqueueMarkerWithWaitList(queue, WORKER_WAITS(worker), &passage->opening);
    if (code != CL_SUCCESS)
        return code;
    if (order->writes) {
        worker_add_wait(worker, passage->gate);
        return worker_enqueue_transfer(worker, queue, order->object, order->transfer, true, passage->spare, event);
    }
    code = worker_enqueue_transfer(worker, queue, order->object, order->transfer, false, passage->spare,
                                   &passage->opening);
    if (code != CL_SUCCESS)
        return code;
    if (keeps_step)
        return call->clEnqueueMarkerWithWaitList(queue, 1, &passage->gate, event);
    *event = passage->opening;
    return call->clRetainEvent(*event);
}

/* Also a transfer that has failed already is called off on the link, since the other end waits for that. */
void passage_begin(struct worker *worker, struct stream *stream, struct operation *operation,
                   const struct passage_order *order)
{
    const struct wire_transfer *transfer = order->transfer;
    struct passage *passage = operation->passage = malloc(sizeof *passage);
    if (!passage) {
        operation->error = CL_OUT_OF_HOST_MEMORY;
        worker_out_of_memory(worker);
        return;
    }
    *passage = (struct passage){.worker = worker,
                                .bulk = {.tag = transfer->tag, .size = transfer->size},
                                .peer = order->peer,
                                .stream = stream->number,
                                .position = stream->last + 1,
                                .writes = order->writes,
                                .is_from_peer = order->peer && order->writes};
    worker->open_peer_writes += passage->is_from_peer;
    bool maps =
        !order->object->texel_bytes && transfer->region[0] == transfer->size && transfer->size >= LEAST_MAPPED_BYTES;
    if (!operation->error)
        operation->error =
            (maps ? enqueue_mapped : enqueue_staged)(worker, stream->queue, passage, order, &operation->event);
    passage->error = operation->error;
    if (worker_event_status(worker, passage->opening) <= CL_COMPLETE)
        move(worker, &passage->task);
    else if (worker->call->clSetEventCallback(passage->opening, CL_COMPLETE, note_opened, passage) != CL_SUCCESS)
        worker_out_of_memory(worker);
}
