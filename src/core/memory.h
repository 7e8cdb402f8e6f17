/* Memory objects. An image is a buffer with a layout; a sub-buffer, or an image made from another object, is a view
 * of a range of its parent. */
#pragma once

#include "core/context.h"
#include "formats/kernel_image.h"

struct image_layout {
    struct kernel_image argument; /* format, size and pitches, as kernels get them but for the address */
};

struct _cl_mem {
    struct object object;
    cl_context context;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size;
    cl_mem parent;             /* retained; NULL but for a view */
    size_t origin;             /* in the parent */
    char *host;                /* its bytes in the host's memory domain; under CL_MEM_USE_HOST_PTR, the application's */
    struct host_block storage; /* where `host` points into, if the object owns its bytes */
    bool has_device_address;
    bool is_shared;                /* `host` points into SVM that a domain allocated */
    cl_mem_properties *properties; /* as given; freed with the object */
    size_t property_bytes;
    void *mappings; /* a search tree; like the count, under the context's memory_lock */
    cl_uint mapping_count;
    struct image_layout image;
    uint64_t trace_id;           /* given at its first use in the trace */
    struct gl_object *gl_object; /* NULL unless it was made from one; freed with the object */
    struct residence *residence; /* see residence.h */

    /* Of a root, for an `auto` device, under the context's graph_lock: the members that got the last kernel on it and
     * the last command that writes it, and what the learner calls it. */
    cl_device_id last_user, last_writer;
    uint64_t flow_number;
};

/* Makes a buffer; the caller may then set `type` and `image`. Under CL_MEM_COPY_HOST_PTR it copies `size` bytes from
 * `host_pointer`, unless that is NULL. */
cl_int memory_create(cl_context context, cl_mem_flags flags, size_t size, void *host_pointer, cl_mem *result);
/* Likewise, for bytes of `parent`. `flags` are complete: see inherit_memory_flags. */
cl_int memory_create_view(cl_mem parent, cl_mem_flags flags, size_t origin, size_t size, cl_mem *result);
/* The object that owns the bytes; adds where `memory` begins in it to `*offset`. */
cl_mem memory_root(cl_mem memory, size_t *offset);

/* A range that the application has mapped, at `host + offset`. */
struct mapping {
    size_t offset, size;
    cl_map_flags flags;
    cl_uint count;   /* maps at one offset share a record, with the greatest size and all of their flags */
    cl_event map;    /* retained; only where objects move between domains, and while the record is one map's alone */
    bool is_on_host; /* once removed: the host is known to have had all of the range */
};

cl_int memory_add_mapping(cl_mem memory, size_t offset, size_t size, cl_map_flags flags, cl_event map);
/* Forgets one mapping at `pointer` and copies it to `removed`, but for its `map`. False if there is none. */
bool memory_remove_mapping(cl_mem memory, const void *pointer, struct mapping *removed);
cl_uint memory_mapping_count(cl_mem memory);

/* Samplers are made in api/sampler.c. */
struct _cl_sampler {
    struct object object;
    cl_context context; /* retained */
    cl_bool normalized;
    cl_addressing_mode addressing_mode;
    cl_filter_mode filter_mode;
    cl_sampler_properties *properties;
    size_t property_bytes;
};
