/* Making commands. Each is one allocation: the command, its accesses, then its payload. */
#include "core/command.h"

#include <stdlib.h>
#include <string.h>

static void free_edges(struct command *command)
{
    if (command->edges != command->first_edges)
        free(command->edges);
    command->edges = command->first_edges;
    command->edge_capacity = COUNT_OF(command->first_edges);
}

bool command_reserve_edges(struct command *command, size_t count)
{
    if (count <= command->edge_capacity)
        return true;
    struct edge *edges = malloc(count * sizeof *edges);
    if (!edges)
        return false;
    free_edges(command);
    command->edges = edges;
    command->edge_capacity = count;
    return true;
}

void command_drop_resources(struct command *command)
{
    for (size_t i = 0; i < command->access_count; i++)
        object_release(command->accesses[i].memory);
    command->access_count = 0;
    if (command->kind == COMMAND_KERNEL) {
        object_release(command->launch.kernel);
        command->launch.kernel = NULL;
    }
    for (struct edge *edge = command->tracking ? command->awaited : NULL, *next; edge; edge = next) {
        next = edge->next;
        if (edge->is_extra)
            free(edge);
    }
    command->awaited = NULL;
    free_edges(command);
}

static void destroy_command(void *object)
{
    struct command *command = object;
    command_drop_resources(command);
    object_release(command->timed_from);
    object_release(command->event.queue);
    if (command->tracking)
        free(command->tracking);
    free(command);
}

struct command *command_create(cl_command_type type, enum command_kind kind, size_t access_capacity,
                               size_t payload_bytes)
{
    if (payload_bytes > SIZE_MAX / 2)
        return NULL;
    size_t payload_room = payload_bytes ? payload_bytes + KERNEL_ALIGNMENT : 0;
    struct command *command = malloc(sizeof *command + access_capacity * sizeof(struct access) + payload_room);
    if (!command)
        return NULL;
    memset(&command->kind, 0, offsetof(struct command, first_edges) - offsetof(struct command, kind));
    event_init(&command->event, NULL, type, destroy_command);
    command->kind = kind;
    command->edges = command->first_edges;
    command->edge_capacity = COUNT_OF(command->first_edges);
    command->accesses = (struct access *)(command + 1);
    char *end = (char *)(command->accesses + access_capacity);
    command->payload = payload_bytes ? end + -(uintptr_t)end % KERNEL_ALIGNMENT : end;
    command->payload_bytes = payload_bytes;
    return command;
}

struct access *command_add_access(struct command *command, cl_mem memory, size_t offset, size_t size, unsigned mode)
{
    struct access *access = &command->accesses[command->access_count++];
    *access = (struct access){.memory = object_retain(memory), .offset = offset, .size = size, .mode = mode};
    return access;
}

struct command *command_marker(cl_command_type type)
{
    return command_create(type, COMMAND_NOTHING, 0, 0);
}

static void add_place(struct command *command, const struct place *place, unsigned mode)
{
    if (!place->memory)
        return;
    struct box box = command->transfer.box;
    /* The gaps between rows must survive a write, so they have to be valid on the device first. */
    if (!place_is_packed(place, box))
        mode |= ACCESS_READ;
    command_add_access(command, place->memory, place->offset, box_extent(box, place), mode);
}

struct command *command_copy(cl_command_type type, struct place to, struct place from, struct box box)
{
    if (!box.row_bytes)
        return command_marker(type);
    struct command *command = command_create(type, COMMAND_COPY, 2, 0);
    if (!command)
        return NULL;
    command->transfer.to = to;
    command->transfer.from = from;
    command->transfer.box = box;
    add_place(command, &to, ACCESS_WRITE);
    add_place(command, &from, ACCESS_READ);
    return command;
}

struct command *command_fill(cl_command_type type, struct place to, struct box box, const void *pattern,
                             size_t pattern_bytes)
{
    if (!box.row_bytes)
        return command_marker(type);
    struct command *command = command_create(type, COMMAND_FILL, 1, pattern_bytes);
    if (!command)
        return NULL;
    command->transfer.to = to;
    command->transfer.box = box;
    memcpy(command->payload, pattern, pattern_bytes);
    add_place(command, &to, ACCESS_WRITE);
    return command;
}

struct command *command_clone(const struct command *command)
{
    struct command *clone =
        command_create(command->event.type, command->kind, command->access_count, command->payload_bytes);
    if (!clone)
        return NULL;
    clone->device = command->device;
    if (command->kind == COMMAND_KERNEL) {
        clone->launch = command->launch;
        object_retain(clone->launch.kernel);
    } else {
        clone->transfer = command->transfer;
    }
    for (size_t i = 0; i < command->access_count; i++) {
        const struct access *access = &command->accesses[i];
        command_add_access(clone, access->memory, access->offset, access->size, access->mode)->slot = access->slot;
    }
    memcpy(clone->payload, command->payload, command->payload_bytes);
    return clone;
}
