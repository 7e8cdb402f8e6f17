/* Keeps memory objects coherent across the memory domains of a context. A context with only the host's domain has no
 * `coherence`, and none of this is called for it. docs/devices.md tells how it looks to an application. */
#pragma once

#include "core/queue.h"

/* Sets `context->coherence` if one of its devices has a domain. */
cl_int coherence_create(cl_context context);
void coherence_destroy(struct coherence *coherence);
/* Frees what the devices hold of an object that is being destroyed. Takes the graph_lock. */
void coherence_forget(cl_mem memory);
/* Before the application releases a CL_MEM_USE_HOST_PTR object, after which it may free the memory: it knows of no
 * eviction that writes there. No lock is held. */
void coherence_await_evictions(cl_mem memory);
/* The bytes that transfers of the core's own have brought into a domain; NULL is the host's. */
uint64_t coherence_moved_bytes(cl_context context, const struct domain *domain);

/* The rest needs the graph_lock. See graph.h for `ready`. */

/* For a command that nothing holds back: picks who runs it, allocates what it uses, and has it wait for its bytes. It
 * is then refused, or held back until a later call, or else ready for its device, and the result is true. */
bool coherence_admit(struct command *command, struct list *ready);
/* Records what an admitted command writes, once it is sure to run. */
void coherence_commit(struct command *command);
/* Says that `source` failed, which was to bring bytes that `command` reads. */
void coherence_note_missing_data(struct command *command, const struct command *source, cl_int status);
/* For a command with `tracking` that is over, while it still has its accesses. */
void coherence_finish(struct command *command, cl_int status);
/* Tries the commands again that wait for room on a device. */
void coherence_resume_starved(cl_context context, struct list *ready);
