/* The functions that stand in the IR for what only the target can supply: those of builtins/primitives.h, and some
 * that the passes add. */
#pragma once

#include "compiler/lower/unit.h"

/* Name, result and number of parameters. Those up to LAST_GROUP_PRIMITIVE are the same for a whole group. */
#define PRIMITIVES(X) \
    X(GROUP_ID, group_id, i64, 1) \
    X(GROUP_BASE, group_base, i64, 1) /* the global id of the group's first work-item */ \
    X(LOCAL_SIZE, local_size, i64, 1) \
    X(ENQUEUED_LOCAL_SIZE, enqueued_local_size, i64, 1) \
    X(GLOBAL_SIZE, global_size, i64, 1) \
    X(GLOBAL_OFFSET, global_offset, i64, 1) \
    X(GROUP_COUNT, group_count, i64, 1) \
    X(WORK_DIM, work_dim, i32, 0) \
    X(PROGRAM_VARIABLES, program_variables, global, 0) \
    X(PRINTF_BUFFER, printf_buffer, global, 0) \
    X(LOCAL_BEGIN, local_begin, i64, 0) /* this and the next three are offsets in the arena */ \
    X(LOCAL_END, local_end, i64, 0) \
    X(ITEMS_BEGIN, items_begin, i64, 0) \
    X(ITEMS_END, items_end, i64, 0) \
    X(ITEM_COUNT, item_count, i64, 0)       /* with the rows' padding */ \
    X(SOME_RETURNED, some_returned, i32, 0) /* whether work-items returned before the last barrier */ \
    X(ARENA, arena, pointer, 0) \
    X(OLD_STATE, old_state, pointer, 0) /* uniform values as they were at the last barrier */ \
    X(NEW_STATE, new_state, pointer, 0) /* and as they will be at the next */ \
    X(GLOBAL_ID, global_id, i64, 1) \
    X(LOCAL_ID, local_id, i64, 1) \
    X(ITEM, item, i64, 0) /* the work-item's number in the group, with the rows' padding */ \
    X(LANE, lane, i64, 0) /* its number among those that run at once */ \
    X(SUB_GROUP_LANE, sub_group_lane, i32, 0) \
    X(SUB_GROUP_SIZE, sub_group_size, i32, 0) \
    X(GROUP_SCRATCH, group_scratch, pointer, 0) \
    X(ADDRESS_SPACE, address_space, i32, 1) \
    X(HAS_FMA, has_fma, i32, 0) \
    X(RSQRT_ESTIMATE, rsqrt_estimate, i32, 1) \
    X(BARRIER, barrier, none, 0) \
    X(SUB_GROUP_BARRIER, sub_group_barrier, none, 0) \
    X(BALLOT, ballot, i32, 1) \
    X(SHUFFLE, shuffle, i32, 2)

enum primitive {
    PRIMITIVE_NONE,
#define X(NAME, name, result, parameters) PRIMITIVE_##NAME,
    PRIMITIVES(X)
#undef X
        LAST_GROUP_PRIMITIVE = PRIMITIVE_NEW_STATE,
    LAST_PURE_PRIMITIVE = PRIMITIVE_RSQRT_ESTIMATE,
    LAST_PRIMITIVE = PRIMITIVE_SHUFFLE,
};

enum { GROUP_SCRATCH_BYTES = 8 * (KERNEL_MAX_GROUP_SIZE + 1) }; /* as builtins/primitives.h promises */

/* Which primitive `value` calls, if any. */
enum primitive primitive_of(LLVMValueRef value);
/* The dimension that such a call asks for; 0 if it has no parameter. */
unsigned dimension_of(LLVMValueRef call);
struct list primitive_calls(const struct unit *unit, enum primitive primitive);
bool uses_primitive(const struct unit *unit, enum primitive primitive);
/* For primitives with a dimension or no parameter. */
LLVMValueRef build_primitive(struct unit *unit, enum primitive primitive, unsigned dimension);
/* Gives the declarations the attributes that let LLVM move their calls as far as is safe. */
void annotate_primitives(struct unit *unit);
