/* The device that the fuzzers of the runtime use. */
#pragma once

#include "core/opencl.h"
#include "input.h"

static inline cl_device_id find_cpu(void)
{
    setenv("WEFT_DEVICES", "cpu", 1);
    setenv("WEFT_CPU_THREADS", "1", 1);
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    require(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    return device;
}
