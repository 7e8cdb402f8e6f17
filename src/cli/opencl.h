/* The commands call the library through its dispatch table, so they need no loader and no .icd file. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

struct platform {
    const cl_icd_dispatch *opencl;
    cl_platform_id id;
    cl_uint device_count;  /* at least 1 */
    cl_device_id *devices; /* for the caller to free */
};

/* Both return an exit status, having complained if it is not success. The first does not look for devices. */
int find_platform(struct platform *platform);
int open_platform(struct platform *platform);

/* Where the library that this command runs on is. */
const char *library_path(void);
