/* A socket with TLS 1.3 on top: both ends prove that they hold a pre-shared key, and X25519 gives forward secrecy.
 * Without TLS, before the handshake or after connection_settle has dropped it, bytes pass as they are. A call that
 * fails leaves its reason in `socket->fault`. */
#pragma once

#include "net/key.h"
#include "net/socket.h"

struct connection {
    struct socket *socket;
    struct ssl_st *tls;
    uint64_t records; /* sent under the present traffic key */
    bool starved;     /* OpenSSL has asked for input that is not there yet */
};

/* What a client calls its key in the open: a hash of it. */
struct key_identity {
    uint8_t bytes[16];
};

/* Only inside a key_finder. */
bool key_has_identity(const struct key *key, const struct key_identity *identity);
typedef bool key_finder(void *context, const struct key_identity *identity, struct key *key);

/* Takes over `socket`, and closes it on failure. NULL for NULL. */
struct connection *connection_wrap(struct socket *socket);

/* The handshake, as the client and as the server. */
bool connection_prove(struct connection *connection, const struct key *key, uint64_t deadline);
bool connection_challenge(struct connection *connection, key_finder *find, void *context, uint64_t deadline);
/* Readies a connection for a link's traffic. If `plain`, all further bytes go without TLS. */
void connection_settle(struct connection *connection, bool plain);
/* Does nothing with NULL. */
void connection_close(struct connection *connection);

/* As socket_read and socket_write. */
ssize_t connection_read(struct connection *connection, void *data, size_t size);
bool connection_write(struct connection *connection, struct span head, struct span tail);

/* These wait. */
bool connection_read_all(struct connection *connection, void *data, size_t size, uint64_t deadline);
bool connection_write_all(struct connection *connection, const struct bytes *data, uint64_t deadline);
