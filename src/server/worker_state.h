/* What the files of the worker share. The worker is an ordinary OpenCL program with one context over all devices of the
 * server's platform. Its main thread owns all of this state; other threads hand it their results as tasks. */
#pragma once

#include "formats/driver.h"
#include "formats/tools_extension.h"
#include "net/messages.h"
#include "util/arithmetic.h"
#include "util/thread.h"

enum { WORKER_MAX_SAMPLERS = 32 };

struct worker;

struct task {
    struct list link;
    void (*run)(struct worker *worker, struct task *task);
};

struct served_kernel {
    char *name;
    cl_kernel kernel; /* made at first use */
    cl_uint argument_count;
    bool *takes_handle; /* for each argument */
};

struct served_object {
    enum served_kind { SERVED_NOTHING, SERVED_MEMORY, SERVED_PROGRAM, SERVED_BUILD } kind;
    cl_int error; /* of its creation; whatever uses the object fails with it */

    cl_mem memory;
    size_t size;
    size_t texel_bytes; /* 0 for a buffer */
    cl_event cleared;   /* or NULL once it is known to hold nobody else's data */

    cl_program program;
    const struct driver *driver;
    struct served_kernel *kernels;
    size_t kernel_count;
};

/* A command that the client has not yet been told the end of. */
struct operation {
    cl_event event; /* NULL if nothing could be enqueued */
    cl_int error;
    unsigned flags;
    struct bytes data; /* what an inline transfer carries, or why the command failed */
    bool returns_data;
    struct passage *passage; /* of a bulk transfer */
};

struct stream {
    struct list link; /* in the worker's `busy_streams` while it has operations */
    uint64_t number;
    cl_command_queue queue;
    struct operation *ring;           /* the one at position P is at P % capacity */
    size_t capacity;                  /* a power of two */
    uint64_t last, reported, watched; /* positions */
};

struct worker {
    struct link *client;
    const cl_icd_dispatch *call;
    cl_platform_id platform;

    /* From the client's greeting on. */
    cl_context context;
    struct driver *drivers;
    cl_uint device_count;
    bool clears_memory;
    cl_command_queue *side_queues; /* for each device, out of order, made at first use */
    struct stream *streams;        /* WIRE_DEVICE_STREAMS for each device, then one for sending to peers */

    struct bytes objects; /* of `struct served_object`, by number, from 1 */
    struct {
        uint64_t bits;
        cl_sampler sampler;
    } samplers[WORKER_MAX_SAMPLERS];
    size_t sampler_count;

    struct list busy_streams;
    struct bytes waits; /* of retained events, which the next command waits for */
    uint64_t operation_count, inline_bytes, staged_bytes, open_peer_writes;
    bool is_holding;

    struct list peers;
    size_t peer_count;
    int output;            /* a file in memory that is the process's standard output, or -1 */
    uint64_t output_start; /* of what the client has not been sent */

    pthread_mutex_t lock; /* guards the rest */
    struct list tasks;
    atomic_bool has_tasks;
    struct list waiting_builds, questions;
    pthread_cond_t answered;
    size_t builder_count;
    uint64_t question_count;
};

/* Each takes one type of message, and returns false if that makes no sense. */
#define X(TYPE, name, ...) \
    bool worker_on_##name(struct worker *worker, const struct wire_##name *name, struct span data);
WIRE_TO_WORKER(X)
#undef X

/* worker.c */
extern const struct link_handlers worker_handlers;
void worker_init(struct worker *worker, struct link *client, const cl_icd_dispatch *call, cl_platform_id platform);
/* Runs the tasks and reports the commands that have ended. True if there were any. */
bool worker_advance(struct worker *worker);
/* From any thread. */
void worker_post(struct worker *worker, struct task *task);
void worker_reply(struct worker *worker, uint64_t request, cl_int code, const struct bytes *data);
/* Ends the link. Returns NULL. */
void *worker_out_of_memory(struct worker *worker);
/* What the platform last said about a failed call of this thread. The caller frees it. */
struct bytes worker_take_reason(void);

/* worker_objects.c. The results last until the next object is added. */
struct served_object *worker_add_object(struct worker *worker, uint64_t number, enum served_kind kind);
struct served_object *worker_find_object(struct worker *worker, uint64_t number, enum served_kind kind);
/* Also makes the next command wait until the object is fit for use, and puts the object's error, if any, in `*error`.
 */
const struct served_object *worker_use_memory(struct worker *worker, uint64_t number, cl_int *error);
cl_int worker_side_queue(struct worker *worker, cl_uint device, cl_command_queue *queue);

/* worker_streams.c. A command is `begin`, then enqueueing with WORKER_WAITS unless it has an error, then `end`. */
struct stream *worker_find_stream(struct worker *worker, uint64_t number);
struct stream *worker_peer_stream(struct worker *worker);
struct operation *worker_begin(struct worker *worker, struct stream *stream, uint64_t flags);
void worker_end(struct worker *worker, struct stream *stream, struct operation *operation);
void worker_add_wait(struct worker *worker, cl_event event);
void worker_drop_waits(struct worker *worker);
#define WORKER_WAITS(worker) \
    (cl_uint)((worker)->waits.size / sizeof(cl_event)), \
        (worker)->waits.size ? (const cl_event *)(void *)(worker)->waits.data : NULL
/* CL_COMPLETE for NULL. */
cl_int worker_event_status(const struct worker *worker, cl_event event);
bool worker_report(struct worker *worker);
/* Has the main thread woken when there is more to report. False if it had better not sleep. */
bool worker_watch(struct worker *worker);

/* worker_launches.c */
cl_int worker_find_kernel(struct worker *worker, struct served_object *program, uint64_t index, cl_kernel *kernel);
void worker_capture_output(struct worker *worker);
void worker_forward_output(struct worker *worker, uint64_t stream);

/* worker_transfers.c */
/* Enqueues a read or a write of a box, whose bytes are packed at `host`. */
cl_int worker_enqueue_transfer(struct worker *worker, cl_command_queue queue, const struct served_object *object,
                               const struct wire_transfer *transfer, bool writes, void *host, cl_event *event);

/* worker_passages.c */
struct passage_order {
    const struct served_object *object;
    const struct wire_transfer *transfer;
    bool writes;
    struct peer *peer; /* NULL if the other end is the client */
};

void passage_begin(struct worker *worker, struct stream *stream, struct operation *operation,
                   const struct passage_order *order);
bool passage_is_over(const struct passage *passage);
/* These only once it is over. */
cl_int passage_error(const struct passage *passage);
/* Adds the time that the bytes were on their way to the times of the command's event. */
void passage_widen_times(const struct passage *passage, uint64_t *started, uint64_t *ended);
void passage_free(struct worker *worker, struct passage *passage);

/* worker_peers.c */
struct peer {
    struct list entry;
    struct worker *worker;
    uint64_t number;
    enum { PEER_UNLINKED, PEER_LINKED, PEER_LOST } state;
    bool has_ticket;
    struct link *link;
    struct list waiting; /* tasks to run once it is linked or lost */

    /* For the thread that joins, and for the link's. */
    struct address address;
    struct ticket ticket;
    struct link *joined;
    struct fault fault;
    struct task joining, ending;
};

/* Adds the peer if it is new. NULL if there are too many. */
struct peer *worker_find_peer(struct worker *worker, uint64_t number);

/* worker_programs.c */
/* Asks the client for a file, on a thread that builds. Appends what the compiler's MESSAGE_FILE holds. */
bool worker_read_include(const char *path, struct bytes *answer);
