/* Work-group collectives. They use no sub-group primitive and combine values in the order of the work-items, so their
 * results are the same at every vector width.
 *
 * The scratch memory holds the result of a reduction, then one slot per work-item. After its last barrier a function
 * reads only the result or the caller's own slot, so the next one may start by writing to that slot. */
#include "collective.h"

enum collective { REDUCE, SCAN_INCLUSIVE, SCAN_EXCLUSIVE };

HELPER local ulong *result_slot(void)
{
    return __weft_group_scratch();
}

HELPER local ulong *item_slots(void)
{
    return result_slot() + 1;
}

HELPER ulong broadcast(ulong value, uint source)
{
    item_slots()[group_item()] = value;
    __weft_barrier();
    value = item_slots()[source < group_item_count() ? source : 0];
    __weft_barrier();
    return value;
}

#define WORK_GROUP_FUNCTION(type, name, collective, operation) \
    BUILTIN type work_group_##name##_##operation(type value) \
    { \
        return collect(value, collective, OPERATION_##operation); \
    }
#define WORK_GROUP_OPERATION(type, operation) \
    WORK_GROUP_FUNCTION(type, reduce, REDUCE, operation); \
    WORK_GROUP_FUNCTION(type, scan_inclusive, SCAN_INCLUSIVE, operation); \
    WORK_GROUP_FUNCTION(type, scan_exclusive, SCAN_EXCLUSIVE, operation)

#define WORK_GROUP_HELPERS(type) \
    SHARED_HELPER type collect(type value, enum collective collective, enum operation operation) \
    { \
        local ulong *slots = item_slots(); \
        slots[group_item()] = to_bits(value); \
        __weft_barrier(); \
        if (group_item() == 0) { \
            type total = type##_from_bits(slots[0]); \
            if (collective == SCAN_EXCLUSIVE) \
                slots[0] = to_bits(type##_identity(operation)); \
            ROLLED_FOR (uint item = 1; item < group_item_count(); item++) { \
                type before = total; \
                total = combine(operation, total, type##_from_bits(slots[item])); \
                if (collective != REDUCE) \
                    slots[item] = to_bits(collective == SCAN_INCLUSIVE ? total : before); \
            } \
            if (collective == REDUCE) \
                *result_slot() = to_bits(total); \
        } \
        __weft_barrier(); \
        return type##_from_bits(collective == REDUCE ? *result_slot() : slots[group_item()]); \
    }

#include "work_group.h"
