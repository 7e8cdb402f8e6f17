/* The exponential, which powers, hyperbolic functions and the error function are built on. */
#pragma once

#include "real.h"

/* exp(x) is zero below the negative of this, and infinite above it. */
#define EXP_LIMIT BY_PRECISION(105.0f, 747.0)
#define EXPONENT_ROUNDER (ROUNDER + 2 * EXPONENT_BIAS)

/* A value in the form 2^n * f(rest). */
struct reduced {
    real rest;
    word exponent; /* n + 2 * EXPONENT_BIAS, in the low bits */
};

/* x = n * unit + rest, where unit = high + low = 1 / inverse. */
HELPER struct reduced reduce(real x, real inverse, real high, real low)
{
    real rounded = multiply_add(x, inverse, EXPONENT_ROUNDER), n = rounded - EXPONENT_ROUNDER;
    return (struct reduced){multiply_add(n, -low, multiply_add(n, -high, x)), bits_of(rounded)};
}

HELPER struct reduced reduce_by_ln2(real x)
{
    return reduce(x, (real)M_LOG2E, LN2_HIGH, LN2_LOW);
}

/* Multiplies by 2^n in two steps, so that overflow and denormals come out right with no branch. */
HELPER real scale(real x, word exponent)
{
    word first = exponent >> 1;
    return x * from_bits(first << MANTISSA_BITS) * from_bits((exponent - first) << MANTISSA_BITS);
}

HELPER real within(real x, real limit)
{
    return at_most(at_least(x, -limit), limit);
}

HELPER real exp_near_zero(real r)
{
    return multiply_add(multiply_add(POLYNOMIAL(EXP, r), r, 1), r, 1);
}
