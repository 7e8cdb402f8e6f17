/* See connection.h. OpenSSL never sees the socket: it would raise SIGPIPE, and make a system call for each record. */
#include "net/connection.h"

#include "net/openssl.h"
#include "util/arithmetic.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH,
    RECORDS_PER_KEY = 1 << 22, /* TLS 1.3 allows AES-GCM 2^24.5 */
    PLAIN_READ_AHEAD = 4096,   /* small, so that bulk data goes straight to its place */
};

/* What OpenSSL's callbacks need during a handshake. */
struct handshake {
    const struct key *key; /* at a client */
    struct key_identity identity;
    key_finder *find; /* at a server */
    void *context;
    bool lacks_key;
};

static SSL_CTX *tls_context;
static BIO_METHOD *socket_method;

static int give_input(BIO *bio, char *data, int size)
{
    struct connection *connection = openssl.BIO_get_data(bio);
    ssize_t count = socket_read(connection->socket, data, (size_t)size);
    connection->starved = count == 0;
    (count ? openssl.BIO_clear_flags : openssl.BIO_set_flags)(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return count > 0 ? (int)count : -1;
}

static int take_output(BIO *bio, const char *data, int size)
{
    struct connection *connection = openssl.BIO_get_data(bio);
    struct bytes *unsent = &connection->socket->unsent.bytes;
    bytes_append(unsent, data, (size_t)size);
    return unsent->failed ? -1 : size;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool identify(const struct key *key, struct key_identity *identity)
{
    struct {
        char purpose[16];
        struct key key;
    } input = {"weft identity 1", *key};
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    bool hashed = openssl.SHA256((const uint8_t *)&input, sizeof input, digest);
    explicit_bzero(&input, sizeof input);
    memcpy(identity->bytes, digest, sizeof identity->bytes);
    return hashed;
}

bool key_has_identity(const struct key *key, const struct key_identity *identity)
{
    struct key_identity own;
    return identify(key, &own) && openssl.CRYPTO_memcmp(&own, identity, sizeof own) == 0;
}

static SSL_SESSION *make_session(SSL *tls, const struct key *key)
{
    static const uint8_t aes_128_gcm_sha256[] = {0x13, 0x01};
    const SSL_CIPHER *cipher = openssl.SSL_CIPHER_find(tls, aes_128_gcm_sha256);
    SSL_SESSION *session = cipher ? openssl.SSL_SESSION_new() : NULL;
    if (session && openssl.SSL_SESSION_set1_master_key(session, key->secret, sizeof key->secret) &&
        openssl.SSL_SESSION_set_cipher(session, cipher) &&
        openssl.SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    openssl.SSL_SESSION_free(session);
    return NULL;
}

static int use_session(SSL *tls, const EVP_MD *digest, const uint8_t **identity, size_t *size, SSL_SESSION **session)
{
    (void)digest; /* SHA-256, as there is one cipher suite */
    struct handshake *handshake = openssl.SSL_get_ex_data(tls, 0);
    *identity = handshake->identity.bytes;
    *size = sizeof handshake->identity.bytes;
    return identify(handshake->key, &handshake->identity) && (*session = make_session(tls, handshake->key));
}

/* Failing ends the handshake, so that one connection tries one key. */
static int find_session(SSL *tls, const uint8_t *identity, size_t size, SSL_SESSION **session)
{
    struct handshake *handshake = openssl.SSL_get_ex_data(tls, 0);
    struct key key;
    handshake->lacks_key = true;
    if (size == sizeof handshake->identity) {
        memcpy(&handshake->identity, identity, size);
        handshake->lacks_key = !handshake->find(handshake->context, &handshake->identity, &key);
    }
    *session = handshake->lacks_key ? NULL : make_session(tls, &key);
    explicit_bzero(&key, sizeof key);
    return *session != NULL;
}

static bool configure(SSL_CTX *context)
{
    /* The system's configuration must not take forward secrecy away. */
    openssl.SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    openssl.SSL_CTX_set_psk_use_session_callback(context, use_session);
    openssl.SSL_CTX_set_psk_find_session_callback(context, find_session);
    return openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL) &&
           openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MAX_PROTO_VERSION, TLS1_3_VERSION, NULL) &&
           openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_GROUPS_LIST, 0, "X25519") &&
           openssl.SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") &&
           openssl.SSL_CTX_set_num_tickets(context, 0);
}

/* The thread may be the application's, with errors of its own in OpenSSL's queue. Ours come after a mark. */
static void leave(void)
{
    openssl.ERR_pop_to_mark();
    openssl_leave();
}

static void set_up(void)
{
    if (!openssl_enter())
        return;
    openssl.ERR_set_mark();
    int type = openssl.BIO_get_new_index();
    socket_method = type < 0 ? NULL : openssl.BIO_meth_new(type | BIO_TYPE_SOURCE_SINK, "weft");
    SSL_CTX *context = openssl.SSL_CTX_new(openssl.TLS_method());
    if (socket_method && context && configure(context) && openssl.BIO_meth_set_read(socket_method, give_input) &&
        openssl.BIO_meth_set_write(socket_method, take_output) && openssl.BIO_meth_set_ctrl(socket_method, control))
        tls_context = context;
    else
        openssl.SSL_CTX_free(context);
    leave();
}

static bool enter(struct connection *connection)
{
    connection->starved = false;
    if (!openssl_enter())
        return fault_set(&connection->socket->fault, "the process is exiting");
    openssl.ERR_set_mark();
    return true;
}

/* Leaves the socket's own reason in place if that has failed. True if the other end has sent an alert. */
static bool note_error(struct connection *connection)
{
    if (connection->socket->was_cut)
        return false;
    unsigned long error = openssl.ERR_peek_last_error();
    const char *reason = openssl.ERR_reason_error_string(error);
    fault_set(&connection->socket->fault, "TLS failed: %s", reason ? reason : "the session was closed");
    return ERR_GET_LIB(error) == ERR_LIB_SSL && ERR_GET_REASON(error) >= SSL_AD_REASON_OFFSET;
}

static bool start_tls(struct connection *connection, struct handshake *handshake)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!openssl_load(&connection->socket->fault))
        return false;
    pthread_once(&once, set_up);
    if (!enter(connection))
        return false;
    SSL *tls = connection->tls = tls_context ? openssl.SSL_new(tls_context) : NULL;
    BIO *bio = tls && openssl.SSL_set_ex_data(tls, 0, handshake) ? openssl.BIO_new(socket_method) : NULL;
    if (bio) {
        openssl.BIO_set_data(bio, connection);
        openssl.BIO_set_init(bio, 1);
        openssl.SSL_set_bio(tls, bio, bio);
        /* With no trusted certificates, a client so refuses a server that shows one in place of the key. */
        openssl.SSL_set_verify(tls, handshake->key ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
        (handshake->key ? openssl.SSL_set_connect_state : openssl.SSL_set_accept_state)(tls);
    }
    leave();
    return bio || fault_set(&connection->socket->fault, "OpenSSL cannot set up TLS 1.3 with X25519 and AES-GCM");
}

static bool shake_hands(struct connection *connection, struct handshake *handshake, uint64_t deadline)
{
    if (!start_tls(connection, handshake))
        return false;
    struct socket *socket = connection->socket;
    while (enter(connection)) {
        bool finished = openssl.SSL_do_handshake(connection->tls) == 1;
        bool used_key = finished && openssl.SSL_session_reused(connection->tls);
        bool alerted = !finished && !connection->starved && note_error(connection);
        leave();
        if (used_key)
            return socket_await_drained(socket, deadline);
        if (finished || !connection->starved) {
            struct fault cause = socket->fault;
            bool was_cut = socket->was_cut;
            socket_drain(socket); /* our alert */
            socket->was_cut = was_cut;
            if (handshake->lacks_key || (alerted && handshake->key))
                return fault_set(&socket->fault, "the key is not one that the server accepts");
            return fault_set(&socket->fault, "%s", finished ? "the other end did not use the key" : cause.text);
        }
        if (!socket_await_input(socket, deadline))
            break;
    }
    return false;
}

bool connection_prove(struct connection *connection, const struct key *key, uint64_t deadline)
{
    return shake_hands(connection, &(struct handshake){.key = key}, deadline);
}

bool connection_challenge(struct connection *connection, key_finder *find, void *context, uint64_t deadline)
{
    return shake_hands(connection, &(struct handshake){.find = find, .context = context}, deadline);
}

static void drop_tls(struct connection *connection)
{
    if (connection->tls && openssl_enter()) {
        openssl.SSL_free(connection->tls);
        openssl_leave();
    }
    connection->tls = NULL;
}

void connection_settle(struct connection *connection, bool plain)
{
    if (plain)
        drop_tls(connection);
    connection->socket->read_ahead = plain ? PLAIN_READ_AHEAD : sizeof connection->socket->input;
}

struct connection *connection_wrap(struct socket *socket)
{
    struct connection *connection = socket ? calloc(1, sizeof *connection) : NULL;
    if (connection)
        connection->socket = socket;
    else
        socket_close(socket);
    return connection;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    drop_tls(connection);
    socket_close(connection->socket);
    free(connection);
}

ssize_t connection_read(struct connection *connection, void *data, size_t size)
{
    if (!connection->tls)
        return socket_read(connection->socket, data, size);
    if (!enter(connection))
        return -1;
    ssize_t count = openssl.SSL_read(connection->tls, data, (int)min_u64(size, RECORD_BYTES));
    if (count <= 0)
        count = connection->starved ? 0 : -1;
    if (count < 0)
        note_error(connection);
    leave();
    return count;
}

static bool encrypt_span(struct connection *connection, struct span data)
{
    connection->records += divide_up(data.size, RECORD_BYTES);
    if (connection->records > RECORDS_PER_KEY && openssl.SSL_key_update(connection->tls, SSL_KEY_UPDATE_NOT_REQUESTED))
        connection->records = 0;
    return !data.size || openssl.SSL_write(connection->tls, data.data, (int)data.size) > 0;
}

bool connection_write(struct connection *connection, struct span head, struct span tail)
{
    if (!connection->tls)
        return socket_write(connection->socket, head, tail);
    if (!enter(connection))
        return false;
    bool encrypted = encrypt_span(connection, head) && encrypt_span(connection, tail);
    if (!encrypted)
        note_error(connection);
    leave();
    return encrypted && socket_drain(connection->socket);
}

bool connection_read_all(struct connection *connection, void *data, size_t size, uint64_t deadline)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = connection_read(connection, (char *)data + done, size - done);
        if (count < 0 || (count == 0 && !socket_await_input(connection->socket, deadline)))
            return false;
        done += (size_t)count;
    }
    return true;
}

bool connection_write_all(struct connection *connection, const struct bytes *data, uint64_t deadline)
{
    if (data->failed)
        return fault_set(&connection->socket->fault, "out of memory");
    return connection_write(connection, bytes_span(data), (struct span){0}) &&
           socket_await_drained(connection->socket, deadline);
}
