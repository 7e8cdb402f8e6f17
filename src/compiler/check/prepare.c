/* The steps before inlining: they keep what the checks will need, and what inlining would lose. */
#include "compiler/check/parts.h"
#include "compiler/front/passes.h"
#include "compiler/lower/lower.h"

/* A call of a barrier, whose first argument is its flags. */
#define TAG_FLAGS "weft.flags"

enum { LOCAL_MEM_FENCE = 1 };

static bool calls_builtin(LLVMValueRef call, const char *name)
{
    LLVMValueRef callee = callee_of(call);
    return callee && LLVMIsDeclaration(callee) && span_equal(source_name_of(callee), string_span(name));
}

/* Whether this picks an element or a member of what its pointer points to, as `a[i]` and `s.m` do. */
static bool selects_part(LLVMValueRef value)
{
    return opcode_of(value) == LLVMGetElementPtr && input_count(value) == 3 && LLVMIsNull(LLVMGetOperand(value, 1));
}

static bool is_whole_variable(LLVMValueRef pointer, LLVMTypeRef type)
{
    return (opcode_of(pointer) == LLVMAlloca && LLVMGetAllocatedType(pointer) == type) ||
           (LLVMIsAGlobalVariable(pointer) && LLVMGlobalGetValueType(pointer) == type);
}

/* Here a pointer that the source keeps is still in memory, so these are the subscripts of one expression. A pointer
 * such as `&tile[0][0]` may go on to reach the whole array. One element often stands for any number of them. */
static void mark_subscripts(struct unit *unit, LLVMValueRef address)
{
    for (; selects_part(address); address = LLVMGetOperand(address, 0)) {
        LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
        if (LLVMGetTypeKind(type) != LLVMArrayTypeKind || LLVMGetArrayLength2(type) <= 1 ||
            is_whole_variable(LLVMGetOperand(address, 0), type))
            continue;
        int64_t index = 0;
        if (!constant_of(LLVMGetOperand(address, 2), &index) || (uint64_t)index >= LLVMGetArrayLength2(type))
            add_tag(unit, address, TAG_SUBSCRIPT);
    }
}

void mark_source(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit) {
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, instruction, all) {
            if (address_of(instruction))
                mark_subscripts(unit, address_of(instruction));
            else if (calls_builtin(instruction, "barrier") || calls_builtin(instruction, "work_group_barrier"))
                add_tag(unit, instruction, TAG_FLAGS);
            else if (calls_builtin(instruction, "async_work_group_copy") ||
                     calls_builtin(instruction, "async_work_group_strided_copy"))
                add_tag(unit, instruction, TAG_COPY);
        }
    }
}

static void mark_copy(struct unit *unit, LLVMValueRef function)
{
    struct list all = instructions_of(function);
    FOR_LIST (LLVMValueRef, instruction, all) {
        if (callee_of(instruction))
            mark_copy(unit, callee_of(instruction));
        if (callee_of(instruction) || address_of(instruction))
            add_tag(unit, instruction, TAG_COPY);
    }
}

/* Weft's barriers order all memory, so the built-ins drop the flags. Other devices need them. */
static void pass_on_flags(struct unit *unit, LLVMValueRef call)
{
    int64_t flags = 0;
    if (!constant_of(LLVMGetOperand(call, 0), &flags) || flags & LOCAL_MEM_FENCE)
        return;
    position_before(unit, call);
    CALL_HOOK(unit, omit_fence, build_linear_id(unit));
}

void prepare_checks(struct unit *unit)
{
    struct list buffers = primitive_calls(unit, PRIMITIVE_PRINTF_BUFFER);
    FOR_LIST (LLVMValueRef, call, buffers) {
        position_before(unit, call);
        replace_instruction(call,
                            build_context_load(unit, LLVMTypeOf(call), offsetof(struct check_context, printf_buffer)));
    }
    struct list functions = work_item_functions(unit);
    FOR_LIST (LLVMValueRef, function, functions) {
        remove_attribute(function, LLVMAttributeFunctionIndex, "noinline");
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, call, all) {
            if (has_tag(unit, call, TAG_FLAGS))
                pass_on_flags(unit, call);
            else if (callee_of(call) && has_tag(unit, call, TAG_COPY))
                mark_copy(unit, callee_of(call));
        }
    }
    /* The inliner would fold a read outside a constant. check_accesses undoes this. */
    FOR_GLOBALS (global, unit->module)
        LLVMSetGlobalConstant(global, false);
}
