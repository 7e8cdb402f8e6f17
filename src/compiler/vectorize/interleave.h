/* Lays a private array out so that the same element of neighbouring work-items is one vector in memory. */
#pragma once

#include "compiler/lower/unit.h"

/* A private array with the pointers derived from it. It can be interleaved by lane, in granules, if those are used
 * only to load and store aligned values and to compare. */
struct array {
    LLVMValueRef alloca;
    struct list pointers, accesses, comparisons;
    struct map offsets; /* of each pointer from the start; the array itself until that is computed */
    uint64_t granule;
};

/* Where the array's first granule lies for this work-item, and how many work-items share a row of granules. */
struct interleaving {
    LLVMValueRef start;
    uint64_t granule, lanes;
};

/* Fills in the rest of `array` from its `alloca`. Returns whether it can be interleaved. */
bool trace_array(const struct unit *unit, struct array *array);
/* Rewrites the accesses and comparisons of such an array, after which none depends on its `alloca`. */
void interleave_array(struct unit *unit, struct array *array, struct interleaving layout);
