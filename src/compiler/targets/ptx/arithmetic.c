/* Floating-point and integer operations, as they suit NVIDIA's GPUs. */
#include "compiler/builtins/signature.h"
#include "compiler/targets/ptx/steps.h"

#include <stdio.h>
#include <string.h>

/* The hardware's approximations of these meet the specification's limits for -cl-unsafe-math-optimizations. */
static const char *const relaxed_functions[] = {"sin", "cos", "exp", "exp2", "exp10", "log", "log2", "sqrt"};

static bool allows_approximation(LLVMValueRef instruction)
{
    return LLVMCanValueUseFastMathFlags(instruction) && (LLVMGetFastMathFlags(instruction) & LLVMFastMathApproxFunc);
}

static LLVMValueRef native_form(struct unit *unit, LLVMValueRef function)
{
    struct signature signature;
    if (!LLVMIsDeclaration(function) || !signature_parse(symbol_of(function), &signature) || signature.count != 1 ||
        signature.parameters[0].element != 'f')
        return NULL;
    for (unsigned i = 0; i < COUNT_OF(relaxed_functions); i++) {
        const char *name = relaxed_functions[i];
        if (strcmp(signature.name, name) != 0)
            continue;
        char symbol[MAX_NAME_BYTES];
        snprintf(symbol, sizeof symbol, "_Z%zunative_%s", strlen("native_") + strlen(name),
                 strstr(symbol_of(function), name));
        return LLVMGetOrInsertFunction(unit->module, symbol, strlen(symbol), LLVMGlobalGetValueType(function));
    }
    return NULL;
}

void relax_functions(struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, call, all) {
        LLVMValueRef native = callee_of(call) && allows_approximation(call) ? native_form(unit, callee_of(call)) : NULL;
        if (native)
            LLVMSetOperand(call, input_count(call), native);
    }
}

/* The driver fuses no multiplication and addition that LLVM leaves apart, since their PTX names a rounding. */
void fix_ptx_arithmetic(struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, instruction, all) {
        bool approximates = opcode_of(instruction) == LLVMFDiv && allows_approximation(instruction);
        ir_clear_fast_math(instruction);
        if (approximates) {
            LLVMSetFastMathFlags(instruction, LLVMFastMathApproxFunc);
        } else if (is_division(instruction)) {
            make_division_safe(unit, instruction);
        } else if (is_intrinsic(instruction, "llvm.fmuladd")) {
            position_before(unit, instruction);
            replace_instruction(
                instruction, call_intrinsic(unit, "llvm.fma", LLVMTypeOf(instruction), LLVMGetOperand(instruction, 0),
                                            LLVMGetOperand(instruction, 1), LLVMGetOperand(instruction, 2), NULL));
        }
    }
}

/* The float of byte `index` of `word`: 2^23 with that byte as the last of its mantissa, less 2^23. */
static LLVMValueRef build_byte_as_float(struct unit *unit, LLVMValueRef word, unsigned index)
{
    enum { TWO_TO_THE_23 = 0x4B000000, UPPER_BYTES_OF_SECOND = 0x7650 };
    LLVMTypeRef real = LLVMFloatTypeInContext(unit->context);
    LLVMValueRef bits = call_intrinsic(unit, "llvm.nvvm.prmt", unit->i32, word, integer(unit->i32, TWO_TO_THE_23),
                                       integer(unit->i32, UPPER_BYTES_OF_SECOND | index), NULL);
    return build_binary(unit, LLVMFSub, LLVMBuildBitCast(unit->builder, bits, real, ""), LLVMConstReal(real, 0x1p23));
}

/* A multiprocessor converts 16 bytes a cycle, but permutes 64 and adds 128. */
void convert_bytes_by_addition(struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, conversion, all) {
        LLVMTypeRef type = LLVMTypeOf(conversion);
        if (opcode_of(conversion) != LLVMUIToFP || !is_vector(type) || LLVMGetVectorSize(type) % 4 ||
            LLVMGetTypeKind(scalar_type(type)) != LLVMFloatTypeKind ||
            integer_bits(LLVMTypeOf(LLVMGetOperand(conversion, 0))) != 8)
            continue;
        unsigned count = LLVMGetVectorSize(type);
        position_before(unit, conversion);
        LLVMValueRef result = LLVMGetPoison(type);
        LLVMValueRef words =
            LLVMBuildBitCast(unit->builder, LLVMGetOperand(conversion, 0), LLVMVectorType(unit->i32, count / 4), "");
        for (unsigned i = 0; i < count; i++) {
            LLVMValueRef word = LLVMBuildExtractElement(unit->builder, words, integer(unit->i32, i / 4), "");
            result = LLVMBuildInsertElement(unit->builder, result, build_byte_as_float(unit, word, i % 4),
                                            integer(unit->i32, i), "");
        }
        replace_instruction(conversion, result);
    }
}
