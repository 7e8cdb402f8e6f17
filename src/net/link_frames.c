/* The pump: turns what a link has to say into frames on its connection, and frames that arrive into its state. */
#include "net/link_state.h"
#include "util/arithmetic.h"
#include "util/log.h"

#include <endian.h>

enum { ACKNOWLEDGE_BYTES = LINK_WINDOW_BYTES / 4, UNHEARD_SECONDS = 3, LEAST_STALLS = 4 };

void bytes_append_frame(struct bytes *bytes, struct frame frame)
{
    struct frame stored = {htole32(frame.kind), htole32(frame.size), htole64(frame.first), htole64(frame.second)};
    _Static_assert(sizeof stored == FRAME_HEADER_BYTES, "a header has no padding");
    bytes_append(bytes, &stored, sizeof stored);
}

static struct frame parse_header(const char *header)
{
    struct frame stored;
    memcpy(&stored, header, sizeof stored);
    return (struct frame){le32toh(stored.kind), le32toh(stored.size), le64toh(stored.first), le64toh(stored.second)};
}

static void close_wire(struct link *link)
{
    if (link->wire.connection && link->traffic)
        link->traffic->connected--;
    if (link->wire.connection && !link->wire.is_on_trial)
        link->stalls = 0;
    else if (link->wire.sent_data && !link->stalls++)
        link->stalled_at = clock_nanoseconds();
    connection_close(link->wire.connection);
    link->wire = (struct wire){0};
}

void link_lose_connection(struct link *link, const char *reason)
{
    if (!link->wire.connection)
        return;
    fault_set(&link->trouble, "%s", reason);
    link->was_closed = link->wire.connection->socket->was_closed;
    close_wire(link);
    link->give_up_at = clock_nanoseconds() + link->ticket.grace_seconds * NANOSECONDS_PER_SECOND;
    if (link->other_is_leaving)
        link_end(link, NULL, NULL);
    if (!link->ended)
        log_message(LOG_INFO, "%s: the connection broke: %s", link->name, link->trouble.text);
    keeper_ring(link);
    pthread_cond_broadcast(&link->changed);
}

/* A path that resets at every large packet lets each new connection open. Only the end that sends can tell that from an
 * idle link that is cut often, and it says so on a connection that still works. */
static void end_if_stalled(struct link *link, uint64_t now)
{
    if (link->stalls < LEAST_STALLS || now < link->stalled_at + link->ticket.grace_seconds * NANOSECONDS_PER_SECOND)
        return;
    struct fault cause;
    fault_set(&cause, NO_DATA_GETS_THROUGH ": they have broken %u times in %u s", link->stalls,
              link->ticket.grace_seconds);
    link_end(link, cause.text, cause.text);
}

static void install_replacement(struct link *link)
{
    close_wire(link);
    uint64_t now = clock_nanoseconds();
    /* Where nothing was ever sent, there is no need to wait and hear how much of it arrived. */
    link->wire = (struct wire){.connection = link->replacement,
                               .may_stream = !link->out.sent,
                               .opened_at = now,
                               .heard_at = now,
                               .spoke_at = now,
                               .is_on_trial = link->was_connected};
    link->replacement = NULL;
    if (link->was_connected) {
        transfers_restart(&link->bulk);
        log_message(LOG_INFO, "%s: resumed", link->name);
    }
    link->was_connected = true;
    if (link->traffic) {
        link->traffic->connections++;
        link->traffic->connected++;
    }
    end_if_stalled(link, now);
    keeper_ring(link);
}

/* Sending. */

static uint64_t credit_to_give(const struct incoming *in)
{
    return max_u64(max_u64(in->handled + LINK_WINDOW_BYTES, in->needed), in->told_credit);
}

static size_t streamable_bytes(const struct link *link)
{
    const struct outgoing *out = &link->out;
    uint64_t end = min_u64(out->acknowledged + byte_queue_size(&out->kept), out->credit);
    return link->wire.may_stream && end > out->sent ? end - out->sent : 0;
}

static bool has_stream_frame(const struct link *link)
{
    const struct incoming *in = &link->in;
    return streamable_bytes(link) || link->heartbeat_due || in->received - in->told_received >= ACKNOWLEDGE_BYTES ||
           credit_to_give(in) - in->told_credit >= ACKNOWLEDGE_BYTES || in->needed > in->told_credit;
}

bool link_has_output(const struct link *link)
{
    const struct wire *wire = &link->wire;
    if (!wire->connection && !link->offline)
        return false;
    if (link->ended)
        return !wire->told_goodbye;
    return !wire->told_resume || link->leaving != wire->told_leaving || has_stream_frame(link) ||
           transfers_have_output(&link->bulk);
}

static void append_positions(struct link *link, enum frame_kind kind, size_t size)
{
    struct incoming *in = &link->in;
    in->told_credit = credit_to_give(in);
    in->told_received = in->received;
    bytes_append_frame(&link->frames, (struct frame){kind, (uint32_t)size, in->received, in->told_credit});
}

/* Plain heartbeats would hide from the end that dials that its direction alone has stopped. */
static bool hears_nothing(const struct link *link)
{
    return !link->server && link->wire.connection &&
           clock_nanoseconds() > link->wire.heard_at + UNHEARD_SECONDS * NANOSECONDS_PER_SECOND;
}

/* Fills `frames`, and returns the bytes that follow them. */
static struct span compose(struct link *link)
{
    struct wire *wire = &link->wire;
    struct bytes *frames = &link->frames;
    frames->size = 0;
    if (link->ended) {
        struct span reason = string_span(link->farewell.text);
        bytes_append_frame(frames, (struct frame){.kind = FRAME_GOODBYE, .size = (uint32_t)reason.size});
        wire->told_goodbye = true;
        return reason;
    }
    if (!wire->told_resume)
        append_positions(link, FRAME_RESUME, 0);
    if (link->leaving != wire->told_leaving)
        bytes_append_frame(frames, (struct frame){.kind = FRAME_LEAVING});
    wire->told_resume = true;
    wire->told_leaving = link->leaving;
    if (has_stream_frame(link)) {
        struct outgoing *out = &link->out;
        size_t size = min_u64(streamable_bytes(link), FRAME_BODY_LIMIT);
        append_positions(link, !size && hears_nothing(link) ? FRAME_UNHEARD : FRAME_STREAM, size);
        if (size)
            bytes_append(frames, byte_queue_span(&out->kept).data + (out->sent - out->acknowledged), size);
        out->sent += size;
        wire->sent_data |= size > 0;
        link->heartbeat_due = false;
    }
    struct span chunk = transfers_compose(&link->bulk, frames);
    wire->sent_data |= chunk.size > 0;
    return chunk;
}

static bool take_positions(struct link *link, struct frame frame)
{
    struct outgoing *out = &link->out;
    if (frame.first > out->sent)
        return link_refuse(link, "more bytes were acknowledged than were sent");
    if (frame.first > out->acknowledged) {
        byte_queue_drop(&out->kept, frame.first - out->acknowledged);
        out->acknowledged = frame.first;
        link->wire.is_on_trial = false;
    }
    out->credit = max_u64(out->credit, frame.second);
    if (frame.kind == FRAME_RESUME && !link->wire.may_stream) {
        out->sent = out->acknowledged;
        link->wire.may_stream = true;
    }
    return true;
}

static bool drain(struct link *link, struct socket *socket)
{
    size_t before = byte_queue_size(&socket->unsent);
    if (!before)
        return true;
    link_unlock(link);
    bool drained = socket_drain(socket);
    link_lock(link);
    link->progress += before - byte_queue_size(&socket->unsent);
    return drained;
}

/* False if the connection is broken. */
static bool send_frames(struct link *link)
{
    struct connection *connection = link->wire.connection;
    if (connection && !drain(link, connection->socket))
        return false;
    if ((connection && byte_queue_size(&connection->socket->unsent)) || !link_has_output(link))
        return true;
    struct span body = compose(link);
    if (link->frames.failed)
        return link_refuse(link, "out of memory");
    link->progress++;
    if (!connection)
        return take_positions(link, (struct frame){FRAME_STREAM, 0, link->out.sent, UINT64_MAX});
    if (link->traffic)
        link->traffic->sent += link->frames.size + body.size;
    link_unlock(link);
    bool written = connection_write(connection, bytes_span(&link->frames), body);
    link_lock(link);
    link->wire.spoke_at = clock_nanoseconds();
    return written;
}

/* Receiving. */

static ssize_t read_input(struct link *link, void *data, size_t size)
{
    if (link->offline) {
        size = min_u64(size, link->fed.size);
        if (size) {
            memcpy(data, link->fed.data, size);
            link->fed = (struct span){link->fed.data + size, link->fed.size - size};
        }
        return (ssize_t)size;
    }
    link_unlock(link);
    ssize_t count = connection_read(link->wire.connection, data, size);
    link_lock(link);
    return count;
}

static bool begin_frame(struct link *link, struct frame frame)
{
    size_t limit = frame.kind == FRAME_STREAM || frame.kind == FRAME_CHUNK ? FRAME_BODY_LIMIT
                   : frame.kind == FRAME_GOODBYE                           ? sizeof link->wire.reason - 1
                                                                           : 0;
    if (frame.size > limit)
        return link_refuse(link, "a frame is longer than its kind allows");
    link->wire.has_news |= frame.kind != FRAME_UNHEARD;
    switch (frame.kind) {
    case FRAME_STREAM:
        if (link->in.received + frame.size > link->in.told_credit)
            return link_refuse(link, "messages were sent without credit");
        return take_positions(link, frame);
    case FRAME_RESUME:
    case FRAME_UNHEARD:
        return take_positions(link, frame);
    case FRAME_LEAVING:
        link->other_is_leaving = true;
        return true;
    case FRAME_GOODBYE:
        return true;
    default:
        return transfers_receive(link, frame);
    }
}

static ssize_t read_header(struct link *link)
{
    struct wire *wire = &link->wire;
    ssize_t count = read_input(link, wire->header + wire->header_size, FRAME_HEADER_BYTES - wire->header_size);
    if (count > 0 && (wire->header_size += (size_t)count) == FRAME_HEADER_BYTES && !link->ended) {
        wire->frame = parse_header(wire->header);
        begin_frame(link, wire->frame);
    }
    return count;
}

static ssize_t read_body(struct link *link)
{
    struct wire *wire = &link->wire;
    struct bulk *bulk = wire->filling;
    size_t size = wire->frame.size;
    char *place = link->body;
    if (wire->frame.kind == FRAME_CHUNK)
        place = (char *)bulk->data + (bulk->size - bulk->left);
    else if (wire->frame.kind == FRAME_GOODBYE)
        place = wire->reason + wire->reason_size;
    else
        size = min_u64(size, sizeof link->body);
    ssize_t count = read_input(link, place, size);
    if (count <= 0)
        return count;
    wire->frame.size -= (uint32_t)count;
    wire->has_news = true;
    if (wire->frame.kind == FRAME_CHUNK) {
        transfers_fill(link, bulk, (size_t)count);
    } else if (wire->frame.kind == FRAME_GOODBYE) {
        wire->reason_size += (size_t)count;
    } else {
        bytes_append(&link->in.arrived, place, (size_t)count);
        link->in.received += (size_t)count;
        link->in.has_messages = true;
        wire->is_on_trial = false;
        if (link->in.arrived.failed)
            link_refuse(link, "out of memory");
    }
    return count;
}

/* Returns the bytes read, or -1 if the connection is over. */
static ssize_t read_some(struct link *link)
{
    struct wire *wire = &link->wire;
    /* After the end, input is read only to see the other side close. */
    if (link->ended)
        return read_input(link, link->body, sizeof link->body);
    ssize_t count = wire->header_size < FRAME_HEADER_BYTES ? read_header(link) : read_body(link);
    if (link->ended || wire->header_size < FRAME_HEADER_BYTES || wire->frame.size)
        return count;
    wire->header_size = 0;
    if (wire->frame.kind != FRAME_GOODBYE)
        return count;
    link_end(link, wire->reason_size ? wire->reason : NULL, NULL);
    return -1;
}

/* False if the connection is over. It stops early, to let output and handlers have their turn. */
static bool receive_frames(struct link *link)
{
    size_t total = 0;
    ssize_t count = 0;
    while (total < FRAME_BODY_LIMIT && (count = read_some(link)) > 0)
        total += (size_t)count;
    /* The rest may already be in our buffers, where it wakes nobody. */
    if (count > 0)
        keeper_remind(link);
    if (link->wire.has_news)
        link->wire.heard_at = clock_nanoseconds();
    link->wire.has_news = false;
    link->progress += total;
    if (total && link->traffic)
        link->traffic->received += total;
    return count >= 0;
}

/* A write may fail because the other end has closed after a goodbye, which is worth reading. */
static void read_last_words(struct link *link)
{
    for (int dry = 0; dry < 2 && !link->ended;) {
        ssize_t count = read_some(link);
        if (count < 0)
            return;
        dry = count ? 0 : dry + 1;
    }
}

void link_pump(struct link *link, bool receive)
{
    if (link->pumping) {
        link->flush_again |= !receive;
        return;
    }
    if (link->replacement)
        install_replacement(link);
    if (!link->wire.connection && !link->offline)
        return;
    uint64_t before = link->progress;
    link->pumping = true;
    link->flush_again = false;
    bool can_send = send_frames(link), can_receive = !receive || receive_frames(link);
    while (can_send && can_receive && link->flush_again) {
        link->flush_again = false;
        can_send = send_frames(link);
    }
    if ((!can_send || !can_receive) && !link->offline) {
        struct fault reason = link->wire.connection->socket->fault;
        if (can_receive)
            read_last_words(link);
        link_lose_connection(link, reason.text);
    }
    link->pumping = false;
    if (link->progress != before || link->ended || link->leaving)
        pthread_cond_broadcast(&link->changed);
    if (link->replacement || (!receive && link_has_deliveries(link)))
        keeper_remind(link);
}
