/* Loops whose work-items walk through memory side by side, in long strides, as grid-stride loops do. A barrier at the
 * top of such a loop swaps it with the loop over work-items, so that each iteration sweeps one contiguous stretch. */
#include "compiler/vectorize/vectorize.h"

enum { LONG_STRIDE = 1024, MOST_CARRIED_VALUES = 8 };

/* What a header's phi gains in each iteration, if that is a sum or an offset. */
static LLVMValueRef step_of(const struct flow *flow, const struct loop *loop, LLVMValueRef phi, LLVMValueRef *start)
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

static bool is_inside(const struct flow *flow, const struct loop *loop, LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && loop_holds(loop, flow_block(flow, LLVMGetInstructionParent(value)));
}

/* Roughly how far `value` moves in an iteration. A distance that is not known counts as long. */
static uint64_t stride_of(const struct flow *flow, const struct loop *loop, LLVMValueRef value, unsigned depth)
{
    LLVMOpcode opcode = opcode_of(value);
    struct ir_offset offset;
    int64_t constant = 0;
    uint64_t most = 0;
    if (!is_inside(flow, loop, value) || !depth || opcode == LLVMLoad)
        return 0;
    if (opcode == LLVMPHI) {
        LLVMValueRef start = NULL, next = LLVMGetInstructionParent(value) == loop->header->ir
                                              ? step_of(flow, loop, value, &start)
                                              : NULL;
        if (!next)
            return 0;
        return constant_of(LLVMGetOperand(next, 1), &constant)
                   ? min_u64((uint64_t)(constant < 0 ? -constant : constant), LONG_STRIDE)
                   : LONG_STRIDE;
    }
    if (opcode == LLVMGetElementPtr && ir_describe_offset(value, &offset)) {
        for (unsigned i = 0; i < offset.count; i++)
            most = max_u64(most,
                           stride_of(flow, loop, offset.terms[i].index, depth - 1) * (uint64_t)offset.terms[i].scale);
        return min_u64(max_u64(most, stride_of(flow, loop, LLVMGetOperand(value, 0), depth - 1)), LONG_STRIDE);
    }
    for (unsigned i = 0; i < input_count(value); i++)
        most = max_u64(most, stride_of(flow, loop, LLVMGetOperand(value, i), depth - 1));
    uint64_t factor = 1;
    if (opcode == LLVMMul)
        factor =
            constant_of(LLVMGetOperand(value, 1), &constant) ? min_u64((uint64_t)constant, LONG_STRIDE) : LONG_STRIDE;
    else if (opcode == LLVMShl && constant_of(LLVMGetOperand(value, 1), &constant))
        factor = (uint64_t)1 << min_u64((uint64_t)constant, 16);
    return min_u64(most * factor, LONG_STRIDE);
}

static bool sweeps_memory(const struct shapes *shapes, const struct loop *loop)
{
    unsigned sweeps = 0, others = 0, carried = 0, work = 0;
    for (unsigned i = loop->header->index; i <= loop->last; i++) {
        if (shapes->flow.blocks[i].loop != loop)
            return false;
        FOR_INSTRUCTIONS (instruction, shapes->flow.blocks[i].ir) {
            LLVMValueRef address = address_of(instruction);
            bool varies = shape_of(shapes, instruction)->form == FORM_VARYING;
            carried += varies && opcode_of(instruction) == LLVMPHI;
            work += varies;
            if (!address || space_of(address) == SPACE_PRIVATE || is_flat(shape_of(shapes, address)))
                continue;
            if (shape_of(shapes, address)->offsets && stride_of(&shapes->flow, loop, address, 8) >= LONG_STRIDE)
                sweeps++;
            else
                others++;
        }
    }
    /* A short loop has few enough streams for the prefetcher, and much arithmetic hides the waiting. */
    return sweeps > others && carried <= MOST_CARRIED_VALUES && work <= 16 * sweeps &&
           (!loop->trips || loop->trips > 16);
}

static bool is_one_dimensional(const struct unit *unit)
{
    for (enum primitive primitive = PRIMITIVE_GLOBAL_ID; primitive <= PRIMITIVE_LOCAL_ID; primitive++) {
        struct list calls = primitive_calls(unit, primitive);
        FOR_LIST (LLVMValueRef, call, calls)
            if (dimension_of(call))
                return false;
    }
    return true;
}

/* The barrier is no legal one, as work-items may leave the loop at different times. But with no other barrier in the
 * kernel those run on to the end, and regions leave out work-items that have returned. */
bool swap_sweeping_loop(struct unit *unit, const struct shapes *shapes)
{
    if (uses_primitive(unit, PRIMITIVE_BARRIER) || unit->info->sub_group_size || !is_one_dimensional(unit))
        return false;
    const struct loop *found = NULL;
    for (unsigned i = 0; i < shapes->flow.count; i++) {
        const struct block *block = &shapes->flow.blocks[i];
        FOR_INSTRUCTIONS (instruction, block->ir)
            if (opcode_of(instruction) == LLVMAlloca)
                return false;
        if (!found && is_header(block) && !block->loop->outer && sweeps_memory(shapes, block->loop))
            found = block->loop;
    }
    if (!found)
        return false;
    LLVMValueRef first = LLVMGetFirstInstruction(found->header->ir);
    if (opcode_of(first) == LLVMPHI)
        position_after(unit, first);
    else
        position_before(unit, first);
    build_primitive(unit, PRIMITIVE_BARRIER, 0);
    return true;
}
