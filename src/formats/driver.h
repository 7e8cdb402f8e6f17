/* A device of some OpenCL implementation, as its user sees it: a vendor's under the bridge, or Weft's own in a server's
 * worker. These functions ask it about itself and have it build programs, and put the results into bytes that
 * core/foreign.h takes, in this process or another. None calls a function that the implementation's version lacks. */
#pragma once

#include "formats/kernel_info.h"
#include "formats/opencl_headers.h"
#include "formats/program_binary.h"

#include <CL/cl_icd.h>

struct driver {
    const cl_icd_dispatch *call;
    cl_platform_id platform;
    cl_device_id device;
    cl_version version; /* the lower of the platform's and the device's */
    bool is_weft, is_nvidia;
    cl_context context; /* the caller makes it; it is needed for image formats and for programs */
};

/* False if the device does not say what it is. */
bool driver_init(struct driver *driver, cl_device_id device);
/* Appends what foreign_describe takes. */
void driver_describe(const struct driver *driver, struct bytes *answers);

static inline bool driver_is_at_least(const struct driver *driver, unsigned major, unsigned minor)
{
    return driver->version >= CL_MAKE_VERSION(major, minor, 0);
}

/* A function of an extension, or NULL. */
void *driver_extension(const struct driver *driver, const char *name);
/* Whether `name` is among the words of `list`, which spaces separate. */
bool driver_has_name(const char *list, const char *name);

struct driver_image_format {
    uint32_t type, use; /* as clGetSupportedImageFormats takes them */
    cl_image_format format;
};

/* Appends an array of those. */
void driver_list_image_formats(const struct driver *driver, struct bytes *formats);

/* The values cross the network. */
enum driver_input {
    DRIVER_SOURCE, /* `text` */
    DRIVER_SPIRV,  /* `text` */
    DRIVER_IMPORT, /* `text` is a binary, of which a program is made but not built */
    DRIVER_BINARY, /* builds the one input program, which came from DRIVER_IMPORT */
    DRIVER_LINK,   /* the input programs */
};

struct driver_order {
    enum driver_input kind;
    bool links; /* false for clCompileProgram */
    const char *options;
    struct span text;
    struct span headers; /* records from `build_input_write` */
};

void driver_order_write(struct bytes *out, const struct driver_order *order);
/* The result points into `data`. */
bool driver_order_read(struct span data, struct driver_order *order);

/* Returns a program for the caller to release, or NULL after a failure. Either way it appends a report. */
cl_program driver_build(const struct driver *driver, const struct driver_order *order, const cl_program *inputs,
                        cl_uint input_count, struct bytes *report);

struct driver_report {
    cl_int code; /* as clBuildProgram or clCreateProgramWithBinary would give it */
    const char *log;
    enum binary_type type;
    struct program_info info; /* kernels are numbered in this order */
};

/* The strings point into `data`. The caller frees `report->info`, also after a failure. */
bool driver_report_read(struct span data, struct driver_report *report);

/* Appends the program's binary. */
cl_int driver_binary(const struct driver *driver, cl_program program, struct bytes *binary);

/* One kernel of a report. */
cl_int driver_kernel_write(const struct driver *driver, cl_kernel kernel, bool needs_uniform_groups, struct bytes *out);
bool driver_kernel_read(struct reader *reader, struct kernel_info *info);

/* A call of clGetKernelSubGroupInfo. */
struct sub_group_question {
    uint32_t name, input_count, answer_count; /* the counts are at most 3 */
    uint64_t input[3];
};

cl_int driver_ask_sub_groups(const struct driver *driver, cl_kernel kernel, const struct sub_group_question *question,
                             uint64_t answer[3]);
