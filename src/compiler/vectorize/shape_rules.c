/* How integer and pointer arithmetic carries lanes' offsets from operands to results. */
#include "compiler/lower/primitive.h"
#include "compiler/vectorize/shapes.h"

enum { LARGEST_OFFSET = 1 << 20 };

struct derivation {
    struct shapes *shapes;
    LLVMValueRef instruction;
    unsigned width;
    struct shape fallback; /* the result if no rule applies */
    struct shape result;   /* being built: the operands' weakest form */
};

static LLVMValueRef operand(const struct derivation *d, unsigned index)
{
    return LLVMGetOperand(d->instruction, index);
}

static const struct shape *operand_shape(const struct derivation *d, unsigned index)
{
    return shape_of(d->shapes, operand(d, index));
}

static unsigned alignment_of(const struct derivation *d, unsigned index)
{
    const struct shape *shape = operand_shape(d, index);
    if (shape->offsets || !integer_bits(LLVMTypeOf(operand(d, index))))
        return shape->alignment;
    return ir_trailing_zeros(operand(d, index), d->shapes->unit->module);
}

/* Adds `factor` times `offsets` to `sum`. Returns false if that gets large. */
static bool accumulate(const struct derivation *d, int64_t *sum, const int64_t *offsets, int64_t factor)
{
    if (offsets && (factor > LARGEST_OFFSET || factor < -LARGEST_OFFSET))
        return false;
    for (unsigned lane = 0; offsets && lane < d->width; lane++)
        sum[lane] += offsets[lane] * factor;
    return true;
}

/* Offsets must fit the result's type, so that they mean the same after an extension. */
static struct shape with_offsets(const struct derivation *d, const int64_t *offsets, unsigned alignment, enum rule rule)
{
    unsigned bits = integer_bits(LLVMTypeOf(d->instruction));
    int64_t limit = bits && bits < 23 ? ((int64_t)1 << bits) / 4 : LARGEST_OFFSET;
    struct ir_range range = offset_range(offsets, d->width);
    bool flat = !range.low && !range.high;
    if (!flat && (range.low < -limit || range.high >= limit))
        return d->fallback;
    struct shape shape = d->result;
    shape.offsets = flat ? NULL : offsets;
    shape.alignment = (unsigned)min_u64(alignment, bits ? min_u64(bits - 1, 30) : 30);
    shape.rule = rule;
    return shape;
}

static struct shape sum_shape(const struct derivation *d, int64_t sign, enum rule rule)
{
    int64_t *sum = NEW(int64_t, d->width);
    accumulate(d, sum, operand_shape(d, 0)->offsets, 1);
    accumulate(d, sum, operand_shape(d, 1)->offsets, sign);
    return with_offsets(d, sum, (unsigned)min_u64(alignment_of(d, 0), alignment_of(d, 1)), rule);
}

static struct shape product_shape(const struct derivation *d, bool shifts)
{
    int64_t factor = 0, *product = NEW(int64_t, d->width);
    if (!constant_of(operand(d, 1), &factor) || (shifts && (factor < 0 || factor > 30)))
        return d->fallback;
    factor = shifts ? (int64_t)1 << factor : factor;
    if (!factor || !accumulate(d, product, operand_shape(d, 0)->offsets, factor))
        return d->fallback;
    return with_offsets(d, product, alignment_of(d, 0) + (unsigned)__builtin_ctzll((uint64_t)factor), RULE_COPY);
}

static struct shape address_shape(const struct derivation *d)
{
    struct ir_offset offset;
    int64_t *sum = NEW(int64_t, d->width);
    if (!ir_describe_offset(d->instruction, &offset))
        return d->fallback;
    accumulate(d, sum, operand_shape(d, 0)->offsets, 1);
    for (unsigned i = 0; i < offset.count; i++) {
        const int64_t *offsets = shape_of(d->shapes, offset.terms[i].index)->offsets;
        if ((offsets && integer_bits(LLVMTypeOf(offset.terms[i].index)) != 64) ||
            !accumulate(d, sum, offsets, offset.terms[i].scale))
            return d->fallback;
    }
    return with_offsets(d, sum, 0, RULE_COPY);
}

/* A result that holds only for some values of the base: assumed where that can be tested early, else only likely. */
static struct shape supposing(const struct derivation *d, enum rule rule, unsigned index, bool flat)
{
    struct shape shape = with_offsets(d, flat ? NULL : operand_shape(d, index)->offsets, 0, rule);
    shape.operand = index;
    if (shape.form == FORM_AFFINE && !(shape.early && map_get(&d->shapes->decisive, d->instruction)))
        shape.form = FORM_LIKELY;
    return shape;
}

/* How many values the operand spans in one row. */
static uint64_t row_span(const struct derivation *d, unsigned index)
{
    struct ir_range range = offset_range(operand_shape(d, index)->offsets, d->width);
    return (uint64_t)(range.high - range.low) + 1;
}

/* Whether the operand has enough values for most tiles to miss any one of them. */
static bool ranges_widely(const struct derivation *d, unsigned index, uint64_t span)
{
    struct ir_range range = ir_signed_range(operand(d, index), d->shapes->unit->module);
    return (uint64_t)range.high - (uint64_t)range.low >= 2 * span - 1;
}

static struct shape extension_shape(const struct derivation *d, bool is_signed)
{
    const struct shape *source = operand_shape(d, 0);
    unsigned bits = integer_bits(LLVMTypeOf(operand(d, 0)));
    if (bits > 32)
        return d->fallback;
    /* The base is some active lane's value less its offset, and must not have wrapped in that step. */
    struct ir_range value = ir_signed_range(operand(d, 0), d->shapes->unit->module);
    struct ir_range offsets = offset_range(source->offsets, d->width);
    int64_t end = (int64_t)1 << (bits - 1);
    if (!is_signed && LLVMGetNNeg(d->instruction) && value.low < 0)
        value.low = 0;
    bool safe = value.low >= offsets.high - end && value.high < end + offsets.low && (is_signed || value.low >= 0);
    if (safe || has_tag(d->shapes->unit, d->instruction, TAG_SMALL_INDEX))
        return with_offsets(d, source->offsets, source->alignment, RULE_SIGN_EXTEND);
    struct shape shape = supposing(d, RULE_SLOPE_ONE, 0, false);
    shape.alignment = source->alignment;
    return shape;
}

/* Whether the operand's base and offsets have no bit in common. */
static bool has_disjoint_offsets(const struct derivation *d, unsigned index)
{
    const struct shape *shape = operand_shape(d, index);
    struct ir_range range = offset_range(shape->offsets, d->width);
    bool disjoint = shape->form == FORM_AFFINE && range.low >= 0 && range.high < (int64_t)1 << shape->alignment;
    d->shapes->assumes_aligned_ids |= disjoint && shape->trusts_ids;
    return disjoint;
}

static struct shape exact_bits_shape(const struct derivation *d, LLVMOpcode opcode, int64_t constant)
{
    const struct shape *source = operand_shape(d, 0);
    int64_t *offsets = NEW(int64_t, d->width), low = constant & (((int64_t)1 << source->alignment) - 1);
    bool shifts = opcode == LLVMLShr || opcode == LLVMAShr;
    for (unsigned lane = 0; lane < d->width; lane++) {
        int64_t offset = source->offsets[lane];
        if (shifts)
            offsets[lane] = offset >> (constant & 63);
        else
            offsets[lane] = opcode == LLVMAnd ? offset & low : opcode == LLVMOr ? offset | low : offset ^ low;
    }
    if (shifts)
        return with_offsets(d, offsets, source->alignment - (unsigned)min_u64(source->alignment, constant & 63),
                            RULE_COPY);
    return with_offsets(d, offsets, source->alignment, RULE_HIGH_BITS);
}

static bool looks_like_low_mask(LLVMValueRef value)
{
    int64_t constant = 0;
    while (LLVMIsACastInst(value) || opcode_of(value) == LLVMFreeze)
        value = LLVMGetOperand(value, 0);
    return (opcode_of(value) == LLVMAdd || opcode_of(value) == LLVMXor) &&
           constant_of(LLVMGetOperand(value, 1), &constant) && constant == -1;
}

static bool is_only_compared(LLVMValueRef value)
{
    FOR_USES (use, value)
        if (opcode_of(LLVMGetUser(use)) != LLVMICmp)
            return false;
    return true;
}

static struct shape bits_shape(const struct derivation *d, LLVMOpcode opcode, unsigned index)
{
    int64_t constant = 0;
    uint64_t span = row_span(d, index);
    bool shifts = opcode == LLVMLShr || opcode == LLVMAShr;
    if (!constant_of(operand(d, 1), &constant)) {
        if (shifts)
            return index == 0 ? supposing(d, RULE_LEVEL, 0, true) : d->fallback;
        if (opcode == LLVMAnd && (looks_like_low_mask(operand(d, !index)) || !is_only_compared(d->instruction)))
            return supposing(d, RULE_SLOPE_ONE, index, false);
        return has_disjoint_offsets(d, index) ? supposing(d, RULE_NO_LOW_BITS, index, opcode == LLVMAnd) : d->fallback;
    }
    if (has_disjoint_offsets(d, 0))
        return exact_bits_shape(d, opcode, constant);
    if (opcode == LLVMXor && constant == -1) {
        int64_t *negated = NEW(int64_t, d->width);
        accumulate(d, negated, operand_shape(d, 0)->offsets, -1);
        return with_offsets(d, negated, 0, RULE_COPY);
    }
    if (shifts && constant >= 0 && constant < 62 && (uint64_t)1 << constant >= 2 * span)
        return supposing(d, RULE_LEVEL, 0, true);
    if (opcode == LLVMAnd && is_power_of_two((uint64_t)constant + 1) && (uint64_t)constant + 1 >= 2 * span)
        return supposing(d, RULE_SLOPE_ONE, 0, false);
    if (opcode == LLVMAnd && is_power_of_two(-(uint64_t)constant) && -(uint64_t)constant >= 2 * span)
        return supposing(d, RULE_LEVEL, 0, true);
    return d->fallback;
}

static struct shape division_shape(const struct derivation *d, bool is_quotient)
{
    int64_t divisor = 0;
    if (operand_shape(d, 1)->offsets || (constant_of(operand(d, 1), &divisor) && divisor < 2 * (int64_t)row_span(d, 0)))
        return d->fallback;
    return supposing(d, is_quotient ? RULE_LEVEL : RULE_SLOPE_ONE, 0, is_quotient);
}

static struct shape comparison_shape(const struct derivation *d, unsigned index)
{
    bool flat = !operand_shape(d, index)->offsets;
    if (flat)
        index = !operand_shape(d, 0)->by_row;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(d->instruction);
    bool equality = predicate == LLVMIntEQ || predicate == LLVMIntNE;
    if (!d->shapes->assume || !integer_bits(LLVMTypeOf(operand(d, 0))) ||
        !ranges_widely(d, index, flat ? d->shapes->tile.rows : row_span(d, index)))
        return d->fallback;
    struct shape shape = supposing(d, equality && !flat ? RULE_OUTSIDE : RULE_LEVEL, index, true);
    shape.by_row = false;
    return shape.form == FORM_AFFINE ? shape : d->fallback;
}

static struct shape select_shape(struct derivation *d)
{
    const struct shape *condition = operand_shape(d, 0), *yes = operand_shape(d, 1), *no = operand_shape(d, 2);
    if (yes->form == FORM_VARYING || no->form == FORM_VARYING)
        return d->fallback;
    d->result.form = is_flat(condition) ? (enum form)max_u64(yes->form, no->form) : FORM_LIKELY;
    if (same_offsets(d->shapes, yes->offsets, no->offsets))
        return yes->offsets ? with_offsets(d, yes->offsets, 0, RULE_COPY) : d->fallback;
    return yes->offsets && no->offsets ? d->fallback : supposing(d, RULE_PICK, yes->offsets ? 1 : 2, false);
}

static bool is_minimum_or_maximum(LLVMValueRef call)
{
    return is_intrinsic(call, "llvm.smin") || is_intrinsic(call, "llvm.smax") || is_intrinsic(call, "llvm.umin") ||
           is_intrinsic(call, "llvm.umax");
}

/* For instructions with one operand that has offsets, which is number `index`. */
static struct shape one_sided_shape(const struct derivation *d, LLVMOpcode opcode, unsigned index)
{
    const struct shape *source = operand_shape(d, index);
    switch (opcode) {
    case LLVMMul:
    case LLVMShl:
        return product_shape(d, opcode == LLVMShl);
    case LLVMPtrToInt:
    case LLVMIntToPtr:
        if (size_of(d->shapes->unit, LLVMTypeOf(operand(d, 0))) != 8)
            return d->fallback;
        __attribute__((fallthrough));
    case LLVMTrunc:
    case LLVMAddrSpaceCast:
    case LLVMFreeze:
        return with_offsets(d, source->offsets, source->alignment, RULE_COPY);
    case LLVMSExt:
    case LLVMZExt:
        return extension_shape(d, opcode == LLVMSExt);
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
    case LLVMLShr:
    case LLVMAShr:
        return bits_shape(d, opcode, index);
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem:
        return division_shape(d, opcode == LLVMUDiv || opcode == LLVMSDiv);
    case LLVMICmp:
        return comparison_shape(d, index);
    case LLVMCall:
        if (is_minimum_or_maximum(d->instruction) && ranges_widely(d, index, row_span(d, index)))
            return supposing(d, RULE_SLOPE_ONE, index, false);
        return d->fallback;
    default:
        return d->fallback;
    }
}

struct shape integer_shape(struct shapes *shapes, LLVMValueRef instruction, struct shape result)
{
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMOpcode opcode = opcode_of(instruction);
    struct derivation d = {shapes, instruction, tile_width(shapes->tile), result, result};
    if (is_vector(type) || integer_bits(type) > 64 || !(integer_bits(type) || is_pointer(type)))
        return result;
    if (result.form != FORM_VARYING)
        return opcode == LLVMICmp && is_flat(&result) && result.by_row ? comparison_shape(&d, 0) : result;
    if (opcode == LLVMSelect)
        return select_shape(&d);

    unsigned with_offsets_count = 0, index = 0;
    d.result.form = FORM_AFFINE;
    for (unsigned i = 0; i < input_count(instruction); i++) {
        d.result.form = (enum form)max_u64(d.result.form, operand_shape(&d, i)->form);
        if (operand_shape(&d, i)->offsets) {
            with_offsets_count++;
            index = i;
        }
    }
    if (d.result.form == FORM_VARYING)
        return result;
    if (opcode == LLVMGetElementPtr)
        return address_shape(&d);
    if (opcode == LLVMAdd || opcode == LLVMSub)
        return sum_shape(&d, opcode == LLVMSub ? -1 : 1, RULE_COPY);
    if (opcode == LLVMOr && LLVMGetIsDisjoint(instruction) &&
        !(LLVMIsAConstantInt(operand(&d, 1)) && has_disjoint_offsets(&d, 0)))
        return sum_shape(&d, 1, RULE_ADD);
    return with_offsets_count == 1 ? one_sided_shape(&d, opcode, index) : result;
}
