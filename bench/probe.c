/* Measures what an OpenCL runtime costs apart from kernel code, on the first device of the first
 * platform. Prints one "name value" line per figure; lower is better for all. Run by overheads.py. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "probe.c:%d: failed: %s\n", __LINE__, #condition); \
            exit(1); \
        } \
    } while (0)
#define CHECK(call) REQUIRE((call) == CL_SUCCESS)

enum { ITEMS = 1024, ROUND_TRIPS = 1001, STREAM = 20000, CHAIN = 1000, TRANSFER_BYTES = 64 << 20 };

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_mem counters;
static int launches;

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, ascending);
    return samples[count / 2];
}

static void launch(cl_kernel kernel, size_t global, size_t local)
{
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, local ? &local : NULL, 0, NULL, NULL));
    launches++;
}

/* Builds and runs a counting kernel. The salt goes into the code, so a new salt misses every cache. */
static cl_kernel build_and_run(int salt)
{
    char text[256];
    snprintf(text, sizeof text,
             "kernel void count(global int *c) { size_t i = get_global_id(0); c[i] += c[i] == -%d ? 2 : 1; }", salt);
    const char *source = text;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "count", NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof counters, &counters));
    launch(kernel, ITEMS, 0);
    CHECK(clFinish(queue));
    return kernel;
}

static void verify_counters(void)
{
    int first;
    CHECK(clEnqueueReadBuffer(queue, counters, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    REQUIRE(first == launches);
}

static void measure_builds(cl_kernel kernel, int salt)
{
    double samples[5];
    for (int i = 0; i < 5; i++) {
        double start = now();
        build_and_run(salt + 1 + i);
        samples[i] = now() - start;
    }
    printf("next_build_ms %g\n", median(samples, 5) * 1e3);
    for (int i = 0; i < 5; i++) {
        double start = now();
        launch(kernel, (24 + 8 * (size_t)i) * 4, 24 + 8 * (size_t)i);
        CHECK(clFinish(queue));
        samples[i] = now() - start;
    }
    printf("new_local_size_us %g\n", median(samples, 5) * 1e6);
}

static void measure_launches(cl_kernel kernel)
{
    double samples[ROUND_TRIPS];
    for (int i = 0; i < ROUND_TRIPS; i++) {
        double start = now();
        launch(kernel, ITEMS, 0);
        CHECK(clFinish(queue));
        samples[i] = now() - start;
    }
    printf("launch_and_wait_us %g\n", median(samples, ROUND_TRIPS) * 1e6);
    for (int i = 0; i < ROUND_TRIPS; i++) {
        double start = now();
        launch(kernel, ITEMS, 0);
        verify_counters();
        samples[i] = now() - start;
    }
    printf("launch_and_read_us %g\n", median(samples, ROUND_TRIPS) * 1e6);
    double start = now();
    for (int i = 0; i < STREAM; i++)
        launch(kernel, ITEMS, 0);
    CHECK(clFinish(queue));
    printf("streamed_launch_us %g\n", (now() - start) / STREAM * 1e6);
}

static void measure_chains(cl_kernel kernel)
{
    double samples[15];
    for (int i = 0; i < 15; i++) {
        double start = now();
        for (int j = 0; j < CHAIN; j++)
            launch(kernel, ITEMS, 0);
        verify_counters();
        samples[i] = now() - start;
    }
    printf("chain_and_read_ms %g\n", median(samples, 15) * 1e3);
}

static void measure_transfers(void)
{
    unsigned *sent = malloc(TRANSFER_BYTES), *received = malloc(TRANSFER_BYTES), state = 1;
    REQUIRE(sent && received);
    for (size_t i = 0; i < TRANSFER_BYTES / sizeof *sent; i++)
        sent[i] = state = state * 1664525u + 1013904223u;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, TRANSFER_BYTES, NULL, NULL);
    double writes[5], reads[5];
    for (int i = 0; i < 5; i++) {
        sent[i] ^= 1;
        double start = now();
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, TRANSFER_BYTES, sent, 0, NULL, NULL));
        CHECK(clFinish(queue));
        writes[i] = now() - start;
        /* Changed on the device, so that no copy kept on the host can answer the read. */
        CHECK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 4096, 4096, 0, NULL, NULL));
        CHECK(clFinish(queue));
        memcpy((char *)sent + 4096, sent, 4096);
        start = now();
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, TRANSFER_BYTES, received, 0, NULL, NULL));
        reads[i] = now() - start;
        REQUIRE(memcmp(sent, received, TRANSFER_BYTES) == 0);
    }
    printf("write_64MiB_ms %g\nread_64MiB_ms %g\n", median(writes, 5) * 1e3, median(reads, 5) * 1e3);
}

static void print_peak_memory(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status);
    char line[256];
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("cached_start_MiB %g\n", strtod(line + 6, NULL) / 1024);
    fclose(status);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && "usage: probe cold|cached|chain SALT");
    double start = now();
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    int zeros[ITEMS] = {0}, salt = (int)strtol(argv[2], NULL, 10);
    counters = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    cl_kernel kernel = build_and_run(salt);
    verify_counters();
    printf("%s_start_ms %g\n", argv[1], (now() - start) * 1e3);

    if (strcmp(argv[1], "cached") == 0) {
        print_peak_memory();
        return 0;
    }
    if (strcmp(argv[1], "chain") == 0) {
        measure_chains(kernel);
        return 0;
    }
    measure_builds(kernel, salt);
    measure_launches(kernel);
    measure_transfers();
    verify_counters();
    return 0;
}
