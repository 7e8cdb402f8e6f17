/* Devices with memory of their own that run a command only when a test says so, in any order that its edges allow.
 * They take an upload's bytes at `submit`, as a remote device does, and check what domain.h promises. */
#pragma once

#include "core/backend.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_HELD = 4096, MAX_AWAITED = 256, STALE_BYTE = 0xdb };

struct held {
    struct command *command;
    char *upload;
    uint64_t number, awaited[MAX_AWAITED];
    size_t awaited_count;
};

struct stream_device {
    struct _cl_device_id device;
    struct domain domain;
    struct held *held[MAX_HELD];
    size_t held_count, allocations, views;
    size_t uploaded, downloaded, from_peers;
    int refusals, faults; /* it refuses, or fails, this many of its next commands */
    bool takes_from_peers;
};

/* A view knows its address; an allocation is its own. */
struct handle {
    char *address;
    struct stream_device *owner;
};

static struct stream_device *stream_of(cl_device_id device)
{
    return CONTAINER_OF(device, struct stream_device, device);
}

static cl_int stream_allocate(cl_device_id device, cl_mem memory, void **allocation)
{
    struct handle *handle = calloc(1, sizeof *handle + memory->size);
    if (!handle)
        return CL_OUT_OF_HOST_MEMORY;
    *handle = (struct handle){memset(handle + 1, STALE_BYTE, memory->size), stream_of(device)};
    stream_of(device)->allocations++;
    *allocation = handle;
    return CL_SUCCESS;
}

static void stream_free(cl_device_id device, cl_mem memory, void *allocation)
{
    (void)memory;
    stream_of(device)->allocations--;
    free(allocation);
}

static cl_int stream_create_view(cl_device_id device, cl_mem view, void *parent, void **result)
{
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle)
        return CL_OUT_OF_HOST_MEMORY;
    *handle = (struct handle){((struct handle *)parent)->address + view->origin, stream_of(device)};
    stream_of(device)->views++;
    *result = handle;
    return CL_SUCCESS;
}

static void stream_free_view(cl_device_id device, void *handle)
{
    stream_of(device)->views--;
    free(handle);
}

static bool stream_copies_from(cl_device_id device, cl_device_id peer)
{
    (void)peer;
    return stream_of(device)->takes_from_peers;
}

static char *place_address(const struct place *place)
{
    return (place->domain ? ((struct handle *)place->allocation)->address : place->pointer) + place->offset;
}

static uint64_t *number_of(struct command *command)
{
    return (uint64_t *)command->device_state;
}

static void stream_submit(cl_device_id device, struct command *command)
{
    static uint64_t numbers;
    struct stream_device *stream = stream_of(device);
    bool is_copy = command->kind == COMMAND_COPY, is_upload = is_copy && !command->transfer.from.domain;
    assert_true(command->kind != COMMAND_FILL && (!is_copy || command->transfer.box.rows == 1));
    if (stream->refusals) {
        stream->refusals--;
        command_refuse(command, CL_OUT_OF_RESOURCES);
        return;
    }
    size_t size = is_upload ? command->transfer.box.row_bytes : 0;
    struct held *held = calloc(1, sizeof *held + size);
    assert_true(held && stream->held_count < MAX_HELD);
    held->command = command;
    held->number = *number_of(command) = ++numbers;
    if (is_upload)
        held->upload = memcpy(held + 1, place_address(&command->transfer.from), size);
    for (const struct edge *edge = command->awaited; edge; edge = edge->next) {
        if (!edge->event)
            continue;
        assert_ptr_equal(command_of_event(edge->event)->device, device);
        assert_true(held->awaited_count < MAX_AWAITED);
        held->awaited[held->awaited_count++] = *number_of(command_of_event(edge->event));
    }
    stream->held[stream->held_count++] = held;
}

static bool may_run(const struct stream_device *stream, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        for (size_t i = 0; i < stream->held[index]->awaited_count; i++)
            if (stream->held[index]->awaited[i] == stream->held[earlier]->number)
                return false;
    return true;
}

/* The one kernel that there is. */
static void mix_bytes(char *to, size_t size, const char *from, size_t from_size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (char)(to[i] * 3 + from[i % from_size] + 1);
}

static void execute(struct stream_device *stream, const struct held *held)
{
    const struct command *command = held->command;
    if (command->kind == COMMAND_KERNEL) {
        const struct access *accesses = command->accesses;
        const struct handle *to = (void *)accesses[0].address, *from = (void *)accesses[1].address;
        assert_true(to->owner == stream && from->owner == stream);
        mix_bytes(to->address, accesses[0].size, from->address, accesses[1].size);
    } else if (command->kind == COMMAND_COPY) {
        const struct place *to = &command->transfer.to, *from = &command->transfer.from;
        size_t size = command->transfer.box.row_bytes;
        memcpy(place_address(to), held->upload ? held->upload : place_address(from), size);
        stream->uploaded += from->domain ? 0 : size;
        stream->downloaded += to->domain ? 0 : size;
        stream->from_peers += from->domain && from->domain != &stream->domain ? size : 0;
    }
}

/* Runs the last command up to `index` that may run. Returns false if the device holds none. */
static bool stream_step(struct stream_device *stream, size_t index)
{
    if (!stream->held_count)
        return false;
    for (index %= stream->held_count; !may_run(stream, index);)
        index--;
    struct held *held = stream->held[index];
    memmove(&stream->held[index], &stream->held[index + 1], (--stream->held_count - index) * sizeof(void *));
    bool fails = stream->faults || stream->domain.is_lost;
    stream->faults -= stream->faults > 0;
    if (!fails)
        execute(stream, held);
    struct command *command = held->command;
    free(held);
    command_finish(command, fails ? CL_OUT_OF_RESOURCES : CL_COMPLETE);
    return true;
}

static void stream_init(struct stream_device *stream)
{
    static const struct backend backend = {.submit = stream_submit};
    static const struct domain_functions functions = {.allocate = stream_allocate,
                                                      .free = stream_free,
                                                      .create_view = stream_create_view,
                                                      .free_view = stream_free_view,
                                                      .copies_from = stream_copies_from};
    memset(stream, 0, sizeof *stream);
    stream->device.backend = &backend;
    stream->device.domain = &stream->domain;
    stream->device.description.max_allocation_bytes = SIZE_MAX;
    stream->domain.functions = &functions;
}
