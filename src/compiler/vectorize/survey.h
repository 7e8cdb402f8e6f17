/* What a kernel would cost with and without vectors. */
#pragma once

#include "compiler/vectorize/shapes.h"

/* Costs are in simple instructions, for one pass through the kernel. */
struct survey {
    const struct unit *unit;
    struct shapes shapes;
    double scalar_cost, vector_cost; /* for one work-item, and for one vector */
    double wide_cost;                /* the share of the vectors' cost that is on 64-bit floats */
    double real_cost;                /* and on floats of any size */
    double transposing_cost;         /* and on loads and stores of the source's vectors */
    double gathering_cost;           /* and on those of 16 bytes or more that go lane by lane */
    double *loop_cost;               /* by header, of the loop's own blocks */
    uint64_t vector_instructions, array_bytes;
    unsigned most_live; /* registers for the values that a block still needs, at the worst place */
    bool has_rows, has_gathers, waits_on_atomics;
};

struct survey survey_kernel(struct unit *unit, unsigned lanes);

/* What matters about the loop that takes most of the time. */
struct main_loop {
    bool exists, divergent, shares_between_rows, has_barrier;
    unsigned carried;          /* registers, for one vector */
    double operations, shared; /* of one iteration: for each vector, and for all together */
    double latency;            /* in cycles, of the longest chain that the next iteration waits for */
};

struct main_loop find_main_loop(const struct survey *survey);
