/* The test driver's platform, its device, and its failures. See offline.h. */
#include "offline.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cl_icd_dispatch dispatch;

/* Contexts have no state. */
static const cl_icd_dispatch *platform = &dispatch, *device = &dispatch, *stateless = &dispatch;

static char version[32];

static struct {
    pthread_mutex_t lock;
    char name[64];
    int skipped;
    cl_int code;
} failure = {.lock = PTHREAD_MUTEX_INITIALIZER};

void offline_fail(const char *name, int skipped, cl_int code)
{
    pthread_mutex_lock(&failure.lock);
    (void)snprintf(failure.name, sizeof failure.name, "%s", name);
    failure.skipped = skipped;
    failure.code = code;
    pthread_mutex_unlock(&failure.lock);
}

cl_int told_failure(const char *name)
{
    pthread_mutex_lock(&failure.lock);
    cl_int code = strcmp(name, failure.name) == 0 && failure.skipped-- == 0 ? failure.code : CL_SUCCESS;
    pthread_mutex_unlock(&failure.lock);
    return code;
}

cl_int answer(const void *data, size_t size, size_t room, void *value, size_t *own_size)
{
    if (value && room < size)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, size);
    if (own_size)
        *own_size = size;
    return CL_SUCCESS;
}

static cl_int get_platform_info(cl_platform_id id, cl_platform_info name, size_t room, void *value, size_t *own_size)
{
    (void)id;
    return ANSWER_TEXT(name == CL_PLATFORM_VERSION ? version : "Offline");
}

static cl_int get_device_ids(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *ids, cl_uint *count)
{
    (void)id, (void)type;
    if (ids && room)
        ids[0] = (cl_device_id)&device;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int get_device_info(cl_device_id id, cl_device_info name, size_t room, void *value, size_t *own_size)
{
    (void)id;
    switch (name) {
    case CL_DEVICE_PLATFORM:
        return ANSWER(void *, (void *)&platform);
    case CL_DEVICE_TYPE:
        return ANSWER(cl_device_type, CL_DEVICE_TYPE_ACCELERATOR);
    case CL_DEVICE_NAME:
    case CL_DEVICE_VENDOR:
        return ANSWER_TEXT("Offline");
    case CL_DEVICE_VENDOR_ID:
        return ANSWER(cl_uint, getenv("OFFLINE_AS_NVIDIA") ? 0x10de : 0);
    case CL_DEVICE_VERSION:
        return ANSWER_TEXT(version);
    case CL_DEVICE_PROFILE:
        return ANSWER_TEXT("EMBEDDED_PROFILE");
    case CL_DEVICE_EXTENSIONS:
        return ANSWER_TEXT(
            "cl_khr_icd  cl_khr_byte_addressable_store cl_khr_d3d10_sharing cles_khr_int64 cl_acme_pipes");
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_DEVICE_ENDIAN_LITTLE:
        return ANSWER(cl_uint, 1);
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_IMAGE_SUPPORT:
        return ANSWER(cl_bool, CL_FALSE);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN:
        return ANSWER(cl_uint, 8 * 1024);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return ANSWER(cl_ulong, OFFLINE_MEMORY_BYTES);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return ANSWER(size_t, OFFLINE_GROUP_SIZE);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return answer((size_t[]){OFFLINE_GROUP_SIZE, 4, 2}, 3 * sizeof(size_t), room, value, own_size);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *code)
{
    (void)properties, (void)count, (void)devices, (void)notify, (void)data;
    *code = told_failure("clCreateContext");
    return *code ? NULL : (cl_context)&stateless;
}

static cl_command_queue create_queue(cl_context context, cl_device_id id, cl_command_queue_properties flags,
                                     cl_int *code)
{
    (void)context, (void)id, (void)flags;
    *code = told_failure("clCreateCommandQueue");
    const cl_icd_dispatch **queue = *code ? NULL : malloc(sizeof *queue);
    if (queue)
        *queue = &dispatch;
    return (cl_command_queue)queue;
}

static cl_int release_queue(cl_command_queue queue)
{
    free(queue);
    return CL_SUCCESS;
}

static cl_int leave_queue_alone(cl_command_queue queue)
{
    (void)queue;
    return CL_SUCCESS;
}

static void refuse_call(void)
{
    (void)fputs("the test driver was asked for a function that it lacks\n", stderr);
    abort();
}

/* The table ends where the version does, so beyond it may lie anything. */
static void trap_slots(size_t first, bool only_empty)
{
    void (**slots)(void) = (void (**)(void))&dispatch;
    for (size_t i = first / sizeof *slots; i < sizeof dispatch / sizeof *slots; i++)
        if (!only_empty || !slots[i])
            slots[i] = refuse_call;
}

__attribute__((constructor)) static void set_up(void)
{
    const char *wanted = getenv("OFFLINE_VERSION") ? getenv("OFFLINE_VERSION") : "1.1";
    (void)snprintf(version, sizeof version, "OpenCL %s offline", wanted);
    dispatch = (cl_icd_dispatch){.clGetPlatformInfo = get_platform_info,
                                 .clGetDeviceIDs = get_device_ids,
                                 .clGetDeviceInfo = get_device_info,
                                 .clCreateContext = create_context,
                                 .clCreateCommandQueue = create_queue,
                                 .clReleaseCommandQueue = release_queue,
                                 .clFlush = leave_queue_alone,
                                 .clFinish = leave_queue_alone};
    add_work_functions();
    trap_slots(0, true);
    if (strcmp(wanted, "1.2") < 0)
        trap_slots(strcmp(wanted, "1.0") == 0 ? offsetof(cl_icd_dispatch, clSetEventCallback)
                                              : offsetof(cl_icd_dispatch, clCreateSubDevices),
                   false);
}

static cl_int get_platform_ids(cl_uint room, cl_platform_id *ids, cl_uint *count)
{
    if (ids && room)
        ids[0] = (cl_platform_id)&platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

EXPORTED void *clGetExtensionFunctionAddress(const char *func_name)
{
    return strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)get_platform_ids : NULL;
}
