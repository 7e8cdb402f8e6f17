/* The first step of every logarithm. */
#pragma once

#include "real.h"

/* 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2). */
struct decomposed {
    real exponent, fraction;
};

HELPER bool is_positive_normal(real x)
{
    return bits_of(x) - bits_of(LEAST_NORMAL) < bits_of(INFINITY) - bits_of(LEAST_NORMAL);
}

/* For a positive normal number. */
HELPER struct decomposed decompose(real x)
{
    word lowest = bits_of((real)M_SQRT1_2), mantissa_mask = ((word)1 << MANTISSA_BITS) - 1;
#if REAL_BITS == 32
    word shifted = bits_of(x) - lowest;
    real exponent = (int)shifted >> MANTISSA_BITS;
#else
    /* AVX2 can neither convert 64-bit integers nor shift their signs. */
    word shifted = bits_of(x) + (bits_of(1) - lowest);
    real exponent = from_bits(shifted >> MANTISSA_BITS | bits_of(FIRST_UNIT)) - (FIRST_UNIT + EXPONENT_BIAS);
#endif
    return (struct decomposed){exponent, from_bits((shifted & mantissa_mask) + lowest) - 1};
}

/* For a positive finite number. */
HELPER struct decomposed decompose_any(real x)
{
    bool denormal = x < LEAST_NORMAL;
    struct decomposed decomposed = decompose(denormal ? x * FIRST_UNIT : x);
    decomposed.exponent -= denormal ? MANTISSA_BITS : 0;
    return decomposed;
}
