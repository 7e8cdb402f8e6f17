/* Sub-groups: queries, votes, ballots and shuffles. Sub-groups are runs of the linear local id. */
#include "sub_group.h"

HELPER uint sub_groups_for(uint items)
{
    return (items + __weft_sub_group_size() - 1) / __weft_sub_group_size();
}

BUILTIN uint get_max_sub_group_size(void)
{
    return __weft_sub_group_size();
}

BUILTIN uint get_sub_group_local_id(void)
{
    return __weft_sub_group_lane();
}

BUILTIN uint get_sub_group_id(void)
{
    /* The shuffle changes no value, but shows that all lanes have the same. */
    return from_lane(group_item() / __weft_sub_group_size(), first_lane(active_lanes()));
}

BUILTIN uint get_sub_group_size(void)
{
    return __builtin_elementwise_min(group_item_count() - get_sub_group_id() * __weft_sub_group_size(),
                                     __weft_sub_group_size());
}

BUILTIN uint get_num_sub_groups(void)
{
    return sub_groups_for(group_item_count());
}

BUILTIN uint get_enqueued_num_sub_groups(void)
{
    return sub_groups_for(
        (uint)(__weft_enqueued_local_size(0) * __weft_enqueued_local_size(1) * __weft_enqueued_local_size(2)));
}

BUILTIN void sub_group_barrier(UNUSED cl_mem_fence_flags flags)
{
    __weft_sub_group_barrier();
}

BUILTIN void sub_group_barrier(UNUSED cl_mem_fence_flags flags, int scope)
{
    if (scope == memory_scope_device || scope == memory_scope_all_svm_devices)
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
    __weft_sub_group_barrier();
}

#define VOTES(prefix) \
    BUILTIN int prefix##all(int predicate) \
    { \
        return __weft_ballot(!predicate) == 0; \
    } \
    BUILTIN int prefix##any(int predicate) \
    { \
        return __weft_ballot(predicate != 0) != 0; \
    }
VOTES(sub_group_);
VOTES(sub_group_non_uniform_);

BUILTIN int sub_group_elect(void)
{
    return __weft_sub_group_lane() == first_lane(active_lanes());
}

BUILTIN uint4 sub_group_ballot(int predicate)
{
    return (uint4)(__weft_ballot(predicate != 0), 0, 0, 0);
}

BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane)
{
    return ballot.x >> lane & 1;
}

HELPER uint count_lanes(uint4 ballot, uint among)
{
    return __builtin_popcount(ballot.x & among);
}

#define OF_BALLOT(result, name, value) \
    BUILTIN result name(uint4 ballot) \
    { \
        return value; \
    }
OF_BALLOT(int, sub_group_inverse_ballot, (ballot.x & own_lane()) != 0);
OF_BALLOT(uint, sub_group_ballot_bit_count, count_lanes(ballot, all_lanes()));
OF_BALLOT(uint, sub_group_ballot_inclusive_scan, count_lanes(ballot, lanes_through()));
OF_BALLOT(uint, sub_group_ballot_exclusive_scan, count_lanes(ballot, lanes_before()));
OF_BALLOT(uint, sub_group_ballot_find_lsb, first_lane(all_lanes() & ballot.x));
OF_BALLOT(uint, sub_group_ballot_find_msb, last_lane(all_lanes() & ballot.x));

#define LANE_MASK(relation, lanes) \
    BUILTIN uint4 get_sub_group_##relation##_mask(void) \
    { \
        return (uint4)(all_lanes() & (lanes), 0, 0, 0); \
    }
LANE_MASK(eq, own_lane());
LANE_MASK(lt, lanes_before());
LANE_MASK(le, lanes_through());
LANE_MASK(gt, ~lanes_through());
LANE_MASK(ge, ~lanes_before());

#define SHUFFLE(type, name, operand_type, source) \
    BUILTIN type name(type value, operand_type operand) \
    { \
        return from_lane(value, source); \
    }

/* Intel's relative shuffles reach into a second value where they leave the sub-group. */
#define SHUFFLES(type, ...) \
    SHUFFLE(type, sub_group_broadcast, uint, operand); \
    SHUFFLE(type, sub_group_non_uniform_broadcast, uint, operand); \
    SHUFFLE(type, sub_group_shuffle, uint, operand); \
    SHUFFLE(type, sub_group_shuffle_xor, uint, __weft_sub_group_lane() ^ operand); \
    SHUFFLE(type, sub_group_shuffle_up, uint, __weft_sub_group_lane() - operand); \
    SHUFFLE(type, sub_group_shuffle_down, uint, __weft_sub_group_lane() + operand); \
    SHUFFLE(type, sub_group_rotate, int, __weft_sub_group_lane() + operand); \
    SHUFFLE(type, intel_sub_group_shuffle, uint, operand); \
    SHUFFLE(type, intel_sub_group_shuffle_xor, uint, __weft_sub_group_lane() ^ operand); \
    BUILTIN type sub_group_clustered_rotate(type value, int delta, uint size) \
    { \
        uint lane = __weft_sub_group_lane(); \
        return from_lane(value, (lane & -size) | ((lane + delta) & (size - 1))); \
    } \
    BUILTIN type sub_group_broadcast_first(type value) \
    { \
        return from_lane(value, first_lane(active_lanes())); \
    } \
    BUILTIN int sub_group_non_uniform_all_equal(type value) \
    { \
        return sub_group_all(value == sub_group_broadcast_first(value)); \
    } \
    BUILTIN type intel_sub_group_shuffle_down(type current, type next, uint delta) \
    { \
        return from_either(current, next, __weft_sub_group_lane() + delta); \
    } \
    BUILTIN type intel_sub_group_shuffle_up(type previous, type current, uint delta) \
    { \
        return from_either(current, previous, __weft_sub_group_lane() - delta); \
    }
#define FROM_EITHER(type, ...) \
    HELPER type from_either(type inside, type outside, uint lane) \
    { \
        inside = from_lane(inside, lane); \
        outside = from_lane(outside, lane); \
        return lane < __weft_sub_group_size() ? inside : outside; \
    }

COLLECTIVE_TYPES(FROM_EITHER);
COLLECTIVE_TYPES(SHUFFLES);
