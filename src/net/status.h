/* What a server says of itself in reply to REQUEST_STATUS: a summary, and then its clients up to the end. */
#pragma once

#include "util/bytes.h"

/* Bytes before encryption, as the server sees them. */
struct traffic_totals {
    uint64_t from_client, to_client, from_peers, to_peers;
};

struct server_status {
    const char *release, *devices; /* a line for each device */
    uint64_t seconds, served, refused;
    uint32_t client_limit;
    bool allows_plain;
    struct traffic_totals traffic; /* of past clients too */
};

struct client_status {
    const char *address, *key, *program;
    uint64_t number, seconds;
    uint32_t process, resumptions;
    bool plain, connected;
    struct traffic_totals traffic;
};

void bytes_append_server_status(struct bytes *bytes, const struct server_status *status);
void bytes_append_client_status(struct bytes *bytes, const struct client_status *status);
/* Strings point into the reader's input. */
struct server_status read_server_status(struct reader *reader);
struct client_status read_client_status(struct reader *reader);
