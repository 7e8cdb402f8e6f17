/* Command queues, markers and barriers. */
#include "api/api.h"

#include <stdlib.h>

static cl_int create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                           cl_command_queue *queue)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    TRY(check_handle(device, OBJECT_DEVICE));
    cl_device_id member = device;
    while (member && !context_has_device(context, member))
        member = member->parent;
    REQUIRE(member, CL_INVALID_DEVICE, "the device is not of the context");
    const cl_command_queue_properties on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    REQUIRE(!(flags & ~(on_device | HOST_QUEUE_FLAGS)), CL_INVALID_VALUE, "unknown flags in 0x%lX", flags);
    REQUIRE(!(flags & CL_QUEUE_ON_DEVICE_DEFAULT) || flags & CL_QUEUE_ON_DEVICE, CL_INVALID_VALUE,
            "CL_QUEUE_ON_DEVICE_DEFAULT needs CL_QUEUE_ON_DEVICE");
    REQUIRE(!(flags & on_device), CL_INVALID_QUEUE_PROPERTIES, "there are no queues on the device");
    return queue_create(context, device, flags, queue);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int *errcode_ret)
{
    cl_command_queue queue = NULL;
    set_error(errcode_ret, create_queue(context, device, properties, &queue));
    return queue;
}

static cl_int create_queue_from_list(cl_context context, cl_device_id device, const cl_queue_properties *properties,
                                     cl_command_queue *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    cl_command_queue_properties flags = 0;
    bool has_size = false;
    for (const cl_queue_properties *entry = properties; entry && *entry; entry += 2) {
        REQUIRE(entry[0] == CL_QUEUE_PROPERTIES || entry[0] == CL_QUEUE_SIZE, CL_INVALID_VALUE,
                "unknown property 0x%lX", entry[0]);
        has_size |= entry[0] == CL_QUEUE_SIZE;
        flags |= entry[0] == CL_QUEUE_PROPERTIES ? entry[1] : 0;
    }
    REQUIRE(property_names_differ(properties), CL_INVALID_VALUE, "a property is given twice");
    REQUIRE(!has_size || flags & CL_QUEUE_ON_DEVICE, CL_INVALID_VALUE, "only a queue on the device has a size");
    cl_command_queue queue = NULL;
    TRY(create_queue(context, device, flags, &queue));
    TRY(keep_properties(queue, properties, &queue->properties, &queue->property_bytes));
    *result = queue;
    return CL_SUCCESS;
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties, cl_int *errcode_ret)
{
    cl_command_queue queue = NULL;
    set_error(errcode_ret, create_queue_from_list(context, device, properties, &queue));
    return queue;
}

cl_int clRetainCommandQueue(cl_command_queue command_queue)
{
    return retain_handle(command_queue, OBJECT_QUEUE);
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue)
{
    TRY(clFlush(command_queue));
    object_release(command_queue);
    return CL_SUCCESS;
}

cl_int clSetCommandQueueProperty(cl_command_queue command_queue, cl_command_queue_properties properties, cl_bool enable,
                                 cl_command_queue_properties *old_properties)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    REQUIRE(!(properties & ~(cl_command_queue_properties)HOST_QUEUE_FLAGS), CL_INVALID_VALUE, "unknown flags in 0x%lX",
            properties);
    cl_command_queue_properties flags = command_queue->flags;
    if (old_properties)
        *old_properties = flags;
    /* OpenCL 1.0 has a change of order wait for what is in the queue. */
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        queue_finish(command_queue);
    command_queue->flags = enable ? flags | properties : flags & ~properties;
    return CL_SUCCESS;
}

cl_int clSetDefaultDeviceCommandQueue(cl_context context, cl_device_id device, cl_command_queue command_queue)
{
    (void)command_queue;
    TRY(check_handle(context, OBJECT_CONTEXT));
    TRY(check_handle(device, OBJECT_DEVICE));
    return FAIL(CL_INVALID_OPERATION, "there are no queues on the device");
}

cl_int clGetCommandQueueInfo(cl_command_queue command_queue, cl_command_queue_info param_name, size_t param_value_size,
                             void *param_value, size_t *param_value_size_ret)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_QUEUE_CONTEXT:
        return ANSWER(query, cl_context, command_queue->context);
    case CL_QUEUE_DEVICE:
        return ANSWER(query, cl_device_id, command_queue->device);
    case CL_QUEUE_REFERENCE_COUNT:
        return answer_references(query, command_queue);
    case CL_QUEUE_PROPERTIES:
        return ANSWER(query, cl_command_queue_properties, command_queue->flags);
    case CL_QUEUE_PROPERTIES_ARRAY:
        return answer_bytes(query, command_queue->properties, command_queue->property_bytes);
    case CL_QUEUE_DEVICE_DEFAULT:
        return ANSWER(query, cl_command_queue, NULL);
    case CL_QUEUE_SIZE:
        return FAIL(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size");
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

cl_int clFlush(cl_command_queue command_queue)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    queue_flush(command_queue);
    return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue command_queue)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    queue_finish(command_queue);
    return queue_report_failure(command_queue);
}

static cl_int enqueue_marker(cl_command_queue queue, cl_command_type type, struct waits waits, cl_event *event)
{
    TRY(check_enqueue(queue, waits));
    struct command *marker = command_marker(type);
    if (marker) {
        marker->follows_all = !waits.count;
        marker->precedes_all = type == CL_COMMAND_BARRIER;
    }
    return queue_submit(queue, marker, waits, event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                   const cl_event *event_wait_list, cl_event *event)
{
    return enqueue_marker(command_queue, CL_COMMAND_MARKER, WAITS, event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                    const cl_event *event_wait_list, cl_event *event)
{
    return enqueue_marker(command_queue, CL_COMMAND_BARRIER, WAITS, event);
}

cl_int clEnqueueMarker(cl_command_queue command_queue, cl_event *event)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    REQUIRE(event, CL_INVALID_VALUE, "the place for the event is NULL");
    return enqueue_marker(command_queue, CL_COMMAND_MARKER, (struct waits){0}, event);
}

cl_int clEnqueueBarrier(cl_command_queue command_queue)
{
    return enqueue_marker(command_queue, CL_COMMAND_BARRIER, (struct waits){0}, NULL);
}

cl_int clEnqueueWaitForEvents(cl_command_queue command_queue, cl_uint num_events, const cl_event *event_list)
{
    TRY(check_handle(command_queue, OBJECT_QUEUE));
    TRY(check_event_list(num_events, event_list));
    return enqueue_marker(command_queue, CL_COMMAND_BARRIER, (struct waits){num_events, event_list}, NULL);
}
