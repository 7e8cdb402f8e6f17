/* Copies and fills on the vendor's device. Every host address that the vendor gets is aligned, as the DMA of FPGAs
 * needs; other memory goes through a staging block. */
#include "devices/bridge/bridge.h"

#include <stdlib.h>

enum { LONG_ROW_BYTES = 16 << 10 };

struct copy {
    struct place to, from;
    struct box box;
};

static char *address_of(const struct place *place)
{
    return place->pointer + place->offset;
}

static bool is_one_row(struct box box)
{
    return box.rows == 1 && box.slices == 1;
}

static struct copy row_of(struct copy copy, size_t index)
{
    copy.to.offset = place_row_offset(&copy.to, copy.box, index);
    copy.from.offset = place_row_offset(&copy.from, copy.box, index);
    copy.box = box_of_bytes(copy.box.row_bytes);
    return copy;
}

static void copy_on_host(struct copy copy)
{
    for (size_t i = 0; i < copy.box.rows * copy.box.slices; i++) {
        struct copy row = row_of(copy, i);
        memmove(address_of(&row.to), address_of(&row.from), row.box.row_bytes);
    }
}

/* A command may take several calls. The queue is in order, so the last event stands for all. */
static void drop_event(struct stream *stream, struct bridge_work *work)
{
    if (work->event)
        CALL_VENDOR(stream->bridge, clReleaseEvent, work->event);
    work->event = NULL;
}

#define ENQUEUE(function, ...) \
    (drop_event(stream, work), CALL_VENDOR(stream->bridge, function, stream->queue, __VA_ARGS__, 0, NULL, &work->event))

static cl_int copy_row(struct stream *stream, struct bridge_work *work, struct copy copy)
{
    const struct place *to = &copy.to, *from = &copy.from;
    size_t size = copy.box.row_bytes;
    if (!from->domain)
        return ENQUEUE(clEnqueueWriteBuffer, bridge_object(to->allocation), CL_FALSE, to->offset, size,
                       address_of(from));
    if (!to->domain)
        return ENQUEUE(clEnqueueReadBuffer, bridge_object(from->allocation), CL_FALSE, from->offset, size,
                       address_of(to));
    return ENQUEUE(clEnqueueCopyBuffer, bridge_object(from->allocation), bridge_object(to->allocation), from->offset,
                   to->offset, size);
}

/* One end of a box, as OpenCL's calls take it. */
struct side {
    size_t origin[3], row_pitch, slice_pitch;
};

/* A pitch that does not matter may be anything in a place, but not in a call. */
static struct side side_of(const struct place *place, struct box box)
{
    struct side side = {.row_pitch = box.rows > 1     ? place->row_pitch
                                     : box.slices > 1 ? place->slice_pitch
                                                      : box.row_bytes};
    side.slice_pitch = box.slices > 1 ? place->slice_pitch : 0;
    if (place->domain && side.row_pitch) {
        size_t within_slice = side.slice_pitch ? place->offset % side.slice_pitch : place->offset;
        side.origin[0] = within_slice % side.row_pitch;
        side.origin[1] = within_slice / side.row_pitch;
        side.origin[2] = side.slice_pitch ? place->offset / side.slice_pitch : 0;
    }
    return side;
}

static cl_int copy_in_one_call(struct stream *stream, struct bridge_work *work, struct copy copy)
{
    struct side to = side_of(&copy.to, copy.box), from = side_of(&copy.from, copy.box);
    size_t region[] = {copy.box.row_bytes, copy.box.rows, copy.box.slices};
    if (!copy.from.domain)
        return ENQUEUE(clEnqueueWriteBufferRect, bridge_object(copy.to.allocation), CL_FALSE, to.origin, from.origin,
                       region, to.row_pitch, to.slice_pitch, from.row_pitch, from.slice_pitch, address_of(&copy.from));
    if (!copy.to.domain)
        return ENQUEUE(clEnqueueReadBufferRect, bridge_object(copy.from.allocation), CL_FALSE, from.origin, to.origin,
                       region, from.row_pitch, from.slice_pitch, to.row_pitch, to.slice_pitch, address_of(&copy.to));
    return ENQUEUE(clEnqueueCopyBufferRect, bridge_object(copy.from.allocation), bridge_object(copy.to.allocation),
                   from.origin, to.origin, region, from.row_pitch, from.slice_pitch, to.row_pitch, to.slice_pitch);
}

/* Two sub-buffers may have different pitches, which one buffer may not. */
static bool has_two_pitches_in_one_buffer(struct copy copy)
{
    struct side to = side_of(&copy.to, copy.box), from = side_of(&copy.from, copy.box);
    return copy.from.domain && copy.to.domain && copy.from.allocation == copy.to.allocation &&
           (to.row_pitch != from.row_pitch || to.slice_pitch != from.slice_pitch);
}

static cl_int copy_box(struct stream *stream, struct bridge_work *work, struct copy copy)
{
    if (is_one_row(copy.box) || has_two_pitches_in_one_buffer(copy)) {
        for (size_t i = 0; i < copy.box.rows * copy.box.slices; i++)
            TRY(copy_row(stream, work, row_of(copy, i)));
        return CL_SUCCESS;
    }
    cl_int code = copy_in_one_call(stream, work, copy);
    if (code != CL_INVALID_VALUE || !stream->bridge->driver.is_nvidia)
        return code;
    /* NVIDIA's driver wants the gap after a box within the buffer too. So the last slice or row goes by itself,
     * from whatever host address: that driver needs no alignment. */
    size_t last_rows = copy.box.slices > 1 ? copy.box.rows : 1;
    struct copy last = row_of(copy, copy.box.rows * copy.box.slices - last_rows);
    last.box.rows = last_rows;
    if (copy.box.slices > 1)
        copy.box.slices--;
    else
        copy.box.rows--;
    TRY(is_one_row(copy.box) ? copy_row(stream, work, copy) : copy_in_one_call(stream, work, copy));
    return copy_box(stream, work, last);
}

static cl_int copy_directly(struct stream *stream, struct bridge_work *work, struct copy copy)
{
    bool from_image = place_is_image_object(&copy.from);
    if (!from_image && !place_is_image_object(&copy.to))
        return copy_box(stream, work, copy);
    const struct place *image = from_image ? &copy.from : &copy.to, *other = from_image ? &copy.to : &copy.from;
    size_t origin[3], region[3], other_origin[3];
    place_in_texels(image, copy.box, origin, region);
    if (place_is_image_object(other)) {
        place_in_texels(other, copy.box, other_origin, (size_t[3]){0});
        return ENQUEUE(clEnqueueCopyImage, bridge_object(image->allocation), bridge_object(other->allocation), origin,
                       other_origin, region);
    }
    if (other->domain && from_image)
        return ENQUEUE(clEnqueueCopyImageToBuffer, bridge_object(image->allocation), bridge_object(other->allocation),
                       origin, region, other->offset);
    if (other->domain)
        return ENQUEUE(clEnqueueCopyBufferToImage, bridge_object(other->allocation), bridge_object(image->allocation),
                       other->offset, origin, region);
    struct side host = side_of(other, copy.box);
    if (image->memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        host.slice_pitch = host.row_pitch;
    if (from_image)
        return ENQUEUE(clEnqueueReadImage, bridge_object(image->allocation), CL_FALSE, origin, region, host.row_pitch,
                       host.slice_pitch, address_of(other));
    return ENQUEUE(clEnqueueWriteImage, bridge_object(image->allocation), CL_FALSE, origin, region, host.row_pitch,
                   host.slice_pitch, address_of(other));
}

static bool has_image(const struct copy *copy)
{
    return place_is_image_object(&copy->to) || place_is_image_object(&copy->from);
}

static struct copy copy_of(const struct command *command)
{
    return (struct copy){command->transfer.to, command->transfer.from, command->transfer.box};
}

/* The part of a staged copy that the vendor does, or else the part between the staging block and the application. */
static struct copy staged_part(struct command *command, bool of_vendor)
{
    const struct bridge_work *work = bridge_work_of(command);
    struct copy copy = copy_of(command);
    if (is_one_row(copy.box))
        copy.box.row_bytes = work->staged_bytes;
    bool replaces_target = of_vendor == !copy.to.domain;
    *(replaces_target ? &copy.to : &copy.from) = (struct place){
        .pointer = work->staging, .row_pitch = copy.box.row_bytes, .slice_pitch = copy.box.row_bytes * copy.box.rows};
    return copy;
}

static cl_int copy_staged(struct stream *stream, struct command *command, size_t misalignment)
{
    struct bridge_work *work = bridge_work_of(command);
    struct copy copy = copy_of(command);
    /* The rest of a long row can go directly from the first aligned byte on. But DMA wants both ends aligned. */
    bool splits = is_one_row(copy.box) && !has_image(&copy) && copy.box.row_bytes >= LONG_ROW_BYTES &&
                  stream->bridge->device->description.type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU);
    work->staged_bytes = splits ? HOST_ALIGNMENT - misalignment : copy.box.row_bytes * copy.box.rows * copy.box.slices;
    work->staging = aligned_alloc(HOST_ALIGNMENT, round_up(work->staged_bytes, HOST_ALIGNMENT));
    if (!work->staging)
        return OUT_OF_MEMORY();
    if (copy.to.domain)
        copy_on_host(staged_part(command, false));
    TRY(copy_directly(stream, work, staged_part(command, true)));
    if (!splits)
        return CL_SUCCESS;
    copy.to.offset += work->staged_bytes;
    copy.from.offset += work->staged_bytes;
    copy.box.row_bytes -= work->staged_bytes;
    return copy_row(stream, work, copy);
}

/* A buffer that was made of SVM has one set of bytes. */
static bool is_in_place(const struct place *device, const struct place *host)
{
    return device->memory->is_shared && device->memory->type == CL_MEM_OBJECT_BUFFER &&
           device->memory->host + device->offset == address_of(host);
}

static cl_int enqueue_copy(struct stream *stream, struct command *command)
{
    struct copy copy = copy_of(command);
    if (!copy.to.domain && !copy.from.domain) {
        copy_on_host(copy);
        return CL_SUCCESS;
    }
    const struct place *host = !copy.to.domain ? &copy.to : !copy.from.domain ? &copy.from : NULL;
    if (host && is_one_row(copy.box) && is_in_place(host == &copy.to ? &copy.from : &copy.to, host))
        return CL_SUCCESS;
    size_t misalignment = host ? (uintptr_t)address_of(host) % HOST_ALIGNMENT : 0;
    return misalignment ? copy_staged(stream, command, misalignment)
                        : copy_directly(stream, bridge_work_of(command), copy);
}

static cl_int enqueue_fill(struct stream *stream, struct command *command)
{
    struct bridge_work *work = bridge_work_of(command);
    const struct place *to = &command->transfer.to;
    size_t size = command->transfer.box.row_bytes, origin[3], region[3];
    if (place_is_image_object(to)) {
        place_in_texels(to, command->transfer.box, origin, region);
        _Alignas(HOST_ALIGNMENT) cl_uint color[4];
        memcpy(color, command->transfer.color, sizeof color);
        return ENQUEUE(clEnqueueFillImage, bridge_object(to->allocation), color, origin, region);
    }
    if (to->domain)
        return ENQUEUE(clEnqueueFillBuffer, bridge_object(to->allocation), command->payload, command->payload_bytes,
                       to->offset, size);
    char *first = address_of(to);
    memcpy(first, command->payload, command->payload_bytes);
    for (size_t filled = command->payload_bytes; filled < size; filled *= 2)
        memcpy(first + filled, first, min_u64(filled, size - filled));
    return CL_SUCCESS;
}

bool bridge_transfer_is_on_host(const struct command *command)
{
    return !command->transfer.to.domain && (command->kind == COMMAND_FILL || !command->transfer.from.domain);
}

cl_int bridge_enqueue_transfer(struct stream *stream, struct command *command)
{
    if (!command->transfer.box.row_bytes)
        return CL_SUCCESS;
    return command->kind == COMMAND_FILL ? enqueue_fill(stream, command) : enqueue_copy(stream, command);
}

void bridge_end_transfer(struct command *command)
{
    struct bridge_work *work = bridge_work_of(command);
    if (work->staging && !command->transfer.to.domain && work->status == CL_SUCCESS)
        copy_on_host(staged_part(command, false));
    free(work->staging);
}
