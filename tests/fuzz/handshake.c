/* Fuzzes what is decoded before a link exists: preambles, verdicts, requests, replies, keys and addresses. The first
 * byte picks the decoder. TLS itself is OpenSSL's, and is left out. */
#include "net/handshake.h"
#include "net/status.h"

#include <stdlib.h>
#include <unistd.h>

static void as_listener(struct connection *connection, uint64_t deadline)
{
    struct preamble preamble;
    struct bytes storage = {0};
    struct request request;
    if (handshake_read_preamble(connection, &preamble, deadline) &&
        handshake_read_request(connection, &storage, &request, deadline) && strlen(request.program) >= REQUEST_LIMIT)
        abort();
    bytes_free(&storage);
}

static void as_client(struct connection *connection, uint64_t deadline)
{
    enum setback setback;
    struct bytes reply = {0};
    struct reader reader;
    if (handshake_read_verdict(connection, deadline, &setback) &&
        handshake_read_reply(connection, &reply, &reader, deadline)) {
        if (read_ticket(&(struct reader){.rest = reader.rest}).grace_seconds > LONGEST_GRACE_SECONDS ||
            strlen(read_server_status(&reader).devices) > reply.size)
            abort();
        while (reader.rest.size && !reader.failed)
            read_client_status(&reader);
    }
    bytes_free(&reply);
}

static void over_socket(struct span input, void (*decode)(struct connection *, uint64_t))
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        abort();
    send(ends[1], input.data, input.size, MSG_DONTWAIT);
    shutdown(ends[1], SHUT_WR);
    struct connection *connection = connection_wrap(socket_wrap(ends[0]));
    decode(connection, handshake_deadline());
    if (strpbrk(connection->socket->fault.text, "\n\r\x1b"))
        abort();
    connection_close(connection);
    close(ends[1]);
}

static void as_key(struct span input)
{
    struct key key, again;
    struct fault fault;
    if (!key_parse(input, &key, &fault))
        return;
    struct bytes text = {0};
    bytes_append_key(&text, &key);
    if (!key_parse(bytes_span(&text), &again, &fault) || memcmp(&key, &again, sizeof key) != 0)
        abort();
    bytes_free(&text);
}

static void as_address(struct span input)
{
    char *text = strndup(input.data, input.size);
    struct address address, again;
    struct fault fault;
    if (address_parse(text, &address, &fault) && (!address_parse(address.text, &again, &fault) ||
                                                  strcmp(address.host, again.host) != 0 || address.port != again.port))
        abort();
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct span input = {(const char *)data + 1, size - 1};
    if (data[0] % 4 < 2)
        over_socket(input, data[0] % 2 ? as_client : as_listener);
    else
        (data[0] % 2 ? as_address : as_key)(input);
    return 0;
}
