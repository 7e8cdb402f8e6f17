/* The scalar optimisations that come before vectorising. None of them may thread or duplicate divergent branches. */
#include "compiler/lower/flow.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

#define CLEAN_UP "sroa,early-cse<memssa>," INSTCOMBINE ",simplifycfg"
#define CANONICAL_LOOPS "loop-mssa(loop-rotate,licm<allowspeculation>),simplifycfg"

/* The most instructions that a loop may have once unrolled. Unrolling is worth more where it lets a private array
 * live in registers, folds a table, or fixes the strides between barriers. */
enum { UNROLL_PLAIN = 100, UNROLL_PLAIN_HOT = 400, UNROLL_REWARDING = 3000, UNROLL_ROUNDS = 4 };
enum { MOST_BARRIERS = 100, LARGEST_ARRAY_IN_REGISTERS = 1024 };

static LLVMValueRef sole_object(LLVMValueRef pointer)
{
    LLVMValueRef objects[IR_MAX_OBJECTS];
    return ir_underlying_objects(pointer, objects) == 1 ? objects[0] : pointer;
}

/* The size of the first scalar in a private array, which copies should use too; else that of a word. */
static uint64_t natural_unit(const struct unit *unit, LLVMValueRef pointer)
{
    LLVMValueRef object = sole_object(pointer);
    if (opcode_of(object) != LLVMAlloca)
        return 4;
    LLVMTypeRef type = LLVMGetAllocatedType(object);
    while (LLVMGetTypeKind(type) == LLVMArrayTypeKind || is_vector(type))
        type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ? 4 : min_u64(size_of(unit, type), 8);
}

static uint64_t promised_alignment(LLVMValueRef call, unsigned operand)
{
    LLVMAttributeRef alignment =
        LLVMGetCallSiteEnumAttribute(call, operand + 1, LLVMGetEnumAttributeKindForName("align", 5));
    return alignment ? LLVMGetEnumAttributeValue(alignment) : 1;
}

static LLVMValueRef build_element_address(struct unit *unit, LLVMTypeRef type, LLVMValueRef array, LLVMValueRef index)
{
    return LLVMBuildInBoundsGEP2(unit->builder, type, array, &index, 1, "");
}

/* Turns a memcpy or a memset of a constant size into a loop, which the vectoriser can see through. */
static void expand_block_operation(struct unit *unit, LLVMValueRef call, bool copies, uint64_t size)
{
    LLVMValueRef target = LLVMGetOperand(call, 0), source = LLVMGetOperand(call, 1);
    bool from_private = copies && opcode_of(sole_object(target)) != LLVMAlloca;
    uint64_t step = natural_unit(unit, from_private ? source : target);
    while (size % step)
        step /= 2;
    LLVMTypeRef type = LLVMIntTypeInContext(unit->context, (unsigned)step * 8);

    LLVMBasicBlockRef before = LLVMGetInstructionParent(call), after = ir_split_block(call);
    position_before(unit, call);
    LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(before));
    LLVMPositionBuilderAtEnd(unit->builder, before);
    struct counted_loop loop = begin_loop(unit, integer(unit->i64, 0));
    LLVMValueRef value;
    if (copies) {
        value = LLVMBuildLoad2(unit->builder, type, build_element_address(unit, type, source, loop.counter), "");
        LLVMSetAlignment(value, (unsigned)min_u64(step, promised_alignment(call, 1)));
    } else {
        value = build_with_constant(unit, LLVMMul, LLVMBuildZExt(unit->builder, source, type, ""), 0x0101010101010101);
    }
    LLVMValueRef store = LLVMBuildStore(unit->builder, value, build_element_address(unit, type, target, loop.counter));
    LLVMSetAlignment(store, (unsigned)min_u64(step, promised_alignment(call, 0)));
    end_loop(unit, loop, 1, integer(unit->i64, (int64_t)(size / step)));
    LLVMBuildBr(unit->builder, after);
    LLVMInstructionEraseFromParent(call);
}

static void expand_block_operations(struct unit *unit, LLVMValueRef function)
{
    struct list all = instructions_of(function);
    FOR_LIST (LLVMValueRef, call, all) {
        bool copies = is_intrinsic(call, "llvm.memcpy");
        int64_t size = 0;
        if ((copies || is_intrinsic(call, "llvm.memset")) && constant_of(LLVMGetOperand(call, 2), &size) && size > 0)
            expand_block_operation(unit, call, copies, (uint64_t)size);
    }
}

static bool indexes_small_array(const struct unit *unit, LLVMValueRef instruction)
{
    LLVMValueRef address = address_of(instruction);
    struct ir_offset offset;
    while (address && opcode_of(address) == LLVMGetElementPtr && ir_describe_offset(address, &offset) && !offset.count)
        address = LLVMGetOperand(address, 0);
    if (!address || (opcode_of(address) != LLVMGetElementPtr && opcode_of(address) != LLVMPHI))
        return false;
    LLVMValueRef object = sole_object(address);
    if (opcode_of(object) == LLVMAlloca)
        return size_of(unit, LLVMGetAllocatedType(object)) <= LARGEST_ARRAY_IN_REGISTERS;
    return unit->variant->hot && LLVMIsAGlobalVariable(object) && LLVMIsGlobalConstant(object);
}

struct loop_size {
    uint64_t instructions, barriers;
    bool rewarding, has_plain_loop;
};

static struct loop_size measure_loop(const struct unit *unit, const struct flow *flow, const struct loop *loop)
{
    struct loop_size size = {0};
    for (unsigned i = loop->header->index; i <= loop->last; i++) {
        size.has_plain_loop |= flow->blocks[i].loop != loop;
        FOR_INSTRUCTIONS (instruction, flow->blocks[i].ir) {
            size.instructions += is_vector(LLVMTypeOf(instruction)) ? LLVMGetVectorSize(LLVMTypeOf(instruction)) : 1;
            size.barriers += primitive_of(instruction) == PRIMITIVE_BARRIER;
            size.rewarding |= indexes_small_array(unit, instruction) || primitive_of(instruction) == PRIMITIVE_SHUFFLE;
        }
    }
    return size;
}

/* Whether a counter of the loop doubles or halves, as in reductions, scans and sorting networks. */
static bool is_geometric(const struct loop *loop)
{
    FOR_INSTRUCTIONS (phi, loop->header->ir)
        for (unsigned i = 0; opcode_of(phi) == LLVMPHI && i < LLVMCountIncoming(phi); i++) {
            LLVMValueRef next = LLVMGetIncomingValue(phi, i);
            LLVMOpcode opcode = opcode_of(next);
            if ((opcode == LLVMShl || opcode == LLVMLShr || opcode == LLVMAShr || opcode == LLVMSDiv) &&
                LLVMGetOperand(next, 0) == phi)
                return true;
        }
    return false;
}

static bool worth_unrolling(const struct unit *unit, const struct flow *flow, const struct loop *loop)
{
    struct loop_size size = measure_loop(unit, flow, loop);
    uint64_t unrolled = size.instructions * loop->trips;
    if (size.barriers)
        return unit->variant->hot && is_geometric(loop) && size.barriers * loop->trips <= MOST_BARRIERS &&
               unrolled <= UNROLL_REWARDING;
    if (size.rewarding)
        return unrolled <= UNROLL_REWARDING;
    return !size.has_plain_loop && unrolled <= (unit->variant->hot ? UNROLL_PLAIN_HOT : UNROLL_PLAIN);
}

/* Marks loops for the unroller, but none around a marked one, whose size is about to change. */
static bool choose_loops_to_unroll(const struct unit *unit, LLVMValueRef function)
{
    struct flow flow = flow_describe(function, true);
    unsigned last_chosen = flow.count;
    for (unsigned i = flow.count; i-- > 0;) {
        const struct loop *loop = flow.blocks[i].loop;
        if (loop && loop->header->index == i && loop->trips && last_chosen > loop->last &&
            worth_unrolling(unit, &flow, loop)) {
            ir_request_unrolling(flow.blocks[loop->last].ir);
            last_chosen = i;
        }
    }
    return last_chosen < flow.count;
}

static bool has_loops(LLVMValueRef function)
{
    struct ir_block *blocks = NEW(struct ir_block, LLVMCountBasicBlocks(function));
    for (unsigned i = ir_describe_blocks(function, false, blocks); i-- > 0;)
        if (blocks[i].header)
            return true;
    return false;
}

static void simplify_function(struct unit *unit, LLVMValueRef function)
{
    run_passes(unit, function, "sroa");
    ir_infer_address_spaces(function, SPACE_GENERIC);
    run_passes(unit, function, CLEAN_UP);
    if (function == unit->kernel && fold_known_words(unit))
        run_passes(unit, function, "sccp," CLEAN_UP);
    expand_block_operations(unit, function);
    if (!unit->optimize)
        return;
    for (unsigned round = 0; round < UNROLL_ROUNDS && has_loops(function); round++) {
        run_passes(unit, function, CANONICAL_LOOPS ",loop-simplify");
        /* The first round also follows the source's pragmas. */
        if (!choose_loops_to_unroll(unit, function) && round > 0)
            break;
        run_passes(unit, function, "loop-unroll<O0;no-partial;no-peeling;no-runtime;no-upperbound>," CLEAN_UP);
    }
    if (unit->variant->hot)
        run_passes(unit, function,
                   "gvn<no-pre;no-load-pre>,dse,correlated-propagation,loop-mssa(licm<allowspeculation>),"
                   "loop(indvars,loop-deletion)," CLEAN_UP ",adce");
}

void simplify_kernel(struct unit *unit)
{
    struct list functions = work_item_functions(unit);
    FOR_LIST (LLVMValueRef, function, functions)
        simplify_function(unit, function);
}
