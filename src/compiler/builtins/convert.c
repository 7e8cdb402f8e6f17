/* Makes convert_TYPE[N][_sat][_ROUNDING], from instructions that every vector unit has. */
#include "compiler/builtins/generate.h"

static uint64_t largest(const struct number *integer)
{
    return UINT64_MAX >> (64 - integer->precision);
}

static LLVMValueRef convert_integer(struct library *library, LLVMValueRef value, const struct number *from,
                                    const struct number *to, bool saturate)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    bool is_signed = from->kind == NUMBER_SIGNED;
    if (saturate && is_signed && (to->kind == NUMBER_UNSIGNED || to->bits < from->bits)) {
        uint64_t least = to->kind == NUMBER_SIGNED ? ~largest(to) : 0;
        value = build_intrinsic(library, "llvm.smax", value, integer_constant(type, least));
    }
    if (saturate && to->precision < from->precision)
        value =
            build_intrinsic(library, is_signed ? "llvm.smin" : "llvm.umin", value, integer_constant(type, largest(to)));
    return LLVMBuildIntCast2(library->builder, value, integers_like(type, to->bits), is_signed, "");
}

/* `value` if it stands in `relation` to `bound`, else `bound`, also for a NaN: one instruction on x86. */
static LLVMValueRef build_bounded(struct library *library, LLVMValueRef value, LLVMRealPredicate relation, double bound)
{
    LLVMValueRef limit = floating_constant(LLVMTypeOf(value), bound);
    return LLVMBuildSelect(library->builder, LLVMBuildFCmp(library->builder, relation, value, limit, ""), value, limit,
                           "");
}

static LLVMValueRef convert_to_integer(struct library *library, LLVMValueRef value, const struct number *from,
                                       const struct number *to, bool saturate, enum rounding rounding)
{
    static const char *const intrinsics[ROUND_DOWN + 1] = {
        [ROUND_TO_EVEN] = "llvm.rint", [ROUND_UP] = "llvm.ceil", [ROUND_DOWN] = "llvm.floor"};
    LLVMBuilderRef builder = library->builder;
    if (from->element == ELEMENT_HALF) {
        value = build_floating_conversion(library, value, from, number_of('f'), ROUND_DEFAULT);
        from = number_of('f');
    }
    LLVMTypeRef type = LLVMTypeOf(value), result_type = integers_like(type, to->bits);
    LLVMValueRef original = value;
    /* The largest integer of the result's type that the argument's can hold. */
    unsigned lost_bits = to->precision > from->precision ? to->precision - from->precision : 0;
    double highest = (double)(largest(to) >> lost_bits << lost_bits);

    if (saturate) {
        if (to->kind == NUMBER_SIGNED)
            value = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealORD, value, value, ""), value,
                                    LLVMConstNull(type), "");
        value = build_bounded(library, value, LLVMRealOGT, to->kind == NUMBER_SIGNED ? -(double)(largest(to) + 1) : 0);
        value = build_bounded(library, value, LLVMRealOLT, highest);
    }
    if (intrinsics[rounding])
        value = build_intrinsic(library, intrinsics[rounding], value, NULL);
    if (to->bits < 32)
        value = LLVMBuildFPToSI(builder, value, integers_like(type, 32), "");
    else
        value = LLVMBuildCast(builder, to->kind == NUMBER_SIGNED ? LLVMFPToSI : LLVMFPToUI, value, result_type, "");
    /* Out of range, the result is any number, but it is a number. */
    if (!saturate)
        value = LLVMBuildFreeze(builder, value, "");
    value = LLVMBuildTruncOrBitCast(builder, value, result_type, "");
    if (saturate && lost_bits) {
        LLVMValueRef over = LLVMBuildFCmp(builder, LLVMRealOGT, original, floating_constant(type, highest), "");
        value = LLVMBuildSelect(builder, over, integer_constant(result_type, largest(to)), value, "");
    }
    return value;
}

/* A number rounded to the nearest, and how its magnitude compares with the exact one. */
struct rounded {
    LLVMValueRef bits, grew, shrank;
};

/* Neighbouring magnitudes have consecutive bits, from zero to infinity. */
static LLVMValueRef build_step(struct library *library, LLVMValueRef bits, LLVMOpcode step, LLVMValueRef condition)
{
    return LLVMBuildBinOp(library->builder, step, bits,
                          LLVMBuildZExt(library->builder, condition, LLVMTypeOf(bits), ""), "");
}

static LLVMValueRef round_directed(struct library *library, struct rounded nearest, enum rounding rounding)
{
    LLVMBuilderRef builder = library->builder;
    if (rounding == ROUND_TO_ZERO)
        return build_step(library, nearest.bits, LLVMSub, nearest.grew);
    LLVMValueRef away = LLVMBuildICmp(builder, rounding == ROUND_UP ? LLVMIntSGE : LLVMIntSLT, nearest.bits,
                                      LLVMConstNull(LLVMTypeOf(nearest.bits)), "");
    return LLVMBuildSelect(builder, away, build_step(library, nearest.bits, LLVMAdd, nearest.shrank),
                           build_step(library, nearest.bits, LLVMSub, nearest.grew), "");
}

static bool is_directed(enum rounding rounding)
{
    return rounding != ROUND_DEFAULT && rounding != ROUND_TO_EVEN;
}

static struct rounded narrow_to_nearest(struct library *library, LLVMValueRef value, const struct number *to)
{
    LLVMBuilderRef builder = library->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef narrow = LLVMBuildFPTrunc(builder, value, number_type(library, to, width_of(type)), "");
    LLVMValueRef before = build_intrinsic(library, "llvm.fabs", value, NULL);
    LLVMValueRef after = build_intrinsic(library, "llvm.fabs", LLVMBuildFPExt(builder, narrow, type, ""), NULL);
    return (struct rounded){LLVMBuildBitCast(builder, narrow, integers_like(type, to->bits), ""),
                            LLVMBuildFCmp(builder, LLVMRealOGT, after, before, ""),
                            LLVMBuildFCmp(builder, LLVMRealOLT, after, before, "")};
}

/* Rounds a double to the odd one of its two neighbouring floats, after which rounding again is harmless. */
static LLVMValueRef narrow_to_odd(struct library *library, LLVMValueRef value)
{
    LLVMBuilderRef builder = library->builder;
    struct rounded nearest = narrow_to_nearest(library, value, number_of('f'));
    LLVMValueRef inexact = LLVMBuildOr(builder, nearest.grew, nearest.shrank, "");
    LLVMValueRef odd = build_step(library, round_directed(library, nearest, ROUND_TO_ZERO), LLVMOr, inexact);
    return LLVMBuildBitCast(builder, odd, number_type(library, number_of('f'), width_of(LLVMTypeOf(value))), "");
}

/* Halves are converted only from and to floats. */
LLVMValueRef build_floating_conversion(struct library *library, LLVMValueRef value, const struct number *from,
                                       const struct number *to, enum rounding rounding)
{
    LLVMBuilderRef builder = library->builder;
    unsigned width = width_of(LLVMTypeOf(value));
    LLVMTypeRef type = number_type(library, to, width);
    if (from->element == ELEMENT_HALF && to->element == 'd')
        value = LLVMBuildFPExt(builder, value, number_type(library, number_of('f'), width), "");
    if (from->element == 'd' && to->element == ELEMENT_HALF)
        value = narrow_to_odd(library, value);
    if (to->bits >= from->bits || !is_directed(rounding))
        return LLVMBuildFPCast(builder, value, type, "");
    return LLVMBuildBitCast(builder, round_directed(library, narrow_to_nearest(library, value, to), rounding), type,
                            "");
}

/* `to` is float or double. */
static LLVMValueRef convert_from_integer(struct library *library, LLVMValueRef value, const struct number *from,
                                         const struct number *to, enum rounding rounding)
{
    LLVMBuilderRef builder = library->builder;
    LLVMTypeRef type = LLVMTypeOf(value), result_type = number_type(library, to, width_of(type));
    bool is_signed = from->kind == NUMBER_SIGNED;
    LLVMValueRef nearest = LLVMBuildCast(builder, is_signed ? LLVMSIToFP : LLVMUIToFP, value, result_type, "");
    if (!is_directed(rounding) || from->precision <= to->precision)
        return nearest;

    LLVMValueRef before = value, magnitude = build_intrinsic(library, "llvm.fabs", nearest, NULL);
    if (is_signed)
        before = build_intrinsic(library, "llvm.smax", value, LLVMBuildNeg(builder, value, ""));
    /* Only an unsigned number can round to beyond the unsigned type. */
    LLVMValueRef after =
        convert_to_integer(library, magnitude, to, number_of(from->bits == 32 ? 'j' : 'm'), !is_signed, ROUND_DEFAULT);
    LLVMValueRef grew = LLVMBuildICmp(builder, LLVMIntUGT, after, before, "");
    if (!is_signed)
        grew = LLVMBuildOr(builder, grew,
                           LLVMBuildICmp(builder, LLVMIntEQ, after, integer_constant(type, UINT64_MAX), ""), "");
    struct rounded rounded = {LLVMBuildBitCast(builder, nearest, integers_like(type, to->bits), ""), grew,
                              LLVMBuildICmp(builder, LLVMIntULT, after, before, "")};
    return LLVMBuildBitCast(builder, round_directed(library, rounded, rounding), result_type, "");
}

static LLVMValueRef convert(struct library *library, LLVMValueRef value, const struct number *from,
                            const struct number *to, bool saturate, enum rounding rounding)
{
    if (to->kind != NUMBER_FLOATING)
        return from->kind == NUMBER_FLOATING ? convert_to_integer(library, value, from, to, saturate, rounding)
                                             : convert_integer(library, value, from, to, saturate);
    if (from->kind != NUMBER_FLOATING) {
        if (to->element != ELEMENT_HALF)
            return convert_from_integer(library, value, from, to, rounding);
        /* An integer that a float cannot hold is far beyond the largest half. */
        value = convert_from_integer(library, value, from, number_of('f'), ROUND_DEFAULT);
        from = number_of('f');
    }
    return build_floating_conversion(library, value, from, to, rounding);
}

LLVMValueRef generate_conversion(struct library *library, const struct signature *signature)
{
    const char *name = signature->name;
    const struct parameter *parameter = &signature->parameters[0];
    if (!skip_prefix(&name, "convert_") || signature->count != 1 || !is_numeric(signature) || parameter->pointer)
        return NULL;
    const struct number *to = parse_number_name(&name);
    unsigned width = parse_width(&name);
    bool saturate = skip_prefix(&name, "_sat");
    enum rounding rounding = parse_rounding(&name);
    if (!to || *name || width != parameter->width)
        return NULL;

    LLVMValueRef value = LLVMGetParam(begin_numeric_function(library, signature, number_type(library, to, width)), 0);
    return end_function(library, convert(library, value, number_of(parameter->element), to, saturate, rounding));
}
