/* What entry points share: checks of handles and of common arguments, and answers to queries.
 *
 * An entry point is defined under its OpenCL name, so that the system's header checks its signature. It is hidden,
 * and reached through entry_points.h. */
#pragma once

#include "core/error.h"
#include "core/queue.h"
#include "util/bytes.h"

/* For the few that loaders look up in the library. */
#define EXPORTED __attribute__((visibility("default")))

/* CL_INVALID_CONTEXT, CL_INVALID_PROGRAM and so on, unless `handle` is a live object of that type. */
cl_int refuse_handle(const void *handle, enum object_type type);

static inline cl_int check_handle(const void *handle, enum object_type type)
{
    if (object_is(handle, type))
        return CL_SUCCESS;
    cl_int code = refuse_handle(handle, type);
    /* Tells the compiler and the analyser that a bad handle never passes. */
    return code == CL_SUCCESS ? CL_INVALID_VALUE : code;
}

/* All of a clRetain... or a clRelease... */
cl_int retain_handle(void *handle, enum object_type type);
cl_int release_handle(void *handle, enum object_type type);

static inline void set_error(cl_int *errcode_ret, cl_int code)
{
    if (errcode_ret)
        *errcode_ret = code;
}

/* The size of a list of name and value pairs, with the 0 that ends it; 0 for NULL. Every kind of list has 64-bit
 * entries. */
size_t property_list_bytes(const void *properties);
/* Whether no name occurs twice. */
bool property_names_differ(const void *properties);
/* Gives a new object a copy of the list, for `free`; NULL for NULL. If that fails, the object is released. */
cl_int keep_properties(void *handle, const void *properties, cl_properties **copy, size_t *bytes);

/* The last three arguments of a clGet...Info. */
struct query {
    size_t capacity;
    void *value;
    size_t *size;
};

cl_int answer_bytes(struct query query, const void *data, size_t size);
cl_int answer_string(struct query query, const char *text);
/* Frees `bytes`. */
cl_int answer_built(struct query query, struct bytes *bytes, bool is_string);
#define ANSWER(query, type, value) answer_bytes(query, &(type){value}, sizeof(type))
cl_int answer_references(struct query query, const void *handle);
#define UNKNOWN_QUERY(name) FAIL(CL_INVALID_VALUE, "unknown query 0x%X", (unsigned)(name))

/* The wait list of an entry point whose parameters have the specification's names. */
#define WAITS ((struct waits){num_events_in_wait_list, event_wait_list})

/* Events to wait for, as against a wait list: at least one, all of one context. */
cl_int check_event_list(cl_uint count, const cl_event *events);
/* The queue and the wait list of an enqueue. */
cl_int check_enqueue(cl_command_queue queue, struct waits waits);
/* A memory object of any type, in that context. */
cl_int check_memory(cl_context context, cl_mem memory);
cl_int check_buffer(cl_context context, cl_mem buffer);
/* A buffer in that context, and a range of it. */
cl_int check_buffer_range(cl_context context, cl_mem buffer, size_t offset, size_t size);
/* That the CL_MEM_HOST_ flags let the host read or write: `mode` has ACCESS_READ, ACCESS_WRITE or both. */
cl_int check_host_access(cl_mem memory, unsigned mode);
/* The flags of a new object that is no view, and that they agree with `host_pointer`. */
cl_int check_memory_flags(cl_mem_flags flags, const void *host_pointer);
/* Checks the flags of a view of `parent`, and adds those that it inherits. */
cl_int inherit_memory_flags(cl_mem parent, cl_mem_flags *flags);

/* The rest of a map, once the queue, the waits, the object and the range are checked. */
cl_int enqueue_map(cl_command_queue queue, cl_command_type type, cl_mem memory, bool blocking, cl_map_flags flags,
                   size_t offset, size_t size, struct waits waits, cl_event *event, void **pointer);

/* The devices of the platform that are of `type`, in a list for `free`. There is at least one. */
cl_int select_devices(cl_device_type type, cl_device_id **devices, cl_uint *count);
/* "OpenCL 3.0 Weft 0.1.0", and the like. */
cl_int answer_version(struct query query, cl_version version);
/* The extensions or the features among `capabilities`: as names with spaces between, or as `cl_name_version`s. */
enum capability_form { EXTENSION_NAMES, EXTENSION_VERSIONS, FEATURE_VERSIONS };
cl_int answer_capabilities(struct query query, const struct capability *capabilities, size_t count,
                           enum capability_form form);
/* The queries of a device about SPIR-V. */
cl_int answer_spirv(struct query query, cl_device_id device, cl_device_info name);
