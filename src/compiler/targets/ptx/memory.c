/* OpenCL's address spaces and memory model, in NVPTX's terms. */
#include "compiler/shim/module.h"
#include "compiler/targets/ptx/steps.h"

#include <string.h>

/* LLVM would move accesses through a `restrict` pointer across the assembly and the locks that guard them. */
static void drop_restrict_if_communicating(struct unit *unit, struct list all)
{
    bool communicates = false;
    FOR_LIST (LLVMValueRef, instruction, all)
        communicates |= may_communicate(instruction);
    FOR_FUNCTIONS (function, unit)
        for (unsigned i = 1; communicates && !LLVMIsDeclaration(function) && i <= LLVMCountParams(function); i++)
            if (!has_attribute(function, i, "readonly"))
                remove_attribute(function, i, "noalias");
}

/* Constant memory is global memory that is read through the non-coherent cache. PTX's own is too small for it. */
void move_address_spaces(struct unit *unit)
{
    static const unsigned spaces[] = {[SPACE_PRIVATE] = PTX_GENERIC,
                                      [SPACE_GLOBAL] = SPACE_GLOBAL,
                                      [SPACE_CONSTANT] = SPACE_GLOBAL,
                                      [SPACE_LOCAL] = SPACE_LOCAL,
                                      [SPACE_GENERIC] = PTX_GENERIC};
    struct list all = all_instructions(unit);
    drop_restrict_if_communicating(unit, all);
    FOR_LIST (LLVMValueRef, load, all)
        if (opcode_of(load) == LLVMLoad && is_plain_access(load) && space_of(address_of(load)) == SPACE_CONSTANT)
            add_tag(unit, load, INVARIANT_TAG);
    module_move_address_spaces(unit->module, spaces, COUNT_OF(spaces));
    unit->kernel = LLVMGetNamedFunction(unit->module, unit->info->name);
}

static bool is_never_written(const struct ptx_unit *ptx, LLVMValueRef object)
{
    const struct unit *unit = &ptx->unit;
    /* An image's description starts with the address of its texels. */
    bool is_texels = opcode_of(object) == LLVMLoad;
    unsigned index = parameter_index(unit, is_texels ? address_of(object) : object);
    if (index == unit->info->argument_count)
        return false;
    const struct argument_info *argument = &unit->info->arguments[index];
    if (argument->may_write || is_texels != (argument->kind == ARGUMENT_IMAGE) || argument->kind == ARGUMENT_VALUE)
        return false;
    return argument->kind != ARGUMENT_GLOBAL || ptx->variant->distinct ||
           has_attribute(unit->kernel, index + 1, "noalias");
}

void tag_invariant_loads(struct ptx_unit *ptx)
{
    struct list all = instructions_of(ptx->unit.kernel);
    FOR_LIST (LLVMValueRef, load, all) {
        if (opcode_of(load) != LLVMLoad || !is_plain_access(load))
            continue;
        LLVMValueRef objects[IR_MAX_OBJECTS];
        unsigned count = ir_underlying_objects(address_of(load), objects), unwritten = 0;
        for (unsigned i = 0; i < count; i++)
            unwritten += is_never_written(ptx, objects[i]);
        if (count && unwritten == count)
            add_tag(&ptx->unit, load, INVARIANT_TAG);
    }
}

/* Those that find no room as variables go to the start of the dynamic memory. */
void place_local_arrays(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    struct list arrays = shared_variables(unit);
    uint64_t static_bytes = 0, dynamic_bytes = 0;
    FOR_LIST (LLVMValueRef, array, arrays) {
        LLVMTypeRef type = LLVMGlobalGetValueType(array);
        /* Neighbouring elements can be moved as one if they are aligned to 16 bytes. */
        uint64_t size = size_of(unit, type), alignment = max_u64(LLVMGetAlignment(array), size < 16 ? 8 : 16);
        LLVMValueRef place;
        if (round_up(static_bytes, alignment) + size <= MOST_STATIC_SHARED_BYTES) {
            static_bytes = round_up(static_bytes, alignment) + size;
            place = new_shared_variable(unit, type, (unsigned)alignment);
        } else {
            LLVMValueRef offset = integer(unit->i64, (int64_t)round_up(dynamic_bytes, alignment));
            dynamic_bytes = round_up(dynamic_bytes, alignment) + size;
            place = LLVMConstGEP2(unit->i8, dynamic_shared_memory(unit), &offset, 1);
        }
        LLVMReplaceAllUsesWith(array, place);
        LLVMDeleteGlobal(array);
    }
    if (dynamic_bytes > INT32_MAX)
        unit_fail(unit, "its local arrays are larger than any GPU's shared memory");
    ptx->code.shared_bytes = (uint32_t)round_up(dynamic_bytes, KERNEL_ALIGNMENT);
}

static unsigned scope_named(const struct unit *unit, const char *name)
{
    return LLVMGetSyncScopeID(unit->context, name, strlen(name));
}

static void build_fence(struct unit *unit, LLVMAtomicOrdering order, unsigned scope)
{
    LLVMBuildFenceSyncScope(unit->builder, order, scope, "");
}

/* LLVM 22 emits every `atomicrmw` as a relaxed one. */
static void surround_with_fences(struct unit *unit, LLVMValueRef update, unsigned scope)
{
    LLVMAtomicOrdering order = LLVMGetOrdering(update);
    if (order == LLVMAtomicOrderingMonotonic)
        return;
    position_before(unit, update);
    if (order == LLVMAtomicOrderingSequentiallyConsistent)
        build_fence(unit, order, scope);
    else if (order != LLVMAtomicOrderingAcquire)
        build_fence(unit, LLVMAtomicOrderingAcquireRelease, scope);
    position_after(unit, update);
    if (order != LLVMAtomicOrderingRelease)
        build_fence(unit, LLVMAtomicOrderingAcquireRelease, scope);
    LLVMSetOrdering(update, LLVMAtomicOrderingMonotonic);
}

/* Only a sum of halves has an instruction; the other updates become a loop that swaps the whole word. Where LLVM 22 can
 * work out which half of the word is meant, that loop keeps computing with the first value that it loaded. */
static void hide_alignment_of_half(struct unit *unit, LLVMValueRef update)
{
    static const char text[] = "mov.b64 $0, $1;", operands[] = "=l,l";
    if (LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(unit->module), LLVMTypeOf(update)) >= 32 ||
        LLVMGetAtomicRMWBinOp(update) == LLVMAtomicRMWBinOpFAdd)
        return;
    LLVMValueRef address = address_of(update);
    LLVMTypeRef pointer = LLVMTypeOf(address), type = LLVMFunctionType(pointer, &pointer, 1, false);
    LLVMValueRef copy = LLVMGetInlineAsm(type, text, strlen(text), operands, strlen(operands), false, false,
                                         LLVMInlineAsmDialectATT, false);
    position_before(unit, update);
    LLVMSetOperand(update, 0, LLVMBuildCall2(unit->builder, type, copy, &address, 1, ""));
}

/* No memory is shared with the host or another device while a kernel runs. */
void finish_atomics(struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, atomic, all) {
        if (!LLVMIsAtomic(atomic))
            continue;
        bool is_local = address_of(atomic) && space_of(address_of(atomic)) == SPACE_LOCAL;
        unsigned scope = scope_named(unit, is_local ? "block" : "device");
        LLVMSetAtomicSyncScopeID(atomic, scope);
        if (opcode_of(atomic) != LLVMAtomicRMW)
            continue;
        hide_alignment_of_half(unit, atomic);
        surround_with_fences(unit, atomic, scope);
    }
}
