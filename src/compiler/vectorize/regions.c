/* Cuts the kernel at its barriers. What lives across a barrier is computed again if it follows from ids, kept once in
 * the group's state if it is uniform, and else kept in a slot for each work-item. */
#include "compiler/vectorize/vectorize.h"

#define TAG_RETURN_MARK "weft.return_mark"
#define TAG_NEXT_REGION "weft.next_region"

enum { MOST_RECOMPUTED = 12 }; /* instructions, for each use */

struct slot {
    LLVMTypeRef type;
    bool uniform;
    uint64_t offset;
    struct list barriers; /* those at which it is taken */
};

/* A value that lives across barriers. */
struct crossing {
    LLVMValueRef value, variable;
    LLVMTypeRef type;
    struct list barriers;
    struct slot *slot;
};

struct barrier {
    LLVMBasicBlockRef block; /* holds nothing else */
    LLVMBasicBlockRef resume;
    struct list crossings;
};

struct cutter {
    struct vectorizer *vectorizer;
    struct unit *unit;
    struct list barriers, crossings;
    struct map barrier_of_block, crossing_of_value;
    struct shapes shapes;
    struct slot *alive; /* NULL unless some work-items may return while others go on to a barrier */
};

static void isolate_barriers(struct cutter *cutter)
{
    struct list all = instructions_of(cutter->unit->kernel);
    FOR_LIST (LLVMValueRef, call, all) {
        if (primitive_of(call) != PRIMITIVE_BARRIER)
            continue;
        struct barrier *barrier = NEW(struct barrier, 1);
        barrier->block = ir_split_block(call);
        ir_split_block(LLVMGetNextInstruction(call));
        list_add(&cutter->barriers, barrier);
        map_set(&cutter->barrier_of_block, barrier->block, barrier);
    }
}

/* The instruction before which operand `index` of `user` is needed. */
static LLVMValueRef place_of_use(LLVMValueRef user, unsigned index)
{
    return opcode_of(user) == LLVMPHI ? LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(user, index)) : user;
}

/* Walks back from each use to the definition. */
static struct list barriers_crossed(const struct cutter *cutter, LLVMValueRef value, LLVMValueRef *visitor)
{
    LLVMBasicBlockRef home = LLVMGetInstructionParent(value);
    struct list work = {0}, crossed = {0};
    FOR_USES (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        for (unsigned i = 0; i < input_count(user); i++)
            if (LLVMGetOperand(user, i) == value && LLVMGetInstructionParent(place_of_use(user, i)) != home)
                list_add(&work, LLVMGetInstructionParent(place_of_use(user, i)));
    }
    while (work.count) {
        LLVMBasicBlockRef block = work.items[--work.count];
        unsigned index = flow_block(&cutter->shapes.flow, block)->index;
        if (block == home || visitor[index] == value)
            continue;
        visitor[index] = value;
        if (map_get(&cutter->barrier_of_block, block))
            list_add(&crossed, map_get(&cutter->barrier_of_block, block));
        FOR_USES (edge, LLVMBasicBlockAsValue(block))
            list_add(&work, LLVMGetInstructionParent(LLVMGetUser(edge)));
    }
    return crossed;
}

static void find_crossings(struct cutter *cutter)
{
    analyze_shapes(&cutter->shapes);
    LLVMValueRef *visitor = NEW(LLVMValueRef, cutter->shapes.flow.count);
    struct list all = instructions_of(cutter->unit->kernel);
    cutter->crossings = (struct list){0};
    FOR_LIST (LLVMValueRef, value, all) {
        struct list barriers = barriers_crossed(cutter, value, visitor);
        if (!barriers.count)
            continue;
        struct crossing *crossing = NEW(struct crossing, 1);
        *crossing = (struct crossing){.value = value, .type = LLVMTypeOf(value), .barriers = barriers};
        list_add(&cutter->crossings, crossing);
    }
}

static bool is_cheap(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMIsAInstruction(value) && opcode_of(value) != LLVMPHI && !ir_reads_memory(value) &&
           (integer_bits(type) || is_pointer(type)) && (is_division(value) || ir_is_speculatable(value));
}

/* Whether `value` follows from ids and uniform values within the budget. */
static bool is_recomputable(const struct cutter *cutter, LLVMValueRef value, int *budget)
{
    if (is_uniform(shape_of(&cutter->shapes, value)))
        return true;
    bool fits = is_cheap(value) && --*budget >= 0;
    for (unsigned i = 0; fits && i < input_count(value); i++)
        fits = is_recomputable(cutter, LLVMGetOperand(value, i), budget);
    return fits;
}

/* Uniform operands are copied too, within a budget of their own, which keeps them out of the state. */
static LLVMValueRef recompute(struct cutter *cutter, LLVMValueRef value, int *uniform_budget)
{
    const struct shape *shape = shape_of(&cutter->shapes, value);
    if (!is_cheap(value) ||
        (is_uniform(shape) && !primitive_of(value) && (is_division(value) || --*uniform_budget < 0)))
        return value;
    LLVMValueRef *inputs = NEW(LLVMValueRef, input_count(value));
    for (unsigned i = 0; i < input_count(value); i++)
        inputs[i] = recompute(cutter, LLVMGetOperand(value, i), uniform_budget);
    LLVMValueRef copy = build_copy(cutter->unit, value, inputs);
    map_set(&cutter->shapes.values, copy, (void *)shape);
    return copy;
}

static void recompute_at_uses(struct cutter *cutter, LLVMValueRef value)
{
    struct list users = users_of(value);
    FOR_LIST (LLVMValueRef, user, users)
        for (unsigned i = 0; i < input_count(user); i++) {
            int budget = MOST_RECOMPUTED;
            if (LLVMGetOperand(user, i) != value)
                continue;
            LLVMValueRef place = place_of_use(user, i);
            position_before(cutter->unit, place);
            LLVMValueRef copy = recompute(cutter, value, &budget);
            /* A phi must have one value for all edges from a block. */
            for (unsigned k = i; k < input_count(user); k++)
                if (LLVMGetOperand(user, k) == value && place_of_use(user, k) == place)
                    LLVMSetOperand(user, k, copy);
        }
}

static void recompute_cheap_crossings(struct cutter *cutter)
{
    struct list cheap = {0};
    FOR_LIST (struct crossing *, crossing, cutter->crossings) {
        int budget = MOST_RECOMPUTED;
        if (is_cheap(crossing->value) && is_recomputable(cutter, crossing->value, &budget))
            list_add(&cheap, crossing->value);
    }
    for (unsigned i = cheap.count; i-- > 0;)
        recompute_at_uses(cutter, cheap.items[i]);
    run_passes(cutter->unit, cutter->unit->kernel, "dce");
}

static struct slot *new_slot(struct cutter *cutter, LLVMTypeRef type, bool uniform)
{
    struct vectorizer *vectorizer = cutter->vectorizer;
    uint64_t size = size_of(cutter->unit, type);
    struct slot *slot = NEW(struct slot, 1);
    *slot = (struct slot){.type = type, .uniform = uniform};
    if (uniform) {
        slot->offset = round_up(vectorizer->state_bytes, 8);
        vectorizer->state_bytes = slot->offset + size;
    } else {
        slot->offset = reserve_per_item(vectorizer, size, min_u64(max_u64(size & -size, 1), 8));
    }
    return slot;
}

static bool try_sharing(struct crossing *crossing, const struct crossing *other)
{
    if (!other || !other->slot || other->slot->uniform)
        return false;
    FOR_LIST (struct barrier *, barrier, crossing->barriers)
        if (list_has(&other->slot->barriers, barrier))
            return false;
    crossing->slot = other->slot;
    return true;
}

/* A value shares the slot of one that it flows from or into through a phi, which saves a copy. */
static bool share_slot(const struct cutter *cutter, struct crossing *crossing)
{
    LLVMValueRef value = crossing->value;
    for (unsigned i = 0; opcode_of(value) == LLVMPHI && i < input_count(value); i++)
        if (try_sharing(crossing, map_get(&cutter->crossing_of_value, LLVMGetOperand(value, i))))
            return true;
    FOR_USES (use, value)
        if (opcode_of(LLVMGetUser(use)) == LLVMPHI &&
            try_sharing(crossing, map_get(&cutter->crossing_of_value, LLVMGetUser(use))))
            return true;
    return false;
}

static void assign_slots(struct cutter *cutter)
{
    FOR_LIST (struct crossing *, crossing, cutter->crossings) {
        bool uniform = is_uniform(shape_of(&cutter->shapes, crossing->value));
        if (uniform || !share_slot(cutter, crossing))
            crossing->slot =
                new_slot(cutter, crossing->type == cutter->unit->i1 ? cutter->unit->i32 : crossing->type, uniform);
        map_set(&cutter->crossing_of_value, crossing->value, crossing);
        FOR_LIST (struct barrier *, barrier, crossing->barriers) {
            list_add(&crossing->slot->barriers, barrier);
            list_add(&barrier->crossings, crossing);
        }
    }
    FOR_LIST (struct barrier *, barrier, cutter->barriers)
        if (!cutter->alive && cutter->shapes.blocks[flow_block(&cutter->shapes.flow, barrier->block)->index].masked)
            cutter->alive = new_slot(cutter, cutter->unit->i32, false);
}

static LLVMValueRef state_address(struct unit *unit, enum primitive state, uint64_t offset)
{
    return build_constant_offset(unit, build_primitive(unit, state, 0), (int64_t)offset);
}

static LLVMValueRef slot_address(struct cutter *cutter, const struct slot *slot, enum primitive state)
{
    struct unit *unit = cutter->unit;
    if (slot->uniform)
        return state_address(unit, state, slot->offset);
    LLVMValueRef item = build_primitive(unit, PRIMITIVE_ITEM, 0);
    return LLVMBuildGEP2(unit->builder, slot->type, build_item_area(cutter->vectorizer, slot->offset), &item, 1, "");
}

static LLVMValueRef save(struct cutter *cutter, const struct slot *slot, LLVMValueRef value)
{
    struct unit *unit = cutter->unit;
    if (LLVMTypeOf(value) == unit->i1)
        value = build_resize(unit, value, slot->type);
    LLVMValueRef store = LLVMBuildStore(unit->builder, value, slot_address(cutter, slot, PRIMITIVE_NEW_STATE));
    LLVMSetAlignment(store, 1);
    return store;
}

static LLVMValueRef restore(struct cutter *cutter, const struct slot *slot, LLVMTypeRef type)
{
    struct unit *unit = cutter->unit;
    LLVMValueRef value = LLVMBuildLoad2(unit->builder, slot->type, slot_address(cutter, slot, PRIMITIVE_OLD_STATE), "");
    LLVMSetAlignment(value, 1);
    return type == unit->i1 ? build_compare(unit, LLVMIntSLT, value, integer(slot->type, 0)) : value;
}

static LLVMValueRef set_state_word(struct unit *unit, uint64_t offset, int64_t value)
{
    return LLVMBuildStore(unit->builder, integer(unit->i32, value), state_address(unit, PRIMITIVE_NEW_STATE, offset));
}

/* Work-items that return say so, and later regions leave them out. */
static void track_returns(struct cutter *cutter)
{
    struct unit *unit = cutter->unit;
    position_before(unit, LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(unit->kernel)));
    add_tag(unit, save(cutter, cutter->alive, integer(unit->i32, -1)), TAG_ANY_LANE);
    FOR_BLOCKS (block, unit->kernel) {
        if (opcode_of(LLVMGetBasicBlockTerminator(block)) != LLVMRet)
            continue;
        position_before(unit, LLVMGetBasicBlockTerminator(block));
        add_tag(unit, save(cutter, cutter->alive, integer(unit->i32, 0)), TAG_RETURN_MARK);
        add_tag(unit, set_state_word(unit, STATE_SOME_RETURNED, 1), TAG_RETURN_MARK);
    }
}

static void skip_returned_items(struct cutter *cutter)
{
    struct unit *unit = cutter->unit;
    LLVMBasicBlockRef test = new_block(unit, "test"), skip = new_block(unit, "skip"), run = new_block(unit, "run");
    LLVMValueRef some = build_primitive(unit, PRIMITIVE_SOME_RETURNED, 0);
    LLVMBuildCondBr(unit->builder, build_compare(unit, LLVMIntNE, some, integer(unit->i32, 0)), test, run);
    LLVMPositionBuilderAtEnd(unit->builder, test);
    LLVMBuildCondBr(unit->builder, restore(cutter, cutter->alive, unit->i1), run, skip);
    LLVMPositionBuilderAtEnd(unit->builder, skip);
    LLVMBuildRetVoid(unit->builder);
    LLVMPositionBuilderAtEnd(unit->builder, run);
}

/* The barrier's block now saves and returns, and a new block restores and goes on. */
static void cut_at(struct cutter *cutter, struct barrier *barrier, unsigned number)
{
    struct unit *unit = cutter->unit;
    LLVMValueRef call = LLVMGetFirstInstruction(barrier->block), branch = LLVMGetBasicBlockTerminator(barrier->block);
    LLVMBasicBlockRef rest = LLVMGetSuccessor(branch, 0);
    position_before(unit, call);
    FOR_LIST (struct crossing *, crossing, barrier->crossings)
        add_tag(unit, save(cutter, crossing->slot, load_variable(unit, crossing->variable)), TAG_ANY_LANE);
    add_tag(unit, set_state_word(unit, STATE_NEXT_REGION, number), TAG_NEXT_REGION);
    LLVMBuildRetVoid(unit->builder);
    barrier->resume = new_block(unit, "resume");
    LLVMPositionBuilderAtEnd(unit->builder, barrier->resume);
    LLVMInstructionEraseFromParent(call);
    LLVMInstructionEraseFromParent(branch);

    FOR_LIST (struct crossing *, crossing, barrier->crossings)
        LLVMBuildStore(unit->builder, restore(cutter, crossing->slot, crossing->type), crossing->variable);
    if (cutter->alive)
        skip_returned_items(cutter);
    LLVMBuildBr(unit->builder, rest);
}

static bool saves_unchanged_value(const struct unit *unit, LLVMValueRef store)
{
    if (!has_tag(unit, store, TAG_ANY_LANE))
        return false;
    LLVMValueRef value = LLVMGetOperand(store, 0);
    return opcode_of(value) == LLVMLoad && address_of(value) == address_of(store);
}

/* Finds where the region can lead while its stores still stand apart. */
static void find_exits(struct vectorizer *vectorizer, struct region *region)
{
    struct unit *unit = vectorizer->unit;
    struct list marks = {0};
    FOR_BLOCKS (block, region->function) {
        bool reaches_barrier = false;
        FOR_INSTRUCTIONS (store, block) {
            int64_t number = 0;
            if (has_tag(unit, store, TAG_RETURN_MARK))
                list_add(&marks, store);
            if (has_tag(unit, store, TAG_NEXT_REGION) && constant_of(LLVMGetOperand(store, 0), &number)) {
                list_add_once(&region->next, &vectorizer->regions[number]);
                reaches_barrier = true;
            }
        }
        region->may_end |= !reaches_barrier && opcode_of(LLVMGetBasicBlockTerminator(block)) == LLVMRet;
    }
    for (unsigned i = 0; !region->next.count && i < marks.count; i++)
        LLVMInstructionEraseFromParent(marks.items[i]);
}

static void extract_region(struct vectorizer *vectorizer, struct region *region, LLVMValueRef function)
{
    struct unit *unit = vectorizer->unit;
    region->function = function;
    find_exits(vectorizer, region);
    run_passes(unit, region->function, "mem2reg,early-cse");
    struct list all = instructions_of(region->function);
    FOR_LIST (LLVMValueRef, store, all)
        if (saves_unchanged_value(unit, store))
            LLVMInstructionEraseFromParent(store);
    run_passes(unit, region->function, "adce,simplifycfg<no-speculate-blocks>");
}

static LLVMValueRef clone_region(const struct cutter *cutter, const struct barrier *barrier)
{
    struct unit *unit = cutter->unit;
    const struct block *block = flow_block(&cutter->shapes.flow, barrier->block);
    if (unit->info->sub_group_size && block->loop && cutter->shapes.blocks[block->index].masked)
        return clone_through_loops(unit, block->loop, barrier->resume);
    return ir_clone_from(barrier->resume);
}

void cut_regions(struct vectorizer *vectorizer)
{
    struct unit *unit = vectorizer->unit;
    struct cutter cutter = {.vectorizer = vectorizer, .unit = unit, .shapes = {.unit = unit, .function = unit->kernel}};
    if (uses_primitive(unit, PRIMITIVE_BARRIER)) {
        flow_canonicalize(unit, unit->kernel);
        separate_counters(unit);
        isolate_barriers(&cutter);
    }
    vectorizer->state_bytes = STATE_HEADER_BYTES;
    vectorizer->region_count = cutter.barriers.count + 1;
    vectorizer->regions = NEW(struct region, vectorizer->region_count);
    if (!cutter.barriers.count) {
        vectorizer->regions[0] = (struct region){.function = unit->kernel, .may_end = true};
        return;
    }
    find_crossings(&cutter);
    recompute_cheap_crossings(&cutter);
    find_crossings(&cutter);
    assign_slots(&cutter);
    FOR_LIST (struct crossing *, crossing, cutter.crossings)
        crossing->variable = ir_demote_to_variable(crossing->value);
    if (cutter.alive)
        track_returns(&cutter);
    FOR_LIST (struct barrier *, barrier, cutter.barriers)
        cut_at(&cutter, barrier, barrier_index + 1);

    extract_region(vectorizer, &vectorizer->regions[0], ir_clone_from(LLVMGetEntryBasicBlock(unit->kernel)));
    FOR_LIST (struct barrier *, barrier, cutter.barriers)
        extract_region(vectorizer, &vectorizer->regions[barrier_index + 1], clone_region(&cutter, barrier));
    run_passes(unit, unit->kernel, "unreachableblockelim");
}
