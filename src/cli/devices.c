/* `weft devices`. It calls the library through its dispatch table, so it needs no loader and no .icd file. */
#define CL_TARGET_OPENCL_VERSION 300
#include "cli/cli.h"

#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>

static void print_device(const cl_icd_dispatch *opencl, cl_uint number, cl_device_id device)
{
    char name[256] = "", version[256] = "";
    cl_device_type type = 0;
    cl_uint units = 0, floats = 0;
    cl_ulong memory = 0;
    opencl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof floats, &floats, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    const char *kind = type & CL_DEVICE_TYPE_CPU ? "cpu" : type & CL_DEVICE_TYPE_GPU ? "gpu" : "accelerator";
    printf("%u  %s  %s: %u compute unit%s, %u-bit vectors, %.1f GiB, %s\n", number, kind, name, units,
           units == 1 ? "" : "s", floats * 32, (double)memory / (1 << 30), version);
}

int list_devices(int count, char **arguments)
{
    (void)count, (void)arguments;
    cl_platform_id platform = NULL;
    if (clIcdGetPlatformIDsKHR(1, &platform, NULL) != CL_SUCCESS)
        return complain(STATUS_FAILURE, "the library offers no platform");
    const cl_icd_dispatch *opencl = *(const cl_icd_dispatch **)platform;
    cl_uint device_count = 0;
    if (opencl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &device_count) != CL_SUCCESS)
        return complain(STATUS_FAILURE, "there are no devices; see WEFT_DEVICES");
    cl_device_id *devices = calloc(device_count, sizeof *devices);
    if (!devices || opencl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, device_count, devices, NULL) != CL_SUCCESS) {
        free(devices);
        return complain(STATUS_FAILURE, "out of memory");
    }
    for (cl_uint i = 0; i < device_count; i++)
        print_device(opencl, i, devices[i]);
    free(devices);
    return STATUS_SUCCESS;
}
