/* Splits OpenCL's vectors into scalars, each of which then becomes a vector across work-items. */
#include "compiler/lower/lower.h"

/* A vector of at most 32 bits moves as one integer, which needs no shuffles to take apart. */
static void pack_small_access(struct unit *unit, LLVMValueRef access)
{
    LLVMTypeRef type = accessed_type(access), element = LLVMGetElementType(type);
    unsigned count = LLVMGetVectorSize(type), bits = (unsigned)LLVMSizeOfTypeInBits(unit->layout, element);
    if (bits < 8 || count * bits > 32 || !is_power_of_two(count))
        return;
    LLVMBuilderRef builder = unit->builder;
    LLVMTypeRef word_type = LLVMIntTypeInContext(unit->context, count * bits);
    LLVMTypeRef field_type = LLVMIntTypeInContext(unit->context, bits);
    position_before(unit, access);
    if (opcode_of(access) == LLVMLoad) {
        LLVMValueRef word = LLVMBuildLoad2(builder, word_type, address_of(access), ""), vector = LLVMGetPoison(type);
        LLVMSetAlignment(word, LLVMGetAlignment(access));
        for (unsigned i = 0; i < count; i++) {
            LLVMValueRef field = build_resize(unit, build_with_constant(unit, LLVMLShr, word, i * bits), field_type);
            vector = LLVMBuildInsertElement(builder, vector, LLVMBuildBitCast(builder, field, element, ""),
                                            integer(unit->i32, i), "");
        }
        replace_instruction(access, vector);
        return;
    }
    LLVMValueRef word = integer(word_type, 0);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef field = LLVMBuildExtractElement(builder, LLVMGetOperand(access, 0), integer(unit->i32, i), "");
        /* A component that was never set must not poison its neighbours. */
        field = LLVMBuildBitCast(builder, LLVMBuildFreeze(builder, field, ""), field_type, "");
        field = build_with_constant(unit, LLVMShl, LLVMBuildZExt(builder, field, word_type, ""), i * bits);
        word = build_binary(unit, LLVMOr, word, field);
    }
    LLVMSetOperand(access, 0, word);
}

void split_vectors(struct unit *unit)
{
    struct list functions = work_item_functions(unit);
    FOR_LIST (LLVMValueRef, function, functions) {
        bool has_vectors = false;
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, instruction, all) {
            has_vectors |= is_vector(accessed_type(instruction));
            if (is_plain_access(instruction) && is_vector(accessed_type(instruction)))
                pack_small_access(unit, instruction);
        }
        if (has_vectors)
            run_passes(unit, function, "scalarizer,early-cse," INSTCOMBINE ",adce,simplifycfg");
    }
}
