/* Makes each allocation of a small application fail in turn. Every call must succeed or say that memory ran out, and
 * nothing may stay allocated. */
#include "core/opencl.h"
#include "support.h"

#include <stdbool.h>
#include <stdlib.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define REAL(function) __interceptor_##function
#else
#define REAL(function) __libc_##function
#endif

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);

/* Only the test's own thread is affected. */
static _Thread_local long allocations_until_failure = -1;

__attribute__((no_sanitize("address", "thread"))) void *malloc(size_t size)
{
    return allocations_until_failure-- == 0 ? NULL : REAL(malloc)(size);
}

__attribute__((no_sanitize("address", "thread"))) void *calloc(size_t nmemb, size_t size)
{
    return allocations_until_failure-- == 0 ? NULL : REAL(calloc)(nmemb, size);
}

static bool succeeded(cl_int code)
{
    if (code != CL_OUT_OF_HOST_MEMORY && code != CL_OUT_OF_RESOURCES && code != CL_MEM_OBJECT_ALLOCATION_FAILURE)
        assert_int_equal(code, CL_SUCCESS);
    return code == CL_SUCCESS;
}

static void use_buffer(cl_context context, cl_command_queue queue, cl_mem buffer)
{
    cl_int code, value = 7;
    cl_event gate = clCreateUserEvent(context, &code);
    if (!succeeded(code))
        return;
    bool filled =
        succeeded(clEnqueueFillBuffer(queue, buffer, &value, 4, 0, 256, 3, (cl_event[]){gate, gate, gate}, NULL));
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    clReleaseEvent(gate);
    cl_int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 256, 0, NULL, NULL, &code);
    if (succeeded(code)) {
        assert_true(!filled || mapped[63] == value);
        succeeded(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    }
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 4}, &code);
    if (succeeded(code))
        clReleaseMemObject(part);
    clSVMFree(context, clSVMAlloc(context, 0, 64, 0));
}

static void use_context(cl_context context, cl_device_id device)
{
    cl_int code;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){0}, &code);
    if (!succeeded(code))
        return;
    cl_mem buffer = clCreateBufferWithProperties(context, (cl_mem_properties[]){0}, 0, 256, NULL, &code);
    if (succeeded(code)) {
        use_buffer(context, queue, buffer);
        clReleaseMemObject(buffer);
    }
    assert_int_equal(clFinish(queue), CL_SUCCESS);
    clReleaseCommandQueue(queue);
}

static void test_each_allocation_may_fail(void **state)
{
    (void)state;
    cl_platform_id platform;
    cl_device_id device;
    assert_int_equal(clGetPlatformIDs(1, &platform, NULL), CL_SUCCESS);
    assert_int_equal(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), CL_SUCCESS);
    long failing = 0;
    do {
        allocations_until_failure = failing++;
        cl_int code;
        cl_uint references = 0;
        cl_context context =
            clCreateContextFromType((cl_context_properties[]){0}, CL_DEVICE_TYPE_CPU, NULL, NULL, &code);
        if (!succeeded(code))
            continue;
        use_context(context, device);
        clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, NULL);
        assert_int_equal(references, 1);
        clReleaseContext(context);
    } while (allocations_until_failure < 0);
    allocations_until_failure = -1;
    assert_true(failing > 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
