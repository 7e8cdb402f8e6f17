/* Launches: their arguments and geometry, and the threads that run them. */
#include "support.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* More than it takes for the runtime to trust that a kernel is brief. */
enum { MANY_LAUNCHES = 50 };

static void launch(const struct session *session, cl_kernel kernel, size_t items)
{
    assert_success(clEnqueueNDRangeKernel(session->queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static cl_mem set_new_buffer(const struct session *session, cl_kernel kernel, size_t size)
{
    cl_mem buffer = new_buffer(session, size, NULL);
    assert_success(clEnqueueFillBuffer(session->queue, buffer, "", 1, 0, size, 0, NULL, NULL));
    assert_success(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    return buffer;
}

/* Releases both. */
static cl_int first_result(const struct session *session, cl_kernel kernel, cl_mem buffer)
{
    cl_int result;
    assert_success(clReleaseKernel(kernel));
    read_buffer(session, buffer, sizeof result, &result);
    assert_success(clReleaseMemObject(buffer));
    return result;
}

static void test_arguments_are_those_at_the_enqueue_or_the_clone(void **state)
{
    struct session *session = *state;
    cl_kernel kernel = build_kernel(session, "kernel void k(global int *n, char digit) { *n = 10 * *n + digit; }", "");
    cl_mem buffer = set_new_buffer(session, kernel, 4);
    cl_event gate = clCreateUserEvent(session->context, NULL);
    assert_success(clEnqueueBarrierWithWaitList(session->queue, 1, &gate, NULL));
    cl_kernel clone = NULL;
    for (cl_char digit = 1; digit <= 3; digit++) {
        assert_success(clSetKernelArg(kernel, 1, 1, &digit));
        launch(session, kernel, 1);
        clone = clone ? clone : clCloneKernel(kernel, NULL);
    }
    launch(session, clone, 1);
    assert_success(clReleaseKernel(clone));
    assert_success(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_success(clReleaseEvent(gate));
    assert_int_equal(first_result(session, kernel, buffer), 1231);
}

static void test_an_open_local_size_is_the_suggested_one_and_covers_the_range(void **state)
{
    struct session *session = *state;
    static const size_t shapes[][3] = {{1, 1, 1},       {97, 1, 1},   {10007, 1, 1},
                                       {1 << 16, 1, 1}, {3, 1000, 1}, {50, 33, 7}};
    const char *source = "kernel void k(global int *n) { atomic_inc(n);"
                         "  if (!get_global_id(0) && !get_global_id(1) && !get_global_id(2))"
                         "    for (int i = 0; i < 3; i++) n[1 + i] = get_local_size(i); }";
    clGetKernelSuggestedLocalWorkSizeKHR_fn suggest =
        clGetExtensionFunctionAddressForPlatform(session->platform, "clGetKernelSuggestedLocalWorkSizeKHR");
    for (int uniform = 0; uniform < 2; uniform++) {
        cl_kernel kernel = build_kernel(session, source, uniform ? "" : "-cl-std=CL3.0");
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
            cl_mem buffer = set_new_buffer(session, kernel, 16);
            size_t suggested[3];
            cl_int seen[4];
            assert_success(suggest(session->queue, kernel, 3, NULL, shapes[i], suggested));
            assert_success(clEnqueueNDRangeKernel(session->queue, kernel, 3, NULL, shapes[i], NULL, 0, NULL, NULL));
            read_buffer(session, buffer, sizeof seen, seen);
            assert_int_equal(seen[0], shapes[i][0] * shapes[i][1] * shapes[i][2]);
            for (int j = 0; j < 3; j++) {
                assert_int_equal(seen[1 + j], suggested[j]);
                assert_true(!uniform || shapes[i][j] % suggested[j] == 0);
            }
            assert_success(clReleaseMemObject(buffer));
        }
        assert_success(clReleaseKernel(kernel));
    }
}

static void test_the_rounding_mode_of_the_host_and_of_kernels_stay_apart(void **state)
{
    struct session *session = *state;
    cl_kernel kernel = build_kernel(session, "kernel void k(global int *n, float x) { *n += x + 0x1p-30f != x; }", "");
    cl_mem buffer = set_new_buffer(session, kernel, 4);
    assert_success(clSetKernelArg(kernel, 1, 4, &(float){1}));
    fesetround(FE_UPWARD);
    for (int i = 0; i < MANY_LAUNCHES; i++) {
        launch(session, kernel, 1);
        assert_success(clFinish(session->queue));
    }
    volatile float one = 1, sum = one + 0x1p-30f;
    fesetround(FE_TONEAREST);
    assert_true(sum > 1);
    assert_int_equal(first_result(session, kernel, buffer), 0);
}

static void *sum_large_arrays(void *argument)
{
    struct session *session = argument;
    cl_kernel kernel = build_kernel(session,
                                    "kernel void k(global int *n) { int a[1 << 18];"
                                    "  for (int i = 0; i < 1 << 18; i++) a[i] = i ^ n[1];"
                                    "  atomic_add(n, a[n[1] + 3]); }",
                                    "");
    cl_mem buffer = set_new_buffer(session, kernel, 8);
    launch(session, kernel, 40);
    return (void *)(intptr_t)first_result(session, kernel, buffer);
}

static void test_large_private_arrays_need_no_large_stack(void **state)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, sum_large_arrays, *state), 0);
    pthread_join(thread, &result);
    assert_int_equal((intptr_t)result, 120);
}

static void test_a_kernel_that_was_brief_may_wait_for_the_host(void **state)
{
    struct session *session = *state;
    cl_kernel kernel = build_kernel(session,
                                    "kernel void k(global atomic_int *flag) { while (!atomic_load_explicit("
                                    "  flag, memory_order_acquire, memory_scope_all_devices)); }",
                                    "-cl-std=CL3.0");
    atomic_int *flag = clSVMAlloc(session->context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0);
    *flag = 1;
    assert_success(clSetKernelArgSVMPointer(kernel, 0, flag));
    for (int i = 0; i < MANY_LAUNCHES; i++)
        launch(session, kernel, 1);
    assert_success(clFinish(session->queue));
    *flag = 0;
    launch(session, kernel, 1);
    *flag = 1;
    assert_success(clFinish(session->queue));
    clSVMFree(session->context, flag);
    assert_success(clReleaseKernel(kernel));
}

static void test_a_kernel_that_was_brief_and_turns_slow_runs_each_item_once(void **state)
{
    struct session *session = *state;
    /* As a float, the bound is not among the arguments that the runtime watches. */
    cl_kernel kernel =
        build_kernel(session,
                     "kernel void k(global int *n, float rounds) { volatile int i = 0; while (i < rounds) i++;"
                     "  if (rounds) atomic_add(n, get_global_id(0) + 1); }",
                     "");
    cl_mem buffer = set_new_buffer(session, kernel, 4);
    for (int i = 0; i <= MANY_LAUNCHES; i++) {
        assert_success(clSetKernelArg(kernel, 1, 4, &(cl_float){i == MANY_LAUNCHES ? 100000 : 0}));
        launch(session, kernel, 64);
        assert_success(clFinish(session->queue));
    }
    assert_int_equal(first_result(session, kernel, buffer), 64 * 65 / 2);
}

/* The map copies nothing, so it lets the test end the loop. */
static void test_a_larger_loop_bound_does_not_hold_up_the_enqueue(void **state)
{
    struct session *session = *state;
    cl_kernel kernel = build_kernel(session,
                                    "kernel void k(volatile global int *n, int rounds) { int i = 0;"
                                    "  while (i < rounds && !n[1]) i++; n[0] = i; }",
                                    "");
    cl_mem buffer = set_new_buffer(session, kernel, 8);
    atomic_int *words = clEnqueueMapBuffer(session->queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 8, 0, NULL, NULL, NULL);
    for (int i = 0; i <= MANY_LAUNCHES; i++) {
        assert_success(clFinish(session->queue));
        assert_success(clSetKernelArg(kernel, 1, 4, &(cl_int){i == MANY_LAUNCHES ? CL_INT_MAX : 1}));
        launch(session, kernel, 1);
    }
    words[1] = 1;
    assert_success(clEnqueueUnmapMemObject(session->queue, buffer, words, 0, NULL, NULL));
    assert_true(first_result(session, kernel, buffer) < CL_INT_MAX);
}

static long peak_address_space_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    assert_non_null(status);
    char line[256] = "";
    while (strncmp(line, "VmPeak:", strlen("VmPeak:")) != 0)
        assert_non_null(fgets(line, sizeof line, status));
    assert_int_equal(fclose(status), 0);
    return strtol(line + strlen("VmPeak:"), NULL, 10);
}

static void wait_for_flag(void *argument)
{
    while (!**(atomic_int **)argument)
        sched_yield();
}

static void test_launches_that_wait_for_a_thread_hold_no_printf_buffer(void **state)
{
    enum { LAUNCHES = 256 };
    struct session busy = *(struct session *)*state;
    const cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    if (clCreateSubDevices(busy.device, one, 1, &busy.device, NULL) == CL_INVALID_VALUE)
        skip();
    busy.queue = clCreateCommandQueue(busy.context, busy.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_kernel kernel = build_kernel(&busy, "kernel void k() { if (get_global_id(0)) printf(\"never\"); }", "");
    size_t buffer_bytes = 0;
    assert_success(clGetDeviceInfo(busy.device, CL_DEVICE_PRINTF_BUFFER_SIZE, sizeof(size_t), &buffer_bytes, NULL));
    atomic_int flag = 0, *place = &flag;
    assert_success(
        clEnqueueNativeKernel(busy.queue, wait_for_flag, &place, sizeof place, 0, NULL, NULL, 0, NULL, NULL));
    long before = peak_address_space_kib();
    for (int i = 0; i < LAUNCHES; i++)
        launch(&busy, kernel, 1);
    long growth = peak_address_space_kib() - before;
    flag = 1;
    assert_success(clFinish(busy.queue));
    assert_true(growth < (long)buffer_bytes / 1024 * LAUNCHES / 4);
    assert_success(clReleaseKernel(kernel));
    assert_success(clReleaseCommandQueue(busy.queue));
    assert_success(clReleaseDevice(busy.device));
}

static void test_each_program_has_its_own_code_and_variables(void **state)
{
    struct session *session = *state;
    const char *source = "global int total = START; global int *global place = &total;"
                         "kernel void k(global int *n) { *n = ++*place; }";
    cl_kernel kernels[] = {build_kernel(session, source, "-cl-std=CL3.0 -DSTART=10"),
                           build_kernel(session, source, "-cl-std=CL3.0 -DSTART=10"),
                           build_kernel(session, source, "-cl-std=CL3.0 -DSTART=20")};
    cl_mem buffers[3];
    for (int i = 0; i < 3; i++) {
        buffers[i] = set_new_buffer(session, kernels[i], 4);
        launch(session, kernels[i], 1);
    }
    launch(session, kernels[0], 1);
    for (int i = 0; i < 3; i++)
        assert_int_equal(first_result(session, kernels[i], buffers[i]), ((int[]){12, 11, 21})[i]);
}

static void note_cores(void *argument)
{
    sched_getaffinity(0, sizeof(cpu_set_t), *(cpu_set_t **)argument);
}

static void test_sub_devices_have_cores_of_their_own(void **state)
{
    struct session *session = *state;
    cl_device_id parts[2];
    cpu_set_t cores[2], common;
    sched_getaffinity(0, sizeof common, &common);
    const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    cl_uint units = 0;
    assert_success(clGetDeviceInfo(session->device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    if (units < 2 || units > (cl_uint)CPU_COUNT(&common))
        skip();
    assert_success(clCreateSubDevices(session->device, counts, 2, parts, NULL));
    cl_context context = clCreateContext(NULL, 2, parts, NULL, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        cl_command_queue queue = clCreateCommandQueue(context, parts[i], 0, NULL);
        cpu_set_t *place = &cores[i];
        assert_success(clReleaseDevice(parts[i]));
        assert_success(clEnqueueNativeKernel(queue, note_cores, &place, sizeof place, 0, NULL, NULL, 0, NULL, NULL));
        assert_success(clFinish(queue));
        assert_success(clReleaseCommandQueue(queue));
    }
    assert_success(clReleaseContext(context));
    CPU_AND(&common, &cores[0], &cores[1]);
    assert_int_equal(CPU_COUNT(&common), 0);
}

static void test_a_sub_device_has_what_was_built_for_its_parent(void **state)
{
    struct session part = *(struct session *)*state;
    cl_device_id devices[2] = {part.device};
    const cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    if (clCreateSubDevices(part.device, one, 1, &devices[1], NULL) == CL_INVALID_VALUE)
        skip();
    part.context = clCreateContext(NULL, 2, devices, NULL, NULL, NULL);
    part.queue = clCreateCommandQueue(part.context, devices[1], 0, NULL);
    const char *source = "kernel void k(global int *n) { *n = VALUE; }";
    cl_program program = clCreateProgramWithSource(part.context, 1, &source, NULL, NULL);
    for (int value = 1; value <= 2; value++) {
        cl_build_status status;
        assert_success(clBuildProgram(program, 1, devices, value == 1 ? "-DVALUE=1" : "-DVALUE=2", NULL, NULL));
        assert_success(
            clGetProgramBuildInfo(program, devices[1], CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL));
        assert_int_equal(status, CL_BUILD_SUCCESS);
        cl_kernel kernel = clCreateKernel(program, "k", NULL);
        cl_mem buffer = set_new_buffer(&part, kernel, 4);
        launch(&part, kernel, 1);
        assert_int_equal(first_result(&part, kernel, buffer), value);
    }
    assert_success(clReleaseProgram(program));
    assert_success(clReleaseDevice(devices[1]));
    session_close(&(void *){&part});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_arguments_are_those_at_the_enqueue_or_the_clone),
        session_test(test_an_open_local_size_is_the_suggested_one_and_covers_the_range),
        session_test(test_the_rounding_mode_of_the_host_and_of_kernels_stay_apart),
        session_test(test_large_private_arrays_need_no_large_stack),
        session_test(test_a_kernel_that_was_brief_may_wait_for_the_host),
        session_test(test_a_kernel_that_was_brief_and_turns_slow_runs_each_item_once),
        session_test(test_a_larger_loop_bound_does_not_hold_up_the_enqueue),
        session_test(test_launches_that_wait_for_a_thread_hold_no_printf_buffer),
        session_test(test_each_program_has_its_own_code_and_variables),
        session_test(test_sub_devices_have_cores_of_their_own),
        session_test(test_a_sub_device_has_what_was_built_for_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
