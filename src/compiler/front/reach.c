/* See reach.h. */
#include "compiler/front/reach.h"

#include "compiler/builtins/builtins.h"
#include "util/arithmetic.h"

#include <llvm-c/Target.h>

/* More than any device has, and far from overflow. */
#define SIZE_CEILING ((uint64_t)1 << 60)

static void refuse(struct reach *reach, LLVMValueRef global, const char *problem)
{
    struct span name = source_name_of(global);
    bytes_printf(reach->log, "error: %s '%.*s' %s", LLVMIsAFunction(global) ? "function" : "variable", (int)name.size,
                 name.data, problem);
    if (LLVMIsDeclaration(global) && starts_with(symbol_of(global), "_Z"))
        bytes_printf(reach->log, " (%s)", symbol_of(global));
    bytes_printf(reach->log, "\n");
    reach->failed = true;
}

static void add_operands(struct reach *reach, LLVMValueRef user, struct needs *needs)
{
    for (int i = 0, count = LLVMGetNumOperands(user); i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(user, i);
        if (!LLVMIsAConstant(operand) || LLVMIsAConstantInt(operand) || LLVMIsAConstantFP(operand))
            continue;
        const struct needs *inner = reach_needs(reach, operand);
        if (!inner->complete) {
            if (LLVMIsAFunction(operand))
                refuse(reach, operand, "is recursive, which OpenCL does not allow");
            continue;
        }
        FOR_LIST (LLVMValueRef, array, inner->local_arrays.values)
            value_set_add(&needs->local_arrays, array);
        needs->private_bytes = max_u64(needs->private_bytes, inner->private_bytes);
        needs->uses_printf |= inner->uses_printf;
        needs->uses_sub_groups |= inner->uses_sub_groups;
    }
}

static uint64_t private_bytes_of(struct reach *reach, LLVMValueRef function, LLVMValueRef variable)
{
    LLVMTypeRef type = LLVMGetAllocatedType(variable);
    LLVMValueRef count = LLVMGetOperand(variable, 0);
    if (!LLVMIsAConstantInt(count)) {
        refuse(reach, function, "has an array of variable length, which OpenCL does not allow");
        return 0;
    }
    uint64_t elements = LLVMConstIntGetZExtValue(count), size;
    if (elements == 1 && LLVMGetTypeKind(type) != LLVMArrayTypeKind && LLVMGetTypeKind(type) != LLVMStructTypeKind)
        return 0;
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    bool overflows = __builtin_mul_overflow(elements, LLVMABISizeOfType(layout, type), &size);
    return overflows ? SIZE_CEILING : min_u64(size, SIZE_CEILING);
}

static void add_body(struct reach *reach, LLVMValueRef function, struct needs *needs)
{
    uint64_t own_bytes = 0;
    FOR_BLOCKS (block, function) {
        FOR_INSTRUCTIONS (step, block) {
            LLVMValueRef callee = LLVMIsACallInst(step) || LLVMIsACallBrInst(step) ? LLVMGetCalledValue(step) : NULL;
            if (callee && LLVMIsAInlineAsm(callee) && LLVMIsACallInst(step) && reach->allows_assembly)
                callee = NULL;
            if (callee && LLVMIsAInlineAsm(callee))
                refuse(reach, function, "has inline assembly, which this device cannot run");
            else if (callee && !LLVMIsAFunction(callee))
                refuse(reach, function, "calls through a pointer, which OpenCL does not allow");
            else if (callee && LLVMGetCalledFunctionType(step) != LLVMGlobalGetValueType(callee))
                refuse(reach, callee, "is called with other types than it has");
            else if (LLVMIsAAllocaInst(step))
                own_bytes = min_u64(own_bytes + private_bytes_of(reach, function, step), SIZE_CEILING);
            add_operands(reach, step, needs);
        }
    }
    needs->private_bytes = min_u64(needs->private_bytes + own_bytes, SIZE_CEILING);
}

static void add_declaration(struct reach *reach, LLVMValueRef global, struct needs *needs)
{
    const char *symbol = symbol_of(global);
    if (!LLVMIsAFunction(global) || !(LLVMGetIntrinsicID(global) || builtins_define(symbol)))
        refuse(reach, global, "is used but never defined");
    needs->uses_printf = span_equal(source_name_of(global), string_span("printf"));
    needs->uses_sub_groups = strstr(symbol, "sub_group") != NULL;
}

const struct needs *reach_needs(struct reach *reach, LLVMValueRef value)
{
    struct needs *needs = map_get(&reach->needs, value);
    if (needs)
        return needs;
    needs = NEW(struct needs, 1);
    map_set(&reach->needs, value, needs);

    if (LLVMIsAGlobalValue(value) && LLVMIsDeclaration(value))
        add_declaration(reach, value, needs);
    else if (LLVMIsAFunction(value))
        add_body(reach, value, needs);
    else if (LLVMIsAGlobalVariable(value) && space_of(value) == SPACE_LOCAL)
        value_set_add(&needs->local_arrays, value);
    else if (LLVMIsABlockAddress(value))
        refuse(reach, LLVMGetBlockAddressFunction(value), "takes the address of a label, which is not supported");
    else
        add_operands(reach, value, needs);
    needs->complete = true;
    return needs;
}
