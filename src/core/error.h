/* Returning OpenCL's error codes, each with the reason that WEFT_LOG=error prints. */
#pragma once

#include "core/opencl.h"

/* The API call that this thread is in, if known. Explanations name it rather than `function`. */
extern _Thread_local const char *error_api_call;

/* While set, this thread's reasons are also appended there, whatever WEFT_LOG says. */
extern _Thread_local struct bytes *error_capture;

__attribute__((cold, format(printf, 3, 4))) void error_explain(cl_int code, const char *function, const char *format,
                                                               ...);

/* An expression with the value `code`: FAIL(code, format, ...). */
#define FAIL(code, ...) (error_explain(code, __func__, __VA_ARGS__), (cl_int)(code))
#define OUT_OF_MEMORY() FAIL(CL_OUT_OF_HOST_MEMORY, "out of memory")

#define REQUIRE(condition, code, ...) \
    do { \
        if (!(condition)) \
            return FAIL(code, __VA_ARGS__); \
    } while (0)

#define TRY(call) \
    do { \
        cl_int try_code = (call); \
        if (try_code != CL_SUCCESS) \
            return try_code; \
    } while (0)
