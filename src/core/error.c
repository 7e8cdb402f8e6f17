/* See error.h. */
#include "core/error.h"

#include "util/bytes.h"
#include "util/log.h"

// clang-format off
#define ERROR_NAMES(X) \
    X(DEVICE_NOT_FOUND) X(DEVICE_NOT_AVAILABLE) X(COMPILER_NOT_AVAILABLE) X(MEM_OBJECT_ALLOCATION_FAILURE) \
    X(OUT_OF_RESOURCES) X(OUT_OF_HOST_MEMORY) X(PROFILING_INFO_NOT_AVAILABLE) X(MEM_COPY_OVERLAP) \
    X(IMAGE_FORMAT_MISMATCH) X(IMAGE_FORMAT_NOT_SUPPORTED) X(BUILD_PROGRAM_FAILURE) X(MAP_FAILURE) \
    X(MISALIGNED_SUB_BUFFER_OFFSET) X(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) X(COMPILE_PROGRAM_FAILURE) \
    X(LINKER_NOT_AVAILABLE) X(LINK_PROGRAM_FAILURE) X(DEVICE_PARTITION_FAILED) X(KERNEL_ARG_INFO_NOT_AVAILABLE) \
    X(INVALID_VALUE) X(INVALID_DEVICE_TYPE) X(INVALID_PLATFORM) X(INVALID_DEVICE) X(INVALID_CONTEXT) \
    X(INVALID_QUEUE_PROPERTIES) X(INVALID_COMMAND_QUEUE) X(INVALID_HOST_PTR) X(INVALID_MEM_OBJECT) \
    X(INVALID_IMAGE_FORMAT_DESCRIPTOR) X(INVALID_IMAGE_SIZE) X(INVALID_SAMPLER) X(INVALID_BINARY) \
    X(INVALID_BUILD_OPTIONS) X(INVALID_PROGRAM) X(INVALID_PROGRAM_EXECUTABLE) X(INVALID_KERNEL_NAME) \
    X(INVALID_KERNEL_DEFINITION) X(INVALID_KERNEL) X(INVALID_ARG_INDEX) X(INVALID_ARG_VALUE) X(INVALID_ARG_SIZE) \
    X(INVALID_KERNEL_ARGS) X(INVALID_WORK_DIMENSION) X(INVALID_WORK_GROUP_SIZE) X(INVALID_WORK_ITEM_SIZE) \
    X(INVALID_GLOBAL_OFFSET) X(INVALID_EVENT_WAIT_LIST) X(INVALID_EVENT) X(INVALID_OPERATION) X(INVALID_GL_OBJECT) \
    X(INVALID_BUFFER_SIZE) X(INVALID_GLOBAL_WORK_SIZE) X(INVALID_PROPERTY) X(INVALID_IMAGE_DESCRIPTOR) \
    X(INVALID_COMPILER_OPTIONS) X(INVALID_LINKER_OPTIONS) X(INVALID_DEVICE_PARTITION_COUNT) X(INVALID_SPEC_ID) \
    X(INVALID_COMMAND_BUFFER_KHR) X(INVALID_SYNC_POINT_WAIT_LIST_KHR) X(INCOMPATIBLE_COMMAND_QUEUE_KHR)
// clang-format on

_Thread_local const char *error_api_call;
_Thread_local struct bytes *error_capture;

static const char *error_name(cl_int code)
{
    switch (code) {
#define X(name) \
    case CL_##name: \
        return "CL_" #name;
        ERROR_NAMES(X)
#undef X
    default:
        return "error";
    }
}

void error_explain(cl_int code, const char *function, const char *format, ...)
{
    if (!log_enabled(LOG_ERROR) && !error_capture)
        return;
    struct bytes reason = {0};
    va_list arguments;
    va_start(arguments, format);
    bytes_vprintf(&reason, format, arguments);
    va_end(arguments);
    log_message(LOG_ERROR, "%s (%d) in %s: %s", error_name(code), code, error_api_call ? error_api_call : function,
                reason.failed ? format : reason.data);
    if (error_capture)
        bytes_append(error_capture, reason.data, reason.size);
    bytes_free(&reason);
}
