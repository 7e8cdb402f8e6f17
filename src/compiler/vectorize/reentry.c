/* A region that starts inside nested loops sees them as one, since both back edges lead to its start. Lanes that leave
 * the inner loop would then no longer wait for the others, which sub-group functions can tell. Such a region therefore
 * enters each loop through its header, and from there goes straight on to the next, and at last to the barrier. */
#include "compiler/vectorize/vectorize.h"

/* Ends the builder's block with a jump to a header, whose phis are not needed on the way to the barrier. */
static void jump_to_header(struct unit *unit, LLVMBasicBlockRef header)
{
    LLVMBasicBlockRef from = LLVMGetInsertBlock(unit->builder);
    LLVMBuildBr(unit->builder, header);
    FOR_INSTRUCTIONS (phi, header) {
        if (opcode_of(phi) != LLVMPHI)
            break;
        LLVMValueRef unused = LLVMGetPoison(LLVMTypeOf(phi));
        LLVMAddIncoming(phi, &unused, &from, 1);
    }
}

/* A key that is not 0, but that LLVM cannot fold; else it would thread the jumps and undo all this. */
static LLVMValueRef build_key(struct unit *unit)
{
    return build_primitive(unit, PRIMITIVE_ITEM_COUNT, 0);
}

LLVMValueRef clone_through_loops(struct unit *unit, const struct loop *loop, LLVMBasicBlockRef resume)
{
    position_before(unit, LLVMGetFirstInstruction(resume));
    LLVMValueRef entering = new_variable(unit, unit->i64);
    LLVMBuildStore(unit->builder, integer(unit->i64, 0), entering);
    struct list tests = {0};
    LLVMBasicBlockRef target = resume;
    for (; loop; loop = loop->outer) {
        LLVMBasicBlockRef header = loop->header->ir;
        LLVMValueRef first = LLVMGetFirstInstruction(header);
        while (opcode_of(first) == LLVMPHI)
            first = LLVMGetNextInstruction(first);
        LLVMBasicBlockRef body = ir_split_block(first);
        LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(header));
        LLVMPositionBuilderAtEnd(unit->builder, header);
        LLVMValueRef key = build_key(unit);
        LLVMValueRef enters = build_compare(unit, LLVMIntEQ, load_variable(unit, entering), key);
        list_add(&tests, LLVMBuildCondBr(unit->builder, enters, target, body));
        target = new_block(unit, "enter");
        LLVMPositionBuilderAtEnd(unit->builder, target);
        LLVMBuildStore(unit->builder, build_key(unit), entering);
        jump_to_header(unit, header);
    }
    LLVMValueRef region = ir_clone_from(target);
    FOR_LIST (LLVMValueRef, test, tests) {
        position_before(unit, test);
        LLVMBuildBr(unit->builder, LLVMGetSuccessor(test, 1));
        LLVMInstructionEraseFromParent(test);
    }
    return region;
}
