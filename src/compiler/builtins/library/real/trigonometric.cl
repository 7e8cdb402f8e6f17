/* Sines, cosines, tangents and arc tangents. */
#include "real.h"

/* From here on, an argument needs more bits of pi than `reduce` has. */
#define REDUCTION_LIMIT BY_PRECISION(0x1p19f, (__weft_has_fma() ? 0x1p36 : 0x1p20))

/* |x| = quadrant * pi / 2 + r, and the sine and cosine of r. */
struct angle {
    real sine, cosine;
    word quadrant; /* in the low bits */
};

/* a - n * pi / 2. With no fused multiply-add, the leading parts of pi / 2 are short enough for exact products. */
HELPER real subtract_quadrants(real a, real n)
{
#if REAL_BITS == 32
    if (!__weft_has_fma())
        return ((double)a - n * 0x1.921fb544p0) - n * 0x1.0b4611a626331p-34;
    return multiply_add(n, 0x1.ee59dap-50f, multiply_add(n, 0x1.777a5cp-25f, multiply_add(n, -0x1.921fb6p0f, a)));
#else
    if (!__weft_has_fma())
        return (((a - n * 0x1.921fb544p0) - n * 0x1.0b4611a6p-34) - n * 0x1.3198a2ep-69) - n * 0x1.b839a252049c1p-104;
    real rest = multiply_add(n, -0x1.1a62633145c07p-54, multiply_add(n, -0x1.921fb54442d18p0, a));
    return multiply_add(n, 0x1.f1976b7ed8fbcp-110, rest);
#endif
}

HELPER struct angle angle_of(real r, word quadrant)
{
    real z = r * r;
    return (struct angle){multiply_add(POLYNOMIAL(SIN, z), z * r, r), multiply_add(POLYNOMIAL(COS, z), z, 1), quadrant};
}

/* A sine and a cosine of one argument share all of this once they are inlined. */
HELPER struct angle reduce(real x)
{
    real rounded = multiply_add(magnitude(x), (real)M_2_PI, ROUNDER);
    return angle_of(subtract_quadrants(magnitude(x), rounded - ROUNDER), bits_of(rounded));
}

HELPER real sin_of(struct angle angle, real x)
{
    return flip_sign(angle.quadrant & 1 ? angle.cosine : angle.sine, angle.quadrant << (REAL_BITS - 2) ^ bits_of(x));
}

HELPER real cos_of(struct angle angle, real x)
{
    (void)x;
    return flip_sign(angle.quadrant & 1 ? angle.sine : angle.cosine, (angle.quadrant + 1) << (REAL_BITS - 2));
}

HELPER real tan_of(struct angle angle, real x)
{
    bool odd = angle.quadrant & 1;
    real ratio = (odd ? angle.cosine : angle.sine) / (odd ? angle.sine : angle.cosine);
    return flip_sign(ratio, angle.quadrant << (REAL_BITS - 1) ^ bits_of(x));
}

/* The sine of |x| + quadrants * pi / 2, for a large x. One function serves all, since it takes time to compile. */
__attribute__((cold, noinline, const)) double __large_angle_sine(double x, uint quadrants);

#if REAL_BITS == 64
/* Payne and Hanek's reduction: of the bits of 2 / pi, only a window has a bearing on x * 2 / pi modulo 4. */
double __large_angle_sine(double x, uint quadrants)
{
    static constant ulong bits[] = {0, TWO_OVER_PI_WORDS};
    if (magnitude(x) == INFINITY)
        return NAN;
    ulong mantissa = (bits_of(x) & ((1UL << MANTISSA_BITS) - 1)) | 1UL << MANTISSA_BITS, window[3];
    uint start = (bits_of(magnitude(x)) >> MANTISSA_BITS) - (EXPONENT_BIAS + MANTISSA_BITS + 2 - 64);
    for (uint i = 0; i < 3; i++)
        window[i] = ((uint128)bits[start / 64 + i] << 64 | bits[start / 64 + i + 1]) << start % 64 >> 64;

    /* Two bits before the point, and 126 after it. */
    uint128 turns =
        ((uint128)(mantissa * window[0]) << 64) + (uint128)mantissa * window[1] + ((uint128)mantissa * window[2] >> 64);
    ulong top = turns >> 64, nearest = (top + (1UL << 61)) >> 62;
    long rest = top - (nearest << 62);
    double high = rest, low = (rest - (long)high) + (ulong)turns * 0x1p-64;
    double r = multiply_add(high, M_PI_2, multiply_add(low, M_PI_2, high * 0x1.1a62633145c07p-54)) * 0x1p-62;
    return sin_of(angle_of(r, nearest + quadrants), 0);
}
#endif

HELPER real large_sin(real x)
{
    return __large_angle_sine(x, x < 0 ? 2 : 0);
}

HELPER real large_cos(real x)
{
    return __large_angle_sine(x, 1);
}

HELPER real large_tan(real x)
{
    return large_sin(x) / large_cos(x);
}

#define PERIODIC(name) \
    ONE_LINE(real, name, (real x), RARELY(magnitude(x) >= REDUCTION_LIMIT) ? large_##name(x) : name##_of(reduce(x), x))

PERIODIC(sin)
PERIODIC(cos)
PERIODIC(tan)

BUILTIN real sincos(real x, real *cosine)
{
    struct angle angle = reduce(x);
    real sine = sin_of(angle, x), other = cos_of(angle, x);
    if (RARELY(magnitude(x) >= REDUCTION_LIMIT)) {
        sine = large_sin(x);
        other = large_cos(x);
    }
    *cosine = other;
    return sine;
}

/* Every subtraction here is exact. */
HELPER struct angle reduce_half_turns(real x)
{
    real a = multiply_add(__builtin_elementwise_trunc(magnitude(x) / 2), -2, magnitude(x));
    real rounded = multiply_add(a, 2, ROUNDER);
    return angle_of(multiply_add(rounded - ROUNDER, -0.5f, a) * (real)M_PI, bits_of(rounded));
}

/* Adding zero makes a zero positive. */
ONE_LINE(real, sinpi, (real x), flip_sign(sin_of(reduce_half_turns(x), 0) + 0, bits_of(x)))
ONE_LINE(real, cospi, (real x), cos_of(reduce_half_turns(x), 0) + 0)
ONE_LINE(real, tanpi, (real x), sinpi(x) / cospi(x))

/* For 0 <= t <= 1. If `steep`, t is the tangent's inverse. */
HELPER real first_quadrant_atan(real t, bool steep)
{
    real z = t * t, angle = multiply_add(POLYNOMIAL(ATAN, z), z * t, t);
    return steep ? (real)M_PI_2 - angle : angle;
}

BUILTIN real atan(real x)
{
    real a = magnitude(x);
    return with_sign_of(first_quadrant_atan(at_most(a, 1) / at_least(a, 1), a > 1), x);
}

BUILTIN real atan2(real y, real x)
{
    /* Two zeros count as a slope of 0, and two infinities as one of 1. */
    real rise = magnitude(y), run = magnitude(x);
    real smaller = at_most(rise, run), larger = at_least(at_least(run, rise), LEAST_DENORMAL);
    real angle = first_quadrant_atan(choose(smaller == larger, 1, smaller / larger), rise > run);
    return with_sign_of(bits_of(x) & SIGN_BIT ? (real)M_PI - angle : angle, y);
}
