/* Geometric functions, and hypot. */
#include "real.h"

ONE_LINE(real, dot, (real p, real q), (p * q))
ONE_LINE(real, dot, (real2 p, real2 q), multiply_add(p.y, q.y, (p.x * q.x)))
ONE_LINE(real, dot, (real3 p, real3 q), multiply_add(p.z, q.z, dot(p.xy, q.xy)))
ONE_LINE(real, dot, (real4 p, real4 q), multiply_add(p.w, q.w, dot(p.xyz, q.xyz)))

/* Not fused, so that the product of a vector with itself is exactly zero. */
ONE_LINE(real3, cross, (real3 p, real3 q), (p.yzx * q.zxy) - (p.zxy * q.yzx))
ONE_LINE(real4, cross, (real4 p, real4 q), ((real4){cross(p.xyz, q.xyz), 0}))

#define LARGE BY_PRECISION(0x1p90f, 0x1p600)

/* Whether a sum of squares has overflowed, or has lost bits to underflow. */
HELPER bool is_out_of_range(real sum)
{
    return !((sum >= LEAST_NORMAL * FIRST_UNIT) & (sum <= LARGEST));
}

/* Brings such a vector back into range. */
HELPER real rescue_factor(real4 p)
{
    real sum = dot(p, p);
    return !is_out_of_range(sum) ? 1 : sum < 1 ? LARGE : 1 / LARGE;
}

HELPER bool is_zero(real4 p)
{
    return ((bits_of(p.x) | bits_of(p.y) | bits_of(p.z) | bits_of(p.w)) & ~SIGN_BIT) == 0;
}

HELPER bool has_infinity(real4 p)
{
    return magnitude(p.x) == INFINITY || magnitude(p.y) == INFINITY || magnitude(p.z) == INFINITY ||
           magnitude(p.w) == INFINITY;
}

SLOW_PATH real rare_length(real x, real y, real z, real w)
{
    real4 p = {x, y, z, w};
    real factor = rescue_factor(p);
    return has_infinity(p) ? INFINITY : square_root(dot(p * factor, p * factor)) / factor;
}

/* Among infinite elements, the finite ones count for nothing. */
HELPER real direction_of_infinity(real x)
{
    return magnitude(x) == INFINITY ? with_sign_of((real)1, x) : 0 * x;
}

SLOW_PATH real rare_normalize(real x, real y, real z, real w, int element)
{
    real4 p = {x, y, z, w};
    if (has_infinity(p))
        p = (real4){direction_of_infinity(x), direction_of_infinity(y), direction_of_infinity(z),
                    direction_of_infinity(w)};
    real factor = rescue_factor(p), scaled_length = square_root(dot(p * factor, p * factor));
    real chosen = element == 0 ? p.x : element == 1 ? p.y : element == 2 ? p.z : p.w;
    /* Scaling down comes last, or a small element would underflow on the way. */
    return factor > 1 ? chosen * factor / scaled_length : chosen / scaled_length * factor;
}

/* `sum` is the sum of the squares of `p`. Zero vectors are too common for the slow path. */
HELPER real length_of(real4 p, real sum)
{
    if (RARELY(is_out_of_range(sum)) && !is_zero(p))
        return rare_length(p.x, p.y, p.z, p.w);
    return square_root(sum);
}

HELPER real4 direction_of(real4 p, real sum, int count)
{
    if (!RARELY(is_out_of_range(sum)))
        return p * (1 / square_root(sum));
    real4 result = p;
    if (!is_zero(p)) {
#pragma unroll
        for (int element = 0; element < count; element++)
            result[element] = rare_normalize(p.x, p.y, p.z, p.w, element);
    }
    return result;
}

ONE_LINE(real, length, (real p), magnitude(p))
ONE_LINE(real, distance, (real p, real q), magnitude(p - q))
ONE_LINE(real, normalize, (real p), magnitude(p) > 0 ? with_sign_of((real)1, p) : p)

#define LENGTHS(n, elements, ...) \
    ONE_LINE(real, length, (real##n p), length_of((real4){__VA_ARGS__}, dot(p, p))) \
    ONE_LINE(real, distance, (real##n p, real##n q), length(p - q)) \
    ONE_LINE(real##n, normalize, (real##n p), direction_of((real4){__VA_ARGS__}, dot(p, p), n).elements)

LENGTHS(2, xy, p, 0, 0)
LENGTHS(3, xyz, p, 0)
LENGTHS(4, xyzw, p)

ONE_LINE(real, hypot, (real x, real y), length((real2){x, y}))
