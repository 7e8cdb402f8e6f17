/* A link carries messages and bulk data between two processes: a client and its worker, or two workers. Messages
 * arrive in order and exactly once. A broken connection is replaced out of sight; only the end of the link shows.
 * docs/protocol.md has the protocol.
 *
 * Each link has a thread of its own, but a caller that waits (link_help, link_poll) does the socket's work itself,
 * and the link's thread then stands back. All functions may be called from any thread, also from a handler unless they
 * say otherwise. In a forked child every inherited link has ended, and calls no handler. */
#pragma once

#include "net/address.h"
#include "net/ticket.h"
#include "util/list.h"

enum {
    LINK_MESSAGE_LIMIT = 256 << 20, /* a longer message ends the link */
    LINK_WINDOW_BYTES = 4 << 20,    /* of messages that a receiver holds unhandled, beside one longer message */
    LINK_BACKLOG_BYTES = 8 << 20,   /* of messages that a sender holds before link_has_room says no */
    LINK_BULK_LIMIT = 1 << 18,      /* transfers that one end has asked for and the other has not yet offered */
    LINK_BULK_THRESHOLD = 64 << 10, /* less data than this travels better inside a message */
};

struct link;

/* Handlers, and the `done` of bulk transfers, are called one at a time with no lock held, and never from inside
 * link_send, link_flush, link_offer or link_expect. */
struct link_handlers {
    /* `message` lasts until the handler returns, and is not aligned. */
    void (*message)(void *owner, struct span message);
    /* The last call, after the messages that had arrived and the `done` of every transfer. `cause` is one line that
     * names the other end, or NULL if that end closed the link in good order. */
    void (*ended)(void *owner, const char *cause);
    /* If set, the link's thread calls no handler: the owner loops over link_poll and link_sleep, and its handlers may
     * block. Else handlers should be brief, or the other end takes this one for dead. */
    bool owner_polls;
};

/* Making links. Each returns NULL after filling in `fault`. */

/* Has the server at `address` start a worker, with the key of WEFT_KEY_FILE. Blocks for at most a few seconds. */
struct link *link_connect(const struct address *address, struct fault *fault);

/* Links between workers. The client makes a ticket and sends it to both, and to `from` the address of `to`. The worker
 * of `to` calls link_accept, which returns at once; that link ends if nobody joins in time. The worker of `from` calls
 * link_join, which blocks for at most a few seconds, and fails if the servers cannot reach each other. */
bool link_make_ticket(struct link *from, struct link *to, struct ticket *ticket);
struct link *link_accept(const struct ticket *ticket, struct fault *fault);
struct link *link_join(const struct address *address, const struct ticket *ticket, struct fault *fault);

/* Starts the link's thread. Nothing is received before this. `handlers` must outlive the link. */
bool link_start(struct link *link, const struct link_handlers *handlers, void *owner);
/* Ends the link now, as for a message that makes no sense. The other end is told the reason, if it can be reached. No
 * more messages are handled; `ended` follows. */
__attribute__((format(printf, 2, 3))) void link_fail(struct link *link, const char *format, ...);
/* Sends what is left, for up to a second, ends the link and frees it. Open transfers get their `done`, but `ended` is
 * not called. Not from a handler of this link, and no other thread may be using it. */
void link_close(struct link *link);

/* The other end, as "HOST:PORT". */
const char *link_name(const struct link *link);
/* True from the moment that the link is lost, which may be before `ended` is called. */
bool link_has_ended(const struct link *link);

/* Sending. */

/* Copies `head` and `tail` into the batch as one message. Never blocks. The batch leaves when it is large, at
 * link_flush, link_help or link_poll, or within a millisecond. False if the link has ended; lack of memory ends it. */
bool link_send(struct link *link, struct span head, struct span tail);
/* Writes the batch to the socket on this thread, as far as that goes without blocking. */
void link_flush(struct link *link);

/* Back-pressure. link_send takes all that it is given, so a producer asks first, where it holds no lock. */
bool link_has_room(struct link *link);
/* Returns once there is room, or the link has ended. Inside a handler of this link it returns at once. */
void link_wait_for_room(struct link *link);
/* While held, no message is handled, so the other end runs out of room. Bulk transfers go on. */
void link_hold(struct link *link, bool held);

/* Bulk data goes from the sender's memory to the receiver's with no copy kept, in pieces between which messages pass.
 * One end offers and the other expects, under the same tag and size, in either order and whenever each is ready: no
 * byte moves before both have. Every tag gets exactly one call at each end, ever; the two directions have separate
 * tags. Data that is expected before it is offered costs no round trip. Transfers are in no order with each other or
 * messages. */
struct bulk {
    uint64_t tag;
    /* Must stay valid, and at the sender unchanged, until `done`. NULL calls the transfer off, whatever the size. */
    void *data;
    uint64_t size;
    /* `moved` says that the receiver has all bytes; if not, it was called off or the link ended. May free the bulk. */
    void (*done)(struct bulk *bulk, bool moved);

    /* The link's own. */
    struct list by_tag, in_turn;
    uint64_t left, least_wanted;
    int stage;
};

/* Both return false, and never call `done`, if the link has ended. Like messages, they leave with the batch. */
bool link_offer(struct link *link, struct bulk *bulk);
bool link_expect(struct link *link, struct bulk *bulk);

/* Waiting. Inside a handler of this link, these only flush. */

/* Flushes, then receives and calls handlers on this thread until `finished(argument)`. Returns false instead once the
 * link has been quiet for a fraction of a millisecond; the link's thread then carries on, and the caller may sleep. */
bool link_help(struct link *link, bool (*finished)(void *argument), void *argument);
/* Flushes, receives and calls handlers, once and without blocking. True if anything happened. */
bool link_poll(struct link *link);
/* With `owner_polls`. Polls for a moment, then sleeps. Returns after a handler was called or link_wake; false once
 * `ended` has been called. */
bool link_sleep(struct link *link);
void link_wake(struct link *link);

/* For fuzzing: a link with no socket and no thread, whose output is dropped. link_feed takes bytes as if they had come
 * out of TLS, and calls handlers. */
struct link *link_create_offline(void);
void link_feed(struct link *link, struct span input);
