/* Records commands and builds for `weft profile` and `weft place`; see formats/trace.h. Callers test `trace_is_on`
 * first, which is all that this costs otherwise. Any lock may be held. */
#pragma once

#include "core/queue.h"
#include "formats/trace.h"

extern bool trace_is_on;

/* These two need the graph_lock, and come before the command's first status is set. They make it `profiled`, and its
 * final status then ends the record. */

/* One of the application's commands, with its edges added and its accesses as enqueued. `device` will run it. */
void trace_command(struct command *command, cl_device_id device, struct waits waits);
/* A copy that the core adds so that `needed_by` (which may be NULL) finds its bytes. NULL is the host's domain. */
void trace_migration(struct command *copy, cl_device_id device, const struct domain *from, const struct domain *to,
                     const struct command *needed_by);
/* For an event with a `trace_id`, once its times are final and before anyone can see its status. */
void trace_finish(cl_event event, cl_int status);

/* Work of a compiler that began at `started` and has just ended. `device` may be NULL. */
void trace_build(enum build_step step, cl_device_id device, const char *subject, uint64_t started, bool succeeded);
