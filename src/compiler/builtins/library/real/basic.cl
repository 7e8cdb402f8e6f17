/* Maths functions with exact results, common functions and relational functions. */
#include "real.h"

ONE_LINE(real, fabs, (real x), magnitude(x))
ONE_LINE(real, copysign, (real x, real y), with_sign_of(x, y))
ONE_LINE(real, ceil, (real x), __builtin_elementwise_ceil(x))
ONE_LINE(real, floor, (real x), __builtin_elementwise_floor(x))
ONE_LINE(real, trunc, (real x), __builtin_elementwise_trunc(x))
ONE_LINE(real, rint, (real x), __builtin_elementwise_rint(x))
ONE_LINE(real, round, (real x), trunc(x + with_sign_of(from_bits(bits_of(0.5f) - 1), x)))
/* What LLVM's minnum and maxnum give for two zeros, or for a signalling NaN, depends on the code that they become. */
ONE_LINE(real, fmin, (real x, real y), choose(y != y, x, at_most(y, x)))
ONE_LINE(real, fmax, (real x, real y), choose(y != y, x, at_least(y, x)))
ONE_LINE(real, mad, (real a, real b, real c), multiply_add(a, b, c))
ONE_LINE(real, nan, (word code), from_bits(code | bits_of(INFINITY) | (word)1 << (MANTISSA_BITS - 1)))

HELPER int normal_exponent_near(int n)
{
    return __builtin_elementwise_min(__builtin_elementwise_max(n, 1 - EXPONENT_BIAS), EXPONENT_BIAS);
}

/* The largest step comes last. If an earlier one rounds, the result is zero in any case. */
BUILTIN real ldexp(real x, int n)
{
    int last = normal_exponent_near(n), middle = normal_exponent_near(n - last);
    return x * power_of_two(normal_exponent_near(n - last - middle)) * power_of_two(middle) * power_of_two(last);
}

ONE_LINE(real, min, (real x, real y), at_most(x, y))
ONE_LINE(real, max, (real x, real y), at_least(x, y))
/* As with fmin and fmax, a NaN becomes the lower bound. */
ONE_LINE(real, clamp, (real x, real least, real most), at_most(at_least(least, x), most))
ONE_LINE(real, degrees, (real x), (x * (real)(180 / M_PI)))
ONE_LINE(real, radians, (real x), (x * (real)(M_PI / 180)))
ONE_LINE(real, mix, (real x, real y, real share), multiply_add(y - x, share, x))
ONE_LINE(real, step, (real edge, real x), x < edge ? 0 : 1)
ONE_LINE(real, sign, (real x), x != x ? 0 : x == 0 ? x : with_sign_of((real)1, x))

BUILTIN real smoothstep(real low, real high, real x)
{
    real t = clamp((x - low) / (high - low), (real)0, (real)1);
    return t * t * multiply_add(t, -2, 3);
}

ONE_LINE(int, isequal, (real x, real y), x == y)
ONE_LINE(int, isnotequal, (real x, real y), x != y)
ONE_LINE(int, isgreater, (real x, real y), x > y)
ONE_LINE(int, isgreaterequal, (real x, real y), x >= y)
ONE_LINE(int, isless, (real x, real y), x < y)
ONE_LINE(int, islessequal, (real x, real y), x <= y)
ONE_LINE(int, islessgreater, (real x, real y), __builtin_islessgreater(x, y))
ONE_LINE(int, isordered, (real x, real y), !__builtin_isunordered(x, y))
ONE_LINE(int, isunordered, (real x, real y), __builtin_isunordered(x, y))
ONE_LINE(int, isfinite, (real x), magnitude(x) <= LARGEST)
ONE_LINE(int, isinf, (real x), magnitude(x) > LARGEST)
ONE_LINE(int, isnan, (real x), x != x)
ONE_LINE(int, isnormal, (real x), (magnitude(x) >= LEAST_NORMAL) & (magnitude(x) <= LARGEST))
ONE_LINE(int, signbit, (real x), bits_of(x) >> (REAL_BITS - 1))
