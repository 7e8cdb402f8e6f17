/* Reading, writing, copying and filling buffers, whole ranges and rectangles alike. */
#include "api/commands.h"

static cl_int submit_host_transfer(cl_command_queue queue, cl_command_type type, struct place buffer, struct place host,
                                   struct box box, bool blocking, struct waits waits, cl_event *event)
{
    bool reads = type == CL_COMMAND_READ_BUFFER || type == CL_COMMAND_READ_BUFFER_RECT;
    REQUIRE(host.pointer, CL_INVALID_VALUE, "the host pointer is NULL");
    TRY(check_host_access(buffer.memory, reads ? ACCESS_READ : ACCESS_WRITE));
    struct command *command = reads ? command_copy(type, host, buffer, box) : command_copy(type, buffer, host, box);
    return queue_submit_blocking(queue, command, blocking, waits, event);
}

static cl_int transfer_range(cl_command_queue queue, cl_command_type type, cl_mem buffer, bool blocking, size_t offset,
                             size_t size, const void *pointer, struct waits waits, cl_event *event)
{
    TRY(check_enqueue(queue, waits));
    TRY(check_buffer_range(queue->context, buffer, offset, size));
    return submit_host_transfer(queue, type, (struct place){.memory = buffer, .offset = offset},
                                (struct place){.pointer = (char *)pointer}, box_of_bytes(size), blocking, waits, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read, size_t offset,
                           size_t size, void *ptr, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    return transfer_range(command_queue, CL_COMMAND_READ_BUFFER, buffer, blocking_read, offset, size, ptr, WAITS,
                          event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write, size_t offset,
                            size_t size, const void *ptr, cl_uint num_events_in_wait_list,
                            const cl_event *event_wait_list, cl_event *event)
{
    return transfer_range(command_queue, CL_COMMAND_WRITE_BUFFER, buffer, blocking_write, offset, size, ptr, WAITS,
                          event);
}

static cl_int check_region(const size_t *region, struct box *box)
{
    REQUIRE(region && region[0] && region[1] && region[2], CL_INVALID_VALUE, "the region is NULL or empty");
    *box = (struct box){region[0], region[1], region[2]};
    return CL_SUCCESS;
}

/* `*sum += a * b`; false on overflow. */
static bool add_product(size_t *sum, size_t a, size_t b)
{
    size_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

/* Fills in the offset and the pitches of `place`. */
static cl_int locate(struct rectangle rectangle, struct box box, struct place *place)
{
    const size_t *origin = rectangle.origin;
    REQUIRE(origin, CL_INVALID_VALUE, "an origin is NULL");
    size_t row = rectangle.row_pitch ? rectangle.row_pitch : box.row_bytes, least_slice = 0;
    REQUIRE(row >= box.row_bytes, CL_INVALID_VALUE, "the row pitch %zu is less than a row's %zu bytes", row,
            box.row_bytes);
    REQUIRE(add_product(&least_slice, row, box.rows), CL_INVALID_VALUE, "the region is too large");
    size_t slice = rectangle.slice_pitch ? rectangle.slice_pitch : least_slice;
    REQUIRE(slice >= least_slice && slice % row == 0, CL_INVALID_VALUE,
            "the slice pitch %zu must be a multiple of the row pitch %zu, and at least %zu", slice, row, least_slice);

    size_t offset = origin[0];
    bool fits = add_product(&offset, origin[1], row) && add_product(&offset, origin[2], slice);
    size_t end = offset;
    REQUIRE(fits && add_product(&end, box.slices - 1, slice) && add_product(&end, box.rows - 1, row) &&
                add_product(&end, 1, box.row_bytes),
            CL_INVALID_VALUE, "the rectangle lies beyond any memory");
    place->offset = offset;
    place->row_pitch = row;
    place->slice_pitch = slice;
    return place->memory ? check_buffer_range(place->memory->context, place->memory, offset, end - offset) : CL_SUCCESS;
}

static cl_int transfer_rectangle(cl_command_queue queue, cl_command_type type, cl_mem buffer, bool blocking,
                                 struct rectangle in_buffer, struct rectangle in_host, const size_t *region,
                                 const void *pointer, struct waits waits, cl_event *event)
{
    TRY(check_enqueue(queue, waits));
    TRY(check_buffer(queue->context, buffer));
    struct box box;
    struct place buffer_place = {.memory = buffer}, host_place = {.pointer = (char *)pointer};
    TRY(check_region(region, &box));
    TRY(locate(in_buffer, box, &buffer_place));
    TRY(locate(in_host, box, &host_place));
    return submit_host_transfer(queue, type, buffer_place, host_place, box, blocking, waits, event);
}

cl_int clEnqueueReadBufferRect(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                               const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                               size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                               size_t host_slice_pitch, void *ptr, cl_uint num_events_in_wait_list,
                               const cl_event *event_wait_list, cl_event *event)
{
    return transfer_rectangle(command_queue, CL_COMMAND_READ_BUFFER_RECT, buffer, blocking_read,
                              (struct rectangle){buffer_origin, buffer_row_pitch, buffer_slice_pitch},
                              (struct rectangle){host_origin, host_row_pitch, host_slice_pitch}, region, ptr, WAITS,
                              event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                                const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                                size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                                size_t host_slice_pitch, const void *ptr, cl_uint num_events_in_wait_list,
                                const cl_event *event_wait_list, cl_event *event)
{
    return transfer_rectangle(command_queue, CL_COMMAND_WRITE_BUFFER_RECT, buffer, blocking_write,
                              (struct rectangle){buffer_origin, buffer_row_pitch, buffer_slice_pitch},
                              (struct rectangle){host_origin, host_row_pitch, host_slice_pitch}, region, ptr, WAITS,
                              event);
}

/* Exact for any pitches: walks both lists of rows in the order of their addresses. */
static bool boxes_overlap(struct place a, struct place b, struct box box)
{
    if (memory_root(a.memory, &a.offset) != memory_root(b.memory, &b.offset) ||
        a.offset + box_extent(box, &a) <= b.offset || b.offset + box_extent(box, &b) <= a.offset)
        return false;
    size_t rows = box.rows * box.slices;
    for (size_t i = 0, j = 0; i < rows && j < rows;) {
        size_t a_start = place_row_offset(&a, box, i), b_start = place_row_offset(&b, box, j);
        if (a_start + box.row_bytes <= b_start)
            i++;
        else if (b_start + box.row_bytes <= a_start)
            j++;
        else
            return true;
    }
    return false;
}

static cl_int make_copy(cl_command_type type, struct place to, struct place from, struct box box,
                        struct command **command)
{
    REQUIRE(!boxes_overlap(to, from, box), CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
    return give_command(command_copy(type, to, from, box), command);
}

cl_int make_copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                        size_t size, struct command **command)
{
    TRY(check_buffer(queue->context, to));
    TRY(check_buffer_range(queue->context, from, from_offset, size));
    TRY(check_buffer_range(queue->context, to, to_offset, size));
    return make_copy(CL_COMMAND_COPY_BUFFER, (struct place){.memory = to, .offset = to_offset},
                     (struct place){.memory = from, .offset = from_offset}, box_of_bytes(size), command);
}

cl_int clEnqueueCopyBuffer(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer, size_t src_offset,
                           size_t dst_offset, size_t size, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_copy_buffer(command_queue, src_buffer, dst_buffer, src_offset, dst_offset, size, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int make_copy_rectangle(cl_command_queue queue, cl_mem from, cl_mem to, struct rectangle source,
                           struct rectangle target, const size_t *region, struct command **command)
{
    TRY(check_buffer(queue->context, from));
    TRY(check_buffer(queue->context, to));
    struct box box;
    struct place from_place = {.memory = from}, to_place = {.memory = to};
    TRY(check_region(region, &box));
    TRY(locate(source, box, &from_place));
    TRY(locate(target, box, &to_place));
    REQUIRE(from != to || from_place.row_pitch == to_place.row_pitch || from_place.slice_pitch == to_place.slice_pitch,
            CL_INVALID_VALUE, "within one buffer, the row pitches or the slice pitches must be equal");
    return make_copy(CL_COMMAND_COPY_BUFFER_RECT, to_place, from_place, box, command);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                               const size_t *src_origin, const size_t *dst_origin, const size_t *region,
                               size_t src_row_pitch, size_t src_slice_pitch, size_t dst_row_pitch,
                               size_t dst_slice_pitch, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                               cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_copy_rectangle(command_queue, src_buffer, dst_buffer,
                            (struct rectangle){src_origin, src_row_pitch, src_slice_pitch},
                            (struct rectangle){dst_origin, dst_row_pitch, dst_slice_pitch}, region, &command));
    return queue_submit(command_queue, command, WAITS, event);
}

cl_int check_pattern(const void *pattern, size_t pattern_bytes, size_t offset, size_t size)
{
    REQUIRE(pattern, CL_INVALID_VALUE, "the pattern is NULL");
    REQUIRE(is_power_of_two(pattern_bytes) && pattern_bytes <= MAX_PATTERN_BYTES, CL_INVALID_VALUE,
            "the pattern's size is %zu, but must be a power of two up to %d", pattern_bytes, MAX_PATTERN_BYTES);
    REQUIRE(offset % pattern_bytes == 0 && size % pattern_bytes == 0, CL_INVALID_VALUE,
            "the start and the size must be multiples of the pattern's %zu bytes", pattern_bytes);
    return CL_SUCCESS;
}

cl_int make_fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_bytes, size_t offset,
                        size_t size, struct command **command)
{
    TRY(check_buffer_range(queue->context, buffer, offset, size));
    TRY(check_pattern(pattern, pattern_bytes, offset, size));
    struct place place = {.memory = buffer, .offset = offset};
    return give_command(command_fill(CL_COMMAND_FILL_BUFFER, place, box_of_bytes(size), pattern, pattern_bytes),
                        command);
}

cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    struct command *command = NULL;
    TRY(check_enqueue(command_queue, WAITS));
    TRY(make_fill_buffer(command_queue, buffer, pattern, pattern_size, offset, size, &command));
    return queue_submit(command_queue, command, WAITS, event);
}
