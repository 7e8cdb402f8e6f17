/* What passes between the listener and a worker process: packets on a socket pair, each with a file descriptor. When
 * the listener's end closes, the worker stops. */
#pragma once

#include "net/link_accept.h"

enum { CONTROL_FILE = 3 }; /* in the worker */

/* The first packet. Its descriptor is a file that holds a `struct worker_counters`. Each later packet is the 64-bit
 * number of a link, and comes with a socket whose preamble named it. */
struct worker_setup {
    struct ticket ticket;
    uint64_t number; /* of the client, for the log */
    bool is_quiet;
};

struct worker_counters {
    struct traffic client, peers;
};

/* Neither blocks the listener. `control_receive` returns the descriptor, or -1 with errno 0 at the end. */
bool control_send(int control, const void *packet, size_t size, int file);
int control_receive(int control, void *packet, size_t size);
