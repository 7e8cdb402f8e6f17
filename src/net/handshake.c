/* See handshake.h. */
#include "net/handshake.h"

#include "util/thread.h"

#include <errno.h>
#include <unistd.h>

enum { FIRST_ATTEMPTS = 8 };

static const char magic[4] = {'W', 'E', 'F', 'T'};

uint64_t handshake_deadline(void)
{
    return clock_nanoseconds() + HANDSHAKE_SECONDS * NANOSECONDS_PER_SECOND;
}

static bool write_and_free(struct connection *connection, struct bytes *data, uint64_t deadline)
{
    bool written = connection_write_all(connection, data, deadline);
    bytes_free(data);
    return written;
}

static bool read_word(struct connection *connection, uint32_t *word, uint64_t deadline)
{
    char data[sizeof *word];
    if (!connection_read_all(connection, data, sizeof data, deadline))
        return false;
    *word = read_u32(&(struct reader){.rest = {data, sizeof data}});
    return true;
}

/* The eight bytes with which every version's preamble and verdict begin. */
static struct bytes opening(void)
{
    struct bytes bytes = {0};
    bytes_append(&bytes, magic, sizeof magic);
    bytes_append_u32(&bytes, PROTOCOL_VERSION);
    return bytes;
}

static bool read_opening(struct connection *connection, uint32_t *version, uint64_t deadline)
{
    char start[sizeof magic];
    if (!connection_read_all(connection, start, sizeof start, deadline))
        return false;
    if (memcmp(start, magic, sizeof magic) != 0)
        return fault_set(&connection->socket->fault, "it does not speak Weft's protocol");
    return read_word(connection, version, deadline);
}

static bool read_sized(struct connection *connection, size_t limit, struct bytes *body, uint64_t deadline)
{
    uint32_t size;
    if (!read_word(connection, &size, deadline))
        return false;
    if (size > limit)
        return fault_set(&connection->socket->fault, "it announced %u bytes, and the limit is %zu", size, limit);
    void *data = bytes_extend(body, size);
    return data ? connection_read_all(connection, data, size, deadline)
                : fault_set(&connection->socket->fault, "out of memory");
}

static bool write_sized(struct connection *connection, uint32_t first, const struct bytes *rest, uint64_t deadline)
{
    struct bytes whole = {.failed = rest->failed};
    bytes_append_u32(&whole, (uint32_t)(sizeof first + rest->size));
    bytes_append_u32(&whole, first);
    bytes_append(&whole, rest->data, rest->size);
    return write_and_free(connection, &whole, deadline);
}

static bool write_preamble(struct connection *connection, const struct preamble *preamble, uint64_t deadline)
{
    struct bytes bytes = opening();
    bytes_append(&bytes, preamble->worker, sizeof preamble->worker);
    bytes_append_u64(&bytes, preamble->link);
    return write_and_free(connection, &bytes, deadline);
}

bool handshake_read_preamble(struct connection *connection, struct preamble *preamble, uint64_t deadline)
{
    uint32_t version = 0, low, high;
    if (!read_opening(connection, &version, deadline))
        return false;
    if (version != PROTOCOL_VERSION) {
        handshake_write_verdict(connection, VERDICT_OTHER_VERSION, 0, deadline);
        /* Closing with input unread would reset the connection, and could take the verdict with it. */
        char rest[REQUEST_LIMIT];
        connection_read(connection, rest, sizeof rest);
        return fault_set(&connection->socket->fault, "it speaks protocol version %u, and this server version %d",
                         version, PROTOCOL_VERSION);
    }
    if (!connection_read_all(connection, preamble->worker, sizeof preamble->worker, deadline) ||
        !read_word(connection, &low, deadline) || !read_word(connection, &high, deadline))
        return false;
    preamble->link = (uint64_t)high << 32 | low;
    return true;
}

bool handshake_write_verdict(struct connection *connection, enum verdict verdict, uint32_t detail, uint64_t deadline)
{
    struct bytes bytes = opening();
    bytes_append_u32(&bytes, verdict);
    bytes_append_u32(&bytes, detail);
    return write_and_free(connection, &bytes, deadline);
}

bool handshake_read_verdict(struct connection *connection, uint64_t deadline, enum setback *setback)
{
    struct fault *fault = &connection->socket->fault;
    uint32_t version = 0, verdict, detail;
    if (!read_opening(connection, &version, deadline))
        return false;
    if (version != PROTOCOL_VERSION) {
        *setback = SETBACK_FINAL;
        return fault_set(fault, "the server speaks protocol version %u, and this client version %d", version,
                         PROTOCOL_VERSION);
    }
    if (!read_word(connection, &verdict, deadline) || !read_word(connection, &detail, deadline))
        return false;
    if (verdict == VERDICT_PROCEED)
        return true;
    *setback = SETBACK_FINAL;
    const char *signal = detail < 64 ? sigabbrev_np((int)detail) : NULL;
    if (detail && signal)
        return fault_set(fault, "the worker process was ended by SIG%s", signal);
    return fault_set(fault, "the worker process is gone");
}

bool handshake_should_retry(enum setback setback, unsigned *attempts, uint64_t deadline)
{
    if (setback != SETBACK_CUT || ++*attempts >= FIRST_ATTEMPTS || clock_nanoseconds() > deadline)
        return false;
    usleep(1000U << *attempts);
    return true;
}

static void hang_up(struct connection *connection, enum setback *setback, struct fault *fault)
{
    if (connection->socket->was_cut)
        *setback = SETBACK_CUT;
    *fault = connection->socket->fault;
    connection_close(connection);
}

struct connection *handshake_dial(const struct addrinfo *candidates, const struct preamble *preamble,
                                  const struct key *key, uint64_t deadline, enum setback *setback, struct fault *fault)
{
    fault_set(fault, "out of memory");
    struct socket *socket = socket_connect(candidates, deadline, fault);
    *setback = !socket && errno == ECONNREFUSED ? SETBACK_REFUSED : SETBACK_OTHER;
    struct connection *connection = connection_wrap(socket);
    if (!connection)
        return NULL;
    if (write_preamble(connection, preamble, deadline) && handshake_read_verdict(connection, deadline, setback) &&
        connection_prove(connection, key, deadline))
        return connection;
    hang_up(connection, setback, fault);
    return NULL;
}

static bool write_request(struct connection *connection, const struct request *request, uint64_t deadline)
{
    struct bytes rest = {0};
    bytes_append_u32(&rest, request->plain);
    bytes_append_u32(&rest, request->grace_seconds);
    bytes_append_string(&rest, request->program);
    bool written = write_sized(connection, request->kind, &rest, deadline);
    bytes_free(&rest);
    return written;
}

bool handshake_read_request(struct connection *connection, struct bytes *storage, struct request *request,
                            uint64_t deadline)
{
    if (!read_sized(connection, REQUEST_LIMIT, storage, deadline))
        return false;
    struct reader reader = {.rest = bytes_span(storage)};
    uint32_t kind = read_u32(&reader);
    request->kind = kind;
    request->plain = read_u32(&reader);
    request->grace_seconds = read_u32(&reader);
    request->program = read_string(&reader);
    if (reader.failed || (kind != REQUEST_WORKER && kind != REQUEST_STATUS) ||
        request->grace_seconds > LONGEST_GRACE_SECONDS)
        return fault_set(&connection->socket->fault, "its request makes no sense");
    return true;
}

bool handshake_write_reply(struct connection *connection, bool granted, const struct bytes *body, uint64_t deadline)
{
    return write_sized(connection, granted, body, deadline);
}

bool handshake_read_reply(struct connection *connection, struct bytes *reply, struct reader *granted, uint64_t deadline)
{
    if (!read_sized(connection, REPLY_LIMIT, reply, deadline))
        return false;
    *granted = (struct reader){.rest = bytes_span(reply)};
    return read_u32(granted) || fault_set(&connection->socket->fault, "refused: %s", read_string(granted));
}

static bool load_user_key(struct key *key, struct fault *fault)
{
    struct bytes path = {0};
    bool loaded = key_default_path(&path, fault) && key_load(path.data, key, fault);
    bytes_free(&path);
    return loaded;
}

bool handshake_ask(const struct address *address, const struct request *request, struct bytes *reply,
                   struct reader *granted, struct ends *ends, struct fault *fault)
{
    struct key key;
    struct addrinfo *candidates = load_user_key(&key, fault) ? address_resolve(address, fault) : NULL;
    if (!candidates)
        return false;
    bool answered = false;
    enum setback setback;
    unsigned attempts = 0;
    uint64_t deadline = handshake_deadline();
    do {
        struct connection *connection =
            handshake_dial(candidates, &(struct preamble){0}, &key, deadline, &setback, fault);
        if (!connection)
            continue;
        socket_own_address(connection->socket, &ends->client);
        socket_peer(connection->socket, &ends->server);
        bytes_free(reply);
        answered = write_request(connection, request, deadline) &&
                   handshake_read_reply(connection, reply, granted, handshake_deadline());
        hang_up(connection, &setback, fault);
    } while (!answered && handshake_should_retry(setback, &attempts, deadline));
    freeaddrinfo(candidates);
    explicit_bzero(&key, sizeof key);
    return answered;
}
