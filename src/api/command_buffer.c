/* cl_khr_command_buffer. A recorded command passes the same checks as an enqueued one. */
#include "api/command_buffer.h"

#include "api/commands.h"
#include "api/image.h"
#include "core/command_buffer.h"

static cl_int create(cl_uint queue_count, const cl_command_queue *queues, const cl_properties *properties,
                     cl_command_buffer_khr *result)
{
    REQUIRE(queue_count == 1 && queues, CL_INVALID_VALUE, "a command buffer has exactly one queue");
    TRY(check_handle(queues[0], OBJECT_QUEUE));
    for (const cl_properties *entry = properties; entry && *entry; entry += 2)
        REQUIRE(entry[0] == CL_COMMAND_BUFFER_FLAGS_KHR && !entry[1], CL_INVALID_VALUE,
                "unknown property 0x%lX, or a bad value for it", entry[0]);
    REQUIRE(property_names_differ(properties), CL_INVALID_VALUE, "a property is given twice");
    cl_command_buffer_khr buffer = NULL;
    TRY(command_buffer_create(queues[0], &buffer));
    TRY(keep_properties(buffer, properties, &buffer->properties, &buffer->property_bytes));
    *result = buffer;
    return CL_SUCCESS;
}

cl_command_buffer_khr clCreateCommandBufferKHR(cl_uint num_queues, const cl_command_queue *queues,
                                               const cl_command_buffer_properties_khr *properties, cl_int *errcode_ret)
{
    cl_command_buffer_khr buffer = NULL;
    set_error(errcode_ret, create(num_queues, queues, properties, &buffer));
    return buffer;
}

cl_int clRetainCommandBufferKHR(cl_command_buffer_khr command_buffer)
{
    return retain_handle(command_buffer, OBJECT_COMMAND_BUFFER);
}

cl_int clReleaseCommandBufferKHR(cl_command_buffer_khr command_buffer)
{
    return release_handle(command_buffer, OBJECT_COMMAND_BUFFER);
}

cl_int clFinalizeCommandBufferKHR(cl_command_buffer_khr command_buffer)
{
    TRY(check_handle(command_buffer, OBJECT_COMMAND_BUFFER));
    REQUIRE(command_buffer_finalize(command_buffer), CL_INVALID_OPERATION, "the command buffer is finalized already");
    return CL_SUCCESS;
}

cl_int clEnqueueCommandBufferKHR(cl_uint num_queues, cl_command_queue *queues, cl_command_buffer_khr command_buffer,
                                 cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event)
{
    TRY(check_handle(command_buffer, OBJECT_COMMAND_BUFFER));
    REQUIRE(command_buffer->is_final, CL_INVALID_OPERATION, "the command buffer is not finalized");
    REQUIRE(num_queues == (queues ? 1 : 0), CL_INVALID_VALUE, "give one queue, or none");
    cl_command_queue own = command_buffer->queue, queue = queues ? queues[0] : own;
    TRY(check_enqueue(queue, WAITS));
    REQUIRE(queue->device == own->device, CL_INVALID_DEVICE, "the queue has another device than the command buffer");
    REQUIRE(queue->context == own->context, CL_INVALID_CONTEXT,
            "the queue has another context than the command buffer");
    return command_buffer_submit(command_buffer, queue, WAITS, event);
}

cl_int clGetCommandBufferInfoKHR(cl_command_buffer_khr command_buffer, cl_command_buffer_info_khr param_name,
                                 size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    TRY(check_handle(command_buffer, OBJECT_COMMAND_BUFFER));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_COMMAND_BUFFER_NUM_QUEUES_KHR:
        return ANSWER(query, cl_uint, 1);
    case CL_COMMAND_BUFFER_QUEUES_KHR:
        return ANSWER(query, cl_command_queue, command_buffer->queue);
    case CL_COMMAND_BUFFER_CONTEXT_KHR:
        return ANSWER(query, cl_context, command_buffer->queue->context);
    case CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR:
        return answer_references(query, command_buffer);
    case CL_COMMAND_BUFFER_STATE_KHR:
        return ANSWER(query, cl_command_buffer_state_khr,
                      command_buffer->is_final ? CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR
                                               : CL_COMMAND_BUFFER_STATE_RECORDING_KHR);
    case CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR:
        return answer_bytes(query, command_buffer->properties, command_buffer->property_bytes);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

static cl_int check_recording(RECORD_INTO, cl_uint wait_count, const cl_sync_point_khr *wait_points, bool wants_handle)
{
    TRY(check_handle(buffer, OBJECT_COMMAND_BUFFER));
    REQUIRE(!queue, CL_INVALID_COMMAND_QUEUE, "the queue must be NULL: a command buffer has only its own");
    REQUIRE(!buffer->is_final, CL_INVALID_OPERATION, "the command buffer is finalized");
    REQUIRE(!properties || !*properties, CL_INVALID_VALUE, "commands have no properties");
    REQUIRE(!wants_handle, CL_INVALID_VALUE, "commands are not mutable");
    REQUIRE(!wait_count == !wait_points, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the list and its length disagree");
    for (cl_uint i = 0; i < wait_count; i++)
        REQUIRE(wait_points[i] >= 1 && wait_points[i] <= buffer->count, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "%u is not a synchronisation point of the command buffer", wait_points[i]);
    return CL_SUCCESS;
}

/* The body of a recording function: `make` is one of commands.h, and gets the queue and the given arguments. */
#define RECORD(make, ...) \
    struct command *command = NULL; \
    TRY(check_recording(buffer, queue, properties, wait_count, wait_points, mutable_handle != NULL)); \
    TRY(make(buffer->queue, __VA_ARGS__, &command)); \
    return command_buffer_record(buffer, command, point)

static cl_int make_marker(cl_command_queue queue, cl_command_type type, struct command **command)
{
    (void)queue;
    return give_command(command_marker(type), command);
}

cl_int record_barrier(RECORD_INTO, RECORD_ORDER)
{
    RECORD(make_marker, CL_COMMAND_BARRIER);
}

cl_int record_copy_buffer(RECORD_INTO, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size,
                          RECORD_ORDER)
{
    RECORD(make_copy_buffer, from, to, from_offset, to_offset, size);
}

cl_int record_copy_rectangle(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
                             const size_t *region, size_t from_row_pitch, size_t from_slice_pitch, size_t to_row_pitch,
                             size_t to_slice_pitch, RECORD_ORDER)
{
    RECORD(make_copy_rectangle, from, to, (struct rectangle){from_origin, from_row_pitch, from_slice_pitch},
           (struct rectangle){to_origin, to_row_pitch, to_slice_pitch}, region);
}

cl_int record_copy_buffer_to_image(RECORD_INTO, cl_mem from, cl_mem to, size_t from_offset, const size_t *to_origin,
                                   const size_t *region, RECORD_ORDER)
{
    RECORD(make_copy_buffer_to_image, from, to, from_offset, to_origin, region);
}

cl_int record_copy_image(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
                         const size_t *region, RECORD_ORDER)
{
    RECORD(make_copy_image, from, to, from_origin, to_origin, region);
}

cl_int record_copy_image_to_buffer(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *region,
                                   size_t to_offset, RECORD_ORDER)
{
    RECORD(make_copy_image_to_buffer, from, to, from_origin, region, to_offset);
}

cl_int record_fill_buffer(RECORD_INTO, cl_mem to, const void *pattern, size_t pattern_bytes, size_t offset, size_t size,
                          RECORD_ORDER)
{
    RECORD(make_fill_buffer, to, pattern, pattern_bytes, offset, size);
}

cl_int record_fill_image(RECORD_INTO, cl_mem to, const void *color, const size_t *origin, const size_t *region,
                         RECORD_ORDER)
{
    RECORD(make_fill_image, to, color, origin, region);
}

cl_int record_launch(RECORD_INTO, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global_size,
                     const size_t *local_size, RECORD_ORDER)
{
    RECORD(make_launch, kernel, (struct range){dimensions, offset, global_size, local_size});
}

cl_int record_copy_pointers(RECORD_INTO, void *to, const void *from, size_t size, RECORD_ORDER)
{
    RECORD(make_copy_pointers, CL_COMMAND_SVM_MEMCPY, to, from, size);
}

cl_int record_fill_pointer(RECORD_INTO, void *to, const void *pattern, size_t pattern_bytes, size_t size, RECORD_ORDER)
{
    RECORD(make_fill_pointer, CL_COMMAND_SVM_MEMFILL, to, pattern, pattern_bytes, size);
}
