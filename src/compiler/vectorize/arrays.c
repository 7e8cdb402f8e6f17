/* Gives local and private arrays their place in the arena. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

bool is_in_arena(LLVMValueRef pointer)
{
    if (space_of(pointer) == SPACE_LOCAL)
        return true;
    LLVMValueRef objects[IR_MAX_OBJECTS];
    unsigned count = ir_underlying_objects(pointer, objects);
    for (unsigned i = 0; i < count; i++)
        if (primitive_of(objects[i]) != PRIMITIVE_ARENA && space_of(objects[i]) != SPACE_LOCAL)
            return false;
    return count > 0;
}

uint64_t reserve_per_item(struct vectorizer *vectorizer, uint64_t size, uint64_t alignment)
{
    uint64_t start = round_up(vectorizer->bytes_per_item, alignment);
    vectorizer->bytes_per_item = start + size;
    return start;
}

LLVMValueRef build_item_area(struct vectorizer *vectorizer, uint64_t start)
{
    struct unit *unit = vectorizer->unit;
    LLVMValueRef offset = build_primitive(unit, PRIMITIVE_ITEMS_BEGIN, 0);
    if (start)
        offset = build_binary(
            unit, LLVMAdd, offset,
            build_with_constant(unit, LLVMMul, build_primitive(unit, PRIMITIVE_ITEM_COUNT, 0), (int64_t)start));
    return build_offset(unit, build_primitive(unit, PRIMITIVE_ARENA, 0), offset);
}

/* Where the work-items' part of the arena starts depends on the launch, so a large alignment is made at run time. */
static LLVMValueRef build_aligned_item_area(struct vectorizer *vectorizer, uint64_t size, uint64_t alignment)
{
    struct unit *unit = vectorizer->unit;
    if (alignment <= KERNEL_ALIGNMENT)
        return build_item_area(vectorizer, reserve_per_item(vectorizer, size, alignment));
    LLVMValueRef area = build_item_area(vectorizer, reserve_per_item(vectorizer, size + alignment, 1));
    LLVMValueRef gap = LLVMBuildNeg(unit->builder, LLVMBuildPtrToInt(unit->builder, area, unit->i64, ""), "");
    return build_offset(unit, area, build_with_constant(unit, LLVMAnd, gap, (int64_t)alignment - 1));
}

static LLVMValueRef build_arena_address(struct unit *unit, uint64_t offset, LLVMTypeRef type)
{
    LLVMValueRef address = build_constant_offset(unit, build_primitive(unit, PRIMITIVE_ARENA, 0), (int64_t)offset);
    return LLVMBuildPointerCast(unit->builder, address, type, "");
}

static uint64_t reserve_fixed(struct vectorizer *vectorizer, uint64_t size, uint64_t alignment)
{
    uint64_t start = round_up(vectorizer->local_end, max_u64(alignment, size >= 64 ? 64 : 16));
    vectorizer->local_end = start + size;
    return start;
}

/* A private array with the pointers derived from it. It can be interleaved by lane, in granules, if those are used
 * only to load and store aligned values and to compare. */
struct array {
    LLVMValueRef alloca;
    struct list pointers, accesses, comparisons;
    struct map offsets; /* of each pointer from the start; the array itself until that is computed */
    uint64_t granule;
};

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

static bool trace_array(const struct unit *unit, struct array *array)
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

/* Where the array's first granule lies for this work-item, and how many work-items share a row of granules. */
struct interleaving {
    LLVMValueRef start;
    uint64_t granule, lanes;
};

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

static void lower_private_array(struct vectorizer *vectorizer, LLVMValueRef alloca, bool crosses_barriers)
{
    struct unit *unit = vectorizer->unit;
    struct tile tile = widest_tile(&vectorizer->plan);
    int64_t count = 0;
    if (!constant_of(LLVMGetOperand(alloca, 0), &count)) {
        unit_fail(unit, "the size of a private array must be a constant");
        return;
    }
    uint64_t alignment = LLVMGetAlignment(alloca);
    uint64_t size = round_up(size_of(unit, LLVMGetAllocatedType(alloca)) * (uint64_t)count, alignment);
    struct array array = {.alloca = alloca};
    struct interleaving layout = {.lanes = crosses_barriers ? tile_width(tile) : tile_size(tile)};
    bool interleaves = layout.lanes > 1 && trace_array(unit, &array);
    layout.granule = array.granule;

    position_at_start(unit, function_of(alloca));
    LLVMValueRef owner = build_primitive(unit, crosses_barriers ? PRIMITIVE_ITEM : PRIMITIVE_LANE, 0);
    LLVMValueRef area =
        crosses_barriers
            ? build_aligned_item_area(vectorizer, size, alignment)
            : build_arena_address(unit, reserve_fixed(vectorizer, size * layout.lanes, alignment), unit->pointer);
    if (!interleaves) {
        replace_instruction(alloca, build_offset(unit, area, build_with_constant(unit, LLVMMul, owner, (int64_t)size)));
        return;
    }
    if (crosses_barriers) {
        LLVMValueRef first = build_with_constant(unit, LLVMAnd, owner, -(int64_t)layout.lanes);
        area = build_offset(unit, area, build_with_constant(unit, LLVMMul, first, (int64_t)size));
        owner = build_with_constant(unit, LLVMAnd, owner, (int64_t)layout.lanes - 1);
    }
    layout.start = build_offset(unit, area, build_with_constant(unit, LLVMMul, owner, (int64_t)layout.granule));
    compute_offsets(unit, &array);
    FOR_LIST (LLVMValueRef, access, array.accesses)
        offset_of(unit, &array, address_of(access));
    FOR_LIST (LLVMValueRef, access, array.accesses)
        interleave_access(unit, layout, access, offset_of(unit, &array, address_of(access)));
    replace_instruction(alloca, LLVMGetPoison(LLVMTypeOf(alloca)));
}

static void lower_local_array(struct vectorizer *vectorizer, LLVMValueRef global)
{
    struct unit *unit = vectorizer->unit;
    ir_expand_constant_users(global);
    struct list users = users_of(global);
    uint64_t size = size_of(unit, LLVMGlobalGetValueType(global));
    uint64_t offset = users.count ? reserve_fixed(vectorizer, size, LLVMGetAlignment(global)) : 0;
    FOR_LIST (LLVMValueRef, user, users) {
        if (!LLVMIsAInstruction(user))
            continue;
        position_at_start(unit, function_of(user));
        LLVMValueRef address = build_arena_address(unit, offset, LLVMTypeOf(global));
        for (unsigned i = 0; i < input_count(user); i++)
            if (LLVMGetOperand(user, i) == global)
                LLVMSetOperand(user, i, address);
    }
}

static void lower_group_scratch(struct vectorizer *vectorizer)
{
    struct unit *unit = vectorizer->unit;
    struct list calls = primitive_calls(unit, PRIMITIVE_GROUP_SCRATCH);
    uint64_t offset = calls.count ? reserve_fixed(vectorizer, GROUP_SCRATCH_BYTES, 8) : 0;
    FOR_LIST (LLVMValueRef, call, calls) {
        position_before(unit, call);
        replace_instruction(call, build_arena_address(unit, offset, LLVMTypeOf(call)));
    }
}

static LLVMValueRef is_between(struct unit *unit, LLVMValueRef offset, LLVMValueRef begin, enum primitive end)
{
    LLVMValueRef after_begin = build_compare(unit, LLVMIntUGE, offset, begin);
    return build_binary(unit, LLVMAnd, after_begin,
                        build_compare(unit, LLVMIntULE, offset, build_primitive(unit, end, 0)));
}

static void lower_address_space_queries(struct unit *unit)
{
    struct list calls = primitive_calls(unit, PRIMITIVE_ADDRESS_SPACE);
    FOR_LIST (LLVMValueRef, call, calls) {
        position_before(unit, call);
        LLVMValueRef arena = LLVMBuildPtrToInt(unit->builder, build_primitive(unit, PRIMITIVE_ARENA, 0), unit->i64, "");
        LLVMValueRef offset = build_binary(unit, LLVMSub, LLVMGetOperand(call, 0), arena);
        LLVMValueRef local =
            is_between(unit, offset, build_primitive(unit, PRIMITIVE_LOCAL_BEGIN, 0), PRIMITIVE_LOCAL_END);
        LLVMValueRef other = build_select(unit, is_between(unit, offset, integer(unit->i64, 0), PRIMITIVE_ITEMS_END),
                                          integer(unit->i32, SPACE_PRIVATE), integer(unit->i32, SPACE_GLOBAL));
        replace_instruction(call, build_select(unit, local, integer(unit->i32, SPACE_LOCAL), other));
    }
}

void lower_arrays(struct vectorizer *vectorizer)
{
    struct unit *unit = vectorizer->unit;
    struct list functions = work_item_functions(unit), changed = {0};
    bool has_barriers = uses_primitive(unit, PRIMITIVE_BARRIER);
    vectorizer->local_end = KERNEL_ARENA_PADDING;
    FOR_LIST (LLVMValueRef, function, functions) {
        struct list all = instructions_of(function), arrays = {0};
        FOR_LIST (LLVMValueRef, instruction, all) {
            /* Without its declaration, a `restrict` scope would seem to span all iterations of a loop. */
            LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(unit->context, "noalias", 7), NULL);
            if (opcode_of(instruction) == LLVMAlloca)
                list_add(&arrays, instruction);
            else if (is_intrinsic(instruction, "llvm.lifetime") || is_intrinsic(instruction, "llvm.assume") ||
                     is_intrinsic(instruction, "llvm.experimental.noalias.scope.decl"))
                LLVMInstructionEraseFromParent(instruction);
        }
        FOR_LIST (LLVMValueRef, alloca, arrays)
            lower_private_array(vectorizer, alloca, has_barriers && function == unit->kernel);
        if (arrays.count)
            list_add(&changed, function);
    }
    /* A pointer just past a private array must not look local. */
    vectorizer->local_begin = vectorizer->local_end += 1;
    FOR_GLOBALS (global, unit->module)
        if (space_of(global) == SPACE_LOCAL)
            lower_local_array(vectorizer, global);
    lower_group_scratch(vectorizer);
    lower_address_space_queries(unit);
    FOR_LIST (LLVMValueRef, function, changed)
        run_passes(unit, function, "adce,early-cse," INSTCOMBINE);
}
