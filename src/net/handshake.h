/* How a connection begins. The client names a link in a preamble and the listener gives a verdict, both in the open,
 * since TLS must start in the process that keeps the connection. With the listener itself, TLS is followed by one
 * request and its reply. docs/protocol.md has the bytes. */
#pragma once

#include "net/connection.h"

enum {
    PROTOCOL_VERSION = 1,
    HANDSHAKE_SECONDS = 5,
    REQUEST_LIMIT = 1024,
    REPLY_LIMIT = 4 << 20,
};

/* A worker of all zeros means the listener. */
struct preamble {
    uint8_t worker[WORKER_ID_BYTES];
    uint64_t link;
};

enum verdict {
    VERDICT_PROCEED,
    VERDICT_OTHER_VERSION,
    VERDICT_WORKER_GONE, /* the detail is the signal that ended it, or 0 */
};

enum request_kind { REQUEST_WORKER = 1, REQUEST_STATUS };

struct request {
    enum request_kind kind;
    bool plain;
    uint32_t grace_seconds;
    const char *program; /* for the server's log */
};

/* A reply is a 32-bit flag. If that is set a ticket and the client's address follow, or what status.h describes; else
 * the reason as a string. */

uint64_t handshake_deadline(void);

/* Why an attempt to connect failed. */
enum setback {
    SETBACK_OTHER,
    SETBACK_REFUSED, /* the port is closed */
    SETBACK_CUT,     /* the connection closed halfway */
    SETBACK_FINAL,   /* the listener's verdict */
};

/* For a first connection, which is not worth a wait for a server that is not there. Counts, and pauses. */
bool handshake_should_retry(enum setback setback, unsigned *attempts, uint64_t deadline);

/* The client's side. */
struct connection *handshake_dial(const struct addrinfo *candidates, const struct preamble *preamble,
                                  const struct key *key, uint64_t deadline, enum setback *setback, struct fault *fault);

/* The numeric addresses of a connection. */
struct ends {
    struct address client, server;
};

/* Asks the listener at `address`, with the user's key. `*granted` then reads what follows the flag in `reply`. */
bool handshake_ask(const struct address *address, const struct request *request, struct bytes *reply,
                   struct reader *granted, struct ends *ends, struct fault *fault);

/* The steps of those two that decode. They and what follows leave the reason for a failure in the socket. */
bool handshake_read_verdict(struct connection *connection, uint64_t deadline, enum setback *setback);
bool handshake_read_reply(struct connection *connection, struct bytes *reply, struct reader *granted,
                          uint64_t deadline);

/* The listener's side. Another version gets its verdict here. */
bool handshake_read_preamble(struct connection *connection, struct preamble *preamble, uint64_t deadline);
bool handshake_write_verdict(struct connection *connection, enum verdict verdict, uint32_t detail, uint64_t deadline);
/* `request` points into `storage`. */
bool handshake_read_request(struct connection *connection, struct bytes *storage, struct request *request,
                            uint64_t deadline);
bool handshake_write_reply(struct connection *connection, bool granted, const struct bytes *body, uint64_t deadline);
