/* What a worker process does with its links, beside link.h: the listener hands it the connections that name them. */
#pragma once

#include "net/link.h"
#include "net/socket.h"

#include <stdatomic.h>

/* Bytes before encryption. The listener reads this through shared memory. */
struct traffic {
    _Atomic uint64_t received, sent;
    _Atomic uint32_t connections; /* made so far */
    _Atomic uint32_t connected;   /* now */
};

/* Before any link is made: where to count the client's link, and all links with other workers. */
void links_count_traffic(struct traffic *client, struct traffic *peers);

/* Runs the handshake on a socket whose preamble named link `number`, and gives the link that connection. Until the key
 * is proved, the one that it has is not disturbed. Takes over the socket. */
bool links_admit(uint64_t number, struct socket *socket, struct fault *fault);

/* Spares the other ends their wait for a process that will not be back; `exit` calls it too. The links go on working,
 * as an application's destructors may still need them. */
void links_announce_exit(void);
/* For a link that has ended: waits up to a second for the other end to learn of it. Returns the cause, or NULL. */
const char *link_finish_parting(struct link *link);
