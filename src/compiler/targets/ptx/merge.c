/* Lets one block run several groups that are neighbours in dimension 0. Each thread then stands for the same work-item
 * of all of them. What they have in common, barriers included, is done once; the rest is repeated on the spot, so that
 * their loads are in flight together. */
#include "compiler/shim/control.h"
#include "compiler/targets/ptx/tuning.h"

/* What a thread may have for all its groups together. More would cost registers, and with them warps. */
enum { MOST_GROUPS_WITH_LOOPS = 2, MOST_READ_BYTES = 80, MOST_WEIGHT = 2400, MOST_SHARED_BYTES = 64 };

struct merger {
    struct unit *unit;
    struct list block_indices, arrays;
    struct differences differences;
    unsigned groups;
    struct map
        copies[PTX_MAX_GROUPS_PER_BLOCK]; /* each group's own values and blocks; the first group keeps the originals */
    struct list originals;
};

/* Groups that signal to each other may wait for each other, and assembly may ask which block it is in. */
static bool prevents_merging(const struct unit *unit, LLVMValueRef instruction)
{
    LLVMValueRef callee = callee_of(instruction);
    return may_communicate(instruction) ||
           (is_inline_assembly(instruction) && !has_tag(unit, instruction, TEXTURE_TAG)) ||
           opcode_of(instruction) == LLVMAlloca || (callee && !LLVMIsDeclaration(callee) && !is_cold_function(callee));
}

static bool find_seeds(struct merger *merger)
{
    struct unit *unit = merger->unit;
    merger->arrays = shared_variables(unit);
    FOR_LIST (LLVMValueRef, array, merger->arrays)
        if (LLVMIsDeclaration(array))
            return false;
    uint64_t weight = 0;
    struct list all = instructions_of(unit->kernel);
    FOR_LIST (LLVMValueRef, instruction, all) {
        if (prevents_merging(unit, instruction))
            return false;
        if (is_intrinsic(instruction, "llvm.nvvm.read.ptx.sreg.ctaid.x"))
            list_add(&merger->block_indices, instruction);
        weight += instruction_weight(instruction);
    }
    return weight <= MOST_WEIGHT;
}

static bool analyse(struct merger *merger)
{
    struct list seeds = {0};
    FOR_LIST (LLVMValueRef, index, merger->block_indices)
        list_add(&seeds, index);
    FOR_LIST (LLVMValueRef, array, merger->arrays) {
        ir_expand_constant_users(array);
        list_add(&seeds, array);
    }
    return find_differences(merger->unit, seeds, &merger->differences);
}

static bool reads_global_memory(const struct unit *unit, LLVMValueRef instruction)
{
    return is_invariant_read(unit, instruction) ||
           (opcode_of(instruction) == LLVMLoad && space_of(address_of(instruction)) == SPACE_GLOBAL);
}

static bool loop_reads_varying_memory(const struct merger *merger, const struct loop *loop)
{
    for (unsigned i = loop->header->index; i <= loop->last; i++)
        FOR_INSTRUCTIONS (instruction, merger->differences.flow.blocks[i].ir)
            if (map_get(&merger->differences.varying, instruction) && reads_global_memory(merger->unit, instruction))
                return true;
    return false;
}

/* An outer loop that the groups take turns at, or in which they read nothing of their own, has no latency to hide. */
static unsigned most_groups_for_loops(const struct merger *merger)
{
    const struct flow *flow = &merger->differences.flow;
    unsigned most = PTX_MAX_GROUPS_PER_BLOCK;
    for (const struct block *block = flow->blocks; block < flow->blocks + flow->count; block++) {
        if (!is_header(block) || block->loop->outer)
            continue;
        if (map_get(&merger->differences.varying, LLVMGetBasicBlockTerminator(block->ir)) ||
            !loop_reads_varying_memory(merger, block->loop))
            return 1;
        most = MOST_GROUPS_WITH_LOOPS;
    }
    return most;
}

static unsigned choose_groups(const struct merger *merger, unsigned multiple)
{
    const struct unit *unit = merger->unit;
    uint64_t read_bytes = 0, weight = 0, shared_bytes = 0;
    struct list all = instructions_of(unit->kernel);
    FOR_LIST (LLVMValueRef, instruction, all)
        if (map_get(&merger->differences.varying, instruction)) {
            weight += instruction_weight(instruction);
            read_bytes += reads_global_memory(unit, instruction) ? size_of(unit, LLVMTypeOf(instruction)) : 0;
        }
    FOR_LIST (LLVMValueRef, array, merger->arrays)
        shared_bytes += round_up(size_of(unit, LLVMGlobalGetValueType(array)), LLVMGetAlignment(array));

    const uint32_t *size = unit->variant->local_size;
    uint64_t most_shared = min_u64((uint64_t)MOST_SHARED_BYTES * size[0] * size[1] * size[2], MOST_STATIC_SHARED_BYTES);
    uint64_t groups = read_bytes ? most_groups_for_loops(merger) : 1;
    while (groups > 1 && (multiple % groups || groups * read_bytes > MOST_READ_BYTES || groups * weight > MOST_WEIGHT ||
                          groups * shared_bytes > most_shared))
        groups /= 2;
    return (unsigned)groups;
}

/* Adds `value` to `slice`, after all in `block` that it needs. False if that includes what cannot be moved. */
static bool add_to_slice(const struct unit *unit, struct list *slice, LLVMValueRef value, LLVMBasicBlockRef block)
{
    if (!LLVMIsAInstruction(value) || LLVMGetInstructionParent(value) != block || list_has(slice, value))
        return true;
    if (opcode_of(value) == LLVMPHI || ir_has_side_effects(value) ||
        (ir_reads_memory(value) && !has_tag(unit, value, INVARIANT_TAG)))
        return false;
    for (unsigned i = 0; i < input_count(value); i++)
        if (!add_to_slice(unit, slice, LLVMGetOperand(value, i), block))
            return false;
    list_add(slice, value);
    return true;
}

/* Turns `if (c) { loads; rest }` into `if (c) loads; if (c) rest`, so that all groups load before any waits. */
static void separate_loads(struct unit *unit, const struct solo *solo)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(solo->start->ir);
    if (solo->blocks.count != 1 || LLVMGetNumSuccessors(branch) != 2)
        return;
    LLVMBasicBlockRef start = solo->start->ir, body = ((struct block *)solo->blocks.items[0])->ir;
    struct list slice = {0};
    FOR_INSTRUCTIONS (read, body)
        if (is_invariant_read(unit, read))
            add_to_slice(unit, &slice, read, body);
    if (!slice.count)
        return;

    LLVMBasicBlockRef rest = ir_split_block(branch),
                      loads = LLVMInsertBasicBlockInContext(unit->context, rest, "loads");
    LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(start));
    LLVMPositionBuilderAtEnd(unit->builder, start);
    bool if_true = LLVMGetSuccessor(branch, 0) == body;
    LLVMBuildCondBr(unit->builder, LLVMGetCondition(branch), if_true ? loads : rest, if_true ? rest : loads);
    LLVMPositionBuilderAtEnd(unit->builder, loads);
    LLVMValueRef end = LLVMBuildBr(unit->builder, rest);
    FOR_LIST (LLVMValueRef, value, slice)
        control_move_before(value, end);

    position_before(unit, branch);
    FOR_LIST (LLVMValueRef, value, slice) {
        struct list users = users_of(value);
        LLVMValueRef phi = LLVMBuildPhi(unit->builder, LLVMTypeOf(value), "");
        LLVMAddIncoming(phi, (LLVMValueRef[]){value, LLVMGetPoison(LLVMTypeOf(value))},
                        (LLVMBasicBlockRef[]){loads, start}, 2);
        FOR_LIST (LLVMValueRef, user, users)
            for (int i = 0; LLVMGetInstructionParent(user) != loads && i < LLVMGetNumOperands(user); i++)
                if (LLVMGetOperand(user, i) == value)
                    LLVMSetOperand(user, i, phi);
    }
}

/* The copies are made at the builder's position. Their operands are still the first group's. */
static void copy_instruction(struct merger *merger, LLVMValueRef instruction, unsigned group)
{
    struct unit *unit = merger->unit;
    LLVMValueRef copy = opcode_of(instruction) == LLVMPHI ? LLVMBuildPhi(unit->builder, LLVMTypeOf(instruction), "")
                                                          : build_copy(unit, instruction, NULL);
    map_set(&merger->copies[group], instruction, copy);
    if (group == 1)
        list_add(&merger->originals, instruction);
}

/* Gives the solo a first and a last block of its own, and returns all its blocks with those two at the ends. */
static struct list detach_solo(const struct solo *solo)
{
    struct list blocks = {0}, sources = {0};
    list_add(&blocks, ir_split_block(LLVMGetBasicBlockTerminator(solo->start->ir)));
    FOR_LIST (struct block *, block, solo->blocks)
        list_add(&blocks, block->ir);
    FOR_LIST (LLVMBasicBlockRef, block, blocks) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(last); i++)
            if (LLVMGetSuccessor(last, i) == solo->end->ir)
                list_add_once(&sources, block);
    }
    LLVMBasicBlockRef last = control_gather_edges(solo->end->ir, (LLVMBasicBlockRef *)sources.items, sources.count);
    ir_split_block(LLVMGetBasicBlockTerminator(last));
    list_add(&blocks, last);
    return blocks;
}

static void copy_solo(struct merger *merger, struct list blocks)
{
    struct unit *unit = merger->unit;
    LLVMValueRef exit = LLVMGetBasicBlockTerminator(blocks.items[blocks.count - 1]);
    LLVMBasicBlockRef after = LLVMGetSuccessor(exit, 0);
    for (unsigned group = 1; group < merger->groups; group++)
        FOR_LIST (LLVMBasicBlockRef, block, blocks) {
            LLVMBasicBlockRef copy = LLVMInsertBasicBlockInContext(unit->context, after, "");
            map_set(&merger->copies[group], LLVMBasicBlockAsValue(block), LLVMBasicBlockAsValue(copy));
            LLVMPositionBuilderAtEnd(unit->builder, copy);
            FOR_INSTRUCTIONS (instruction, block)
                copy_instruction(merger, instruction, group);
        }
    for (unsigned group = 1; group < merger->groups; group++) {
        LLVMValueRef first = map_get(&merger->copies[group], LLVMBasicBlockAsValue(blocks.items[0]));
        LLVMSetOperand(group == 1 ? exit : map_get(&merger->copies[group - 1], exit), 0, first);
    }
}

static LLVMValueRef own(const struct map *copies, LLVMValueRef value)
{
    LLVMValueRef copy = map_get(copies, value);
    return copy ? copy : value;
}

static void connect_copy(const struct map *copies, LLVMValueRef original)
{
    LLVMValueRef copy = map_get(copies, original);
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(original); i++) {
        if (opcode_of(original) != LLVMPHI) {
            LLVMSetOperand(copy, i, own(copies, LLVMGetOperand(copy, i)));
            continue;
        }
        LLVMValueRef value = own(copies, LLVMGetIncomingValue(original, i));
        LLVMBasicBlockRef source =
            LLVMValueAsBasicBlock(own(copies, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(original, i))));
        LLVMAddIncoming(copy, &value, &source, 1);
    }
}

/* Gives each group its number in place of the block's, and local arrays of its own. */
static void copy_seeds(struct merger *merger)
{
    struct unit *unit = merger->unit;
    position_before(unit, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(unit->kernel)));
    LLVMValueRef block = call_intrinsic(unit, "llvm.nvvm.read.ptx.sreg.ctaid.x", unit->i32, NULL);
    ir_set_result_range(block, 0, KERNEL_SMALL_LIMIT / unit->variant->local_size[0] / merger->groups + 2);
    LLVMValueRef first = LLVMBuildNSWMul(unit->builder, block, integer(unit->i32, merger->groups), "");
    for (unsigned group = 1; group < merger->groups; group++) {
        map_set(&merger->copies[group], first, LLVMBuildNSWAdd(unit->builder, first, integer(unit->i32, group), ""));
        FOR_LIST (LLVMValueRef, array, merger->arrays)
            map_set(&merger->copies[group], array,
                    new_shared_variable(unit, LLVMGlobalGetValueType(array), LLVMGetAlignment(array)));
    }
    FOR_LIST (LLVMValueRef, index, merger->block_indices)
        replace_instruction(index, first);
}

static void copy_varying_code(struct merger *merger)
{
    struct list solos = {0}, in_place = {0};
    struct map in_solo = {0};
    FOR_LIST (struct solo *, solo, merger->differences.solos) {
        struct list *blocks = NEW(struct list, 1);
        *blocks = detach_solo(solo);
        list_add(&solos, blocks);
        FOR_LIST (LLVMBasicBlockRef, block, *blocks)
            map_set(&in_solo, block, block);
    }
    struct list all = instructions_of(merger->unit->kernel);
    FOR_LIST (LLVMValueRef, instruction, all)
        if (map_get(&merger->differences.varying, instruction) && !list_has(&merger->block_indices, instruction) &&
            !map_get(&in_solo, LLVMGetInstructionParent(instruction)))
            list_add(&in_place, instruction);

    copy_seeds(merger);
    FOR_LIST (LLVMValueRef, instruction, in_place) {
        position_before(merger->unit, LLVMGetNextInstruction(instruction));
        for (unsigned group = 1; group < merger->groups; group++)
            copy_instruction(merger, instruction, group);
    }
    FOR_LIST (struct list *, blocks, solos)
        copy_solo(merger, *blocks);
    FOR_LIST (LLVMValueRef, original, merger->originals)
        for (unsigned group = 1; group < merger->groups; group++)
            connect_copy(&merger->copies[group], original);
}

void merge_groups(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    const struct ptx_variant *variant = ptx->variant;
    if (!unit->optimize || !variant->plain || !variant->local_size[0] || variant->group_multiple < 2 ||
        unit->info->uses_printf || unit->info->sub_group_size)
        return;
    run_passes(unit, unit->kernel, "sroa,early-cse," INSTCOMBINE ",simplifycfg");
    flow_canonicalize(unit, unit->kernel);
    struct merger merger = {.unit = unit};
    if (!find_seeds(&merger) || !analyse(&merger))
        return;
    merger.groups = choose_groups(&merger, variant->group_multiple);
    if (merger.groups == 1)
        return;
    FOR_LIST (struct solo *, solo, merger.differences.solos)
        separate_loads(unit, solo);
    if (!analyse(&merger))
        return;
    copy_varying_code(&merger);
    ptx->code.groups_per_block = merger.groups;
}
