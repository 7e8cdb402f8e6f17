/* See host.h. */
#include "host.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_OBJECTS = 32 };

cl_command_queue queue;
static cl_device_id device;
static cl_context context;
static cl_program program;
static cl_mem made_buffers[MAX_OBJECTS];
static cl_kernel made_kernels[MAX_OBJECTS];
static int buffer_count, kernel_count;

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS)
        fail("OpenCL error %d in %s", status, what);
}

void *allocate(size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, 4096, bytes) != 0)
        fail("out of memory");
    return memory;
}

double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void open_device(const char *source, const char *options)
{
    cl_platform_id platform;
    cl_int status;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        fail("there is no OpenCL device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "clCreateCommandQueueWithProperties");
    program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "clCreateProgramWithSource");
    status = clBuildProgram(program, 1, &device, options, NULL, NULL);
    static char log[1 << 16];
    if (status && clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL) == CL_SUCCESS)
        fputs(log, stderr);
    check(status, "clBuildProgram");
}

const char *device_name(void)
{
    static char name[1024];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    return name;
}

cl_mem new_buffer(cl_mem_flags flags, size_t bytes, void *host)
{
    cl_int status = CL_OUT_OF_RESOURCES;
    cl_mem buffer = buffer_count < MAX_OBJECTS ? clCreateBuffer(context, flags, bytes, host, &status) : NULL;
    check(status, "clCreateBuffer");
    return made_buffers[buffer_count++] = buffer;
}

cl_mem new_zeroed_buffer(size_t bytes)
{
    cl_mem buffer = new_buffer(CL_MEM_READ_WRITE, bytes, NULL);
    CHECK(clEnqueueFillBuffer(queue, buffer, &(char){0}, 1, 0, bytes, 0, NULL, NULL));
    return buffer;
}

cl_kernel new_kernel(const char *name, const cl_mem *buffers)
{
    cl_int status = CL_OUT_OF_RESOURCES;
    cl_kernel kernel = kernel_count < MAX_OBJECTS ? clCreateKernel(program, name, &status) : NULL;
    check(status, name);
    for (cl_uint i = 0; buffers[i]; i++)
        CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    return made_kernels[kernel_count++] = kernel;
}

void close_device(void)
{
    CHECK(clFinish(queue));
    while (kernel_count)
        CHECK(clReleaseKernel(made_kernels[--kernel_count]));
    while (buffer_count)
        CHECK(clReleaseMemObject(made_buffers[--buffer_count]));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}
