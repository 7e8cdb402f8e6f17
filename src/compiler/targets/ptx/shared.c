/* What the steps of steps.h share. */
#include "compiler/shim/control.h"
#include "compiler/targets/ptx/steps.h"

#define DYNAMIC_SHARED_NAME "weft.dynamic_shared"

unsigned parameter_index(const struct unit *unit, LLVMValueRef value)
{
    unsigned index = 0;
    while (index < unit->info->argument_count && LLVMGetParam(unit->kernel, index) != value)
        index++;
    return index;
}

bool is_inline_assembly(LLVMValueRef instruction)
{
    return opcode_of(instruction) == LLVMCall && LLVMIsAInlineAsm(LLVMGetCalledValue(instruction));
}

bool may_communicate(LLVMValueRef instruction)
{
    return (address_of(instruction) && !is_plain_access(instruction)) || opcode_of(instruction) == LLVMFence ||
           (is_inline_assembly(instruction) && ir_has_side_effects(instruction));
}

struct list shared_variables(const struct unit *unit)
{
    struct list variables = {0};
    FOR_GLOBALS (variable, unit->module)
        if (space_of(variable) == SPACE_LOCAL && LLVMGetFirstUse(variable))
            list_add(&variables, variable);
    return variables;
}

LLVMValueRef new_shared_variable(struct unit *unit, LLVMTypeRef type, unsigned alignment)
{
    LLVMValueRef variable = LLVMAddGlobalInAddressSpace(unit->module, type, "", SPACE_LOCAL);
    LLVMSetInitializer(variable, LLVMGetUndef(type));
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetAlignment(variable, alignment);
    return variable;
}

LLVMValueRef dynamic_shared_memory(struct unit *unit)
{
    LLVMValueRef memory = LLVMGetNamedGlobal(unit->module, DYNAMIC_SHARED_NAME);
    if (!memory) {
        memory =
            LLVMAddGlobalInAddressSpace(unit->module, LLVMArrayType2(unit->i8, 0), DYNAMIC_SHARED_NAME, SPACE_LOCAL);
        LLVMSetAlignment(memory, KERNEL_ALIGNMENT);
    }
    return memory;
}

bool loads_parameter(LLVMValueRef load)
{
    LLVMValueRef objects[IR_MAX_OBJECTS];
    return opcode_of(load) == LLVMLoad && ir_underlying_objects(address_of(load), objects) == 1 &&
           LLVMIsAArgument(objects[0]);
}

struct block **find_post_dominators(const struct flow *flow)
{
    LLVMBasicBlockRef *blocks = NEW(LLVMBasicBlockRef, flow->count), *found = NEW(LLVMBasicBlockRef, flow->count);
    struct block **results = NEW(struct block *, flow->count);
    for (unsigned i = 0; i < flow->count; i++)
        blocks[i] = flow->blocks[i].ir;
    control_find_post_dominators(blocks, flow->count, found);
    for (unsigned i = 0; i < flow->count; i++)
        results[i] = found[i] ? flow_block(flow, found[i]) : NULL;
    return results;
}

bool is_sure_to_reach(struct block **post_dominators, const struct block *from, const struct block *to)
{
    while (from && from->index < to->index)
        from = post_dominators[from->index];
    return from == to;
}
