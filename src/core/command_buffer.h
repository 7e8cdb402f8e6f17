/* Command buffers: commands that are checked and prepared once, and cloned at each enqueue.
 *
 * The commands of one run go through the queue one after another. That is a valid order for any synchronisation
 * points, which can only name earlier commands, and each command still uses the whole device. */
#pragma once

#include "core/queue.h"

struct _cl_command_buffer_khr {
    struct object object;
    cl_command_queue queue; /* retained */
    cl_properties *properties;
    size_t property_bytes;

    pthread_mutex_t lock; /* guards the rest until `is_final` is set; then it is constant */
    atomic_bool is_final;
    struct command **commands;
    size_t capacity;
    _Atomic size_t count;
};

cl_int command_buffer_create(cl_command_queue queue, cl_command_buffer_khr *result);
/* Takes over `command`. Synchronisation points count from 1. */
cl_int command_buffer_record(cl_command_buffer_khr buffer, struct command *command, cl_sync_point_khr *point);
/* False if it was final already. */
bool command_buffer_finalize(cl_command_buffer_khr buffer);
/* Enqueues all of it, or nothing. */
cl_int command_buffer_submit(cl_command_buffer_khr buffer, cl_command_queue queue, struct waits waits, cl_event *event);
