/* Assigns stages to devices so that their times and those of the transfers between them add up to the least. */
#pragma once

#include "util/dataflow.h"

enum { ASSIGNMENT_MAX_DEVICES = 32 };

/* What is known of the transfers between a device and the application's memory. All zeros is nothing. */
struct link_samples {
    double nanoseconds, bytes; /* of the large ones */
    double latency;            /* the least that one took beyond the time for its bytes */
};

/* `in_all` runs from when the transfer could have begun to when its end was known. */
void link_add_sample(struct link_samples *link, uint64_t bytes, uint64_t nanoseconds, uint64_t in_all);

/* Times are in nanoseconds. Stage 0 is STAGE_APPLICATION, which has no times and no device. */
struct assignment_problem {
    size_t stage_count, device_count;
    const double *times; /* for each stage, on each device; INFINITY where it cannot run, but not on all */
    const struct link_samples *links;
    uint32_t host_devices; /* a bit for each device that works in the host's memory */
    const struct flow *flows;
    size_t flow_count;
};

/* How often a flow crosses between memories, and the time for that and for the application's own transfers. */
struct flow_cost {
    unsigned crossings;
    double nanoseconds;
};

struct flow_cost assignment_flow_cost(const struct assignment_problem *problem, const struct flow *flow,
                                      const uint8_t *devices);
double assignment_cost(const struct assignment_problem *problem, const uint8_t *devices);
/* Looks at about `effort` flows and stages. Sets `devices` to the best that it finds, and returns true if there is
 * surely none better. When out of memory, it gives each stage its fastest device. */
bool assignment_solve(const struct assignment_problem *problem, uint64_t effort, uint8_t *devices);
