/* The fused multiply-add, also for machines that have no instruction for it. */
#include "one_line.h"

#pragma OPENCL FP_CONTRACT OFF

/* The product is exact in a double. The sum is rounded to odd, after which rounding to a float is harmless. */
HELPER float emulated_fma(float a, float b, float c)
{
    double product = (double)a * b, sum = product + c;
    double c_part = sum - product, error = (product - (sum - c_part)) + (c - c_part);
    ulong bits = as_ulong(sum), odd = (bits - ((bits ^ as_ulong(error)) >> 63)) | 1;
    return error < 0 || error > 0 ? as_double(odd) : sum;
}

/* A magnitude of mantissa * 2^exponent. */
struct term {
    uint128 mantissa;
    int exponent;
};

HELPER int leading_zeros(uint128 value)
{
    return value >> 64 ? __builtin_clzl(value >> 64) : 64 + __builtin_clzl(value);
}

/* The mantissa has exactly 53 bits. `x` is finite and not zero. */
HELPER struct term unpack(double x)
{
    int field = as_ulong(x) >> 52 & 0x7ff;
    ulong mantissa = (as_ulong(x) & ((1UL << 52) - 1)) | (ulong)(field != 0) << 52;
    int shift = __builtin_clzl(mantissa) - 11;
    return (struct term){mantissa << shift, (field ? field : 1) - 1075 - shift};
}

/* The lowest bit records whether any was lost. */
HELPER uint128 shift_right_sticky(uint128 value, int count)
{
    return count > 127 ? value != 0 : value >> count | (value >> count << count != value);
}

SLOW_PATH double emulated_fma(double a, double b, double c)
{
    if (a == 0 || b == 0 || !__builtin_isfinite(a) || !__builtin_isfinite(b))
        return a * b + c;
    if (!__builtin_isfinite(c))
        return c;
    if (c == 0)
        return a * b;

    /* Both terms get their leading bit at 124 or 125. */
    struct term left = unpack(a), right = unpack(b), addend = unpack(c);
    int product_exponent = left.exponent + right.exponent - 20, addend_exponent = addend.exponent - 73;
    int exponent = __builtin_elementwise_max(product_exponent, addend_exponent);
    uint128 product = shift_right_sticky(left.mantissa * right.mantissa << 20, exponent - product_exponent);
    uint128 other = shift_right_sticky(addend.mantissa << 73, exponent - addend_exponent);
    bool product_negative = (a < 0) != (b < 0), negative = product > other ? product_negative : c < 0;
    uint128 sum = product_negative == (c < 0) ? product + other : product > other ? product - other : other - product;
    if (sum == 0)
        return 0;

    /* Keep two bits below the result's last place. A carry out of the mantissa raises the exponent. */
    int zeros = leading_zeros(sum), last_place = __builtin_elementwise_max(exponent - zeros + 75, -1074);
    ulong kept = shift_right_sticky(sum << zeros, last_place - 2 - (exponent - zeros));
    ulong bits = ((ulong)(last_place + 1074) << 52) + ((kept + 1 + (kept >> 2 & 1)) >> 2);
    double magnitude = last_place > 971 ? INFINITY : as_double(bits);
    return negative ? -magnitude : magnitude;
}

BUILTIN float fma(float a, float b, float c)
{
    return __weft_has_fma() ? __builtin_fmaf(a, b, c) : emulated_fma(a, b, c);
}

BUILTIN double fma(double a, double b, double c)
{
    return __weft_has_fma() ? __builtin_fma(a, b, c) : emulated_fma(a, b, c);
}
