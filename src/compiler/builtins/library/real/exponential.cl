/* Exponentials and hyperbolic functions. */
#include "exponential.h"

BUILTIN real exp(real x)
{
    struct reduced reduced = reduce_by_ln2(within(x, EXP_LIMIT));
    return scale(exp_near_zero(reduced.rest), reduced.exponent);
}

BUILTIN real exp2(real x)
{
    x = within(x, EXP_LIMIT * (real)M_LOG2E);
    real rounded = x + EXPONENT_ROUNDER, r = x - (rounded - EXPONENT_ROUNDER);
    return scale(multiply_add(POLYNOMIAL(EXP2, r), r, 1), bits_of(rounded));
}

BUILTIN real exp10(real x)
{
    struct reduced reduced =
        reduce(within(x, EXP_LIMIT * (real)M_LOG10E), (real)(M_LN10 / M_LN2), LOG10_2_HIGH, LOG10_2_LOW);
    return scale(multiply_add(POLYNOMIAL(EXP10, reduced.rest), reduced.rest, 1), reduced.exponent);
}

/* Beyond this, exp(x) leaves no trace of a 1 added to it. */
#define SATURATION BY_PRECISION(18.0f, 38.0)

HELPER real expm1_near_zero(real r)
{
    return multiply_add(POLYNOMIAL(EXPM1, r), r * r, r);
}

/* For |x| <= SATURATION. */
HELPER real moderate_expm1(struct reduced x)
{
    real power = from_bits((x.exponent - EXPONENT_BIAS) << MANTISSA_BITS);
    return multiply_add(expm1_near_zero(x.rest), power, power - 1);
}

BUILTIN real expm1(real x)
{
    struct reduced reduced = reduce_by_ln2(at_most(at_least(x, -SATURATION), EXP_LIMIT));
    real large = scale(1 + expm1_near_zero(reduced.rest), reduced.exponent);
    return with_sign_of(choose(x > SATURATION, large, moderate_expm1(reduced)), x);
}

BUILTIN real sinh(real x)
{
    struct reduced reduced = reduce_by_ln2(at_most(magnitude(x), EXP_LIMIT));
    real t = moderate_expm1(reduced), large = scale(1 + expm1_near_zero(reduced.rest), reduced.exponent - 1);
    return with_sign_of(choose(magnitude(x) > SATURATION, large, (t + t / (t + 1)) / 2), x);
}

BUILTIN real cosh(real x)
{
    struct reduced reduced = reduce_by_ln2(at_most(magnitude(x), EXP_LIMIT));
    real half_exp = scale(exp_near_zero(reduced.rest), reduced.exponent - 1);
    return half_exp + 0.25f / half_exp;
}

BUILTIN real tanh(real x)
{
    real t = moderate_expm1(reduce_by_ln2(at_most(2 * magnitude(x), SATURATION + 2)));
    return with_sign_of(t / (t + 2), x);
}
