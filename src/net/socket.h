/* A TCP socket that never blocks and never raises SIGPIPE, with a buffer each way. A forked child closes them all, so
 * that it cannot keep its parent's connections alive. One thread uses a socket at a time. */
#pragma once

#include "net/address.h"
#include "net/byte_queue.h"
#include "util/list.h"

#include <sys/types.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

struct socket {
    int file;
    struct list among_all;
    struct fault fault; /* of the last call that failed */
    bool was_cut;       /* that was because the connection had closed */
    bool was_closed;    /* and the other end had closed it, not reset it */
    struct byte_queue unsent;
    /* How much to read at once when less is wanted. While 0, no byte is taken that was not asked for. */
    size_t read_ahead;
    struct span unread; /* in `input` */
    bool ran_dry;       /* the last read took all there was */
    char input[128 << 10];
};

/* Takes over `file`, and closes it on failure. */
struct socket *socket_wrap(int file);
/* Connects to whichever of the addresses answers first. A failure also sets errno. */
struct socket *socket_connect(const struct addrinfo *candidates, uint64_t deadline, struct fault *fault);
/* Does nothing with NULL. */
void socket_close(struct socket *socket);
void socket_peer(const struct socket *socket, struct address *address);
void socket_own_address(const struct socket *socket, struct address *address);

/* Returns the bytes read, 0 if there are none now, or -1 at the end or after an error. */
ssize_t socket_read(struct socket *socket, void *data, size_t size);
/* Takes all, and keeps what the system has no room for in `unsent`. */
bool socket_write(struct socket *socket, struct span head, struct span tail);
/* Sends of `unsent` what the system has room for. */
bool socket_drain(struct socket *socket);
/* Drains, and waits until there is input. */
bool socket_await_input(struct socket *socket, uint64_t deadline);
bool socket_await_drained(struct socket *socket, uint64_t deadline);

/* Whether the other machine has left data unacknowledged for that long. One that merely does not read still answers. */
bool socket_is_unanswered(const struct socket *socket, unsigned seconds);

/* How many forks lie between the process that first used a socket and this one. */
unsigned socket_fork_generation(void);
