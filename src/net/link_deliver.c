/* Calling a link's handlers, and the ways in which a caller waits for that. */
#include "net/link_state.h"

enum { QUIET_NANOSECONDS = 300000 };

static bool may_handle_messages(const struct link *link)
{
    return !link->held && !link->drops_messages;
}

/* The end is reported only while no pump can be touching a transfer's memory. */
static bool may_report_end(const struct link *link)
{
    return link->ended && !link->reported_end && !link->pumping;
}

bool link_has_deliveries(const struct link *link)
{
    return (link->in.has_messages && may_handle_messages(link)) || !list_is_empty(&link->bulk.finished) ||
           may_report_end(link);
}

static void report_transfers(struct link *link)
{
    bool moved;
    for (struct bulk *bulk; (bulk = transfers_pop_finished(&link->bulk, &moved));) {
        link->deliveries++;
        link_unlock(link);
        bulk->done(bulk, moved);
        link_lock(link);
    }
}

/* Moves what has arrived to where the pump will not shift it under a handler. */
static bool take_arrivals(struct incoming *in)
{
    if (in->handling.bytes.size) {
        bytes_append(&in->handling.bytes, in->arrived.data, in->arrived.size);
    } else {
        struct bytes empty = in->handling.bytes;
        in->handling.bytes = in->arrived;
        in->arrived = empty;
    }
    in->arrived.size = 0;
    return !in->handling.bytes.failed;
}

static void handle_messages(struct link *link)
{
    struct incoming *in = &link->in;
    in->has_messages = false;
    if (!take_arrivals(in))
        link_refuse(link, "out of memory");
    while (may_handle_messages(link)) {
        struct reader reader = {.rest = byte_queue_span(&in->handling)};
        size_t size = read_u32(&reader), whole = sizeof(uint32_t) + size;
        if (size > LINK_MESSAGE_LIMIT) {
            link_refuse(link, "a message is over the limit of 256 MiB");
            return;
        }
        in->needed = in->handled + whole;
        const char *data = read_bytes(&reader, size);
        if (reader.failed)
            return;
        link->deliveries++;
        link_unlock(link);
        link->handlers->message(link->owner, (struct span){data, size});
        link_lock(link);
        byte_queue_drop(&in->handling, whole);
        in->handled += whole;
    }
    in->has_messages = true;
}

static void report_end(struct link *link)
{
    link->wire.filling = NULL;
    transfers_abort(&link->bulk);
    report_transfers(link);
    link->drops_messages = link->reported_end = true;
    link->deliveries++;
    if (link->closing)
        return;
    link_unlock(link);
    link->handlers->ended(link->owner, *link->cause.text ? link->cause.text : NULL);
    link_lock(link);
}

void link_deliver(struct link *link)
{
    if (link->delivering || !link_has_deliveries(link))
        return;
    link->delivering = true;
    link->deliverer = pthread_self();
    report_transfers(link);
    if (link->in.has_messages && may_handle_messages(link))
        handle_messages(link);
    if (may_report_end(link) && !(link->in.has_messages && may_handle_messages(link)))
        report_end(link);
    link->delivering = false;
    link->progress++;
    pthread_cond_broadcast(&link->changed);
    if (link_has_output(link) || link_has_deliveries(link))
        keeper_remind(link);
}

void link_hold(struct link *link, bool held)
{
    if (link_is_inherited(link))
        return;
    link_lock(link);
    link->held = held;
    if (link_has_deliveries(link)) {
        keeper_remind(link);
        pthread_cond_broadcast(&link->changed);
    }
    link_unlock(link);
}

static void poll_once(struct link *link)
{
    link->keeper.attended = true;
    link_pump(link, true);
    link_deliver(link);
    /* If the caller does not come back, the link's thread must. */
    if (link_has_output(link) || link_is_congested(link))
        keeper_remind(link);
}

/* Takes the lock, unless the caller may not wait. */
static bool begin_waiting(struct link *link)
{
    if (link_is_inherited(link))
        return false;
    link_lock(link);
    if (!link_is_in_handler(link))
        return true;
    link_unlock(link);
    link_flush(link);
    return false;
}

bool link_poll(struct link *link)
{
    if (!begin_waiting(link))
        return false;
    uint64_t before = link->progress;
    poll_once(link);
    bool moved = link->progress != before;
    link_unlock(link);
    return moved;
}

/* Entered with the lock, which it lets go. */
static bool poll_until(struct link *link, bool (*finished)(void *), void *argument)
{
    struct spin spin = {0};
    for (uint64_t seen = link->progress;; link_lock(link)) {
        poll_once(link);
        bool moved = link->progress != seen;
        seen = link->progress;
        link_unlock(link);
        if (finished(argument))
            return true;
        if (moved)
            spin = (struct spin){0};
        else if (link->offline || !poll_again(&spin, QUIET_NANOSECONDS))
            break;
    }
    link_lock(link);
    keeper_ring(link);
    link_unlock(link);
    return false;
}

bool link_help(struct link *link, bool (*finished)(void *argument), void *argument)
{
    return begin_waiting(link) ? poll_until(link, finished, argument) : finished(argument);
}

struct sleeper {
    struct link *link;
    uint64_t deliveries;
};

static bool is_roused(void *argument)
{
    const struct sleeper *sleeper = argument;
    return sleeper->link->deliveries != sleeper->deliveries || sleeper->link->woken || sleeper->link->reported_end;
}

bool link_sleep(struct link *link)
{
    if (!begin_waiting(link))
        return !link_is_inherited(link);
    struct sleeper sleeper = {link, link->deliveries};
    bool roused = poll_until(link, is_roused, &sleeper);
    link_lock(link);
    while (!link->offline && !is_roused(&sleeper)) {
        if (link_has_deliveries(link) && !link->delivering)
            link_deliver(link);
        else
            pthread_cond_wait(&link->changed, &link->lock);
    }
    link->woken = false;
    /* Nothing more can come to an offline link while its one thread sleeps. */
    bool goes_on = !link->reported_end && (roused || !link->offline);
    link_unlock(link);
    return goes_on;
}

void link_wake(struct link *link)
{
    if (link_is_inherited(link))
        return;
    link_lock(link);
    link->woken = true;
    pthread_cond_broadcast(&link->changed);
    link_unlock(link);
}

void link_feed(struct link *link, struct span input)
{
    link_lock(link);
    link->fed = input;
    do
        poll_once(link);
    while ((link->fed.size && !link->ended) || link_has_deliveries(link));
    link->fed = (struct span){0};
    link_unlock(link);
}
