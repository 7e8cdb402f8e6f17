/* The bridge back end: a device of a vendor's OpenCL driver, as a device of Weft. Each has one context of the vendor's,
 * which all of Weft's contexts share, and is a memory domain of its own. */
#pragma once

#include "core/backend.h"

enum { MAX_STREAMS = 8, HOST_ALIGNMENT = 64, SAMPLER_KINDS = 2 * 5 * 2 };

/* A queue of the vendor's, in order, and the thread that fills it and waits for it. */
struct stream {
    struct bridge *bridge;

    /* Under the bridge's lock. */
    struct list waiting;
    uint64_t submitted, completed;   /* counts of commands */
    _Atomic uint64_t newest_failure; /* the number of a command; only the thread writes it */
    bool is_asleep;
    pthread_cond_t changed;

    /* The thread's own. */
    cl_command_queue queue;
    bool is_profiled, has_failed;
    struct list running;
    size_t running_count, pointer_launches;
};

struct bridge {
    struct domain domain;
    struct driver driver; /* its context is made with the first of Weft's, and stays */
    cl_device_id device;  /* Weft's */
    struct bridge *next;

    pthread_mutex_t setup_lock; /* guards opening, and what is made at first need. Held during calls of the driver */
    struct bytes image_formats;
    bool has_listed_formats;
    cl_sampler samplers[SAMPLER_KINDS];
    struct bytes shared_pointers; /* an array of all SVM allocations */

    /* NVIDIA's driver crashes if threads use a buffer and its sub-buffers at once. There this is held during every
     * CALL_VENDOR, and while a memory object is made. No other lock is taken under it. */
    pthread_mutex_t call_lock;

    pthread_mutex_t lock; /* never held during a call of the driver or the core */
    struct stream streams[MAX_STREAMS];
    unsigned stream_count;
};

/* A command's `device_state`. */
struct bridge_work {
    struct list link;
    uint64_t awaited[MAX_STREAMS]; /* how many commands of each stream must have completed */
    uint64_t number;               /* within its stream, from 1 */
    uint8_t stream;
    uint8_t fails_with; /* a bit for each stream whose awaited command takes this one down with it */
    cl_int status;
    cl_event event; /* the vendor's; NULL if it was given nothing */
    uint64_t enqueued_at;
    char *staging;       /* aligned memory that stands in for the application's */
    size_t staged_bytes; /* the first ones of the box */
};

static inline struct bridge_work *bridge_work_of(struct command *command)
{
    return (struct bridge_work *)(void *)command->device_state;
}

static inline void bridge_await(struct bridge_work *work, unsigned stream, uint64_t number)
{
    if (number <= work->awaited[stream])
        return;
    work->awaited[stream] = number;
    work->fails_with &= ~(1U << stream);
}

extern const struct backend bridge_backend;

/* vendors.c: calls `found` for each device of the drivers that `path` stands for, and says so if there is none. */
void vendors_find_devices(const char *path, bool (*found)(cl_device_id device));

/* device.c */

/* Has `exit` wait for the streams. For the application's threads. */
void bridge_watch_exit(void);
/* Returns `code`, and explains it if it is an error of the driver's `function`. */
cl_int bridge_check(struct bridge *bridge, cl_int code, const char *function);
void bridge_begin_call(struct bridge *bridge);
/* Returns `code`. */
cl_int bridge_end_call(struct bridge *bridge, cl_int code);
#define CALL_VENDOR(bridge, function, ...) \
    (bridge_begin_call(bridge), \
     bridge_check(bridge, bridge_end_call(bridge, (bridge)->driver.call->function(__VA_ARGS__)), #function))

/* memory.c */

/* The numbers of the newest commands of each stream that use an object, and that write it. */
struct last_uses {
    uint64_t any[MAX_STREAMS], write[MAX_STREAMS];
};

/* An allocation or a view. The graph_lock of its context guards what changes. */
struct memory_object {
    cl_mem vendors;
    struct memory_object *root; /* the allocation, which is its own */

    /* Of an allocation. */
    struct last_uses own_uses, uses_of_views;
    struct memory_object *newest_kept;

    /* Of a sub-buffer that is kept. */
    struct memory_object *older_kept;
    cl_buffer_region region;
    size_t view_count; /* of the core's */
};

static inline cl_mem bridge_object(const void *handle)
{
    return ((const struct memory_object *)handle)->vendors;
}

void bridge_describe_domain(struct bridge *bridge);

/* aliases.c, within `submit` */

/* Raises the command's `awaited` to what must not run beside it. */
void bridge_await_aliases(struct command *command);
/* Once it has its stream and its number. */
void bridge_note_uses(struct command *command);

/* program.c */

struct bridge_kernel {
    struct bridge *bridge;
    const struct kernel_info *info;
    pthread_mutex_t lock; /* guards making the kernel, and is held from setting its arguments to its enqueue */
    cl_kernel kernel;
};

extern const struct foreign_functions bridge_programs;
void *bridge_find_kernel(void *program, size_t index);

/* launch.c */
cl_int bridge_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command);
cl_int bridge_enqueue_launch(struct stream *stream, struct command *command);

/* transfer.c */

/* Whether the transfer is between host addresses, so that bridge_enqueue_transfer does it on the spot. */
bool bridge_transfer_is_on_host(const struct command *command);
cl_int bridge_enqueue_transfer(struct stream *stream, struct command *command);
/* Once the vendor is done with it. */
void bridge_end_transfer(struct command *command);

/* stream.c */
/* Whether no stream has a command, or is inside the driver. */
bool bridge_is_idle(struct bridge *bridge);
void bridge_submit(cl_device_id device, struct command *command);
