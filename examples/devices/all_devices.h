/* One context with all devices of the first platform, a queue for each, and a program built for all. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEVICES = 64 };

struct devices {
    cl_uint count;
    cl_device_id ids[MAX_DEVICES];
    char names[MAX_DEVICES][256];
    cl_command_queue queues[MAX_DEVICES];
    cl_context context;
    cl_program program;
};

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: OpenCL error %d\n", what, status);
        exit(EXIT_FAILURE);
    }
}
#define CHECK(call) check(call, #call)

static void open_devices(struct devices *all, const char *source)
{
    cl_platform_id platform;
    cl_int status;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, all->ids, &all->count));
    all->count = all->count < MAX_DEVICES ? all->count : MAX_DEVICES;
    all->context = clCreateContext(NULL, all->count, all->ids, NULL, NULL, &status);
    check(status, "clCreateContext");
    for (cl_uint i = 0; i < all->count; i++) {
        CHECK(clGetDeviceInfo(all->ids[i], CL_DEVICE_NAME, sizeof all->names[i], all->names[i], NULL));
        all->queues[i] = clCreateCommandQueueWithProperties(all->context, all->ids[i], NULL, &status);
        check(status, "clCreateCommandQueueWithProperties");
    }
    all->program = clCreateProgramWithSource(all->context, 1, &source, NULL, &status);
    check(status, "clCreateProgramWithSource");
    CHECK(clBuildProgram(all->program, 0, NULL, "", NULL, NULL));
}

static cl_kernel make_kernel(const struct devices *all, const char *name)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(all->program, name, &status);
    check(status, name);
    return kernel;
}

/* `contents` may be NULL. */
static cl_mem make_buffer(const struct devices *all, size_t size, void *contents)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(all->context, contents ? CL_MEM_COPY_HOST_PTR : 0, size, contents, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

static void close_devices(struct devices *all)
{
    for (cl_uint i = 0; i < all->count; i++)
        clReleaseCommandQueue(all->queues[i]);
    clReleaseProgram(all->program);
    clReleaseContext(all->context);
}
