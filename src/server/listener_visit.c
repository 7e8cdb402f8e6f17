/* See listener_visit.h. */
#include "server/listener_visit.h"

#include "server/listener_clients.h"
#include "util/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct visit {
    struct list among_all;
    const struct listener_options *options;
    struct connection *connection;
    struct address from;
    uint64_t started_at;
    struct named_key key;
    const char *evicted_for; /* under `lock` */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list visits = {&visits, &visits}; /* the oldest first */
static atomic_size_t count;

static bool has_identity(const struct key *key, const void *identity)
{
    return key_has_identity(key, identity);
}

static bool find_key(void *argument, const struct key_identity *identity, struct key *key)
{
    struct visit *visit = argument;
    const struct listener_options *options = visit->options;
    if (options->key)
        visit->key = (struct named_key){*options->key, "of the job"};
    bool found = options->key ? key_has_identity(options->key, identity)
                              : keys_search(options->keys, has_identity, identity, &visit->key, NULL);
    *key = visit->key.key;
    return found;
}

static bool grant(struct visit *visit, const struct request *request, struct bytes *reply, struct fault *fault)
{
    if (request->kind == REQUEST_STATUS) {
        clients_append_status(reply);
        return true;
    }
    struct ticket ticket;
    bool added = clients_add(request, &visit->from, &visit->key, &ticket, fault);
    if (added)
        bytes_append_ticket(reply, &ticket);
    bytes_append_string(reply, added ? visit->from.text : fault->text);
    explicit_bzero(&ticket, sizeof ticket);
    return added;
}

static bool answer_request(struct visit *visit, uint64_t deadline)
{
    struct connection *connection = visit->connection;
    struct bytes storage = {0}, reply = {0};
    struct request request;
    bool answered = handshake_write_verdict(connection, VERDICT_PROCEED, 0, deadline) &&
                    connection_challenge(connection, find_key, visit, deadline) &&
                    handshake_read_request(connection, &storage, &request, deadline);
    if (answered) {
        bool granted = grant(visit, &request, &reply, &connection->socket->fault);
        answered = handshake_write_reply(connection, granted, &reply, handshake_deadline()) && granted;
    }
    bytes_free(&storage);
    bytes_free(&reply);
    return answered;
}

static bool pass_to_worker(struct connection *connection, const struct preamble *preamble, uint64_t deadline)
{
    uint32_t signal;
    struct socket *socket = connection->socket;
    if (!clients_have_worker(preamble->worker, &signal)) {
        handshake_write_verdict(connection, VERDICT_WORKER_GONE, signal, deadline);
        return fault_set(&socket->fault, "it named a worker that is gone");
    }
    return handshake_write_verdict(connection, VERDICT_PROCEED, 0, deadline) &&
           (clients_pass_socket(preamble, socket->file) || fault_set(&socket->fault, "its worker does not answer"));
}

static bool converse(struct visit *visit)
{
    static const uint8_t listener[WORKER_ID_BYTES];
    uint64_t deadline = handshake_deadline();
    struct preamble preamble;
    if (!handshake_read_preamble(visit->connection, &preamble, deadline))
        return false;
    return memcmp(preamble.worker, listener, sizeof listener) == 0
               ? answer_request(visit, deadline)
               : pass_to_worker(visit->connection, &preamble, deadline);
}

static void end_visit(struct visit *visit, bool succeeded)
{
    pthread_mutex_lock(&lock);
    list_remove(&visit->among_all);
    pthread_mutex_unlock(&lock);
    struct fault *why = &visit->connection->socket->fault;
    if (visit->evicted_for)
        fault_set(why, "%s", visit->evicted_for);
    if (!succeeded)
        clients_refuse(&visit->from, why);
    connection_close(visit->connection);
    explicit_bzero(visit, sizeof *visit);
    free(visit);
    count--;
}

static void *attend(void *visit)
{
    end_visit(visit, converse(visit));
    return NULL;
}

void visit_start(const struct listener_options *options, int file, const struct address *from)
{
    struct connection *connection = connection_wrap(socket_wrap(file));
    struct visit *visit = connection ? malloc(sizeof *visit) : NULL;
    if (!visit) {
        connection_close(connection);
        clients_refuse(from, &(struct fault){"the server is out of memory"});
        return;
    }
    *visit =
        (struct visit){.options = options, .connection = connection, .from = *from, .started_at = clock_nanoseconds()};
    count++;
    pthread_mutex_lock(&lock);
    list_append(&visits, &visit->among_all);
    pthread_mutex_unlock(&lock);
    if (!thread_start("weft-visit", attend, visit))
        end_visit(visit, fault_set(&connection->socket->fault, "the server cannot start a thread"));
}

static void evict(struct list *entry, const char *reason)
{
    struct visit *visit = CONTAINER_OF(entry, struct visit, among_all);
    visit->evicted_for = reason;
    shutdown(visit->connection->socket->file, SHUT_RDWR);
}

bool visits_make_room(void)
{
    if (count < UNAUTHENTICATED_LIMIT)
        return true;
    uint64_t now = clock_nanoseconds();
    pthread_mutex_lock(&lock);
    if (!list_is_empty(&visits) &&
        CONTAINER_OF(visits.next, struct visit, among_all)->started_at + NANOSECONDS_PER_SECOND < now)
        evict(visits.next, "too many connections have not authenticated");
    pthread_mutex_unlock(&lock);
    return false;
}

void visits_stop(void)
{
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (entry, &visits)
        evict(entry, "the server is stopping");
    pthread_mutex_unlock(&lock);
    for (uint64_t deadline = clock_nanoseconds() + NANOSECONDS_PER_SECOND; count && clock_nanoseconds() < deadline;)
        usleep(1000);
}
