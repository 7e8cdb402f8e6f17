/* Atomic sums of floats. The card's own instruction takes denormals as zero. */
#include "../atomic.h"

/* From here on an operand absorbs any denormal, and no sum with it is denormal. */
#define LEAST_SAFE_OPERAND 0x1p-100f

BUILTIN float atomic_fetch_add_explicit(float *object, float operand, int order)
{
    if (!(__builtin_fabsf(operand) < LEAST_SAFE_OPERAND))
        return __atomic_fetch_add(object, operand, order);
    for (uint seen = __atomic_load_n((uint *)object, __ATOMIC_RELAXED);;) {
        uint sum = as_uint(as_float(seen) + operand);
        /* Adding zero is common, and need not compete with the others. */
        if ((sum == seen && order == __ATOMIC_RELAXED) ||
            __atomic_compare_exchange_n((uint *)object, &seen, sum, false, order, __ATOMIC_RELAXED))
            return as_float(seen);
    }
}

BUILTIN float atomic_fetch_sub_explicit(float *object, float operand, int order)
{
    return atomic_fetch_add_explicit(object, -operand, order);
}

C11_FORMS(float, atomic_fetch_add, (float *object, float operand), (object, operand));
C11_FORMS(float, atomic_fetch_sub, (float *object, float operand), (object, operand));
