/* Moves: the transfers that the core adds so that commands find their bytes. See residence.h. */
#include "core/coherence.h"
#include "core/graph.h"
#include "core/residence.h"
#include "util/log.h"

static void add_flight(struct list *flights, struct flight *flight, uintptr_t start, uintptr_t end)
{
    uintptr_t reach = list_is_empty(flights) ? 0 : CONTAINER_OF(flights->previous, struct flight, link)->reach;
    flight->start = start;
    flight->end = end;
    flight->reach = max_u64(reach, end);
    list_append(flights, &flight->link);
}

/* The newest flight before `link` that overlaps the range, or NULL. */
static struct flight *find_flight(const struct list *flights, const struct list *link, uintptr_t start, uintptr_t end)
{
    while ((link = link->previous) != flights) {
        struct flight *flight = CONTAINER_OF(link, struct flight, link);
        if (flight->reach <= start)
            break;
        if (flight->start < end && start < flight->end)
            return flight;
    }
    return NULL;
}

static void await_arrivals(struct command *command, struct use use, unsigned domain, enum wait_reason reason)
{
    const struct list *arrivals = &use.root->copies[domain].arrivals;
    for (struct flight *flight = find_flight(arrivals, arrivals, use.start, use.end); flight;
         flight = find_flight(arrivals, &flight->link, use.start, use.end))
        graph_wait_for(command, flight->command, flight->command->tracking->is_given_up ? WAIT_FOR_ORDER : reason);
}

void moves_await(struct command *command, struct use use)
{
    enum wait_reason reason = use.mode & ACCESS_READ ? WAIT_FOR_DATA : WAIT_FOR_ORDER;
    FOR_EACH_EXTENT (extent, &use.root->extents, use.start, use.end)
        if (extent->writer)
            graph_wait_for(command, extent->writer, reason);
    await_arrivals(command, use, use.domain, reason);
    /* No event orders a command after an eviction. But a device may work in the application's memory, and the
     * application may free that once its last command has ended. */
    if (use.root->has_left_for_application && !command->tracking->is_move)
        await_arrivals(command, (struct use){.root = use.root, .end = use.root->size}, HOST_DOMAIN, WAIT_FOR_ORDER);
}

static bool find_host_range(const struct command *command, const struct place *place, uintptr_t *start, uintptr_t *end)
{
    if (command->kind != COMMAND_COPY || place->memory || place->is_shared)
        return false;
    *start = (uintptr_t)place->pointer + place->offset;
    *end = *start + box_extent(command->transfer.box, place);
    return true;
}

void moves_guard_host_bytes(struct command *command, unsigned domain)
{
    const struct domain_share *share = &coherence_of(command)->shares[domain];
    bool guards_downloads = share->domain->abilities & DOMAIN_UNORDERED_DOWNLOADS;
    uintptr_t start = 0, end = 0;
    if (!find_host_range(command, &command->transfer.from, &start, &end) &&
        !(guards_downloads && find_host_range(command, &command->transfer.to, &start, &end)))
        return;
    const struct flight *flight = find_flight(&share->downloads, &share->downloads, start, end);
    if (flight)
        graph_wait_for(command, flight->command, WAIT_FOR_END);
}

void moves_note_download(struct command *command, unsigned domain)
{
    uintptr_t start = 0, end = 0;
    if (find_host_range(command, &command->transfer.to, &start, &end))
        add_flight(&coherence_of(command)->shares[domain].downloads, &command->tracking->download, start, end);
}

/* The device of the command that needs the bytes, if it can do the job, since then one stream takes both. */
static cl_device_id device_in(const struct command *cause, unsigned domain)
{
    const struct domain_share *share = &coherence_of(cause)->shares[domain];
    return cause->device && cause->device->domain == share->domain ? cause->device : share->device;
}

static struct place place_of(const struct coherence *coherence, struct use use, struct place layout)
{
    if (use.domain == HOST_DOMAIN) {
        layout.pointer = use.root->memory->host;
    } else {
        layout.memory = use.root->memory;
        layout.domain = coherence->shares[use.domain].domain;
        layout.allocation = use.root->copies[use.domain].handle;
    }
    return layout;
}

static void describe_move(struct command *move, struct use to, struct use from)
{
    struct place layout = {.offset = to.start};
    struct box box = box_of_bytes(to.end - to.start);
    unsigned abilities = move->device->domain->abilities;
    /* The padding of an image may be somebody else's bytes. */
    if (to.root->is_whole && abilities & (DOMAIN_BOXES | DOMAIN_IMAGE_OBJECTS))
        box = image_box(to.root->memory, &layout);
    move->transfer.to = place_of(coherence_of(move), to, layout);
    move->transfer.from = place_of(coherence_of(move), from, layout);
    move->transfer.box = box;
    command_simplify_box(move);
    command_add_access(move, to.root->memory, to.start, to.end - to.start, ACCESS_WRITE);
}

static bool start_move(struct command *cause, struct use to, unsigned source, struct list *ready)
{
    struct extents *extents = &to.root->extents;
    struct command *move = command_create(CL_COMMAND_MIGRATE_MEM_OBJECTS, COMMAND_COPY, 1, 0);
    struct tracking *tracking = move ? tracking_create(move, 2) : NULL;
    if (!tracking || !extents_split(extents, to.start, to.end)) {
        object_release(move);
        return false;
    }
    to.mode = ACCESS_WRITE;
    struct use from = {to.root, to.start, to.end, ACCESS_READ, source};
    tracking->is_move = true;
    tracking->count = 2;
    tracking->uses[0] = to;
    tracking->uses[1] = from;
    unsigned runner = to.domain == HOST_DOMAIN ? source : to.domain;
    move->device = device_in(cause, runner);
    graph_adopt(move, cause);
    residence_claim(move, false, ready);
    residence_pin(to.root, runner);
    describe_move(move, to, from);
    moves_await(move, from);
    moves_await(move, to);

    add_flight(&to.root->copies[to.domain].arrivals, &tracking->arrival, to.start, to.end);
    FOR_EACH_EXTENT (extent, extents, to.start, to.end)
        extent->valid |= domain_bit(to.domain);
    extents_join(extents, to.start, to.end);
    coherence_of(cause)->shares[to.domain].moved_bytes += to.end - to.start;
    log_message(LOG_DEBUG, "%s: moving %zu bytes %s", move->device->description.name, to.end - to.start,
                to.domain == HOST_DOMAIN ? "to the host"
                : source == HOST_DOMAIN  ? "from the host"
                                         : "from a peer");
    graph_launch(move, ready);
    return true;
}

static bool copies_directly(const struct command *cause, struct use to, unsigned source)
{
    if (to.domain == HOST_DOMAIN || source == HOST_DOMAIN)
        return true;
    cl_device_id device = device_in(cause, to.domain);
    bool (*copies_from)(cl_device_id, cl_device_id) = device->domain->functions->copies_from;
    return copies_from && !to.root->is_whole && copies_from(device, device_in(cause, source));
}

/* The host's if it can be, else one from which the bytes need no detour. `valid` is not empty. */
static unsigned choose_source(const struct command *cause, struct use to, domain_set valid)
{
    const struct coherence *coherence = coherence_of(cause);
    unsigned own = cause->device ? share_of(coherence, cause->device->domain) : HOST_DOMAIN, source = HOST_DOMAIN;
    if (to.domain == HOST_DOMAIN && valid & domain_bit(own))
        return own;
    for (unsigned i = 0; i < coherence->count; i++) {
        if (!(valid & domain_bit(i)))
            continue;
        source = i;
        if (copies_directly(cause, to, i))
            break;
    }
    return source;
}

/* The end of the run of extents, from `first` on, that one move can bring. */
static size_t end_of_run(const struct extent *first, struct use to, domain_set relevant)
{
    const struct extent *last = first;
    while (last->end < to.end && (last[1].valid & relevant) == (first->valid & relevant))
        last++;
    return min_u64(last->end, to.end);
}

bool moves_fetch(struct command *cause, struct use use, struct list *ready)
{
    for (struct use part = use; part.start < use.end; part.start = part.end, part.end = use.end) {
        const struct extent *extent = extents_find(&use.root->extents, part.start);
        if (!extent->valid || extent->valid & domain_bit(use.domain)) {
            part.end = extent->end;
            continue;
        }
        /* A source that was lost just now stays one, and the move fails. */
        domain_set live = extent->valid & live_domains(coherence_of(cause));
        unsigned source = choose_source(cause, part, live ? live : extent->valid);
        part.end = end_of_run(extent, part, domain_bit(source) | domain_bit(use.domain) | domain_bit(HOST_DOMAIN));
        if (!copies_directly(cause, part, source)) {
            if (!start_move(cause, (struct use){use.root, part.start, part.end, 0, HOST_DOMAIN}, source, ready))
                return false;
            source = HOST_DOMAIN;
        }
        if (!start_move(cause, part, source, ready))
            return false;
    }
    return true;
}

static bool is_written_in(const struct extent *extent, struct use place)
{
    const struct tracking *writer = extent->writer ? extent->writer->tracking : NULL;
    for (size_t i = 0; writer && i < writer->count; i++)
        if (writer->uses[i].root == place.root && writer->uses[i].mode & ACCESS_WRITE)
            return writer->uses[i].domain == place.domain;
    return false;
}

/* A failed move leaves its source as it was. Its destination is not valid, unless a command that waits for the move has
 * claimed the bytes since. Without the memory to split extents, more than that is given up. */
static void give_up(struct tracking *move)
{
    move->is_given_up = true;
    struct use to = move->uses[0];
    extents_split(&to.root->extents, to.start, to.end);
    FOR_EACH_EXTENT (extent, &to.root->extents, to.start, to.end)
        if (!is_written_in(extent, to))
            extent->valid &= ~domain_bit(to.domain);
    extents_join(&to.root->extents, to.start, to.end);
}

void moves_finish(struct tracking *move, cl_int status)
{
    list_remove(&move->arrival.link);
    if (status == CL_COMPLETE || move->is_given_up)
        return;
    struct copy *source = &move->uses[0].root->copies[move->uses[1].domain];
    source->cannot_leave |= source->is_leaving;
    give_up(move);
}

/* Else commands that look for another source would fetch from each other's doomed copies, in turn and for ever. */
void moves_give_up_after(struct command *failed, cl_int status)
{
    struct list doomed;
    list_init(&doomed);
    for (;;) {
        LIST_FOR_EACH (link, &failed->event.dependants) {
            const struct edge *edge = CONTAINER_OF(link, struct edge, link);
            struct tracking *move = edge->command->tracking;
            if (!edge->brings_data || !move->is_move || move->is_given_up)
                continue;
            if (!edge->command->failure)
                coherence_note_missing_data(edge->command, failed, status);
            give_up(move);
            list_append(&doomed, &move->doomed_link);
        }
        struct list *next = list_pop(&doomed);
        if (!next)
            return;
        failed = CONTAINER_OF(next, struct tracking, doomed_link)->command;
        status = failed->failure;
    }
}
