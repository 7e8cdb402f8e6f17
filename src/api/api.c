/* Handles, lists of properties, answers to queries, and wait lists. */
#include "api/api.h"

#include "util/bytes.h"

#include <string.h>

cl_int refuse_handle(const void *handle, enum object_type type)
{
    static const struct {
        const char *name;
        cl_int code;
    } types[] = {
        [OBJECT_PLATFORM] = {"platform", CL_INVALID_PLATFORM},
        [OBJECT_DEVICE] = {"device", CL_INVALID_DEVICE},
        [OBJECT_CONTEXT] = {"context", CL_INVALID_CONTEXT},
        [OBJECT_QUEUE] = {"command queue", CL_INVALID_COMMAND_QUEUE},
        [OBJECT_MEMORY] = {"memory object", CL_INVALID_MEM_OBJECT},
        [OBJECT_SAMPLER] = {"sampler", CL_INVALID_SAMPLER},
        [OBJECT_PROGRAM] = {"program", CL_INVALID_PROGRAM},
        [OBJECT_KERNEL] = {"kernel", CL_INVALID_KERNEL},
        [OBJECT_EVENT] = {"event", CL_INVALID_EVENT},
        [OBJECT_COMMAND_BUFFER] = {"command buffer", CL_INVALID_COMMAND_BUFFER_KHR},
    };
    REQUIRE(handle, types[type].code, "the %s is NULL", types[type].name);
    return FAIL(types[type].code, "%p is not a %s, or it was released or made before a fork", handle, types[type].name);
}

cl_int retain_handle(void *handle, enum object_type type)
{
    TRY(check_handle(handle, type));
    object_retain(handle);
    return CL_SUCCESS;
}

cl_int release_handle(void *handle, enum object_type type)
{
    TRY(check_handle(handle, type));
    object_release(handle);
    return CL_SUCCESS;
}

size_t property_list_bytes(const void *properties)
{
    const cl_properties *list = properties;
    if (!list)
        return 0;
    size_t count = 0;
    while (list[count])
        count += 2;
    return (count + 1) * sizeof *list;
}

bool property_names_differ(const void *properties)
{
    for (const cl_properties *first = properties; first && *first; first += 2)
        for (const cl_properties *second = first + 2; *second; second += 2)
            if (*first == *second)
                return false;
    return true;
}

cl_int keep_properties(void *handle, const void *properties, cl_properties **copy, size_t *bytes)
{
    *bytes = property_list_bytes(properties);
    *copy = duplicate_bytes(properties, *bytes);
    if (*copy || !properties)
        return CL_SUCCESS;
    object_release(handle);
    return OUT_OF_MEMORY();
}

cl_int answer_bytes(struct query query, const void *data, size_t size)
{
    REQUIRE(!query.value || query.capacity >= size, CL_INVALID_VALUE,
            "the answer has %zu bytes, but there is room for %zu", size, query.capacity);
    if (query.value && size)
        memcpy(query.value, data, size);
    if (query.size)
        *query.size = size;
    return CL_SUCCESS;
}

cl_int answer_string(struct query query, const char *text)
{
    return answer_bytes(query, text, strlen(text) + 1);
}

cl_int answer_built(struct query query, struct bytes *bytes, bool is_string)
{
    if (is_string)
        bytes_append(bytes, "", 1);
    cl_int code = bytes->failed ? OUT_OF_MEMORY() : answer_bytes(query, bytes->data, bytes->size);
    bytes_free(bytes);
    return code;
}

cl_int answer_references(struct query query, const void *handle)
{
    return ANSWER(query, cl_uint, ((const struct object *)handle)->references);
}

cl_int check_enqueue(cl_command_queue queue, struct waits waits)
{
    TRY(check_handle(queue, OBJECT_QUEUE));
    REQUIRE(!waits.count == !waits.events, CL_INVALID_EVENT_WAIT_LIST, "the wait list is %s, but its length is %u",
            waits.events ? "given" : "NULL", waits.count);
    for (cl_uint i = 0; i < waits.count; i++) {
        REQUIRE(object_is(waits.events[i], OBJECT_EVENT), CL_INVALID_EVENT_WAIT_LIST,
                "entry %u of the wait list is not an event", i);
        REQUIRE(waits.events[i]->context == queue->context, CL_INVALID_CONTEXT,
                "event %u of the wait list belongs to another context", i);
    }
    return CL_SUCCESS;
}
