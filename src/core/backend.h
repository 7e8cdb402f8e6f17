/* What a kind of device gives the core, and what it may ask of it.
 *
 * The hand-over rule: a command is submitted to its device as soon as every unfinished command that it waits for has
 * been submitted to that same device. The device orders those itself, in one of two ways:
 *
 *   - It has `start`, and does nothing with a command before that call. The CPU works so.
 *   - It has no `start`, and runs commands from `submit` on, in a stream of its own. The order of submission is always
 *     a valid order; `command->awaited` tells a device with several streams what really must come first. It ends each
 *     command with command_finish, in any order and from any thread, and the core shows the result once all that the
 *     command waits for has finished. If one of those has failed the core fails the command too, and counts what it
 *     writes as lost, so the device may either run it or skip it.
 *
 * Work must start without `flush`. A device with memory of its own also fills in a domain: see domain.h. */
#pragma once

#include "core/cache.h"
#include "core/callbacks.h"
#include "core/domain.h"
#include "core/error.h"
#include "core/executable.h"
#include "core/foreign.h"
#include "core/kernel.h"
#include "core/queue.h"

struct backend {
    const char *name; /* in WEFT_DEVICES */
    /* Only for devices that bring their own compiler. */
    const struct foreign_functions *foreign;

    /* Adds the devices that `argument`, the text after "name:" or NULL, stands for, with platform_add_device. Starts
     * no thread. Returns false if the argument makes no sense. */
    bool (*discover)(const char *argument);

    /* Optional. Gets the device ready, each time that a context is made with it. It may block. */
    cl_int (*open)(cl_device_id device);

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
     * the graph, so it must not block or call the core, but for command_refuse. Any thread may be the caller, also one
     * that is inside command_finish. The device may read the command until it has ended it. */
    void (*submit)(cl_device_id device, struct command *command);
    /* Optional. Says that all that a submitted command waits for has finished. With `command->failure` set, it must
     * fail with that. Returns the final status if the command is over, which for brief work it may arrange on the spot
     * if `may_run`. Else it returns CL_SUBMITTED and calls command_finish later, with no further call needed. */
    cl_int (*start)(cl_device_id device, struct command *command, bool may_run);
    /* Optional. Called before each enqueue, with no lock held. It may block until the device has caught up. */
    void (*wait_for_room)(cl_device_id device);
    /* Optional. Sends off what the device has batched. Called with no lock held: at clFlush, before a thread waits for
     * an event of the context, and after a hand-over that the end of another event brought about. */
    void (*flush)(cl_device_id device);
    /* Optional. Lends the device a thread that waits for `command`. Returns when that has finished, or when the
     * thread had better sleep. */
    void (*help)(cl_device_id device, struct command *command);
};

/* Ends with NULL. */
extern const struct backend *const backends[];

/* Returns a device whose description and state the caller fills in, or NULL. */
cl_device_id platform_add_device(const struct backend *backend);
/* Fills in what follows from Weft's own compiler: the version, the capabilities, floating point, images and printf. */
void describe_own_features(struct device_description *description);

/* Only within `submit`, on a device without `start`: the device does not take the command, which fails with `status`.
 * The device does not finish it. */
void command_refuse(struct command *command, cl_int status);
/* Optional, before command_finish: makes the command CL_RUNNING. The caller holds no lock. */
void command_mark_running(struct command *command);
/* Optional, before command_finish, and of use only if `command->event.profiled`: when the command really ran, on the
 * scale of clock_nanoseconds. The core keeps an event's times in order, and its duration as given. */
void command_set_times(struct command *command, uint64_t started, uint64_t ended);
/* Ends a command with CL_COMPLETE or an error, and starts what waited for it. The caller holds no lock. */
void command_finish(struct command *command, cl_int status);
