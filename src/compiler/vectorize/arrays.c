/* Gives local and private arrays their place in the arena. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/interleave.h"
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
    interleave_array(unit, &array, layout);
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
