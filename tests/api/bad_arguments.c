/* A bad argument gets the specification's code, and leaves the objects usable. */
#include "support.h"

#include <CL/cl_gl.h>
#include <string.h>

#define assert_refused(call, code) assert_int_equal((call), (code))
/* For a call that returns an object, and has `&status` as its last argument. */
#define assert_not_made(call, code) \
    do { \
        cl_int status = CL_SUCCESS; \
        assert_null(call); \
        assert_int_equal(status, (code)); \
    } while (0)

static void test_a_handle_of_the_wrong_type_is_refused(void **state)
{
    struct session *session = *state;
    void *queue = session->queue, *context = session->context;
    assert_refused(clRetainContext(queue), CL_INVALID_CONTEXT);
    assert_refused(clReleaseMemObject(queue), CL_INVALID_MEM_OBJECT);
    assert_refused(clFinish(context), CL_INVALID_COMMAND_QUEUE);
    assert_refused(clSetKernelArg(context, 0, 0, NULL), CL_INVALID_KERNEL);
    assert_refused(clWaitForEvents(1, (cl_event[]){context}), CL_INVALID_EVENT);
    assert_refused(clEnqueueMarkerWithWaitList(queue, 1, (cl_event[]){NULL}, NULL), CL_INVALID_EVENT_WAIT_LIST);
    assert_refused(clEnqueueReadBuffer(queue, NULL, CL_TRUE, 0, 1, &queue, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    assert_not_made(clCreateCommandQueue(context, NULL, 0, &status), CL_INVALID_DEVICE);
}

static void test_what_is_not_offered_is_refused(void **state)
{
    struct session *session = *state;
    assert_not_made(clCreatePipe(session->context, 0, 4, 4, NULL, &status), CL_INVALID_OPERATION);
    assert_not_made(clCreateFromGLBuffer(session->context, 0, 1, &status), CL_INVALID_CONTEXT);
    assert_not_made(clCreateCommandQueue(session->context, session->device, CL_QUEUE_ON_DEVICE | 1, &status),
                    CL_INVALID_QUEUE_PROPERTIES);
    assert_refused(clEnqueueAcquireGLObjects(session->queue, 0, NULL, 0, NULL, NULL), CL_INVALID_CONTEXT);
}

static void test_a_partition_must_fit_and_must_divide(void **state)
{
    struct session *session = *state;
    cl_uint units = 0;
    assert_success(clGetDeviceInfo(session->device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sizeof units, &units, NULL));
    if (!units)
        skip();
    const cl_device_partition_property whole[] = {CL_DEVICE_PARTITION_EQUALLY, units, 0},
                                       too_large[] = {CL_DEVICE_PARTITION_EQUALLY, units + 1, 0},
                                       too_many[] = {CL_DEVICE_PARTITION_BY_COUNTS, units, 1, 0, 0};
    const cl_device_partition_property by_node[] = {CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
                                                    CL_DEVICE_AFFINITY_DOMAIN_NUMA, 0};
    cl_device_id *nodes = calloc(units, sizeof *nodes);
    cl_uint node_count = 0;
    assert_success(clCreateSubDevices(session->device, by_node, units, nodes, &node_count));
    for (cl_uint i = 0; i < node_count; i++) {
        assert_int_not_equal(clCreateSubDevices(nodes[i], by_node, 0, NULL, NULL), CL_SUCCESS);
        assert_success(clReleaseDevice(nodes[i]));
    }
    free(nodes);
    assert_refused(clCreateSubDevices(session->device, whole, 0, NULL, &units), CL_DEVICE_PARTITION_FAILED);
    assert_refused(clCreateSubDevices(session->device, too_large, 0, NULL, &units), CL_INVALID_DEVICE_PARTITION_COUNT);
    assert_refused(clCreateSubDevices(session->device, too_many, 0, NULL, &units), CL_INVALID_DEVICE_PARTITION_COUNT);
}

static void test_sizes_that_wrap_around_are_refused(void **state)
{
    struct session *session = *state;
    cl_command_queue queue = session->queue;
    cl_mem buffer = new_buffer(session, 256, NULL);
    char bytes[256];
    const size_t zero[3] = {0}, far[3] = {0, 0, (size_t)1 << 60}, region[3] = {4, 4, 1},
                 wide[3] = {16, SIZE_MAX / 8, 1};
    assert_refused(clEnqueueReadBuffer(queue, buffer, CL_TRUE, SIZE_MAX, 2, bytes, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_refused(clEnqueueCopyBuffer(queue, buffer, buffer, 8, 16, SIZE_MAX, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_refused(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, far, zero, region, 0, 0, 0, 0, bytes, 0, NULL, NULL),
                   CL_INVALID_VALUE);
    assert_refused(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, wide, 0, 0, 0, 0, bytes, 0, NULL, NULL),
                   CL_INVALID_VALUE);
    assert_not_made(clCreateBuffer(session->context, 0, SIZE_MAX, NULL, &status), CL_INVALID_BUFFER_SIZE);
    assert_not_made(
        clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, SIZE_MAX}, &status),
        CL_INVALID_VALUE);
    assert_null(clSVMAlloc(session->context, 0, SIZE_MAX, 0));
    assert_success(clReleaseMemObject(buffer));
}

static void test_flags_and_mappings_are_enforced(void **state)
{
    struct session *session = *state;
    char bytes[4];
    cl_mem buffer = clCreateBuffer(session->context, CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY, 256, NULL, NULL);
    assert_refused(clEnqueueReadBuffer(session->queue, buffer, CL_TRUE, 0, 4, bytes, 0, NULL, NULL),
                   CL_INVALID_OPERATION);
    assert_not_made(clEnqueueMapBuffer(session->queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, &status),
                    CL_INVALID_OPERATION);
    assert_refused(clEnqueueUnmapMemObject(session->queue, buffer, bytes, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_not_made(
        clCreateSubBuffer(buffer, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, &status),
        CL_INVALID_VALUE);
    assert_not_made(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4, 4}, &status),
                    CL_MISALIGNED_SUB_BUFFER_OFFSET);
    assert_not_made(clCreateBuffer(session->context, CL_MEM_COPY_HOST_PTR, 4, NULL, &status), CL_INVALID_HOST_PTR);
    assert_success(clReleaseMemObject(buffer));
}

static void test_objects_of_another_context_are_refused(void **state)
{
    struct session *session = *state;
    cl_context other = clCreateContext(NULL, 1, &session->device, NULL, NULL, NULL);
    cl_mem buffer = clCreateBuffer(other, 0, 4, NULL, NULL);
    cl_event event = clCreateUserEvent(other, NULL);
    assert_refused(clEnqueueFillBuffer(session->queue, buffer, "x", 1, 0, 4, 0, NULL, NULL), CL_INVALID_CONTEXT);
    assert_refused(clEnqueueBarrierWithWaitList(session->queue, 1, &event, NULL), CL_INVALID_CONTEXT);
    assert_success(clReleaseEvent(event));
    assert_success(clReleaseMemObject(buffer));
    assert_success(clReleaseContext(other));
}

static cl_int launch(const struct session *session, cl_kernel kernel, cl_uint dimensions, const size_t *global,
                     const size_t *local)
{
    return clEnqueueNDRangeKernel(session->queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL);
}

static void test_bad_launches_are_refused(void **state)
{
    struct session *session = *state;
    cl_kernel kernel =
        build_kernel(session, "kernel void k(global int *g, local int *l, int3 v) { *g = *l = v.x; }", "");
    const size_t ten[3] = {10, 10, 10}, huge[3] = {1 << 30, 1 << 30, 1 << 30};
    assert_refused(launch(session, kernel, 1, ten, NULL), CL_INVALID_KERNEL_ARGS);
    assert_refused(clSetKernelArg(kernel, 3, 4, ten), CL_INVALID_ARG_INDEX);
    assert_refused(clSetKernelArg(kernel, 2, 12, ten), CL_INVALID_ARG_SIZE);
    assert_refused(clSetKernelArg(kernel, 1, 8, ten), CL_INVALID_ARG_VALUE);
    assert_refused(clSetKernelArg(kernel, 0, sizeof(cl_mem), &session->queue), CL_INVALID_MEM_OBJECT);
    assert_success(clSetKernelArg(kernel, 0, sizeof(cl_mem), NULL));
    assert_success(clSetKernelArg(kernel, 1, SIZE_MAX, NULL));
    assert_success(clSetKernelArg(kernel, 2, 16, ten));
    assert_refused(launch(session, kernel, 4, ten, NULL), CL_INVALID_WORK_DIMENSION);
    assert_refused(launch(session, kernel, 1, ten, (size_t[]){3}), CL_INVALID_WORK_GROUP_SIZE);
    assert_refused(launch(session, kernel, 1, ten, (size_t[]){0}), CL_INVALID_WORK_GROUP_SIZE);
    assert_refused(launch(session, kernel, 2, huge, (size_t[]){1024, 1024}), CL_INVALID_WORK_GROUP_SIZE);
    assert_refused(launch(session, kernel, 1, huge, huge), CL_INVALID_WORK_ITEM_SIZE);
    assert_refused(launch(session, kernel, 3, huge, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
    assert_refused(launch(session, kernel, 1, ten, NULL), CL_OUT_OF_RESOURCES);
    assert_success(clReleaseKernel(kernel));
}

static void note_message(const char *message, const void *details, size_t detail_bytes, void *text)
{
    (void)details, (void)detail_bytes;
    strncpy(text, message, 255);
}

static void test_private_memory_that_cannot_fit_is_refused(void **state)
{
    struct session own = *(struct session *)*state, *session = &own;
    char message[256] = "";
    own.context = clCreateContext(NULL, 1, &own.device, note_message, message, NULL);
    own.queue = clCreateCommandQueue(own.context, own.device, 0, NULL);
    cl_kernel kernel = build_kernel(
        session, "kernel void k(global int *g) { int a[1 << 28]; a[g[0]] = 1; a[g[1]] = 2; g[2] = a[g[3]]; }", "");
    assert_success(clSetKernelArg(kernel, 0, sizeof(cl_mem), NULL));
    assert_refused(launch(session, kernel, 1, (size_t[]){64}, NULL), CL_OUT_OF_RESOURCES);
    assert_non_null(strstr(message, "private memory"));
    assert_success(clReleaseKernel(kernel));
    session_close((void **)&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_a_handle_of_the_wrong_type_is_refused),
        session_test(test_what_is_not_offered_is_refused),
        session_test(test_a_partition_must_fit_and_must_divide),
        session_test(test_sizes_that_wrap_around_are_refused),
        session_test(test_flags_and_mappings_are_enforced),
        session_test(test_objects_of_another_context_are_refused),
        session_test(test_bad_launches_are_refused),
        session_test(test_private_memory_that_cannot_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
