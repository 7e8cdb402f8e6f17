/* Finds what the device wants to know about a kernel in order to choose its groups and its later versions. */
#include "compiler/targets/ptx/steps.h"

static bool depends_on_groups(LLVMValueRef instruction)
{
    switch (primitive_of(instruction)) {
    case PRIMITIVE_GROUP_ID:
    case PRIMITIVE_GROUP_COUNT:
    case PRIMITIVE_LOCAL_ID:
    case PRIMITIVE_LOCAL_SIZE:
    case PRIMITIVE_ENQUEUED_LOCAL_SIZE:
    case PRIMITIVE_BARRIER:
        return true;
    default:
        return is_inline_assembly(instruction) ||
               (address_of(instruction) && space_of(address_of(instruction)) == SPACE_LOCAL);
    }
}

/* Whether the value reaches an address, a comparison or a divisor, by way of integers and calls. */
static bool is_decisive(LLVMValueRef parameter)
{
    struct list values = {0};
    struct map seen = {0};
    list_add(&values, parameter);
    FOR_LIST (LLVMValueRef, value, values)
        FOR_USES (use, value) {
            LLVMValueRef user = LLVMGetUser(use), callee = callee_of(user);
            LLVMOpcode opcode = opcode_of(user);
            if (opcode == LLVMGetElementPtr || opcode == LLVMICmp || opcode == LLVMSwitch ||
                (is_division(user) && LLVMGetOperand(user, 1) == value))
                return true;
            for (unsigned i = 0; callee && !LLVMIsDeclaration(callee) && i < input_count(user); i++)
                if (LLVMGetOperand(user, i) == value)
                    list_add_once(&values, LLVMGetParam(callee, i));
            if (integer_bits(LLVMTypeOf(user)) && !map_get(&seen, user)) {
                map_set(&seen, user, user);
                list_add(&values, user);
            }
        }
    return false;
}

void survey_ptx_kernel(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    run_passes(unit, NULL, "function(sroa)");
    struct list all = all_instructions(unit);
    ptx->code.ignores_groups = !unit->info->sub_group_size && !unit->info->local_bytes;
    FOR_LIST (LLVMValueRef, instruction, all)
        ptx->code.ignores_groups &= !depends_on_groups(instruction);

    for (unsigned i = 0; i < min_u64(unit->info->argument_count, 64); i++) {
        LLVMValueRef parameter = LLVMGetParam(unit->kernel, i);
        bool is_integer = integer_bits(LLVMTypeOf(parameter)) && !is_vector(LLVMTypeOf(parameter));
        if (unit->info->arguments[i].kind == ARGUMENT_SAMPLER || (is_integer && is_decisive(parameter)))
            ptx->code.decisive_arguments |= (uint64_t)1 << i;
    }
}
