/* For the tests of links: the real listener, whose workers send back what they get, and a relay that cuts connections.
 * The test program plays all parts, chosen by its arguments. */
#pragma once

#include "net/socket.h"
#include "server/listener.h"
#include "util/arithmetic.h"
#include "util/thread.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum order {
    ECHO,        /* numbered in sequence; any tail */
    BOUNCE,      /* expect a transfer, and offer it back */
    CALL_OFF,    /* decline a transfer, and withhold one */
    HOLD,        /* as BOUNCE, but handle no message until it has come */
    ACCEPT_PEER, /* the tail is a ticket */
    DIE,
    HANG,
};

struct head {
    uint64_t order, number, size;
};

struct echo {
    struct link *link;
    uint64_t next;
};

struct bounce {
    struct bulk bulk;
    struct link *link;
    bool releases_hold;
};

static void free_bounce(struct bulk *bulk, bool moved)
{
    (void)moved;
    free(bulk->data);
    free(bulk);
}

static void bounce_back(struct bulk *bulk, bool moved)
{
    struct bounce *bounce = (struct bounce *)bulk;
    if (!moved) {
        free(bulk->data);
        bulk->data = NULL;
    }
    if (bounce->releases_hold)
        link_hold(bounce->link, false);
    bulk->done = free_bounce;
    if (!link_offer(bounce->link, bulk))
        free_bounce(bulk, false);
}

static void echo_message(void *owner, struct span message);

static void echo_ended(void *owner, const char *cause)
{
    (void)owner, (void)cause;
}

static void accept_peer(struct reader *reader)
{
    static const struct link_handlers handlers = {.message = echo_message, .ended = echo_ended};
    static struct echo peer;
    struct ticket ticket = read_ticket(reader);
    peer.link = link_accept(&ticket, &(struct fault){0});
    link_start(peer.link, &handlers, &peer);
}

static void echo_message(void *owner, struct span message)
{
    struct echo *echo = owner;
    struct reader reader = {.rest = message};
    struct head head;
    memcpy(&head, read_bytes(&reader, sizeof head), sizeof head);
    if (head.order == ECHO && head.number != echo->next++) {
        link_fail(echo->link, "a message is out of sequence");
    } else if (head.order == ECHO) {
        link_send(echo->link, message, (struct span){0});
    } else if (head.order == ACCEPT_PEER) {
        accept_peer(&reader);
    } else if (head.order == DIE) {
        (void)raise(SIGKILL);
    } else if (head.order == HANG) {
        sleep(1000);
    } else {
        struct bounce *bounce = malloc(sizeof *bounce);
        void *data = head.order == CALL_OFF ? NULL : malloc(head.size + 1);
        *bounce = (struct bounce){
            {.tag = head.number, .data = data, .size = head.size, .done = bounce_back}, echo->link, head.order == HOLD};
        if (bounce->releases_hold)
            link_hold(echo->link, true);
        if (!link_expect(echo->link, &bounce->bulk))
            free_bounce(&bounce->bulk, false);
    }
}

static void serve_echoes(struct link *link)
{
    static const struct link_handlers handlers = {.message = echo_message, .ended = echo_ended, .owner_polls = true};
    static struct echo echo;
    echo.link = link;
    link_start(link, &handlers, &echo);
    while (link_sleep(link)) {
    }
}

static void print_port(uint16_t port)
{
    printf("%hu\n", port);
    (void)fflush(stdout);
}

/* Returns unless the arguments are "worker", or "listener" and then "plain" or "encrypted". */
static void play_server_part(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "worker") == 0)
        run_worker_process(serve_echoes);
    if (count != 3 || strcmp(arguments[1], "listener") != 0)
        return;
    struct address address;
    struct fault fault;
    address_parse("127.0.0.1:0", &address, &fault);
    struct listener_options options = {
        .addresses = &address,
        .address_count = 1,
        .keys = getenv("WEFT_KEY_FILE"),
        .allows_plain = strcmp(arguments[2], "plain") == 0,
        .client_limit = DEFAULT_CLIENT_LIMIT,
        .devices = "",
        .worker_words = (char *[]){arguments[0], "worker", NULL},
        .ready = print_port,
        .is_for_job = true,
    };
    exit(!run_listener(&options, &fault));
}

/* Carries one connection at a time. */
struct relay {
    int socket;
    struct address address, server;
    pthread_t thread;
    uint64_t random;
    _Atomic uint64_t longest_life; /* if not 0, each connection is cut after a random number of bytes up to this */
    atomic_int narrow_ends; /* a bit for the client and the server: from its first large piece on, nothing passes */
    atomic_bool resets;     /* such a piece ends the connection instead */
    atomic_bool refuses, garbles, saw_marker;
    atomic_int connections, cuts;
};

#define MARKER "a text that only the two ends should see"

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return *state >> 24;
}

static void carry(struct relay *relay, struct socket *ends[2])
{
    uint64_t carried = 0, draw = next_random(&relay->random);
    /* The short lives end in handshakes and in the first frames. */
    uint64_t divisor = next_random(&relay->random) % 4 ? 1 : 100;
    bool is_stuck[2] = {false, false};
    while (!relay->refuses) {
        struct pollfd watches[2];
        for (int i = 0; i < 2; i++)
            watches[i] = (struct pollfd){.fd = ends[i]->file,
                                         .events = (byte_queue_size(&ends[!i]->unsent) ? 0 : POLLIN) |
                                                   (byte_queue_size(&ends[i]->unsent) ? POLLOUT : 0)};
        poll(watches, 2, 10);
        for (int i = 0; i < 2; i++) {
            static char data[64 << 10];
            uint64_t longest = relay->longest_life, life = longest ? draw % longest / divisor : UINT64_MAX;
            if (carried >= life) {
                relay->cuts++;
                return;
            }
            ssize_t count =
                watches[i].revents & ~POLLOUT ? socket_read(ends[i], data, min_u64(sizeof data, life - carried)) : 0;
            if (count > 0 && memmem(data, (size_t)count, MARKER, strlen(MARKER)))
                relay->saw_marker = true;
            if (count > 1000 && atomic_exchange(&relay->garbles, false))
                data[count / 2] ^= 1;
            is_stuck[i] |= count > 1000 && relay->narrow_ends >> i & 1;
            if (is_stuck[i] && relay->resets)
                return;
            if (count > 0 && is_stuck[i])
                continue;
            if (count < 0 || !socket_drain(ends[i]) ||
                (count && !socket_write(ends[!i], (struct span){data, (size_t)count}, (struct span){0})))
                return;
            carried += (uint64_t)count;
        }
    }
}

static void *run_relay(void *argument)
{
    struct relay *relay = argument;
    struct fault fault;
    struct addrinfo *server = address_resolve(&relay->server, &fault);
    for (int file; (file = accept4(relay->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct socket *ends[] = {socket_wrap(file),
                                 socket_connect(server, clock_nanoseconds() + NANOSECONDS_PER_SECOND, &fault)};
        relay->connections++;
        if (ends[1])
            carry(relay, ends);
        socket_close(ends[0]);
        socket_close(ends[1]);
    }
    freeaddrinfo(server);
    return NULL;
}

/* Returns the socket, or -1. */
static int listen_on_loopback(struct address *address)
{
    int file = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_storage name = {0};
    bool listens = file >= 0 && !bind(file, (struct sockaddr *)&loopback, sizeof loopback) && !listen(file, 8) &&
                   !getsockname(file, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    address_from_socket(&name, address);
    return listens ? file : -1;
}

static bool start_relay(struct relay *relay, const struct address *server)
{
    relay->server = *server;
    relay->socket = listen_on_loopback(&relay->address);
    return relay->socket >= 0 && pthread_create(&relay->thread, NULL, run_relay, relay) == 0;
}

static void stop_relay(struct relay *relay)
{
    relay->refuses = true;
    shutdown(relay->socket, SHUT_RDWR);
    pthread_join(relay->thread, NULL);
    close(relay->socket);
}
