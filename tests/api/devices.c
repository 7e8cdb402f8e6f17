/* Threads that share a context of the CPU and the test driver, which is too small for all their buffers. */
#include "support.h"

#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVICES = 2, THREADS = 4, BUFFERS = 3, SIZE = 300 << 10, ROUNDS = 150 };

static cl_device_id devices[DEVICES];
static cl_context context;

struct worker {
    unsigned seed;
    int faults;
    cl_command_queue queues[DEVICES];
    cl_mem buffers[BUFFERS];
    unsigned char model[BUFFERS][SIZE], found[SIZE];
    cl_event last;
};

/* Each command follows the one before, on whichever device. */
static void take_step(struct worker *worker)
{
    cl_command_queue queue = worker->queues[rand_r(&worker->seed) % DEVICES];
    int index = rand_r(&worker->seed) % BUFFERS, other = (index + 1) % BUFFERS;
    size_t offset = (size_t)rand_r(&worker->seed) % SIZE, size = 1 + (size_t)rand_r(&worker->seed) % (SIZE - offset);
    cl_mem *buffer = &worker->buffers[index];
    unsigned char *model = worker->model[index], value = (unsigned char)offset;
    cl_event before = worker->last, *after = &worker->last;
    switch (rand_r(&worker->seed) % 6) {
    case 0:
        worker->faults += clEnqueueFillBuffer(queue, *buffer, &value, 1, offset, size, 1, &before, after) != 0;
        memset(model + offset, value, size);
        break;
    case 1:
        worker->faults +=
            clEnqueueCopyBuffer(queue, worker->buffers[other], *buffer, 0, offset, size, 1, &before, after) != 0;
        memcpy(model + offset, worker->model[other], size);
        break;
    case 2:
        worker->faults +=
            clEnqueueReadBuffer(queue, *buffer, CL_TRUE, offset, size, worker->found, 1, &before, after) ||
            memcmp(worker->found, model + offset, size) != 0;
        break;
    case 3:
        /* Another thread may be evicting it just now. */
        clReleaseMemObject(*buffer);
        *buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, model, NULL);
        return;
    default:
        worker->faults += clEnqueueMigrateMemObjects(queue, 1, buffer, 0, 1, &before, after) != 0;
    }
    if (worker->last != before)
        clReleaseEvent(before);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0; i < DEVICES; i++)
        worker->queues[i] = clCreateCommandQueueWithProperties(context, devices[i], NULL, NULL);
    for (int i = 0; i < BUFFERS; i++)
        worker->buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, worker->model[i], NULL);
    worker->faults += clEnqueueMarkerWithWaitList(worker->queues[0], 0, NULL, &worker->last) != 0;
    for (int round = 0; round < ROUNDS && !worker->faults; round++)
        take_step(worker);
    worker->faults += clWaitForEvents(1, &worker->last) || clReleaseEvent(worker->last);
    for (int i = 0; i < BUFFERS; i++)
        worker->faults += clReleaseMemObject(worker->buffers[i]) != 0;
    for (int i = 0; i < DEVICES; i++)
        worker->faults += clFinish(worker->queues[i]) || clReleaseCommandQueue(worker->queues[i]);
    return NULL;
}

static void test_threads_evict_one_another_s_buffers_and_lose_no_byte(void **state)
{
    (void)state;
    cl_platform_id platform;
    cl_uint count;
    cl_int status;
    assert_success(clGetPlatformIDs(1, &platform, NULL));
    assert_success(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICES, devices, &count));
    assert_int_equal(count, DEVICES);
    context = clCreateContext(NULL, DEVICES, devices, NULL, NULL, &status);
    assert_success(status);
    static struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i].seed = i;
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(workers[i].faults, 0);
    assert_success(clReleaseContext(context));
}

int main(void)
{
    static char program[PATH_MAX], setting[2 * PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return EXIT_FAILURE;
    const char *tree = dirname(dirname(dirname(program)));
    (void)snprintf(setting, sizeof setting, "cpu,bridge:%s/lib/liboffline.so", tree);
    setenv("WEFT_DEVICES", setting, 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_threads_evict_one_another_s_buffers_and_lose_no_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
