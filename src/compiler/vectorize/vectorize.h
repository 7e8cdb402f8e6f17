/* The work-item vectoriser: from a function for one work-item to one for many work-groups. */
#pragma once

#include "compiler/lower/primitive.h"
#include "compiler/vectorize/shapes.h"

/* How the kernel will run. */
struct plan {
    struct tile general; /* one row, under a mask; right everywhere */
    struct tile fast;    /* for whole tiles where the assumptions hold; no lanes if there is no such version */
    bool one_row;        /* the group counts as a single row, so vectors run across the ends of the real ones */
    bool ignores_groups, has_second_choice; /* this and the rest are for `struct kernel_code` */
    uint64_t group[2], decisive_arguments;
    bool swaps_loop;
    const char *reason; /* for the width, unless that is the cost model's best vector code */
};

static inline struct tile widest_tile(const struct plan *plan)
{
    return plan->fast.lanes ? plan->fast : plan->general;
}

/* The code from the start or a barrier to the next barriers. Barrier n starts region n, and 0 also means the end. */
struct region {
    LLVMValueRef function;
    struct list next; /* the regions that may follow */
    bool may_end;
};

/* The arena is: padding, private arrays of one tile, declared local arrays; then at run time the local arguments,
 * padding, what each work-item keeps across barriers, and padding. */
struct vectorizer {
    struct unit *unit;
    struct plan plan;
    uint64_t local_begin, local_end; /* of the declared arrays */
    uint64_t bytes_per_item;
    uint64_t state_bytes; /* uniform values that cross barriers */
    struct region *regions;
    unsigned region_count;
    LLVMValueRef entry;
    bool has_streaming_stores;
    bool takes_notes; /* while the version that does most of the work is being widened */
    struct list notes;
    struct list vector_functions; /* those made so far of functions that were not inlined */
};

/* The state starts with these 32-bit words. */
enum { STATE_NEXT_REGION = 0, STATE_SOME_RETURNED = 4, STATE_HEADER_BYTES = 8 };

/* A store whose inactive lanes may be written too. */
#define TAG_ANY_LANE "weft.any_lane"

/* A store, in no loop, to a buffer that the kernel does not read. */
#define TAG_WRITE_ONLY "weft.write_only"
/* LLVM's own mark on a store that bypasses the caches. */
#define TAG_STREAMING "nontemporal"

/* The steps, in order. */
struct plan plan_kernel(struct unit *unit);
void tag_write_only_stores(struct unit *unit);
void lower_arrays(struct vectorizer *vectorizer);
void cut_regions(struct vectorizer *vectorizer);
/* Widens the regions, and adds the entry point and the `struct kernel_code`. */
void build_driver(struct vectorizer *vectorizer);
/* After the last optimisation: keeps masks at full width between blocks, where there are no mask registers. */
void widen_masks(struct unit *unit);

/* For the plan: puts a barrier at the top of a loop that strides through memory, if there is one. */
bool swap_sweeping_loop(struct unit *unit, const struct shapes *shapes);
/* For regions: keeps the counters of loops with barriers affine, and out of the work-items' slots. */
void separate_counters(struct unit *unit);
/* The sum or the offset that advances a header's phi in each iteration, or NULL. Sets the phi's first value. */
LLVMValueRef step_of(const struct flow *flow, const struct loop *loop, LLVMValueRef phi, LLVMValueRef *start);

/* For regions: a copy of the kernel from `resume` on, which keeps the loops around that, from `loop` outwards. */
LLVMValueRef clone_through_loops(struct unit *unit, const struct loop *loop, LLVMBasicBlockRef resume);

/* For the user who asked for an explanation: a remark on an instruction, and a string with all of them. */
void note_instruction(struct vectorizer *vectorizer, LLVMValueRef instruction, const char *text);
LLVMValueRef build_explanation(struct vectorizer *vectorizer);

/* Reserves `size` bytes for each work-item, and returns where that area starts, in bytes per work-item. */
uint64_t reserve_per_item(struct vectorizer *vectorizer, uint64_t size, uint64_t alignment);
LLVMValueRef build_item_area(struct vectorizer *vectorizer, uint64_t start);
/* Whether `pointer` is known to point into the arena. */
bool is_in_arena(LLVMValueRef pointer);
/* Rewrites addresses that are not affine as a base and a 32-bit index. Returns whether it changed any. */
bool narrow_addresses(const struct vectorizer *vectorizer, const struct shapes *shapes);

/* What a vector function takes first. Then come a mask for each part, if it is masked, and the scalar function's
 * parameters, with a vector for each part and component of a varying one. */
enum {
    PARAMETER_GROUP, /* see `group_word_offset` */
    PARAMETER_ARENA,
    PARAMETER_X, /* the local id of the tile's first work-item */
    PARAMETER_Y,
    PARAMETER_Z,
    PARAMETER_ITEM,
    PARAMETER_ROW_PITCH, /* in items */
    CONTEXT_PARAMETERS
};

/* The results of the group's primitives are kept in a table. */
static inline int64_t group_word_offset(enum primitive primitive, unsigned dimension)
{
    return (3 * (int64_t)primitive + dimension) * 8;
}

struct widening {
    LLVMValueRef function;
    struct tile tile;
    bool masked;
    /* The function then first tests its assumptions, and returns whether they held and it ran. */
    bool assume;
    uint64_t varying_parameters;
    bool *may_decline; /* set, where it assumes, to whether it has anything to test */
};

LLVMValueRef widen_function(struct vectorizer *vectorizer, struct widening widening);
