/* Control flow, by partial linearisation (Moll and Hack, PLDI 2018). Blocks run in the order of the flow. A uniform
 * branch stays a branch; a divergent one goes to its earlier target and defers the other. A jump never passes a
 * deferred block, and a block that no lane reached is skipped with all that it dominates.
 *
 * Masks and phis live in variables, which edges write and which LLVM later turns back into phis. */
#include "compiler/vectorize/widener.h"

struct route {
    LLVMBasicBlockRef start;
    struct list deferred; /* blocks that may still have to run after this one */
    bool may_be_empty, rare;
    struct block *next[2]; /* where control goes for each successor */
    struct block *skip;    /* and if no lane is here; NULL if some always is */
    LLVMValueRef *mask;
    LLVMValueRef *mask_variables; /* if the block has a mask of its own */
    LLVMValueRef reached;         /* else, if it can be skipped: a boolean variable */
};

struct linearizer {
    struct widener *w;
    struct unit *unit;
    const struct flow *flow;
    struct route *routes;
    struct map phi_variables;
    LLVMBasicBlockRef end;
    LLVMValueRef *result_variables;
};

static const struct block_shape *shape_of_block(const struct linearizer *l, const struct block *block)
{
    return &l->w->shapes.blocks[block->index];
}

static void defer(struct linearizer *l, struct block *block, const struct block *after)
{
    l->routes[block->index].may_be_empty = true;
    if (block != after)
        list_add_once(&l->routes[after->index].deferred, block);
}

/* Picks the earliest of a block's deferred blocks and the given targets, which inherits the others. */
static struct block *route_to(struct linearizer *l, const struct block *from, struct block *target, struct block *other)
{
    struct list candidates = {0};
    FOR_LIST (struct block *, block, l->routes[from->index].deferred)
        list_add(&candidates, block);
    if (other)
        list_add(&candidates, other);
    struct block *next = target;
    FOR_LIST (struct block *, block, candidates)
        if (!next || block->index < next->index)
            next = block;
    if (target && (target != next || other))
        defer(l, target, next);
    FOR_LIST (struct block *, block, candidates)
        if (block != next || target != next)
            defer(l, block, next);
    return next;
}

/* Whether the block is one side of a divergent if, only computes, and is too short or too often needed to test for. */
static bool runs_even_if_empty(const struct linearizer *l, const struct block *block)
{
    enum { SHORT_BLOCK = 8 };
    const struct block *parent = block->parent;
    if (is_latch(block) || successor_count(block) != 1 || successor_count(parent) != 2 || parent->loop != block->loop ||
        !shape_of_block(l, parent)->divergent)
        return false;
    const struct block *join = successor(l->flow, block, 0);
    unsigned side = successor(l->flow, parent, 1) == block, length = 0;
    if (successor(l->flow, parent, side) != block || shape_of_block(l, block)->join || !shape_of_block(l, join)->join ||
        join->parent != parent)
        return false;
    FOR_INSTRUCTIONS (instruction, block->ir) {
        if (!LLVMIsATerminatorInst(instruction) && (ir_reads_memory(instruction) || !ir_is_speculatable(instruction)))
            return false;
        length++;
    }
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(parent->ir);
    return ir_is_rarely_taken(branch, !side) || (length <= SHORT_BLOCK && !ir_is_rarely_taken(branch, side));
}

static void plan_routes(struct linearizer *l)
{
    for (unsigned i = 0; i < l->flow->count; i++) {
        struct block *block = &l->flow->blocks[i];
        struct route *route = &l->routes[i];
        if (is_header(block) && l->w->shapes.blocks[block->loop->last].divergent)
            FOR_LIST (struct block *, exit, block->loop->exits)
                defer(l, exit, block);
        if (route->may_be_empty && route->deferred.count && runs_even_if_empty(l, block))
            l->routes[successor(l->flow, block, 0)->index].may_be_empty = true;
        else if (route->may_be_empty && route->deferred.count)
            route->skip = route_to(l, block, NULL, NULL);
        if (is_latch(block))
            route->next[0] = block->loop->header;
        else if (shape_of_block(l, block)->divergent)
            route->next[0] = route_to(l, block, successor(l->flow, block, 0), successor(l->flow, block, 1));
        else
            for (unsigned k = 0; k < successor_count(block); k++)
                route->next[k] = route_to(l, block, successor(l->flow, block, k), NULL);
    }
}

/* Clears a block's variables before any edge can write them, so that no value is carried round an outer loop. */
static void prepare_block(struct linearizer *l, const struct block *block)
{
    struct widener *w = l->w;
    struct route *route = &l->routes[block->index];
    if (shape_of_block(l, block)->own_mask) {
        LLVMTypeRef type = lanes_of(w, l->unit->i1);
        route->mask_variables = NEW(LLVMValueRef, tile_parts(w->tile));
        for (unsigned part = 0; part < tile_parts(w->tile); part++) {
            route->mask_variables[part] = new_variable(l->unit, type);
            LLVMBuildStore(w->builder, LLVMConstNull(type), route->mask_variables[part]);
        }
    } else if (route->skip) {
        route->reached = new_variable(l->unit, l->unit->i1);
        LLVMBuildStore(w->builder, integer(l->unit->i1, 0), route->reached);
    }
    FOR_INSTRUCTIONS (phi, block->ir) {
        if (opcode_of(phi) != LLVMPHI)
            break;
        LLVMValueRef *variables = NEW(LLVMValueRef, piece_count(w, phi));
        for (unsigned i = 0; i < piece_count(w, phi); i++) {
            variables[i] = new_variable(l->unit, piece_type(w, phi, i));
            LLVMBuildStore(w->builder, LLVMGetPoison(piece_type(w, phi, i)), variables[i]);
        }
        map_set(&l->phi_variables, phi, (void *)variables);
    }
}

static void write_phi(struct linearizer *l, LLVMValueRef phi, const struct block *from, const LLVMValueRef *mask)
{
    struct widener *w = l->w;
    unsigned edge = 0, components = component_count(LLVMTypeOf(phi));
    while (LLVMGetIncomingBlock(phi, edge) != from->ir)
        edge++;
    LLVMValueRef incoming = LLVMGetIncomingValue(phi, edge);
    const LLVMValueRef *variables = (const LLVMValueRef *)map_get(&l->phi_variables, phi);
    for (unsigned i = 0; i < piece_count(w, phi); i++) {
        LLVMValueRef value = shape_of(&w->shapes, phi)->form == FORM_AFFINE
                                 ? base_of(w, incoming, i)
                                 : vector_of(w, incoming, i / components, i % components);
        if (mask)
            value = build_select(l->unit, mask[i / components], value, load_variable(l->unit, variables[i]));
        LLVMBuildStore(w->builder, value, variables[i]);
    }
}

/* Sends the lanes of `mask` along an edge. Phis are written for all lanes of the block, which is cheaper: one that
 * does not take the edge writes them again if it comes by another. */
static void follow_edge(struct linearizer *l, const struct block *from, const struct block *to,
                        const LLVMValueRef *mask)
{
    struct unit *unit = l->unit;
    const struct route *route = &l->routes[to->index];
    for (unsigned part = 0; route->mask_variables && part < tile_parts(l->w->tile); part++) {
        LLVMValueRef variable = route->mask_variables[part];
        LLVMValueRef lanes = mask ? mask[part] : integer(LLVMGetAllocatedType(variable), 1);
        LLVMBuildStore(unit->builder,
                       is_header(to) ? lanes : build_binary(unit, LLVMOr, load_variable(unit, variable), lanes),
                       variable);
    }
    if (route->reached)
        LLVMBuildStore(unit->builder, integer(unit->i1, 1), route->reached);
    FOR_INSTRUCTIONS (phi, to->ir) {
        if (opcode_of(phi) != LLVMPHI)
            break;
        write_phi(l, phi, from, shape_of_block(l, to)->join ? l->w->mask : NULL);
    }
}

static void jump(const struct linearizer *l, const struct block *target)
{
    LLVMBuildBr(l->unit->builder, l->routes[target->index].start);
}

static void end_divergent_block(struct linearizer *l, const struct block *block, LLVMValueRef branch)
{
    struct widener *w = l->w;
    LLVMValueRef sides[2][MAX_TILE_LANES];
    bool leaves_loop = block->loop && (!loop_holds(block->loop, successor(l->flow, block, 0)) ||
                                       !loop_holds(block->loop, successor(l->flow, block, 1)));
    if (!ir_is_rarely_taken(branch, 0) && !ir_is_rarely_taken(branch, 1))
        note_instruction(w->vectorizer, branch,
                         leaves_loop ? "loop diverges: it runs until its last lane has left" : "branch diverges");
    for (unsigned part = 0; part < tile_parts(w->tile); part++) {
        LLVMValueRef taken = vector_of(w, LLVMGetCondition(branch), part, 0);
        sides[0][part] = build_within(l->unit, mask_of(w, part), taken);
        sides[1][part] = build_within(l->unit, mask_of(w, part), LLVMBuildNot(w->builder, taken, ""));
    }
    for (unsigned side = 0; side < 2; side++) {
        const struct block *target = successor(l->flow, block, side);
        l->routes[target->index].rare = ir_is_rarely_taken(branch, side) && !shape_of_block(l, target)->join;
        follow_edge(l, block, target, sides[side]);
    }
    jump(l, l->routes[block->index].next[0]);
}

static void end_function(struct linearizer *l, LLVMValueRef ret)
{
    struct widener *w = l->w;
    LLVMValueRef value = LLVMGetNumOperands(ret) ? LLVMGetOperand(ret, 0) : NULL;
    unsigned components = value ? component_count(LLVMTypeOf(value)) : 0;
    if (components && tile_size(w->tile) == 1)
        LLVMBuildStore(w->builder, base_of(w, value, 0), l->result_variables[0]);
    else
        for (unsigned i = 0; i < tile_parts(w->tile) * components; i++)
            LLVMBuildStore(w->builder, vector_of(w, value, i / components, i % components), l->result_variables[i]);
    LLVMBuildBr(w->builder, l->end);
}

static void end_block(struct linearizer *l, const struct block *block)
{
    struct widener *w = l->w;
    const struct route *route = &l->routes[block->index];
    LLVMValueRef last = LLVMGetBasicBlockTerminator(block->ir);
    FOR_LIST (struct block *, child, block->children)
        prepare_block(l, child);
    if (!successor_count(block)) {
        end_function(l, last);
    } else if (successor_count(block) == 1) {
        follow_edge(l, block, successor(l->flow, block, 0), w->mask);
        jump(l, route->next[0]);
    } else if (shape_of_block(l, block)->divergent) {
        end_divergent_block(l, block, last);
    } else {
        LLVMBasicBlockRef edges[] = {new_block(l->unit, "edge"), new_block(l->unit, "edge")};
        LLVMValueRef branch = LLVMBuildCondBr(w->builder, base_of(w, LLVMGetCondition(last), 0), edges[0], edges[1]);
        for (unsigned side = 0; side < 2; side++) {
            if (ir_is_rarely_taken(last, side))
                expect_branch(l->unit, branch, side);
            LLVMPositionBuilderAtEnd(w->builder, edges[side]);
            follow_edge(l, block, successor(l->flow, block, side), w->mask);
            jump(l, route->next[side]);
        }
    }
}

static void begin_block(struct linearizer *l, const struct block *block)
{
    struct widener *w = l->w;
    struct route *route = &l->routes[block->index];
    LLVMPositionBuilderAtEnd(w->builder, route->start);
    if (route->mask_variables) {
        route->mask = NEW(LLVMValueRef, tile_parts(w->tile));
        for (unsigned part = 0; part < tile_parts(w->tile); part++)
            route->mask[part] = load_variable(l->unit, route->mask_variables[part]);
    } else {
        route->mask = block->parent ? l->routes[block->parent->index].mask : w->mask;
    }
    w->mask = route->mask;
    if (route->skip) {
        LLVMBasicBlockRef body = new_block(l->unit, "body");
        LLVMValueRef some =
            route->reached ? load_variable(l->unit, route->reached) : build_any(l->unit, w->mask, tile_parts(w->tile));
        LLVMValueRef branch = LLVMBuildCondBr(w->builder, some, body, l->routes[route->skip->index].start);
        if (route->rare)
            expect_branch(l->unit, branch, false);
        LLVMPositionBuilderAtEnd(w->builder, body);
    }
}

static void widen_block(struct linearizer *l, const struct block *block)
{
    struct widener *w = l->w;
    begin_block(l, block);
    FOR_INSTRUCTIONS (instruction, block->ir) {
        if (opcode_of(instruction) == LLVMPHI) {
            const LLVMValueRef *variables = (const LLVMValueRef *)map_get(&l->phi_variables, instruction);
            LLVMValueRef *pieces = define_pieces(w, instruction);
            for (unsigned i = 0; i < piece_count(w, instruction); i++)
                pieces[i] = load_variable(l->unit, variables[i]);
        } else if (!LLVMIsATerminatorInst(instruction) && !map_get(&w->values, instruction)) {
            widen_instruction(w, instruction);
        }
    }
    end_block(l, block);
}

void widen_control_flow(struct widener *w, LLVMValueRef *result_variables)
{
    const struct flow *flow = &w->shapes.flow;
    struct linearizer l = {.w = w,
                           .unit = w->unit,
                           .flow = flow,
                           .routes = NEW(struct route, flow->count),
                           .result_variables = result_variables};
    plan_routes(&l);
    for (unsigned i = 0; i < flow->count; i++)
        l.routes[i].start = new_block(w->unit, "block");
    l.end = new_block(w->unit, "end");
    jump(&l, flow->blocks);
    for (unsigned i = 0; i < flow->count; i++)
        widen_block(&l, &flow->blocks[i]);
    LLVMPositionBuilderAtEnd(w->builder, l.end);
}
