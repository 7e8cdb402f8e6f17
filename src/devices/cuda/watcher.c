/* Who drives the engine: a thread that waits for a command, or else the card's watcher. Both poll, since the driver's
 * own notices take longer than a small kernel does. */
#include "devices/cuda/card.h"
#include "util/thread.h"

#include <sys/prctl.h>
#include <time.h>

enum {
    /* While commands keep coming the watcher looks this often, so that no enqueue has to wake it. */
    TICK_NANOSECONDS = 100000,
    LONGEST_NAP_NANOSECONDS = 2000000,
    NAP_FRACTION = 256, /* of the time since anything moved: what a nap can add to a long kernel */
    IDLE_NANOSECONDS = 20000000,
    WATCHER_SPIN_NANOSECONDS = 50000,
    WAITER_SPIN_NANOSECONDS = 5000000,
    TIMER_SLACK_NANOSECONDS = 5000,
    NANOSECONDS_PER_SECOND = 1000000000,
};

void card_stir(struct card *card)
{
    if (card->is_dozing)
        pthread_cond_signal(&card->stirred);
    card->is_dozing = false;
}

static uint64_t activity(const struct card *card)
{
    return card->submitted + card->retired;
}

/* Sleeps unless there was activity since `seen`; with 0 nanoseconds, until it is stirred. */
static void doze(struct card *card, uint64_t seen, uint64_t nanoseconds)
{
    uint64_t end = clock_nanoseconds() + nanoseconds;
    struct timespec until = {(time_t)(end / NANOSECONDS_PER_SECOND), (long)(end % NANOSECONDS_PER_SECOND)};
    pthread_mutex_lock(&card->lock);
    card->is_dozing = activity(card) == seen;
    if (card->is_dozing && nanoseconds)
        pthread_cond_clockwait(&card->stirred, &card->lock, CLOCK_MONOTONIC, &until);
    else if (card->is_dozing)
        pthread_cond_wait(&card->stirred, &card->lock);
    card->is_dozing = false;
    pthread_mutex_unlock(&card->lock);
}

static bool advance(struct card *card)
{
    return card_stream(card) || (!card->waiters && card_advance(card));
}

static void advance_while_lively(struct card *card)
{
    if (!advance(card))
        return;
    for (struct spin spin = {0}; spin_again(&spin, WATCHER_SPIN_NANOSECONDS);)
        if (advance(card))
            spin = (struct spin){0};
}

static void *watch(void *argument)
{
    struct card *card = argument;
    callbacks_avoid_this_thread();
    prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NANOSECONDS, 0UL, 0UL, 0UL);
    for (uint64_t seen = 0, quiet_since = 0;;) {
        advance_while_lively(card);
        uint64_t now = clock_nanoseconds(), present = activity(card);
        if (present != seen)
            quiet_since = now;
        seen = present;
        uint64_t nap = min_u64((now - quiet_since) / NAP_FRACTION, LONGEST_NAP_NANOSECONDS);
        if (!card_outstanding(card) && now - quiet_since > IDLE_NANOSECONDS) {
            card_trim_spares(card);
            doze(card, seen, 0);
        } else if (nap > TICK_NANOSECONDS) {
            doze(card, seen, nap);
        } else {
            nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        }
    }
    return NULL;
}

bool card_start_watcher(struct card *card)
{
    return thread_start("weft-cuda", watch, card);
}

void cuda_help(cl_device_id device, struct command *command)
{
    struct card *card = device->state;
    card->waiters++;
    for (struct spin spin = {0}; !event_is_finished(&command->event) && card_outstanding(card);) {
        for (struct lane *lane = card->lanes; lane < card->lanes + LANE_COUNT; lane++)
            if (lane->is_copying)
                lane_help_bulk(lane, command);
        if (card_advance(card))
            spin = (struct spin){0};
        else if (!spin_again(&spin, WAITER_SPIN_NANOSECONDS))
            break;
    }
    card->waiters--;
}
