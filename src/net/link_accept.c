/* How links come about, by dialling or by waiting to be joined, and the list of a process's links. */
#include "net/link_accept.h"

#include "net/handshake.h"
#include "net/link_state.h"
#include "util/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RETRY_MICROSECONDS = 10000 };

/* Taken before a link's own lock. */
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all = {&all, &all};
static struct traffic *client_traffic, *peer_traffic;

void links_count_traffic(struct traffic *client, struct traffic *peers)
{
    client_traffic = client;
    peer_traffic = peers;
}

void links_announce_exit(void)
{
    pthread_mutex_lock(&all_lock);
    LIST_FOR_EACH (entry, &all) {
        struct link *link = CONTAINER_OF(entry, struct link, among_all);
        /* A signal handler may have called exit while its thread was inside this link. */
        uint64_t deadline = clock_nanoseconds() + NANOSECONDS_PER_SECOND / 2;
        if (pthread_mutex_timedlock(&link->lock, &(struct timespec){.tv_sec = time(NULL) + 2}) != 0)
            continue;
        link->leaving = true;
        while (link->pumping && link_await(link, deadline)) {
        }
        link_pump(link, false);
        link_unlock(link);
    }
    pthread_mutex_unlock(&all_lock);
}

static void after_fork_in_child(void)
{
    pthread_mutex_init(&all_lock, NULL);
    list_init(&all);
}

static void watch_process(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
    (void)atexit(links_announce_exit);
}

static void link_enlist(struct link *link)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    link->traffic = link->ticket.link ? peer_traffic : link->server ? NULL : client_traffic;
    pthread_mutex_lock(&all_lock);
    list_append(&all, &link->among_all);
    pthread_mutex_unlock(&all_lock);
}

void link_delist(struct link *link)
{
    pthread_mutex_lock(&all_lock);
    list_remove(&link->among_all);
    pthread_mutex_unlock(&all_lock);
}

struct connection *link_dial(const struct link *link, uint64_t deadline, enum setback *setback, struct fault *fault)
{
    struct preamble preamble = {.link = link->ticket.link};
    struct key key;
    memcpy(preamble.worker, link->ticket.worker, sizeof preamble.worker);
    memcpy(key.secret, link->ticket.secret, sizeof key.secret);
    struct connection *connection = handshake_dial(link->server, &preamble, &key, deadline, setback, fault);
    explicit_bzero(&key, sizeof key);
    if (connection)
        connection_settle(connection, link->ticket.plain);
    return connection;
}

static struct link *join(const struct address *address, const char *name, const struct ticket *ticket,
                         struct fault *fault)
{
    struct link *link = link_create(ticket, name);
    if (!link) {
        fault_set(fault, "out of memory");
        return NULL;
    }
    link->server = address_resolve(address, fault);
    enum setback setback;
    unsigned attempts = 0;
    uint64_t deadline = handshake_deadline();
    while (link->server && !(link->replacement = link_dial(link, deadline, &setback, fault)) &&
           handshake_should_retry(setback, &attempts, deadline)) {
    }
    if (!link->replacement) {
        link_free(link);
        return NULL;
    }
    link_enlist(link);
    return link;
}

struct link *link_join(const struct address *address, const struct ticket *ticket, struct fault *fault)
{
    struct link *link = join(address, address->text, ticket, fault);
    if (!link)
        fault_set(fault, "%s: %s", address->text, fault->text);
    return link;
}

static bool ask_for_worker(const struct address *address, struct ends *ends, struct ticket *ticket, bool *is_direct,
                           struct fault *fault)
{
    char program[128];
    (void)snprintf(program, sizeof program, "%.64s[%d]", program_invocation_short_name, getpid());
    struct request request = {
        .kind = REQUEST_WORKER,
        .plain = setting_number(SETTING_REMOTE_PLAIN, 0),
        .grace_seconds = (uint32_t)setting_number(SETTING_REMOTE_GRACE_SECONDS, DEFAULT_GRACE_SECONDS),
        .program = program,
    };
    struct bytes reply = {0};
    struct reader reader;
    bool granted = handshake_ask(address, &request, &reply, &reader, ends, fault);
    if (granted) {
        *ticket = read_ticket(&reader);
        *is_direct = strcmp(read_string(&reader), ends->client.text) == 0;
    }
    bytes_free(&reply);
    if (granted && (reader.failed || ticket->link))
        return fault_set(fault, "its reply makes no sense");
    if (granted && ticket->plain && !request.plain)
        return fault_set(fault, "it wants to drop encryption, which this client has not asked for");
    ticket->grace_seconds = request.grace_seconds;
    return granted;
}

struct link *link_connect(const struct address *address, struct fault *fault)
{
    struct ends ends;
    struct ticket ticket = {0};
    bool is_direct = false, granted = ask_for_worker(address, &ends, &ticket, &is_direct, fault);
    struct link *link = granted ? join(&ends.server, address->text, &ticket, fault) : NULL;
    explicit_bzero(&ticket, sizeof ticket);
    if (link)
        link->is_direct = is_direct;
    else
        fault_set(fault, "%s: %s", address->text, fault->text);
    return link;
}

bool link_make_ticket(struct link *from, struct link *to, struct ticket *ticket)
{
    static _Atomic uint64_t count;
    *ticket = to->ticket;
    ticket->link = ++count;
    ticket->plain &= from->ticket.plain;
    return random_bytes(ticket->secret, sizeof ticket->secret);
}

struct link *link_accept(const struct ticket *ticket, struct fault *fault)
{
    struct link *link = link_create(ticket, ticket->link ? "another server" : "the client");
    if (link)
        link_enlist(link);
    else
        fault_set(fault, "out of memory");
    return link;
}

/* Under `all_lock`. */
static struct link *find_accepting(uint64_t number)
{
    LIST_FOR_EACH (entry, &all) {
        struct link *link = CONTAINER_OF(entry, struct link, among_all);
        if (!link->server && link->ticket.link == number && !link->ended)
            return link;
    }
    return NULL;
}

/* Another server may be quicker than the message that announces it. */
static bool await_ticket(uint64_t number, uint64_t deadline, struct ticket *ticket)
{
    for (;; usleep(RETRY_MICROSECONDS)) {
        pthread_mutex_lock(&all_lock);
        const struct link *link = find_accepting(number);
        if (link)
            *ticket = link->ticket;
        pthread_mutex_unlock(&all_lock);
        if (link || !number || clock_nanoseconds() > deadline)
            return link;
    }
}

static bool find_ticket_key(void *ticket, const struct key_identity *identity, struct key *key)
{
    memcpy(key->secret, ((struct ticket *)ticket)->secret, sizeof key->secret);
    return key_has_identity(key, identity);
}

/* Returns the connection that is left over. */
static struct connection *hand_over(const struct ticket *ticket, struct connection *connection)
{
    pthread_mutex_lock(&all_lock);
    struct link *link = find_accepting(ticket->link);
    if (link && memcmp(link->ticket.secret, ticket->secret, sizeof ticket->secret) == 0) {
        link_lock(link);
        struct connection *outdated = link->replacement;
        link->replacement = connection;
        connection = outdated;
        keeper_ring(link);
        link_unlock(link);
    }
    pthread_mutex_unlock(&all_lock);
    return connection;
}

bool links_admit(uint64_t number, struct socket *socket, struct fault *fault)
{
    struct connection *connection = connection_wrap(socket);
    if (!connection)
        return fault_set(fault, "out of memory");
    uint64_t deadline = handshake_deadline();
    struct ticket ticket = {0};
    bool admitted = await_ticket(number, deadline, &ticket)
                        ? connection_challenge(connection, find_ticket_key, &ticket, deadline)
                        : fault_set(&socket->fault, "it named a link that is not open");
    *fault = socket->fault;
    if (admitted) {
        connection_settle(connection, ticket.plain);
        connection = hand_over(&ticket, connection);
    }
    explicit_bzero(&ticket, sizeof ticket);
    connection_close(connection);
    return admitted;
}
