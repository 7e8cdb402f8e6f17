/* Chooses how many work-items run at once, in what shape, and in what groups where those are free. */
#include "compiler/vectorize/survey.h"
#include "compiler/vectorize/vectorize.h"

enum {
    TILE_CODE_BUDGET = 2500,      /* vector instructions in the fast version */
    TILE_ARRAY_BUDGET = 32 << 10, /* bytes of private arrays in a tile */
    LARGEST_SECOND_CHOICE = 4000, /* vector instructions */
    CROWDED_REGISTERS = 12,       /* live values for each register */
    SPARE_REGISTERS = 4,
    OPERATIONS_PER_CYCLE = 3,
};

static bool ignores_groups(const struct unit *unit)
{
    static const enum primitive telling[] = {
        PRIMITIVE_GROUP_ID,    PRIMITIVE_LOCAL_ID, PRIMITIVE_LOCAL_SIZE,   PRIMITIVE_ENQUEUED_LOCAL_SIZE,
        PRIMITIVE_GROUP_COUNT, PRIMITIVE_BARRIER,  PRIMITIVE_GROUP_SCRATCH};
    for (unsigned i = 0; i < COUNT_OF(telling); i++)
        if (uses_primitive(unit, telling[i]))
            return false;
    for (unsigned i = 0; i < unit->info->argument_count; i++)
        if (unit->info->arguments[i].kind == ARGUMENT_LOCAL)
            return false;
    return !unit->info->sub_group_size && !unit->info->local_bytes && !unit->variant->local_size[0];
}

static unsigned power_of_two_up_to(uint64_t limit)
{
    return limit ? 1U << (63 - __builtin_clzll(min_u64(limit, MAX_TILE_LANES))) : 1;
}

/* Several vectors at once hide latency and share uniform work, until registers or caches run out. */
static unsigned choose_parts(const struct survey *survey, struct main_loop main, unsigned lanes)
{
    const struct unit *unit = survey->unit;
    uint64_t parts = 4;
    if (main.exists && !(main.has_barrier && !main.shares_between_rows)) {
        /* Enough to fill the pipelines while a chain runs, or to make the most of loads that all vectors share. */
        double wanted = 4 * main.shared >= main.operations
                            ? 8
                            : 1 + 2 * OPERATIONS_PER_CYCLE * main.latency / (main.operations + 1);
        uint64_t carried = max_u64(1, main.carried * lanes / survey->shapes.tile.lanes);
        parts = min_u64(max_u64((unit->cpu.vector_registers - SPARE_REGISTERS) / carried, 1), main.divergent ? 4 : 8);
        parts = min_u64(parts, (uint64_t)wanted);
    } else if (survey->vector_instructions > 60 && !uses_primitive(unit, PRIMITIVE_BARRIER)) {
        /* Polynomials are long chains of slow operations on few values. */
        parts = survey->real_cost > 0.7 * survey->vector_cost ? 4 : 2;
        /* Integer operations have little latency to hide, and a second vector only adds to the spills. */
        if (survey->real_cost < 0.1 * survey->vector_cost &&
            survey->most_live > unit->cpu.vector_registers + SPARE_REGISTERS)
            parts = 1;
    }
    parts = min_u64(parts, TILE_CODE_BUDGET / max_u64(1, survey->vector_instructions));
    parts = min_u64(parts, TILE_ARRAY_BUDGET / max_u64(1, survey->array_bytes * lanes));
    return power_of_two_up_to(min_u64(parts, MAX_TILE_LANES / lanes));
}

/* The largest power of two up to `limit` that divides `size`. */
static unsigned fitting(unsigned limit, uint64_t size)
{
    return size ? (unsigned)min_u64(limit, size & -size) : limit;
}

/* 0 if it is not known. */
static uint64_t row_length(const struct unit *unit, const struct plan *plan)
{
    const uint32_t *local = unit->variant->local_size;
    return plan->one_row ? (uint64_t)local[0] * local[1] * local[2] : local[0];
}

static struct tile arrange_parts(const struct survey *survey, const struct plan *plan, unsigned parts,
                                 unsigned wanted_rows)
{
    const uint32_t *local = survey->unit->variant->local_size;
    unsigned lanes = plan->general.lanes;
    uint64_t row = row_length(survey->unit, plan);
    unsigned most_rows = survey->has_rows && !plan->one_row ? fitting(parts, local[1]) : 1;
    unsigned vectors = (unsigned)divide_up(parts, max_u64(1, min_u64(wanted_rows, most_rows)));
    /* A long row can afford a remainder. */
    if (row && row < 4 * (uint64_t)lanes * vectors)
        vectors = fitting(vectors, max_u64(1, row / lanes));
    return (struct tile){lanes, vectors, (unsigned)min_u64(divide_up(parts, max_u64(1, vectors)), most_rows)};
}

static void plan_fast_version(struct plan *plan, const struct survey *survey)
{
    const struct unit *unit = survey->unit;
    struct main_loop main = find_main_loop(survey);
    unsigned parts = unit->variant->lanes ? unit->variant->lanes / plan->general.lanes
                                          : choose_parts(survey, main, plan->general.lanes);
    /* Rows share loads, and work-items in a square part ways less often than those in a line. */
    unsigned rows = main.divergent ? parts : main.shares_between_rows || unit->variant->lanes ? (parts + 1) / 2 : 1;
    plan->fast = arrange_parts(survey, plan, parts, rows);
    if (main.shares_between_rows && survey->has_rows) {
        plan->group[0] = tile_width(plan->fast);
        plan->group[1] = 64;
    }
}

static uint64_t decisive_arguments(const struct survey *survey)
{
    const struct unit *unit = survey->unit;
    uint64_t found = 0;
    for (unsigned i = 0; i < min_u64(unit->info->argument_count, 64); i++) {
        LLVMValueRef parameter = LLVMGetParam(unit->kernel, i);
        if (!is_vector(LLVMTypeOf(parameter)) && integer_bits(LLVMTypeOf(parameter)) >= 32 &&
            map_get(&survey->shapes.decisive, parameter))
            found |= (uint64_t)1 << i;
    }
    return found;
}

/* Long code spills. Where the source's own vectors fill the registers already, that eats all the gain. With values for
 * many times the registers, nearly every operation loads and stores. */
static double spill_factor(const struct survey *survey)
{
    if (survey->vector_instructions <= TILE_CODE_BUDGET)
        return 1;
    return survey->most_live > CROWDED_REGISTERS * survey->unit->cpu.vector_registers ? 2.5 : 1.5;
}

/* Returns 0 if the width is free, and vectors seem to pay. */
static unsigned choose_fixed_width(struct plan *plan, const struct survey *survey)
{
    const struct unit *unit = survey->unit;
    if (unit->info->sub_group_size || unit->variant->lanes) {
        plan->reason = unit->info->sub_group_size ? "that is the size of its sub-groups" : "a setting says so";
        return unit->info->sub_group_size ? unit->info->sub_group_size : unit->variant->lanes;
    }
    /* In lock-step, a work-item that spins on a lock would keep its holder from going on. */
    if (survey->waits_on_atomics) {
        plan->reason = "a loop waits on an atomic operation";
        return 1;
    }
    /* Regions cost each work-item something, and much of the code between barriers runs for few of them. */
    double ratio = survey->vector_cost / (survey->scalar_cost * survey->shapes.tile.lanes + 1);
    ratio /= uses_primitive(unit, PRIMITIVE_BARRIER) ? 2 : 1;
    ratio *= spill_factor(survey);
    uint64_t row = row_length(unit, plan);
    if (row == 1) {
        plan->reason = "a group has no more";
        return 1;
    }
    if (row)
        ratio *= (double)round_up(row, survey->shapes.tile.lanes) / (double)row;
    /* The longest kernels take seconds to compile a second time, which running kernels pay for with a core. */
    plan->has_second_choice = ratio > 0.3 && ratio < 3 && survey->vector_instructions <= LARGEST_SECOND_CHOICE;
    /* A kernel that mostly moves the source's own vectors gains nothing by taking them apart. */
    plan->has_second_choice &= ratio < 1 || survey->transposing_cost < 0.6 * survey->vector_cost;
    if ((ratio > 1) == unit->variant->second_choice)
        return 0;
    plan->reason = "gathers, atomics, divergence or spills would cost more than vectors gain";
    return 1;
}

/* Doubles fill a register with half the lanes. And sixteen separate loads, with their shuffles, make a loop too long
 * for the processor to overlap one trip's cache misses with the next one's. */
static bool suits_half_vectors(const struct survey *survey, unsigned native)
{
    return (native >= 8 && survey->wide_cost > survey->vector_cost / 2) ||
           (native >= 16 && survey->gathering_cost > survey->vector_cost / 4);
}

struct plan plan_kernel(struct unit *unit)
{
    const struct kernel_variant *variant = unit->variant;
    unsigned native = unit->cpu.vector_bytes / 4;
    struct survey survey = survey_kernel(unit, native);
    struct plan plan = {.general = {native, 1, 1},
                        .ignores_groups = ignores_groups(unit),
                        .one_row = !variant->whole_rows,
                        .decisive_arguments = decisive_arguments(&survey),
                        .group = {1024, 1}};
    /* Long rows suit the prefetcher, but gathers in two dimensions mostly stay near their own square. */
    if (survey.has_rows && survey.has_gathers) {
        plan.group[0] = 64;
        plan.group[1] = 16;
    }
    unsigned width = choose_fixed_width(&plan, &survey);
    if (width)
        plan.general = (struct tile){(unsigned)min_u64(width, native), (unsigned)divide_up(width, native), 1};
    else if (suits_half_vectors(&survey, native))
        plan.general.lanes /= 2;
    if (!variant->hot || !unit->optimize || width == 1)
        return plan;
    if (unit->info->sub_group_size) {
        plan.fast = plan.general;
        return plan;
    }
    plan.general.vectors = 1;
    plan.swaps_loop =
        (plan.ignores_groups || variant->local_size[0] >= 256) && swap_sweeping_loop(unit, &survey.shapes);
    if (plan.swaps_loop) {
        plan.group[0] = KERNEL_MAX_GROUP_SIZE;
        plan.has_second_choice = false;
    }
    plan_fast_version(&plan, &survey);
    return plan;
}
