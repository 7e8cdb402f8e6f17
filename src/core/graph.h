/* What coherence asks of the command graph. All need the context's graph_lock. `ready` collects the commands that wait
 * for nothing any more, which are started once the lock is given up. */
#pragma once

#include "core/queue.h"

enum wait_reason {
    WAIT_FOR_ORDER, /* the same device may hold both */
    WAIT_FOR_DATA,  /* likewise, and the command lacks its input if the other fails */
    WAIT_FOR_END,   /* the command is not handed over before the other has finished */
};

/* Adds an edge to a command that has not been handed over. When out of memory, it refuses the command. */
void graph_wait_for(struct command *command, struct command *other, enum wait_reason reason);
/* Has another device, or with NULL the core, run a command that has not been handed over. */
void graph_reassign(struct command *command, cl_device_id device);
/* Adds a transfer that is in no queue, on behalf of `cause`. It has its device, and gets its edges next. */
void graph_adopt(struct command *move, const struct command *cause);
/* Holds a command back, as an edge would, until graph_resume. */
void graph_suspend(struct command *command);
void graph_resume(struct command *command, struct list *ready);
/* Lets an adopted command go ahead. */
void graph_launch(struct command *move, struct list *ready);
