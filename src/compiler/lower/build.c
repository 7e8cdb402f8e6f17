/* Short ways to write IR. See unit.h. */
#include "compiler/lower/unit.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

LLVMValueRef integer(LLVMTypeRef type, int64_t value)
{
    unsigned bits = integer_bits(type);
    uint64_t kept = bits < 64 ? (uint64_t)value & (((uint64_t)1 << bits) - 1) : (uint64_t)value;
    LLVMValueRef scalar = LLVMConstInt(scalar_type(type), kept, bits > 64);
    if (!is_vector(type))
        return scalar;
    unsigned count = LLVMGetVectorSize(type);
    LLVMValueRef *elements = NEW(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        elements[i] = scalar;
    return LLVMConstVector(elements, count);
}

LLVMValueRef new_global(struct unit *unit, LLVMValueRef value, bool is_constant)
{
    LLVMValueRef global = LLVMAddGlobal(unit->module, LLVMTypeOf(value), "");
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, is_constant);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}

void replace_instruction(LLVMValueRef instruction, LLVMValueRef value)
{
    LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

void position_before(struct unit *unit, LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(unit->builder, instruction);
    LLVMSetCurrentDebugLocation2(unit->builder, LLVMInstructionGetDebugLoc(instruction));
}

void position_at_start(struct unit *unit, LLVMValueRef function)
{
    position_before(unit, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
}

void position_after(struct unit *unit, LLVMValueRef instruction)
{
    do
        instruction = LLVMGetNextInstruction(instruction);
    while (opcode_of(instruction) == LLVMPHI);
    position_before(unit, instruction);
}

static LLVMValueRef current_function(const struct unit *unit)
{
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(unit->builder));
}

LLVMBasicBlockRef new_block(struct unit *unit, const char *name)
{
    return LLVMAppendBasicBlockInContext(unit->context, current_function(unit), name);
}

LLVMValueRef new_variable(struct unit *unit, LLVMTypeRef type)
{
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(unit));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);
    LLVMPositionBuilder(builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef variable = LLVMBuildAlloca(builder, type, "");
    LLVMDisposeBuilder(builder);
    return variable;
}

LLVMTypeRef by_value_type(LLVMValueRef function, unsigned index)
{
    static const char byval[] = "byval";
    LLVMAttributeRef attribute =
        LLVMGetEnumAttributeAtIndex(function, index + 1, LLVMGetEnumAttributeKindForName(byval, sizeof byval - 1));
    return attribute ? LLVMGetTypeAttributeValue(attribute) : NULL;
}

void copy_parameter_at_start(struct unit *unit, LLVMValueRef function, unsigned index, unsigned alignment)
{
    LLVMValueRef parameter = LLVMGetParam(function, index);
    LLVMTypeRef type = by_value_type(function, index);
    position_at_start(unit, function);
    LLVMValueRef copy = new_variable(unit, type);
    LLVMSetAlignment(copy, (unsigned)max_u64(alignment, LLVMGetAlignment(copy)));
    LLVMReplaceAllUsesWith(parameter, copy);
    LLVMBuildMemCpy(unit->builder, copy, alignment, parameter, alignment,
                    integer(unit->i64, (int64_t)size_of(unit, type)));
    remove_attribute(function, index + 1, "byval");
}

LLVMValueRef load_variable(struct unit *unit, LLVMValueRef variable)
{
    return LLVMBuildLoad2(unit->builder, LLVMGetAllocatedType(variable), variable, "");
}

LLVMValueRef build_binary(struct unit *unit, LLVMOpcode opcode, LLVMValueRef left, LLVMValueRef right)
{
    return LLVMBuildBinOp(unit->builder, opcode, left, right, "");
}

LLVMValueRef build_with_constant(struct unit *unit, LLVMOpcode opcode, LLVMValueRef left, int64_t right)
{
    bool neutral = opcode == LLVMMul ? right == 1 : right == 0 && opcode != LLVMAnd;
    return neutral ? left : build_binary(unit, opcode, left, integer(LLVMTypeOf(left), right));
}

LLVMValueRef build_compare(struct unit *unit, LLVMIntPredicate predicate, LLVMValueRef left, LLVMValueRef right)
{
    return LLVMBuildICmp(unit->builder, predicate, left, right, "");
}

LLVMValueRef build_select(struct unit *unit, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no)
{
    return LLVMBuildSelect(unit->builder, condition, yes, no, "");
}

LLVMValueRef build_resize(struct unit *unit, LLVMValueRef value, LLVMTypeRef type)
{
    return LLVMBuildIntCast2(unit->builder, value, type, true, "");
}

LLVMValueRef build_offset(struct unit *unit, LLVMValueRef pointer, LLVMValueRef bytes)
{
    return LLVMBuildGEP2(unit->builder, unit->i8, pointer, &bytes, 1, "");
}

LLVMValueRef build_constant_offset(struct unit *unit, LLVMValueRef pointer, int64_t bytes)
{
    return bytes ? build_offset(unit, pointer, integer(unit->i64, bytes)) : pointer;
}

LLVMValueRef call_intrinsic(struct unit *unit, const char *name, LLVMTypeRef result, ...)
{
    LLVMValueRef arguments[4];
    unsigned count = 0;
    va_list list;
    va_start(list, result);
    while (count < COUNT_OF(arguments) && (arguments[count] = va_arg(list, LLVMValueRef)))
        count++;
    va_end(list);
    return ir_build_intrinsic(unit->builder, LLVMLookupIntrinsicID(name, strlen(name)), result, arguments, count);
}

LLVMValueRef build_function_call(struct unit *unit, LLVMValueRef function, LLVMValueRef *arguments)
{
    LLVMValueRef call = LLVMBuildCall2(unit->builder, LLVMGlobalGetValueType(function), function, arguments,
                                       LLVMCountParams(function), "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

LLVMValueRef build_copy(struct unit *unit, LLVMValueRef instruction, const LLVMValueRef *inputs)
{
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    for (unsigned i = 0; inputs && i < input_count(instruction); i++)
        LLVMSetOperand(copy, i, inputs[i]);
    LLVMInsertIntoBuilder(unit->builder, copy);
    return copy;
}

struct counted_loop begin_loop(struct unit *unit, LLVMValueRef first)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(unit->builder), header = new_block(unit, "loop");
    LLVMBuildBr(unit->builder, header);
    LLVMPositionBuilderAtEnd(unit->builder, header);
    LLVMValueRef counter = LLVMBuildPhi(unit->builder, LLVMTypeOf(first), "");
    LLVMAddIncoming(counter, &first, &before, 1);
    return (struct counted_loop){counter, header};
}

LLVMValueRef end_loop(struct unit *unit, struct counted_loop loop, int64_t step, LLVMValueRef end)
{
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(unit->builder), after = new_block(unit, "after");
    LLVMValueRef next = LLVMBuildNUWAdd(unit->builder, loop.counter, integer(LLVMTypeOf(end), step), "");
    LLVMSetNSW(next, true);
    LLVMAddIncoming(loop.counter, &next, &latch, 1);
    LLVMValueRef branch =
        LLVMBuildCondBr(unit->builder, build_compare(unit, LLVMIntULT, next, end), loop.header, after);
    LLVMPositionBuilderAtEnd(unit->builder, after);
    return branch;
}

void expect_branch(struct unit *unit, LLVMValueRef branch, bool taken)
{
    static const char name[] = "branch_weights";
    enum { OFTEN = 50 };
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(unit->context, name, sizeof name - 1),
                                 LLVMValueAsMetadata(integer(unit->i32, taken ? OFTEN : 1)),
                                 LLVMValueAsMetadata(integer(unit->i32, taken ? 1 : OFTEN))};
    set_metadata(unit, branch, "prof", weights, COUNT_OF(weights));
}

struct choice begin_choice(struct unit *unit, LLVMValueRef condition, bool likely)
{
    LLVMBasicBlockRef first = new_block(unit, "then"), other = new_block(unit, "else");
    LLVMValueRef branch = LLVMBuildCondBr(unit->builder, condition, first, other);
    if (likely)
        expect_branch(unit, branch, true);
    LLVMPositionBuilderAtEnd(unit->builder, first);
    return (struct choice){.other = other};
}

void otherwise(struct unit *unit, struct choice *choice, LLVMValueRef first_value)
{
    choice->first_value = first_value;
    choice->first_end = LLVMGetInsertBlock(unit->builder);
    choice->join = new_block(unit, "join");
    LLVMBuildBr(unit->builder, choice->join);
    LLVMPositionBuilderAtEnd(unit->builder, choice->other);
}

LLVMValueRef end_choice(struct unit *unit, struct choice *choice, LLVMValueRef second_value)
{
    if (!choice->join)
        otherwise(unit, choice, NULL);
    LLVMBasicBlockRef ends[] = {choice->first_end, LLVMGetInsertBlock(unit->builder)};
    LLVMBuildBr(unit->builder, choice->join);
    LLVMPositionBuilderAtEnd(unit->builder, choice->join);
    if (!second_value)
        return NULL;
    LLVMValueRef values[] = {choice->first_value, second_value};
    LLVMValueRef phi = LLVMBuildPhi(unit->builder, LLVMTypeOf(second_value), "");
    LLVMAddIncoming(phi, values, ends, 2);
    return phi;
}
