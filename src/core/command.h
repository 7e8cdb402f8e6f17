/* A command: what to do, which bytes it reads and writes, and what it waits for. */
#pragma once

#include "core/event.h"
#include "core/memory.h"
#include "formats/kernel_abi.h"

enum { MAX_PATTERN_BYTES = 128 };

enum command_kind {
    COMMAND_NOTHING, /* only its order and its accesses matter: markers, barriers, maps, migrations */
    COMMAND_COPY,
    COMMAND_FILL,
    COMMAND_KERNEL,
    COMMAND_NATIVE,   /* a host function, which the device runs */
    COMMAND_CALLBACK, /* a host function, which the core runs where it runs callbacks */
    COMMAND_INTERNAL, /* a brief function of our own, which the core runs on the spot */
    COMMAND_DEFERRED, /* likewise, but it gets the command, which it has command_finish end later */
};

enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_ON_HOST = 4, /* of the host's copy, whatever the device */
};

/* A range of a memory object that a command uses. The command keeps the object alive. */
struct access {
    cl_mem memory;
    size_t offset, size;
    unsigned mode;
    size_t slot;   /* kernels and native functions: where in the payload the address belongs */
    char *address; /* of the object's first byte on the device, or its handle there; set at hand-over */
};

/* Where a box of bytes lies: in `memory`, or at `pointer` if that is NULL. For a device with a domain, the core
 * rewrites it at hand-over: see domain.h. */
struct place {
    cl_mem memory;
    union {
        char *pointer;
        void *allocation;
    };
    size_t offset, row_pitch, slice_pitch;
    struct domain *domain;
    bool is_shared; /* `pointer` is into SVM that a domain allocated */
};

/* The pitches of a place matter only where the box has several rows or slices. */
struct box {
    size_t row_bytes, rows, slices;
};

struct launch {
    cl_kernel kernel; /* retained */
    struct kernel_launch geometry;
    bool local_size_is_open; /* the application left it to the device */
    bool has_raw_pointers;   /* it may reach memory that its accesses do not name */
    uint16_t stage;          /* see auto.h */
    void *code;              /* the back end's: the version of the kernel that this launch runs */
};

/* Says that `command` waits for the event whose list it is in. */
struct edge {
    struct list link;
    struct command *command;
    cl_event event;      /* NULL once that has finished */
    struct edge *next;   /* of the same command */
    bool passes_failure; /* it comes from a wait list, not from the order of a queue */
    bool brings_data;    /* the command reads what the other leaves */
    bool holds_back;     /* it counts in the command's `holding_back` */
    bool is_extra;       /* it is an allocation of its own */
};

struct command {
    struct _cl_event event;
    enum command_kind kind;
    union {
        struct {
            struct place to, from; /* a fill has no `from`; its pattern is the payload */
            struct box box;
            union {
                cl_uint color[4];       /* of a fill of an image, as the application gave it */
                cl_map_flags map_flags; /* of a map of SVM */
            };
        } transfer;
        struct launch launch; /* the payload is the argument block */
        void (*function)(void *payload);
    };
    struct access *accesses;
    size_t access_count;
    char *payload; /* aligned to KERNEL_ALIGNMENT */
    size_t payload_bytes;
    bool follows_all;    /* waits for all that is already in its queue */
    bool precedes_all;   /* all later commands of its queue wait for it */
    bool is_watched;     /* somebody has an event that would show its failure */
    bool is_hidden;      /* a transfer that the core has added; it is not among its queue's commands */
    bool is_measured;    /* the learner of an `auto` device wants its times */
    cl_event timed_from; /* retained; if set, its times up to TIME_STARTED are reported as this command's */

    /* Under the context's graph_lock. */
    struct list queue_link, work_link;
    uint64_t number;     /* rises with each enqueue in the context; constant once enqueued */
    size_t unfinished;   /* events that it waits for */
    size_t holding_back; /* of those, the ones that its own device does not hold */
    /* The one that runs it, or NULL for the core. That is its queue's, unless placement or coherence know better. */
    cl_device_id device;
    struct tracking *tracking; /* see residence.h */
    cl_int failure;            /* set if it must not run */
    cl_int outcome;            /* what a device without `start` has said */
    bool handed_over;
    bool is_refused;  /* its failure is its own, not that of an event in its wait list */
    bool lacked_data; /* it was refused because bytes that it reads were lost */
    uint64_t device_started, device_ended;
    /* During `submit`, each edge here whose event is not NULL leads to a command that the same device was given, and
     * may have ended already. Its `device_state` is as the device left it. */
    struct edge *awaited;
    size_t edge_capacity;
    struct edge *edges, first_edges[2];

    /* The back end's, from hand-over until the command has finished. */
    _Alignas(16) char device_state[128];
};

/* Constructors return NULL when out of memory, which queue_submit reports. */

/* Has room for `access_capacity` calls of command_add_access. The payload is not initialised. */
struct command *command_create(cl_command_type type, enum command_kind kind, size_t access_capacity,
                               size_t payload_bytes);
struct access *command_add_access(struct command *command, cl_mem memory, size_t offset, size_t size, unsigned mode);
/* Before it is enqueued. One more than its wait list has is enough, unless it waits for all of an out-of-order queue.
 */
bool command_reserve_edges(struct command *command, size_t count);
struct command *command_marker(cl_command_type type);
struct command *command_copy(cl_command_type type, struct place to, struct place from, struct box box);
/* Rows are whole multiples of the pattern, whose size is a power of two up to MAX_PATTERN_BYTES. */
struct command *command_fill(cl_command_type type, struct place to, struct box box, const void *pattern,
                             size_t pattern_bytes);
/* A copy of a transfer, a launch or a marker that was never submitted. */
struct command *command_clone(const struct command *command);
/* Lets go of what the command works on. Its event lives on; object_release frees both. */
void command_drop_resources(struct command *command);

/* The offset of row number `row` of a box, counting through the slices. It rises with `row`. */
static inline size_t place_row_offset(const struct place *place, struct box box, size_t row)
{
    return place->offset + row / box.rows * place->slice_pitch + row % box.rows * place->row_pitch;
}

/* Whether the box lies there without gaps. */
bool place_is_packed(const struct place *place, struct box box);
/* All of an image. Sets the pitches of `place`. */
struct box image_box(cl_mem image, struct place *place);
/* Makes a transfer's box one row where it can be, and gives pitches that do not matter the usual values. */
void command_simplify_box(struct command *command);
/* Does a transfer within the host's memory, on this thread. */
void command_run_transfer(const struct command *command);

static inline uint64_t box_bytes(struct box box)
{
    return (uint64_t)box.row_bytes * box.rows * box.slices;
}

/* The bytes from a box's first to just past its last. */
static inline size_t box_extent(struct box box, const struct place *place)
{
    return (box.slices - 1) * place->slice_pitch + (box.rows - 1) * place->row_pitch + box.row_bytes;
}

static inline struct command *command_of_event(cl_event event)
{
    return CONTAINER_OF(event, struct command, event);
}

static inline struct box box_of_bytes(size_t size)
{
    return (struct box){size, 1, 1};
}
