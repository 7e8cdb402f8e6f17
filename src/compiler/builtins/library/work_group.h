/* Makes all work-group functions, at the end of a file that defines these for its target:
 *
 *   broadcast                               of bits, from a linear local id
 *   WORK_GROUP_HELPERS(type)                what the next needs
 *   WORK_GROUP_OPERATION(type, operation)   the reduction and the two scans */
#pragma once

#define WORK_GROUP_FUNCTIONS(type, ...) \
    WORK_GROUP_HELPERS(type); \
    WORK_GROUP_OPERATION(type, add); \
    WORK_GROUP_OPERATION(type, min); \
    WORK_GROUP_OPERATION(type, max); \
    BUILTIN type work_group_broadcast(type value, size_t x, size_t y, size_t z) \
    { \
        return type##_from_bits(broadcast(to_bits(value), group_item_at(x, y, z))); \
    } \
    BUILTIN type work_group_broadcast(type value, size_t x, size_t y) \
    { \
        return work_group_broadcast(value, x, y, 0); \
    } \
    BUILTIN type work_group_broadcast(type value, size_t x) \
    { \
        return work_group_broadcast(value, x, 0, 0); \
    }

WIDE_INTEGERS(WORK_GROUP_FUNCTIONS);
REALS(WORK_GROUP_FUNCTIONS);

BUILTIN int work_group_all(int predicate)
{
    return work_group_reduce_min((int)(predicate != 0));
}

BUILTIN int work_group_any(int predicate)
{
    return work_group_reduce_max((int)(predicate != 0));
}
