/* See status.h. */
#include "net/status.h"

// clang-format off
#define TRAFFIC_FIELDS(X) \
    X(u64, traffic.from_client) X(u64, traffic.to_client) X(u64, traffic.from_peers) X(u64, traffic.to_peers)
#define SERVER_FIELDS(X) \
    X(string, release) X(string, devices) X(u64, seconds) X(u64, served) X(u64, refused) X(u32, client_limit) \
    X(u32, allows_plain) TRAFFIC_FIELDS(X)
#define CLIENT_FIELDS(X) \
    X(string, address) X(string, key) X(string, program) X(u64, number) X(u64, seconds) X(u32, process) \
    X(u32, resumptions) X(u32, plain) X(u32, connected) TRAFFIC_FIELDS(X)
// clang-format on

#define APPEND(type, field) bytes_append_##type(bytes, status->field);
#define READ(type, field) status.field = read_##type(reader);

void bytes_append_server_status(struct bytes *bytes, const struct server_status *status)
{
    SERVER_FIELDS(APPEND);
}

void bytes_append_client_status(struct bytes *bytes, const struct client_status *status)
{
    CLIENT_FIELDS(APPEND);
}

struct server_status read_server_status(struct reader *reader)
{
    struct server_status status;
    SERVER_FIELDS(READ);
    return status;
}

struct client_status read_client_status(struct reader *reader)
{
    struct client_status status;
    CLIENT_FIELDS(READ);
    return status;
}
