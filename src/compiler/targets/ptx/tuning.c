/* Unrolling, and starting loads early. See tuning.h. */
#include "compiler/targets/ptx/tuning.h"

#include "compiler/shim/control.h"

/* Weights of a loop once it is unrolled: in part, in full, and in full if that leaves nothing but arithmetic. */
enum {
    PARTLY_UNROLLED = 320,
    FULLY_UNROLLED = 800,
    ARITHMETIC_UNROLLED = 2000,
    MOST_COPIES = 16,
    MOST_OPEN_COPIES = 4
};
/* The driver's time grows with the code, so large kernels are left to its own unrolling. */
enum { UNROLLING_BUDGET = 6000 };
/* Each hoisted load holds registers for longer. */
enum { MOST_HOISTED_BYTES = 64, DEEPEST_ADDRESS = 8 };

bool is_invariant_read(const struct unit *unit, LLVMValueRef instruction)
{
    return has_tag(unit, instruction, TEXTURE_TAG) ||
           (has_tag(unit, instruction, INVARIANT_TAG) && space_of(address_of(instruction)) == SPACE_GLOBAL);
}

unsigned instruction_weight(LLVMValueRef instruction)
{
    LLVMTypeRef type = LLVMTypeOf(instruction);
    switch (opcode_of(instruction)) {
    case LLVMPHI:
    case LLVMBr:
    case LLVMBitCast:
    case LLVMExtractElement:
    case LLVMInsertElement:
    case LLVMShuffleVector:
        return 0;
    default:
        return (is_vector(type) ? LLVMGetVectorSize(type) : 1) *
               (LLVMGetTypeKind(scalar_type(type)) == LLVMDoubleTypeKind ? 4 : 1);
    }
}

struct loop_body {
    uint64_t weight;
    bool is_innermost, touches_memory, has_calls;
};

static struct loop_body measure_loop_body(const struct flow *flow, const struct loop *loop)
{
    struct loop_body body = {.weight = 1, .is_innermost = true};
    for (unsigned i = loop->header->index; i <= loop->last; i++) {
        body.is_innermost &= flow->blocks[i].loop == loop;
        FOR_INSTRUCTIONS (instruction, flow->blocks[i].ir) {
            body.weight += instruction_weight(instruction);
            body.touches_memory |= address_of(instruction) != NULL;
            body.has_calls |= opcode_of(instruction) == LLVMCall &&
                              (ir_has_side_effects(instruction) || ir_reads_memory(instruction));
        }
    }
    return body;
}

static uint64_t choose_copies(const struct loop *loop, struct loop_body body)
{
    if (loop->trips && loop->trips * body.weight <= (body.touches_memory ? FULLY_UNROLLED : ARITHMETIC_UNROLLED))
        return loop->trips;
    uint64_t copies = loop->trips ? MOST_COPIES : MOST_OPEN_COPIES;
    while (copies > 1 && (copies * body.weight > PARTLY_UNROLLED || loop->trips % copies))
        copies /= 2;
    return copies;
}

void plan_unrolling(struct unit *unit)
{
    if (!unit->optimize)
        return;
    struct flow flow = flow_describe(unit->kernel, true);
    uint64_t total = instructions_of(unit->kernel).count;
    for (const struct block *block = flow.blocks; block < flow.blocks + flow.count; block++) {
        struct loop_body body = is_header(block) ? measure_loop_body(&flow, block->loop) : (struct loop_body){0};
        uint64_t copies = body.is_innermost && !body.has_calls ? choose_copies(block->loop, body) : 1;
        total += (copies - 1) * body.weight;
        if (copies > 1 && total <= UNROLLING_BUDGET)
            control_request_copies(flow.blocks[block->loop->last].ir, (unsigned)copies);
    }
}

/* Whether `value` can be had at the end of `target`, which dominates its use. If `moves`, brings it there. */
static bool make_available(const struct flow *flow, LLVMValueRef value, const struct block *target, unsigned depth,
                           bool moves)
{
    if (!LLVMIsAInstruction(value) || flow_block(flow, LLVMGetInstructionParent(value))->index <= target->index)
        return true;
    if (depth == DEEPEST_ADDRESS ||
        (depth && !loads_parameter(value) && (!ir_is_speculatable(value) || ir_reads_memory(value))))
        return false;
    for (unsigned i = 0; i < input_count(value); i++)
        if (!make_available(flow, LLVMGetOperand(value, i), target, depth + 1, moves))
            return false;
    if (moves)
        control_move_before(value, LLVMGetBasicBlockTerminator(target->ir));
    return true;
}

/* Assembly can end a thread, and then what follows it is not sure to be reached. */
static bool has_volatile_assembly(const struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, instruction, all)
        if (is_inline_assembly(instruction) && ir_has_side_effects(instruction))
            return true;
    return false;
}

void hoist_loads(struct unit *unit)
{
    if (!unit->optimize || has_volatile_assembly(unit))
        return;
    struct flow flow = flow_describe(unit->kernel, false);
    struct block **post_dominators = find_post_dominators(&flow);
    uint64_t bytes = 0;
    for (const struct block *block = flow.blocks; block < flow.blocks + flow.count; block++)
        FOR_INSTRUCTIONS (read, block->ir) {
            if (!is_invariant_read(unit, read) || bytes >= MOST_HOISTED_BYTES)
                continue;
            const struct block *best = NULL;
            for (const struct block *above = block->parent; above && above->loop == block->loop; above = above->parent)
                if (is_sure_to_reach(post_dominators, above, block) && make_available(&flow, read, above, 0, false))
                    best = above;
            if (best && make_available(&flow, read, best, 0, true))
                bytes += size_of(unit, LLVMTypeOf(read));
        }
}
