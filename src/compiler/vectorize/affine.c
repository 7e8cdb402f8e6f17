/* Computes the bases of affine values, and tests the assumptions that some of them rest on. */
#include "compiler/vectorize/widener.h"

static LLVMValueRef context(const struct widener *w, unsigned parameter)
{
    return LLVMGetParam(w->function, parameter);
}

static LLVMValueRef group_word(const struct widener *w, enum primitive primitive, unsigned dimension, LLVMTypeRef type)
{
    LLVMValueRef address =
        build_constant_offset(w->unit, context(w, PARAMETER_GROUP), group_word_offset(primitive, dimension));
    return LLVMBuildLoad2(w->builder, type, address, "");
}

/* A primitive's result in the first lane of a row, or NULL if it is not one that describes the launch. */
static LLVMValueRef primitive_base(const struct widener *w, enum primitive primitive, unsigned dimension, unsigned row,
                                   LLVMTypeRef type)
{
    struct unit *unit = w->unit;
    switch (primitive) {
    case PRIMITIVE_ARENA:
        return context(w, PARAMETER_ARENA);
    case PRIMITIVE_LOCAL_ID:
        return build_with_constant(unit, LLVMAdd, context(w, PARAMETER_X + dimension), dimension == 1 ? row : 0);
    case PRIMITIVE_GLOBAL_ID: {
        LLVMValueRef first = group_word(w, PRIMITIVE_GROUP_BASE, dimension, type);
        return build_binary(unit, LLVMAdd, first, primitive_base(w, PRIMITIVE_LOCAL_ID, dimension, row, type));
    }
    case PRIMITIVE_ITEM:
        if (!row)
            return context(w, PARAMETER_ITEM);
        return build_binary(unit, LLVMAdd, context(w, PARAMETER_ITEM),
                            build_with_constant(unit, LLVMMul, context(w, PARAMETER_ROW_PITCH), row));
    case PRIMITIVE_LANE:
    case PRIMITIVE_SUB_GROUP_LANE:
        return integer(type, (int64_t)row * tile_width(w->tile));
    default:
        return primitive <= LAST_GROUP_PRIMITIVE ? group_word(w, primitive, dimension, type) : NULL;
    }
}

static LLVMValueRef *input_bases(const struct widener *w, LLVMValueRef instruction, unsigned row)
{
    LLVMValueRef *inputs = NEW(LLVMValueRef, input_count(instruction));
    for (unsigned i = 0; i < input_count(instruction); i++)
        inputs[i] = base_of(w, LLVMGetOperand(instruction, i), row);
    return inputs;
}

/* A copy for a lane, or at a time, for which the source might not have run the instruction. */
static LLVMValueRef build_speculative_copy(const struct widener *w, LLVMValueRef instruction,
                                           const LLVMValueRef *inputs)
{
    LLVMValueRef copy = build_copy(w->unit, instruction, inputs);
    ir_drop_promises(copy);
    if (is_division(copy)) {
        make_division_safe(w->unit, copy);
        LLVMPositionBuilderAtEnd(w->builder, LLVMGetInstructionParent(copy));
    }
    return copy;
}

static LLVMValueRef build_base(const struct widener *w, LLVMValueRef instruction, unsigned row, bool early)
{
    struct unit *unit = w->unit;
    const struct shape *shape = shape_of(&w->shapes, instruction);
    enum primitive primitive = primitive_of(instruction);
    LLVMValueRef known =
        primitive ? primitive_base(w, primitive, dimension_of(instruction), row, LLVMTypeOf(instruction)) : NULL;
    if (known)
        return known;
    LLVMValueRef *inputs = input_bases(w, instruction, row);
    int64_t constant = 0;
    switch (shape->rule) {
    case RULE_ADD:
        return build_binary(unit, LLVMAdd, inputs[0], inputs[1]);
    case RULE_SIGN_EXTEND:
        return build_resize(unit, inputs[0], LLVMTypeOf(instruction));
    case RULE_HIGH_BITS:
        constant_of(inputs[1], &constant);
        constant &= -((int64_t)1 << shape_of(&w->shapes, LLVMGetOperand(instruction, 0))->alignment);
        return build_with_constant(unit, opcode_of(instruction), inputs[0], constant);
    default:
        break;
    }
    bool speculative = early || (shape->by_row && w->mask);
    for (unsigned i = 0; i < input_count(instruction); i++)
        speculative |= shape_of(&w->shapes, LLVMGetOperand(instruction, i))->offsets != NULL;
    if (opcode_of(instruction) == LLVMLoad && shape->by_row)
        inputs[0] = address_if_row_is_active(w, inputs[0], row);
    LLVMValueRef copy =
        speculative ? build_speculative_copy(w, instruction, inputs) : build_copy(unit, instruction, inputs);
    if (opcode_of(copy) == LLVMLoad || opcode_of(copy) == LLVMStore)
        relax_alignment(unit, copy);
    return copy;
}

static void define_bases(struct widener *w, LLVMValueRef instruction, bool early)
{
    LLVMValueRef *bases = define_pieces(w, instruction);
    for (unsigned row = 0; row < piece_count(w, instruction); row++)
        bases[row] = build_base(w, instruction, row, early);
}

void widen_affine(struct widener *w, LLVMValueRef instruction)
{
    define_bases(w, instruction, false);
}

/* Collects conditions. An operand may be poison where the source would not have computed it. */
static void require(const struct widener *w, LLVMValueRef *all, LLVMValueRef condition)
{
    *all = build_binary(w->unit, LLVMAnd, *all, LLVMBuildFreeze(w->builder, condition, ""));
}

static void require_equal(const struct widener *w, LLVMValueRef *all, LLVMValueRef left, LLVMValueRef right)
{
    require(w, all, build_compare(w->unit, LLVMIntEQ, left, right));
}

static bool takes_signed_operands(LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    if (opcode == LLVMICmp)
        return LLVMGetICmpPredicate(instruction) >= LLVMIntSGT;
    return opcode == LLVMSExt || opcode == LLVMSDiv || opcode == LLVMSRem || opcode == LLVMAShr ||
           is_intrinsic(instruction, "llvm.smin") || is_intrinsic(instruction, "llvm.smax");
}

/* For monotonic and periodic instructions, the two ends of a row that does not wrap tell about all of its lanes. */
static LLVMValueRef assume_from_ends(const struct widener *w, LLVMValueRef instruction, unsigned row, LLVMValueRef *all)
{
    struct unit *unit = w->unit;
    const struct shape *shape = shape_of(&w->shapes, instruction);
    LLVMValueRef *inputs = input_bases(w, instruction, row), base = inputs[shape->operand];
    const int64_t *offsets = shape_of(&w->shapes, LLVMGetOperand(instruction, shape->operand))->offsets;
    struct ir_range range = offset_range(offsets, tile_width(w->tile));
    LLVMValueRef first = inputs[shape->operand] = build_with_constant(unit, LLVMAdd, base, range.low);
    LLVMValueRef at_first = build_speculative_copy(w, instruction, inputs);
    if (!offsets)
        return at_first;
    if (shape->rule == RULE_OUTSIDE) {
        LLVMValueRef distance = build_binary(unit, LLVMSub, inputs[!shape->operand], first);
        require(w, all, build_compare(unit, LLVMIntUGT, distance, integer(LLVMTypeOf(base), range.high - range.low)));
        return integer(unit->i1, LLVMGetICmpPredicate(instruction) == LLVMIntNE);
    }
    LLVMValueRef last = inputs[shape->operand] = build_with_constant(unit, LLVMAdd, base, range.high);
    require(w, all, build_compare(unit, takes_signed_operands(instruction) ? LLVMIntSLE : LLVMIntULE, first, last));
    if (shape->rule == RULE_LEVEL) {
        require_equal(w, all, at_first, build_speculative_copy(w, instruction, inputs));
        return at_first;
    }
    if (opcode_of(instruction) == LLVMCall) {
        require_equal(w, all, at_first, first);
        require_equal(w, all, build_speculative_copy(w, instruction, inputs), last);
        return base;
    }
    if (opcode_of(instruction) == LLVMAnd) {
        LLVMValueRef mask = inputs[!shape->operand];
        require_equal(w, all, build_binary(unit, LLVMAnd, mask, build_with_constant(unit, LLVMAdd, mask, 1)),
                      integer(LLVMTypeOf(mask), 0));
    }
    if (!LLVMIsACastInst(instruction)) {
        LLVMValueRef at_last = build_speculative_copy(w, instruction, inputs);
        require_equal(w, all, at_last, build_with_constant(unit, LLVMAdd, at_first, range.high - range.low));
    }
    return build_with_constant(unit, LLVMSub, at_first, range.low);
}

static LLVMValueRef assume(const struct widener *w, LLVMValueRef instruction, unsigned row, LLVMValueRef *all)
{
    const struct shape *shape = shape_of(&w->shapes, instruction);
    LLVMValueRef *inputs = input_bases(w, instruction, row);
    if (shape->rule == RULE_PICK) {
        require_equal(w, all, inputs[0], integer(w->unit->i1, shape->operand == 1));
        return inputs[shape->operand];
    }
    if (shape->rule != RULE_NO_LOW_BITS)
        return assume_from_ends(w, instruction, row, all);
    const int64_t *offsets = shape_of(&w->shapes, LLVMGetOperand(instruction, shape->operand))->offsets;
    int64_t bits = 0;
    for (unsigned lane = 0; lane < tile_width(w->tile); lane++)
        bits |= offsets[lane];
    require_equal(w, all, build_with_constant(w->unit, LLVMAnd, inputs[!shape->operand], bits),
                  integer(LLVMTypeOf(instruction), 0));
    return build_binary(w->unit, opcode_of(instruction), inputs[0], inputs[1]);
}

static void define_assumed_bases(struct widener *w, LLVMValueRef instruction, LLVMValueRef *all)
{
    bool by_row = false;
    for (unsigned i = 0; i < input_count(instruction); i++)
        by_row |= shape_of(&w->shapes, LLVMGetOperand(instruction, i))->by_row;
    LLVMValueRef *bases = define_pieces(w, instruction);
    for (unsigned row = 0; row < (by_row ? w->tile.rows : 1); row++) {
        LLVMValueRef base = assume(w, instruction, row, all);
        if (row < piece_count(w, instruction))
            bases[row] = base;
        else
            require_equal(w, all, base, bases[0]);
    }
}

/* The assumptions and what they are computed from, in the order of the flow. */
static struct list find_early_instructions(const struct shapes *shapes)
{
    struct list order = {0}, needed = {0};
    struct map marks = {0};
    for (unsigned i = 0; i < shapes->flow.count; i++)
        FOR_INSTRUCTIONS (instruction, shapes->flow.blocks[i].ir) {
            list_add(&order, instruction);
            if (shape_of(shapes, instruction)->rule >= FIRST_ASSUMPTION)
                map_set(&marks, instruction, instruction);
        }
    for (unsigned i = order.count; i-- > 0;)
        for (unsigned k = 0; map_get(&marks, order.items[i]) && k < input_count(order.items[i]); k++)
            map_set(&marks, LLVMGetOperand(order.items[i], k), order.items[i]);
    FOR_LIST (LLVMValueRef, instruction, order)
        if (map_get(&marks, instruction))
            list_add(&needed, instruction);
    return needed;
}

/* An address that rests on a failed assumption may lie anywhere, so the load then reads the arena's padding. */
static void guard_early_load(const struct widener *w, LLVMValueRef load, LLVMValueRef holds)
{
    const LLVMValueRef *copies = (const LLVMValueRef *)map_get(&w->values, load);
    for (unsigned row = 0; row < piece_count(w, load); row++) {
        LLVMValueRef address = address_of(copies[row]);
        position_before(w->unit, copies[row]);
        set_address(copies[row], build_select(w->unit, holds, address, dummy_address(w, LLVMTypeOf(address))));
    }
    LLVMPositionBuilderAtEnd(w->builder, LLVMGetInsertBlock(w->builder));
}

LLVMValueRef build_assumption_tests(struct widener *w)
{
    struct unit *unit = w->unit;
    LLVMValueRef all = integer(unit->i1, 1);
    if (w->shapes.assumes_aligned_ids) {
        LLVMValueRef first = group_word(w, PRIMITIVE_GROUP_BASE, 0, unit->i64);
        require_equal(w, &all, build_with_constant(unit, LLVMAnd, first, tile_width(w->tile) - 1),
                      integer(unit->i64, 0));
    }
    struct list early = find_early_instructions(&w->shapes);
    struct map unproven = {0};
    FOR_LIST (LLVMValueRef, instruction, early) {
        const struct shape *shape = shape_of(&w->shapes, instruction);
        bool is_unproven = shape->rule >= FIRST_ASSUMPTION || (shape->trusts_ids && w->shapes.assumes_aligned_ids);
        for (unsigned i = 0; i < input_count(instruction); i++)
            is_unproven |= map_get(&unproven, LLVMGetOperand(instruction, i)) != NULL;
        if (is_unproven)
            map_set(&unproven, instruction, instruction);
        if (shape->rule >= FIRST_ASSUMPTION)
            define_assumed_bases(w, instruction, &all);
        else
            define_bases(w, instruction, true);
        if (is_unproven && opcode_of(instruction) == LLVMLoad)
            guard_early_load(w, instruction, all);
    }
    return all;
}
