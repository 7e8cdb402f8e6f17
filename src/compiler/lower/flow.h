/* A function's blocks in an order where each loop, and all that a block dominates, is one run, and where only back
 * edges go backwards. */
#pragma once

#include "compiler/lower/unit.h"

struct block {
    LLVMBasicBlockRef ir;
    unsigned index;
    /* The immediate dominator; but for a block after a loop, the block before that loop. */
    struct block *parent;
    struct list children;
    struct loop *loop; /* the innermost */
};

struct loop {
    struct block *header;
    unsigned last; /* the index of the latch */
    struct loop *outer;
    struct list exits; /* blocks outside the loop with a predecessor in it */
    unsigned depth, trips;
};

struct flow {
    struct block *blocks;
    unsigned count;
    struct map by_ir;
};

struct flow flow_describe(LLVMValueRef function, bool count_trips);
/* Leaves no switch, one return, and one way into each cycle. */
void flow_make_reducible(struct unit *unit, LLVMValueRef function);
/* Leaves one return, two-way branches only, and loops in the form of `ir_canonicalize_loops`. */
void flow_canonicalize(struct unit *unit, LLVMValueRef function);

static inline struct block *flow_block(const struct flow *flow, LLVMBasicBlockRef block)
{
    return map_get(&flow->by_ir, block);
}

static inline unsigned successor_count(const struct block *block)
{
    return LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block->ir));
}

static inline struct block *successor(const struct flow *flow, const struct block *block, unsigned index)
{
    return flow_block(flow, LLVMGetSuccessor(LLVMGetBasicBlockTerminator(block->ir), index));
}

static inline bool loop_holds(const struct loop *loop, const struct block *block)
{
    return block->index >= loop->header->index && block->index <= loop->last;
}

static inline bool is_header(const struct block *block)
{
    return block->loop && block->loop->header == block;
}

static inline bool is_latch(const struct block *block)
{
    return block->loop && block->loop->last == block->index;
}
