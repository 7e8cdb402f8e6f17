/* Reading, writing, copying, filling and mapping images, as the core's commands on boxes of bytes. */
#include "api/image.h"

#include "api/commands.h"
#include "formats/image.h"

#include <string.h>

/* A region of an image. The API gives the layers of a 1D array as its second coordinate, so here they are rows. */
struct window {
    struct place place;
    struct box box;
};

static cl_int find_window(cl_command_queue queue, cl_mem image, const size_t *origin, const size_t *region,
                          struct window *window)
{
    TRY(check_image_handle(image));
    TRY(check_memory(queue->context, image));
    REQUIRE(origin && region, CL_INVALID_VALUE, "the origin or the region is NULL");

    const struct kernel_image *facts = &image->image.argument;
    bool layers_are_rows = image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    const size_t limits[3] = {facts->width, layers_are_rows ? facts->depth : facts->height,
                              layers_are_rows ? 1 : facts->depth};
    for (int i = 0; i < 3; i++)
        REQUIRE(region[i] && region[i] <= limits[i] && origin[i] <= limits[i] - region[i], CL_INVALID_VALUE,
                "in dimension %d, %zu pixels from %zu on are none or outside the image's %zu", i, region[i], origin[i],
                limits[i]);

    size_t texel = texel_size(facts->layout), row_pitch = layers_are_rows ? facts->slice_pitch : facts->row_pitch;
    window->place = (struct place){
        .memory = image,
        .offset = origin[0] * texel + origin[1] * row_pitch + origin[2] * facts->slice_pitch,
        .row_pitch = row_pitch,
        .slice_pitch = facts->slice_pitch,
    };
    window->box = (struct box){region[0] * texel, region[1], region[2]};
    return CL_SUCCESS;
}

static cl_int find_host_place(cl_mem image, struct box box, size_t row_pitch, size_t slice_pitch, const void *pointer,
                              struct place *place)
{
    REQUIRE(pointer, CL_INVALID_VALUE, "the host pointer is NULL");
    REQUIRE(!slice_pitch || shape_has_slices(image_shape(image->type)), CL_INVALID_VALUE,
            "the slice pitch must be 0 for an image without slices");
    row_pitch = row_pitch ? row_pitch : box.row_bytes;
    REQUIRE(row_pitch >= box.row_bytes, CL_INVALID_VALUE, "the row pitch %zu is less than a row's %zu bytes", row_pitch,
            box.row_bytes);
    if (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch) {
        REQUIRE(slice_pitch >= row_pitch, CL_INVALID_VALUE, "the slice pitch %zu is less than the row pitch",
                slice_pitch);
        row_pitch = slice_pitch;
        slice_pitch = 0;
    }

    size_t slice_bytes = 0, all_bytes = 0;
    bool overflows = __builtin_mul_overflow(row_pitch, box.rows, &slice_bytes);
    slice_pitch = slice_pitch ? slice_pitch : slice_bytes;
    overflows |= __builtin_mul_overflow(slice_pitch, box.slices, &all_bytes);
    REQUIRE(!overflows && slice_pitch >= slice_bytes, CL_INVALID_VALUE,
            "the slice pitch %zu does not suit %zu rows with a pitch of %zu", slice_pitch, box.rows, row_pitch);
    *place = (struct place){.pointer = (char *)pointer, .row_pitch = row_pitch, .slice_pitch = slice_pitch};
    return CL_SUCCESS;
}

/* Either way between `window` and another place. */
static struct command *copy_window(cl_command_type type, bool to_image, struct window window, struct place other)
{
    return to_image ? command_copy(type, window.place, other, window.box)
                    : command_copy(type, other, window.place, window.box);
}

static cl_int transfer(cl_command_type type, cl_command_queue queue, cl_mem image, bool blocking, const size_t *origin,
                       const size_t *region, size_t row_pitch, size_t slice_pitch, const void *pointer,
                       struct waits waits, cl_event *event)
{
    bool writes = type == CL_COMMAND_WRITE_IMAGE;
    struct window window;
    struct place host;
    TRY(check_enqueue(queue, waits));
    TRY(find_window(queue, image, origin, region, &window));
    TRY(find_host_place(image, window.box, row_pitch, slice_pitch, pointer, &host));
    TRY(check_host_access(image, writes ? ACCESS_WRITE : ACCESS_READ));
    return queue_submit_blocking(queue, copy_window(type, writes, window, host), blocking, waits, event);
}

cl_int clEnqueueReadImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_read, const size_t *origin,
                          const size_t *region, size_t row_pitch, size_t slice_pitch, void *ptr,
                          cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    return transfer(CL_COMMAND_READ_IMAGE, command_queue, image, blocking_read, origin, region, row_pitch, slice_pitch,
                    ptr, WAITS, event);
}

cl_int clEnqueueWriteImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_write, const size_t *origin,
                           const size_t *region, size_t input_row_pitch, size_t input_slice_pitch, const void *ptr,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    return transfer(CL_COMMAND_WRITE_IMAGE, command_queue, image, blocking_write, origin, region, input_row_pitch,
                    input_slice_pitch, ptr, WAITS, event);
}

static bool regions_overlap(const size_t *first, const size_t *second, const size_t *region)
{
    for (int i = 0; i < 3; i++)
        if (first[i] + region[i] <= second[i] || second[i] + region[i] <= first[i])
            return false;
    return true;
}

cl_int make_copy_image(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *source_origin,
                       const size_t *target_origin, const size_t *region, struct command **command)
{
    struct window from, to;
    TRY(find_window(queue, source, source_origin, region, &from));
    TRY(find_window(queue, target, target_origin, region, &to));
    const struct kernel_image *one = &source->image.argument, *other = &target->image.argument;
    REQUIRE(one->channel_order == other->channel_order && one->channel_type == other->channel_type,
            CL_IMAGE_FORMAT_MISMATCH, "the images have different formats");
    REQUIRE(source != target || !regions_overlap(source_origin, target_origin, region), CL_MEM_COPY_OVERLAP,
            "the regions overlap");
    return give_command(copy_window(CL_COMMAND_COPY_IMAGE, true, to, from.place), command);
}

static cl_int make_buffer_copy(cl_command_type type, cl_command_queue queue, cl_mem image, const size_t *origin,
                               const size_t *region, cl_mem buffer, size_t offset, struct command **command)
{
    struct window window;
    TRY(find_window(queue, image, origin, region, &window));
    struct place packed = {.memory = buffer,
                           .offset = offset,
                           .row_pitch = window.box.row_bytes,
                           .slice_pitch = window.box.row_bytes * window.box.rows};
    TRY(check_buffer_range(queue->context, buffer, offset, box_extent(window.box, &packed)));
    REQUIRE(image->type != CL_MEM_OBJECT_IMAGE1D_BUFFER || image->parent != buffer, CL_INVALID_MEM_OBJECT,
            "the image was made from this buffer");
    return give_command(copy_window(type, type == CL_COMMAND_COPY_BUFFER_TO_IMAGE, window, packed), command);
}

cl_int make_copy_image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t *origin,
                                 const size_t *region, size_t offset, struct command **command)
{
    return make_buffer_copy(CL_COMMAND_COPY_IMAGE_TO_BUFFER, queue, image, origin, region, buffer, offset, command);
}

cl_int make_copy_buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                 const size_t *origin, const size_t *region, struct command **command)
{
    return make_buffer_copy(CL_COMMAND_COPY_BUFFER_TO_IMAGE, queue, image, origin, region, buffer, offset, command);
}

cl_int make_fill_image(cl_command_queue queue, cl_mem image, const void *color, const size_t *origin,
                       const size_t *region, struct command **command)
{
    struct window window;
    TRY(find_window(queue, image, origin, region, &window));
    REQUIRE(color, CL_INVALID_VALUE, "the colour is NULL");
    struct texel_layout layout = image->image.argument.layout;
    uint8_t texel[IMAGE_MAX_TEXEL_BYTES];
    texel_encode(layout, color, texel);
    TRY(give_command(command_fill(CL_COMMAND_FILL_IMAGE, window.place, window.box, texel, texel_size(layout)),
                     command));
    /* The colour of a depth image is one float. */
    memcpy((*command)->transfer.color, color,
           image->image.argument.channel_order == CL_DEPTH ? sizeof(cl_float) : sizeof(cl_float4));
    return CL_SUCCESS;
}

cl_int clEnqueueCopyImage(cl_command_queue command_queue, cl_mem src_image, cl_mem dst_image, const size_t *src_origin,
                          const size_t *dst_origin, const size_t *region, cl_uint num_events_in_wait_list,
                          const cl_event *event_wait_list, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_copy_image(command_queue, src_image, dst_image, src_origin, dst_origin, region, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue command_queue, cl_mem src_image, cl_mem dst_buffer,
                                  const size_t *src_origin, const size_t *region, size_t dst_offset,
                                  cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_copy_image_to_buffer(command_queue, src_image, dst_buffer, src_origin, region, dst_offset, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_image,
                                  size_t src_offset, const size_t *dst_origin, const size_t *region,
                                  cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_copy_buffer_to_image(command_queue, src_buffer, dst_image, src_offset, dst_origin, region, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int clEnqueueFillImage(cl_command_queue command_queue, cl_mem image, const void *fill_color, const size_t *origin,
                          const size_t *region, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                          cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_fill_image(command_queue, image, fill_color, origin, region, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

static cl_int map_image(cl_command_queue queue, cl_mem image, bool blocking, cl_map_flags flags, const size_t *origin,
                        const size_t *region, size_t *row_pitch, size_t *slice_pitch, struct waits waits,
                        cl_event *event, void **pointer)
{
    struct window window;
    TRY(check_enqueue(queue, waits));
    TRY(find_window(queue, image, origin, region, &window));
    bool has_slices = shape_has_slices(image_shape(image->type));
    REQUIRE(row_pitch && (slice_pitch || !has_slices), CL_INVALID_VALUE, "there is nowhere to return a pitch");
    TRY(enqueue_map(queue, CL_COMMAND_MAP_IMAGE, image, blocking, flags, window.place.offset,
                    box_extent(window.box, &window.place), waits, event, pointer));
    *row_pitch = image->image.argument.row_pitch;
    if (slice_pitch)
        *slice_pitch = has_slices ? image->image.argument.slice_pitch : 0;
    return CL_SUCCESS;
}

void *clEnqueueMapImage(cl_command_queue command_queue, cl_mem image, cl_bool blocking_map, cl_map_flags map_flags,
                        const size_t *origin, const size_t *region, size_t *image_row_pitch, size_t *image_slice_pitch,
                        cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event,
                        cl_int *errcode_ret)
{
    void *pointer = NULL;
    set_error(errcode_ret, map_image(command_queue, image, blocking_map, map_flags, origin, region, image_row_pitch,
                                     image_slice_pitch, WAITS, event, &pointer));
    return pointer;
}
