/* Generated code has no writable data: the program's variables become offsets from __weft_program_variables(), and
 * a hidden kernel gives them their first values. */
#include "compiler/front/passes.h"
#include "formats/kernel_abi.h"

#include <llvm-c/Target.h>

struct gathering {
    LLVMModuleRef module;
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    LLVMBuilderRef builder;
};

static bool is_movable(LLVMValueRef value)
{
    return LLVMIsAGlobalVariable(value) && !LLVMIsDeclaration(value) && space_of(value) != SPACE_LOCAL;
}

/* An address in the block is known only at run time, so a constant that holds one must move too. So must a constant
 * whose address a variable holds, since each kernel's code has a copy of its own. */
static void find_variables(LLVMModuleRef module, struct list *variables)
{
    struct value_set tied = {0};
    FOR_GLOBALS (global, module)
        if (is_movable(global) && !LLVMIsGlobalConstant(global))
            value_set_add(&tied, global);
    FOR_LIST (LLVMValueRef, value, tied.values) {
        if (LLVMIsAGlobalValue(value) && !is_movable(value))
            continue;
        if (LLVMIsAGlobalValue(value))
            list_add(variables, value);
        for (int j = 0; j < LLVMGetNumOperands(value); j++)
            if (LLVMIsAGlobalValue(LLVMGetOperand(value, j)) || LLVMGetNumOperands(LLVMGetOperand(value, j)))
                value_set_add(&tied, LLVMGetOperand(value, j));
        FOR_USES (use, value)
            if (LLVMIsAConstant(LLVMGetUser(use)))
                value_set_add(&tied, LLVMGetUser(use));
    }
}

static bool holds_address(LLVMValueRef constant)
{
    if (LLVMIsAGlobalValue(constant))
        return true;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (holds_address(LLVMGetOperand(constant, i)))
            return true;
    return false;
}

static LLVMValueRef add_offset(const struct gathering *gathering, LLVMValueRef base, uint64_t offset)
{
    LLVMValueRef index = LLVMConstInt(LLVMInt64TypeInContext(gathering->context), offset, false);
    return LLVMBuildInBoundsGEP2(gathering->builder, LLVMInt8TypeInContext(gathering->context), base, &index, 1, "");
}

static void write_value(const struct gathering *gathering, LLVMValueRef variable, uint64_t offset, LLVMValueRef value)
{
    if (LLVMIsNull(value) || LLVMIsUndef(value))
        return;
    LLVMTypeRef type = LLVMTypeOf(value);
    bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    if (!is_struct && LLVMGetTypeKind(type) != LLVMArrayTypeKind) {
        LLVMSetAlignment(LLVMBuildStore(gathering->builder, value, add_offset(gathering, variable, offset)), 1);
    } else if (holds_address(value)) {
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(value); i++) {
            uint64_t inner = is_struct ? LLVMOffsetOfElement(gathering->layout, type, i)
                                       : i * LLVMABISizeOfType(gathering->layout, LLVMGetElementType(type));
            write_value(gathering, variable, offset + inner, LLVMGetOperand(value, i));
        }
    } else {
        LLVMValueRef copy = LLVMAddGlobalInAddressSpace(gathering->module, type, "first.value", SPACE_CONSTANT);
        LLVMSetInitializer(copy, value);
        LLVMSetGlobalConstant(copy, true);
        LLVMSetLinkage(copy, LLVMPrivateLinkage);
        uint64_t size = LLVMABISizeOfType(gathering->layout, type);
        LLVMBuildMemCpy(gathering->builder, add_offset(gathering, variable, offset), 1, copy, 1,
                        LLVMConstInt(LLVMInt64TypeInContext(gathering->context), size, false));
    }
}

static void add_initializer(const struct gathering *gathering, const struct list *variables)
{
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(gathering->context), NULL, 0, false);
    LLVMValueRef kernel = LLVMAddFunction(gathering->module, INITIALIZER_NAME, type);
    LLVMSetFunctionCallConv(kernel, LLVMSPIRKERNELCallConv);
    LLVMPositionBuilderAtEnd(gathering->builder, LLVMAppendBasicBlockInContext(gathering->context, kernel, ""));
    FOR_LIST (LLVMValueRef, variable, *variables) {
        write_value(gathering, variable, 0, LLVMGetInitializer(variable));
        LLVMSetInitializer(variable, NULL);
    }
    LLVMBuildRetVoid(gathering->builder);
}

static LLVMValueRef call_for_block(const struct gathering *gathering)
{
    static const char name[] = "__weft_program_variables";
    LLVMTypeRef type = LLVMFunctionType(LLVMPointerTypeInContext(gathering->context, SPACE_GLOBAL), NULL, 0, false);
    LLVMValueRef function = LLVMGetNamedFunction(gathering->module, name);
    if (!function) {
        function = LLVMAddFunction(gathering->module, name, type);
        LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
        add_attribute(function, LLVMAttributeFunctionIndex, "memory", 0);
        add_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);
        add_attribute(function, LLVMAttributeFunctionIndex, "willreturn", 0);
    }
    LLVMValueRef call = LLVMBuildCall2(gathering->builder, type, function, NULL, 0, "");
    LLVMSetInstructionCallConv(call, LLVMSPIRFUNCCallConv);
    return call;
}

/* Computes the address once in each function that uses the variable, after the function's private variables. */
static void replace_variable(const struct gathering *gathering, LLVMValueRef variable, uint64_t offset)
{
    ir_expand_constant_users(variable);
    struct list users = users_of(variable);
    LLVMValueRef function = NULL, address = NULL;
    FOR_LIST (LLVMValueRef, user, users) {
        if (!LLVMIsAInstruction(user))
            continue;
        if (function != LLVMGetBasicBlockParent(LLVMGetInstructionParent(user))) {
            function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(user));
            LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
            while (LLVMIsAAllocaInst(first))
                first = LLVMGetNextInstruction(first);
            LLVMPositionBuilderBefore(gathering->builder, first);
            address = add_offset(gathering, call_for_block(gathering), offset);
            address = LLVMBuildPointerCast(gathering->builder, address, LLVMTypeOf(variable), "");
        }
        for (int j = 0; j < LLVMGetNumOperands(user); j++)
            if (LLVMGetOperand(user, j) == variable)
                LLVMSetOperand(user, j, address);
    }
    /* What is left are constants that nothing uses. */
    LLVMReplaceAllUsesWith(variable, LLVMGetPoison(LLVMTypeOf(variable)));
    LLVMDeleteGlobal(variable);
}

static bool place_variables(const struct gathering *gathering, const struct list *variables, uint64_t *size,
                            struct bytes *log)
{
    FOR_LIST (LLVMValueRef, variable, *variables) {
        LLVMTypeRef type = LLVMGlobalGetValueType(variable);
        uint64_t alignment = max_u64(LLVMGetAlignment(variable), LLVMABIAlignmentOfType(gathering->layout, type));
        uint64_t offset = round_up(*size, alignment);
        *size = offset + max_u64(LLVMABISizeOfType(gathering->layout, type), 1);
        if (alignment > KERNEL_ALIGNMENT || *size >> VARIABLE_SIZE_BITS) {
            struct span name = source_name_of(variable);
            bytes_printf(log, "error: variable '%.*s' is too large, or aligned to more than %d bytes\n", (int)name.size,
                         name.data, KERNEL_ALIGNMENT);
            return false;
        }
        replace_variable(gathering, variable, offset);
    }
    return true;
}

bool gather_variables(LLVMModuleRef module, uint64_t *size, struct bytes *log)
{
    struct list variables = {0};
    find_variables(module, &variables);
    if (!variables.count)
        return true;

    LLVMContextRef context = LLVMGetModuleContext(module);
    struct gathering gathering = {module, context, LLVMGetModuleDataLayout(module),
                                  LLVMCreateBuilderInContext(context)};
    add_initializer(&gathering, &variables);
    bool placed = place_variables(&gathering, &variables, size, log);
    LLVMDisposeBuilder(gathering.builder);
    return placed;
}
