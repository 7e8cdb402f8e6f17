/* What a kind of device gives the core, and what it may ask of it.
 *
 * The hand-over rule: a command is submitted to its device as soon as every unfinished command that it waits for has
 * been submitted to that same device. The device orders those itself, by a stream of its own or by waiting for
 * `start`. It touches a command's host memory only after `start`. */
#pragma once

#include "core/callbacks.h"
#include "core/error.h"
#include "core/executable.h"
#include "core/kernel.h"
#include "core/queue.h"

struct backend {
    const char *name; /* in WEFT_DEVICES */

    /* Adds the devices that `argument`, the text after "name:" or NULL, stands for, with platform_add_device. Starts
     * no thread. Returns false if the argument makes no sense. */
    bool (*discover)(const char *argument);

    /* Optional. Splits off a device of `count` compute units, from unit `first` on: fills in `part->state` and
     * corrects `part->description`, a copy of the parent's. */
    cl_int (*split)(cl_device_id parent, cl_uint first, cl_uint count, cl_device_id part);
    /* With `split`. How many units, from `first` on, share one `domain`. */
    cl_uint (*domain_units)(cl_device_id device, cl_device_affinity_domain domain, cl_uint first);
    /* With `split`. Frees the state of a sub-device, maybe on one of that device's own threads. */
    void (*close)(cl_device_id device);

    /* Makes the state that all kernel objects of one built program share on the device, such as its variables. The
     * program outlives it. Generates no code. */
    cl_int (*load_program)(cl_device_id device, struct executable *executable, void **loaded);
    void (*unload_program)(void *loaded);
    /* The part of a loaded program that belongs to kernel number `index`. */
    void *(*find_kernel)(void *loaded_program, size_t index);

    /* Sets the local size that the device would pick for the global size. */
    void (*choose_local_size)(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry);
    /* Completes a kernel command in the enqueueing thread: picks or makes its code, and checks that it fits. It
     * may block for the compiler. The command may then be cloned. */
    cl_int (*prepare)(cl_device_id device, void *loaded_kernel, struct command *command);

    /* Optional. Says how the kernel's code turns out for a local size, which is all zeros for any. The text lasts as
     * long as the loaded program. */
    cl_int (*explain)(void *loaded_kernel, const struct kernel_launch *geometry, const char **text);

    /* Hands a command over, its accesses resolved. Called under the context's graph_lock, in an order that respects
     * the graph, so it must not block or call the core. */
    void (*submit)(cl_device_id device, struct command *command);
    /* Says that all that a submitted command waits for has finished. If `command->failure` is set, the command must
     * fail with it. Returns the final status if the command is over, which for brief work it may arrange on the spot
     * if `may_run`. Else it returns CL_SUBMITTED and calls command_finish later, with no further call needed. */
    cl_int (*start)(cl_device_id device, struct command *command, bool may_run);
    /* Optional. Sends off what the device has batched. */
    void (*flush)(cl_device_id device);
    /* Optional. Lends the device a thread that waits for `command`. Returns when that has finished, or when the
     * thread had better sleep. */
    void (*help)(cl_device_id device, struct command *command);
};

/* Ends with NULL. Without WEFT_DEVICES, each is asked in this order. */
extern const struct backend *const backends[];

/* Returns a device whose description and state the caller fills in, or NULL. */
cl_device_id platform_add_device(const struct backend *backend);

/* Optional, before command_finish: makes the command CL_RUNNING. */
void command_mark_running(struct command *command);
/* Ends a command with CL_COMPLETE or an error, and starts what waited for it. The caller holds no lock. */
void command_finish(struct command *command, cl_int status);
