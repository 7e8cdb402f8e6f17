/* See opencl.h. */
#include "cli/opencl.h"

#include "cli/cli.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

int find_platform(struct platform *platform)
{
    if (clIcdGetPlatformIDsKHR(1, &platform->id, NULL) != CL_SUCCESS)
        return complain(STATUS_FAILURE, "the library offers no platform");
    platform->opencl = *(const cl_icd_dispatch **)platform->id;
    return STATUS_SUCCESS;
}

int open_platform(struct platform *platform)
{
    if (find_platform(platform) != STATUS_SUCCESS)
        return STATUS_FAILURE;
    const cl_icd_dispatch *opencl = platform->opencl;
    if (opencl->clGetDeviceIDs(platform->id, CL_DEVICE_TYPE_ALL, 0, NULL, &platform->device_count) != CL_SUCCESS)
        return complain(STATUS_FAILURE, "there are no devices; see WEFT_DEVICES");
    platform->devices = calloc(platform->device_count, sizeof *platform->devices);
    if (platform->devices && opencl->clGetDeviceIDs(platform->id, CL_DEVICE_TYPE_ALL, platform->device_count,
                                                    platform->devices, NULL) == CL_SUCCESS)
        return STATUS_SUCCESS;
    free(platform->devices);
    return complain(STATUS_FAILURE, "out of memory");
}

const char *library_path(void)
{
    static char path[PATH_MAX];
    Dl_info found;
    if (!*path && !(dladdr(dlsym(RTLD_DEFAULT, "clIcdGetPlatformIDsKHR"), &found) && realpath(found.dli_fname, path)))
        return "libweft.so";
    return path;
}
