/* Null pointers to local memory. OpenCL converts null to null, whereas the hardware adds an offset to any address, and
 * before sm_90 it has a variable at address 0. */
#include "compiler/targets/ptx/steps.h"

static bool is_cast_of_null(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == LLVMAddrSpaceCast &&
           (LLVMIsNull(LLVMGetOperand(value, 0)) || is_cast_of_null(LLVMGetOperand(value, 0)));
}

static bool points_into_variable(LLVMValueRef pointer)
{
    LLVMValueRef objects[IR_MAX_OBJECTS];
    unsigned count = ir_underlying_objects(pointer, objects), variables = 0;
    for (unsigned i = 0; i < count; i++)
        variables += LLVMIsAGlobalVariable(objects[i]) != NULL;
    return count && variables == count;
}

/* The choice is made between integers, or code generation would infer the address space through it. */
static void guard_cast(struct unit *unit, LLVMValueRef cast)
{
    LLVMValueRef pointer = LLVMGetOperand(cast, 0);
    if ((space_of(pointer) != SPACE_LOCAL && space_of(cast) != SPACE_LOCAL) || points_into_variable(pointer))
        return;
    position_before(unit, cast);
    LLVMValueRef address = LLVMBuildPtrToInt(unit->builder, build_copy(unit, cast, NULL), unit->i64, "");
    address = build_select(unit, LLVMBuildIsNull(unit->builder, pointer, ""), integer(unit->i64, 0), address);
    replace_instruction(cast, LLVMBuildIntToPtr(unit->builder, address, LLVMTypeOf(cast), ""));
}

static bool compares_local_pointers(const struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, comparison, all) {
        LLVMValueRef right = opcode_of(comparison) == LLVMICmp ? LLVMGetOperand(comparison, 1) : NULL;
        if (right && is_pointer(LLVMTypeOf(right)) && space_of(right) == SPACE_LOCAL &&
            !(points_into_variable(right) && points_into_variable(LLVMGetOperand(comparison, 0))))
            return true;
    }
    return false;
}

/* The assembler chooses which variable comes first, so each gets unused bytes in front. */
static void vacate_address_zero(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    struct list variables = shared_variables(unit);
    FOR_LIST (LLVMValueRef, variable, variables) {
        unsigned padding = LLVMGetAlignment(variable);
        LLVMTypeRef type = LLVMGlobalGetValueType(variable);
        LLVMValueRef padded, offset = integer(unit->i64, padding);
        if (LLVMIsDeclaration(variable)) {
            padded = LLVMAddGlobalInAddressSpace(unit->module, type, "", SPACE_LOCAL);
            LLVMSetAlignment(padded, padding);
            ptx->code.shared_bytes += padding;
        } else {
            padded = new_shared_variable(unit, LLVMArrayType2(unit->i8, padding + size_of(unit, type)), padding);
        }
        LLVMReplaceAllUsesWith(variable, LLVMConstGEP2(unit->i8, padded, &offset, 1));
        LLVMDeleteGlobal(variable);
    }
}

void keep_nulls_null(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, instruction, all) {
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, i);
            if (is_cast_of_null(operand))
                LLVMSetOperand(instruction, i, LLVMConstNull(LLVMTypeOf(operand)));
        }
        if (opcode_of(instruction) == LLVMAddrSpaceCast)
            guard_cast(unit, instruction);
    }
    if (compares_local_pointers(unit))
        vacate_address_zero(ptx);
}
