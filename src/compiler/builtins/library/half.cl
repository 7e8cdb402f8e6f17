/* The half-precision functions that derive.c cannot make by rounding the result for floats. */
#include "one_line.h"

ONE_LINE(half, nan, (ushort code), as_half((ushort)(code | 0x7e00)))
ONE_LINE(int, isnormal, (half x), (ushort)((as_ushort(x) & 0x7fff) - 0x0400) < 0x7800)
/* Where the sum is inexact in a double, it is far from a tie between halves. */
ONE_LINE(half, fma, (half a, half b, half c), convert_half((double)(float)a *(float)b + (float)c))

BUILTIN half nextafter(half x, half y)
{
    float from = x, to = y;
    if (!(from < to || from > to))
        return from == to ? y : (half)(from + to);
    if (from == 0)
        return as_half((ushort)((as_ushort(y) & 0x8000) | 1));
    return as_half((ushort)(as_ushort(x) + ((from < to) == (from > 0) ? 1 : -1)));
}

BUILTIN half fract(half x, half *whole)
{
    float wide_whole, part = fract((float)x, &wide_whole);
    *whole = wide_whole;
    return part > 0x1.ffcp-1f ? 0x1.ffcp-1f : part;
}

#define TWO_RESULTS(name) \
    BUILTIN half name(half x, half *second) \
    { \
        float wide_second, first = name((float)x, &wide_second); \
        *second = wide_second; \
        return first; \
    }

TWO_RESULTS(modf)
TWO_RESULTS(sincos)

/* These do not work element by element. */
#define GEOMETRIC(n) \
    ONE_LINE(half, dot, (half##n p, half##n q), dot(convert_float##n(p), convert_float##n(q))) \
    ONE_LINE(half, length, (half##n p), length(convert_float##n(p))) \
    ONE_LINE(half, distance, (half##n p, half##n q), distance(convert_float##n(p), convert_float##n(q))) \
    ONE_LINE(half##n, normalize, (half##n p), convert_half##n(normalize(convert_float##n(p))))

GEOMETRIC(2)
GEOMETRIC(3)
GEOMETRIC(4)
