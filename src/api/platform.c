/* The platform's queries, listing its devices, and their clock. */
#include "api/api.h"
#include "util/settings.h"
#include "util/thread.h"

#include <stdio.h>
#include <stdlib.h>

cl_int answer_version(struct query query, cl_version version)
{
    char text[64];
    (void)snprintf(text, sizeof text, "OpenCL %u.%u Weft " WEFT_VERSION, CL_VERSION_MAJOR(version),
                   CL_VERSION_MINOR(version));
    return answer_string(query, text);
}

cl_int answer_capabilities(struct query query, const struct capability *capabilities, size_t count,
                           enum capability_form form)
{
    struct bytes answer = {0};
    for (const struct capability *capability = capabilities; capability < capabilities + count; capability++) {
        if ((capability->kind == CAPABILITY_FEATURE) != (form == FEATURE_VERSIONS))
            continue;
        if (form == EXTENSION_NAMES) {
            bytes_printf(&answer, "%s%s", answer.size ? " " : "", capability->name);
        } else {
            cl_name_version entry = {.version = capability->version};
            (void)snprintf(entry.name, sizeof entry.name, "%s", capability->name);
            bytes_append(&answer, &entry, sizeof entry);
        }
    }
    return answer_built(query, &answer, form == EXTENSION_NAMES);
}

/* The specification leaves a NULL platform to the implementation. There is only one. */
static cl_int check_platform(cl_platform_id platform)
{
    return platform ? check_handle(platform, OBJECT_PLATFORM) : CL_SUCCESS;
}

/* Loaders ask for the platform's extensions at start-up, so they must not depend on finding the devices. */
static const struct capability platform_extensions[] = {
    {"cl_khr_icd", CL_MAKE_VERSION(2, 0, 1), CAPABILITY_API_EXTENSION},
    {"cl_khr_create_command_queue", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_extended_versioning", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_gl_event", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_gl_sharing", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
};

EXPORTED cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name, size_t param_value_size,
                                  void *param_value, size_t *param_value_size_ret)
{
    TRY(check_platform(platform));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_PLATFORM_PROFILE:
        return answer_string(query, "FULL_PROFILE");
    case CL_PLATFORM_VERSION:
        return answer_version(query, WEFT_OPENCL_VERSION);
    case CL_PLATFORM_NUMERIC_VERSION:
        return ANSWER(query, cl_version, WEFT_OPENCL_VERSION);
    case CL_PLATFORM_NAME:
        return answer_string(query, "Weft");
    case CL_PLATFORM_VENDOR:
        return answer_string(query, "The Weft project");
    case CL_PLATFORM_ICD_SUFFIX_KHR:
        return answer_string(query, "WEFT");
    case CL_PLATFORM_EXTENSIONS:
        return answer_capabilities(query, platform_extensions, COUNT_OF(platform_extensions), EXTENSION_NAMES);
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
        return answer_capabilities(query, platform_extensions, COUNT_OF(platform_extensions), EXTENSION_VERSIONS);
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
        return ANSWER(query, cl_ulong, 1);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

cl_int select_devices(cl_device_type type, cl_device_id **devices, cl_uint *count)
{
    const cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                 CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    REQUIRE(type == CL_DEVICE_TYPE_ALL || (type && !(type & ~known)), CL_INVALID_DEVICE_TYPE,
            "0x%lX is not a device type", type);
    /* Under weft check, the CPU also runs the programs that insist on a GPU. */
    if (type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR) && setting_text(SETTING_CHECK))
        type |= CL_DEVICE_TYPE_CPU;
    const cl_device_id *all = NULL;
    cl_uint total = platform_devices(&all);
    cl_device_id *selected = calloc(total + 1, sizeof *selected);
    if (!selected)
        return OUT_OF_MEMORY();
    *count = 0;
    for (cl_uint i = 0; i < total; i++)
        if (all[i]->description.type & type || (i == 0 && type & CL_DEVICE_TYPE_DEFAULT))
            selected[(*count)++] = all[i];
    bool needs_stand_ins = !*count;
    for (cl_uint i = 0; i < total && needs_stand_ins; i++)
        if (all[i]->description.stands_in_for & type)
            selected[(*count)++] = all[i];
    if (!*count) {
        free(selected);
        /* Not explained: loaders ask for each type at start-up, and the answer "none" is no mistake. */
        return CL_DEVICE_NOT_FOUND;
    }
    *devices = selected;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries, cl_device_id *devices,
                      cl_uint *num_devices)
{
    TRY(check_platform(platform));
    REQUIRE(devices ? num_entries > 0 : num_devices != NULL, CL_INVALID_VALUE, "there is no room for an answer");
    cl_device_id *selected = NULL;
    cl_uint count = 0;
    cl_int code = select_devices(device_type, &selected, &count);
    for (cl_uint i = 0; devices && i < count && i < num_entries; i++)
        devices[i] = selected[i];
    if (num_devices)
        *num_devices = count;
    free(selected);
    return code;
}

cl_int clGetHostTimer(cl_device_id device, cl_ulong *host_timestamp)
{
    TRY(check_handle(device, OBJECT_DEVICE));
    REQUIRE(host_timestamp, CL_INVALID_VALUE, "the place for the host's time is NULL");
    *host_timestamp = clock_nanoseconds();
    return CL_SUCCESS;
}

/* Events are timed on the host's clock. */
cl_int clGetDeviceAndHostTimer(cl_device_id device, cl_ulong *device_timestamp, cl_ulong *host_timestamp)
{
    TRY(clGetHostTimer(device, host_timestamp));
    REQUIRE(device_timestamp, CL_INVALID_VALUE, "the place for the device's time is NULL");
    *device_timestamp = *host_timestamp;
    return CL_SUCCESS;
}
