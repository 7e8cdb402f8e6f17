/* Loop counters. One that starts differently in each work-item would need a slot for each across a barrier, and would
 * come back from it with its lanes' offsets forgotten. */
#include "compiler/vectorize/vectorize.h"

LLVMValueRef step_of(const struct flow *flow, const struct loop *loop, LLVMValueRef phi, LLVMValueRef *start)
{
    unsigned back = LLVMGetIncomingBlock(phi, 1) == flow->blocks[loop->last].ir;
    LLVMValueRef next = LLVMGetIncomingValue(phi, back);
    bool adds = opcode_of(next) == LLVMAdd;
    *start = LLVMGetIncomingValue(phi, !back);
    if ((adds || (opcode_of(next) == LLVMGetElementPtr && input_count(next) == 2)) && LLVMGetOperand(next, 0) == phi)
        return next;
    return adds && LLVMGetOperand(next, 1) == phi ? next : NULL;
}

/* Rewrites a counter with a start for each work-item and a uniform step as that start plus a uniform distance. */
static void separate_counter(struct unit *unit, const struct shapes *shapes, const struct loop *loop, LLVMValueRef phi)
{
    LLVMValueRef start = NULL, next = step_of(&shapes->flow, loop, phi, &start);
    LLVMValueRef step = next ? LLVMGetOperand(next, LLVMGetOperand(next, 0) == phi) : NULL;
    if (!step || is_uniform(shape_of(shapes, phi)) || !is_uniform(shape_of(shapes, step)))
        return;
    position_before(unit, phi);
    LLVMValueRef distance = LLVMBuildPhi(unit->builder, LLVMTypeOf(step), "");
    position_before(unit, next);
    LLVMValueRef values[] = {LLVMConstNull(LLVMTypeOf(step)), build_binary(unit, LLVMAdd, distance, step)};
    LLVMBasicBlockRef edges[] = {loop->header->parent->ir, shapes->flow.blocks[loop->last].ir};
    LLVMAddIncoming(distance, values, edges, 2);
    LLVMValueRef inputs[] = {start, values[1]}, after = build_copy(unit, next, inputs);
    position_after(unit, phi);
    inputs[1] = distance;
    LLVMValueRef before = build_copy(unit, next, inputs);
    ir_drop_promises(before);
    ir_drop_promises(after);
    replace_instruction(next, after);
    replace_instruction(phi, before);
}

static bool holds_barrier(const struct flow *flow, const struct loop *loop)
{
    for (unsigned i = loop->header->index; i <= loop->last; i++)
        FOR_INSTRUCTIONS (instruction, flow->blocks[i].ir)
            if (primitive_of(instruction) == PRIMITIVE_BARRIER)
                return true;
    return false;
}

void separate_counters(struct unit *unit)
{
    struct shapes shapes = {.unit = unit, .function = unit->kernel};
    analyze_shapes(&shapes);
    for (const struct block *block = shapes.flow.blocks; block < shapes.flow.blocks + shapes.flow.count; block++) {
        if (!is_header(block) || !holds_barrier(&shapes.flow, block->loop))
            continue;
        struct list phis = {0};
        FOR_INSTRUCTIONS (phi, block->ir)
            if (opcode_of(phi) == LLVMPHI)
                list_add(&phis, phi);
        FOR_LIST (LLVMValueRef, phi, phis)
            separate_counter(unit, &shapes, block->loop, phi);
    }
    ir_canonicalize_loops(unit->kernel);
}
