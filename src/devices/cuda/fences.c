/* CUDA's events in a lane: they tell how far its stream has come, order it after others, and time its commands. */
#include "devices/cuda/card.h"
#include "util/thread.h"

static struct work *work_at(struct list *link)
{
    return CONTAINER_OF(link, struct work, link);
}

static void put_back(struct event_stack *stack, cu_event event)
{
    if (event)
        stack->events[stack->count++] = event;
}

static cu_result record(struct lane *lane, bool is_timed, cu_event *recorded)
{
    struct event_stack *stack = is_timed ? &lane->timing_events : &lane->plain_events;
    cu_event event = stack->count ? stack->events[--stack->count] : NULL;
    if (!event)
        CU_TRY(cuda.cuEventCreate(&event, is_timed ? 0 : CU_EVENT_DISABLE_TIMING));
    cu_result result = cuda.cuEventRecord(event, lane->stream);
    if (result == CU_SUCCESS)
        *recorded = event;
    else
        put_back(stack, event);
    return result;
}

cu_result lane_mark_beginning(struct lane *lane, struct command *command)
{
    return command->event.profiled || work_of(command)->is_trial ? record(lane, true, &work_of(command)->began)
                                                                 : CU_SUCCESS;
}

/* A command's fence is a timing event exactly if it has `began`. */
static cu_result fence(struct lane *lane, struct work *work)
{
    return work->fence ? CU_SUCCESS : record(lane, work->began, &work->fence);
}

cu_result lane_mark_end(struct lane *lane, struct command *command)
{
    return work_of(command)->began ? fence(lane, work_of(command)) : CU_SUCCESS;
}

cu_result lane_fence(struct lane *lane)
{
    return fence(lane, work_at(lane->running.previous));
}

cu_result lane_await(struct lane *lane, struct lane *other, uint64_t ticket)
{
    struct list *link = other->running.next;
    while (link->next != &other->running && (work_at(link)->ticket < ticket || !work_at(link)->fence))
        link = link->next;
    CU_TRY(fence(other, work_at(link)));
    return cuda.cuStreamWaitEvent(lane->stream, work_at(link)->fence, 0);
}

cu_result lane_poll(struct lane *lane, bool to_the_end)
{
    cu_result result = CU_SUCCESS;
    for (struct list *link = lane->running.next; link != &lane->running && result == CU_SUCCESS; link = link->next) {
        const struct work *work = work_at(link);
        bool is_last = link->next == &lane->running;
        if (work->ticket <= lane->reached || !(work->fence || (is_last && to_the_end)))
            continue;
        result = work->fence ? cuda.cuEventQuery(work->fence) : cuda.cuStreamQuery(lane->stream);
        if (result == CU_SUCCESS)
            lane->reached = work->ticket;
    }
    return result == CU_NOT_READY ? CU_SUCCESS : result;
}

static uint64_t elapsed(cu_event from, cu_event to)
{
    float milliseconds = 0;
    bool is_known = cuda.cuEventElapsedTime(&milliseconds, from, to) == CU_SUCCESS && milliseconds > 0;
    return is_known ? (uint64_t)((double)milliseconds * 1e6) : 0;
}

/* The card's clock gives only differences: a command's duration, and the time since the one before. It cannot have
 * begun before it was issued nor have ended after now, and those bounds keep the two clocks from drifting apart. */
static uint64_t set_times(struct lane *lane, struct command *command)
{
    struct work *work = work_of(command);
    uint64_t duration = elapsed(work->began, work->fence);
    uint64_t started = lane->anchor ? lane->anchor_time + elapsed(lane->anchor, work->began) : 0;
    started = min_u64(max_u64(started, work->issued_at), clock_nanoseconds() - duration);
    started = max_u64(started, lane->anchor_time);
    command_set_times(command, started, started + duration);
    lane->anchor_time = started + duration;
    cu_event old_anchor = lane->anchor;
    lane->anchor = work->fence;
    work->fence = old_anchor;
    return duration;
}

uint64_t lane_collect_events(struct lane *lane, struct command *command)
{
    struct work *work = work_of(command);
    bool has_times = work->began && work->status == CL_COMPLETE && !lane->card->domain.is_lost;
    uint64_t duration = has_times ? set_times(lane, command) : 0;
    put_back(&lane->timing_events, work->began);
    put_back(work->began ? &lane->timing_events : &lane->plain_events, work->fence);
    return duration;
}
