/* What the tests that go through the system's ICD loader share. They use the first device of the first platform:
 *
 *     static void test_fill_reaches_the_last_byte(void **state) { struct session *session = *state; ... }
 *     const struct CMUnitTest tests[] = {session_test(test_fill_reaches_the_last_byte)};
 */
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include "../unit/support.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <stdlib.h>

#define assert_success(call) assert_int_equal((call), CL_SUCCESS)

/* A test whose state is a `struct session` of its own. */
#define session_test(function) cmocka_unit_test_setup_teardown(function, session_open, session_close)

struct session {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue; /* in order */
};

static inline int session_open(void **state)
{
    static struct session session;
    cl_int status;
    assert_success(clGetPlatformIDs(1, &session.platform, NULL));
    assert_success(clGetDeviceIDs(session.platform, CL_DEVICE_TYPE_ALL, 1, &session.device, NULL));
    session.context = clCreateContext(NULL, 1, &session.device, NULL, NULL, &status);
    assert_success(status);
    session.queue = clCreateCommandQueueWithProperties(session.context, session.device, NULL, &status);
    assert_success(status);
    *state = &session;
    return 0;
}

static inline int session_close(void **state)
{
    struct session *session = *state;
    assert_success(clFinish(session->queue));
    assert_success(clReleaseCommandQueue(session->queue));
    assert_success(clReleaseContext(session->context));
    return 0;
}

/* Starts as a copy of `contents`, unless that is null. */
static inline cl_mem new_buffer(const struct session *session, size_t size, const void *contents)
{
    cl_int status;
    cl_mem buffer =
        clCreateBuffer(session->context, contents ? CL_MEM_COPY_HOST_PTR : 0, size, (void *)contents, &status);
    assert_success(status);
    return buffer;
}

static inline void read_buffer(const struct session *session, cl_mem buffer, size_t size, void *contents)
{
    assert_success(clEnqueueReadBuffer(session->queue, buffer, CL_TRUE, 0, size, contents, 0, NULL, NULL));
}

/* Fails the test, with the build log, unless the source builds. */
static inline cl_program build_program(const struct session *session, const char *source, const char *options)
{
    cl_int status;
    cl_program program = clCreateProgramWithSource(session->context, 1, &source, NULL, &status);
    assert_success(status);
    status = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    if (status != CL_SUCCESS) {
        char log[16384] = "";
        clGetProgramBuildInfo(program, session->device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail_msg("the build failed with %d:\n%s", status, log);
    }
    return program;
}

/* The kernel named `k`, which holds the only reference to its program. */
static inline cl_kernel build_kernel(const struct session *session, const char *source, const char *options)
{
    cl_int status;
    cl_program program = build_program(session, source, options);
    cl_kernel kernel = clCreateKernel(program, "k", &status);
    assert_success(status);
    assert_success(clReleaseProgram(program));
    return kernel;
}
