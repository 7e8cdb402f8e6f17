/* Records commands and builds for `weft profile` and `weft place`; see formats/trace.h. Callers test `trace_is_on`
 * first, which is all that this costs otherwise. Any lock may be held. */
#pragma once

#include "core/executable.h"
#include "core/queue.h"
#include "formats/trace.h"

extern bool trace_is_on;

/* These need the graph_lock. The first two come once the command has its edges, and before its first status is set.
 * They give it a `trace_id` and make it `profiled`. */

/* One of the application's commands, with its accesses as enqueued. */
void trace_command(struct command *command, struct waits waits);
/* A copy that the core has added. */
void trace_migration(struct command *move);
/* An edge that is added later. */
void trace_wait(const struct command *command, const struct command *awaited);
/* Once the command's times are final, and before anyone can see its status. */
void trace_finish(const struct command *command, cl_int status);

/* Work of a compiler that began at `started` and has just ended. `device` may be NULL. */
void trace_build(enum build_step step, cl_device_id device, const char *subject, uint64_t started, bool succeeded);
/* Likewise for the build of a program. `result` is NULL if it failed. */
void trace_program(cl_device_id device, const struct executable *result, uint64_t started);
