/* The life of a link, and sending on it. See link.h. */
#include "net/handshake.h"
#include "net/link_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH_BYTES = 16 << 10 };

struct link *link_create(const struct ticket *ticket, const char *name)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->ticket = *ticket;
    (void)snprintf(link->name, sizeof link->name, "%s", name);
    link->generation = socket_fork_generation();
    list_init(&link->among_all);
    mutex_init(&link->lock);
    pthread_cond_init(&link->changed, NULL);
    link->keeper.bell = -1;
    link->out.credit = link->in.told_credit = LINK_WINDOW_BYTES;
    transfers_init(&link->bulk);
    link->give_up_at = handshake_deadline() + HANDSHAKE_SECONDS * NANOSECONDS_PER_SECOND;
    return link;
}

struct link *link_create_offline(void)
{
    struct link *link = link_create(&(struct ticket){0}, "nowhere");
    if (link)
        link->offline = link->wire.may_stream = true;
    return link;
}

void link_free(struct link *link)
{
    link_lose_connection(link, "");
    connection_close(link->replacement);
    if (link->server)
        freeaddrinfo(link->server);
    if (link->keeper.bell >= 0)
        close(link->keeper.bell);
    bytes_free(&link->out.kept.bytes);
    bytes_free(&link->in.arrived);
    bytes_free(&link->in.handling.bytes);
    bytes_free(&link->bulk.receipts.bytes);
    bytes_free(&link->frames);
    pthread_cond_destroy(&link->changed);
    pthread_mutex_destroy(&link->lock);
    explicit_bzero(&link->ticket, sizeof link->ticket);
    free(link);
}

bool link_start(struct link *link, const struct link_handlers *handlers, void *owner)
{
    if (link_is_inherited(link))
        return false;
    link_lock(link);
    link->handlers = handlers;
    link->owner = owner;
    bool started = link->offline || keeper_start(link);
    link_unlock(link);
    return started;
}

const char *link_name(const struct link *link)
{
    return link->name;
}

bool link_has_ended(const struct link *link)
{
    return link->ended || link_is_inherited(link);
}

bool link_await(struct link *link, uint64_t deadline)
{
    struct timespec time = {(time_t)(deadline / NANOSECONDS_PER_SECOND), (long)(deadline % NANOSECONDS_PER_SECOND)};
    return pthread_cond_clockwait(&link->changed, &link->lock, CLOCK_MONOTONIC, &time) == 0;
}

void link_end(struct link *link, const char *cause, const char *farewell)
{
    if (link->ended)
        return;
    if (cause)
        fault_set(&link->cause, "%s: %s", link->name, cause);
    if (farewell)
        fault_set(&link->farewell, "%s", farewell);
    link->part_by = clock_nanoseconds() + PARTING_NANOSECONDS;
    link->ended = true;
    keeper_ring(link);
    pthread_cond_broadcast(&link->changed);
}

bool link_refuse(struct link *link, const char *reason)
{
    link->drops_messages = true;
    link_end(link, reason, reason);
    return false;
}

void link_fail(struct link *link, const char *format, ...)
{
    if (link_is_inherited(link))
        return;
    struct fault reason;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    link_lock(link);
    link_refuse(link, reason.text);
    link_pump(link, false);
    link_unlock(link);
}

static size_t unsent_bytes(const struct link *link)
{
    return link->out.acknowledged + byte_queue_size(&link->out.kept) - link->out.sent;
}

static void finish_parting(struct link *link)
{
    link_pump(link, false);
    while (link->keeper.bell >= 0 && (link->pumping || link->wire.connection) && link_await(link, link->part_by)) {
    }
}

const char *link_finish_parting(struct link *link)
{
    link_lock(link);
    finish_parting(link);
    link_unlock(link);
    return *link->cause.text ? link->cause.text : NULL;
}

void link_close(struct link *link)
{
    if (link_is_inherited(link))
        return;
    link_delist(link);
    link_lock(link);
    link->closing = link->drops_messages = true;
    keeper_ring(link);
    uint64_t deadline = clock_nanoseconds() + PARTING_NANOSECONDS;
    bool has_keeper = link->keeper.bell >= 0;
    while (has_keeper && !link->ended && (unsent_bytes(link) || transfers_owe_receipts(&link->bulk)) &&
           link_await(link, deadline)) {
    }
    link_end(link, NULL, NULL);
    finish_parting(link);
    while (!link->reported_end || link->delivering) {
        if (link->pumping || link->delivering)
            pthread_cond_wait(&link->changed, &link->lock);
        link_deliver(link);
    }
    /* The link's thread may be in the middle of dialling, and frees the link when it is back. */
    link->abandoned = true;
    keeper_ring(link);
    link_unlock(link);
    if (!has_keeper)
        link_free(link);
}

static void flush(struct link *link)
{
    uint64_t before;
    do {
        before = link->out.sent;
        link_pump(link, false);
    } while (link->out.sent > before && unsent_bytes(link));
    if (link_has_output(link) || link_is_congested(link))
        keeper_remind(link);
}

void link_flush(struct link *link)
{
    if (link_is_inherited(link))
        return;
    link_lock(link);
    flush(link);
    link_unlock(link);
}

static bool append_message(struct link *link, struct span head, struct span tail)
{
    if (head.size > LINK_MESSAGE_LIMIT || tail.size > LINK_MESSAGE_LIMIT - head.size)
        return link_refuse(link, "a message is over the limit of 256 MiB");
    struct bytes *kept = &link->out.kept.bytes;
    bytes_append_u32(kept, (uint32_t)(head.size + tail.size));
    bytes_append(kept, head.data, head.size);
    bytes_append(kept, tail.data, tail.size);
    return !kept->failed || link_refuse(link, "out of memory");
}

bool link_send(struct link *link, struct span head, struct span tail)
{
    if (link_is_inherited(link))
        return false;
    link_lock(link);
    size_t batches = unsent_bytes(link) / BATCH_BYTES;
    bool taken = !link->ended && append_message(link, head, tail);
    if (taken && unsent_bytes(link) / BATCH_BYTES > batches)
        flush(link);
    keeper_remind(link);
    link_unlock(link);
    return taken;
}

static bool has_room(const struct link *link)
{
    return link->ended || link->offline || byte_queue_size(&link->out.kept) < LINK_BACKLOG_BYTES;
}

bool link_has_room(struct link *link)
{
    if (link_is_inherited(link))
        return true;
    link_lock(link);
    bool room = has_room(link);
    link_unlock(link);
    return room;
}

void link_wait_for_room(struct link *link)
{
    if (link_is_inherited(link))
        return;
    link_lock(link);
    if (!has_room(link) && !link_is_in_handler(link)) {
        keeper_ring(link);
        while (!has_room(link))
            pthread_cond_wait(&link->changed, &link->lock);
    }
    link_unlock(link);
}
