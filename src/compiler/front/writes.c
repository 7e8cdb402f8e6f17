/* Follows a pointer parameter through address arithmetic, variables and calls, to see whether it is only read. */
#include "compiler/front/passes.h"
#include "util/arithmetic.h"

enum { ANY_POSITION = -1 };

/* The undefined functions that only read through an argument, by the start of their names. */
static const struct {
    const char *name;
    int position;
} readers[] = {
    {"vload", 1},         {"prefetch", 0},
    {"atomic_load", 0},   {"intel_sub_group_block_read", 0},
    {"llvm.memcpy", 1},   {"async_work_group_copy", 1},
    {"llvm.memmove", 1},  {"async_work_group_strided_copy", 1},
    {"llvm.prefetch", 0}, {"printf", ANY_POSITION},
};

static bool only_reads(LLVMValueRef function, int position)
{
    const char *name = LLVMGetIntrinsicID(function) ? symbol_of(function) : source_name_of(function).data;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (starts_with(name, readers[i].name))
            return readers[i].position == position || readers[i].position == ANY_POSITION;
    return false;
}

/* Each of these adds the values that may hold the pointer to `derived`, and returns false if it loses track. */

static bool follow_call(struct value_set *derived, LLVMValueRef call, LLVMValueRef pointer)
{
    LLVMValueRef callee = LLVMGetCalledValue(call);
    if (!LLVMIsAFunction(callee))
        return false;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        if (LLVMGetOperand(call, i) != pointer)
            continue;
        if (LLVMIsDeclaration(callee) ? !only_reads(callee, (int)i) : i >= LLVMCountParams(callee))
            return false;
        if (!LLVMIsDeclaration(callee))
            value_set_add(derived, LLVMGetParam(callee, i));
    }
    return true;
}

/* A function stands for all that it returns. */
static bool follow_return(struct value_set *derived, LLVMValueRef function)
{
    if (!value_set_add(derived, function))
        return true;
    FOR_USES (use, function) {
        if (!LLVMIsACallInst(LLVMGetUser(use)))
            return false;
        value_set_add(derived, LLVMGetUser(use));
    }
    return true;
}

/* In unoptimised code every variable is in memory. It stands for all that is loaded from it. */
static bool follow_variable(struct value_set *derived, LLVMValueRef variable)
{
    if (!LLVMIsAAllocaInst(variable))
        return false;
    if (!value_set_add(derived, variable))
        return true;
    FOR_USES (use, variable) {
        LLVMValueRef user = LLVMGetUser(use);
        bool is_store = LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != variable;
        bool is_marker =
            LLVMIsAIntrinsicInst(user) && starts_with(symbol_of(LLVMGetCalledValue(user)), "llvm.lifetime");
        if (LLVMIsALoadInst(user))
            value_set_add(derived, user);
        else if (!is_store && !is_marker)
            return false;
    }
    return true;
}

static bool follow_use(struct value_set *derived, LLVMValueRef user, LLVMValueRef pointer)
{
    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMLoad:
    case LLVMICmp:
        return true;
    case LLVMGetElementPtr:
    case LLVMBitCast:
    case LLVMAddrSpaceCast:
    case LLVMPHI:
    case LLVMSelect:
    case LLVMFreeze:
        value_set_add(derived, user);
        return true;
    case LLVMStore:
        return LLVMGetOperand(user, 1) != pointer && follow_variable(derived, LLVMGetOperand(user, 1));
    case LLVMCall:
        return follow_call(derived, user, pointer);
    case LLVMRet:
        return follow_return(derived, LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)));
    default:
        return false;
    }
}

bool may_write_through(LLVMValueRef parameter)
{
    struct value_set derived = {0};
    value_set_add(&derived, parameter);
    FOR_LIST (LLVMValueRef, pointer, derived.values) {
        if (LLVMIsAAllocaInst(pointer) || LLVMIsAFunction(pointer))
            continue;
        FOR_USES (use, pointer)
            if (!follow_use(&derived, LLVMGetUser(use), pointer))
                return true;
    }
    return false;
}
