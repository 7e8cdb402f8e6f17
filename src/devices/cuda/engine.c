/* The way of a command through a lane: submitted, issued to the stream, retired. */
#include "devices/cuda/card.h"
#include "util/thread.h"

enum {
    /* Up to so many outstanding commands, the enqueueing thread issues its own. Then it only queues them, and goes on
     * with the next while another thread talks to the driver. */
    QUIET_COMMANDS = 16,
    PREFETCHED_PAYLOAD_BYTES = 384,
    LINE_BYTES = 64,
};

static struct work *first_work(const struct list *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct work, link);
}

static struct command *command_of(struct work *work)
{
    return CONTAINER_OF(work, struct command, device_state);
}

static bool prints(const struct command *command)
{
    return command->kind == COMMAND_KERNEL && command->launch.kernel->info->uses_printf;
}

/* Everything from here to `take_engine` needs the engine. */

static void admit_arrivals(struct card *card)
{
    if (card->admitted == card->submitted)
        return;
    pthread_mutex_lock(&card->lock);
    for (struct list *link; (link = list_pop(&card->arrivals));)
        list_append(&card->lanes[CONTAINER_OF(link, struct work, link)->lane].queued, link);
    card->admitted = card->submitted;
    pthread_mutex_unlock(&card->lock);
}

static bool others_have_retired(const struct card *card, const struct work *work)
{
    for (int i = 0; i < LANE_COUNT; i++)
        if (card->lanes[i].retired < work->after[i])
            return false;
    return true;
}

/* Whether streams can wait for all that it waits for. */
static bool others_are_issued(const struct card *card, const struct work *work)
{
    for (int i = 0; i < LANE_COUNT; i++) {
        const struct lane *other = &card->lanes[i];
        if (other->retired < work->after[i] && (other->issued < work->after[i] || other->bulk))
            return false;
    }
    return true;
}

static bool may_issue(const struct lane *lane, struct work *work)
{
    const struct card *card = lane->card;
    if (lane->bulk || lane->issued - lane->retired >= LANE_DEPTH)
        return false;
    if (work->route == ROUTE_BULK)
        return list_is_empty(&lane->running) && others_have_retired(card, work);
    /* The host's end of a staged transfer may be such memory, and is copied outside the order of the stream. */
    if ((work->uses_shared && card->running_downloads) || (work->route == ROUTE_UPLOAD && card->running_shared))
        return false;
    if (work->route != ROUTE_STREAM && !lane_can_stage(lane, command_of(work)))
        return false;
    return !(lane->is_printing && prints(command_of(work))) && others_are_issued(card, work);
}

/* The end of a stream needs no event, so a command gets its fence only when another follows it. */
static cu_result order_stream(struct lane *lane, const struct work *work)
{
    if (!list_is_empty(&lane->running)) {
        struct work *last = CONTAINER_OF(lane->running.previous, struct work, link);
        if (command_of(last)->is_watched || last->route == ROUTE_DOWNLOAD || last->ticket % BATCH_COMMANDS == 0)
            CU_TRY(lane_fence(lane));
    }
    for (int i = 0; i < LANE_COUNT; i++)
        if (lane->card->lanes[i].reached < work->after[i])
            CU_TRY(lane_await(lane, &lane->card->lanes[i], work->after[i]));
    return CU_SUCCESS;
}

static cu_result issue_to_stream(struct lane *lane, struct command *command)
{
    CU_TRY(order_stream(lane, work_of(command)));
    if (command->kind == COMMAND_KERNEL)
        cuda_choose_version(lane->card, command);
    CU_TRY(lane_mark_beginning(lane, command));
    if (command->kind == COMMAND_KERNEL)
        CU_TRY(lane_issue_launch(lane, command));
    else if (command->kind != COMMAND_NOTHING)
        CU_TRY(lane_issue_transfer(lane, command));
    return lane_mark_end(lane, command);
}

static void issue(struct lane *lane, struct work *work, bool is_entered)
{
    struct card *card = lane->card;
    struct command *command = command_of(work);
    work->issued_at = clock_nanoseconds();
    if (!is_entered || card->domain.is_lost) {
        work->status = CL_OUT_OF_RESOURCES;
    } else {
        cu_result result = work->route == ROUTE_BULK ? lane_begin_bulk(lane, command) : issue_to_stream(lane, command);
        if (result != CU_SUCCESS)
            work->status = card_check(card, result, command->kind == COMMAND_KERNEL ? "launch a kernel" : "transfer");
    }
    list_remove(&work->link);
    list_append(&lane->running, &work->link);
    lane->issued = work->ticket;
    lane->is_printing |= prints(command);
    card->running_downloads += work->route == ROUTE_DOWNLOAD;
    card->running_shared += work->uses_shared;
}

/* A command from a backlog has left the caches. Its accesses and its payload follow it. */
static void prefetch(const struct command *command)
{
    for (size_t offset = 0; offset < sizeof *command + PREFETCHED_PAYLOAD_BYTES; offset += LINE_BYTES)
        __builtin_prefetch((const char *)command + offset);
}

static size_t issue_batch(struct lane *lane, bool is_entered)
{
    size_t count = 0;
    for (struct work *work; count < BATCH_COMMANDS && (work = first_work(&lane->queued)) && may_issue(lane, work);) {
        if (work->link.next != &lane->queued)
            prefetch(command_of(CONTAINER_OF(work->link.next, struct work, link)));
        issue(lane, work, is_entered);
        count++;
    }
    if (count)
        lane->card->issued += count;
    return count;
}

static void find_progress(struct lane *lane, bool to_the_end)
{
    if (lane->bulk) {
        if (lane->is_copying)
            return;
        lane->bulk = NULL;
        lane->reached = lane->issued;
    }
    cu_result result = lane->card->domain.is_lost ? CU_SUCCESS : lane_poll(lane, to_the_end);
    if (result != CU_SUCCESS)
        cuda_lose_cards(result);
    if (!lane->card->domain.is_lost)
        return;
    LIST_FOR_EACH (link, &lane->running) {
        struct work *work = CONTAINER_OF(link, struct work, link);
        if (work->ticket > lane->reached)
            work->status = CL_OUT_OF_RESOURCES;
    }
    lane->reached = lane->issued;
}

static void retire(struct lane *lane, struct work *work, uint64_t estimate)
{
    struct card *card = lane->card;
    struct command *command = command_of(work);
    uint64_t duration = lane_collect_events(lane, command);
    if (command->kind == COMMAND_KERNEL)
        lane_end_launch(lane, command, duration ? duration : estimate);
    else if (work->route == ROUTE_UPLOAD || work->route == ROUTE_DOWNLOAD)
        lane_end_transfer(lane, command);
    lane->is_printing &= !prints(command);
    card->running_downloads -= work->route == ROUTE_DOWNLOAD;
    card->running_shared -= work->uses_shared;
    atomic_store_explicit(&lane->retired, work->ticket, memory_order_relaxed);
}

/* Commands retire in the order of the graph, which keeps that of their downloads and of what they print. */
static void retire_reached(struct lane *lane, struct list *ended)
{
    struct work *work = first_work(&lane->running);
    if (!work || work->ticket > lane->reached)
        return;
    uint64_t now = clock_nanoseconds(), before = lane->retired;
    uint64_t share = (now - max_u64(work->issued_at, lane->last_retired_at)) / (lane->reached - before);
    lane->last_retired_at = now;
    while ((work = first_work(&lane->running)) && work->ticket <= lane->reached &&
           others_have_retired(lane->card, work)) {
        retire(lane, work, share);
        list_append(ended, list_pop(&lane->running));
    }
    lane->card->retired += lane->retired - before;
}

/* Without `ended` it only issues. Returns whether it issued anything. */
static bool run_engine(struct card *card, struct list *ended)
{
    bool is_entered = card_enter(card), has_issued = false;
    admit_arrivals(card);
    for (struct lane *lane = card->lanes; lane < card->lanes + LANE_COUNT; lane++) {
        size_t count = issue_batch(lane, is_entered);
        has_issued |= count > 0;
        if (ended && !list_is_empty(&lane->running)) {
            find_progress(lane, !count);
            retire_reached(lane, ended);
        }
    }
    if (is_entered)
        card_leave();
    return has_issued;
}

/* Not a mutex, since nobody waits for it: its holder, or else the watcher, will see to whatever is due. */
static bool take_engine(struct card *card)
{
    return !atomic_load_explicit(&card->engine_is_taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&card->engine_is_taken, true, memory_order_acquire);
}

static void return_engine(struct card *card)
{
    atomic_store_explicit(&card->engine_is_taken, false, memory_order_release);
}

void cuda_flush(cl_device_id device)
{
    struct card *card = device->state;
    cuda_note_use();
    if (card->issued == card->submitted || !take_engine(card))
        return;
    run_engine(card, NULL);
    return_engine(card);
}

/* Returns whether there were any. */
static bool finish_all(struct list *ended)
{
    bool has_any = !list_is_empty(ended);
    for (struct list *link; (link = list_pop(ended));) {
        struct work *work = CONTAINER_OF(link, struct work, link);
        command_finish(command_of(work), work->status);
    }
    return has_any;
}

static void move_all(struct list *to, struct list *from)
{
    for (struct list *link; (link = list_pop(from));)
        list_append(to, link);
}

/* Finishes what was left in the card's `ended`, and leaves `fresh` there, if any. Returns whether it finished any. */
static bool exchange_ended(struct card *card, struct list *fresh)
{
    if (!fresh && !card->has_ended)
        return false;
    struct list left;
    list_init(&left);
    pthread_mutex_lock(&card->lock);
    move_all(&left, &card->ended);
    if (fresh)
        move_all(&card->ended, fresh);
    card->has_ended = !list_is_empty(&card->ended);
    pthread_mutex_unlock(&card->lock);
    return finish_all(&left);
}

void cuda_finish_streamed(cl_device_id device)
{
    exchange_ended(device->state, NULL);
}

bool card_advance(struct card *card)
{
    if (exchange_ended(card, NULL))
        return true;
    if (!card_outstanding(card) || !take_engine(card))
        return false;
    struct list ended;
    list_init(&ended);
    bool has_issued = run_engine(card, &ended);
    return_engine(card);
    return finish_all(&ended) || has_issued;
}

/* The driver's calls bound the rate of small launches, and are fastest from one thread that does nothing else. So the
 * thread that enqueues or waits finishes each batch, if it comes by before the next is done. */
bool card_stream(struct card *card)
{
    uint64_t issued = card->issued;
    if (card->submitted - issued < BATCH_COMMANDS || !take_engine(card))
        return false;
    struct list ended;
    list_init(&ended);
    bool has_issued = false;
    while (run_engine(card, &ended)) {
        exchange_ended(card, &ended);
        has_issued = true;
    }
    return_engine(card);
    exchange_ended(card, NULL);
    finish_all(&ended);
    return has_issued;
}

static bool launch_uses_shared(const struct command *command)
{
    for (size_t i = 0; i < command->access_count; i++)
        if (memory_root(command->accesses[i].memory, &(size_t){0})->is_shared)
            return true;
    return command->launch.has_raw_pointers;
}

/* Returns the lane of the latest command of its own queue that it waits for, or NULL. */
static struct lane *note_predecessors(struct card *card, struct command *command)
{
    struct command *latest = NULL;
    uint64_t *after = work_of(command)->after;
    for (const struct edge *edge = command->awaited; edge; edge = edge->next) {
        if (!edge->event)
            continue;
        struct command *earlier = command_of_event(edge->event);
        const struct work *work = work_of(earlier);
        after[work->lane] = max_u64(after[work->lane], work->ticket);
        if (earlier->event.queue == command->event.queue && (!latest || earlier->number > latest->number))
            latest = earlier;
    }
    return latest ? &card->lanes[work_of(latest)->lane] : NULL;
}

/* Needs the card's lock. */
static struct lane *emptiest_lane(struct card *card)
{
    struct lane *best = card->lanes;
    for (struct lane *lane = best + 1; lane < card->lanes + LANE_COUNT; lane++)
        if (lane->submitted - lane->retired < best->submitted - best->retired)
            best = lane;
    return best;
}

void cuda_submit(cl_device_id device, struct command *command)
{
    struct card *card = device->state;
    struct work *work = work_of(command);
    *work = (struct work){.status = CL_COMPLETE};
    if (command->kind == COMMAND_KERNEL)
        work->uses_shared = launch_uses_shared(command);
    else if (command->kind != COMMAND_NOTHING)
        cuda_plan_transfer(card, command);
    struct lane *lane = note_predecessors(card, command);

    pthread_mutex_lock(&card->lock);
    lane = lane ? lane : emptiest_lane(card);
    work->lane = (uint8_t)(lane - card->lanes);
    work->after[work->lane] = 0;
    work->ticket = ++lane->submitted;
    list_append(&card->arrivals, &work->link);
    card->submitted++;
    card_stir(card);
    pthread_mutex_unlock(&card->lock);

    if (card_outstanding(card) <= QUIET_COMMANDS)
        cuda_flush(device);
}
