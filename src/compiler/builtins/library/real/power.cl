/* Powers and roots. Zeros and negative numbers are common bases, so they stay in vector code. */
#include "exponential.h"
#include "logarithm.h"

#define TWO_THIRDS_LOW BY_PRECISION(-0x1.555556p-26f, 0x1.5555555555555p-55)

/* log(x) for a positive finite x, with the extra bits that multiplying it by an exponent will use up. */
HELPER struct pair long_log(real x)
{
    /* log(1 + f) = 2 s + s^3 (2/3 + z P(z)), where s = f / (2 + f) and z = s^2. */
    struct decomposed parts = decompose_any(x);
    real f = parts.fraction, inverse = 1 / (2 + f), s = f * inverse;
    real s_low = residual(-s, f, multiply_add(s, -2, f)) * inverse;
    struct pair z = exact_product(s, s), cube = exact_product(z.high, s);
    struct pair factor = exact_sum((real)2 / 3, multiply_add(POLYNOMIAL(LONG_LOG, z.high), z.high, TWO_THIRDS_LOW));
    struct pair tail = exact_product(cube.high, factor.high);
    real low = multiply_add(s_low, multiply_add(z.high, 2, 2), parts.exponent * LN2_LOW);
    /* A float's exponents are too small to need these. */
    if (REAL_BITS == 64)
        low +=
            multiply_add(multiply_add(z.low, s, cube.low), factor.high, multiply_add(cube.high, factor.low, tail.low));

    struct pair mantissa = exact_sum(2 * s, tail.high), sum = exact_sum(parts.exponent * LN2_HIGH, mantissa.high);
    return (struct pair){sum.high, sum.low + (mantissa.low + low)};
}

/* exp((y + y_low) log x) for a positive finite x. It is a NaN where the product is. */
HELPER real power(real x, real y, real y_low)
{
    struct pair logarithm = long_log(x), product = exact_product(logarithm.high, y);
    real low = multiply_add(logarithm.low, y, product.low), bounded = within(product.high, EXP_LIMIT);
    if (y_low != 0)
        low = multiply_add(logarithm.high, y_low, low);
    struct reduced reduced = reduce_by_ln2(bounded);
    real r = reduced.rest + (bounded == product.high ? low : 0);
    /* Adding the 1 last makes exact powers, such as those of ten, come out exactly. */
    return scale(1 + multiply_add(POLYNOMIAL(EXP, r), r * r, r), reduced.exponent);
}

/* Corrects what `power` gave for |x|, if that is zero, infinite or a NaN. */
HELPER real with_extreme_base(real result, real x, real y)
{
    real exponent = y * choose(x == 0, -INFINITY, magnitude(x));
    real extreme = choose(exponent < 0, 0, exponent);
    return choose(x == 0, extreme, choose(magnitude(x) <= LARGEST, result, extreme));
}

BUILTIN real pow(real x, real y)
{
    if (y == 2)
        return x * x;
    real result = power(magnitude(x), y, 0);
    if (RARELY(!is_positive_normal(x) | !(magnitude(y) <= LARGEST))) {
        bool whole = __builtin_elementwise_trunc(y) == y, odd = whole & (__builtin_elementwise_trunc(y / 2) != y / 2);
        result = choose(magnitude(x) == 1 || y == 0, 1, with_extreme_base(result, x, y));
        result = choose(x < 0 && x >= -LARGEST && !whole, NAN, flip_sign(result, odd ? bits_of(x) : 0));
    }
    return result;
}

BUILTIN real powr(real x, real y)
{
    real result = power(x, y, 0);
    return RARELY(!is_positive_normal(x)) ? choose(x < 0, NAN, with_extreme_base(result, x, y)) : result;
}

BUILTIN real pown(real x, int n)
{
    if (n == 2)
        return x * x;
    /* A float cannot hold every int. */
    struct pair y = REAL_BITS == 64 ? (struct pair){n, 0} : exact_sum(n & ~0xff, n & 0xff);
    real result = with_extreme_base(power(magnitude(x), y.high, y.low), x, y.high);
    return choose(n == 0, 1, flip_sign(result, n & 1 ? bits_of(x) : 0));
}

BUILTIN real rootn(real x, int n)
{
    real degree = n, y = 1 / degree;
    real result = with_extreme_base(power(magnitude(x), y, residual(-y, degree, 1) * y), x, y);
    return choose(n == 0 || (x < 0 && !(n & 1)), NAN, flip_sign(result, n & 1 ? bits_of(x) : 0));
}

BUILTIN real cbrt(real x)
{
    /* Scaling towards 1 keeps the cube below from overflowing or being denormal. */
    bool small = magnitude(x) < 1;
    real a = magnitude(x) * (small ? 0x1p108f : 0x1p-108f);
    /* A third of the exponent field gives a^(-1/3) within 4%. Each step then raises the error to its fourth power. */
    uint top = bits_of(a) >> (REAL_BITS - 32);
    real y = from_bits((word)(BY_PRECISION(0x54a2fa8c, 0x553ef0ff) - top / 3) << (REAL_BITS - 32));
#pragma unroll
    for (int step = 0; step < REAL_BITS / 32; step++) {
        real h = multiply_add(-(a * y), y * y, 1);
        y = multiply_add(y * h, multiply_add(multiply_add(h, (real)14 / 81, (real)2 / 9), h, (real)1 / 3), y);
    }
    real root = a * (y * y);
    root = multiply_add(multiply_add(-(root * root), root, a), y * y * ((real)1 / 3), root);
    return choose((a > 0) & (a <= LARGEST), with_sign_of(root * (small ? 0x1p-36f : 0x1p36f), x), x);
}

ONE_LINE(real, sqrt, (real x), square_root(x))

BUILTIN real rsqrt(real x)
{
#if REAL_BITS == 32
    /* One step of Newton's would leave over 3 ulp, so this has the series' next term too. */
    real estimate = __weft_rsqrt_estimate(x), error = multiply_add(-(x * estimate), estimate, 1);
    real correction = error * multiply_add(error, 0.375f, 0.5f);
    /* It is infinite or a NaN for every argument that is not a positive normal number. */
    if (!RARELY(!(correction < 1)))
        return multiply_add(estimate, correction, estimate);
#endif
    return 1 / square_root(x);
}
