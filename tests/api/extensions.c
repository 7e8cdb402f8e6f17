/* Command buffers, unified shared memory and device addresses. */
#include "api/command_buffer.h"
#include "support.h"

#include <pthread.h>

/* Declares `function` as the extension function `name`, with the type of `model`. */
#define LOOK_UP(function, name, model) \
    __typeof__(&model) function = clGetExtensionFunctionAddressForPlatform(session->platform, #name); \
    assert_non_null(function)
#define EXTENSION(function, name) LOOK_UP(function, name, name)

static const char doubling[] = "kernel void k(global int *n) { n[get_global_id(0)] *= 2; }";
static const size_t items = 1000;

static void test_a_command_buffer_replays_in_order_or_fails_as_a_whole(void **state)
{
    struct session *session = *state;
    EXTENSION(create, clCreateCommandBufferKHR);
    EXTENSION(finalize, clFinalizeCommandBufferKHR);
    EXTENSION(enqueue, clEnqueueCommandBufferKHR);
    EXTENSION(release, clReleaseCommandBufferKHR);
    LOOK_UP(add_launch, clCommandNDRangeKernelKHR, record_launch);
    LOOK_UP(add_fill, clCommandFillBufferKHR, record_fill_buffer);
    cl_command_queue queue =
        clCreateCommandQueue(session->context, session->device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_int values[1000] = {1};
    cl_mem buffer = new_buffer(session, sizeof values, values);
    cl_kernel kernel = build_kernel(session, doubling, "");
    assert_success(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

    cl_command_buffer_khr commands = create(1, &queue, NULL, NULL);
    cl_sync_point_khr filled, unknown = 99;
    assert_success(add_fill(commands, NULL, NULL, buffer, &(cl_int){21}, 4, 4, 4, 0, NULL, &filled, NULL));
    assert_int_equal(add_launch(commands, NULL, NULL, kernel, 1, NULL, &items, NULL, 1, &unknown, NULL, NULL),
                     CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
    assert_success(add_launch(commands, NULL, NULL, kernel, 1, NULL, &items, NULL, 1, &filled, NULL, NULL));
    assert_success(clReleaseKernel(kernel));
    assert_int_equal(enqueue(0, NULL, commands, 0, NULL, NULL), CL_INVALID_OPERATION);
    assert_success(finalize(commands));

    cl_event events[4] = {clCreateUserEvent(session->context, NULL)};
    assert_success(enqueue(0, NULL, commands, 1, &events[0], &events[1]));
    assert_success(enqueue(0, NULL, commands, 0, NULL, &events[2]));
    assert_success(enqueue(0, NULL, commands, 1, &events[2], &events[3]));
    assert_success(release(commands));
    assert_success(clWaitForEvents(1, &events[3]));
    assert_success(clSetUserEventStatus(events[0], -1));
    assert_int_equal(clWaitForEvents(1, &events[1]), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    read_buffer(session, buffer, sizeof values, values);
    assert_true(values[0] == 4 && values[1] == 42);
    for (int i = 0; i < 4; i++)
        assert_success(clReleaseEvent(events[i]));
    assert_success(clReleaseMemObject(buffer));
    assert_success(clReleaseCommandQueue(queue));
}

static void *open_gate(void *gate)
{
    clSetUserEventStatus(gate, CL_COMPLETE);
    return NULL;
}

static void test_unified_memory_is_known_by_any_address_and_freed_after_its_users(void **state)
{
    struct session *session = *state;
    EXTENSION(allocate, clDeviceMemAllocINTEL);
    EXTENSION(query, clGetMemAllocInfoINTEL);
    EXTENSION(fill, clEnqueueMemFillINTEL);
    EXTENSION(copy, clEnqueueMemcpyINTEL);
    EXTENSION(set_argument, clSetKernelArgMemPointerINTEL);
    EXTENSION(blocking_free, clMemBlockingFreeINTEL);
    cl_int result = 0, *values = allocate(session->context, session->device, NULL, 4 * items, 4096, NULL);
    void *base = NULL;
    assert_int_equal((uintptr_t)values % 4096, 0);
    assert_success(query(session->context, values + items - 1, CL_MEM_ALLOC_BASE_PTR_INTEL, sizeof base, &base, NULL));
    assert_ptr_equal(base, values);
    assert_success(query(session->context, values + items, CL_MEM_ALLOC_BASE_PTR_INTEL, sizeof base, &base, NULL));
    assert_null(base);
    assert_int_equal(blocking_free(session->context, values + 1), CL_INVALID_VALUE);
    assert_int_equal(fill(session->queue, values + 1, &result, 4, 4 * items, 0, NULL, NULL), CL_INVALID_VALUE);

    cl_kernel kernel = build_kernel(session, doubling, "");
    cl_event gate = clCreateUserEvent(session->context, NULL);
    assert_success(set_argument(kernel, 0, values));
    assert_success(fill(session->queue, values, &(cl_int){21}, 4, 4 * items, 1, &gate, NULL));
    assert_success(clEnqueueNDRangeKernel(session->queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    assert_success(copy(session->queue, CL_FALSE, &result, values + items - 1, 4, 0, NULL, NULL));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, open_gate, gate), 0);
    assert_success(blocking_free(session->context, values));
    assert_int_equal(result, 42);
    pthread_join(thread, NULL);
    assert_success(clReleaseEvent(gate));
    assert_success(clReleaseKernel(kernel));
}

static void test_a_blocking_free_waits_for_each_user_out_of_order_and_for_nothing_else(void **state)
{
    enum { COUNT = 20000 };
    static cl_int results[COUNT];
    struct session *session = *state;
    EXTENSION(allocate, clHostMemAllocINTEL);
    EXTENSION(copy, clEnqueueMemcpyINTEL);
    EXTENSION(blocking_free, clMemBlockingFreeINTEL);
    cl_command_queue queue =
        clCreateCommandQueue(session->context, session->device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_event early = clCreateUserEvent(session->context, NULL), late = clCreateUserEvent(session->context, NULL);
    cl_int *value = allocate(session->context, NULL, sizeof *value, 0, NULL);
    *value = 42;
    for (int i = 0; i < COUNT; i++) {
        assert_success(copy(queue, CL_FALSE, &results[i], value, sizeof *value, 1, &early, NULL));
        assert_success(clEnqueueMarkerWithWaitList(queue, 1, &late, NULL));
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, open_gate, early), 0);
    assert_success(blocking_free(session->context, value));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(results[i], 42);
    pthread_join(thread, NULL);
    open_gate(late);
    assert_success(clFinish(queue));
    assert_success(clReleaseEvent(early));
    assert_success(clReleaseEvent(late));
    assert_success(clReleaseCommandQueue(queue));
}

static void test_a_device_address_may_point_into_a_buffer(void **state)
{
    struct session *session = *state;
    EXTENSION(set_address, clSetKernelArgDevicePointerEXT);
    cl_int values[] = {3, 4};
    const cl_mem_properties properties[] = {CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE, 0};
    cl_mem buffer = clCreateBufferWithProperties(session->context, properties, CL_MEM_COPY_HOST_PTR, 8, values, NULL);
    cl_ulong address = 0;
    assert_success(clGetMemObjectInfo(buffer, CL_MEM_DEVICE_ADDRESS_EXT, sizeof address, &address, NULL));
    cl_kernel kernel = build_kernel(session, doubling, "");
    assert_success(set_address(kernel, 0, address + 4));
    assert_success(clEnqueueTask(session->queue, kernel, 0, NULL, NULL));
    read_buffer(session, buffer, sizeof values, values);
    assert_true(values[0] == 3 && values[1] == 8);
    assert_success(clReleaseKernel(kernel));
    assert_success(clReleaseMemObject(buffer));
}

static void free_and_count(cl_command_queue queue, cl_uint count, void *pointers[], void *freed)
{
    cl_context context = NULL;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    for (cl_uint i = 0; i < count; i++, ++*(int *)freed)
        clSVMFree(context, pointers[i]);
}

static void test_an_enqueued_free_follows_the_commands_before_it(void **state)
{
    struct session *session = *state;
    enum { SIZE = 4 << 20 };
    void *pointers[] = {clSVMAlloc(session->context, 0, SIZE, 0), clSVMAlloc(session->context, 0, SIZE, 0)};
    char last = 0;
    int freed = 0;
    assert_success(clEnqueueSVMMemFill(session->queue, pointers[0], "x", 1, SIZE, 0, NULL, NULL));
    assert_success(clEnqueueSVMMemcpy(session->queue, CL_FALSE, pointers[1], pointers[0], SIZE, 0, NULL, NULL));
    assert_success(
        clEnqueueSVMMemcpy(session->queue, CL_FALSE, &last, (char *)pointers[1] + SIZE - 1, 1, 0, NULL, NULL));
    assert_success(clEnqueueSVMFree(session->queue, 2, pointers, free_and_count, &freed, 0, NULL, NULL));
    assert_success(clFinish(session->queue));
    assert_true(last == 'x' && freed == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_a_command_buffer_replays_in_order_or_fails_as_a_whole),
        session_test(test_unified_memory_is_known_by_any_address_and_freed_after_its_users),
        session_test(test_a_blocking_free_waits_for_each_user_out_of_order_and_for_nothing_else),
        session_test(test_a_device_address_may_point_into_a_buffer),
        session_test(test_an_enqueued_free_follows_the_commands_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
