/* Putting commands into the worker's in-order queues, and ending them as it reports.
 *
 * A command goes behind one that it waits for, if that is the last of its stream, and else into the emptiest stream. So
 * a chain stays in one stream and needs no WAIT, and independent chains run side by side. */
#include "devices/remote/remote.h"

/* Each half of a device's streams has one more, which commands leave free. A relay's read must not wait behind a copy
 * that in turn waits for a relay. */
enum { HALF = WIRE_DEVICE_STREAMS / 2, SLOTS = HALF - 1 };
enum { REASON_BYTES = 4096 };

/* For each stream of the device, the last unreported position that the command waits for. Returns a bit for each stream
 * that has one. */
static unsigned gather_waits(const struct session *session, const struct command *command,
                             uint64_t positions[WIRE_DEVICE_STREAMS])
{
    unsigned found = 0;
    for (const struct edge *edge = command->awaited; edge; edge = edge->next) {
        if (!edge->event)
            continue;
        const struct remote_job *earlier = (const struct remote_job *)command_of_event(edge->event)->device_state;
        unsigned slot = earlier->stream % WIRE_DEVICE_STREAMS;
        if (earlier->position <= session->streams[earlier->stream].done)
            continue;
        positions[slot] = found & 1U << slot ? max_u64(positions[slot], earlier->position) : earlier->position;
        found |= 1U << slot;
    }
    return found;
}

static unsigned choose_slot(const struct remote_stream *streams, unsigned first, unsigned awaited,
                            const uint64_t *positions)
{
    unsigned emptiest = first;
    for (unsigned slot = first; slot < first + SLOTS; slot++) {
        if (awaited & 1U << slot && positions[slot] == streams[slot].last)
            return slot;
        if (streams[slot].last - streams[slot].done < streams[emptiest].last - streams[emptiest].done)
            emptiest = slot;
    }
    return emptiest;
}

static struct wire_step add_job(struct remote_job *job, struct session *session, unsigned number)
{
    struct remote_stream *stream = &session->streams[number];
    job->stream = number;
    job->position = ++stream->last;
    job->awaits_report = true;
    job->submitted = job->is_timed ? clock_nanoseconds() : 0;
    list_append(&stream->jobs, &job->link);
    atomic_store_explicit(&session->has_batch, true, memory_order_relaxed);
    return (struct wire_step){number, job->is_timed ? WIRE_TIMED : 0};
}

struct wire_step job_begin_aside(struct remote_job *job, struct session *session)
{
    return add_job(job, session, SLOTS);
}

struct wire_step job_begin(struct remote_job *job, const struct remote_device *device)
{
    const struct command *command = job->command;
    struct session *session = device->session;
    unsigned base = device->number * WIRE_DEVICE_STREAMS;
    uint64_t positions[WIRE_DEVICE_STREAMS];
    unsigned awaited = gather_waits(session, command, positions);
    job->is_timed = command->event.profiled;
    bool profiles = job->is_timed || command->event.queue->flags & CL_QUEUE_PROFILING_ENABLE;
    unsigned slot = choose_slot(session->streams + base, profiles ? HALF : 0, awaited, positions);
    for (unsigned left = awaited & ~(1U << slot); left; left &= left - 1) {
        unsigned other = (unsigned)__builtin_ctz(left);
        LINK_SEND(session->link, WIRE_WAIT, .wait = {base + other, positions[other]});
    }
    return add_job(job, session, base + slot);
}

struct remote_job *job_find(struct session *session, uint64_t stream, uint64_t position)
{
    if (stream >= session->stream_count)
        return NULL;
    LIST_FOR_EACH (link, &session->streams[stream].jobs) {
        struct remote_job *job = CONTAINER_OF(link, struct remote_job, link);
        if (job->position >= position)
            return job->position == position ? job : NULL;
    }
    return NULL;
}

static void end_jobs(struct list *ended)
{
    for (struct list *link; (link = list_pop(ended));) {
        struct remote_job *job = CONTAINER_OF(link, struct remote_job, link);
        job->end(job);
    }
}

/* Under the session's lock. */
static void take_report(struct remote_job *job, cl_int status, struct list *ended)
{
    list_remove(&job->link);
    job->awaits_report = false;
    if (status != CL_COMPLETE)
        job->status = status;
    if (!job->awaits_bulk)
        list_append(ended, &job->link);
}

void job_end_bulk(struct remote_job *job, bool moved)
{
    struct session *session = job->session;
    pthread_mutex_lock(&session->lock);
    job->awaits_bulk = false;
    if (!moved && job->status == CL_COMPLETE)
        job->status = CL_OUT_OF_RESOURCES;
    /* The worker offers only what it has read, and its report would cost another round trip. */
    bool ends = !job->awaits_report || (moved && job->parcel->is_download && !job->is_timed);
    if (ends)
        list_remove(&job->link);
    pthread_mutex_unlock(&session->lock);
    if (ends)
        job->end(job);
}

/* The round trip's middle is the best guess, until a command shows it to be wrong. */
bool remote_on_time(struct session *session, const struct wire_time *time, struct span data)
{
    (void)data;
    uint64_t now = clock_nanoseconds();
    pthread_mutex_lock(&session->lock);
    session->clock_offset = (int64_t)(now - (now - time->asked) / 2 - time->now);
    pthread_mutex_unlock(&session->lock);
    return true;
}

/* The worker got the command after we sent it, and reported it before now. The offset moves only as far as those two
 * bounds demand, which follows the drift of the clocks and keeps the distances between events. Sums may wrap. */
static void convert_times(struct session *session, struct remote_stream *stream, struct remote_job *job,
                          const struct wire_done *done)
{
    int64_t least = (int64_t)(job->submitted - done->queued), greatest = (int64_t)(clock_nanoseconds() - done->now);
    if (session->clock_offset < least)
        session->clock_offset = least;
    if (session->clock_offset > greatest)
        session->clock_offset = greatest;
    job->started = max_u64(done->started + (uint64_t)session->clock_offset, stream->latest_time);
    job->ended = stream->latest_time = job->started + (done->ended - done->started);
}

/* Under the session's lock. False if the worker calls a read done whose bytes it has not sent. */
static bool take_reports(struct session *session, const struct wire_done *done, struct span data, struct list *ended)
{
    struct remote_stream *stream = &session->streams[done->stream];
    while (!list_is_empty(&stream->jobs)) {
        struct remote_job *job = CONTAINER_OF(stream->jobs.next, struct remote_job, link);
        if (job->position > done->position)
            break;
        bool is_named = job->position == done->position;
        cl_int status = is_named ? remote_error(done->error) : CL_COMPLETE;
        size_t size = status == CL_COMPLETE ? remote_inline_size(job) : 0;
        if (size && (!is_named || data.size != size))
            return false;
        if (size)
            remote_unpack(job->command, data.data);
        if (is_named && job->is_timed && done->ended)
            convert_times(session, stream, job, done);
        take_report(job, status, ended);
    }
    stream->done = done->position;
    return true;
}

bool remote_on_done(struct session *session, const struct wire_done *done, struct span data)
{
    struct list ended;
    list_init(&ended);
    pthread_mutex_lock(&session->lock);
    bool makes_sense = done->stream < session->stream_count && done->position > session->streams[done->stream].done &&
                       done->position <= session->streams[done->stream].last &&
                       take_reports(session, done, data, &ended);
    pthread_mutex_unlock(&session->lock);
    if (done->error)
        error_explain(remote_error(done->error), "a command", "it failed at %s%s%.*s", session->address.text,
                      data.size ? ": " : "", (int)min_u64(data.size, REASON_BYTES), data.data);
    end_jobs(&ended);
    return makes_sense;
}

void streams_fail(struct session *session)
{
    struct list ended;
    list_init(&ended);
    pthread_mutex_lock(&session->lock);
    for (struct remote_stream *stream = session->streams; stream < session->streams + session->stream_count; stream++)
        while (!list_is_empty(&stream->jobs))
            take_report(CONTAINER_OF(stream->jobs.next, struct remote_job, link), CL_OUT_OF_RESOURCES, &ended);
    pthread_mutex_unlock(&session->lock);
    end_jobs(&ended);
}
