/* Operations that have no vector form, and those that cross lanes. */
#include "compiler/vectorize/widener.h"

/* A vector of the whole tile in memory, where a loop can index it. */
struct lane_array {
    LLVMValueRef variable;
    LLVMTypeRef type, stored; /* of one lane; they differ for booleans */
};

static struct lane_array new_lane_array(const struct widener *w, LLVMTypeRef type)
{
    LLVMTypeRef stored =
        integer_bits(type) ? LLVMIntTypeInContext(w->unit->context, 8 * (unsigned)size_of(w->unit, type)) : type;
    LLVMValueRef variable = new_variable(w->unit, LLVMArrayType2(stored, tile_size(w->tile)));
    LLVMSetAlignment(variable, 16);
    return (struct lane_array){variable, type, stored};
}

static LLVMValueRef lane_address(const struct widener *w, struct lane_array array, LLVMValueRef lane)
{
    return LLVMBuildInBoundsGEP2(w->builder, array.stored, array.variable, &lane, 1, "");
}

static LLVMValueRef part_address(const struct widener *w, struct lane_array array, unsigned part)
{
    return lane_address(w, array, integer(w->unit->i64, (int64_t)part * w->tile.lanes));
}

static LLVMValueRef as_type(const struct widener *w, LLVMValueRef value, LLVMTypeRef type)
{
    return LLVMTypeOf(value) == type ? value : build_resize(w->unit, value, type);
}

static struct lane_array *spill(const struct widener *w, LLVMValueRef value)
{
    unsigned count = component_count(LLVMTypeOf(value));
    struct lane_array *arrays = NEW(struct lane_array, count);
    for (unsigned component = 0; component < count; component++) {
        struct lane_array array = arrays[component] = new_lane_array(w, component_type(LLVMTypeOf(value), component));
        for (unsigned part = 0; part < tile_parts(w->tile); part++) {
            LLVMValueRef vector = as_type(w, vector_of(w, value, part, component), lanes_of(w, array.stored));
            ir_build_vector_store(w->builder, vector, part_address(w, array, part), NULL);
        }
    }
    return arrays;
}

static LLVMValueRef reload(const struct widener *w, LLVMTypeRef type, const struct lane_array *arrays,
                           LLVMValueRef lane)
{
    LLVMValueRef value = LLVMGetPoison(type);
    for (unsigned i = 0; i < component_count(type); i++) {
        LLVMValueRef stored = LLVMBuildLoad2(w->builder, arrays[i].stored, lane_address(w, arrays[i], lane), "");
        value = build_insert_component(w->unit, value, as_type(w, stored, arrays[i].type), i);
    }
    return value;
}

static LLVMValueRef tile_mask(const struct widener *w)
{
    return w->mask ? build_concatenation(w->unit, w->mask, tile_parts(w->tile))
                   : integer(LLVMVectorType(w->unit->i1, tile_size(w->tile)), 1);
}

/* Rows that share a result read it from the first row, so that is where it is computed. */
static LLVMValueRef lanes_to_run(const struct widener *w, LLVMValueRef instruction)
{
    if (!w->mask || !LLVMGetFirstUse(instruction))
        return tile_mask(w);
    LLVMValueRef masks[MAX_TILE_LANES];
    for (unsigned part = 0; part < part_count(w, instruction); part++)
        masks[part] = mask_for_result(w, instruction, part);
    return build_concatenation(w->unit, masks, part_count(w, instruction));
}

void widen_lane_by_lane(struct widener *w, LLVMValueRef instruction)
{
    struct unit *unit = w->unit;
    unsigned count = input_count(instruction), components = component_count(LLVMTypeOf(instruction));
    struct lane_array **spilled = NEW(struct lane_array *, count), *results = NEW(struct lane_array, components);
    LLVMValueRef *inputs = NEW(LLVMValueRef, count);
    if (address_of(instruction))
        note_instruction(w->vectorizer, instruction, "atomic or volatile access runs lane by lane");
    for (unsigned i = 0; i < count; i++)
        if (!is_uniform(shape_of(&w->shapes, LLVMGetOperand(instruction, i))))
            spilled[i] = spill(w, LLVMGetOperand(instruction, i));
    LLVMValueRef left = new_variable(unit, unit->i64);
    LLVMValueRef active = build_mask_bits(unit, lanes_to_run(w, instruction));
    LLVMBuildStore(w->builder, LLVMBuildZExt(w->builder, active, unit->i64, ""), left);

    LLVMBasicBlockRef loop = new_block(unit, "lane"), after = new_block(unit, "after");
    LLVMBuildBr(w->builder, loop);
    LLVMPositionBuilderAtEnd(w->builder, loop);
    LLVMValueRef bits = load_variable(unit, left);
    LLVMValueRef lane = call_intrinsic(unit, "llvm.cttz", unit->i64, bits, integer(unit->i1, 1), NULL);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        inputs[i] = spilled[i] ? reload(w, LLVMTypeOf(operand), spilled[i], lane) : base_of(w, operand, 0);
    }
    LLVMValueRef result = build_copy(unit, instruction, inputs);
    if (opcode_of(result) == LLVMLoad || opcode_of(result) == LLVMStore)
        relax_alignment(unit, result);
    for (unsigned i = 0; LLVMGetFirstUse(instruction) && i < components; i++) {
        results[i] = new_lane_array(w, component_type(LLVMTypeOf(instruction), i));
        LLVMValueRef component = as_type(w, build_extract_component(unit, result, i), results[i].stored);
        LLVMBuildStore(w->builder, component, lane_address(w, results[i], lane));
    }
    bits = build_binary(unit, LLVMAnd, bits, build_with_constant(unit, LLVMAdd, bits, -1));
    LLVMBuildStore(w->builder, bits, left);
    LLVMBuildCondBr(w->builder, build_compare(unit, LLVMIntNE, bits, integer(unit->i64, 0)), loop, after);
    LLVMPositionBuilderAtEnd(w->builder, after);

    if (!LLVMGetFirstUse(instruction) || !components)
        return;
    LLVMValueRef *pieces = define_pieces(w, instruction);
    for (unsigned i = 0; i < piece_count(w, instruction); i++) {
        struct lane_array array = results[i % components];
        LLVMValueRef vector =
            ir_build_vector_load(w->builder, lanes_of(w, array.stored), part_address(w, array, i / components), NULL);
        pieces[i] = as_type(w, vector, lanes_of(w, array.type));
    }
}

static const struct {
    const char *reduction;
    LLVMAtomicRMWBinOp operation;
    enum { ZERO, ALL_ONES, SIGNED_MINIMUM, SIGNED_MAXIMUM } neutral;
} combinable[] = {
    {"llvm.vector.reduce.add", LLVMAtomicRMWBinOpAdd, ZERO},
    {"llvm.vector.reduce.add", LLVMAtomicRMWBinOpSub, ZERO},
    {"llvm.vector.reduce.or", LLVMAtomicRMWBinOpOr, ZERO},
    {"llvm.vector.reduce.xor", LLVMAtomicRMWBinOpXor, ZERO},
    {"llvm.vector.reduce.and", LLVMAtomicRMWBinOpAnd, ALL_ONES},
    {"llvm.vector.reduce.umax", LLVMAtomicRMWBinOpUMax, ZERO},
    {"llvm.vector.reduce.umin", LLVMAtomicRMWBinOpUMin, ALL_ONES},
    {"llvm.vector.reduce.smax", LLVMAtomicRMWBinOpMax, SIGNED_MINIMUM},
    {"llvm.vector.reduce.smin", LLVMAtomicRMWBinOpMin, SIGNED_MAXIMUM},
};

/* In each lane, the sum of the lanes before it. */
static LLVMValueRef build_exclusive_sums(struct unit *unit, LLVMValueRef values)
{
    unsigned count = LLVMGetVectorSize(LLVMTypeOf(values));
    LLVMValueRef sums = values;
    for (unsigned distance = 1; distance < count; distance *= 2) {
        int64_t picks[MAX_TILE_LANES];
        for (unsigned lane = 0; lane < count; lane++)
            picks[lane] = lane < distance ? count : lane - distance;
        sums =
            build_binary(unit, LLVMAdd, sums, build_shuffle(unit, sums, LLVMConstNull(LLVMTypeOf(sums)), picks, count));
    }
    return build_binary(unit, LLVMSub, sums, values);
}

/* Updates of one address become one update, with the results that the lanes would have got in turn. */
void widen_atomic_update(struct widener *w, LLVMValueRef update)
{
    struct unit *unit = w->unit;
    LLVMAtomicRMWBinOp operation = LLVMGetAtomicRMWBinOp(update);
    bool sums = operation == LLVMAtomicRMWBinOpAdd || operation == LLVMAtomicRMWBinOpSub;
    unsigned kind = 0;
    while (kind < COUNT_OF(combinable) && combinable[kind].operation != operation)
        kind++;
    if (kind == COUNT_OF(combinable) || !is_uniform(shape_of(&w->shapes, address_of(update))) ||
        (LLVMGetFirstUse(update) && !sums)) {
        widen_lane_by_lane(w, update);
        return;
    }
    uint64_t sign = (uint64_t)1 << (integer_bits(LLVMTypeOf(update)) - 1), neutrals[] = {0, UINT64_MAX, sign, sign - 1};
    LLVMValueRef values = whole_tile(w, LLVMGetOperand(update, 1));
    values = build_select(unit, tile_mask(w), values,
                          integer(LLVMTypeOf(values), (int64_t)neutrals[combinable[kind].neutral]));
    LLVMValueRef inputs[] = {base_of(w, address_of(update), 0),
                             call_intrinsic(unit, combinable[kind].reduction, LLVMTypeOf(update), values, NULL)};
    LLVMValueRef old = build_copy(unit, update, inputs);
    if (!LLVMGetFirstUse(update))
        return;
    old = build_splat(unit, old, tile_size(w->tile));
    old = build_binary(unit, operation == LLVMAtomicRMWBinOpAdd ? LLVMAdd : LLVMSub, old,
                       build_exclusive_sums(unit, values));
    LLVMValueRef *pieces = define_pieces(w, update);
    for (unsigned part = 0; part < piece_count(w, update); part++)
        pieces[part] = build_slice(unit, old, part * w->tile.lanes, 1, w->tile.lanes);
}

void widen_ballot(struct widener *w, LLVMValueRef call)
{
    struct unit *unit = w->unit;
    LLVMValueRef values = whole_tile(w, LLVMGetOperand(call, 0));
    LLVMValueRef votes = build_compare(unit, LLVMIntNE, values, LLVMConstNull(LLVMTypeOf(values)));
    votes = build_mask_bits(unit, build_within(unit, tile_mask(w), votes));
    *define_pieces(w, call) = LLVMBuildIntCast2(w->builder, votes, unit->i32, false, "");
}

/* LLVM makes one shuffle of the extractions where it finds their indices constant. */
void widen_shuffle(struct widener *w, LLVMValueRef call)
{
    struct unit *unit = w->unit;
    LLVMValueRef value = LLVMGetOperand(call, 0), index = LLVMGetOperand(call, 1);
    LLVMValueRef *pieces = define_pieces(w, call);
    int64_t last = tile_size(w->tile) - 1;
    LLVMValueRef source = LLVMBuildFreeze(w->builder, whole_tile(w, value), "");
    if (is_flat(shape_of(&w->shapes, call))) {
        LLVMValueRef lane = is_flat(shape_of(&w->shapes, index)) ? base_of(w, index, 0) : integer(unit->i32, 0);
        pieces[0] = LLVMBuildExtractElement(w->builder, source, build_with_constant(unit, LLVMAnd, lane, last), "");
        return;
    }
    for (unsigned part = 0; part < piece_count(w, call); part++) {
        LLVMValueRef indices = build_with_constant(unit, LLVMAnd, vector_of(w, index, part, 0), last);
        pieces[part] = LLVMGetPoison(lanes_of(w, unit->i32));
        for (unsigned lane = 0; lane < w->tile.lanes; lane++)
            pieces[part] = build_insert_component(
                unit, pieces[part], LLVMBuildExtractElement(w->builder, source, build_lane(unit, indices, lane), ""),
                lane);
    }
}
