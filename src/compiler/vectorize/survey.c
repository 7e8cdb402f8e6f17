/* See survey.h. */
#include "compiler/vectorize/survey.h"

#include "compiler/vectorize/widener.h"

enum { GUESSED_TRIPS = 16, MOST_COUNTED_TRIPS = 64 };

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
        return combines ? scalar_cost(unit, access) + lanes : lanes * (scalar_cost(unit, access) + 5);
    }
    struct ir_range range = offset_range(address->offsets, survey->shapes.tile.lanes);
    double vectors = (double)(range.high - range.low) / unit->cpu.vector_bytes;
    if (address->form != FORM_VARYING && (is_in_private_array(address_of(access)) || vectors <= 4 * registers)) {
        if (vectors <= 1)
            return (masked ? 2 : 1) * registers;
        /* A first version masks every access, and the mask has to be shuffled like the data. */
        bool is_shuffled = is_vector(accessed_type(access)) || vectors > registers;
        return (masked || (is_shuffled && !unit->variant->hot) ? 2 : 1) * (registers + 2 * vectors);
    }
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

/* Whether the loop does little but read one atomic or volatile place, as the wait for a ticket lock does. */
static bool polls_memory(const struct survey *survey, const struct loop *loop, LLVMValueRef access)
{
    LLVMValueRef address = address_of(access);
    if (!loop || !address || is_plain_access(access) || !LLVMGetFirstUse(access) ||
        loop->last - loop->header->index > 2)
        return false;
    return !LLVMIsAInstruction(address) ||
           !loop_holds(loop, flow_block(&survey->shapes.flow, LLVMGetInstructionParent(address)));
}

static unsigned most_live_registers(const struct survey *survey, const struct block *block)
{
    struct map needed = {0};
    unsigned live = 0, most = 0;
    FOR_CHAIN (LLVMValueRef, instruction, LLVMGetLastInstruction(block->ir), LLVMGetPreviousInstruction) {
        if (opcode_of(instruction) == LLVMPHI)
            break;
        live -= map_get(&needed, instruction) ? registers_of(survey->unit, instruction) : 0;
        for (unsigned i = 0; i < input_count(instruction); i++) {
            LLVMValueRef input = LLVMGetOperand(instruction, i);
            if (!LLVMIsAInstruction(input) || shape_of(&survey->shapes, input)->form == FORM_AFFINE ||
                map_get(&needed, input))
                continue;
            map_set(&needed, input, input);
            live += registers_of(survey->unit, input);
        }
        most = live > most ? live : most;
    }
    return most;
}

static void survey_block(struct survey *survey, const struct block *block, double weight)
{
    const struct block_shape *flow = &survey->shapes.blocks[block->index];
    double scalar = 0, vector = 0, wide = 0, real = 0, whole_vectors = 0, gathered = 0;
    FOR_INSTRUCTIONS (instruction, block->ir) {
        enum primitive primitive = primitive_of(instruction);
        double cost = vector_cost(survey, instruction, block);
        scalar += scalar_cost(survey->unit, instruction);
        vector += cost;
        if (address_of(instruction) && is_vector(accessed_type(instruction))) {
            whole_vectors += cost;
            if (shape_of(&survey->shapes, address_of(instruction))->form == FORM_VARYING &&
                size_of(survey->unit, accessed_type(instruction)) >= 16)
                gathered += cost;
        }
        real += LLVMCanValueUseFastMathFlags(instruction) ? cost : 0;
        wide += LLVMGetTypeKind(scalar_type(accessed_type(instruction))) == LLVMDoubleTypeKind ? cost : 0;
        if (shape_of(&survey->shapes, instruction)->form != FORM_AFFINE)
            survey->vector_instructions += (uint64_t)cost;
        if (opcode_of(instruction) == LLVMAlloca)
            survey->array_bytes += size_of(survey->unit, LLVMGetAllocatedType(instruction));
        survey->has_rows |=
            (primitive == PRIMITIVE_GLOBAL_ID || primitive == PRIMITIVE_LOCAL_ID) && dimension_of(instruction) == 1;
        survey->waits_on_atomics |= (is_exchange(instruction) || polls_memory(survey, block->loop, instruction)) &&
                                    block->loop && survey->shapes.blocks[block->loop->last].divergent;
    }
    /* A work-item on its own mispredicts branches on data. Lanes idle in a loop until the last has left it. */
    scalar += flow->divergent && !is_latch(block) && !block->loop ? 2 : 0;
    vector *= is_in_divergent_loop(survey, block) ? 1.6 : 1;
    survey->scalar_cost += weight * scalar;
    survey->vector_cost += weight * vector;
    survey->wide_cost += weight * wide;
    survey->real_cost += weight * real;
    survey->transposing_cost += weight * whole_vectors;
    survey->gathering_cost += weight * gathered;
    survey->most_live = (unsigned)max_u64(survey->most_live, most_live_registers(survey, block));
    if (block->loop)
        survey->loop_cost[block->loop->header->index] += weight * vector;
}

struct survey survey_kernel(struct unit *unit, unsigned lanes)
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

struct main_loop find_main_loop(const struct survey *survey)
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
