/* Each file of this folder is compiled twice, with `real` a float and a double. This is what they share. */
#pragma once

#include "../one_line.h"
#include "coefficients.h"

/* Only `multiply_add` may fuse, since much here depends on each rounding. */
#pragma OPENCL FP_CONTRACT OFF

#if REAL_BITS == 32
typedef float real;
typedef uint word;
#define BY_PRECISION(for_float, for_double) for_float
#else
typedef double real;
typedef ulong word;
#define BY_PRECISION(for_float, for_double) for_double
#endif
typedef real real2 __attribute__((ext_vector_type(2)));
typedef real real3 __attribute__((ext_vector_type(3)));
typedef real real4 __attribute__((ext_vector_type(4)));

#define MANTISSA_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
#define SIGN_BIT ((word)1 << (REAL_BITS - 1))
/* Compare with this rather than with infinity, which LLVM turns into a test of bits that is long on vectors. */
#define LARGEST BY_PRECISION(FLT_MAX, DBL_MAX)
#define LEAST_DENORMAL BY_PRECISION(0x1p-149f, 0x1p-1074)
#define LEAST_NORMAL BY_PRECISION(FLT_MIN, DBL_MIN)
/* From this on, every real is an integer. */
#define FIRST_UNIT ((real)((word)1 << MANTISSA_BITS))
/* Adding this to a small real rounds it to an integer, which is then in the low bits of the sum. */
#define ROUNDER (FIRST_UNIT * 1.5f)

/* ln 2 in two parts. The first has few enough bits that its product with an exponent is exact. */
#define LN2_HIGH BY_PRECISION(0x1.62e4p-1f, 0x1.62e42fefa38p-1)
#define LN2_LOW BY_PRECISION(0x1.7f7d1cp-20f, 0x1.ef35793c7673p-45)
#define LOG10_2_HIGH BY_PRECISION(0x1.3442p-2f, 0x1.34413509f78p-2)
#define LOG10_2_LOW BY_PRECISION(-0x1.95ec1p-19f, 0x1.fef311f12b358p-46)

#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* The same instructions as the built-ins, without a module to load for each. */
#define magnitude __builtin_elementwise_abs
#define with_sign_of __builtin_elementwise_copysign
#define square_root __builtin_elementwise_sqrt

HELPER word bits_of(real x)
{
    return __builtin_astype(x, word);
}

HELPER real from_bits(word bits)
{
    return __builtin_astype(bits, real);
}

/* Negates `x` if the top bit of `sign` is set. */
HELPER real flip_sign(real x, word sign)
{
    return from_bits(bits_of(x) ^ (sign & SIGN_BIT));
}

/* For the exponent of a normal number. */
HELPER real power_of_two(int exponent)
{
    return from_bits((word)(exponent + EXPONENT_BIAS) << MANTISSA_BITS);
}

/* Always a select, since it is simplified before it is inlined. `?:` stays a branch if an operand is costly. */
static inline __attribute__((unused)) real choose(bool condition, real if_true, real if_false)
{
    return condition ? if_true : if_false;
}

/* Both keep a NaN in `x`, and are one instruction on x86. */
HELPER real at_most(real x, real most)
{
    return most < x ? most : x;
}

HELPER real at_least(real x, real least)
{
    return least > x ? least : x;
}

/* Fused where the machine can. */
HELPER real multiply_add(real a, real b, real c)
{
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}

/* A long polynomial is split into its even and odd terms, which halves the chain of dependent operations. The two
 * lowest terms stay out of the split, since they decide the error. */
HELPER real evaluate(real x, const real *coefficients, int count)
{
    int split = count > 9 ? 2 : count - 1;
    real sum = coefficients[count - 1];
    if (count > 9) {
        real sums[2] = {coefficients[count - 1], coefficients[count - 2]};
#pragma unroll
        for (int i = count - 3; i >= split; i--)
            sums[(count - 1 - i) % 2] = multiply_add(sums[(count - 1 - i) % 2], x * x, coefficients[i]);
        sum = multiply_add(sums[count % 2], x, sums[1 - count % 2]);
    }
#pragma unroll
    for (int i = split - 1; i >= 0; i--)
        sum = multiply_add(sum, x, coefficients[i]);
    return sum;
}

#define POLYNOMIAL(name, x) \
    evaluate(x, (real[]){name##_COEFFICIENTS}, sizeof((real[]){name##_COEFFICIENTS}) / sizeof(real))

/* An unevaluated sum, for about twice the precision. */
struct pair {
    real high, low;
};

/* `larger` is zero or has at least the exponent of `smaller`. */
HELPER struct pair exact_sum(real larger, real smaller)
{
    real high = larger + smaller;
    return (struct pair){high, (larger - high) + smaller};
}

HELPER struct pair split_in_halves(real x)
{
    real high = from_bits(bits_of(x) & (word)-1 << (MANTISSA_BITS / 2 + 1));
    return (struct pair){high, x - high};
}

/* a * b + c with nearly one rounding, for a `c` that cancels the leading half of the product. */
HELPER real residual(real a, real b, real c)
{
    if (__weft_has_fma())
        return __builtin_elementwise_fma(a, b, c);
    struct pair x = split_in_halves(a), y = split_in_halves(b);
    return (((x.high * y.high + c) + x.high * y.low) + x.low * y.high) + x.low * y.low;
}

HELPER struct pair exact_product(real a, real b)
{
    return (struct pair){a * b, residual(a, b, -(a * b))};
}
