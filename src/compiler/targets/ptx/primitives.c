/* Lowers the primitives of builtins/primitives.h to special registers, loads from the launch, and warp instructions. */
#include "compiler/builtins/signature.h"
#include "compiler/targets/ptx/steps.h"

#include <stddef.h>
#include <stdio.h>

enum { SCRATCH_SLOTS = PTX_MAX_GROUP_SIZE / PTX_SUB_GROUP_SIZE }; /* as library/ptx/work_group.cl needs */

/* The built-ins that every work-item of a sub-group must reach, by the start of their keys. */
static const char *const uniform_built_ins[] = {"sub_group_all.",    "sub_group_any.",  "sub_group_broadcast.",
                                                "sub_group_reduce_", "sub_group_scan_", "work_group_"};

static void add_with_callees(struct list *functions, LLVMValueRef function)
{
    if (list_has(functions, function))
        return;
    list_add(functions, function);
    struct list all = instructions_of(function);
    FOR_LIST (LLVMValueRef, call, all)
        if (callee_of(call))
            add_with_callees(functions, callee_of(call));
}

/* The lanes of a warp are not bound to run together. Where all must take part, naming them all makes them wait for each
 * other; lanes that have ended, or never were, do not count. */
static void lower_lane_exchange(struct unit *unit, LLVMValueRef call, bool uniform)
{
    position_before(unit, call);
    LLVMValueRef value = LLVMGetOperand(call, 0), result;
    LLVMValueRef lanes = uniform ? integer(unit->i32, -1) : call_intrinsic(unit, ACTIVE_LANES, unit->i32, NULL);
    if (primitive_of(call) == PRIMITIVE_BALLOT)
        result = call_intrinsic(unit, "llvm.nvvm.vote.ballot.sync", unit->i32, lanes,
                                LLVMBuildIsNotNull(unit->builder, value, ""), NULL);
    else
        result = call_intrinsic(unit, "llvm.nvvm.shfl.sync.idx.i32", unit->i32, lanes, value, LLVMGetOperand(call, 1),
                                integer(unit->i32, PTX_SUB_GROUP_SIZE - 1), NULL);
    replace_instruction(call, result);
}

/* Work-group functions use warps too, so this goes by no size in the kernel's description. */
static void lower_lane_queries(struct unit *unit)
{
    struct list lanes = primitive_calls(unit, PRIMITIVE_SUB_GROUP_LANE),
                sizes = primitive_calls(unit, PRIMITIVE_SUB_GROUP_SIZE);
    FOR_LIST (LLVMValueRef, call, lanes) {
        position_before(unit, call);
        replace_instruction(call, call_intrinsic(unit, "llvm.nvvm.read.ptx.sreg.laneid", unit->i32, NULL));
    }
    FOR_LIST (LLVMValueRef, call, sizes)
        replace_instruction(call, integer(unit->i32, PTX_SUB_GROUP_SIZE));
}

void lower_sub_groups(struct unit *unit)
{
    lower_lane_queries(unit);
    struct list uniform = {0};
    FOR_FUNCTIONS (function, unit)
        for (unsigned i = 0; i < COUNT_OF(uniform_built_ins); i++) {
            const char *name = symbol_of(function);
            if (function != unit->kernel && skip_prefix(&name, uniform_built_ins[i]) && !strstr(name, "internal"))
                add_with_callees(&uniform, function);
        }
    for (enum primitive primitive = PRIMITIVE_BALLOT; primitive <= PRIMITIVE_SHUFFLE; primitive++) {
        struct list calls = primitive_calls(unit, primitive);
        FOR_LIST (LLVMValueRef, call, calls)
            lower_lane_exchange(unit, call, list_has(&uniform, function_of(call)));
    }
}

/* Such as %tid.x, with the values that it can have: from `low` up to, but without, `end`. */
static LLVMValueRef read_register(struct unit *unit, const char *name, unsigned dimension, uint64_t low, uint64_t end)
{
    if (end == low + 1)
        return integer(unit->i32, (int64_t)low);
    char intrinsic[64];
    snprintf(intrinsic, sizeof intrinsic, "llvm.nvvm.read.ptx.sreg.%s.%c", name, 'x' + dimension);
    LLVMValueRef value = call_intrinsic(unit, intrinsic, unit->i32, NULL);
    ir_set_result_range(value, low, end);
    return value;
}

static LLVMValueRef widen(struct unit *unit, LLVMValueRef value)
{
    return LLVMBuildZExt(unit->builder, value, unit->i64, "");
}

static LLVMValueRef thread_index(struct unit *unit, unsigned dimension)
{
    uint32_t size = unit->variant->local_size[dimension];
    return read_register(unit, "tid", dimension, 0, size ? size : PTX_MAX_GROUP_SIZE);
}

static LLVMValueRef block_size(struct unit *unit, unsigned dimension)
{
    uint32_t size = unit->variant->local_size[dimension];
    return read_register(unit, "ntid", dimension, size ? size : 1, (size ? size : PTX_MAX_GROUP_SIZE) + 1);
}

static LLVMValueRef block_index(struct ptx_unit *ptx, unsigned dimension)
{
    uint64_t size = max_u64(ptx->variant->local_size[dimension], 1);
    return read_register(&ptx->unit, "ctaid", dimension, 0,
                         ptx->variant->plain ? KERNEL_SMALL_LIMIT / size + 1 : INT32_MAX);
}

#define LAUNCH_SIZE(field) \
    load_launch_field(unit, unit->i64, offsetof(struct ptx_launch, field) + 8 * (size_t)dimension)

static LLVMValueRef keep_small(struct unit *unit, LLVMValueRef load)
{
    LLVMMetadataRef range[] = {LLVMValueAsMetadata(integer(unit->i64, 1)),
                               LLVMValueAsMetadata(integer(unit->i64, KERNEL_SMALL_LIMIT))};
    set_metadata(unit, load, "range", range, COUNT_OF(range));
    return load;
}

/* In a plain launch every id fits 31 bits, and the hardware's numbering is OpenCL's. */
static LLVMValueRef build_plain_id(struct ptx_unit *ptx, enum primitive primitive, unsigned dimension)
{
    struct unit *unit = &ptx->unit;
    switch (primitive) {
    case PRIMITIVE_GROUP_ID:
        return widen(unit, block_index(ptx, dimension));
    case PRIMITIVE_GLOBAL_ID: {
        LLVMValueRef base =
            LLVMBuildNSWMul(unit->builder, block_index(ptx, dimension), block_size(unit, dimension), "");
        return widen(unit, LLVMBuildNSWAdd(unit->builder, base, thread_index(unit, dimension), ""));
    }
    case PRIMITIVE_ENQUEUED_LOCAL_SIZE:
        return widen(unit, block_size(unit, dimension));
    case PRIMITIVE_GLOBAL_OFFSET:
        return integer(unit->i64, 0);
    case PRIMITIVE_GLOBAL_SIZE:
        return keep_small(unit, LAUNCH_SIZE(global_size));
    default:
        return keep_small(unit, LAUNCH_SIZE(group_count));
    }
}

static LLVMValueRef build_general_id(struct ptx_unit *ptx, enum primitive primitive, unsigned dimension)
{
    struct unit *unit = &ptx->unit;
    switch (primitive) {
    case PRIMITIVE_GROUP_ID:
        return build_binary(unit, LLVMAdd, LAUNCH_SIZE(first_group), widen(unit, block_index(ptx, dimension)));
    case PRIMITIVE_GLOBAL_ID: {
        LLVMValueRef base = build_binary(unit, LLVMMul, build_general_id(ptx, PRIMITIVE_GROUP_ID, dimension),
                                         build_general_id(ptx, PRIMITIVE_ENQUEUED_LOCAL_SIZE, dimension));
        base = build_binary(unit, LLVMAdd, base, LAUNCH_SIZE(global_offset));
        return build_binary(unit, LLVMAdd, base, widen(unit, thread_index(unit, dimension)));
    }
    case PRIMITIVE_ENQUEUED_LOCAL_SIZE:
        return widen(
            unit, load_launch_field(unit, unit->i32, offsetof(struct ptx_launch, local_size) + 4 * (size_t)dimension));
    case PRIMITIVE_GLOBAL_OFFSET:
        return LAUNCH_SIZE(global_offset);
    case PRIMITIVE_GLOBAL_SIZE:
        return LAUNCH_SIZE(global_size);
    default:
        return LAUNCH_SIZE(group_count);
    }
}

static LLVMValueRef build_address_space(struct unit *unit, LLVMValueRef address)
{
    LLVMValueRef pointer = LLVMBuildIntToPtr(unit->builder, address, unit->pointer, "");
    LLVMValueRef is_private = call_intrinsic(unit, "llvm.nvvm.isspacep.local", unit->i1, pointer, NULL);
    LLVMValueRef is_local = call_intrinsic(unit, "llvm.nvvm.isspacep.shared", unit->i1, pointer, NULL);
    return build_select(
        unit, is_local, integer(unit->i32, SPACE_LOCAL),
        build_select(unit, is_private, integer(unit->i32, SPACE_PRIVATE), integer(unit->i32, SPACE_GLOBAL)));
}

static LLVMValueRef build_lowered(struct ptx_unit *ptx, LLVMValueRef call)
{
    struct unit *unit = &ptx->unit;
    LLVMTypeRef type = LLVMTypeOf(call);
    enum primitive primitive = primitive_of(call);
    switch (primitive) {
    case PRIMITIVE_LOCAL_ID:
        return widen(unit, thread_index(unit, dimension_of(call)));
    case PRIMITIVE_LOCAL_SIZE:
        return widen(unit, block_size(unit, dimension_of(call)));
    case PRIMITIVE_WORK_DIM:
        return load_launch_field(unit, type, offsetof(struct ptx_launch, work_dim));
    case PRIMITIVE_PROGRAM_VARIABLES:
        return load_launch_field(unit, type, offsetof(struct ptx_launch, program_variables));
    case PRIMITIVE_PRINTF_BUFFER:
        return load_launch_field(unit, type, offsetof(struct ptx_launch, printf_buffer));
    case PRIMITIVE_ADDRESS_SPACE:
        return build_address_space(unit, LLVMGetOperand(call, 0));
    case PRIMITIVE_RSQRT_ESTIMATE:
        return call_intrinsic(unit, "llvm.nvvm.rsqrt.approx.ftz.f", type, LLVMGetOperand(call, 0), NULL);
    case PRIMITIVE_BARRIER:
        return call_intrinsic(unit, "llvm.nvvm.barrier.cta.sync.aligned.all", type, integer(unit->i32, 0), NULL);
    case PRIMITIVE_SUB_GROUP_BARRIER:
        return call_intrinsic(unit, "llvm.nvvm.bar.warp.sync", type, integer(unit->i32, -1), NULL);
    default:
        return (ptx->variant->plain ? build_plain_id : build_general_id)(ptx, primitive, dimension_of(call));
    }
}

void lower_primitives(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    struct list calls = primitive_calls(unit, PRIMITIVE_GROUP_SCRATCH);
    LLVMValueRef scratch = calls.count ? new_shared_variable(unit, LLVMArrayType2(unit->i64, SCRATCH_SLOTS), 16) : NULL;
    FOR_LIST (LLVMValueRef, call, calls)
        replace_instruction(call, scratch);

    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, call, all) {
        if (!primitive_of(call))
            continue;
        position_before(unit, call);
        replace_instruction(call, build_lowered(ptx, call));
    }
}
