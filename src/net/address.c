/* See address.h. */
#include "net/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char host_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";

static void compose_text(struct address *address)
{
    bool has_colon = strchr(address->host, ':');
    (void)snprintf(address->text, sizeof address->text, has_colon ? "[%s]:%hu" : "%s:%hu", address->host,
                   address->port);
}

static bool parse_port(const char *text, uint16_t *port)
{
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return *text && !text[strspn(text, "0123456789")] && number <= UINT16_MAX;
}

bool address_parse(const char *text, struct address *address, struct fault *fault)
{
    *address = (struct address){.port = DEFAULT_PORT};
    const char *host = text, *rest;
    size_t length;
    if (*text == '[' && strchr(text, ']')) {
        length = strcspn(++host, "]");
        rest = host + length + 1;
    } else {
        bool is_bare_ipv6 = strchr(text, ':') != strrchr(text, ':');
        length = is_bare_ipv6 ? strlen(text) : strcspn(text, ":");
        rest = host + length;
    }
    if (!length || length >= HOST_BYTES || strspn(host, host_letters) < length || (*rest && *rest != ':'))
        return fault_set(fault, "\"%s\" is not HOST, HOST:PORT or [IPv6]:PORT", text);
    if (*rest && !parse_port(rest + 1, &address->port))
        return fault_set(fault, "the port of \"%s\" is not a number up to 65535", text);
    memcpy(address->host, host, length);
    compose_text(address);
    return true;
}

void address_from_socket(const struct sockaddr_storage *name, struct address *address)
{
    *address = (struct address){.host = "unknown"};
    char port[8];
    if (getnameinfo((const struct sockaddr *)name, sizeof *name, address->host, sizeof address->host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        parse_port(port, &address->port);
    /* An IPv4 client of a socket that takes both families. */
    static const char mapped[] = "::ffff:";
    if (strncmp(address->host, mapped, strlen(mapped)) == 0 && strchr(address->host, '.'))
        memmove(address->host, address->host + strlen(mapped), sizeof address->host - strlen(mapped));
    compose_text(address);
}

struct addrinfo *address_resolve(const struct address *address, struct fault *fault)
{
    char port[8];
    (void)snprintf(port, sizeof port, "%hu", address->port);
    struct addrinfo *results, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(address->host, port, &hints, &results);
    if (!error)
        return results;
    fault_set(fault, "cannot look up the host: %s", gai_strerror(error));
    return NULL;
}
