/* See flow.h. */
#include "compiler/lower/flow.h"

/* A block before it has its place in the order. */
struct draft {
    const struct ir_block *facts;
    struct draft *parent, *header, *outer_header;
    struct list children;
    unsigned visited;
};

static bool is_inside(const struct draft *block, const struct draft *header)
{
    const struct draft *around = block->header;
    while (around && around != header)
        around = around->outer_header;
    return around != NULL;
}

static struct draft *draft_tree(const struct ir_block *facts, unsigned count)
{
    struct draft *drafts = NEW(struct draft, count);
    struct map by_ir = {0};
    for (unsigned i = 0; i < count; i++) {
        struct draft *draft = &drafts[i];
        map_set(&by_ir, facts[i].block, draft);
        draft->facts = &facts[i];
        draft->header = map_get(&by_ir, facts[i].header);
        draft->outer_header = map_get(&by_ir, facts[i].outer_header);
        draft->parent = map_get(&by_ir, facts[i].dominator);
        while (draft->parent && draft->parent->header && !is_inside(draft, draft->parent->header))
            draft->parent = draft->parent->header->parent;
        if (draft->parent)
            list_add(&draft->parent->children, draft);
    }
    return drafts;
}

static void append_block(struct flow *flow, const struct ir_block *facts, const struct draft *parent)
{
    struct block *block = &flow->blocks[flow->count];
    *block = (struct block){.ir = facts->block, .index = flow->count++};
    map_set(&flow->by_ir, facts->block, block);
    if (parent) {
        block->parent = flow_block(flow, parent->facts->block);
        list_add(&block->parent->children, block);
    }
    if (facts->header == facts->block) {
        struct loop *outer = facts->outer_header ? flow_block(flow, facts->outer_header)->loop : NULL;
        block->loop = NEW(struct loop, 1);
        *block->loop = (struct loop){
            .header = block, .outer = outer, .depth = outer ? outer->depth + 1 : 1, .trips = facts->trips};
    } else if (facts->header) {
        block->loop = flow_block(flow, facts->header)->loop;
    }
    for (struct loop *loop = block->loop; loop; loop = loop->outer)
        loop->last = block->index;
}

struct flow flow_describe(LLVMValueRef function, bool count_trips)
{
    struct ir_block *facts = NEW(struct ir_block, LLVMCountBasicBlocks(function));
    unsigned count = ir_describe_blocks(function, count_trips, facts);
    struct flow flow = {.blocks = NEW(struct block, count)};
    struct draft *at = draft_tree(facts, count);
    append_block(&flow, at->facts, NULL);
    while (at) {
        if (at->visited == at->children.count) {
            at = at->parent;
        } else {
            at = at->children.items[at->visited++];
            append_block(&flow, at->facts, at->parent);
        }
    }
    for (struct block *block = flow.blocks; block < flow.blocks + count; block++)
        for (unsigned i = 0; i < successor_count(block); i++) {
            struct block *target = successor(&flow, block, i);
            for (struct loop *loop = block->loop; loop && !loop_holds(loop, target); loop = loop->outer)
                list_add_once(&loop->exits, target);
        }
    return flow;
}

/* A work-item that gets where the source says it cannot just returns, rather than run on into the host's code. */
static void return_from_dead_ends(struct unit *unit, LLVMValueRef function)
{
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
    FOR_BLOCKS (block, function) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
        if (opcode_of(last) != LLVMUnreachable)
            continue;
        position_before(unit, last);
        if (LLVMGetTypeKind(result) == LLVMVoidTypeKind)
            LLVMBuildRetVoid(unit->builder);
        else
            LLVMBuildRet(unit->builder, LLVMConstNull(result));
        LLVMInstructionEraseFromParent(last);
    }
}

void flow_make_reducible(struct unit *unit, LLVMValueRef function)
{
    run_passes(unit, function, "lower-switch,mergereturn");
    /* LLVM 22 gives the phis wrong values where one block branches to two of a cycle's entries. */
    if (ir_is_irreducible(function))
        run_passes(unit, function, "break-crit-edges,fix-irreducible");
}

void flow_canonicalize(struct unit *unit, LLVMValueRef function)
{
    return_from_dead_ends(unit, function);
    if (LLVMCountBasicBlocks(function) == 1)
        return;
    flow_make_reducible(unit, function);
    ir_canonicalize_loops(function);
}
