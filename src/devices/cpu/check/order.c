/* Barriers that only part of a group reaches, and races on local memory. One thread runs a whole group, from barrier
 * to barrier, so what orders two accesses is known by the time of the second. */
#include "devices/cpu/check/run.h"
#include "util/arithmetic.h"

#include <stdlib.h>

enum { TIME_BITS = 29, WORD_SHIFT = 2 };

struct item_order {
    uint64_t arrived;           /* the phase that it last ended by reaching a barrier */
    uint32_t synchronized;      /* the time of its last atomic operation that may be part of a lock */
    uint32_t sub_group_barrier; /* the time of the last that it passed */
};

/* An access; none if its time is 0. */
struct mark {
    uint64_t time : TIME_BITS, item : 13, site : 22;
};

/* For each mode, the latest access, and one by someone else: between them they race with any work-item. */
struct cell {
    struct mark latest[MODE_COUNT], other[MODE_COUNT];
    uint64_t digest; /* of the latest write; 0 if its value is unknown */
};

static const unsigned conflicting_modes[MODE_COUNT] = {
    [MODE_READ] = 1 << MODE_WRITE | 1 << MODE_ATOMIC_WRITE,
    [MODE_WRITE] = (1 << MODE_COUNT) - 1,
    [MODE_ATOMIC_READ] = 1 << MODE_WRITE,
    [MODE_ATOMIC_WRITE] = 1 << MODE_READ | 1 << MODE_WRITE,
};

static size_t enqueued_items(const struct check_run *run)
{
    return group_items(&run->command->launch.geometry);
}

/* When time runs out, all that went before counts as ordered. */
static uint32_t tick(struct check_run *run)
{
    struct order *order = &run->order;
    if (++order->clock < 1U << TIME_BITS)
        return order->clock;
    for (size_t i = 0; i < order->cell_count; i++)
        order->cells[i] = (struct cell){0};
    for (size_t i = 0; i < enqueued_items(run); i++)
        order->items[i].synchronized = order->items[i].sub_group_barrier = 0;
    return order->clock = order->fenced = 1;
}

static void begin_phase(struct check_run *run, bool is_fenced)
{
    struct order *order = &run->order;
    order->phase++;
    order->arrivals = 0;
    order->omits_fence = false;
    if (is_fenced)
        order->fenced = tick(run);
}

static void report_divergence(const struct check_run *run, struct deed other, const char *consequence)
{
    const struct order *order = &run->order;
    struct fault fault = {.kind = FINDING_BARRIER,
                          .deeds = {{"reached by", order->first_item, order->first_site}, other},
                          .deed_count = 2};
    if (is_first_fault_at(run, order->first_site, FINDING_BARRIER))
        report_fault(run, &fault, "only part of a group reaches this barrier: %s", consequence);
}

/* Weft lets work-items that return stay out of later barriers, so the group can go on. */
static void check_attendance(const struct check_run *run)
{
    const struct order *order = &run->order;
    if (!order->arrivals || order->arrivals == run->item_count)
        return;
    uint32_t absent = 0;
    while (order->items[absent].arrived == order->phase)
        absent++;
    report_divergence(run, (struct deed){"not reached by", absent, NO_SITE}, "the others end without it");
}

/* A work-item that is heard from after it has arrived has passed the barrier, so all have that will. */
static void catch_up(struct check_run *run, uint64_t item)
{
    if (run->order.items[item].arrived != run->order.phase)
        return;
    check_attendance(run);
    begin_phase(run, !run->order.omits_fence);
}

static void omit_fence(struct check_context *context, uint64_t item)
{
    catch_up(run_of(context), item);
    run_of(context)->order.omits_fence = true;
}

/* After different barriers, all would go on from one of them, with values that they never saved. */
static void arrive(struct check_context *context, uint64_t item, uint64_t site)
{
    struct check_run *run = run_of(context);
    struct order *order = &run->order;
    catch_up(run, item);
    order->items[item].arrived = order->phase;
    if (!order->arrivals++) {
        order->first_item = (uint32_t)item;
        order->first_site = (uint32_t)site;
    } else if (site != order->first_site) {
        report_divergence(run, (struct deed){"another is reached by", (uint32_t)item, (uint32_t)site},
                          "others wait at another");
        abandon_group(run);
    }
}

static void pass_sub_group_barrier(struct check_context *context, uint64_t item)
{
    struct check_run *run = run_of(context);
    catch_up(run, item);
    run->order.items[item].sub_group_barrier = tick(run);
}

static void synchronize(struct check_context *context, uint64_t item)
{
    struct check_run *run = run_of(context);
    catch_up(run, item);
    run->order.items[item].synchronized = tick(run);
}

static bool share_sub_group(const struct check_run *run, uint32_t first, uint32_t second)
{
    return (first ^ second) < run->order.sub_group_size;
}

/* A lock is taken on trust: it is enough that both work-items have used one since. */
static bool is_concurrent(const struct check_run *run, struct mark earlier, uint32_t item)
{
    if (earlier.time < run->order.fenced || earlier.item == item)
        return false;
    if (earlier.item == WHOLE_GROUP || item == WHOLE_GROUP)
        return true;
    const struct item_order *first = &run->order.items[earlier.item], *second = &run->order.items[item];
    if (first->synchronized > earlier.time && second->synchronized > earlier.time)
        return false;
    return second->sub_group_barrier <= earlier.time || !share_sub_group(run, earlier.item, item);
}

static void check_against(const struct check_run *run, struct mark earlier, struct mark now, uint64_t object)
{
    if (!is_concurrent(run, earlier, now.item) || !is_first_fault_at(run, now.site, FINDING_RACE))
        return;
    struct fault fault = {.kind = FINDING_RACE,
                          .object = object & ~(uint64_t)OBJECT_PART,
                          .deeds = {{NULL, now.item, now.site}, {NULL, earlier.item, earlier.site}},
                          .deed_count = 2};
    report_fault(run, &fault, "race on %s: nothing orders these two accesses",
                 fault.object ? name_object(run, object) : "local memory");
}

static bool is_recent(const struct check_run *run, struct mark mark)
{
    return mark.time >= run->order.fenced;
}

/* Whether the work-item's own write stands for this read too. In a sub-group, all that write one value do so before any
 * of them reads it. */
static bool reads_own_write(const struct check_run *run, const struct cell *cell, struct mark now)
{
    struct mark write = cell->latest[MODE_WRITE], twin = cell->other[MODE_WRITE];
    if (!is_recent(run, write))
        return false;
    return write.item == now.item ? write.time == now.time
                                  : is_recent(run, twin) && share_sub_group(run, write.item, now.item);
}

/* Writes of one value to one place give that value in any order, and real kernels rely on it to raise flags. */
static void touch_cell(const struct check_run *run, struct cell *cell, enum check_mode mode, struct mark now,
                       uint64_t digest, uint64_t object)
{
    if (mode == MODE_READ && reads_own_write(run, cell, now))
        return;
    unsigned conflicts = conflicting_modes[mode];
    if (mode == MODE_WRITE && digest && digest == cell->digest)
        conflicts &= ~(1U << MODE_WRITE);
    for (; conflicts; conflicts &= conflicts - 1) {
        int earlier = __builtin_ctz(conflicts);
        if (!is_recent(run, cell->latest[earlier]))
            continue;
        check_against(run, cell->latest[earlier], now, object);
        check_against(run, cell->other[earlier], now, object);
    }
    struct mark *latest = &cell->latest[mode], *other = &cell->other[mode];
    if (latest->item != now.item &&
        (!is_recent(run, *other) || other->item == now.item || !share_sub_group(run, latest->item, now.item)))
        *other = *latest;
    *latest = now;
    if (mode == MODE_WRITE)
        cell->digest = digest;
}

static void resize_cells(struct check_run *run, size_t count)
{
    struct order *order = &run->order;
    struct cell *cells = reallocarray(order->cells, count, sizeof *cells);
    if (!cells) {
        run->lacks_memory = true;
        abandon_group(run);
    }
    memset(cells + order->cell_count, 0, (count - order->cell_count) * sizeof *cells);
    order->cells = cells;
    order->cell_count = count;
}

/* Cells are words until the kernel uses something smaller. */
static void halve_cells(struct check_run *run)
{
    struct order *order = &run->order;
    order->cell_shift--;
    if (order->cell_count)
        resize_cells(run, 2 * order->cell_count);
    for (size_t i = order->cell_count; i-- > 0;)
        order->cells[i] = order->cells[i / 2];
}

static void touch(struct check_context *context, uint64_t item, uint64_t site, uint64_t offset, uint64_t bytes,
                  uint64_t digest, uint64_t object)
{
    struct check_run *run = run_of(context);
    struct order *order = &run->order;
    const struct check_site *place = site_of(run, site);
    catch_up(run, item);
    while ((offset | bytes) & ((1U << order->cell_shift) - 1))
        halve_cells(run);
    size_t first = offset >> order->cell_shift, end = (offset + bytes) >> order->cell_shift;
    if (end > order->cell_count)
        resize_cells(run, end + end / 2);
    struct mark now = {.time = order->clock, .item = place->is_copy ? WHOLE_GROUP : item, .site = site};
    digest = place->has_digest ? digest ^ hash_number(offset << 8 | bytes) : 0;
    for (size_t i = first; i < end; i++)
        touch_cell(run, &order->cells[i], place->mode, now, digest, object);
}

bool order_begin_run(struct check_run *run)
{
    run->context.touch = touch;
    run->context.omit_fence = omit_fence;
    run->context.arrive = arrive;
    run->context.pass_sub_group_barrier = pass_sub_group_barrier;
    run->context.synchronize = synchronize;
    run->order.cell_shift = WORD_SHIFT;
    run->order.sub_group_size = (uint32_t)max_u64(run->version->kernel->info->sub_group_size, 1);
    run->order.items = calloc(enqueued_items(run), sizeof *run->order.items);
    return run->order.items;
}

void order_begin_group(struct check_run *run)
{
    begin_phase(run, true);
}

void order_end_group(struct check_run *run)
{
    check_attendance(run);
}

void order_end_run(struct check_run *run)
{
    free(run->order.items);
    free(run->order.cells);
}
