/* Orders independent chains of vector arithmetic so that they fit the registers. Code on a float16 takes one step of
 * all 16 components at a time, and so spills at every step. Run in groups, the chains spill only between the groups. */
#include "compiler/lower/lower.h"

/* A chain of fewer steps is not worth its own turn, and may join another. */
enum { LONG_CHAIN = 8 };

/* Steps that are connected by their results. */
struct chain {
    struct chain *joined; /* the chain that took this one in */
    unsigned length, live, most_live, group;
    bool is_placed;
};

struct step {
    LLVMValueRef instruction;
    struct chain *chain;
    unsigned stretch;
    bool is_live;
};

/* Consecutive instructions that only compute. */
struct stretch {
    struct list steps;
    struct map step_of; /* also has the steps of earlier stretches */
    unsigned number;
};

/* NULL for an input from outside the stretch. */
static struct step *input_step(const struct stretch *stretch, LLVMValueRef instruction, unsigned index)
{
    struct step *step = map_get(&stretch->step_of, LLVMGetOperand(instruction, index));
    return step && step->stretch == stretch->number ? step : NULL;
}

static struct chain *chain_of(struct step *step)
{
    while (step->chain->joined)
        step->chain = step->chain->joined;
    return step->chain;
}

/* Returns false if the instruction ties two long chains together. */
static bool add_step(struct stretch *stretch, LLVMValueRef instruction)
{
    struct chain *longest = NULL;
    for (unsigned i = 0; i < input_count(instruction); i++) {
        struct step *input = input_step(stretch, instruction, i);
        struct chain *chain = input ? chain_of(input) : NULL;
        if (!chain || chain == longest)
            continue;
        if (longest && min_u64(longest->length, chain->length) >= LONG_CHAIN)
            return false;
        longest = !longest || chain->length > longest->length ? chain : longest;
    }
    struct step *step = NEW(struct step, 1);
    *step = (struct step){instruction, longest ? longest : NEW(struct chain, 1), stretch->number, false};
    step->chain->length++;
    for (unsigned i = 0; i < input_count(instruction); i++) {
        struct step *input = input_step(stretch, instruction, i);
        struct chain *chain = input ? chain_of(input) : step->chain;
        if (chain != step->chain) {
            step->chain->length += chain->length;
            chain->joined = step->chain;
        }
    }
    list_add(&stretch->steps, step);
    map_set(&stretch->step_of, instruction, step);
    return true;
}

static unsigned registers_for(const struct unit *unit, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return is_vector(type) ? (unsigned)divide_up(size_of(unit, type), unit->cpu.vector_bytes) : 0;
}

/* Counts only the values that pass from step to step: any other costs at most one load or store. */
static void measure_chains(const struct unit *unit, const struct stretch *stretch)
{
    for (unsigned index = stretch->steps.count; index--;) {
        struct step *step = stretch->steps.items[index];
        struct chain *chain = chain_of(step);
        chain->live -= step->is_live ? registers_for(unit, step->instruction) : 0;
        for (unsigned i = 0; i < input_count(step->instruction); i++) {
            struct step *input = input_step(stretch, step->instruction, i);
            if (input && !input->is_live) {
                input->is_live = true;
                chain->live += registers_for(unit, input->instruction);
            }
        }
        chain->most_live = (unsigned)max_u64(chain->most_live, chain->live);
    }
}

/* Returns the number of groups. Short chains stay in the first. */
static unsigned group_chains(const struct unit *unit, const struct stretch *stretch)
{
    struct list chains = {0};
    uint64_t needed = 0, taken = 0;
    FOR_LIST (struct step *, step, stretch->steps) {
        struct chain *chain = chain_of(step);
        if (chain->length >= LONG_CHAIN && !chain->is_placed) {
            chain->is_placed = true;
            needed += chain->most_live;
            list_add(&chains, chain);
        }
    }
    uint64_t groups = min_u64(divide_up(needed, unit->cpu.vector_registers), chains.count);
    if (groups < 2)
        return 1;
    /* Of even size, since a group of few chains waits on their latency. */
    FOR_LIST (struct chain *, chain, chains) {
        chain->group = (unsigned)min_u64(taken * groups / needed, groups - 1);
        taken += chain->most_live;
    }
    return (unsigned)groups;
}

static void end_stretch(struct unit *unit, struct stretch *stretch, LLVMValueRef next)
{
    measure_chains(unit, stretch);
    unsigned count = group_chains(unit, stretch);
    if (count > 1) {
        struct list *groups = NEW(struct list, count);
        FOR_LIST (struct step *, step, stretch->steps)
            list_add(&groups[chain_of(step)->group], step->instruction);
        for (unsigned i = 1; i < count; i++)
            FOR_LIST (LLVMValueRef, instruction, groups[i])
                ir_move_before(instruction, next);
    }
    stretch->steps.count = 0;
    stretch->number++;
}

/* A value with many uses would tie together the chains that start from it. */
static bool may_be_step(LLVMValueRef instruction)
{
    unsigned uses = 0;
    FOR_USES (use, instruction)
        if (++uses > LONG_CHAIN)
            return false;
    return ir_is_speculatable(instruction) && !ir_reads_memory(instruction) && !ir_has_side_effects(instruction);
}

void order_chains(struct unit *unit)
{
    struct stretch stretch = {0};
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, instruction, all) {
        if (!may_be_step(instruction)) {
            end_stretch(unit, &stretch, instruction);
        } else if (!add_step(&stretch, instruction)) {
            end_stretch(unit, &stretch, instruction);
            add_step(&stretch, instruction);
        }
    }
}
