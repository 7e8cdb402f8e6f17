/* Lays activities out in lanes, in none of which two overlap, and finds the ends of their arrows. */
#pragma once

#include "cli/profile/summary.h"

enum { MAX_LANES = 1024, MAX_ARROWS_TO_ONE = 64, REMEMBERED_SLICES = 1 << 16 };

struct lane {
    int device;              /* -1 for the compiler */
    enum activity_kind kind; /* other commands go with the transfers */
    int rank;                /* among the lanes of that device and kind */
    uint64_t free_from;
};

struct slice {
    uint64_t start, end;
    uint32_t lane;
};

/* All zeros is empty. */
struct timeline {
    struct lane lanes[MAX_LANES];
    uint32_t lane_count;
    /* Arrows can start only from these, which are about the newest. */
    struct remembered_slice {
        uint64_t key;
        struct slice slice;
    } remembered[REMEMBERED_SLICES];
};

struct placement {
    struct slice slice;
    bool opens_lane;
    /* What it waited for, but for its forerunners in the same lane. */
    struct slice sources[MAX_ARROWS_TO_ONE];
    size_t source_count;
};

void timeline_place(struct timeline *timeline, const struct activity *activity, struct placement *placement);

enum { LANE_NAME_BYTES = 320 };

/* Such as "cpu (AMD EPYC)", and "Kernels 2". */
void lane_group_name(const struct lane *lane, const struct recording *recording, char name[LANE_NAME_BYTES]);
void lane_name(const struct lane *lane, char name[LANE_NAME_BYTES]);
