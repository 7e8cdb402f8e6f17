/* Links to other workers of the same client. Each carries bulk data one way, from the worker that joins to the one that
 * accepts. A link that is lost is not made again: the client then carries the bytes. */
#include "server/worker_state.h"

#include <stdlib.h>

struct peer *worker_find_peer(struct worker *worker, uint64_t number)
{
    LIST_FOR_EACH (link, &worker->peers) {
        struct peer *peer = CONTAINER_OF(link, struct peer, entry);
        if (peer->number == number)
            return peer;
    }
    if (worker->peer_count == WIRE_MAX_PEERS)
        return NULL;
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return worker_out_of_memory(worker);
    peer->worker = worker;
    peer->number = number;
    list_init(&peer->waiting);
    list_append(&worker->peers, &peer->entry);
    worker->peer_count++;
    return peer;
}

static void run_waiting(struct worker *worker, struct peer *peer)
{
    for (struct list *link; (link = list_pop(&peer->waiting));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(worker, task);
    }
}

static void lose(struct worker *worker, struct peer *peer, const char *cause)
{
    if (peer->state == PEER_LOST)
        return;
    peer->state = PEER_LOST;
    LINK_SEND(worker->client, WIRE_PEER_LOST, .peer_lost = {peer->number}, .data = string_span(cause));
    run_waiting(worker, peer);
}

static void take_end(struct worker *worker, struct task *task)
{
    struct peer *peer = CONTAINER_OF(task, struct peer, ending);
    lose(worker, peer, peer->fault.text);
}

static void note_end(void *owner, const char *cause)
{
    struct peer *peer = owner;
    fault_set(&peer->fault, "%s", cause ? cause : "the other worker has ended");
    peer->ending.run = take_end;
    worker_post(peer->worker, &peer->ending);
}

static void refuse_message(void *owner, struct span message)
{
    (void)message;
    const struct peer *peer = owner;
    link_fail(peer->link, "a peer sent a message");
}

/* `link` is NULL if it could not be made. */
static void adopt(struct worker *worker, struct peer *peer, struct link *link)
{
    static const struct link_handlers handlers = {refuse_message, note_end, .owner_polls = false};
    explicit_bzero(&peer->ticket, sizeof peer->ticket);
    peer->link = link;
    if (link && peer->state != PEER_LOST && link_start(link, &handlers, peer)) {
        peer->state = PEER_LINKED;
        run_waiting(worker, peer);
        return;
    }
    if (link)
        link_close(link);
    peer->link = NULL;
    lose(worker, peer, link ? "the link cannot be started" : peer->fault.text);
}

static struct peer *take_ticket(struct worker *worker, uint64_t number, struct reader *reader)
{
    struct peer *peer = worker_find_peer(worker, number);
    struct ticket ticket = read_ticket(reader);
    if (!peer || reader->failed || peer->has_ticket)
        return NULL;
    peer->ticket = ticket;
    peer->has_ticket = true;
    return peer;
}

bool worker_on_accept_peer(struct worker *worker, const struct wire_accept_peer *accept_peer, struct span data)
{
    struct peer *peer = take_ticket(worker, accept_peer->peer, &(struct reader){.rest = data});
    if (!peer)
        return false;
    adopt(worker, peer, link_accept(&peer->ticket, &peer->fault));
    if (peer->state == PEER_LINKED)
        LINK_SEND(worker->client, WIRE_PEER_AWAITED, .peer_awaited = {peer->number});
    return true;
}

static void take_joined(struct worker *worker, struct task *task)
{
    struct peer *peer = CONTAINER_OF(task, struct peer, joining);
    adopt(worker, peer, peer->joined);
}

static void *join(void *argument)
{
    struct peer *peer = argument;
    peer->joined = link_join(&peer->address, &peer->ticket, &peer->fault);
    peer->joining.run = take_joined;
    worker_post(peer->worker, &peer->joining);
    return NULL;
}

bool worker_on_join_peer(struct worker *worker, const struct wire_join_peer *join_peer, struct span data)
{
    struct reader reader = {.rest = data};
    struct peer *peer = take_ticket(worker, join_peer->peer, &reader);
    const char *address = read_string(&reader);
    if (!peer || reader.failed)
        return false;
    if (!address_parse(address, &peer->address, &peer->fault))
        lose(worker, peer, peer->fault.text);
    else if (!thread_start("weft-join", join, peer))
        lose(worker, peer, "a thread cannot be started");
    return true;
}

bool worker_on_drop_peer(struct worker *worker, const struct wire_drop_peer *drop_peer, struct span data)
{
    (void)data;
    struct peer *peer = worker_find_peer(worker, drop_peer->peer);
    if (!peer)
        return false;
    if (peer->state == PEER_LINKED)
        link_fail(peer->link, "the client has given up this link");
    peer->state = PEER_LOST;
    run_waiting(worker, peer);
    return true;
}
