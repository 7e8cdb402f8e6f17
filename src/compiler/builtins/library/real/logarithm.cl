/* Logarithms. */
#include "logarithm.h"

struct factors {
    real left, right;
};

/* log(1 + f) - f, as a product. */
HELPER struct factors log_tail(real f)
{
#if REAL_BITS == 32
    return (struct factors){POLYNOMIAL(LOG, f), f * f};
#else
    /* A polynomial in f would be three times as long. log(1 + f) = 2 atanh(s), and 2 s = f - s f. */
    real s = f / (2 + f), z = s * s;
    return (struct factors){multiply_add(POLYNOMIAL(LOG, z), z, -f), s};
#endif
}

HELPER real log_near_one(real f)
{
    struct factors tail = log_tail(f);
    return multiply_add(tail.left, tail.right, f);
}

HELPER real scaled_log_near_one(real f, real factor)
{
    struct factors tail = log_tail(f);
    return multiply_add(f, factor, tail.left * (tail.right * factor));
}

HELPER real log_of(struct decomposed x)
{
    return multiply_add(x.exponent, (real)M_LN2, log_near_one(x.fraction));
}

HELPER real log2_of(struct decomposed x)
{
    return x.exponent + scaled_log_near_one(x.fraction, (real)M_LOG2E);
}

HELPER real log10_of(struct decomposed x)
{
    real low = multiply_add(x.exponent, LOG10_2_LOW, scaled_log_near_one(x.fraction, (real)M_LOG10E));
    return multiply_add(x.exponent, LOG10_2_HIGH, low);
}

HELPER bool is_positive_and_finite(real x)
{
    return (x > 0) & (x <= LARGEST);
}

HELPER real special_logarithm(real x)
{
    return x == 0 ? -INFINITY : x < 0 ? NAN : x;
}

#define LOGARITHM(name) \
    SLOW_PATH real rare_##name(real x) \
    { \
        return is_positive_and_finite(x) ? name##_of(decompose_any(x)) : special_logarithm(x); \
    } \
    BUILTIN real name(real x) \
    { \
        if (RARELY(!is_positive_normal(x))) \
            return rare_##name(x); \
        return name##_of(decompose(x)); \
    }

LOGARITHM(log)
LOGARITHM(log2)
LOGARITHM(log10)

BUILTIN real log1p(real x)
{
    real sum = 1 + x, correction = (x - (sum - 1)) / sum;
    struct decomposed parts = decompose(sum);
    struct factors tail = log_tail(parts.fraction);
    real low = multiply_add(tail.left, tail.right, multiply_add(parts.exponent, LN2_LOW, correction));
    real result = multiply_add(parts.exponent, LN2_HIGH, parts.fraction + low);
    return choose(is_positive_and_finite(sum), with_sign_of(result, x), special_logarithm(sum));
}
