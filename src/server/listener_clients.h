/* The listener's table of clients, each with its worker process. All functions may be called from any thread. */
#pragma once

#include "net/handshake.h"
#include "server/listener.h"
#include "server/listener_keys.h"

void clients_init(const struct listener_options *options);

/* Starts a worker for a client that has proved its key. */
bool clients_add(const struct request *request, const struct address *from, const struct named_key *key,
                 struct ticket *ticket, struct fault *fault);
/* False if the worker is gone; `*signal` is then what ended it, or 0. */
bool clients_have_worker(const uint8_t worker[WORKER_ID_BYTES], uint32_t *signal);
/* Sends the worker a copy of the descriptor. */
bool clients_pass_socket(const struct preamble *preamble, int file);

/* Logs that a connection was turned away, and counts it. */
void clients_refuse(const struct address *from, const struct fault *why);
void clients_append_status(struct bytes *reply);

/* Takes note of the workers that have exited. Returns how many are left. */
size_t clients_reap(void);
/* Stops the workers of those whose key is no longer accepted. */
void clients_check_keys(void);
/* Sends all workers the signal, and takes no more clients. */
void clients_stop(int signal);
