/* Copies from one server to another. The target's worker gets a WRITE that names the source as its peer, and the
 * source's a SEND. The first such copy sets up the link between them, and waits for it there.
 *
 * Only the target knows whether the bytes came. If they did not, it says MISSED and expects them from us: we relay that
 * copy, and have the core take all later ones through the host. */
#include "devices/remote/remote.h"
#include "util/log.h"

#include <stdlib.h>

/* A read at the source, whose bytes are then offered to the target. */
struct relay {
    struct remote_job read;
    struct parcel parcel;
    struct session *target;
    struct bulk offer;
    char bytes[];
};

static uint64_t peer_number(const struct session *source, const struct session *target)
{
    return 1 + (uint64_t)source->number * MAX_SESSIONS + target->number;
}

static struct session *source_of(uint64_t peer)
{
    return session_numbered((peer - 1) / MAX_SESSIONS);
}

static struct session *target_of(uint64_t peer)
{
    return session_numbered((peer - 1) % MAX_SESSIONS);
}

static struct session *session_holding(const struct place *place)
{
    return CONTAINER_OF(place->domain, struct session, domain);
}

bool remote_copies_from(cl_device_id device, cl_device_id peer)
{
    if (peer->backend != &remote_backend)
        return false;
    struct session *target = session_of(device);
    pthread_mutex_lock(&target->lock);
    bool is_broken = target->routes[session_of(peer)->number].state == ROUTE_BROKEN;
    pthread_mutex_unlock(&target->lock);
    return !is_broken;
}

/* These three need the target's lock. */

static void drop_route(const struct session *source, struct session *target)
{
    struct route *route = &target->routes[source->number];
    if (route->state == ROUTE_PREPARING || route->state == ROUTE_DIRECT) {
        LINK_SEND(target->link, WIRE_DROP_PEER, .drop_peer = {peer_number(source, target)});
        LINK_SEND(source->link, WIRE_DROP_PEER, .drop_peer = {peer_number(source, target)});
    }
    *route = (struct route){.state = ROUTE_BROKEN};
}

/* The ticket goes with the target's address, which only the source needs. */
static void send_ticket(struct session *source, struct session *target, enum wire_type type)
{
    struct bytes data = {0};
    bytes_append_ticket(&data, &target->routes[source->number].ticket);
    bytes_append_string(&data, target->address.text);
    if (data.failed)
        drop_route(source, target);
    else if (type == WIRE_ACCEPT_PEER)
        LINK_SEND(target->link, type, .accept_peer = {peer_number(source, target)}, .data = bytes_span(&data));
    else
        LINK_SEND(source->link, type, .join_peer = {peer_number(source, target)}, .data = bytes_span(&data));
    bytes_free(&data);
}

static void prepare_route(struct session *source, struct session *target)
{
    struct route *route = &target->routes[source->number];
    route->state = ROUTE_PREPARING;
    if (link_make_ticket(source->link, target->link, &route->ticket))
        send_ticket(source, target, WIRE_ACCEPT_PEER);
    else
        drop_route(source, target);
}

cl_int remote_send_peer_copy(struct remote_job *job, const struct remote_device *device)
{
    const struct command *command = job->command;
    struct session *source = session_holding(&command->transfer.from), *target = device->session;
    REQUIRE(!source->domain.is_lost, CL_OUT_OF_RESOURCES, "the bytes were at %s, which is lost", source->address.text);
    if (target->routes[source->number].state == ROUTE_UNTRIED)
        prepare_route(source, target);
    struct wire_transfer to = remote_locate(&command->transfer.to, command->transfer.box);
    struct wire_transfer from = remote_locate(&command->transfer.from, command->transfer.box);
    job->peer_tag = to.tag = from.tag = ++target->tag_count;
    uint64_t peer = peer_number(source, target);
    LINK_SEND(target->link, WIRE_WRITE, .write = {job_begin(job, device), to, peer});
    LINK_SEND(source->link, WIRE_SEND, .send = {from, peer});
    source->has_batch = true;
    return CL_SUCCESS;
}

/* The source joins only now, or its call might reach the target's listener before the target expects it. */
bool remote_on_peer_awaited(struct session *session, const struct wire_peer_awaited *peer_awaited, struct span data)
{
    (void)data;
    struct session *source = source_of(peer_awaited->peer);
    if (!source || target_of(peer_awaited->peer) != session)
        return false;
    pthread_mutex_lock(&session->lock);
    struct route *route = &session->routes[source->number];
    if (route->state == ROUTE_PREPARING)
        send_ticket(source, session, WIRE_JOIN_PEER);
    if (route->state == ROUTE_PREPARING)
        *route = (struct route){.state = ROUTE_DIRECT};
    pthread_mutex_unlock(&session->lock);
    link_flush(source->link);
    return true;
}

bool remote_on_peer_lost(struct session *session, const struct wire_peer_lost *peer_lost, struct span data)
{
    struct session *source = source_of(peer_lost->peer), *target = target_of(peer_lost->peer);
    if (!source || !target || (session != source && session != target))
        return false;
    struct fault cause;
    fault_set(&cause, "%.*s", (int)min_u64(data.size, sizeof cause.text), data.data);
    pthread_mutex_lock(&target->lock);
    if (target->routes[source->number].state != ROUTE_BROKEN)
        log_message(LOG_INFO, "buffers go from %s to %s through this process: %s", source->address.text,
                    target->address.text, cause.text);
    drop_route(source, target);
    pthread_mutex_unlock(&target->lock);
    return true;
}

void routes_drop_from(const struct session *source)
{
    struct session *target;
    for (uint64_t i = 0; (target = session_numbered(i)); i++) {
        pthread_mutex_lock(&target->lock);
        drop_route(source, target);
        pthread_mutex_unlock(&target->lock);
    }
}

static void free_relay(struct bulk *offer, bool moved)
{
    (void)moved;
    free(CONTAINER_OF(offer, struct relay, offer));
}

static void pass_on(struct remote_job *read)
{
    struct relay *relay = CONTAINER_OF(read, struct relay, read);
    struct link *link = relay->target->link;
    relay->offer.data = read->status == CL_COMPLETE ? relay->bytes : NULL;
    if (link_offer(link, &relay->offer))
        link_flush(link);
    else
        free(relay);
}

static void start_relay(struct session *source, struct session *target, struct wire_transfer from, uint64_t tag)
{
    struct relay *relay = malloc(sizeof *relay + from.size);
    bool has_room = relay;
    if (!relay && !(relay = malloc(sizeof *relay))) {
        link_fail(target->link, "the client is out of memory");
        return;
    }
    *relay = (struct relay){.read = {.session = source, .end = pass_on},
                            .parcel = {.job = &relay->read, .is_download = true},
                            .target = target,
                            .offer = {.tag = tag, .size = from.size, .done = free_relay}};
    pthread_mutex_lock(&source->lock);
    bool reads = has_room && !source->has_ended;
    if (reads) {
        from.tag = ++source->tag_count;
        struct wire_step step = job_begin_aside(&relay->read, source);
        LINK_SEND(source->link, WIRE_READ, .read = {step, from});
        parcel_post(&relay->parcel, &from, relay->bytes);
    }
    pthread_mutex_unlock(&source->lock);
    if (reads) {
        link_flush(source->link);
    } else {
        relay->read.status = CL_OUT_OF_RESOURCES;
        pass_on(&relay->read);
    }
}

/* The command keeps its source as it is until the target has reported it. */
bool remote_on_missed(struct session *session, const struct wire_missed *missed, struct span data)
{
    (void)data;
    pthread_mutex_lock(&session->lock);
    struct remote_job *job = job_find(session, missed->stream, missed->position);
    uint64_t tag = job ? job->peer_tag : 0;
    const struct place *from = tag ? &job->command->transfer.from : NULL;
    if (from) {
        job->peer_tag = 0;
        drop_route(session_holding(from), session);
    }
    pthread_mutex_unlock(&session->lock);
    if (from)
        start_relay(session_holding(from), session, remote_locate(from, job->command->transfer.box), tag);
    return from;
}
