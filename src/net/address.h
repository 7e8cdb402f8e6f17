/* Where a server is: HOST[:PORT], with an IPv6 address in brackets if a port follows. */
#pragma once

#include "net/fault.h"

#include <netdb.h>
#include <stdint.h>

enum { DEFAULT_PORT = 7733, HOST_BYTES = 256, ADDRESS_TEXT_BYTES = HOST_BYTES + 8 };

struct address {
    char host[HOST_BYTES];
    uint16_t port;
    char text[ADDRESS_TEXT_BYTES]; /* both, in a form that address_parse takes */
};

/* Looks nothing up. */
bool address_parse(const char *text, struct address *address, struct fault *fault);
/* The numeric form of a socket's address. */
void address_from_socket(const struct sockaddr_storage *name, struct address *address);
/* The caller frees the result with freeaddrinfo. */
struct addrinfo *address_resolve(const struct address *address, struct fault *fault);
