/* What the sub-group and work-group functions share: their types, as bits, and the operations that combine them. */
#pragma once

#include "library.h"

/* Each type, the unsigned integer of its size, and its least and greatest values. */
#define NARROW_INTEGERS(X) \
    X(char, uchar, CHAR_MIN, CHAR_MAX); \
    X(uchar, uchar, 0, UCHAR_MAX); \
    X(short, ushort, SHRT_MIN, SHRT_MAX); \
    X(ushort, ushort, 0, USHRT_MAX)
#define WIDE_INTEGERS(X) \
    X(int, uint, INT_MIN, INT_MAX); \
    X(uint, uint, 0, UINT_MAX); \
    X(long, ulong, LONG_MIN, LONG_MAX); \
    X(ulong, ulong, 0, ULONG_MAX)
#define REALS(X) \
    X(half, ushort, -INFINITY, INFINITY); \
    X(float, uint, -INFINITY, INFINITY); \
    X(double, ulong, -INFINITY, INFINITY)
#define COLLECTIVE_TYPES(X) \
    NARROW_INTEGERS(X); \
    WIDE_INTEGERS(X); \
    REALS(X)

/* Always a literal, so that one branch of `combine` is left. */
enum operation {
    OPERATION_add,
    OPERATION_mul,
    OPERATION_min,
    OPERATION_max,
    OPERATION_and,
    OPERATION_or,
    OPERATION_xor
};

#define COLLECTIVE_HELPERS(type, bits, least, greatest) \
    HELPER ulong to_bits(type value) \
    { \
        return as_##bits(value); \
    } \
    HELPER type type##_from_bits(ulong value) \
    { \
        return as_##type((bits)value); \
    } \
    HELPER type type##_identity(enum operation operation) \
    { \
        switch (operation) { \
        case OPERATION_mul: \
            return 1; \
        case OPERATION_min: \
            return greatest; \
        case OPERATION_max: \
            return least; \
        case OPERATION_and: \
            return type##_from_bits(ULONG_MAX); \
        default: \
            return 0; \
        } \
    }
COLLECTIVE_TYPES(COLLECTIVE_HELPERS);

/* Sums and products wrap. */
#define COMBINE_INTEGERS(type, ...) \
    HELPER type combine(enum operation operation, type a, type b) \
    { \
        switch (operation) { \
        case OPERATION_add: \
            return (type)((ulong)a + (ulong)b); \
        case OPERATION_mul: \
            return (type)((ulong)a * (ulong)b); \
        case OPERATION_min: \
            return a < b ? a : b; \
        case OPERATION_max: \
            return a > b ? a : b; \
        case OPERATION_and: \
            return a & b; \
        case OPERATION_or: \
            return a | b; \
        default: \
            return a ^ b; \
        } \
    }
NARROW_INTEGERS(COMBINE_INTEGERS);
WIDE_INTEGERS(COMBINE_INTEGERS);

#define COMBINE_REALS(type, ...) \
    HELPER type combine(enum operation operation, type a, type b) \
    { \
        switch (operation) { \
        case OPERATION_add: \
            return a + b; \
        case OPERATION_mul: \
            return a * b; \
        case OPERATION_min: \
            return b < a || a != a ? b : a; \
        default: \
            return b > a || a != a ? b : a; \
        } \
    }
REALS(COMBINE_REALS);

/* A group has at most a few thousand work-items. */
HELPER uint group_item_count(void)
{
    return (uint)(__weft_local_size(0) * __weft_local_size(1) * __weft_local_size(2));
}

HELPER uint group_item_at(size_t x, size_t y, size_t z)
{
    return (uint)((z * __weft_local_size(1) + y) * __weft_local_size(0) + x);
}

HELPER uint group_item(void)
{
    return group_item_at(__weft_local_id(0), __weft_local_id(1), __weft_local_id(2));
}
