/* The maths functions that are one or two instructions of NVIDIA's GPUs. */
#define REAL_BITS 32
#include "../real/real.h"

#define INSTRUCTION(name) __asm__("llvm.nvvm." name) __attribute__((const))

float exp2_estimate(float) INSTRUCTION("ex2.approx.ftz.f32");
float log2_estimate(float) INSTRUCTION("lg2.approx.ftz.f");
float sin_estimate(float) INSTRUCTION("sin.approx.ftz.f");
float cos_estimate(float) INSTRUCTION("cos.approx.ftz.f");
float sqrt_estimate(float) INSTRUCTION("sqrt.approx.ftz.f");
float reciprocal_estimate(float) INSTRUCTION("rcp.approx.ftz.f");
/* These keep denormals and special values, and are within 2 ulp. */
float float_exp2(float) INSTRUCTION("ex2.approx.f32");
float float_rsqrt(float) INSTRUCTION("rsqrt.approx.f");
double double_rsqrt(double) INSTRUCTION("rsqrt.approx.d");

ONE_LINE(float, native_exp2, (float x), exp2_estimate(x))
ONE_LINE(float, native_exp, (float x), exp2_estimate((x * M_LOG2E_F)))
ONE_LINE(float, native_exp10, (float x), exp2_estimate((x * (float)(M_LN10 / M_LN2))))
ONE_LINE(float, native_log2, (float x), log2_estimate(x))
ONE_LINE(float, native_log, (float x), log2_estimate(x) * M_LN2_F)
ONE_LINE(float, native_log10, (float x), log2_estimate(x) * (float)(M_LN2 / M_LN10))
ONE_LINE(float, native_powr, (float x, float y), exp2_estimate(log2_estimate(x) * y))
ONE_LINE(float, native_sin, (float x), sin_estimate(x))
ONE_LINE(float, native_cos, (float x), cos_estimate(x))
ONE_LINE(float, native_tan, (float x), sin_estimate(x) * reciprocal_estimate(cos_estimate(x)))
ONE_LINE(float, native_sqrt, (float x), sqrt_estimate(x))
ONE_LINE(float, native_rsqrt, (float x), __weft_rsqrt_estimate(x))
ONE_LINE(float, native_recip, (float x), reciprocal_estimate(x))
ONE_LINE(float, native_divide, (float x, float y), (x * reciprocal_estimate(y)))

ONE_LINE(float, rsqrt, (float x), float_rsqrt(x))
ONE_LINE(double, rsqrt, (double x), double_rsqrt(x))

/* The form of real/error_gamma.cl, with estimates where the limit of 16 ulp leaves room for them. */
BUILTIN float erfc(float x)
{
    float a = at_most(magnitude(x), 10.1f), t = reciprocal_estimate(multiply_add(a, 0.5f, 1)), v = a * t;
    struct pair square = exact_product(-a, a);
    float power = square.high * M_LOG2E_F;
    /* exp(-a * a) = 2^power * exp(rest), and `rest` is tiny. */
    float rest = multiply_add(power, 0x1.05c61p-29f, multiply_add(power, -M_LN2_F, square.high)) + square.low;
    float factor = multiply_add(POLYNOMIAL(ERFC, v), v * t, t);
    float result = float_exp2(power) * multiply_add(factor, rest, factor);
    return x < 0 ? 2 - result : result;
}

#define EXTREMES(real) \
    ONE_LINE(real, fmin, (real x, real y), __builtin_elementwise_minimumnum(x, y)) \
    ONE_LINE(real, fmax, (real x, real y), __builtin_elementwise_maximumnum(x, y)) \
    ONE_LINE(real, min, (real x, real y), fmin(x, y)) \
    ONE_LINE(real, max, (real x, real y), fmax(x, y)) \
    ONE_LINE(real, clamp, (real x, real least, real most), fmin(fmax(x, least), most))

EXTREMES(float)
EXTREMES(double)

#define DOT_PRODUCT(result, left, right, letters, signs) \
    result dot_##letters(uint, uint, uint) INSTRUCTION("idp4a." signs); \
    ONE_LINE(result, dot, (left a, right b), dot_##letters(as_uint(a), as_uint(b), 0)) \
    ONE_LINE(result, dot_4x8packed_##letters##_##result, (uint a, uint b), dot_##letters(a, b, 0))

DOT_PRODUCT(uint, uchar4, uchar4, uu, "u.u")
DOT_PRODUCT(int, char4, char4, ss, "s.s")
DOT_PRODUCT(int, uchar4, char4, us, "u.s")
DOT_PRODUCT(int, char4, uchar4, su, "s.u")
