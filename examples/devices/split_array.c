/* Splits one array over all devices of a platform. Each works on a sub-buffer, at the same time as the others.
 * Try it with WEFT_DEVICES=cuda,cpu. Without a GPU, WEFT_DEVICES=cpu,cpu gives two devices. */
#include "all_devices.h"

enum { COUNT = 1 << 20 };

static const char source[] = "kernel void collatz_steps(global uint *numbers)\n"
                             "{\n"
                             "    uint steps = 0;\n"
                             "    for (ulong n = numbers[get_global_id(0)]; n > 1; n = n % 2 ? 3 * n + 1 : n / 2)\n"
                             "        steps++;\n"
                             "    numbers[get_global_id(0)] = steps;\n"
                             "}\n";

static cl_uint numbers[COUNT];

/* A sub-buffer begins at a multiple of the devices' alignment, which they give in bits. */
static size_t share_of_each(const struct devices *all)
{
    size_t unit = 1;
    for (cl_uint i = 0; i < all->count; i++) {
        cl_uint bits;
        CHECK(clGetDeviceInfo(all->ids[i], CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL));
        unit = bits / 32 > unit ? bits / 32 : unit;
    }
    size_t parts = all->count > 1 ? all->count : 1;
    return (COUNT / unit + parts - 1) / parts * unit;
}

int main(void)
{
    static struct devices all;
    open_devices(&all, source);
    cl_kernel kernel = make_kernel(&all, "collatz_steps");
    for (cl_uint i = 0; i < COUNT; i++)
        numbers[i] = i;
    cl_mem whole = make_buffer(&all, sizeof numbers, numbers);

    cl_event events[MAX_DEVICES];
    cl_uint used = 0;
    for (size_t first = 0, share = share_of_each(&all); first < COUNT; first += share, used++) {
        size_t count = share < COUNT - first ? share : COUNT - first;
        cl_buffer_region region = {first * sizeof *numbers, count * sizeof *numbers};
        cl_int status;
        cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
        check(status, "clCreateSubBuffer");
        CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &part));
        CHECK(clEnqueueNDRangeKernel(all.queues[used], kernel, 1, NULL, &count, NULL, 0, NULL, &events[used]));
        clReleaseMemObject(part);
        printf("%s: %zu to %zu\n", all.names[used], first, first + count - 1);
    }

    /* One read gathers the parts from wherever they are. */
    CHECK(clEnqueueReadBuffer(all.queues[0], whole, CL_TRUE, 0, sizeof numbers, numbers, used, events, NULL));
    cl_uint longest = 0;
    for (cl_uint i = 0; i < COUNT; i++)
        longest = numbers[i] > numbers[longest] ? i : longest;
    printf("%u has the longest Collatz chain, %u steps\n", longest, numbers[longest]);

    while (used)
        clReleaseEvent(events[--used]);
    clReleaseMemObject(whole);
    clReleaseKernel(kernel);
    close_devices(&all);
    return EXIT_SUCCESS;
}
