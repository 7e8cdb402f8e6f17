/* The cost model: chooses how many work-items run at once, in what shape, and in what groups where those are free. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/widener.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    GUESSED_TRIPS = 16,
    MOST_COUNTED_TRIPS = 64,
    TILE_CODE_BUDGET = 2500,      /* vector instructions in the fast version */
    TILE_ARRAY_BUDGET = 32 << 10, /* bytes of private arrays in a tile */
    SPARE_REGISTERS = 4,
    OPERATIONS_PER_CYCLE = 3,
};

/* Costs are in simple instructions, for one pass through the kernel. */
struct survey {
    const struct unit *unit;
    struct shapes shapes;
    double scalar_cost, vector_cost; /* for one work-item, and for one vector */
    double wide_cost;                /* the share of the vectors' cost that is on 64-bit floats */
    double *loop_cost;               /* by header, of the loop's own blocks */
    uint64_t vector_instructions, array_bytes;
    bool has_rows, has_gathers, has_lane_loops, waits_on_atomics;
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

/* How many registers a vector of the value takes. */
static unsigned registers_of(const struct unit *unit, LLVMValueRef value)
{
    LLVMTypeRef type = accessed_type(value);
    unsigned count = component_count(type);
    return count && size_of(unit, component_type(type, 0)) > 4 ? 2 * count : count;
}

static double scalar_cost(const struct unit *unit, LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    LLVMTypeRef type = accessed_type(instruction);
    if (opcode == LLVMPHI || opcode == LLVMGetElementPtr || opcode == LLVMFreeze || opcode == LLVMTrunc ||
        opcode == LLVMSExt || opcode == LLVMZExt || opcode == LLVMAlloca)
        return 0;
    if (opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg)
        return space_of(address_of(instruction)) == SPACE_LOCAL ? 3 : 40;
    double registers = is_vector(type) ? (double)divide_up(size_of(unit, type), unit->cpu.vector_bytes) : 1;
    bool slow = opcode == LLVMFDiv || is_intrinsic(instruction, "llvm.sqrt") ||
                (is_division(instruction) && !LLVMIsConstant(LLVMGetOperand(instruction, 1)));
    return slow ? 10 * registers : registers;
}

static bool is_in_private_array(LLVMValueRef address)
{
    LLVMValueRef objects[IR_MAX_OBJECTS];
    return ir_underlying_objects(address, objects) && opcode_of(objects[0]) == LLVMAlloca;
}

static double access_cost(struct survey *survey, LLVMValueRef access, bool masked)
{
    const struct unit *unit = survey->unit;
    const struct shape *address = shape_of(&survey->shapes, address_of(access));
    double lanes = survey->shapes.tile.lanes, registers = registers_of(unit, access);
    if (!is_plain_access(access)) {
        bool combines = opcode_of(access) == LLVMAtomicRMW && is_uniform(address);
        survey->has_lane_loops |= !combines;
        return combines ? scalar_cost(unit, access) + lanes : lanes * (scalar_cost(unit, access) + 5);
    }
    struct ir_range range = offset_range(address->offsets, survey->shapes.tile.lanes);
    double vectors = (double)(range.high - range.low) / unit->cpu.vector_bytes;
    if (address->form != FORM_VARYING && (is_in_private_array(address_of(access)) || vectors <= 4 * registers))
        return (masked ? 2 : 1) * (vectors > 1 ? registers + 2 * vectors : registers);
    survey->has_gathers |= !is_in_private_array(address_of(access));
    double per_lane = opcode_of(access) == LLVMStore ? (unit->cpu.mask_registers ? 2.5 : 4)
                      : unit->cpu.masked_memory      ? 2
                                                     : 3;
    return lanes * per_lane + 2 * registers;
}

static double vector_cost(struct survey *survey, LLVMValueRef instruction, const struct block *block)
{
    const struct unit *unit = survey->unit;
    const struct block_shape *flow = &survey->shapes.blocks[block->index];
    LLVMOpcode opcode = opcode_of(instruction);
    if (opcode == LLVMBr)
        return flow->divergent ? 5 : 1;
    if (shape_of(&survey->shapes, instruction)->form == FORM_AFFINE)
        return scalar_cost(unit, instruction);
    if (address_of(instruction))
        return access_cost(survey, instruction, flow->masked);
    if (opcode == LLVMPHI)
        return flow->join ? registers_of(unit, instruction) : 0;
    if (opcode == LLVMExtractElement || opcode == LLVMInsertElement || opcode == LLVMShuffleVector)
        return 0;
    double one = scalar_cost(unit, instruction);
    if (is_division(instruction) && integer_bits(LLVMTypeOf(instruction)) > 32)
        return (one + 3) * survey->shapes.tile.lanes;
    return (one >= 10 ? 10 : one > 0) * registers_of(unit, instruction);
}

static bool is_in_divergent_loop(const struct survey *survey, const struct block *block)
{
    for (const struct loop *loop = block->loop; loop; loop = loop->outer)
        if (survey->shapes.blocks[loop->last].divergent)
            return true;
    return false;
}

static bool is_rare(const struct block *block)
{
    LLVMValueRef branch = block->parent ? LLVMGetBasicBlockTerminator(block->parent->ir) : NULL;
    for (unsigned side = 0; branch && side < LLVMGetNumSuccessors(branch); side++)
        if (LLVMGetSuccessor(branch, side) == block->ir && ir_is_rarely_taken(branch, side))
            return true;
    return false;
}

static void survey_block(struct survey *survey, const struct block *block, double weight)
{
    const struct block_shape *flow = &survey->shapes.blocks[block->index];
    double scalar = 0, vector = 0, wide = 0;
    FOR_INSTRUCTIONS (instruction, block->ir) {
        enum primitive primitive = primitive_of(instruction);
        double cost = vector_cost(survey, instruction, block);
        scalar += scalar_cost(survey->unit, instruction);
        vector += cost;
        wide += LLVMGetTypeKind(scalar_type(accessed_type(instruction))) == LLVMDoubleTypeKind ? cost : 0;
        if (shape_of(&survey->shapes, instruction)->form != FORM_AFFINE)
            survey->vector_instructions += (uint64_t)cost;
        if (opcode_of(instruction) == LLVMAlloca)
            survey->array_bytes += size_of(survey->unit, LLVMGetAllocatedType(instruction));
        survey->has_rows |=
            (primitive == PRIMITIVE_GLOBAL_ID || primitive == PRIMITIVE_LOCAL_ID) && dimension_of(instruction) == 1;
        bool exchanges =
            opcode_of(instruction) == LLVMAtomicCmpXchg ||
            (opcode_of(instruction) == LLVMAtomicRMW && LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpXchg);
        survey->waits_on_atomics |= exchanges && block->loop && survey->shapes.blocks[block->loop->last].divergent;
    }
    /* A work-item on its own mispredicts branches on data. Lanes idle in a loop until the last has left it. */
    scalar += flow->divergent && !is_latch(block) && !block->loop ? 2 : 0;
    vector *= is_in_divergent_loop(survey, block) ? 1.6 : 1;
    survey->scalar_cost += weight * scalar;
    survey->vector_cost += weight * vector;
    survey->wide_cost += weight * wide;
    if (block->loop)
        survey->loop_cost[block->loop->header->index] += weight * vector;
}

static struct survey survey_kernel(struct unit *unit, unsigned lanes)
{
    struct survey survey = {
        .unit = unit,
        .shapes = {.unit = unit, .function = unit->kernel, .tile = {lanes, 1, 2}, .assume = true, .count_trips = true}};
    flow_canonicalize(unit, unit->kernel);
    analyze_shapes(&survey.shapes);
    const struct flow *flow = &survey.shapes.flow;
    double *weights = NEW(double, flow->count);
    survey.loop_cost = NEW(double, flow->count);
    for (const struct block *block = flow->blocks; block < flow->blocks + flow->count; block++) {
        double weight = block->parent ? weights[block->parent->index] : 1;
        if (is_header(block))
            weight *= (double)(block->loop->trips ? min_u64(block->loop->trips, MOST_COUNTED_TRIPS) : GUESSED_TRIPS);
        weights[block->index] = is_rare(block) ? weight / 1000 : weight;
        survey_block(&survey, block, weights[block->index]);
    }
    return survey;
}

/* What matters about the loop that takes most of the time. */
struct main_loop {
    bool exists, divergent, shares_between_rows, has_barrier;
    unsigned carried;          /* registers, for one vector */
    double operations, shared; /* of one iteration: for each vector, and for all together */
    double latency;            /* in cycles, of the longest chain that the next iteration waits for */
};

static double latency_of(LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    if (opcode == LLVMFDiv || opcode == LLVMLoad || is_division(instruction) || is_intrinsic(instruction, "llvm.sqrt"))
        return 14;
    if (opcode == LLVMPHI || opcode == LLVMExtractElement || opcode == LLVMInsertElement || opcode == LLVMShuffleVector)
        return 0;
    return integer_bits(LLVMTypeOf(instruction)) && opcode != LLVMMul && opcode != LLVMFCmp ? 1 : 4;
}

/* `chains` maps what depends on the last iteration to the cycles after which it is ready. */
static void follow_chain(struct main_loop *main, struct map *chains, LLVMValueRef instruction, bool is_carried)
{
    double *cycles = is_carried ? NEW(double, 1) : NULL;
    for (unsigned i = 0; !is_carried && i < input_count(instruction); i++) {
        const double *before = map_get(chains, LLVMGetOperand(instruction, i));
        if (before && !cycles)
            cycles = NEW(double, 1);
        if (before && *before + latency_of(instruction) > *cycles)
            *cycles = *before + latency_of(instruction);
    }
    if (cycles && *cycles > main->latency)
        main->latency = *cycles;
    map_set(chains, instruction, cycles);
}

static struct main_loop find_main_loop(const struct survey *survey)
{
    const struct shapes *shapes = &survey->shapes;
    unsigned best = 0;
    for (unsigned i = 0; i < shapes->flow.count; i++)
        best = survey->loop_cost[i] > survey->loop_cost[best] ? i : best;
    const struct loop *loop = shapes->flow.blocks[best].loop;
    if (!loop || survey->loop_cost[best] < survey->vector_cost / 4)
        return (struct main_loop){0};
    struct main_loop main = {.exists = true, .divergent = shapes->blocks[loop->last].divergent};
    struct map chains = {0};
    main.carried = main.divergent && !survey->unit->cpu.mask_registers;
    for (unsigned i = best; i <= loop->last; i++)
        FOR_INSTRUCTIONS (instruction, shapes->flow.blocks[i].ir) {
            const struct shape *shape = shape_of(shapes, instruction);
            bool is_carried = i == best && opcode_of(instruction) == LLVMPHI;
            main.has_barrier |= primitive_of(instruction) == PRIMITIVE_BARRIER;
            if (shape->form == FORM_AFFINE) {
                main.shared += opcode_of(instruction) == LLVMLoad;
                continue;
            }
            main.carried += is_carried ? registers_of(survey->unit, instruction) : 0;
            main.operations += latency_of(instruction) ? registers_of(survey->unit, instruction) : 0;
            main.shares_between_rows |= opcode_of(instruction) == LLVMLoad && !shape->by_row;
            follow_chain(&main, &chains, instruction, is_carried);
        }
    return main;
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
        parts = 2;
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

static struct tile arrange_parts(const struct survey *survey, const struct plan *plan, unsigned parts,
                                 unsigned wanted_rows)
{
    const uint32_t *local = survey->unit->variant->local_size;
    unsigned lanes = plan->general.lanes;
    uint64_t row = plan->one_row ? (uint64_t)local[0] * local[1] * local[2] : local[0];
    unsigned most_rows = survey->has_rows && !plan->one_row ? fitting(parts, local[1]) : 1;
    unsigned rows = (unsigned)min_u64(wanted_rows, most_rows), vectors = parts / rows;
    /* A long row can afford a remainder. */
    if (row && row < 4 * (uint64_t)lanes * vectors)
        vectors = fitting(vectors, max_u64(1, row / lanes));
    return (struct tile){lanes, vectors, (unsigned)min_u64(parts / vectors, most_rows)};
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
    const char *tile = getenv("WEFT_TILE"); // TUNING
    if (tile)
        sscanf(tile, "%u,%u,%u", &plan->fast.lanes, &plan->fast.vectors, &plan->fast.rows),
            plan->general.lanes = plan->fast.lanes; // TUNING
    if (tile && plan->fast.lanes == 1)
        plan->fast.lanes = 0; // TUNING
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

struct plan plan_kernel(struct unit *unit)
{
    const struct kernel_variant *variant = unit->variant;
    unsigned native = unit->cpu.vector_bytes / 4, pinned = unit->info->sub_group_size;
    struct survey survey = survey_kernel(unit, native);
    struct plan plan = {.general = {native, 1, 1},
                        .ignores_groups = ignores_groups(unit),
                        .one_row = !variant->whole_rows,
                        .decisive_arguments = decisive_arguments(&survey),
                        .group = {1024, 1}};
    if (survey.has_rows && survey.has_gathers) {
        plan.group[0] = 64;
        plan.group[1] = 16;
    }
    unsigned width = pinned ? pinned : variant->lanes;
    /* Regions cost each work-item something, and much of the code between barriers runs for few of them. */
    double ratio =
        survey.vector_cost / (survey.scalar_cost * native + 1) / (uses_primitive(unit, PRIMITIVE_BARRIER) ? 2 : 1);
    /* In lock-step, a work-item that spins on a lock would keep its holder from going on. */
    if (!width && (survey.waits_on_atomics || (!getenv("WEFT_TILE") && (ratio > 1) != variant->second_choice)))
        width = 1;
    plan.has_second_choice = !pinned && !variant->lanes && !survey.waits_on_atomics && ratio > 0.3 && ratio < 3;
    if (width)
        plan.general = (struct tile){(unsigned)min_u64(width, native), (unsigned)divide_up(width, native), 1};
    else if (native >= 8 && survey.wide_cost > survey.vector_cost / 2)
        plan.general.lanes /= 2;
    if (!variant->hot || !unit->optimize || width == 1)
        return plan;
    if (pinned) {
        plan.fast = plan.general;
        return plan;
    }
    plan.general.vectors = 1;
    plan_fast_version(&plan, &survey);
    if ((plan.ignores_groups || variant->local_size[0] >= 256) && !getenv("WEFT_NOSWAP") &&
        swap_sweeping_loop(unit, &survey.shapes))
        plan.group[0] = KERNEL_MAX_GROUP_SIZE;
    if (getenv("WEFT_PLAN_LOG"))
        fprintf(stderr, "plan %s: %u,%u,%u scalar %.0f vector %.0f size %lu\n", unit->info->name, plan.fast.lanes,
                plan.fast.vectors, plan.fast.rows, survey.scalar_cost * native, survey.vector_cost,
                survey.vector_instructions); // TUNING
    return plan;
}
