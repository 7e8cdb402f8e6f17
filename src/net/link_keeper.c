/* A link's own thread. It pumps and delivers while no caller does, notices a dead connection, and dials again.
 *
 * While callers poll, it does not watch the socket, since every message would wake it for nothing. It looks once a
 * tick instead, and takes over after a tick in which nobody came. */
#include "net/handshake.h"
#include "net/link_state.h"
#include "util/arithmetic.h"
#include "util/file.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TICK_NANOSECONDS = 400000,
    DOZE_NANOSECONDS = 500000000,
    HEARTBEAT_NANOSECONDS = 1000000000,
    SILENCE_SECONDS = 5,
    FIRST_PAUSE_NANOSECONDS = 1000000,
};

struct redial {
    uint64_t at, pause;
};

static void ring_bell(struct keeper *keeper)
{
    if (keeper->bell >= 0 && !keeper->rung)
        eventfd_write(keeper->bell, 1);
    keeper->rung = true;
}

void keeper_ring(struct link *link)
{
    link->keeper.attended = false;
    ring_bell(&link->keeper);
}

void keeper_remind(struct link *link)
{
    link->keeper.active = true;
    if (link->keeper.dozing)
        ring_bell(&link->keeper);
}

static void give_up(struct link *link)
{
    struct fault cause;
    if (link->was_connected)
        fault_set(&cause, "the connection was lost, and not resumed within %u s (%s)", link->ticket.grace_seconds,
                  link->trouble.text);
    else
        fault_set(&cause, "it did not connect in time");
    link_end(link, cause.text, NULL);
}

static void dial_again(struct link *link, struct redial *redial, uint64_t now)
{
    uint64_t deadline = min_u64(handshake_deadline(), max_u64(link->give_up_at, now + NANOSECONDS_PER_SECOND));
    enum setback setback;
    struct fault fault;
    link_unlock(link);
    struct connection *connection = link_dial(link, deadline, &setback, &fault);
    link_lock(link);
    now = clock_nanoseconds();
    if (connection && !link->stalls)
        redial->pause = FIRST_PAUSE_NANOSECONDS;
    else
        redial->pause = min_u64(2 * redial->pause, DOZE_NANOSECONDS / 2);
    redial->at = now + redial->pause;
    link->replacement = connection;
    if (connection)
        return;
    link->trouble = fault;
    /* A tunnel that restarts, or a firewall, also refuses. But the one is not direct, and the other closes nothing. */
    if (setback == SETBACK_FINAL)
        link_end(link, fault.text, NULL);
    else if (setback == SETBACK_REFUSED && link->is_direct && link->was_closed)
        link_end(link, "the server died: it closed the connection, and its port is closed too", NULL);
    else if (now >= link->give_up_at)
        give_up(link);
}

/* A path that drops all large packets lets each new connection open and then fall silent, which would go on for ever if
 * each had a grace time of its own. */
static void lose_silent_connection(struct link *link, uint64_t now)
{
    const struct wire *wire = &link->wire;
    bool was_in_vain = link->server && wire->is_on_trial &&
                       wire->heard_at < wire->opened_at + SILENCE_SECONDS * NANOSECONDS_PER_SECOND;
    uint64_t give_up_at = link->give_up_at;
    link_lose_connection(link, was_in_vain ? NO_DATA_GETS_THROUGH : "no answer");
    if (!was_in_vain)
        return;
    link->give_up_at = give_up_at;
    if (now >= give_up_at)
        give_up(link);
}

/* The end that dials takes silence for a fault. The other end asks only that the machine answers, so that a client
 * outlives Ctrl-Z or a breakpoint. */
static void check_connection(struct link *link, uint64_t now)
{
    const struct wire *wire = &link->wire;
    bool is_silent = now > wire->heard_at + SILENCE_SECONDS * NANOSECONDS_PER_SECOND;
    if (link->ended && now >= link->part_by)
        link_lose_connection(link, "");
    else if (is_silent && (link->server || socket_is_unanswered(wire->connection->socket, SILENCE_SECONDS)))
        lose_silent_connection(link, now);
    else if (now > wire->spoke_at + HEARTBEAT_NANOSECONDS)
        link->heartbeat_due = true;
}

static void rest(struct link *link, bool watches_socket, uint64_t nanoseconds)
{
    struct keeper *keeper = &link->keeper;
    struct pollfd watches[] = {{.fd = keeper->bell, .events = POLLIN}, {.fd = -1}};
    if (watches_socket && link->wire.connection)
        watches[1] = (struct pollfd){.fd = link->wire.connection->socket->file,
                                     .events = POLLIN | (link_is_congested(link) ? POLLOUT : 0)};
    keeper->dozing = nanoseconds > TICK_NANOSECONDS;
    link_unlock(link);
    ppoll(watches, COUNT_OF(watches), &(struct timespec){.tv_nsec = (long)nanoseconds}, NULL);
    link_lock(link);
    keeper->dozing = false;
    if (keeper->rung)
        eventfd_read(keeper->bell, &(eventfd_t){0});
    keeper->rung = false;
}

/* True if there may be more to do at once. */
static bool work(struct link *link)
{
    uint64_t before = link->progress;
    link_pump(link, true);
    if (!link->handlers->owner_polls)
        link_deliver(link);
    else if (link_has_deliveries(link))
        pthread_cond_broadcast(&link->changed);
    return link->progress != before;
}

/* Returns how long the thread may rest. */
static uint64_t mind_connection(struct link *link, struct redial *redial, uint64_t now)
{
    if (link->replacement)
        return 0;
    if (link->wire.connection) {
        check_connection(link, now);
        return link_has_output(link) && !link_is_congested(link) ? 0 : DOZE_NANOSECONDS;
    }
    if (link->ended)
        return DOZE_NANOSECONDS;
    if (link->server && link->ticket.grace_seconds) {
        if (now < redial->at)
            return redial->at - now;
        dial_again(link, redial, now);
        return 0;
    }
    if (now >= link->give_up_at)
        give_up(link);
    return DOZE_NANOSECONDS;
}

static void *keep(void *argument)
{
    struct link *link = argument;
    struct keeper *keeper = &link->keeper;
    struct redial redial = {.pause = FIRST_PAUSE_NANOSECONDS};
    uint64_t minded_at = 0;
    link_lock(link);
    while (!link->abandoned) {
        uint64_t now = clock_nanoseconds();
        bool attended = keeper->attended;
        keeper->attended = false;
        if (link->pumping || (attended && link->wire.connection && now < minded_at + DOZE_NANOSECONDS)) {
            /* A caller that polls without a break would keep the heartbeat from being looked after. */
            link->heartbeat_due |= now > link->wire.spoke_at + HEARTBEAT_NANOSECONDS;
            rest(link, false, TICK_NANOSECONDS);
            continue;
        }
        bool busy = work(link);
        if (link->pumping || link->abandoned)
            continue;
        uint64_t idle = mind_connection(link, &redial, minded_at = now);
        if (busy || !idle)
            continue;
        if (keeper->active)
            idle = min_u64(idle, TICK_NANOSECONDS);
        keeper->active = false;
        rest(link, true, idle);
    }
    link_unlock(link);
    link_free(link);
    return NULL;
}

bool keeper_start(struct link *link)
{
    struct keeper *keeper = &link->keeper;
    *keeper = (struct keeper){.bell = file_above_standard_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))};
    if (keeper->bell >= 0 && !thread_start("weft-link", keep, link)) {
        close(keeper->bell);
        keeper->bell = -1;
    }
    return keeper->bell >= 0;
}
