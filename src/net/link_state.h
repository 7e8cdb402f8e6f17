/* The inside of a link, shared by the files that implement it. Functions here are called with the link's lock held. */
#pragma once

#include "net/handshake.h"
#include "net/link.h"
#include "net/link_accept.h"
#include "util/thread.h"

enum {
    FRAME_HEADER_BYTES = 24,
    FRAME_BODY_LIMIT = 256 << 10,
    BULK_BUCKETS = 1024,
    PARTING_NANOSECONDS = 1000000000,
};

#define NO_DATA_GETS_THROUGH "connections open, but no data gets through"

/* A frame is its kind and the size of its body, of 32 bits each, two numbers of 64 bits, and the body. */
enum frame_kind {
    FRAME_STREAM = 1, /* bytes received, credit; the next bytes of the stream of messages, or none */
    FRAME_RESUME,     /* bytes received, credit: the first frame on a connection */
    FRAME_PULL,       /* tag, bytes still wanted */
    FRAME_CHUNK,      /* tag, size of the transfer; its next bytes */
    FRAME_WITHHELD,   /* tag */
    FRAME_TAKEN,      /* tag, number of this receipt */
    FRAME_DECLINED,   /* tag, number of this receipt */
    FRAME_CONFIRM,    /* receipts seen */
    FRAME_LEAVING,    /* the process is exiting, and will not resume */
    FRAME_GOODBYE,    /* the reason, or nothing after an orderly close */
    FRAME_UNHEARD,    /* bytes received, credit: the heartbeat of an accepting end to which nothing comes */
};

struct frame {
    uint32_t kind, size;
    uint64_t first, second;
};

/* The link's own thread. */
struct keeper {
    int bell;    /* an eventfd; -1 while there is no thread */
    bool dozing; /* it will not look again soon unless the bell rings */
    bool rung;
    bool attended; /* a caller has polled since its last look */
    bool active;   /* something was queued since then */
};

/* Positions count the bytes of the stream of messages, each of which is a 32-bit size and that many bytes. */
struct outgoing {
    struct byte_queue kept; /* from `acknowledged` on */
    uint64_t acknowledged, sent, credit;
};

struct incoming {
    struct bytes arrived;
    struct byte_queue handling; /* the deliverer's: what came before `arrived` */
    uint64_t received, handled;
    uint64_t needed; /* the end of the first message that is not whole */
    uint64_t told_received, told_credit;
    bool has_messages; /* there may be a whole one */
};

struct transfers {
    struct list offers[BULK_BUCKETS], expectations[BULK_BUCKETS]; /* by tag */
    struct list to_send, to_pull, finished;                       /* in turn */
    size_t stand_ins;
    struct byte_queue receipts; /* frames, from `receipts_confirmed` on */
    uint64_t receipts_confirmed, receipts_sent;
    uint64_t receipts_seen, told_receipts_seen;
};

/* What starts afresh with each connection. */
struct wire {
    struct connection *connection;
    bool told_resume, may_stream, told_leaving, told_goodbye;
    uint64_t opened_at, heard_at, spoke_at;
    bool has_news;    /* something other than FRAME_UNHEARD has come since `heard_at` */
    bool is_on_trial; /* it replaces another, and no message or transfer has got any further on it */
    bool sent_data;   /* of messages or transfers */
    char header[FRAME_HEADER_BYTES];
    size_t header_size;
    struct frame frame; /* once the header is whole; `size` counts down */
    struct bulk *filling;
    char reason[sizeof(struct fault)];
    size_t reason_size;
};

struct link {
    /* Constant once the link is shared. */
    struct ticket ticket;
    char name[ADDRESS_TEXT_BYTES];
    struct addrinfo *server; /* at the end that dials */
    bool is_direct;          /* nothing passes its connections on */
    bool offline;
    unsigned generation;
    const struct link_handlers *handlers;
    void *owner;
    struct traffic *traffic; /* or NULL */

    struct list among_all; /* under the lock of link_accept.c */

    /* The rest is under `lock`. The thread that is `pumping` alone uses `wire`, `frames` and `body`, and the one that
     * is `delivering` alone calls handlers; both let go of the lock meanwhile. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool pumping, flush_again, delivering;
    pthread_t deliverer;
    uint64_t progress; /* grows whenever bytes move */
    _Atomic uint64_t deliveries;
    atomic_bool woken;
    bool held, heartbeat_due, leaving, other_is_leaving;

    struct keeper keeper;
    struct outgoing out;
    struct incoming in;
    struct transfers bulk;
    struct wire wire;
    struct connection *replacement; /* for the next pump to install */
    bool was_connected;
    bool was_closed;      /* the last connection was closed by the other end, not reset or lost */
    uint64_t give_up_at;  /* while there is no connection */
    struct fault trouble; /* why there is none */
    unsigned stalls;      /* connections in a row that broke with data sent and none of it known to have arrived */
    uint64_t stalled_at;  /* when the first of them broke */

    atomic_bool ended, reported_end;
    struct fault cause, farewell; /* empty after an orderly close */
    uint64_t part_by;
    bool drops_messages, closing, abandoned;

    struct span fed;
    struct bytes frames;
    char body[64 << 10];
};

static inline void link_lock(struct link *link)
{
    pthread_mutex_lock(&link->lock);
}

static inline void link_unlock(struct link *link)
{
    pthread_mutex_unlock(&link->lock);
}

static inline bool link_is_inherited(const struct link *link)
{
    return link->generation != socket_fork_generation();
}

static inline bool link_is_in_handler(const struct link *link)
{
    return link->delivering && pthread_equal(link->deliverer, pthread_self());
}

/* Whether the socket is full. */
static inline bool link_is_congested(const struct link *link)
{
    return !link->pumping && link->wire.connection && byte_queue_size(&link->wire.connection->socket->unsent);
}

/* link.c. The first two are called without the lock. */
struct link *link_create(const struct ticket *ticket, const char *name);
void link_free(struct link *link);
/* `cause` is NULL for an orderly end. `farewell` is what the other end is told. Only the first call counts. */
void link_end(struct link *link, const char *cause, const char *farewell);
/* Ends the link for something that the other end has sent, or for lack of memory. Returns false. */
bool link_refuse(struct link *link, const char *reason);
/* Waits for `changed`. False once the deadline has passed. */
bool link_await(struct link *link, uint64_t deadline);

/* link_accept.c, without the lock. */
void link_delist(struct link *link);
struct connection *link_dial(const struct link *link, uint64_t deadline, enum setback *setback, struct fault *fault);

/* link_deliver.c */
bool link_has_deliveries(const struct link *link);
void link_deliver(struct link *link);

/* link_frames.c */
void bytes_append_frame(struct bytes *bytes, struct frame frame);
/* Sends, and maybe receives, about a frame's worth. Does nothing while another thread is at it. */
void link_pump(struct link *link, bool receive);
bool link_has_output(const struct link *link);
/* Not while another thread is pumping. */
void link_lose_connection(struct link *link, const char *reason);

/* link_bulk.c */
void transfers_init(struct transfers *transfers);
/* Forgets what the last connection was asked for, and asks again. */
void transfers_restart(struct transfers *transfers);
/* Moves every open transfer to `finished`. */
void transfers_abort(struct transfers *transfers);
bool transfers_owe_receipts(const struct transfers *transfers);
bool transfers_have_output(const struct transfers *transfers);
/* Appends frames. Returns the body of the last, if that is a chunk. */
struct span transfers_compose(struct transfers *transfers, struct bytes *frames);
/* Acts on the header of a frame about a transfer. For a chunk, sets `wire.filling`. */
bool transfers_receive(struct link *link, struct frame frame);
/* Counts `size` more bytes as arrived in `bulk`. */
void transfers_fill(struct link *link, struct bulk *bulk, size_t size);
/* Takes the next finished transfer, or NULL. */
struct bulk *transfers_pop_finished(struct transfers *transfers, bool *moved);

/* link_keeper.c */
bool keeper_start(struct link *link);
/* Has the link's thread look now, whoever else has been polling. */
void keeper_ring(struct link *link);
/* Has it look within a millisecond. */
void keeper_remind(struct link *link);
