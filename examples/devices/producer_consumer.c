/* One device makes batches of numbers while another sums them. No command copies a batch: it follows the kernels.
 * Try it with WEFT_DEVICES=cuda,cpu. Without a GPU, WEFT_DEVICES=cpu,cpu gives two devices. */
#include "all_devices.h"

enum { BATCHES = 64, SIZE = 1 << 14 };

static const char source[] = "kernel void produce(global uint *batch, uint first)\n"
                             "{\n"
                             "    uint n = first + get_global_id(0);\n"
                             "    batch[get_global_id(0)] = popcount(n * n);\n"
                             "}\n"
                             "kernel void consume(global uint *totals, global const uint *batch)\n"
                             "{\n"
                             "    totals[get_global_id(0)] += batch[get_global_id(0)];\n"
                             "}\n";

static cl_uint sums[SIZE];

/* Takes over `after`, which may be NULL, and returns the launch's event. */
static cl_event launch(cl_command_queue queue, cl_kernel kernel, cl_event after)
{
    const size_t size = SIZE;
    cl_event event;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, after != NULL, after ? &after : NULL, &event));
    if (after)
        clReleaseEvent(after);
    return event;
}

int main(void)
{
    static struct devices all;
    open_devices(&all, source);
    cl_command_queue making = all.queues[0], summing = all.queues[all.count - 1];
    printf("From %s to %s\n", all.names[0], all.names[all.count - 1]);
    cl_kernel produce = make_kernel(&all, "produce"), consume = make_kernel(&all, "consume");
    cl_mem totals = make_buffer(&all, sizeof sums, sums);
    cl_mem batches[2] = {make_buffer(&all, sizeof sums, NULL), make_buffer(&all, sizeof sums, NULL)};
    CHECK(clSetKernelArg(consume, 0, sizeof(cl_mem), &totals));

    /* While one buffer is summed, the other is filled. */
    cl_event consumed[2] = {NULL, NULL};
    for (cl_uint number = 0; number < BATCHES; number++) {
        cl_uint turn = number % 2, first = number * SIZE;
        CHECK(clSetKernelArg(produce, 0, sizeof(cl_mem), &batches[turn]));
        CHECK(clSetKernelArg(produce, 1, sizeof first, &first));
        CHECK(clSetKernelArg(consume, 1, sizeof(cl_mem), &batches[turn]));
        consumed[turn] = launch(summing, consume, launch(making, produce, consumed[turn]));
    }

    CHECK(clEnqueueReadBuffer(summing, totals, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL));
    unsigned long ones = 0;
    for (int i = 0; i < SIZE; i++)
        ones += sums[i];
    printf("The low words of the first %d squares have %lu ones\n", BATCHES * SIZE, ones);

    for (int turn = 0; turn < 2; turn++) {
        clReleaseEvent(consumed[turn]);
        clReleaseMemObject(batches[turn]);
    }
    clReleaseMemObject(totals);
    clReleaseKernel(produce);
    clReleaseKernel(consume);
    close_devices(&all);
    return EXIT_SUCCESS;
}
