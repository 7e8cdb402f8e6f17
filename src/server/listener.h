/* The listener of `weft serve`. It runs no OpenCL: it checks keys, starts a worker process for each client, and passes
 * later connections on to the worker that they name. */
#pragma once

#include "net/key.h"
#include "net/link.h"

enum { LISTENER_ADDRESS_LIMIT = 16, DEFAULT_CLIENT_LIMIT = 64, UNAUTHENTICATED_LIMIT = 128 };

struct listener_options {
    const struct address *addresses; /* port 0 picks a free one */
    size_t address_count;
    const char *keys;      /* a key file or a folder of them, read again for each client */
    const struct key *key; /* or the one key */
    bool allows_plain;
    unsigned client_limit;
    const char *devices;       /* for `weft status` */
    char *const *worker_words; /* the arguments with which this program calls run_worker_process */
    /* Optional. Called once connections are accepted. */
    void (*ready)(uint16_t port);
    /* For the length of one job: logs only trouble, and stops at the end of the standard input. */
    bool is_for_job;
};

/* Returns true after SIGTERM or SIGINT, once the workers are gone; false at once if it cannot start. */
bool run_listener(const struct listener_options *options, struct fault *fault);

/* The whole of a worker process. `serve` is as worker_serve. Returns only if no listener has started this process. */
void run_worker_process(void (*serve)(struct link *client));
