/* The error function and the gamma function. */
#include "exponential.h"

/* erfc(a) for a >= 0. */
HELPER real positive_erfc(real a)
{
    a = at_most(a, BY_PRECISION(10.1f, 27.3)); /* where the result has become zero */
    real t = 1 / multiply_add(a, BY_PRECISION(0.5f, 0.25), 1), v = a * t;
    struct pair square = exact_product(-a, a);
    struct reduced reduced = reduce_by_ln2(square.high);
    /* The longer polynomial would cancel badly if it were not centred. */
    real factor = BY_PRECISION(multiply_add(POLYNOMIAL(ERFC, v), v * t, t), POLYNOMIAL(ERFC, v - 2) * t);
    return scale(exp_near_zero(reduced.rest + square.low) * factor, reduced.exponent);
}

BUILTIN real erfc(real x)
{
    real result = positive_erfc(magnitude(x));
    return x < 0 ? 2 - result : result;
}

BUILTIN real erf(real x)
{
    if (magnitude(x) < 1)
        return x * POLYNOMIAL(ERF, x * x);
    /* The bound is where the result has become 1. It avoids denormals, which are slow. */
    return with_sign_of(1 - positive_erfc(at_most(magnitude(x), 6)), x);
}

/* libclc takes the exponential of lgamma, which is far outside the limit of 16 ulp. */
#if REAL_BITS == 32
ONE_LINE(float, tgamma, (float x), tgamma((double)x))
#else
/* Every factor is exact, since it is a multiple of the last place of x and no larger. */
HELPER real gamma_by_recurrence(real x)
{
    real f = x - rint(x), inverse = multiply_add(POLYNOMIAL(GAMMA, f), f, 1), product = 1;
    if (x > 0.5) {
        for (real factor = x - 1; factor > f; factor--)
            product *= factor;
        return product / inverse;
    }
    for (real factor = x; factor <= f; factor++)
        product *= factor;
    return 1 / inverse / product;
}

SLOW_PATH real gamma(real x)
{
    if (x != x || (x < 0 && x == rint(x)))
        return NAN;
    if (magnitude(x) < 12 || (x > 0 && x < 24 && x == rint(x)))
        return gamma_by_recurrence(x);
    /* Stirling's formula, with its power in two halves so that it overflows only if the result does. */
    real a = at_most(magnitude(x), 200), root = powr(a, a / 2 - 0.25);
    real rest = root * exp(-a) * POLYNOMIAL(STIRLING, 1 / a);
    return x > 0 ? rest * root : M_PI / (a * sinpi(x) * rest) / root;
}

ONE_LINE(real, tgamma, (real x), gamma(x))
#endif
