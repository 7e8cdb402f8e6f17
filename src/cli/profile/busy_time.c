/* See busy_time.h. */
#include "cli/profile/busy_time.h"

#include "util/arithmetic.h"

#include <string.h>

/* Joins the older half in pairs, so that recent times stay exact. */
static void make_room(struct busy_time *time)
{
    struct stretch *all = time->stretches;
    size_t pairs = time->count / 4;
    for (size_t i = 0; i < pairs; i++)
        all[i] = (struct stretch){all[2 * i].start, all[2 * i + 1].end, all[2 * i].busy + all[2 * i + 1].busy};
    memmove(all + pairs, all + 2 * pairs, (time->count - 2 * pairs) * sizeof *all);
    time->count -= pairs;
}

void busy_time_add(struct busy_time *time, uint64_t start, uint64_t end)
{
    if (end <= start)
        return;
    if (time->count == BUSY_STRETCHES)
        make_room(time);
    struct stretch *all = time->stretches, joined = {start, end, (double)(end - start)};
    size_t after = time->count;
    while (after && all[after - 1].start > end)
        after--;
    size_t first = after;
    for (; first && all[first - 1].end >= start; first--) {
        const struct stretch *met = &all[first - 1];
        uint64_t length = met->end - met->start, inside = min_u64(met->end, end) - max_u64(met->start, start);
        joined.busy += met->busy * (double)(length - inside) / (double)length;
        joined.start = min_u64(joined.start, met->start);
        joined.end = max_u64(joined.end, met->end);
    }
    memmove(all + first + 1, all + after, (time->count - after) * sizeof *all);
    all[first] = joined;
    time->count += first + 1 - after;
}

struct stretch busy_time_total(const struct busy_time *time)
{
    struct stretch total = {0};
    if (time->count)
        total = (struct stretch){time->stretches[0].start, time->stretches[time->count - 1].end, 0};
    for (size_t i = 0; i < time->count; i++)
        total.busy += time->stretches[i].busy;
    return total;
}
