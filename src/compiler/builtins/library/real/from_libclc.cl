/* The maths functions that come from libclc. tools/pack.c supplies each `libclc_` function. */
#include "real.h"

#define FROM_LIBCLC(result, name, parameters, arguments) \
    BUILTIN result libclc_##name parameters; \
    ONE_LINE(result, name, parameters, libclc_##name arguments)
#define UNARY(name) FROM_LIBCLC(real, name, (real x), (x))
/* libclc loses the sign of a zero in these. */
#define ODD(name) \
    BUILTIN real libclc_##name(real x); \
    ONE_LINE(real, name, (real x), with_sign_of(libclc_##name(x), x))
#define BINARY(name) FROM_LIBCLC(real, name, (real x, real y), (x, y))

UNARY(acos)
UNARY(acosh)
UNARY(acospi)
ODD(asin)
UNARY(asinh)
ODD(asinpi)
UNARY(atanh)
ODD(atanpi)
BINARY(atan2pi)
UNARY(lgamma)
UNARY(logb)
FROM_LIBCLC(int, ilogb, (real x), (x))
BINARY(fdim)
BINARY(maxmag)
BINARY(minmag)
BINARY(nextafter)

/* libclc has no forms for generic pointers. */
#define WITH_POINTER(name, type) \
    BUILTIN real libclc_##name(real x, private type *second); \
    BUILTIN real name(real x, type *second) \
    { \
        type result; \
        real first = libclc_##name(x, &result); \
        *second = result; \
        return first; \
    }

WITH_POINTER(fract, real)
WITH_POINTER(frexp, int)
WITH_POINTER(lgamma_r, int)
WITH_POINTER(modf, real)

/* Its remainders of floats flush denormals. Those of doubles are exact, so they serve for both. */
BUILTIN double libclc_fmod(double x, double y);
BUILTIN double libclc_remainder(double x, double y);
BUILTIN double libclc_remquo(double x, double y, private int *quotient);

ONE_LINE(real, remainder, (real x, real y), libclc_remainder(x, y))

BUILTIN real remquo(real x, real y, int *quotient)
{
    int low_bits;
    real rest = libclc_remquo(x, y, &low_bits);
    *quotient = low_bits;
    return rest;
}

SLOW_PATH __attribute__((const)) real rare_fmod(real x, real y)
{
    return libclc_fmod(x, y);
}

BUILTIN real fmod(real x, real y)
{
    /* A quotient that a real can hold is right, or one too large if the division rounded up to it. */
    real dividend = magnitude(x), divisor = magnitude(y), quotient = trunc(dividend / divisor);
    if (RARELY(!(quotient < FIRST_UNIT) | (divisor > LARGEST)))
        return rare_fmod(x, y);
    real rest = fma(-quotient, divisor, dividend);
    return with_sign_of(rest < 0 ? rest + divisor : rest, x);
}
