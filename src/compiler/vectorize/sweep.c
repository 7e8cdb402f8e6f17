/* Loops whose work-items walk through memory side by side, in long strides, as grid-stride loops do. A barrier at the
 * top of such a loop swaps it with the loop over work-items, so that each iteration sweeps one contiguous stretch. */
#include "compiler/vectorize/vectorize.h"

enum { LONG_STRIDE = 1024, MOST_CARRIED_VALUES = 8 };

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
