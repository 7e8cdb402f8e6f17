/* Contexts. */
#include "api/gl_sharing.h"
#include "core/coherence.h"
#include "formats/tools_extension.h"

#include <stdlib.h>

typedef void notify_function(const char *message, const void *details, size_t detail_bytes, void *user_data);

static cl_int check_settings(const cl_context_properties *properties, notify_function *notify, const void *user_data)
{
    REQUIRE(notify || !user_data, CL_INVALID_VALUE, "there is user data, but no callback");
    for (const cl_context_properties *entry = properties; entry && *entry; entry += 2) {
        if (entry[0] == CL_CONTEXT_PLATFORM)
            REQUIRE(entry[1] == (cl_context_properties)&weft_platform, CL_INVALID_PLATFORM, "the platform is not Weft");
        else if (!is_gl_property(entry[0]))
            REQUIRE(entry[0] == CL_CONTEXT_INTEROP_USER_SYNC && (entry[1] == CL_TRUE || entry[1] == CL_FALSE),
                    CL_INVALID_PROPERTY, "unknown property 0x%lX, or a bad value for it", entry[0]);
    }
    REQUIRE(property_names_differ(properties), CL_INVALID_PROPERTY, "a property is given twice");
    return CL_SUCCESS;
}

static cl_int create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                             notify_function *notify, void *user_data, cl_context *context)
{
    TRY(check_settings(properties, notify, user_data));
    REQUIRE(count && devices, CL_INVALID_VALUE, "the list of devices is empty");
    for (cl_uint i = 0; i < count; i++)
        TRY(check_handle(devices[i], OBJECT_DEVICE));
    struct gl_origin origin;
    TRY(read_gl_origin(properties, &origin));
    TRY(context_create(devices, count, properties, property_list_bytes(properties), context));
    (*context)->notify = notify;
    (*context)->user_data = user_data;
    cl_int code = origin.context ? gl_sharing_open(origin, &(*context)->gl) : CL_SUCCESS;
    if (code != CL_SUCCESS) {
        object_release(*context);
        *context = NULL;
    }
    return code;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices, const cl_device_id *devices,
                           notify_function *pfn_notify, void *user_data, cl_int *errcode_ret)
{
    cl_context context = NULL;
    set_error(errcode_ret, create_context(properties, num_devices, devices, pfn_notify, user_data, &context));
    return context;
}

cl_context clCreateContextFromType(const cl_context_properties *properties, cl_device_type device_type,
                                   notify_function *pfn_notify, void *user_data, cl_int *errcode_ret)
{
    cl_context context = NULL;
    cl_device_id *devices = NULL;
    cl_uint count = 0;
    cl_int code = check_settings(properties, pfn_notify, user_data);
    if (code == CL_SUCCESS)
        code = select_devices(device_type, &devices, &count);
    if (code == CL_SUCCESS)
        code = create_context(properties, count, devices, pfn_notify, user_data, &context);
    else if (code == CL_DEVICE_NOT_FOUND)
        error_explain(code, __func__, "there is no device of type 0x%lX", device_type);
    free(devices);
    set_error(errcode_ret, code);
    return context;
}

cl_int clRetainContext(cl_context context)
{
    return retain_handle(context, OBJECT_CONTEXT);
}

cl_int clReleaseContext(cl_context context)
{
    return release_handle(context, OBJECT_CONTEXT);
}

cl_int clSetContextDestructorCallback(cl_context context, void (*pfn_notify)(cl_context, void *), void *user_data)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(pfn_notify, CL_INVALID_VALUE, "the callback is NULL");
    return object_add_destructor(context, (void (*)(void))pfn_notify, user_data);
}

static cl_int answer_moved_bytes(struct query query, cl_context context)
{
    struct bytes counts = {0};
    for (cl_uint i = 0; i < context->device_count; i++) {
        const struct domain *domain = context->devices[i]->domain;
        for (cl_uint earlier = 0; earlier < i; earlier++)
            domain = context->devices[earlier]->domain == domain ? NULL : domain;
        bytes_append_u64(&counts, domain ? coherence_moved_bytes(context, domain) : 0);
    }
    bytes_append_u64(&counts, coherence_moved_bytes(context, NULL));
    return answer_built(query, &counts, false);
}

cl_int clGetContextInfo(cl_context context, cl_context_info param_name, size_t param_value_size, void *param_value,
                        size_t *param_value_size_ret)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_CONTEXT_REFERENCE_COUNT:
        return answer_references(query, context);
    case CL_CONTEXT_NUM_DEVICES:
        return ANSWER(query, cl_uint, context->device_count);
    case CL_CONTEXT_DEVICES:
        return answer_bytes(query, context->devices, context->device_count * sizeof *context->devices);
    case CL_CONTEXT_PROPERTIES:
        return answer_bytes(query, context->properties, context->property_bytes);
    case CL_CONTEXT_MOVED_BYTES_WEFT:
        return answer_moved_bytes(query, context);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
