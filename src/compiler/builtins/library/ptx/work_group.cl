/* Work-group collectives in two levels: within each warp, then over the warps' totals. The scratch memory has a slot
 * for each warp, and is free again after a function's last barrier. */
#include "../collective.h"

enum { WARP_SIZE = 32 };

BUILTIN uint get_sub_group_id(void)
{
    return group_item() / WARP_SIZE;
}

BUILTIN uint get_sub_group_size(void)
{
    return __builtin_elementwise_min(group_item_count() - get_sub_group_id() * WARP_SIZE, (uint)WARP_SIZE);
}

HELPER local ulong *warp_slots(void)
{
    return __weft_group_scratch();
}

HELPER ulong broadcast(ulong value, uint source)
{
    if (group_item() == source)
        *warp_slots() = value;
    __weft_barrier();
    value = *warp_slots();
    __weft_barrier();
    return value;
}

/* `running` is the inclusive scan within the warp. Returns the total of the first `count` warps, combined with `own`.
 */
#define WORK_GROUP_HELPERS(type) \
    SHARED_HELPER type across_warps(type running, uint count, type own, enum operation operation) \
    { \
        if (group_item() % WARP_SIZE == WARP_SIZE - 1 || group_item() == group_item_count() - 1) \
            warp_slots()[get_sub_group_id()] = to_bits(running); \
        __weft_barrier(); \
        ROLLED_FOR (uint warp = count; warp-- > 0;) \
            own = combine(operation, type##_from_bits(warp_slots()[warp]), own); \
        __weft_barrier(); \
        return own; \
    }

#define WORK_GROUP_OPERATION(type, operation) \
    BUILTIN type work_group_reduce_##operation(type value) \
    { \
        return across_warps(sub_group_scan_inclusive_##operation(value), \
                            (group_item_count() + WARP_SIZE - 1) / WARP_SIZE, type##_identity(OPERATION_##operation), \
                            OPERATION_##operation); \
    } \
    BUILTIN type work_group_scan_inclusive_##operation(type value) \
    { \
        type running = sub_group_scan_inclusive_##operation(value); \
        return across_warps(running, get_sub_group_id(), running, OPERATION_##operation); \
    } \
    BUILTIN type work_group_scan_exclusive_##operation(type value) \
    { \
        type before = sub_group_scan_exclusive_##operation(value); \
        return across_warps(combine(OPERATION_##operation, before, value), get_sub_group_id(), before, \
                            OPERATION_##operation); \
    }

#include "../work_group.h"
