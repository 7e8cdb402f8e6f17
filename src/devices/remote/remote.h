/* What the files of the remote back end share. A session is one link to one worker. All of its devices are in one
 * memory domain, since the worker's own platform moves bytes between them. */
#pragma once

#include "core/backend.h"
#include "core/foreign.h"
#include "net/messages.h"
#include "util/thread.h"

enum { MAX_SESSIONS = 256 };

/* The commands that were sent down one of the worker's in-order queues. */
struct remote_stream {
    struct list jobs;     /* those that the worker has not reported, oldest first */
    uint64_t last, done;  /* positions */
    uint64_t latest_time; /* the end of its last timed command, on our clock */
};

/* The way from another session's worker to this one's. */
struct route {
    enum route_state { ROUTE_UNTRIED, ROUTE_PREPARING, ROUTE_DIRECT, ROUTE_BROKEN } state;
    struct ticket ticket; /* while preparing */
};

/* Lasts as long as the process. */
struct session {
    struct domain domain;
    struct link *link;
    struct address address;
    unsigned number;
    struct bytes greeting; /* the devices' descriptions point into it */
    atomic_bool has_batch; /* commands were sent since the last flush */

    /* Guards the rest. It is taken under a context's graph_lock, and never under another session's. */
    pthread_mutex_t lock;
    bool has_ended;
    struct fault cause;
    struct remote_stream *streams;
    size_t stream_count;
    uint64_t object_count, request_count, tag_count;
    struct bytes free_objects; /* numbers to use again */
    struct list requests;
    pthread_cond_t replied;
    struct bytes scratch;
    int64_t clock_offset; /* ours less the worker's */
    struct route routes[MAX_SESSIONS];
};

struct remote_device {
    struct session *session;
    unsigned number; /* at the worker */
    struct span image_formats;
    cl_version served_version;
};

static inline struct session *session_of(cl_device_id device)
{
    return ((const struct remote_device *)device->state)->session;
}

struct remote_kernel {
    struct remote_program *program;
    uint32_t index, argument_count;
    bool prints;
};

struct remote_program {
    struct session *session;
    uint64_t number;
    uint32_t kernel_count;
    struct remote_kernel kernels[];
};

/* Something in a stream. It ends once the worker has reported it and its bulk data, if any, has moved. */
struct remote_job {
    struct list link;
    struct session *session;
    uint64_t position; /* 0 if it was never sent */
    uint32_t stream;
    cl_int status;
    bool awaits_report, awaits_bulk, is_timed;
    uint64_t submitted, started, ended;
    uint64_t peer_tag;       /* of a copy from another server, until it is missed */
    struct command *command; /* what it does; NULL for the read of a relay */
    struct parcel *parcel;   /* of a transfer that is not inline */
    void (*end)(struct remote_job *job);
};

/* The bulk data of a job. */
struct parcel {
    struct bulk bulk;
    struct remote_job *job;
    char *packed; /* if the host's bytes are not one run */
    bool is_download;
};

/* Each takes one type of message, and returns false if that makes no sense. */
#define X(TYPE, name, ...) \
    bool remote_on_##name(struct session *session, const struct wire_##name *name, struct span data);
WIRE_TO_CLIENT(X)
#undef X

/* session.c */
extern const struct link_handlers session_handlers;
/* Gives it the next number, and does not start the link. One thread at a time. NULL if memory is short or there are too
 * many. */
struct session *session_create(struct link *link, const struct address *address);
/* NULL if there is none. */
struct session *session_numbered(uint64_t number);
void sessions_flush(void);
/* Both under the session's lock, which the message that names the number must be sent under too. 0 if none is left. */
uint64_t session_add_object(struct session *session);
void session_release_object(struct session *session, uint64_t number);

/* A message whose sender waits for the reply. */
struct remote_request {
    struct list link;
    uint64_t number;
    atomic_bool is_replied;
    cl_int code;
    struct bytes *reply;
    struct file_rights *rights; /* of a build */
};

/* Under the session's lock: numbers the request, which the caller then sends and must wait for. */
uint64_t request_begin(struct session *session, struct remote_request *request);
/* Gives up after `seconds`, unless that is 0, and ends the link then. */
cl_int request_wait(struct session *session, struct remote_request *request, unsigned seconds);
/* Under the session's lock. */
struct remote_request *request_find(struct session *session, uint64_t number);
/* The OpenCL error that a message's `error` stands for. */
cl_int remote_error(uint64_t error);

/* streams.c. The first three need the session's lock. */
/* Puts the job into a stream of the device, behind those that its command waits for, and returns what the command's
 * message begins with. That message must be the next one. */
struct wire_step job_begin(struct remote_job *job, const struct remote_device *device);
/* Likewise, in a stream that no command holds up. */
struct wire_step job_begin_aside(struct remote_job *job, struct session *session);
struct remote_job *job_find(struct session *session, uint64_t stream, uint64_t position);
/* Takes note that the job's bulk data has moved, or never will. */
void job_end_bulk(struct remote_job *job, bool moved);
void streams_fail(struct session *session);

/* transfers.c. The `send` functions need the session's lock, and return an error only if they have sent nothing. */
extern const struct domain_functions remote_domain_functions;
cl_int remote_send_copy(struct remote_job *job, const struct remote_device *device);
cl_int remote_send_fill(struct remote_job *job, const struct remote_device *device);
/* Locates a place in the domain, and the box as that counts it. */
struct wire_transfer remote_locate(const struct place *place, struct box box);
/* Offers or expects the bytes at `data` for the job. The session's lock is held. */
void parcel_post(struct parcel *parcel, const struct wire_transfer *transfer, void *data);
/* The size of the data that a DONE must bring for the job, and the taking of it. */
size_t remote_inline_size(const struct remote_job *job);
void remote_unpack(const struct command *command, const char *packed);

/* peers.c */
bool remote_copies_from(cl_device_id device, cl_device_id peer);
cl_int remote_send_peer_copy(struct remote_job *job, const struct remote_device *device);
/* Gives up every route from a session that has ended. */
void routes_drop_from(const struct session *source);

/* files.c */
/* Which files the server may have for one build. Both are paths, each with its NUL. */
struct file_rights {
    struct bytes folders, names;
};

/* False if memory is short. The caller frees the rights either way. */
bool file_rights_init(struct file_rights *rights, const struct driver_order *order);
void file_rights_free(struct file_rights *rights);

/* programs.c */
extern const struct foreign_functions remote_foreign_functions;
void *remote_find_kernel(void *loaded_program, size_t index);
cl_int remote_send_launch(struct remote_job *job, const struct remote_device *device);

/* device.c */
extern const struct backend remote_backend;

/* discover.c. The last two are its steps for a session whose link has been started, and fill in `fault` if they fail.
 */
bool remote_discover(const char *argument);
bool remote_greet(struct session *session, struct fault *fault);
bool remote_add_devices(struct session *session, struct fault *fault);
