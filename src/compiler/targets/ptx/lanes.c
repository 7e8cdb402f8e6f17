/* Works out which lanes of a warp take part in each non-uniform ballot and shuffle.
 *
 * The hardware's own answer is the lanes that happen to run together, and those need not have met again after a loop
 * with an atomic in it. So the lanes vote at each branch that such an operation depends on, and it waits for exactly
 * those that went its way. Other branches cost nothing, and leave spin locks free to make progress. */
#include "compiler/targets/ptx/steps.h"

struct lane_masks {
    struct unit *unit;
    struct flow flow;
    struct block **post_dominators;
    struct list *predecessors; /* this and the next two are by the index of the block */
    LLVMValueRef *on_entry, *after_branch;
};

/* Within a block of threads. */
static bool depends_only_on_operands(LLVMValueRef instruction)
{
    if (is_intrinsic(instruction, "llvm.nvvm"))
        return is_intrinsic(instruction, "llvm.nvvm.read.ptx.sreg.ctaid") ||
               is_intrinsic(instruction, "llvm.nvvm.read.ptx.sreg.ntid");
    return loads_parameter(instruction) || (!ir_reads_memory(instruction) && ir_is_speculatable(instruction));
}

/* Whether the lanes that are together agree on `condition`. A loop's counter is such a value within that loop; after
 * the loop, or where paths join, there is a phi of another kind. */
static bool is_uniform(const struct flow *flow, LLVMValueRef condition)
{
    enum { MOST_VALUES = 64 };
    struct list values = {0};
    list_add(&values, condition);
    FOR_LIST (LLVMValueRef, value, values) {
        if (!LLVMIsAInstruction(value))
            continue;
        bool follows_operands = opcode_of(value) == LLVMPHI
                                    ? is_header(flow_block(flow, LLVMGetInstructionParent(value)))
                                    : depends_only_on_operands(value);
        if (!follows_operands || values.count > MOST_VALUES)
            return false;
        for (unsigned i = 0; i < input_count(value); i++)
            list_add_once(&values, LLVMGetOperand(value, i));
    }
    return true;
}

static LLVMValueRef mask_on_entry(struct lane_masks *masks, const struct block *block);

/* The lanes that leave `block` the way that this one does. */
static LLVMValueRef mask_after_branch(struct lane_masks *masks, const struct block *block)
{
    struct unit *unit = masks->unit;
    LLVMValueRef before = mask_on_entry(masks, block), branch = LLVMGetBasicBlockTerminator(block->ir);
    if (successor_count(block) < 2 || is_uniform(&masks->flow, LLVMGetCondition(branch)))
        return before;
    if (!masks->after_branch[block->index]) {
        position_before(unit, branch);
        LLVMValueRef condition = LLVMGetCondition(branch);
        LLVMValueRef taken = call_intrinsic(unit, "llvm.nvvm.vote.ballot.sync", unit->i32, before, condition, NULL);
        masks->after_branch[block->index] =
            build_select(unit, condition, taken, build_binary(unit, LLVMXor, taken, before));
    }
    return masks->after_branch[block->index];
}

static LLVMValueRef mask_on_entry(struct lane_masks *masks, const struct block *block)
{
    struct unit *unit = masks->unit;
    while (block->parent && block->parent->loop == block->loop &&
           is_sure_to_reach(masks->post_dominators, block->parent, block))
        block = block->parent;
    if (!block->parent)
        return integer(unit->i32, -1);
    if (masks->on_entry[block->index])
        return masks->on_entry[block->index];

    position_before(unit, LLVMGetFirstInstruction(block->ir));
    LLVMValueRef phi = masks->on_entry[block->index] = LLVMBuildPhi(unit->builder, unit->i32, "");
    FOR_LIST (struct block *, source, masks->predecessors[block->index]) {
        LLVMValueRef mask = mask_after_branch(masks, source);
        LLVMAddIncoming(phi, &mask, &source->ir, 1);
    }
    return phi;
}

void find_active_lanes(struct unit *unit)
{
    LLVMValueRef query = LLVMGetNamedFunction(unit->module, ACTIVE_LANES);
    if (!query || !LLVMGetFirstUse(query))
        return;
    /* Then lanes that reach a block by different paths, as with `a || b`, come to it through one branch. */
    flow_canonicalize(unit, unit->kernel);
    run_passes(unit, unit->kernel, "simplifycfg");
    flow_make_reducible(unit, unit->kernel);
    run_passes(unit, unit->kernel, "unify-loop-exits,structurizecfg");
    ir_canonicalize_loops(unit->kernel);

    struct lane_masks masks = {.unit = unit, .flow = flow_describe(unit->kernel, false)};
    const struct flow *flow = &masks.flow;
    masks.post_dominators = find_post_dominators(flow);
    masks.predecessors = NEW(struct list, flow->count);
    masks.on_entry = NEW(LLVMValueRef, flow->count);
    masks.after_branch = NEW(LLVMValueRef, flow->count);
    for (struct block *block = flow->blocks; block < flow->blocks + flow->count; block++)
        for (unsigned i = 0; i < successor_count(block); i++)
            list_add(&masks.predecessors[successor(flow, block, i)->index], block);

    struct list queries = users_of(query);
    FOR_LIST (LLVMValueRef, call, queries)
        replace_instruction(call, mask_on_entry(&masks, flow_block(flow, LLVMGetInstructionParent(call))));
}
