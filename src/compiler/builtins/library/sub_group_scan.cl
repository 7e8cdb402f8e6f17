/* Reductions and scans over the active lanes of a sub-group, or of each cluster in it. */
#include "sub_group.h"

/* Inactive lanes hold no partial results, so each step doubles the number of active lanes that a value covers. Where
 * those are the first lanes, the step's source is at a constant distance. Else each lane keeps a link to its source,
 * and follows that lane's link for the next step. Both ways combine the same values in the same order. */
#define SCANS(type, ...) \
    SHARED_HELPER type scan_inclusive(type value, enum operation operation, uint size) \
    { \
        uint active = active_lanes(), lane = __weft_sub_group_lane(); \
        size = __builtin_elementwise_min(size, __weft_sub_group_size()); \
        if ((active & (active + 1)) == 0) { \
            UNROLLED_FOR (uint distance = 1; distance < size; distance *= 2) { \
                type sum = combine(operation, from_lane(value, lane - distance), value); \
                value = (lane & (size - 1)) >= distance ? sum : value; \
            } \
            return value; \
        } \
        int link = last_lane(active & cluster_lanes(size) & lanes_before()); \
        ROLLED_FOR (uint distance = 1; distance < size; distance *= 2) { \
            type sum = combine(operation, from_lane(value, link), value); \
            int next = from_lane(link, link); \
            value = link >= 0 ? sum : value; \
            link = link >= 0 ? next : link; \
        } \
        return value; \
    } \
    HELPER type scan_exclusive(type value, enum operation operation, uint size) \
    { \
        int previous = last_lane(active_lanes() & lanes_before()); \
        value = from_lane(scan_inclusive(value, operation, size), previous); \
        return previous >= 0 ? value : type##_identity(operation); \
    } \
    HELPER type reduce(type value, enum operation operation, uint size) \
    { \
        return from_lane(scan_inclusive(value, operation, size), last_lane(active_lanes() & cluster_lanes(size))); \
    }
COLLECTIVE_TYPES(SCANS);

#define WHOLE(type, prefix, collective, operation) \
    BUILTIN type prefix##collective##_##operation(type value) \
    { \
        return collective(value, OPERATION_##operation, __weft_sub_group_size()); \
    }
#define REDUCE_AND_SCANS(type, prefix, operation) \
    WHOLE(type, prefix, reduce, operation); \
    WHOLE(type, prefix, scan_inclusive, operation); \
    WHOLE(type, prefix, scan_exclusive, operation)
#define NON_UNIFORM(type, operation) \
    REDUCE_AND_SCANS(type, sub_group_non_uniform_, operation); \
    BUILTIN type sub_group_clustered_reduce_##operation(type value, uint size) \
    { \
        return reduce(value, OPERATION_##operation, size); \
    }
#define ALSO_UNIFORM(type, operation) \
    NON_UNIFORM(type, operation); \
    REDUCE_AND_SCANS(type, sub_group_, operation)

#define ARITHMETIC(type, ...) \
    ALSO_UNIFORM(type, add); \
    ALSO_UNIFORM(type, min); \
    ALSO_UNIFORM(type, max); \
    NON_UNIFORM(type, mul)
#define BITWISE(type, ...) \
    NON_UNIFORM(type, and); \
    NON_UNIFORM(type, or); \
    NON_UNIFORM(type, xor)

COLLECTIVE_TYPES(ARITHMETIC);
NARROW_INTEGERS(BITWISE);
WIDE_INTEGERS(BITWISE);

HELPER int vote(int predicate, enum operation operation, uint lanes)
{
    uint ballot = __weft_ballot(operation == OPERATION_and ? !predicate : predicate != 0) & lanes;
    if (operation == OPERATION_xor)
        return __builtin_popcount(ballot) & 1;
    return operation == OPERATION_and ? ballot == 0 : ballot != 0;
}

#define VOTE(collective, operation, lanes) \
    BUILTIN int sub_group_non_uniform_##collective##_logical_##operation(int predicate) \
    { \
        return vote(predicate, OPERATION_##operation, lanes); \
    }
#define LOGICAL(operation) \
    VOTE(reduce, operation, UINT_MAX); \
    VOTE(scan_inclusive, operation, lanes_through()); \
    VOTE(scan_exclusive, operation, lanes_before()); \
    BUILTIN int sub_group_clustered_reduce_logical_##operation(int predicate, uint size) \
    { \
        return vote(predicate, OPERATION_##operation, cluster_lanes(size)); \
    }

LOGICAL(and);
LOGICAL(or);
LOGICAL(xor);
