/* The native_, half_ and fast_ functions. The native ones keep about 20 bits, as they do on GPUs, but give up
 * denormals, large angles and most special values. */
#define REAL_BITS 32
#include "real/logarithm.h"

BUILTIN float native_exp2(float x)
{
    /* At the bounds, the power of two has the bits of zero and of infinity. */
    x = at_most(at_least(x, -EXPONENT_BIAS), EXPONENT_BIAS + 1);
    float rounded = x + (ROUNDER + EXPONENT_BIAS), r = x - (rounded - (ROUNDER + EXPONENT_BIAS));
    return multiply_add(POLYNOMIAL(NATIVE_EXP2, r), r, 1) * from_bits(bits_of(rounded) << MANTISSA_BITS);
}

BUILTIN float native_log2(float x)
{
    struct decomposed parts = decompose(x);
    return choose(x == 0, -INFINITY,
                  multiply_add(POLYNOMIAL(NATIVE_LOG2, parts.fraction), parts.fraction, parts.exponent));
}

/* sin(x - n pi), negated if the low bit of `rounded` is set. */
HELPER float shifted_sine(float x, float n, float rounded)
{
    float r = multiply_add(n, -0x1.fb5444p-11f, multiply_add(n, -0x1.92p1f, x)), z = r * r;
    return flip_sign(multiply_add(POLYNOMIAL(NATIVE_SIN, z), z * r, r), bits_of(rounded) << 31);
}

BUILTIN float native_sin(float x)
{
    float rounded = multiply_add(x, M_1_PI_F, ROUNDER);
    return shifted_sine(x, rounded - ROUNDER, rounded);
}

BUILTIN float native_cos(float x)
{
    float rounded = multiply_add(x, M_1_PI_F, 0.5f) + ROUNDER;
    return shifted_sine(x, (rounded - ROUNDER) - 0.5f, rounded);
}

BUILTIN float native_rsqrt(float x)
{
    float estimate = __weft_rsqrt_estimate(x), error = multiply_add(-(x * estimate), estimate, 1);
    /* An estimate of zero or infinity has no finite error, and stays as it is. */
    return estimate * at_least(0.5f, multiply_add(error, 0.5f, 1));
}

ONE_LINE(float, native_exp, (float x), native_exp2((x * M_LOG2E_F)))
ONE_LINE(float, native_exp10, (float x), native_exp2((x * (float)(M_LN10 / M_LN2))))
ONE_LINE(float, native_log, (float x), native_log2(x) * M_LN2_F)
ONE_LINE(float, native_log10, (float x), native_log2(x) * (float)(M_LN2 / M_LN10))
ONE_LINE(float, native_powr, (float x, float y), native_exp2(native_log2(x) * y))
ONE_LINE(float, native_tan, (float x), native_sin(x) / native_cos(x))
ONE_LINE(float, native_sqrt, (float x), square_root(x))
ONE_LINE(float, native_recip, (float x), 1 / x)
ONE_LINE(float, native_divide, (float x, float y), x / y)

/* The half_ functions must get special values right, and the full ones are then nearly as quick. */
#define SAME_AS_FULL(name) ONE_LINE(float, half_##name, (float x), name(x))

SAME_AS_FULL(cos)
SAME_AS_FULL(exp)
SAME_AS_FULL(exp2)
SAME_AS_FULL(exp10)
SAME_AS_FULL(log)
SAME_AS_FULL(log2)
SAME_AS_FULL(log10)
SAME_AS_FULL(rsqrt)
SAME_AS_FULL(sin)
SAME_AS_FULL(sqrt)
SAME_AS_FULL(tan)
ONE_LINE(float, half_powr, (float x, float y), powr(x, y))
ONE_LINE(float, half_recip, (float x), 1 / x)
ONE_LINE(float, half_divide, (float x, float y), x / y)

/* A vector whose square is below the least normal number is its own fast_normalize. */
#define FAST_LENGTHS(type) \
    ONE_LINE(float, fast_length, (type p), square_root(dot(p, p))) \
    ONE_LINE(float, fast_distance, (type p, type q), fast_length(p - q)) \
    ONE_LINE(type, fast_normalize, (type p), (p * choose(dot(p, p) < FLT_MIN, 1, native_rsqrt(dot(p, p)))))

FAST_LENGTHS(float)
FAST_LENGTHS(float2)
FAST_LENGTHS(float3)
FAST_LENGTHS(float4)
