/* Events, user events and profiling. */
#include "api/api.h"

cl_int check_event_list(cl_uint count, const cl_event *events)
{
    REQUIRE(count && events, CL_INVALID_VALUE, "the list of events is empty");
    for (cl_uint i = 0; i < count; i++) {
        TRY(check_handle(events[i], OBJECT_EVENT));
        REQUIRE(events[i]->context == events[0]->context, CL_INVALID_CONTEXT, "the events are of different contexts");
    }
    return CL_SUCCESS;
}

cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list)
{
    TRY(check_event_list(num_events, event_list));
    cl_int failure = CL_COMPLETE;
    for (cl_uint i = 0; i < num_events; i++) {
        /* A callback may release the application's reference while this thread waits. */
        cl_event event = object_retain(event_list[i]);
        event_wait(event);
        cl_int status = event_observe(event);
        object_release(event);
        if (status < CL_COMPLETE)
            failure = status;
    }
    REQUIRE(failure == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event ended with %d", failure);
    return CL_SUCCESS;
}

cl_int clRetainEvent(cl_event event)
{
    return retain_handle(event, OBJECT_EVENT);
}

cl_int clReleaseEvent(cl_event event)
{
    return release_handle(event, OBJECT_EVENT);
}

cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret)
{
    cl_event event = NULL;
    cl_int code = check_handle(context, OBJECT_CONTEXT);
    set_error(errcode_ret, code == CL_SUCCESS ? event_create_user(context, &event) : code);
    return event;
}

cl_int clSetUserEventStatus(cl_event event, cl_int execution_status)
{
    TRY(check_handle(event, OBJECT_EVENT));
    REQUIRE(event->type == CL_COMMAND_USER, CL_INVALID_EVENT, "the event is not a user event");
    REQUIRE(execution_status <= CL_COMPLETE, CL_INVALID_VALUE, "the status must be CL_COMPLETE or negative");
    REQUIRE(queue_finish_user_event(event, execution_status), CL_INVALID_OPERATION, "the status was set before");
    return CL_SUCCESS;
}

cl_int clSetEventCallback(cl_event event, cl_int command_exec_callback_type,
                          void (*pfn_notify)(cl_event, cl_int, void *), void *user_data)
{
    TRY(check_handle(event, OBJECT_EVENT));
    REQUIRE(pfn_notify, CL_INVALID_VALUE, "the callback is NULL");
    REQUIRE(command_exec_callback_type >= CL_COMPLETE && command_exec_callback_type <= CL_SUBMITTED, CL_INVALID_VALUE,
            "the status must be CL_SUBMITTED, CL_RUNNING or CL_COMPLETE");
    return event_add_callback(event, command_exec_callback_type, pfn_notify, user_data);
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    TRY(check_handle(event, OBJECT_EVENT));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_EVENT_COMMAND_QUEUE:
        return ANSWER(query, cl_command_queue, event->queue);
    case CL_EVENT_CONTEXT:
        return ANSWER(query, cl_context, event->context);
    case CL_EVENT_COMMAND_TYPE:
        return ANSWER(query, cl_command_type, event->type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return ANSWER(query, cl_int, event_observe(event));
    case CL_EVENT_REFERENCE_COUNT:
        return answer_references(query, event);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info param_name, size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    TRY(check_handle(event, OBJECT_EVENT));
    if (param_name < CL_PROFILING_COMMAND_QUEUED || param_name > CL_PROFILING_COMMAND_COMPLETE)
        return UNKNOWN_QUERY(param_name);
    /* Weft also times commands for its own ends. */
    REQUIRE(event->profiled && event->queue->flags & CL_QUEUE_PROFILING_ENABLE, CL_PROFILING_INFO_NOT_AVAILABLE,
            "the event is not of a queue with profiling");
    REQUIRE(event->status == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE, "the command has not completed");
    /* No command has children, so each is complete when it ends. */
    size_t time = min_u64(param_name - CL_PROFILING_COMMAND_QUEUED, TIME_ENDED);
    cl_event first = CONTAINER_OF(event, struct command, event)->timed_from;
    struct query query = {param_value_size, param_value, param_value_size_ret};
    return ANSWER(query, cl_ulong, (first && time != TIME_ENDED ? first : event)->times[time]);
}
