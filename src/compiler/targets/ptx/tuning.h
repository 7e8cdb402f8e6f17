/* The steps that only make code faster. A GPU hides the latency of memory with loads that are in flight together, so
 * each of them lets a thread begin more loads before it needs the first. */
#pragma once

#include "compiler/targets/ptx/steps.h"

/* Makes each block run several groups, where that pays. */
void merge_groups(struct ptx_unit *ptx);
/* Tells the unroller what to do with each innermost loop. */
void plan_unrolling(struct unit *unit);
/* Moves invariant loads up to the first place from which they are sure to be reached. */
void hoist_loads(struct unit *unit);

/* A load of global memory that nothing writes during the launch, or a read of a texture. */
bool is_invariant_read(const struct unit *unit, LLVMValueRef instruction);
/* About how long it keeps the GPU busy, in plain instructions. */
unsigned instruction_weight(LLVMValueRef instruction);

/* ---- How the groups that one block runs differ ---- */

/* Code that the groups may pass through differently, so that they take turns at it: from the terminator of `start` up
 * to `end`. It has no other way in or out. */
struct solo {
    struct block *start, *end;
    struct list blocks; /* between the two */
};

struct differences {
    struct flow flow;
    struct map varying; /* the values that each group needs its own copy of */
    struct list solos;
};

/* `seeds` are the values that differ to begin with. False if the groups cannot be run together. */
bool find_differences(struct unit *unit, struct list seeds, struct differences *differences);
