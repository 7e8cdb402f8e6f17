/* Bulk transfers. The receiver pulls the bytes that it lacks, on each connection anew, and ends a transfer with a
 * receipt. Receipts are numbered, and sent again until they are confirmed. So the sender needs no copy of its data. */
#include "net/link_state.h"
#include "util/arithmetic.h"

#include <stdlib.h>

enum stage {
    WAITING,
    PULLED,
    MOVED,
    CALLED_OFF,
};

enum { PULLS_AT_ONCE = 1024 };

/* Where the receiver is heard before the offer is made, a stand-in with no `done` remembers what it said. */
static bool is_stand_in(const struct bulk *bulk)
{
    return !bulk->done;
}

static struct list *bucket(struct list *table, uint64_t tag)
{
    return &table[(hash_number(tag) >> 32) % BULK_BUCKETS];
}

static struct bulk *find(struct list *table, uint64_t tag)
{
    struct list *head = bucket(table, tag);
    LIST_FOR_EACH (entry, head) {
        struct bulk *bulk = CONTAINER_OF(entry, struct bulk, by_tag);
        if (bulk->tag == tag)
            return bulk;
    }
    return NULL;
}

static void enter(struct list *table, struct bulk *bulk)
{
    bulk->stage = WAITING;
    bulk->left = bulk->least_wanted = bulk->size;
    list_init(&bulk->in_turn);
    list_append(bucket(table, bulk->tag), &bulk->by_tag);
}

static void finish(struct transfers *transfers, struct bulk *bulk, enum stage stage)
{
    list_remove(&bulk->by_tag);
    list_remove(&bulk->in_turn);
    bulk->stage = stage;
    if (is_stand_in(bulk)) {
        transfers->stand_ins--;
        free(bulk);
    } else {
        list_append(&transfers->finished, &bulk->in_turn);
    }
}

struct bulk *transfers_pop_finished(struct transfers *transfers, bool *moved)
{
    struct list *entry = list_pop(&transfers->finished);
    struct bulk *bulk = entry ? CONTAINER_OF(entry, struct bulk, in_turn) : NULL;
    *moved = bulk && bulk->stage == MOVED;
    return bulk;
}

void transfers_init(struct transfers *transfers)
{
    for (size_t i = 0; i < BULK_BUCKETS; i++) {
        list_init(&transfers->offers[i]);
        list_init(&transfers->expectations[i]);
    }
    list_init(&transfers->to_send);
    list_init(&transfers->to_pull);
    list_init(&transfers->finished);
}

static void visit_all(struct transfers *transfers, struct list *table, void (*visit)(struct transfers *, struct bulk *))
{
    for (struct list *head = table; head < table + BULK_BUCKETS; head++) {
        for (struct list *entry = head->next, *next; entry != head; entry = next) {
            next = entry->next;
            visit(transfers, CONTAINER_OF(entry, struct bulk, by_tag));
        }
    }
}

static void call_off(struct transfers *transfers, struct bulk *bulk)
{
    finish(transfers, bulk, CALLED_OFF);
}

void transfers_abort(struct transfers *transfers)
{
    visit_all(transfers, transfers->offers, call_off);
    visit_all(transfers, transfers->expectations, call_off);
}

static void forget_pull(struct transfers *transfers, struct bulk *offer)
{
    if (offer->stage != PULLED)
        return;
    offer->stage = WAITING;
    list_remove(&offer->in_turn);
    if (is_stand_in(offer))
        call_off(transfers, offer);
}

static void pull_again(struct transfers *transfers, struct bulk *expectation)
{
    if (expectation->stage == PULLED)
        list_append(&transfers->to_pull, &expectation->in_turn);
    expectation->stage = WAITING;
}

void transfers_restart(struct transfers *transfers)
{
    visit_all(transfers, transfers->offers, forget_pull);
    visit_all(transfers, transfers->expectations, pull_again);
    transfers->receipts_sent = transfers->receipts_confirmed;
    transfers->told_receipts_seen = 0;
}

/* The receiving end. */

static uint64_t receipts_written(const struct transfers *transfers)
{
    return transfers->receipts_confirmed + byte_queue_size(&transfers->receipts) / FRAME_HEADER_BYTES;
}

static void finish_expectation(struct link *link, struct bulk *bulk, enum stage stage)
{
    struct transfers *transfers = &link->bulk;
    enum frame_kind kind = stage == MOVED ? FRAME_TAKEN : FRAME_DECLINED;
    bytes_append_frame(&transfers->receipts.bytes, (struct frame){kind, 0, bulk->tag, receipts_written(transfers)});
    if (transfers->receipts.bytes.failed)
        link_refuse(link, "out of memory");
    finish(transfers, bulk, stage);
}

static bool expect(struct link *link, struct bulk *bulk)
{
    if (find(link->bulk.expectations, bulk->tag))
        return link_refuse(link, "a transfer's tag was used twice");
    enter(link->bulk.expectations, bulk);
    if (bulk->data)
        list_append(&link->bulk.to_pull, &bulk->in_turn);
    else
        finish_expectation(link, bulk, CALLED_OFF);
    return true;
}

void transfers_fill(struct link *link, struct bulk *bulk, size_t size)
{
    bulk->left -= size;
    link->wire.is_on_trial &= !size;
    if (!bulk->left)
        finish_expectation(link, bulk, MOVED);
}

static bool receive_chunk(struct link *link, struct frame frame)
{
    struct bulk *bulk = find(link->bulk.expectations, frame.first);
    if (!bulk || bulk->stage != PULLED)
        return link_refuse(link, "data came that was not asked for");
    if (frame.kind == FRAME_WITHHELD) {
        finish_expectation(link, bulk, CALLED_OFF);
        return true;
    }
    if (frame.second != bulk->size || frame.size > bulk->left)
        return link_refuse(link, "the two ends differ on the size of a transfer");
    link->wire.filling = bulk;
    transfers_fill(link, bulk, 0);
    return true;
}

static bool receive_confirmation(struct link *link, uint64_t count)
{
    struct transfers *transfers = &link->bulk;
    if (count > receipts_written(transfers))
        return link_refuse(link, "more receipts were confirmed than were sent");
    if (count > transfers->receipts_confirmed) {
        byte_queue_drop(&transfers->receipts, (count - transfers->receipts_confirmed) * FRAME_HEADER_BYTES);
        transfers->receipts_confirmed = count;
        transfers->receipts_sent = max_u64(transfers->receipts_sent, count);
    }
    return true;
}

/* The sending end. */

static bool start_sending(struct link *link, struct bulk *offer, uint64_t wanted)
{
    if (offer->data && wanted > offer->size)
        return link_refuse(link, "the two ends differ on the size of a transfer");
    offer->stage = PULLED;
    offer->left = wanted;
    link->wire.is_on_trial &= wanted >= offer->least_wanted;
    offer->least_wanted = min_u64(offer->least_wanted, wanted);
    if (!is_stand_in(offer))
        list_append(&link->bulk.to_send, &offer->in_turn);
    return true;
}

static bool offer(struct link *link, struct bulk *bulk)
{
    struct transfers *transfers = &link->bulk;
    struct bulk *early = find(transfers->offers, bulk->tag);
    if (early && !is_stand_in(early))
        return link_refuse(link, "a transfer's tag was used twice");
    enter(transfers->offers, bulk);
    if (!early)
        return true;
    if (early->stage == PULLED)
        start_sending(link, bulk, early->left);
    else
        call_off(transfers, bulk);
    call_off(transfers, early);
    return true;
}

static struct bulk *find_or_stand_in(struct link *link, uint64_t tag)
{
    struct transfers *transfers = &link->bulk;
    struct bulk *bulk = find(transfers->offers, tag);
    if (bulk)
        return bulk;
    bool has_room = transfers->stand_ins < LINK_BULK_LIMIT;
    if (!has_room || !(bulk = calloc(1, sizeof *bulk))) {
        link_refuse(link, has_room ? "out of memory" : "too many transfers are open");
        return NULL;
    }
    transfers->stand_ins++;
    bulk->tag = tag;
    enter(transfers->offers, bulk);
    return bulk;
}

static bool receive_pull(struct link *link, struct frame frame)
{
    struct bulk *bulk = find_or_stand_in(link, frame.first);
    if (bulk && bulk->stage != WAITING)
        return link_refuse(link, "a transfer was asked for twice");
    return bulk && start_sending(link, bulk, frame.second);
}

static bool receive_receipt(struct link *link, struct frame frame)
{
    struct transfers *transfers = &link->bulk;
    if (frame.second != transfers->receipts_seen)
        return frame.second < transfers->receipts_seen || link_refuse(link, "a receipt is missing");
    transfers->receipts_seen++;
    link->wire.is_on_trial = false;
    struct bulk *bulk = find_or_stand_in(link, frame.first);
    if (bulk && is_stand_in(bulk))
        bulk->stage = CALLED_OFF;
    else if (bulk)
        finish(transfers, bulk, frame.kind == FRAME_TAKEN && bulk->data ? MOVED : CALLED_OFF);
    return bulk;
}

bool transfers_receive(struct link *link, struct frame frame)
{
    switch (frame.kind) {
    case FRAME_PULL:
        return receive_pull(link, frame);
    case FRAME_CHUNK:
    case FRAME_WITHHELD:
        return receive_chunk(link, frame);
    case FRAME_TAKEN:
    case FRAME_DECLINED:
        return receive_receipt(link, frame);
    case FRAME_CONFIRM:
        return receive_confirmation(link, frame.first);
    default:
        return link_refuse(link, "a frame is of no known kind");
    }
}

bool transfers_owe_receipts(const struct transfers *transfers)
{
    return transfers->receipts_sent < receipts_written(transfers);
}

bool transfers_have_output(const struct transfers *transfers)
{
    return transfers_owe_receipts(transfers) || !list_is_empty(&transfers->to_pull) ||
           !list_is_empty(&transfers->to_send);
}

static struct span compose_chunk(struct bulk *bulk, struct bytes *frames)
{
    struct span body = {0};
    if (bulk->data) {
        body = (struct span){(char *)bulk->data + (bulk->size - bulk->left), min_u64(bulk->left, FRAME_BODY_LIMIT)};
        bulk->left -= body.size;
    }
    if (!bulk->data || !bulk->left)
        list_remove(&bulk->in_turn);
    enum frame_kind kind = bulk->data ? FRAME_CHUNK : FRAME_WITHHELD;
    bytes_append_frame(frames, (struct frame){kind, (uint32_t)body.size, bulk->tag, bulk->size});
    return body;
}

struct span transfers_compose(struct transfers *transfers, struct bytes *frames)
{
    if (transfers_owe_receipts(transfers)) {
        struct reader receipts = {.rest = byte_queue_span(&transfers->receipts)};
        read_bytes(&receipts, (transfers->receipts_sent - transfers->receipts_confirmed) * FRAME_HEADER_BYTES);
        bytes_append(frames, receipts.rest.data, receipts.rest.size);
        transfers->receipts_sent = receipts_written(transfers);
    }
    if (transfers->told_receipts_seen != transfers->receipts_seen)
        bytes_append_frame(frames, (struct frame){.kind = FRAME_CONFIRM, .first = transfers->receipts_seen});
    transfers->told_receipts_seen = transfers->receipts_seen;
    for (int i = 0; i < PULLS_AT_ONCE && !list_is_empty(&transfers->to_pull); i++) {
        struct bulk *bulk = CONTAINER_OF(list_pop(&transfers->to_pull), struct bulk, in_turn);
        bulk->stage = PULLED;
        bytes_append_frame(frames, (struct frame){FRAME_PULL, 0, bulk->tag, bulk->left});
    }
    if (list_is_empty(&transfers->to_send))
        return (struct span){0};
    return compose_chunk(CONTAINER_OF(transfers->to_send.next, struct bulk, in_turn), frames);
}

static bool open_transfer(struct link *link, struct bulk *bulk, bool (*open)(struct link *, struct bulk *))
{
    if (link_is_inherited(link))
        return false;
    link_lock(link);
    bool opened = !link->ended && open(link, bulk);
    keeper_remind(link);
    if (link_has_deliveries(link))
        pthread_cond_broadcast(&link->changed);
    link_unlock(link);
    return opened;
}

bool link_offer(struct link *link, struct bulk *bulk)
{
    return open_transfer(link, bulk, offer);
}

bool link_expect(struct link *link, struct bulk *bulk)
{
    return open_transfer(link, bulk, expect);
}
