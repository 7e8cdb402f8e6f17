/* The platform and its devices. A back end describes each device once; the API answers queries from that. */
#pragma once

#include "core/object.h"
#include "util/bytes.h"

/* Of the platform. */
#define WEFT_OPENCL_VERSION CL_MAKE_VERSION(3, 1, 0)

enum capability_kind {
    CAPABILITY_API_EXTENSION,      /* of the host API only */
    CAPABILITY_LANGUAGE_EXTENSION, /* the compiler defines it too */
    CAPABILITY_FEATURE,            /* an __opencl_c_ macro */
};

struct capability {
    const char *name;
    cl_version version;
    enum capability_kind kind;
};

struct device_description {
    cl_device_type type;
    cl_device_type stands_in_for; /* the types for which a program gets it if there is no device of those */
    char name[128], vendor[64];
    cl_uint vendor_id, compute_units, clock_megahertz;
    cl_uchar uuid[CL_UUID_SIZE_KHR];
    cl_version version;

    const struct capability *capabilities;
    size_t capability_count;

    cl_ulong memory_bytes, max_allocation_bytes, cache_bytes, local_bytes, constant_bytes;
    cl_ulong group_private_bytes; /* the most private memory that one work-group can have */
    cl_uint cache_line_bytes, vector_bytes;
    cl_device_local_mem_type local_memory_type;
    cl_bool shares_host_memory;
    cl_device_svm_capabilities svm;
    cl_device_exec_capabilities execution;
    cl_device_fp_config half_config, single_config, double_config;
    size_t max_group_size, printf_bytes;
    size_t max_item_sizes[3];                   /* zeros if only `max_group_size` limits them */
    cl_uint sub_group_size;                     /* 0 if kernels can choose among those of the CPU */
    cl_device_affinity_domain affinity_domains; /* those that it can be split by */

    size_t image_2d_size, image_3d_size, image_array_size, image_buffer_size; /* the greatest, in pixels or layers */
    cl_uint image_pitch_alignment, image_base_alignment;                      /* in pixels */

    struct bytes answers; /* see device_set_answer */
};

struct _cl_device_id {
    struct object object;
    const struct backend *backend;
    void *state;           /* the back end's */
    struct domain *domain; /* NULL if it works in the host's memory; see domain.h */
    struct device_description description;
    cl_device_id *members; /* NULL but for an `auto` device; see auto.h */
    unsigned member_count;
    bool is_hidden;      /* only an `auto` device uses it */
    cl_device_id parent; /* NULL but for a sub-device */
    cl_device_partition_property *partition;
    size_t partition_bytes;
};

struct _cl_platform_id {
    struct object object;
};

extern struct _cl_platform_id weft_platform;

/* Once, before any other object is made. */
void platform_init(const void *dispatch);
void platform_set_dispatch_data(void *dispatch_data);

/* The devices that WEFT_DEVICES names, found at the first call. */
cl_uint platform_devices(const cl_device_id **devices);

static inline bool device_is_auto(cl_device_id device)
{
    return device->members;
}

bool device_has(cl_device_id device, const char *capability);
/* During discovery: fixes what clGetDeviceInfo says to a query, whether the API knows that query or not. */
void device_set_answer(cl_device_id device, cl_device_info name, const void *value, size_t size);

static inline size_t device_max_item_size(cl_device_id device, cl_uint dimension)
{
    const struct device_description *description = &device->description;
    return description->max_item_sizes[0] ? description->max_item_sizes[dimension] : description->max_group_size;
}

bool device_takes_spirv(cl_device_id device);
/* Of the formats that formats/image.h knows. It may block for a foreign device. */
bool device_takes_image(cl_device_id device, cl_mem_object_type type, cl_mem_flags flags, cl_image_format format);
bool device_can_split(cl_device_id device);
/* A sub-device of `count` of the parent's compute units, from `first` on. Copies `partition`. */
cl_int device_split(cl_device_id parent, cl_uint first, cl_uint count, const cl_device_partition_property *partition,
                    size_t partition_bytes, cl_device_id *result);
/* The device that `device` was split from, however often, or itself. */
cl_device_id device_root(cl_device_id device);
