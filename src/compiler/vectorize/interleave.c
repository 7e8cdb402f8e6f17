/* See interleave.h. */
#include "compiler/vectorize/interleave.h"

static bool note_access(const struct unit *unit, struct array *array, LLVMValueRef access, LLVMValueRef pointer)
{
    LLVMTypeRef type = scalar_type(accessed_type(access));
    uint64_t size = LLVMStoreSizeOfType(unit->layout, type);
    bool escapes = opcode_of(access) == LLVMStore && LLVMGetOperand(access, 0) == pointer;
    if (escapes || is_aggregate(type) || size > 8 || !is_power_of_two(size) || LLVMGetAlignment(access) < size ||
        (is_vector(accessed_type(access)) && integer_bits(type) == 1))
        return false;
    array->granule = max_u64(array->granule, size);
    list_add(&array->accesses, access);
    return true;
}

static bool only_takes_pointers_of(const struct array *array, LLVMValueRef user)
{
    LLVMOpcode opcode = opcode_of(user);
    unsigned end = opcode == LLVMGetElementPtr ? 1 : input_count(user);
    for (unsigned i = opcode == LLVMSelect; i < end; i++)
        if (!map_get(&array->offsets, LLVMGetOperand(user, i)))
            return false;
    return true;
}

static bool note_user(const struct unit *unit, struct array *array, LLVMValueRef user, LLVMValueRef pointer)
{
    LLVMOpcode opcode = opcode_of(user);
    struct ir_offset offset;
    if (opcode == LLVMLoad || opcode == LLVMStore)
        return note_access(unit, array, user, pointer);
    if (opcode == LLVMICmp) {
        list_add_once(&array->comparisons, user);
        return true;
    }
    if (opcode != LLVMPHI && opcode != LLVMSelect && opcode != LLVMAddrSpaceCast &&
        !(opcode == LLVMGetElementPtr && ir_describe_offset(user, &offset)))
        return false;
    if (!map_get(&array->offsets, user))
        list_add(&array->pointers, user);
    map_set(&array->offsets, user, array);
    return true;
}

bool trace_array(const struct unit *unit, struct array *array)
{
    list_add(&array->pointers, array->alloca);
    map_set(&array->offsets, array->alloca, array);
    FOR_LIST (LLVMValueRef, pointer, array->pointers) {
        struct list users = users_of(pointer);
        FOR_LIST (LLVMValueRef, user, users)
            if (!note_user(unit, array, user, pointer))
                return false;
    }
    FOR_LIST (LLVMValueRef, pointer, array->pointers)
        if (pointer != array->alloca && !only_takes_pointers_of(array, pointer))
            return false;
    FOR_LIST (LLVMValueRef, comparison, array->comparisons)
        if (!only_takes_pointers_of(array, comparison))
            return false;
    return array->granule && LLVMGetAlignment(array->alloca) >= array->granule;
}

static LLVMValueRef offset_of(struct unit *unit, struct array *array, LLVMValueRef pointer)
{
    LLVMValueRef offset = map_get(&array->offsets, pointer);
    if (offset != (void *)array)
        return offset;
    if (opcode_of(pointer) == LLVMSelect) {
        LLVMValueRef yes = offset_of(unit, array, LLVMGetOperand(pointer, 1));
        LLVMValueRef no = offset_of(unit, array, LLVMGetOperand(pointer, 2));
        position_before(unit, pointer);
        offset = build_select(unit, LLVMGetOperand(pointer, 0), yes, no);
    } else {
        offset = offset_of(unit, array, LLVMGetOperand(pointer, 0));
    }
    struct ir_offset step;
    if (opcode_of(pointer) == LLVMGetElementPtr && ir_describe_offset(pointer, &step)) {
        position_before(unit, pointer);
        offset = build_with_constant(unit, LLVMAdd, offset, step.constant);
        for (unsigned i = 0; i < step.count; i++) {
            LLVMValueRef index = build_resize(unit, step.terms[i].index, unit->i64);
            offset =
                build_binary(unit, LLVMAdd, offset, build_with_constant(unit, LLVMMul, index, step.terms[i].scale));
        }
    }
    map_set(&array->offsets, pointer, offset);
    return offset;
}

static void compute_offsets(struct unit *unit, struct array *array)
{
    map_set(&array->offsets, array->alloca, integer(unit->i64, 0));
    FOR_LIST (LLVMValueRef, phi, array->pointers)
        if (opcode_of(phi) == LLVMPHI) {
            position_before(unit, phi);
            map_set(&array->offsets, phi, LLVMBuildPhi(unit->builder, unit->i64, ""));
        }
    FOR_LIST (LLVMValueRef, phi, array->pointers)
        for (unsigned i = 0; opcode_of(phi) == LLVMPHI && i < LLVMCountIncoming(phi); i++) {
            LLVMValueRef offset = offset_of(unit, array, LLVMGetIncomingValue(phi, i));
            LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
            LLVMAddIncoming(map_get(&array->offsets, phi), &offset, &from, 1);
        }
    /* The bias keeps a pointer that has walked below the array's start lower than the rest. */
    FOR_LIST (LLVMValueRef, comparison, array->comparisons)
        for (unsigned i = 0; i < 2; i++) {
            LLVMValueRef offset = offset_of(unit, array, LLVMGetOperand(comparison, i));
            position_before(unit, comparison);
            LLVMSetOperand(comparison, i, build_with_constant(unit, LLVMAdd, offset, INT32_MAX));
        }
}

static LLVMValueRef interleaved_address(struct unit *unit, struct interleaving layout, LLVMValueRef offset,
                                        uint64_t size)
{
    LLVMValueRef within = size < layout.granule
                              ? build_with_constant(unit, LLVMAnd, offset, (int64_t)layout.granule - 1)
                              : integer(unit->i64, 0);
    LLVMValueRef row =
        build_with_constant(unit, LLVMMul, build_binary(unit, LLVMSub, offset, within), (int64_t)layout.lanes);
    return build_offset(unit, layout.start, build_binary(unit, LLVMAdd, row, within));
}

static void interleave_access(struct unit *unit, struct interleaving layout, LLVMValueRef access, LLVMValueRef offset)
{
    LLVMTypeRef type = accessed_type(access), element = scalar_type(type);
    uint64_t size = LLVMStoreSizeOfType(unit->layout, element);
    position_before(unit, access);
    if (!is_vector(type)) {
        set_address(access, interleaved_address(unit, layout, offset, size));
        LLVMSetAlignment(access, (unsigned)size);
        LLVMSetVolatile(access, false);
        return;
    }
    LLVMValueRef loaded = LLVMGetPoison(type);
    for (unsigned i = 0; i < LLVMGetVectorSize(type); i++) {
        LLVMValueRef index = integer(unit->i32, i);
        LLVMValueRef address =
            interleaved_address(unit, layout, build_with_constant(unit, LLVMAdd, offset, (int64_t)(i * size)), size);
        if (opcode_of(access) == LLVMLoad)
            loaded = LLVMBuildInsertElement(unit->builder, loaded, LLVMBuildLoad2(unit->builder, element, address, ""),
                                            index, "");
        else
            LLVMBuildStore(unit->builder, LLVMBuildExtractElement(unit->builder, LLVMGetOperand(access, 0), index, ""),
                           address);
    }
    if (opcode_of(access) == LLVMLoad)
        LLVMReplaceAllUsesWith(access, loaded);
    LLVMInstructionEraseFromParent(access);
}

void interleave_array(struct unit *unit, struct array *array, struct interleaving layout)
{
    compute_offsets(unit, array);
    FOR_LIST (LLVMValueRef, access, array->accesses)
        offset_of(unit, array, address_of(access));
    FOR_LIST (LLVMValueRef, access, array->accesses)
        interleave_access(unit, layout, access, offset_of(unit, array, address_of(access)));
}
