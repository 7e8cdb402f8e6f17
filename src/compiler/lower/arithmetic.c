/* Takes from LLVM the freedom to round differently in two versions of a kernel, and from divisions their traps. */
#include "compiler/lower/lower.h"

/* The specification leaves the result of a division by zero or an overflowing one open, but allows no exception. A
 * uniform divisor stays uniform. */
void make_division_safe(struct unit *unit, LLVMValueRef division)
{
    LLVMValueRef dividend = LLVMGetOperand(division, 0), divisor = LLVMGetOperand(division, 1);
    LLVMTypeRef type = LLVMTypeOf(division);
    LLVMOpcode opcode = opcode_of(division);
    int64_t constant = 0;
    if (constant_of(divisor, &constant) && constant != 0 && constant != -1)
        return;
    position_before(unit, division);
    ir_drop_promises(division);
    if (!LLVMIsAConstantInt(divisor))
        divisor = LLVMBuildFreeze(unit->builder, divisor, "");
    LLVMValueRef one = integer(type, 1);
    if (opcode == LLVMUDiv || opcode == LLVMURem) {
        LLVMSetOperand(division, 1, call_intrinsic(unit, "llvm.umax", type, divisor, one, NULL));
        return;
    }
    LLVMValueRef traps = build_compare(unit, LLVMIntULE, build_binary(unit, LLVMAdd, divisor, one), one);
    LLVMSetOperand(division, 1, build_select(unit, traps, one, divisor));
    if (opcode == LLVMSDiv) {
        LLVMValueRef negates = build_compare(unit, LLVMIntEQ, divisor, integer(type, -1));
        LLVMSetOperand(division, 0, build_select(unit, negates, LLVMBuildNeg(unit->builder, dividend, ""), dividend));
    }
}

static void fix_multiply_add(struct unit *unit, LLVMValueRef call)
{
    LLVMValueRef a = LLVMGetOperand(call, 0), b = LLVMGetOperand(call, 1), c = LLVMGetOperand(call, 2);
    LLVMTypeRef type = LLVMTypeOf(call);
    position_before(unit, call);
    if (unit->cpu.fma && LLVMGetTypeKind(scalar_type(type)) != LLVMHalfTypeKind)
        replace_instruction(call, call_intrinsic(unit, "llvm.fma", type, a, b, c, NULL));
    else
        replace_instruction(call, build_binary(unit, LLVMFAdd, build_binary(unit, LLVMFMul, a, b), c));
}

/* The result for a value out of range is ours to choose, but only signed conversions to 32 or 64 bits give the same
 * one in scalar and vector code. Built from those, small negative values wrap, as programs expect. */
static void fix_conversion(struct unit *unit, LLVMValueRef conversion)
{
    LLVMBuilderRef builder = unit->builder;
    LLVMValueRef value = LLVMGetOperand(conversion, 0);
    LLVMTypeRef type = LLVMTypeOf(conversion), real = LLVMTypeOf(value);
    unsigned bits = integer_bits(type);
    position_before(unit, conversion);
    if (bits < 32) {
        LLVMTypeRef words = is_vector(type) ? LLVMVectorType(unit->i32, LLVMGetVectorSize(type)) : unit->i32;
        replace_instruction(conversion, build_resize(unit, LLVMBuildFPToSI(builder, value, words, ""), type));
    } else if (bits <= 64 && opcode_of(conversion) == LLVMFPToUI) {
        uint64_t top_bit = (uint64_t)1 << (bits - 1);
        LLVMValueRef limit = LLVMConstReal(real, (double)top_bit);
        LLVMValueRef is_large = LLVMBuildFCmp(builder, LLVMRealOGE, value, limit, "");
        value = build_binary(unit, LLVMFSub, value, build_select(unit, is_large, limit, LLVMConstNull(real)));
        LLVMValueRef top = build_select(unit, is_large, integer(type, (int64_t)top_bit), integer(type, 0));
        replace_instruction(conversion, build_binary(unit, LLVMXor, LLVMBuildFPToSI(builder, value, type, ""), top));
    }
}

void fix_arithmetic(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit) {
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, instruction, all) {
            ir_clear_fast_math(instruction);
            if (is_intrinsic(instruction, "llvm.fmuladd"))
                fix_multiply_add(unit, instruction);
            else if (is_division(instruction))
                make_division_safe(unit, instruction);
            else if (opcode_of(instruction) == LLVMFPToUI || opcode_of(instruction) == LLVMFPToSI)
                fix_conversion(unit, instruction);
        }
    }
}

/* Every width uses the same instruction of its level, so that all give the same bits. */
LLVMValueRef build_rsqrt_estimate(struct unit *unit, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (unit->cpu.is_arm) /* whose estimate has only 8 bits */
        return build_binary(unit, LLVMFDiv, LLVMConstReal(type, 1),
                            call_intrinsic(unit, "llvm.sqrt", type, value, NULL));
    if (!is_vector(type)) {
        LLVMValueRef first = integer(unit->i32, 0), vector = LLVMConstNull(LLVMVectorType(type, 4));
        vector = build_rsqrt_estimate(unit, LLVMBuildInsertElement(unit->builder, vector, value, first, ""));
        return LLVMBuildExtractElement(unit->builder, vector, first, "");
    }
    unsigned lanes = LLVMGetVectorSize(type);
    if (!unit->cpu.mask_registers)
        return call_intrinsic(unit, lanes == 4 ? "llvm.x86.sse.rsqrt.ps" : "llvm.x86.avx.rsqrt.ps.256", type, value,
                              NULL);
    static const char *const names[] = {"llvm.x86.avx512.rsqrt14.ps.128", "llvm.x86.avx512.rsqrt14.ps.256",
                                        "llvm.x86.avx512.rsqrt14.ps.512"};
    LLVMValueRef all = integer(LLVMIntTypeInContext(unit->context, (unsigned)max_u64(lanes, 8)), -1);
    return call_intrinsic(unit, names[lanes / 8], type, value, LLVMConstNull(type), all, NULL);
}
