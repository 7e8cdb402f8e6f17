/* See timeline.h. */
#include "cli/profile/timeline.h"

#include "util/arithmetic.h"

#include <stdio.h>

/* An arrow's end lies strictly inside a slice. */
enum { SHORTEST_SLICE = 2, MAX_RANKS = 64 };

/* Past the limits, slices overlap. */
static uint32_t choose_lane(struct timeline *timeline, const struct lane *wanted, uint64_t start)
{
    uint32_t fallback = 0;
    int rank = 0;
    for (uint32_t i = 0; i < timeline->lane_count; i++) {
        const struct lane *lane = &timeline->lanes[i];
        if (lane->device != wanted->device || lane->kind != wanted->kind)
            continue;
        if (lane->free_from <= start)
            return i;
        if (!rank++ || lane->free_from < timeline->lanes[fallback].free_from)
            fallback = i;
    }
    if (rank == MAX_RANKS || timeline->lane_count == MAX_LANES)
        return fallback;
    timeline->lanes[timeline->lane_count] = (struct lane){wanted->device, wanted->kind, rank, 0};
    return timeline->lane_count++;
}

static uint64_t key_of(uint32_t process, uint64_t id)
{
    return id + hash_number(process);
}

void timeline_place(struct timeline *timeline, const struct activity *activity, struct placement *placement)
{
    struct lane wanted = {.device = activity->kind == ACTIVITY_BUILD ? -1 : activity->device,
                          .kind = activity->kind == ACTIVITY_OTHER ? ACTIVITY_TRANSFER : activity->kind};
    uint32_t lane_count = timeline->lane_count;
    struct slice slice = {activity->started, max_u64(activity->ended, activity->started + SHORTEST_SLICE),
                          choose_lane(timeline, &wanted, activity->started)};
    struct lane *lane = &timeline->lanes[slice.lane];
    lane->free_from = max_u64(lane->free_from, slice.end);
    placement->slice = slice;
    placement->opens_lane = timeline->lane_count > lane_count;
    placement->source_count = 0;
    for (size_t i = 0; i < activity->wait_count && placement->source_count < MAX_ARROWS_TO_ONE; i++) {
        uint64_t key = key_of(activity->process, activity->waits[i]);
        const struct remembered_slice *source = &timeline->remembered[key % REMEMBERED_SLICES];
        if (source->key == key && source->slice.lane != slice.lane)
            placement->sources[placement->source_count++] = source->slice;
    }
    uint64_t key = key_of(activity->process, activity->id);
    timeline->remembered[key % REMEMBERED_SLICES] = (struct remembered_slice){key, slice};
}

void lane_group_name(const struct lane *lane, const struct recording *recording, char name[LANE_NAME_BYTES])
{
    if (lane->device < 0)
        (void)snprintf(name, LANE_NAME_BYTES, "compiler");
    else
        (void)snprintf(name, LANE_NAME_BYTES, "%s (%s)", recording->devices[lane->device].label,
                       recording->devices[lane->device].name);
}

void lane_name(const struct lane *lane, char name[LANE_NAME_BYTES])
{
    (void)snprintf(name, LANE_NAME_BYTES, lane->rank ? "%s %d" : "%s", kind_words[lane->kind].heading, lane->rank + 1);
}
