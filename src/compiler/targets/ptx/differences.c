/* Finds the values and the control flow in which neighbouring groups differ. See tuning.h. */
#include "compiler/targets/ptx/tuning.h"

struct search {
    struct unit *unit;
    struct differences *found;
    struct block **post_dominators;
    struct solo **solo_of;   /* the outermost that holds each block, by its index */
    struct solo **solo_from; /* the one that starts at each block */
    bool changed;
};

static bool is_barrier(LLVMValueRef instruction)
{
    return is_intrinsic(instruction, "llvm.nvvm.barrier");
}

static void mark(struct search *search, LLVMValueRef value)
{
    search->changed |= !map_get(&search->found->varying, value);
    map_set(&search->found->varying, value, value);
}

static bool varies(const struct search *search, LLVMValueRef instruction)
{
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        if (map_get(&search->found->varying, LLVMGetOperand(instruction, i)))
            return true;
    if (is_barrier(instruction) || has_tag(search->unit, instruction, INVARIANT_TAG))
        return false;
    return ir_has_side_effects(instruction) || ir_reads_memory(instruction);
}

/* Collects the blocks between the two ends. False if one of them can be reached in another way, or leads back. */
static bool enclose(const struct flow *flow, struct solo *solo)
{
    bool *inside = NEW(bool, flow->count);
    struct list reached = {0};
    list_add(&reached, solo->start);
    solo->blocks = (struct list){0};
    FOR_LIST (struct block *, block, reached)
        for (unsigned i = 0; i < successor_count(block); i++) {
            struct block *next = successor(flow, block, i);
            if (next != solo->end && !inside[next->index]) {
                inside[next->index] = true;
                list_add(&reached, next);
                list_add(&solo->blocks, next);
            }
        }
    for (const struct block *block = flow->blocks; block < flow->blocks + flow->count; block++)
        for (unsigned i = 0; block != solo->start && !inside[block->index] && i < successor_count(block); i++)
            if (inside[successor(flow, block, i)->index])
                return false;
    return !inside[solo->start->index];
}

static struct block *common_post_dominator(const struct search *search, struct block *first, struct block *second)
{
    for (; first; first = search->post_dominators[first->index])
        for (const struct block *other = second; other; other = search->post_dominators[other->index])
            if (other == first)
                return first;
    return NULL;
}

/* Makes the smallest solo around a branch that varies. */
static bool add_solo(struct search *search, struct block *branch)
{
    struct solo *solo = NEW(struct solo, 1);
    *solo = (struct solo){.start = branch, .end = search->post_dominators[branch->index]};
    while (solo->end && !enclose(&search->found->flow, solo)) {
        solo->start = solo->start->parent;
        if (!solo->start)
            return false;
        solo->end = common_post_dominator(search, solo->end, search->post_dominators[solo->start->index]);
    }
    if (!solo->end)
        return false;
    search->solo_from[solo->start->index] = solo;
    FOR_LIST (struct block *, block, solo->blocks) {
        search->solo_of[block->index] = solo;
        FOR_INSTRUCTIONS (instruction, block->ir) {
            if (is_barrier(instruction))
                return false;
            mark(search, instruction);
        }
    }
    FOR_INSTRUCTIONS (phi, solo->end->ir)
        if (opcode_of(phi) == LLVMPHI)
            mark(search, phi);
    return true;
}

static bool visit(struct search *search, struct block *block)
{
    if (search->solo_of[block->index])
        return true;
    LLVMValueRef last = LLVMGetBasicBlockTerminator(block->ir);
    FOR_INSTRUCTIONS (instruction, block->ir)
        if (instruction != last && varies(search, instruction))
            mark(search, instruction);
    return search->solo_from[block->index] || !varies(search, last) || add_solo(search, block);
}

/* False if two of them overlap. */
static bool list_outermost_solos(struct search *search)
{
    unsigned count = search->found->flow.count;
    struct solo **holders = NEW(struct solo *, count);
    for (unsigned i = 0; i < count; i++) {
        struct solo *solo = search->solo_from[i];
        if (!solo || search->solo_of[i])
            continue;
        if (search->solo_of[solo->end->index])
            return false;
        FOR_LIST (struct block *, block, solo->blocks)
            holders[block->index] = solo;
        list_add(&search->found->solos, solo);
    }
    for (unsigned i = 0; i < count; i++)
        if (holders[i] != search->solo_of[i])
            return false;
    return true;
}

bool find_differences(struct unit *unit, struct list seeds, struct differences *differences)
{
    *differences = (struct differences){.flow = flow_describe(unit->kernel, false)};
    const struct flow *flow = &differences->flow;
    struct search search = {.unit = unit,
                            .found = differences,
                            .post_dominators = find_post_dominators(flow),
                            .solo_of = NEW(struct solo *, flow->count),
                            .solo_from = NEW(struct solo *, flow->count)};
    FOR_LIST (LLVMValueRef, seed, seeds)
        mark(&search, seed);
    while (search.changed) {
        search.changed = false;
        for (unsigned i = 0; i < flow->count; i++)
            if (!visit(&search, &flow->blocks[i]))
                return false;
    }
    return list_outermost_solos(&search);
}
