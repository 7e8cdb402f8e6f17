/* `weft devices`. */
#include "cli/cli.h"
#include "cli/opencl.h"
#include "formats/tools_extension.h"

#include <stdio.h>
#include <stdlib.h>

static void print_device(const cl_icd_dispatch *opencl, cl_uint number, cl_device_id device)
{
    char name[256] = "", version[256] = "", server[512] = "";
    cl_device_type type = 0;
    cl_uint units = 0, floats = 0;
    cl_ulong memory = 0;
    opencl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof floats, &floats, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    opencl->clGetDeviceInfo(device, CL_DEVICE_SERVER_WEFT, sizeof server, server, NULL);
    const char *kind = type & CL_DEVICE_TYPE_CPU ? "cpu" : type & CL_DEVICE_TYPE_GPU ? "gpu" : "accelerator";
    printf("%u  %s  %s%s%s: %u compute unit%s, %u-bit vectors, %.1f GiB, %s\n", number, kind, name,
           *server ? " at " : "", server, units, units == 1 ? "" : "s", floats * 32, (double)memory / (1 << 30),
           version);
}

static int list_devices(const struct invocation *invocation)
{
    (void)invocation;
    struct platform platform;
    int status = open_platform(&platform);
    if (status != STATUS_SUCCESS)
        return status;
    for (cl_uint i = 0; i < platform.device_count; i++)
        print_device(platform.opencl, i, platform.devices[i]);
    free(platform.devices);
    return STATUS_SUCCESS;
}

const struct subcommand devices_command = {
    .name = "devices",
    .summary = "list the devices that OpenCL programs will see",
    .description = "Lists the devices of the Weft platform, in the order in which programs see them. WEFT_DEVICES "
                   "chooses them.",
    .examples = {{"List the devices", "weft devices"},
                 {"See what a setting does", "WEFT_DEVICES=cpu WEFT_CPU_THREADS=4 weft devices"}},
    .run = list_devices,
};
