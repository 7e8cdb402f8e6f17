/* A CUDA device: one card, with a CUDA context of its own.
 *
 * Each command joins a lane, which is a CUDA stream, and gets the lane's next ticket. No thread is bound to the driver.
 * Whoever takes the card's engine issues what is queued and retires what is done: the thread that enqueues onto a quiet
 * card, a thread that waits, or else the card's watcher. */
#pragma once

#include "core/backend.h"
#include "devices/cuda/driver.h"
#include "formats/ptx_abi.h"
#include "util/pool.h"

enum {
    LANE_COUNT = 4,
    /* Commands in one stream. Well below the depth at which the driver makes its caller wait. */
    LANE_DEPTH = 256,
    /* Issued between two looks at what is done, and between two fences. */
    BATCH_COMMANDS = 64,
    /* Fields that different threads write keep this far apart. */
    APART = 128,
    MAX_PARAMETER_BYTES = 32764,
};

enum route {
    ROUTE_STREAM,   /* the card does all of it */
    ROUTE_UPLOAD,   /* through the lane's staging memory */
    ROUTE_DOWNLOAD, /* likewise */
    ROUTE_BULK,     /* a large upload or download, which the pool's threads do while the lane stands still */
};

/* The `device_state` of a command. */
struct work {
    struct list link;
    uint64_t ticket;
    uint64_t after[LANE_COUNT]; /* the last ticket that it waits for in each other lane, or 0 */
    uint8_t lane, route;
    bool uses_shared; /* the card itself may reach memory that the host can too */
    bool is_trial, has_launched;
    cl_int status;
    uint64_t issued_at;
    cu_event began, fence;                /* recorded before and after it, or NULL */
    uint64_t staging_end;                 /* the lane's `staging_taken` after a staged transfer, or 0 */
    struct kernel_version *version, *hot; /* the one that a launch runs, and the hot one that suits it, or NULL */
};

struct event_stack {
    size_t count;
    cu_event events[2 * LANE_DEPTH + 1];
};

struct lane {
    struct card *card;
    cu_stream stream;
    atomic_int is_copying;                    /* `job` is in the pool */
    _Alignas(APART) uint64_t submitted;       /* the last ticket given out; under the card's lock */
    _Alignas(APART) _Atomic uint64_t retired; /* the last ticket that is over */
    struct job job;
    struct command *bulk;

    /* The engine's. */
    struct list queued, running; /* of `struct work`, by ticket */
    uint64_t issued, reached;    /* the last tickets that the stream was given, and is known to have passed */
    uint64_t last_retired_at;
    char *staging; /* a pinned ring */
    uint64_t staging_taken, staging_returned;
    void *printf_buffer;
    bool is_printing;
    struct event_stack plain_events, timing_events;
    cu_event anchor; /* the end of the last profiled command, which was at `anchor_time` */
    uint64_t anchor_time;
};

struct card {
    struct domain domain;
    struct card_facts facts;
    struct card *next; /* all cards are in one list, which is constant after discovery */

    /* Constant once it is open. */
    atomic_bool is_open;
    cu_context context;
    cu_stream set_up_stream;
    struct bulk *bulk;

    _Alignas(APART) pthread_mutex_t lock; /* guards these; it is taken under a graph_lock */
    pthread_cond_t stirred;
    struct list arrivals; /* submitted, and not yet in a lane's queue */
    struct list ended;    /* retired by the watcher, for another thread to finish */
    bool is_dozing;       /* the watcher will not look soon unless it is woken */
    atomic_bool has_ended;
    _Atomic uint64_t submitted;

    _Alignas(APART) _Atomic uint64_t issued, retired; /* counts, like `submitted` */
    atomic_uint waiters;
    atomic_bool engine_is_taken;

    /* The engine's. */
    _Alignas(APART) uint64_t admitted; /* arrivals so far */
    size_t running_downloads, running_shared;
    struct lane lanes[LANE_COUNT];
    _Alignas(KERNEL_ALIGNMENT) char parameters[MAX_PARAMETER_BYTES];

    pthread_mutex_t freeing_lock;   /* held while spares go back to the driver; taken before the memory_lock */
    atomic_bool is_trimming;        /* a thread has been started for that */
    _Atomic uint64_t managed_bytes; /* with those that are being allocated */

    pthread_mutex_t memory_lock; /* guards the rest */
    struct list spares, pinned, managed, textures;
    size_t spare_count;
    uint64_t spare_bytes;
};

static inline struct work *work_of(struct command *command)
{
    return (struct work *)command->device_state;
}

static inline uint64_t card_attribute(const struct card *card, int attribute)
{
    return (uint64_t)card->facts.attributes[attribute];
}

static inline uint32_t card_architecture(const struct card_facts *facts)
{
    return (uint32_t)(10 * facts->attributes[CU_COMPUTE_CAPABILITY_MAJOR] +
                      facts->attributes[CU_COMPUTE_CAPABILITY_MINOR]);
}

static inline uint64_t card_outstanding(const struct card *card)
{
    uint64_t retired = card->retired;
    return card->submitted - retired;
}

/* survey.c: puts a `struct card_facts` for each card into the empty `cards`, and returns their number. */
size_t cuda_survey(struct bytes *cards);

/* describe.c: false if memory is short. */
bool cuda_describe(const struct card_facts *facts, cl_device_id device);

/* entering.c */
/* Every call of the driver lies between these, which leave the thread's own CUDA state as it was. They nest. Entering
 * fails for a card that is lost. */
bool card_enter(struct card *card);
void card_leave(void);
/* After each call that may have loaded a part of the driver. */
void cuda_guard_exit(void);
/* Says that the calling thread wants commands to run. */
void cuda_note_use(void);
/* In a forked child. */
void cuda_forget_other_threads(void);

/* device.c */
/* For an error after which CUDA cannot go on. It takes every card of the process. */
void cuda_lose_cards(cu_result cause);
/* After a call has failed: loses the cards if a fault is behind it. The card is entered. */
void card_notice_fault(struct card *card);
/* Turns the result of a call into OpenCL's, and does the same. */
cl_int card_check(struct card *card, cu_result result, const char *action);

/* memory.c */
extern const struct domain_functions cuda_memory_functions;
/* The card is entered. */
cu_result card_allocate(struct card *card, size_t size, cu_address *address);
/* Whether a call with this result is worth a second try. If so it has given back all the freed memory that the card
 * kept, which waits for running kernels. The card is entered. */
bool card_makes_room(struct card *card, cu_result result);
/* Gives back most of the freed memory that the card keeps for reuse. It may wait for running kernels. */
void card_trim_spares(struct card *card);
/* Whether the card can reach these bytes of the host's by itself. */
bool card_has_pinned(struct card *card, const char *bytes, size_t size);

/* engine.c */
void cuda_submit(cl_device_id device, struct command *command);
/* Issues what it can, unless another thread is doing so. It does not call the core. */
void cuda_flush(cl_device_id device);
/* Issues and ends what it can, unless another thread is doing so. Returns whether anything moved. No lock is held. */
bool card_advance(struct card *card);
/* For the watcher: issues a long backlog without a pause. Returns whether it issued any. */
bool card_stream(struct card *card);
/* Finishes what the watcher has retired meanwhile. No lock is held. */
void cuda_finish_streamed(cl_device_id device);

/* watcher.c */
bool card_start_watcher(struct card *card);
/* Under the card's lock: makes the watcher look soon. */
void card_stir(struct card *card);
void cuda_help(cl_device_id device, struct command *command);

/* fences.c, for the engine. */
/* Before and after a command's own calls. */
cu_result lane_mark_beginning(struct lane *lane, struct command *command);
cu_result lane_mark_end(struct lane *lane, struct command *command);
/* Makes sure that the last command issued is followed by an event. */
cu_result lane_fence(struct lane *lane);
/* Makes the lane's stream wait for an issued ticket of another lane. */
cu_result lane_await(struct lane *lane, struct lane *other, uint64_t ticket);
/* Raises `reached`. Without `to_the_end` it looks only at fences. */
cu_result lane_poll(struct lane *lane, bool to_the_end);
/* Gives a command that is over its times, and takes its events back. Returns its duration, or 0 if it was not timed. */
uint64_t lane_collect_events(struct lane *lane, struct command *command);

/* transfer.c. All but the first need the card entered. */
/* Sets the `route` and `uses_shared` of a copy or a fill. */
void cuda_plan_transfer(struct card *card, struct command *command);
bool lane_can_stage(const struct lane *lane, const struct command *command);
cu_result lane_issue_transfer(struct lane *lane, struct command *command);
void lane_end_transfer(struct lane *lane, struct command *command);
/* These move `size` bytes of an upload or a download, from `position` on in its box, between the pinned `staging` and
 * one of its ends. */
void cuda_stage_on_host(const struct command *command, char *staging, uint64_t position, size_t size);
cu_result cuda_stage_on_card(const struct card *card, const struct command *command, char *staging, uint64_t position,
                             size_t size, cu_stream stream);
bool cuda_is_upload(const struct command *command);

/* bulk.c */
/* Starts no thread and pins nothing yet. NULL if memory is short. */
struct bulk *bulk_create(void);
/* For the engine. Sets the lane's `is_copying` until the command's `status` is final. */
cu_result lane_begin_bulk(struct lane *lane, struct command *command);
/* Takes part in the lane's transfer, if that is of the awaited command's queue. */
void lane_help_bulk(struct lane *lane, struct command *awaited);

/* launch.c, for the engine. */
/* Sets its `version`, `hot` and `is_trial`. */
void cuda_choose_version(const struct card *card, struct command *command);
cu_result lane_issue_launch(struct lane *lane, struct command *command);
/* `nanoseconds` is how long it ran: an estimate, unless it was timed. */
void lane_end_launch(struct lane *lane, struct command *command, uint64_t nanoseconds);

/* texture.c */
bool card_can_view(const struct card *card, cl_mem memory);
/* The texture object for an image that it can view, which lasts as long as the allocation. The card is entered. */
cu_result card_texture(struct card *card, const struct kernel_image *image, uint32_t sampler, uint64_t *object);
void card_forget_textures(struct card *card, cu_address allocation, size_t size);
