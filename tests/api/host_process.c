/* Processes that end, unload the library or fork at a bad moment. Each host is a child of a parent that never calls
 * OpenCL. */
#include "support.h"

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OWN_STATUS = 42, SECONDS_UNTIL_HUNG = 120, ITEMS = 4096, LAUNCHES = 100, FORKS = 8 };

static const char counting[] = "kernel void k(global int *n) {"
                               "    for (volatile int i = 0; i < 200; i++) continue;"
                               "    n[get_global_id(0)]++;"
                               "}";

/* The hosts do without the loader, which would keep the library loaded. */
static void *library;
static const cl_icd_dispatch *call;
static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;
static cl_kernel kernel;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void load_library(void)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/weft.icd", getenv("OCL_ICD_VENDORS"));
    FILE *file = fopen(path, "re");
    require(file && fgets(path, sizeof path, file) && fclose(file) == 0);
    path[strcspn(path, "\n")] = 0;
    require((library = dlopen(path, RTLD_NOW)));
    cl_platform_id platform = NULL;
    require(((clIcdGetPlatformIDsKHR_fn)dlsym(library, "clIcdGetPlatformIDsKHR"))(1, &platform, NULL) == CL_SUCCESS);
    call = *(const cl_icd_dispatch **)platform;
}

static cl_program build(const char *options)
{
    cl_program program = call->clCreateProgramWithSource(context, 1, &(const char *){counting}, NULL, NULL);
    require(call->clBuildProgram(program, 0, NULL, options, NULL, NULL) == CL_SUCCESS);
    return program;
}

static void set_up(void)
{
    static cl_int zeros[ITEMS];
    cl_device_id device = NULL;
    context = call->clCreateContextFromType(NULL, CL_DEVICE_TYPE_CPU, NULL, NULL, NULL);
    require(call->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL) == CL_SUCCESS);
    queue = call->clCreateCommandQueue(context, device, 0, NULL);
    buffer = call->clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    cl_program program = build(NULL);
    kernel = call->clCreateKernel(program, "k", NULL);
    require(call->clSetKernelArg(kernel, 0, sizeof buffer, &buffer) == CL_SUCCESS);
    call->clReleaseProgram(program);
}

/* They run long enough for a hot version to be compiled meanwhile. `notify` follows the one in the middle. */
static void start_launches(void (*notify)(cl_event, cl_int, void *))
{
    for (int i = 0; i < LAUNCHES; i++) {
        cl_event event = NULL;
        require(call->clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, &event) == 0);
        if (notify && i == LAUNCHES / 2)
            require(call->clSetEventCallback(event, CL_COMPLETE, notify, NULL) == CL_SUCCESS);
        call->clReleaseEvent(event);
    }
}

static void check_count(cl_int expected)
{
    cl_int count = 0;
    require(call->clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL) == CL_SUCCESS);
    require(count == expected);
}

static void assert_ends_by_itself(void (*host)(void))
{
    (void)fflush(NULL);
    pid_t child = fork();
    if (!child) {
        /* cmocka would catch these. */
        static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
            (void)signal(faults[i], SIG_DFL);
        alarm(SECONDS_UNTIL_HUNG);
        load_library();
        host();
        exit(OWN_STATUS);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, W_EXITCODE(OWN_STATUS, 0));
}

#define HOST_TEST(name) \
    static void name(void); \
    static void test_##name(void **state) \
    { \
        (void)state; \
        assert_ends_by_itself(name); \
    } \
    static void name(void)

static void *keep_building(void *count)
{
    for (char options[64];; ++*(atomic_int *)count) {
        (void)snprintf(options, sizeof options, "-DUNSEEN=%d_%d", (int)getpid(), (int)*(atomic_int *)count);
        call->clReleaseProgram(build(options));
    }
    return NULL;
}

HOST_TEST(exit_during_builds_and_launches)
{
    static atomic_int builds;
    pthread_t thread;
    set_up();
    require(pthread_create(&thread, NULL, keep_building, &builds) == 0 && pthread_detach(thread) == 0);
    while (!builds)
        usleep(1000);
    start_launches(NULL);
}

static void exit_now(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)unused;
    exit(status == CL_COMPLETE ? OWN_STATUS : EXIT_FAILURE);
}

HOST_TEST(exit_from_a_callback)
{
    set_up();
    start_launches(exit_now);
    for (;;)
        pause();
}

static void finish_at_exit(void)
{
    start_launches(NULL);
    check_count(2 * LAUNCHES);
    call->clReleaseProgram(build("-DAT_EXIT"));
}

HOST_TEST(exit_handler_that_uses_opencl)
{
    set_up();
    require(atexit(finish_at_exit) == 0);
    start_launches(NULL);
}

static atomic_bool has_been_notified;

static void note(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)unused;
    has_been_notified = status == CL_COMPLETE;
}

HOST_TEST(dlclose_with_work_in_flight)
{
    set_up();
    cl_event gate = call->clCreateUserEvent(context, NULL);
    require(call->clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL) == CL_SUCCESS);
    start_launches(note);
    require(call->clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS && call->clReleaseEvent(gate) == CL_SUCCESS);
    require(dlclose(library) == 0);
    while (!has_been_notified)
        usleep(1000);
    load_library();
    check_count(LAUNCHES);
}

static void *start_and_keep_working(void *rounds)
{
    static atomic_int builds;
    pthread_t builder;
    set_up();
    require(pthread_create(&builder, NULL, keep_building, &builds) == 0);
    for (;;) {
        start_launches(NULL);
        check_count(LAUNCHES * (*(atomic_int *)rounds + 1));
        ++*(atomic_int *)rounds;
    }
    return NULL;
}

static void compute_in_child(void)
{
    pid_t child = fork();
    if (!child) {
        alarm(SECONDS_UNTIL_HUNG);
        cl_uint devices = 0;
        require(call->clGetDeviceIDs(NULL, CL_DEVICE_TYPE_CPU, 0, NULL, &devices) == CL_SUCCESS && devices == 1);
        set_up();
        start_launches(NULL);
        check_count(LAUNCHES);
        exit(OWN_STATUS);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == W_EXITCODE(OWN_STATUS, 0));
}

static void fork_beside_busy_threads(void)
{
    static atomic_int rounds;
    pthread_t thread;
    require(pthread_create(&thread, NULL, start_and_keep_working, &rounds) == 0);
    for (int i = 0; i < FORKS; i++)
        compute_in_child();
    for (int seen = rounds; rounds == seen;)
        usleep(1000);
}

static void test_fork_while_other_threads_start_the_runtime_build_and_launch(void **state)
{
    (void)state;
    /* A child would inherit the locks of the sanitizer's own allocator. */
    if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace"))
        skip();
    assert_ends_by_itself(fork_beside_busy_threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_exit_during_builds_and_launches),
        cmocka_unit_test(test_exit_from_a_callback),
        cmocka_unit_test(test_exit_handler_that_uses_opencl),
        cmocka_unit_test(test_dlclose_with_work_in_flight),
        cmocka_unit_test(test_fork_while_other_threads_start_the_runtime_build_and_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
