/* An `int` that meets a `size_t`, as in `i += get_global_size(0)`, leaves LLVM as 64-bit arithmetic between masks and
 * shifts. This puts it back into 32 bits, where its lanes' offsets can be followed and its vectors are half the size.
 */
#include "compiler/lower/lower.h"

enum { DEEPEST_EXPRESSION = 6 };

static bool has_constant(LLVMValueRef value, LLVMOpcode opcode, int64_t *constant)
{
    return opcode_of(value) == opcode && constant_of(LLVMGetOperand(value, 1), constant);
}

/* Whether the low 32 bits of the result follow from the low 32 bits of the operands. */
static bool keeps_low_bits(LLVMValueRef value)
{
    LLVMOpcode opcode = opcode_of(value);
    int64_t constant = 0;
    return opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMAnd || opcode == LLVMOr ||
           opcode == LLVMXor || (has_constant(value, LLVMShl, &constant) && constant >= 0 && constant < 32);
}

static bool reaches_extension(LLVMValueRef value, unsigned depth)
{
    if (opcode_of(value) == LLVMSExt || opcode_of(value) == LLVMZExt)
        return true;
    return depth && keeps_low_bits(value) &&
           (reaches_extension(LLVMGetOperand(value, 0), depth - 1) ||
            reaches_extension(LLVMGetOperand(value, 1), depth - 1));
}

static LLVMValueRef low_bits(struct unit *unit, LLVMValueRef value, unsigned depth)
{
    LLVMOpcode opcode = opcode_of(value);
    if (integer_bits(LLVMTypeOf(value)) <= 32 || !reaches_extension(value, depth))
        return build_resize(unit, value, unit->i32);
    if (opcode == LLVMSExt || opcode == LLVMZExt)
        return LLVMBuildIntCast2(unit->builder, LLVMGetOperand(value, 0), unit->i32, opcode == LLVMSExt, "");
    if (opcode == LLVMOr && LLVMGetIsDisjoint(value))
        opcode = LLVMAdd;
    LLVMValueRef first = low_bits(unit, LLVMGetOperand(value, 0), depth - 1);
    return build_binary(unit, opcode, first, low_bits(unit, LLVMGetOperand(value, 1), depth - 1));
}

LLVMValueRef build_low_bits(struct unit *unit, LLVMValueRef value)
{
    return low_bits(unit, value, DEEPEST_EXPRESSION);
}

static bool spell_out_extension(struct unit *unit, LLVMValueRef value)
{
    int64_t constant = 0, left = 0;
    bool is_unsigned = has_constant(value, LLVMAnd, &constant) && constant == UINT32_MAX;
    bool is_signed = has_constant(value, LLVMAShr, &constant) && constant > 0 && constant <= 32 &&
                     has_constant(LLVMGetOperand(value, 0), LLVMShl, &left) && left == 32;
    if (!is_unsigned && !is_signed)
        return false;
    LLVMValueRef source = LLVMGetOperand(value, 0);
    position_before(unit, value);
    source = build_resize(unit, is_signed ? LLVMGetOperand(source, 0) : source, unit->i32);
    source = LLVMBuildIntCast2(unit->builder, source, unit->i64, is_signed, "");
    replace_instruction(value, build_with_constant(unit, LLVMShl, source, is_signed ? 32 - constant : 0));
    return true;
}

static bool is_truncation(const struct unit *unit, LLVMValueRef value)
{
    return opcode_of(value) == LLVMTrunc && LLVMTypeOf(value) == unit->i32;
}

static void narrow_phi(struct unit *unit, LLVMValueRef phi)
{
    struct list users = users_of(phi);
    FOR_LIST (LLVMValueRef, user, users)
        if (!is_truncation(unit, user))
            return;
    position_before(unit, phi);
    LLVMValueRef narrow = LLVMBuildPhi(unit->builder, unit->i32, "");
    FOR_LIST (LLVMValueRef, user, users)
        replace_instruction(user, narrow);
    struct map by_block = {0};
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
        position_before(unit, LLVMGetBasicBlockTerminator(from));
        if (!map_get(&by_block, from))
            map_set(&by_block, from, build_low_bits(unit, LLVMGetIncomingValue(phi, i)));
        LLVMValueRef value = map_get(&by_block, from);
        LLVMAddIncoming(narrow, &value, &from, 1);
    }
}

static void narrow_function(struct unit *unit, LLVMValueRef function)
{
    struct list all = instructions_of(function);
    bool changed = false;
    FOR_LIST (LLVMValueRef, value, all)
        changed |= LLVMTypeOf(value) == unit->i64 && spell_out_extension(unit, value);
    if (!changed)
        return;
    run_passes(unit, function, "dce");
    struct list phis = {0};
    FOR_BLOCKS (block, function)
        FOR_INSTRUCTIONS (phi, block)
            if (opcode_of(phi) == LLVMPHI && LLVMTypeOf(phi) == unit->i64)
                list_add(&phis, phi);
    FOR_LIST (LLVMValueRef, phi, phis)
        narrow_phi(unit, phi);
    all = instructions_of(function);
    FOR_LIST (LLVMValueRef, value, all)
        if (is_truncation(unit, value) && reaches_extension(LLVMGetOperand(value, 0), DEEPEST_EXPRESSION)) {
            position_before(unit, value);
            replace_instruction(value, build_low_bits(unit, LLVMGetOperand(value, 0)));
        }
    run_passes(unit, function, "early-cse,adce");
}

void narrow_integers(struct unit *unit)
{
    struct list functions = work_item_functions(unit);
    FOR_LIST (LLVMValueRef, function, functions)
        narrow_function(unit, function);
}
