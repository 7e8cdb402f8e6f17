/* Fuzzes a link's frames while transfers are open, which both ends decode alike. The input is a series of steps, each
 * led by a byte: a frame with small numbers, raw bytes, or a call that an owner might make. */
#include "net/link_state.h"
#include "util/arithmetic.h"

#include <stdlib.h>

static struct {
    struct link *link;
    size_t open_transfers;
    bool ended;
} owner;

static void take_message(void *unused, struct span message)
{
    (void)unused;
    if (owner.ended)
        abort();
    link_send(owner.link, message, (struct span){0});
}

static void take_end(void *unused, const char *cause)
{
    (void)unused, (void)cause;
    if (owner.ended || owner.open_transfers)
        abort();
    owner.ended = true;
}

static void free_transfer(struct bulk *bulk, bool moved)
{
    if (moved && !bulk->data)
        abort();
    owner.open_transfers--;
    free(bulk->data);
    free(bulk);
}

static uint8_t read_byte(struct reader *reader)
{
    const uint8_t *byte = read_bytes(reader, 1);
    return byte ? *byte : 0;
}

static void open_transfer(struct reader *reader, bool (*open)(struct link *, struct bulk *))
{
    struct bulk *bulk = calloc(1, sizeof *bulk);
    bulk->tag = read_byte(reader);
    bulk->size = read_byte(reader);
    bulk->data = bulk->tag % 4 == 3 ? NULL : calloc(1, bulk->size);
    bulk->done = free_transfer;
    owner.open_transfers++;
    if (!open(owner.link, bulk))
        free_transfer(bulk, false);
}

static void feed_frame(struct reader *reader)
{
    struct frame frame = {.kind = read_byte(reader)};
    frame.size = read_byte(reader);
    frame.first = read_byte(reader);
    frame.second = read_byte(reader);
    struct bytes header = {0};
    bytes_append_frame(&header, frame);
    link_feed(owner.link, bytes_span(&header));
    bytes_free(&header);
}

static void take_step(struct reader *reader)
{
    uint8_t step = read_byte(reader);
    if (step == 0) {
        feed_frame(reader);
    } else if (step < 3) {
        open_transfer(reader, step == 1 ? link_offer : link_expect);
    } else if (step < 5) {
        link_hold(owner.link, step == 3);
    } else if (step == 5) {
        link_lock(owner.link);
        transfers_restart(&owner.link->bulk);
        owner.link->wire = (struct wire){0};
        link_unlock(owner.link);
    } else {
        size_t size = min_u64(step - 6, reader->rest.size);
        link_feed(owner.link, (struct span){read_bytes(reader, size), size});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct link_handlers handlers = {.message = take_message, .ended = take_end};
    owner.link = link_create_offline();
    owner.ended = false;
    link_start(owner.link, &handlers, NULL);
    for (struct reader reader = {.rest = {(const char *)data, size}}; reader.rest.size && !reader.failed;)
        take_step(&reader);
    link_close(owner.link);
    if (owner.open_transfers)
        abort();
    return 0;
}
