/* The shape analysis: starts from nothing known and lowers each value's shape until none changes. */
#include "compiler/vectorize/shapes.h"

#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

#include <string.h>

static const struct shape UNKNOWN = {.form = FORM_UNKNOWN};
static const struct shape UNIFORM = {.form = FORM_AFFINE, .early = true};
static const struct shape VARYING = {.form = FORM_VARYING, .by_row = true};

const struct shape *shape_of(const struct shapes *shapes, LLVMValueRef value)
{
    const struct shape *shape = map_get(&shapes->values, value);
    if (shape)
        return shape;
    return LLVMIsAInstruction(value) && tile_size(shapes->tile) != 1 ? &UNKNOWN : &UNIFORM;
}

struct ir_range offset_range(const int64_t *offsets, unsigned count)
{
    struct ir_range range = {offsets ? offsets[0] : 0, offsets ? offsets[0] : 0};
    for (unsigned i = 1; offsets && i < count; i++) {
        range.low = offsets[i] < range.low ? offsets[i] : range.low;
        range.high = offsets[i] > range.high ? offsets[i] : range.high;
    }
    return range;
}

bool same_offsets(const struct shapes *shapes, const int64_t *a, const int64_t *b)
{
    return a == b || (a && b && memcmp(a, b, tile_width(shapes->tile) * sizeof *a) == 0);
}

static bool is_whole_group(const struct shapes *shapes)
{
    return !shapes->tile.lanes;
}

static struct shape id_shape(const struct shapes *shapes, enum primitive primitive, unsigned dimension)
{
    struct shape shape = UNIFORM;
    if (is_whole_group(shapes))
        return VARYING;
    if (dimension) {
        shape.by_row = dimension == 1;
        return shape;
    }
    unsigned width = tile_width(shapes->tile);
    int64_t *offsets = NEW(int64_t, width);
    for (unsigned lane = 0; lane < width; lane++)
        offsets[lane] = lane;
    shape.offsets = offsets;
    shape.by_row = primitive == PRIMITIVE_ITEM || primitive == PRIMITIVE_LANE;
    shape.trusts_ids = primitive == PRIMITIVE_GLOBAL_ID;
    if (primitive != PRIMITIVE_GLOBAL_ID || shapes->assume)
        shape.alignment = (unsigned)__builtin_ctz(width);
    return shape;
}

static struct shape call_shape(const struct shapes *shapes, LLVMValueRef call, struct shape operands)
{
    enum primitive primitive = primitive_of(call);
    LLVMValueRef callee = callee_of(call);
    switch (primitive) {
    case PRIMITIVE_GLOBAL_ID:
    case PRIMITIVE_LOCAL_ID:
    case PRIMITIVE_ITEM:
    case PRIMITIVE_LANE:
    case PRIMITIVE_SUB_GROUP_LANE:
        return id_shape(shapes, primitive, dimension_of(call));
    case PRIMITIVE_SHUFFLE:
        if (!is_flat(shape_of(shapes, LLVMGetOperand(call, 0))) && !is_flat(shape_of(shapes, LLVMGetOperand(call, 1))))
            return VARYING;
        __attribute__((fallthrough));
    case PRIMITIVE_BALLOT:
        return is_whole_group(shapes) ? VARYING : (struct shape){.form = FORM_AFFINE};
    case PRIMITIVE_NONE:
        if (!callee || ir_has_side_effects(call) || (!LLVMIsDeclaration(callee) && !is_cold_function(callee)))
            return VARYING;
        return is_uniform(&operands) ? operands : VARYING;
    default:
        return operands;
    }
}

static bool reads_old_state(LLVMValueRef load)
{
    LLVMValueRef objects[IR_MAX_OBJECTS];
    return ir_underlying_objects(address_of(load), objects) == 1 && primitive_of(objects[0]) == PRIMITIVE_OLD_STATE;
}

static struct shape load_shape(const struct shapes *shapes, LLVMValueRef load, struct shape shape, bool at_start)
{
    const struct shape *address = shape_of(shapes, address_of(load));
    if (!is_plain_access(load) && (is_whole_group(shapes) || !is_uniform(address)))
        return VARYING;
    const struct block *block = flow_block(&shapes->flow, LLVMGetInstructionParent(load));
    if (is_whole_group(shapes) && block->index >= shapes->first_locked_block)
        return VARYING;
    if (!is_flat(address))
        return (struct shape){.form = FORM_VARYING, .by_row = address->by_row || shapes->blocks[block->index].masked};
    shape.early =
        shapes->assume && address->early && is_plain_access(load) && (at_start || shape.early || reads_old_state(load));
    return shape;
}

static struct shape meet(const struct shapes *shapes, struct shape a, struct shape b)
{
    if (a.form == FORM_UNKNOWN || b.form == FORM_UNKNOWN)
        return a.form == FORM_UNKNOWN ? b : a;
    a.form = same_offsets(shapes, a.offsets, b.offsets) ? (enum form)max_u64(a.form, b.form) : FORM_VARYING;
    a.by_row |= b.by_row;
    a.early &= b.early;
    a.trusts_ids |= b.trusts_ids;
    a.alignment = (unsigned)min_u64(a.alignment, b.alignment);
    return a;
}

static struct shape phi_shape(const struct shapes *shapes, LLVMValueRef phi, const struct block *block)
{
    if (shapes->blocks[block->index].join)
        return VARYING;
    struct shape shape = UNKNOWN;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        shape = meet(shapes, shape, *shape_of(shapes, LLVMGetIncomingValue(phi, i)));
    shape.early = false;
    shape.rule = RULE_COPY;
    return shape;
}

/* The shape of an instruction that does the same to each lane, if nothing more is known about it. */
static struct shape elementwise_shape(const struct shapes *shapes, LLVMValueRef instruction)
{
    struct shape shape = UNIFORM;
    for (unsigned i = 0; i < input_count(instruction); i++) {
        const struct shape *operand = shape_of(shapes, LLVMGetOperand(instruction, i));
        shape.form = operand->offsets ? FORM_VARYING : (enum form)max_u64(shape.form, operand->form);
        shape.by_row |= operand->by_row;
        shape.early &= operand->early;
        shape.trusts_ids |= operand->trusts_ids;
    }
    shape.early = shape.early && shapes->assume && (is_division(instruction) || ir_is_speculatable(instruction));
    return shape;
}

/* `at_start` says that the instruction runs for all lanes, and before any that writes to memory. */
static struct shape instruction_shape(struct shapes *shapes, LLVMValueRef instruction, const struct block *block,
                                      bool at_start)
{
    switch (opcode_of(instruction)) {
    case LLVMPHI:
        return phi_shape(shapes, instruction, block);
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        return VARYING;
    case LLVMAlloca: /* only the cost model still sees these */
        return id_shape(shapes, PRIMITIVE_LANE, 0);
    default:
        break;
    }
    struct shape shape = elementwise_shape(shapes, instruction);
    if (opcode_of(instruction) == LLVMLoad)
        return load_shape(shapes, instruction, shape, at_start);
    if (opcode_of(instruction) == LLVMCall) {
        if (!callee_of(instruction) || !LLVMGetIntrinsicID(callee_of(instruction)))
            return call_shape(shapes, instruction, shape);
        if (ir_has_side_effects(instruction))
            return VARYING;
    }
    return is_whole_group(shapes) ? shape : integer_shape(shapes, instruction, shape);
}

static bool update(struct shapes *shapes, LLVMValueRef instruction, struct shape shape)
{
    struct shape *old = map_get(&shapes->values, instruction);
    if (!old) {
        old = NEW(struct shape, 1);
        map_set(&shapes->values, instruction, old);
    }
    shape = meet(shapes, shape, *old);
    shape.by_row &= shapes->tile.rows > 1;
    if (shape.form == FORM_VARYING)
        shape.offsets = NULL;
    if (shape.form != FORM_AFFINE)
        shape = (struct shape){.form = shape.form, .offsets = shape.offsets, .by_row = shape.by_row};
    bool changed = shape.form != old->form || shape.by_row != old->by_row || shape.alignment != old->alignment ||
                   shape.trusts_ids != old->trusts_ids;
    *old = shape;
    return changed;
}

static bool visit_block(struct shapes *shapes, const struct block *block)
{
    bool changed = false, at_start = block->index == 0;
    FOR_INSTRUCTIONS (instruction, block->ir) {
        if (LLVMGetTypeKind(LLVMTypeOf(instruction)) != LLVMVoidTypeKind)
            changed |= update(shapes, instruction, instruction_shape(shapes, instruction, block, at_start));
        at_start = at_start && !ir_has_side_effects(instruction);
    }
    if (successor_count(block) == 2 && !shapes->blocks[block->index].divergent &&
        !is_uniform(shape_of(shapes, LLVMGetCondition(LLVMGetBasicBlockTerminator(block->ir))))) {
        mark_divergence(shapes, block);
        changed = true;
    }
    return changed;
}

/* Finds what addresses and branches are computed from. An assumption about anything else would gain nothing. */
static void find_decisive_values(struct shapes *shapes)
{
    struct list work = {0}, all = instructions_of(shapes->function);
    FOR_LIST (LLVMValueRef, instruction, all) {
        if (address_of(instruction))
            list_add(&work, address_of(instruction));
        else if (opcode_of(instruction) == LLVMBr && LLVMIsConditional(instruction))
            list_add(&work, LLVMGetCondition(instruction));
    }
    FOR_LIST (LLVMValueRef, value, work) {
        LLVMTypeRef type = LLVMTypeOf(value);
        if (LLVMIsConstant(value) || map_get(&shapes->decisive, value) || address_of(value) ||
            opcode_of(value) == LLVMFCmp || !(integer_bits(type) || is_pointer(type)))
            continue;
        map_set(&shapes->decisive, value, value);
        for (unsigned i = 0; LLVMIsAInstruction(value) && i < input_count(value); i++)
            list_add(&work, LLVMGetOperand(value, i));
    }
}

/* The start of the first outermost loop that may wait for a lock, or the end of the flow. */
static unsigned find_first_locked_block(const struct flow *flow)
{
    for (unsigned i = 0; i < flow->count; i++) {
        const struct loop *loop = flow->blocks[i].loop;
        while (loop && loop->outer)
            loop = loop->outer;
        FOR_INSTRUCTIONS (instruction, flow->blocks[i].ir)
            if (loop && is_exchange(instruction))
                return loop->header->index;
    }
    return flow->count;
}

void analyze_shapes(struct shapes *shapes)
{
    shapes->flow = flow_describe(shapes->function, shapes->count_trips);
    shapes->blocks = NEW(struct block_shape, shapes->flow.count);
    shapes->values = shapes->decisive = (struct map){0};
    shapes->assumes_aligned_ids = false;
    if (tile_size(shapes->tile) == 1)
        return;
    for (unsigned i = 0; i < LLVMCountParams(shapes->function); i++)
        if (parameter_varies(shapes->varying_parameters, i))
            update(shapes, LLVMGetParam(shapes->function, i), VARYING);
    if (is_whole_group(shapes))
        shapes->first_locked_block = find_first_locked_block(&shapes->flow);
    if (shapes->assume)
        find_decisive_values(shapes);
    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = 0; i < shapes->flow.count; i++)
            changed |= visit_block(shapes, &shapes->flow.blocks[i]);
    }
}
