/* Masks of lanes, and shuffles of every type. */
#pragma once

#include "collective.h"

HELPER uint active_lanes(void)
{
    return __weft_ballot(1);
}

HELPER uint all_lanes(void)
{
    return UINT_MAX >> (32 - __weft_sub_group_size());
}

HELPER uint own_lane(void)
{
    return 1U << __weft_sub_group_lane();
}

HELPER uint lanes_before(void)
{
    return own_lane() - 1;
}

HELPER uint lanes_through(void)
{
    return 2 * own_lane() - 1;
}

/* The caller's run of `size` lanes, a power of two. */
HELPER uint cluster_lanes(uint size)
{
    if (size >= __weft_sub_group_size())
        return UINT_MAX;
    return ((1U << size) - 1) << (__weft_sub_group_lane() & -size);
}

/* -1 for an empty mask. */
HELPER int last_lane(uint mask)
{
    return 31 - __builtin_clzg(mask, 32);
}

HELPER uint first_lane(uint mask)
{
    return (uint)__builtin_ctzg(mask, 32);
}

#define FROM_LANE(type, ...) \
    HELPER type from_lane(type value, uint lane) \
    { \
        ulong bits = to_bits(value), moved = __weft_shuffle((uint)bits, lane); \
        if (sizeof(type) == sizeof(ulong)) \
            moved |= (ulong)__weft_shuffle((uint)(bits >> 32), lane) << 32; \
        return type##_from_bits(moved); \
    }
COLLECTIVE_TYPES(FROM_LANE);
