/* Copies, fills, reads and writes. Those whose bytes are bulk data go on in worker_passages.c. */
#include "server/worker_state.h"

static bool is_one_row(const uint64_t region[3])
{
    return region[1] == 1 && region[2] == 1;
}

/* OpenCL copies no box between two pitches of one buffer, which is what two of its views may come to. */
static cl_int copy_through_spare(struct worker *worker, cl_command_queue queue, cl_mem buffer,
                                 const struct wire_copy *copy, cl_event *event)
{
    const cl_icd_dispatch *call = worker->call;
    const struct wire_place *to = &copy->to, *from = &copy->from;
    const size_t *region = copy->region, corner[3] = {0};
    cl_int code = CL_SUCCESS;
    cl_event packed = NULL;
    cl_mem spare = call->clCreateBuffer(worker->context, 0, region[0] * region[1] * region[2], NULL, &code);
    if (code != CL_SUCCESS)
        return code;
    code = call->clEnqueueCopyBufferRect(queue, buffer, spare, from->origin, corner, region, from->row_pitch,
                                         from->slice_pitch, 0, 0, WORKER_WAITS(worker), &packed);
    if (code == CL_SUCCESS) {
        code = call->clEnqueueCopyBufferRect(queue, spare, buffer, corner, to->origin, region, 0, 0, to->row_pitch,
                                             to->slice_pitch, 1, &packed, event);
        call->clReleaseEvent(packed);
    }
    call->clReleaseMemObject(spare);
    return code;
}

static cl_int enqueue_copy(struct worker *worker, cl_command_queue queue, const struct served_object *target,
                           const struct served_object *source, const struct wire_copy *copy, cl_event *event)
{
    const cl_icd_dispatch *call = worker->call;
    const struct wire_place *to = &copy->to, *from = &copy->from;
    if (source->texel_bytes && target->texel_bytes)
        return call->clEnqueueCopyImage(queue, source->memory, target->memory, from->origin, to->origin, copy->region,
                                        WORKER_WAITS(worker), event);
    if (source->texel_bytes)
        return call->clEnqueueCopyImageToBuffer(queue, source->memory, target->memory, from->origin, copy->region,
                                                to->origin[0], WORKER_WAITS(worker), event);
    if (target->texel_bytes)
        return call->clEnqueueCopyBufferToImage(queue, source->memory, target->memory, from->origin[0], to->origin,
                                                copy->region, WORKER_WAITS(worker), event);
    if (is_one_row(copy->region))
        return call->clEnqueueCopyBuffer(queue, source->memory, target->memory, from->origin[0], to->origin[0],
                                         copy->region[0], WORKER_WAITS(worker), event);
    if (source == target && to->row_pitch != from->row_pitch)
        return copy_through_spare(worker, queue, source->memory, copy, event);
    return call->clEnqueueCopyBufferRect(queue, source->memory, target->memory, from->origin, to->origin, copy->region,
                                         from->row_pitch, from->slice_pitch, to->row_pitch, to->slice_pitch,
                                         WORKER_WAITS(worker), event);
}

bool worker_on_copy(struct worker *worker, const struct wire_copy *copy, struct span data)
{
    (void)data;
    struct stream *stream = worker_find_stream(worker, copy->step.stream);
    struct operation *operation = worker_begin(worker, stream, copy->step.flags);
    if (!operation)
        return false;
    const struct served_object *target = worker_use_memory(worker, copy->to.object, &operation->error);
    const struct served_object *source = worker_use_memory(worker, copy->from.object, &operation->error);
    if (!target || !source)
        return false;
    if (!operation->error)
        operation->error = enqueue_copy(worker, stream->queue, target, source, copy, &operation->event);
    worker_end(worker, stream, operation);
    return true;
}

bool worker_on_fill(struct worker *worker, const struct wire_fill *fill, struct span data)
{
    struct stream *stream = worker_find_stream(worker, fill->step.stream);
    struct operation *operation = worker_begin(worker, stream, fill->step.flags);
    const struct served_object *target =
        operation ? worker_use_memory(worker, fill->to.object, &operation->error) : NULL;
    cl_uint color[4];
    if (!target || (target->texel_bytes && data.size != sizeof color))
        return false;
    if (!operation->error && target->texel_bytes)
        operation->error =
            worker->call->clEnqueueFillImage(stream->queue, target->memory, memcpy(color, data.data, sizeof color),
                                             fill->to.origin, fill->region, WORKER_WAITS(worker), &operation->event);
    else if (!operation->error)
        operation->error =
            worker->call->clEnqueueFillBuffer(stream->queue, target->memory, data.data, data.size, fill->to.origin[0],
                                              fill->region[0], WORKER_WAITS(worker), &operation->event);
    worker_end(worker, stream, operation);
    return true;
}

cl_int worker_enqueue_transfer(struct worker *worker, cl_command_queue queue, const struct served_object *object,
                               const struct wire_transfer *transfer, bool writes, void *host, cl_event *event)
{
    const cl_icd_dispatch *call = worker->call;
    const struct wire_place *place = &transfer->place;
    const size_t corner[3] = {0};
#define READ_OR_WRITE(Kind, ...) \
    (writes \
         ? call->clEnqueueWrite##Kind(queue, object->memory, CL_FALSE, __VA_ARGS__, host, WORKER_WAITS(worker), event) \
         : call->clEnqueueRead##Kind(queue, object->memory, CL_FALSE, __VA_ARGS__, host, WORKER_WAITS(worker), event))
    if (object->texel_bytes)
        return READ_OR_WRITE(Image, place->origin, transfer->region, 0, 0);
    if (is_one_row(transfer->region))
        return READ_OR_WRITE(Buffer, place->origin[0], transfer->size);
    return READ_OR_WRITE(BufferRect, place->origin, corner, transfer->region, place->row_pitch, place->slice_pitch, 0,
                         0);
#undef READ_OR_WRITE
}

/* The platform goes by the region, and all else by the size. An object that could not be made is never touched. */
static bool size_agrees(const struct served_object *object, const struct wire_transfer *transfer)
{
    uint64_t size = max_u64(object->texel_bytes, 1);
    for (int i = 0; i < 3; i++)
        if (__builtin_mul_overflow(size, transfer->region[i], &size))
            return false;
    return size && (size == transfer->size || object->error);
}

static cl_int enqueue_inline(struct worker *worker, cl_command_queue queue, struct operation *operation,
                             const struct passage_order *order, struct span data)
{
    void *host = bytes_extend(&operation->data, order->transfer->size);
    if (!host)
        return CL_OUT_OF_HOST_MEMORY;
    if (order->writes)
        memcpy(host, data.data, data.size);
    operation->returns_data = !order->writes;
    return worker_enqueue_transfer(worker, queue, order->object, order->transfer, order->writes, host,
                                   &operation->event);
}

static bool take_transfer(struct worker *worker, struct stream *stream, uint64_t flags, struct passage_order order,
                          struct span data)
{
    const struct wire_transfer *transfer = order.transfer;
    bool is_inline = !transfer->tag;
    if (data.size != (is_inline && order.writes ? transfer->size : 0) ||
        (is_inline && (order.peer || transfer->size > LINK_BULK_THRESHOLD)))
        return false;
    struct operation *operation = worker_begin(worker, stream, flags);
    order.object = operation ? worker_use_memory(worker, transfer->place.object, &operation->error) : NULL;
    if (!order.object || !size_agrees(order.object, transfer))
        return false;
    if (!is_inline)
        passage_begin(worker, stream, operation, &order);
    else if (!operation->error)
        operation->error = enqueue_inline(worker, stream->queue, operation, &order, data);
    worker_end(worker, stream, operation);
    return true;
}

bool worker_on_write(struct worker *worker, const struct wire_write *write, struct span data)
{
    struct passage_order order = {.transfer = &write->transfer, .writes = true};
    return (!write->peer || (order.peer = worker_find_peer(worker, write->peer))) &&
           take_transfer(worker, worker_find_stream(worker, write->step.stream), write->step.flags, order, data);
}

bool worker_on_read(struct worker *worker, const struct wire_read *read, struct span data)
{
    return take_transfer(worker, worker_find_stream(worker, read->step.stream), read->step.flags,
                         (struct passage_order){.transfer = &read->transfer}, data);
}

bool worker_on_send(struct worker *worker, const struct wire_send *send, struct span data)
{
    struct passage_order order = {.transfer = &send->transfer, .peer = worker_find_peer(worker, send->peer)};
    /* Another thread of the client may have sent this between a WAIT and its command. */
    struct bytes waits = worker->waits;
    worker->waits = (struct bytes){0};
    bool makes_sense = order.peer && take_transfer(worker, worker_peer_stream(worker), 0, order, data);
    worker_drop_waits(worker);
    bytes_free(&worker->waits);
    worker->waits = waits;
    return makes_sense;
}
