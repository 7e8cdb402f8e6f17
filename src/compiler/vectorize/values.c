/* The bases and vectors that stand for a scalar value, and operations on vectors and masks. */
#include "compiler/vectorize/widener.h"

static unsigned field_count(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMCountStructElementTypes(type)
                                                       : (unsigned)LLVMGetArrayLength2(type);
}

static LLVMTypeRef field_type(LLVMTypeRef type, unsigned field)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMStructGetTypeAtIndex(type, field)
                                                       : LLVMGetElementType(type);
}

unsigned component_count(LLVMTypeRef type)
{
    if (!is_aggregate(type))
        return is_vector(type) ? LLVMGetVectorSize(type) : LLVMGetTypeKind(type) != LLVMVoidTypeKind;
    unsigned count = 0;
    for (unsigned field = 0; field < field_count(type); field++)
        count += component_count(field_type(type, field));
    return count;
}

/* Returns the field that holds `*component`, and makes that relative to the field. */
static unsigned find_field(LLVMTypeRef type, unsigned *component)
{
    unsigned field = 0;
    while (*component >= component_count(field_type(type, field)))
        *component -= component_count(field_type(type, field++));
    return field;
}

LLVMTypeRef component_type(LLVMTypeRef type, unsigned component)
{
    while (is_aggregate(type))
        type = field_type(type, find_field(type, &component));
    return scalar_type(type);
}

unsigned first_component_of_field(LLVMValueRef instruction)
{
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
    unsigned first = 0;
    for (unsigned i = 0; i < LLVMGetNumIndices(instruction); i++) {
        unsigned index = LLVMGetIndices(instruction)[i];
        for (unsigned field = 0; field < index; field++)
            first += component_count(field_type(type, field));
        type = field_type(type, index);
    }
    return first;
}

LLVMValueRef build_extract_component(struct unit *unit, LLVMValueRef value, unsigned component)
{
    while (is_aggregate(LLVMTypeOf(value)))
        value = LLVMBuildExtractValue(unit->builder, value, find_field(LLVMTypeOf(value), &component), "");
    return is_vector(LLVMTypeOf(value)) ? build_lane(unit, value, component) : value;
}

LLVMValueRef build_insert_component(struct unit *unit, LLVMValueRef whole, LLVMValueRef part, unsigned component)
{
    if (is_vector(LLVMTypeOf(whole)))
        return LLVMBuildInsertElement(unit->builder, whole, part, integer(unit->i32, component), "");
    if (!is_aggregate(LLVMTypeOf(whole)))
        return part;
    unsigned field = find_field(LLVMTypeOf(whole), &component);
    part = build_insert_component(unit, LLVMBuildExtractValue(unit->builder, whole, field, ""), part, component);
    return LLVMBuildInsertValue(unit->builder, whole, part, field, "");
}

LLVMTypeRef lanes_of(const struct widener *w, LLVMTypeRef scalar)
{
    return LLVMVectorType(scalar, w->tile.lanes);
}

unsigned part_count(const struct widener *w, LLVMValueRef value)
{
    return shape_of(&w->shapes, value)->by_row ? tile_parts(w->tile) : w->tile.vectors;
}

unsigned piece_count(const struct widener *w, LLVMValueRef value)
{
    const struct shape *shape = shape_of(&w->shapes, value);
    if (shape->form == FORM_AFFINE)
        return shape->by_row ? w->tile.rows : 1;
    return part_count(w, value) * component_count(LLVMTypeOf(value));
}

LLVMTypeRef piece_type(const struct widener *w, LLVMValueRef value, unsigned piece)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (shape_of(&w->shapes, value)->form == FORM_AFFINE)
        return type;
    return lanes_of(w, component_type(type, piece % component_count(type)));
}

LLVMValueRef *define_pieces(struct widener *w, LLVMValueRef value)
{
    LLVMValueRef *pieces = NEW(LLVMValueRef, piece_count(w, value) + 1);
    map_set(&w->values, value, (void *)pieces);
    return pieces;
}

LLVMValueRef base_of(const struct widener *w, LLVMValueRef value, unsigned row)
{
    const LLVMValueRef *pieces = (const LLVMValueRef *)map_get(&w->values, value);
    return pieces ? pieces[shape_of(&w->shapes, value)->by_row ? row : 0] : value;
}

LLVMValueRef vector_of(const struct widener *w, LLVMValueRef value, unsigned part, unsigned component)
{
    struct unit *unit = w->unit;
    const struct shape *shape = shape_of(&w->shapes, value);
    if (shape->form != FORM_AFFINE) {
        const LLVMValueRef *pieces = (const LLVMValueRef *)map_get(&w->values, value);
        return pieces[part % part_count(w, value) * component_count(LLVMTypeOf(value)) + component];
    }
    LLVMValueRef base = build_extract_component(unit, base_of(w, value, part / w->tile.vectors), component);
    if (!shape->offsets)
        return build_splat(unit, base, w->tile.lanes);
    const int64_t *offsets = shape->offsets + (size_t)(part % w->tile.vectors) * w->tile.lanes;
    if (is_pointer(LLVMTypeOf(base)))
        return build_offset(unit, base, build_constants(unit->i64, offsets, w->tile.lanes));
    return build_binary(unit, LLVMAdd, build_splat(unit, base, w->tile.lanes),
                        build_constants(LLVMTypeOf(base), offsets, w->tile.lanes));
}

LLVMValueRef build_splat(struct unit *unit, LLVMValueRef scalar, unsigned count)
{
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), count));
    return build_slice(unit, build_insert_component(unit, vector, scalar, 0), 0, 0, count);
}

LLVMValueRef build_constants(LLVMTypeRef type, const int64_t *values, unsigned count)
{
    LLVMValueRef *elements = NEW(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        elements[i] = integer(type, values[i]);
    return LLVMConstVector(elements, count);
}

LLVMValueRef build_shuffle(struct unit *unit, LLVMValueRef first, LLVMValueRef second, const int64_t *picks,
                           unsigned count)
{
    LLVMValueRef *elements = NEW(LLVMValueRef, count);
    bool identity = count == LLVMGetVectorSize(LLVMTypeOf(first));
    for (unsigned i = 0; i < count; i++) {
        elements[i] = picks[i] < 0 ? LLVMGetPoison(unit->i32) : integer(unit->i32, picks[i]);
        identity &= picks[i] == i;
    }
    if (identity)
        return first;
    return LLVMBuildShuffleVector(unit->builder, first, second ? second : LLVMGetPoison(LLVMTypeOf(first)),
                                  LLVMConstVector(elements, count), "");
}

static const int64_t *sequence(unsigned first, unsigned step, unsigned count)
{
    int64_t *picks = NEW(int64_t, count);
    for (unsigned i = 0; i < count; i++)
        picks[i] = first + i * step;
    return picks;
}

LLVMValueRef build_slice(struct unit *unit, LLVMValueRef vector, unsigned first, unsigned step, unsigned count)
{
    return build_shuffle(unit, vector, NULL, sequence(first, step, count), count);
}

LLVMValueRef build_concatenation(struct unit *unit, const LLVMValueRef *vectors, unsigned count)
{
    if (count == 1)
        return vectors[0];
    LLVMValueRef *pairs = NEW(LLVMValueRef, (count + 1) / 2);
    unsigned length = 2 * LLVMGetVectorSize(LLVMTypeOf(vectors[0]));
    for (unsigned i = 0; i < count; i += 2)
        pairs[i / 2] =
            build_shuffle(unit, vectors[i], i + 1 < count ? vectors[i + 1] : NULL, sequence(0, 1, length), length);
    return build_concatenation(unit, pairs, (count + 1) / 2);
}

void build_transposition(struct unit *unit, LLVMValueRef vectors[4])
{
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(vectors[0]));
    for (unsigned run = 1; run <= 2; run++) {
        LLVMValueRef old[] = {vectors[0], vectors[run == 1 ? 1 : 2], vectors[run == 1 ? 2 : 1], vectors[3]};
        for (unsigned i = 0; i < 4; i++) {
            int64_t picks[MAX_TILE_LANES];
            for (unsigned lane = 0; lane < lanes; lane++)
                picks[lane] = lane / run % 2 * lanes + lane / 4 * 4 + i % 2 * 2 + (run == 1 ? lane % 4 / 2 : lane % 2);
            vectors[i] = build_shuffle(unit, old[i & 2], old[(i & 2) + 1], picks, lanes);
        }
    }
}

LLVMValueRef build_lane(struct unit *unit, LLVMValueRef vector, unsigned lane)
{
    return LLVMBuildExtractElement(unit->builder, vector, integer(unit->i32, lane), "");
}

LLVMValueRef whole_tile(const struct widener *w, LLVMValueRef value)
{
    LLVMValueRef parts[MAX_TILE_LANES] = {0};
    for (unsigned part = 0; part < tile_parts(w->tile); part++)
        parts[part] = vector_of(w, value, part, 0);
    return build_concatenation(w->unit, parts, tile_parts(w->tile));
}

LLVMValueRef build_mask_bits(struct unit *unit, LLVMValueRef mask)
{
    return LLVMBuildBitCast(unit->builder, mask,
                            LLVMIntTypeInContext(unit->context, LLVMGetVectorSize(LLVMTypeOf(mask))), "");
}

LLVMValueRef build_any(struct unit *unit, const LLVMValueRef *masks, unsigned count)
{
    LLVMValueRef merged = masks[0];
    for (unsigned i = 1; i < count; i++)
        merged = build_binary(unit, LLVMOr, merged, masks[i]);
    LLVMValueRef bits = build_mask_bits(unit, merged);
    return build_compare(unit, LLVMIntNE, bits, integer(LLVMTypeOf(bits), 0));
}

LLVMValueRef build_all(struct unit *unit, LLVMValueRef mask)
{
    LLVMValueRef bits = build_mask_bits(unit, mask);
    return build_compare(unit, LLVMIntEQ, bits, integer(LLVMTypeOf(bits), -1));
}

LLVMValueRef build_within(struct unit *unit, LLVMValueRef mask, LLVMValueRef condition)
{
    return mask ? build_select(unit, mask, condition, LLVMConstNull(LLVMTypeOf(mask))) : condition;
}

LLVMValueRef mask_of(const struct widener *w, unsigned part)
{
    return w->mask ? w->mask[part] : NULL;
}

LLVMValueRef mask_for_result(const struct widener *w, LLVMValueRef value, unsigned part)
{
    LLVMValueRef mask = mask_of(w, part);
    while (mask && (part += part_count(w, value)) < tile_parts(w->tile))
        mask = build_binary(w->unit, LLVMOr, mask, w->mask[part]);
    return mask;
}
