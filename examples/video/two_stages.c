/* A program that suits no single device. Its first stage does next to nothing with a great many bytes from the host,
 * which cost more to send to a GPU than to add up where they are. Its second does a great deal with a few. */
#include "host.h"

#include <stdio.h>
#include <stdlib.h>

EMBED(kernel_source, "two_stages.cl");

enum { SAMPLES = 4096, GROUP = 64, DEFAULT_STEPS = 100, DEFAULT_SENSORS = 16384, MOST = 1 << 20 };

static size_t read_count(const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MOST)
        fail("usage: two_stages [STEPS [SENSORS]], each from 1 to %d", MOST);
    return (size_t)count;
}

/* Stands for a capture card, which may have changed any of the samples. */
static void capture(cl_mem buffer, size_t sensors, size_t step)
{
    cl_int status;
    float *samples = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, sensors * SAMPLES * sizeof(float), 0,
                                        NULL, NULL, &status);
    check(status, "clEnqueueMapBuffer");
    for (size_t i = 0; i < SAMPLES; i++)
        samples[step % sensors * SAMPLES + i] += 0.25f;
    CHECK(clEnqueueUnmapMemObject(queue, buffer, samples, 0, NULL, NULL));
}

int main(int argc, char **argv)
{
    size_t steps = argc > 1 ? read_count(argc > 3 ? "" : argv[1]) : DEFAULT_STEPS;
    size_t sensors = argc > 2 ? read_count(argv[2]) : DEFAULT_SENSORS, sample_count = sensors * SAMPLES;
    float *samples = allocate(sample_count * sizeof(float)), *densities = allocate(sensors * sizeof(float));
    for (size_t i = 0; i < sample_count; i++)
        samples[i] = (float)(i / SAMPLES % 101 + i % 7) / 100;

    char options[128];
    snprintf(options, sizeof options, "-DSENSORS=%zu -DSAMPLES=%d -DGROUP=%d", sensors, SAMPLES, GROUP);
    open_device(kernel_source, options);
    cl_mem captured = new_buffer(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, sample_count * sizeof(float), samples);
    cl_mem levels = new_buffer(CL_MEM_READ_WRITE, sensors * sizeof(float), NULL);
    cl_mem result = new_buffer(CL_MEM_WRITE_ONLY, sensors * sizeof(float), NULL);
    cl_kernel average = new_kernel("average", (cl_mem[]){captured, levels, NULL});
    cl_kernel density = new_kernel("density", (cl_mem[]){levels, result, NULL});

    double began = seconds(), total = 0;
    for (size_t step = 0; step < steps; step++) {
        capture(captured, sensors, step);
        CHECK(clEnqueueNDRangeKernel(queue, average, 1, NULL, &(size_t){sensors * GROUP}, &(size_t){GROUP}, 0, NULL,
                                     NULL));
        CHECK(clEnqueueNDRangeKernel(queue, density, 1, NULL, &sensors, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, sensors * sizeof(float), densities, 0, NULL, NULL));
        for (size_t i = 0; i < sensors; i++)
            total += densities[i];
    }
    double spent = seconds() - began;
    printf("Mean density %.5f\n", total / (double)(steps * sensors));
    fprintf(stderr, "%zu steps on %s in %.3f s: %.2f ms each\n", steps, device_name(), spent,
            1e3 * spent / (double)steps);
    close_device();
    free(samples);
    free(densities);
    return EXIT_SUCCESS;
}
