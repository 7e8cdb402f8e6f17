/* The maths functions that are libclc's as they stand. tools/pack.c supplies each `libclc_` function. */
#include "real.h"

#define FROM_LIBCLC(result, name, parameters, arguments) \
    BUILTIN result libclc_##name parameters; \
    ONE_LINE(result, name, parameters, libclc_##name arguments)
#define UNARY(name) FROM_LIBCLC(real, name, (real x), (x))
#define BINARY(name) FROM_LIBCLC(real, name, (real x, real y), (x, y))

UNARY(acos)
UNARY(acosh)
UNARY(acospi)
UNARY(asin)
UNARY(asinh)
UNARY(asinpi)
UNARY(atanh)
UNARY(atanpi)
BINARY(atan2pi)
UNARY(cospi)
UNARY(sinpi)
UNARY(tanpi)
UNARY(lgamma)
UNARY(logb)
FROM_LIBCLC(int, ilogb, (real x), (x))
BINARY(fdim)
BINARY(maxmag)
BINARY(minmag)
BINARY(nextafter)
BINARY(remainder)

/* libclc has no forms for generic pointers. */
#define SECOND_RESULT(name, type, ...) \
    { \
        type result; \
        real first = libclc_##name(__VA_ARGS__, &result); \
        *second = result; \
        return first; \
    }
#define UNARY_WITH_POINTER(name, type) \
    BUILTIN real libclc_##name(real x, private type *second); \
    BUILTIN real name(real x, type *second) SECOND_RESULT(name, type, x)

UNARY_WITH_POINTER(fract, real)
UNARY_WITH_POINTER(frexp, int)
UNARY_WITH_POINTER(lgamma_r, int)
UNARY_WITH_POINTER(modf, real)

BUILTIN real libclc_remquo(real x, real y, private int *second);
BUILTIN real remquo(real x, real y, int *second) SECOND_RESULT(remquo, int, x, y)
