/* The command graph: adding a command with its edges, handing it to its device, and passing on its completion or its
 * failure. Everything that can cascade goes through a work list, never through recursion. */
#include "core/graph.h"

#include "core/auto.h"
#include "core/coherence.h"
#include "core/trace.h"
#include "util/thread.h"

#include <stdlib.h>

/* How many brief commands a thread runs on the spot before it leaves the rest to the device. */
enum { MAX_RUN_ON_THE_SPOT = 64 };

/* How many brief commands an enqueue lets another thread finish first, and how long it gives each. */
enum { MAX_CAUGHT_UP = 8, CATCH_UP_NANOSECONDS = 2000 };

/* How many of a command's edges are searched for one that can serve again. */
enum { MAX_EDGES_SEARCHED = 8 };

static struct command *pop_work(struct list *work)
{
    struct list *link = list_pop(work);
    return link ? CONTAINER_OF(link, struct command, work_link) : NULL;
}

/* Everything from here to `finish` needs the context's graph_lock. */

void command_refuse(struct command *command, cl_int status)
{
    if (command->failure)
        return;
    command->failure = status;
    command->is_refused = true;
}

/* With one memory domain, each range is valid where it lies. */
static bool admit(struct command *command, struct list *ready)
{
    if (command->event.context->coherence)
        return coherence_admit(command, ready);
    for (size_t i = 0; i < command->access_count; i++)
        command->accesses[i].address = command->accesses[i].memory->host;
    return true;
}

/* Returns whether a device has taken the command. */
static bool submit(struct command *command, struct list *ready)
{
    if (command->failure || !admit(command, ready))
        return false;
    cl_device_id device = command->device;
    if (device)
        device->backend->submit(device, command);
    if (command->tracking && !command->failure)
        coherence_commit(command);
    if (!device || command->failure)
        return false;
    command->handed_over = true;
    /* The end of its run on a stream is one more thing to wait for. */
    command->unfinished += !device->backend->start;
    command->event.context->batched_count += device->backend->flush != NULL;
    event_set_status(&command->event, CL_SUBMITTED);
    return true;
}

/* Submits a command that nothing holds back, then all that only it held back, and so on. */
static void hand_over(struct command *first, struct list *ready)
{
    struct list work;
    list_init(&work);
    for (struct command *command = first; command; command = pop_work(&work)) {
        if (!submit(command, ready))
            continue;
        LIST_FOR_EACH (link, &command->event.dependants) {
            struct edge *edge = CONTAINER_OF(link, struct edge, link);
            if (edge->command->device != command->device)
                continue;
            edge->holds_back = false;
            if (--edge->command->holding_back == 0)
                list_append(&work, &edge->command->work_link);
        }
    }
}

static bool is_with_device(cl_event event, cl_device_id device)
{
    return event->queue && command_of_event(event)->handed_over && command_of_event(event)->device == device;
}

static void hold_back(struct edge *edge)
{
    edge->command->holding_back += !edge->holds_back;
    edge->holds_back = true;
}

static void link_edge(struct edge *edge, struct command *command, cl_event event)
{
    *edge = (struct edge){.command = command, .event = event, .next = command->awaited};
    command->awaited = edge;
    command->unfinished++;
    if (!is_with_device(event, command->device))
        hold_back(edge);
    list_append(&event->dependants, &edge->link);
}

static void add_edge(struct command *command, cl_event event, bool passes_failure)
{
    if (event_is_finished(event)) {
        if (passes_failure && event->status < CL_COMPLETE)
            command->failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        return;
    }
    /* A user event must outlive its last release while commands wait for it. */
    if (!event->queue && list_is_empty(&event->dependants))
        object_retain(event);
    struct edge *edge = &command->edges[command->unfinished];
    link_edge(edge, command, event);
    edge->passes_failure = passes_failure;
}

static struct edge *find_edge(const struct command *command, cl_event event)
{
    struct edge *edge = command->awaited;
    for (int i = 0; edge && i < MAX_EDGES_SEARCHED; i++, edge = edge->next)
        if (edge->event == event)
            return edge;
    return NULL;
}

void graph_wait_for(struct command *command, struct command *other, enum wait_reason reason)
{
    struct edge *edge = find_edge(command, &other->event);
    if (!edge) {
        if (!(edge = malloc(sizeof *edge))) {
            command_refuse(command, OUT_OF_MEMORY());
            return;
        }
        link_edge(edge, command, &other->event);
        edge->is_extra = true;
        if (command->event.trace_id)
            trace_wait(command, other);
    }
    edge->brings_data |= reason == WAIT_FOR_DATA;
    if (reason == WAIT_FOR_END)
        hold_back(edge);
}

void graph_reassign(struct command *command, cl_device_id device)
{
    command->device = device;
    for (struct edge *edge = command->awaited; edge; edge = edge->next)
        if (edge->event && !is_with_device(edge->event, device))
            hold_back(edge);
}

void graph_suspend(struct command *command)
{
    command->holding_back++;
    command->unfinished++;
}

static void stop_waiting(struct command *command, bool held_back, struct list *ready)
{
    if (held_back && --command->holding_back == 0)
        hand_over(command, ready);
    if (--command->unfinished == 0)
        list_append(ready, &command->work_link);
}

void graph_resume(struct command *command, struct list *ready)
{
    stop_waiting(command, true, ready);
}

void graph_adopt(struct command *move, const struct command *cause)
{
    move->event.context = cause->event.context;
    move->event.queue = object_retain(cause->event.queue);
    /* Its failure shows in the commands that needed it. */
    move->is_hidden = true;
    move->is_measured = move->event.profiled = move->event.context->learner != NULL;
    list_init(&move->queue_link);
}

void graph_launch(struct command *move, struct list *ready)
{
    if (trace_is_on)
        trace_migration(move);
    graph_suspend(move);
    graph_resume(move, ready);
}

/* The oldest of the run of commands, up to the newest, that together stand for all that is in the queue. */
static struct list *start_of_frontier(cl_command_queue queue, size_t *count)
{
    struct list *link = &queue->unfinished;
    while (link->previous != &queue->unfinished) {
        link = link->previous;
        ++*count;
        if (CONTAINER_OF(link, struct command, queue_link)->follows_all)
            break;
    }
    return link;
}

static bool add_edges(cl_command_queue queue, struct command *command, struct waits waits)
{
    if (queue_is_in_order(queue))
        command->follows_all = command->precedes_all = true;
    size_t capacity = (size_t)waits.count + !command->follows_all;
    struct list *frontier = command->follows_all ? start_of_frontier(queue, &capacity) : &queue->unfinished;
    if (!command_reserve_edges(command, capacity))
        return false;
    for (cl_uint i = 0; i < waits.count; i++)
        add_edge(command, waits.events[i], true);
    for (; frontier != &queue->unfinished; frontier = frontier->next)
        add_edge(command, &CONTAINER_OF(frontier, struct command, queue_link)->event, false);
    if (!command->follows_all && queue->barrier)
        add_edge(command, &queue->barrier->event, false);
    return true;
}

/* Adds the commands that now wait for nothing to `ready`. */
static void end_event(cl_event event, cl_int status, struct list *ready)
{
    event_set_status(event, status);
    for (struct list *link; (link = list_pop(&event->dependants));) {
        struct edge *edge = CONTAINER_OF(link, struct edge, link);
        struct command *command = edge->command;
        edge->event = NULL;
        if (status < CL_COMPLETE && edge->passes_failure && !command->failure)
            command->failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        else if (status < CL_COMPLETE && edge->brings_data && !command->failure)
            coherence_note_missing_data(command, command_of_event(event), status);
        stop_waiting(command, edge->holds_back, ready);
    }
}

static void note_failure(const struct command *command, cl_int status)
{
    cl_command_queue queue = command->event.queue;
    if (command->is_hidden || (command->failure && !command->is_refused))
        return;
    if (!command->is_watched)
        queue->unseen_failure = status;
    else if (command->is_refused && !command->lacked_data)
        /* Not the status itself: at a lack of memory or resources, PyOpenCL quietly tries again. */
        queue->unheeded_failure = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

static void take_device_times(struct command *command)
{
    uint64_t *times = command->event.times,
             duration = max_u64(command->device_ended, command->device_started) - command->device_started;
    times[TIME_STARTED] = max_u64(command->device_started, times[TIME_QUEUED]);
    /* A device may begin inside `submit`, before that time is noted. */
    times[TIME_SUBMITTED] = min_u64(times[TIME_SUBMITTED], times[TIME_STARTED]);
    times[TIME_ENDED] = times[TIME_STARTED] + duration;
}

static void finish(struct command *command, cl_int status, bool on_the_spot, struct list *ready)
{
    cl_command_queue queue = command->event.queue;
    cl_context context = queue->context;
    if (command->tracking) {
        pthread_mutex_lock(&context->graph_lock);
        coherence_finish(command, status);
        pthread_mutex_unlock(&context->graph_lock);
    }
    /* An application's thread may get here, holding locks that its destructor callbacks want. */
    callbacks_avoid_this_thread();
    /* First, so that whoever sees the command complete also sees its references gone. */
    command_drop_resources(command);
    if (status < CL_COMPLETE)
        note_failure(command, status);
    pthread_mutex_lock(&context->graph_lock);
    uint64_t batched_count = context->batched_count;
    list_remove(&command->queue_link);
    if (queue->barrier == command)
        queue->barrier = NULL;
    if (command->device_ended && command->event.profiled)
        take_device_times(command);
    if (command->tracking)
        coherence_resume_starved(context, ready);
    end_event(&command->event, status, ready);
    if (command->is_measured)
        learner_note_times(command, status);
    if (on_the_spot && !context->coherence && queue_is_in_order(queue) && queue->barrier && !list_is_empty(ready))
        atomic_store_explicit(&queue->is_draining, true, memory_order_relaxed);
    bool has_batched = context->batched_count != batched_count;
    pthread_mutex_unlock(&context->graph_lock);
    if (has_batched)
        context_flush(context);
    object_release(command);
    callbacks_stop_avoiding_this_thread();
}

/* No device holds a COMMAND_CALLBACK, so its `device_state` is free for this. */
static void run_callback_command(struct callback *callback)
{
    struct command *command = CONTAINER_OF(callback, struct command, device_state);
    command_mark_running(command);
    command->function(command->payload);
    command_finish(command, CL_COMPLETE);
}

static cl_int start(struct command *command, bool may_run)
{
    if (command->handed_over && command->device->backend->start)
        return command->device->backend->start(command->device, command, may_run);
    if (command->failure || command->handed_over)
        return command->failure ? command->failure : command->outcome;
    if (command->kind == COMMAND_DEFERRED) {
        command->function(command);
        return CL_SUBMITTED;
    }
    if (command->kind != COMMAND_CALLBACK) {
        if (command->event.profiled)
            command_mark_running(command);
        if (command->kind == COMMAND_INTERNAL)
            command->function(command->payload);
        else
            command_run_transfer(command);
        return CL_COMPLETE;
    }
    struct callback *callback = (struct callback *)command->device_state;
    callback->run = run_callback_command;
    callbacks_post(callback);
    return CL_SUBMITTED;
}

static void start_all(struct list *ready)
{
    size_t started = 0;
    for (struct command *command; (command = pop_work(ready));) {
        cl_int status = start(command, started++ < MAX_RUN_ON_THE_SPOT);
        if (status <= CL_COMPLETE)
            finish(command, status, true, ready);
    }
}

void command_mark_running(struct command *command)
{
    pthread_mutex_lock(&command->event.context->graph_lock);
    event_set_status(&command->event, CL_RUNNING);
    pthread_mutex_unlock(&command->event.context->graph_lock);
}

void command_set_times(struct command *command, uint64_t started, uint64_t ended)
{
    command->device_started = started;
    command->device_ended = ended;
}

void command_finish(struct command *command, cl_int status)
{
    struct list ready;
    list_init(&ready);
    if (command->device && !command->device->backend->start) {
        cl_context context = command->event.context;
        pthread_mutex_lock(&context->graph_lock);
        command->outcome = status;
        stop_waiting(command, false, &ready);
        pthread_mutex_unlock(&context->graph_lock);
    } else {
        finish(command, status, false, &ready);
    }
    start_all(&ready);
}

bool queue_finish_user_event(cl_event event, cl_int status)
{
    struct list ready;
    list_init(&ready);
    /* Whoever waits for the event may release it as soon as its status is set. */
    object_retain(event);
    pthread_mutex_lock(&event->context->graph_lock);
    bool was_open = !event_is_finished(event), was_awaited = !list_is_empty(&event->dependants);
    if (was_open)
        end_event(event, status, &ready);
    pthread_mutex_unlock(&event->context->graph_lock);
    if (was_awaited)
        context_flush(event->context);
    if (was_awaited)
        object_release(event);
    object_release(event);
    start_all(&ready);
    return was_open;
}

/* Needs the graph_lock. The graph keeps the command's first reference until it has finished. */
static bool add_command(cl_command_queue queue, struct command *command, struct waits waits, struct list *ready)
{
    command->event.context = queue->context;
    command->event.queue = object_retain(queue);
    if (command->kind == COMMAND_CALLBACK || command->kind == COMMAND_INTERNAL || command->kind == COMMAND_DEFERRED)
        command->device = NULL;
    else if (device_is_auto(queue->device))
        auto_assign(command);
    else
        command->device = queue->device;
    if (!add_edges(queue, command, waits))
        return false;
    if (trace_is_on)
        trace_command(command, waits);
    event_set_status(&command->event, CL_QUEUED);
    command->number = ++queue->context->enqueued_count;
    list_append(&queue->unfinished, &command->queue_link);
    if (command->precedes_all)
        queue->barrier = command;
    if (!command->holding_back)
        hand_over(command, ready);
    if (!command->unfinished)
        list_append(ready, &command->work_link);
    return true;
}

/* Once one command of a stream of brief ones has gone to the device, a thread there runs the later ones as they come.
 * That is slower for both threads, and lasts as long as the enqueues keep ahead. So they hold back while that thread
 * is quick, until the queue is empty and they run on the spot again. */
static void let_queue_catch_up(cl_command_queue queue)
{
    for (int i = 0; i < MAX_CAUGHT_UP && queue->is_draining; i++) {
        queue->is_draining = false;
        for (struct spin spin = {0}; !queue->is_draining && spin_again(&spin, CATCH_UP_NANOSECONDS);)
            continue;
    }
}

cl_int queue_submit_chain(cl_command_queue queue, struct command *const *commands, size_t count, struct waits waits,
                          cl_event *event)
{
    struct command *first = commands[0], *last = commands[count - 1];
    if (event && queue->flags & CL_QUEUE_PROFILING_ENABLE) {
        first->event.profiled = last->event.profiled = true;
        last->timed_from = count > 1 ? object_retain(first) : NULL;
    }
    for (size_t i = 0; i < count; i++)
        commands[i]->is_watched = event != NULL;
    let_queue_catch_up(queue);
    if (queue->device->backend->wait_for_room)
        queue->device->backend->wait_for_room(queue->device);
    struct list ready;
    list_init(&ready);
    pthread_mutex_lock(&queue->context->graph_lock);
    /* Only the first can fail: each of the others has room for its edges. */
    bool added = add_command(queue, first, waits, &ready);
    for (size_t i = 1; added && i < count; i++) {
        cl_event previous = &commands[i - 1]->event;
        add_command(queue, commands[i], (struct waits){1, &previous}, &ready);
    }
    if (added && event)
        *event = object_retain(last);
    pthread_mutex_unlock(&queue->context->graph_lock);
    if (!added) {
        for (size_t i = 0; i < count; i++)
            object_release(commands[i]);
        return OUT_OF_MEMORY();
    }
    start_all(&ready);
    return CL_SUCCESS;
}

cl_int queue_submit(cl_command_queue queue, struct command *command, struct waits waits, cl_event *event)
{
    return command ? queue_submit_chain(queue, &command, 1, waits, event) : OUT_OF_MEMORY();
}
