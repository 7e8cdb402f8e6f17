/* Follows the two sides of a divergent branch until they meet again. Each block that they reach is labelled with the
 * side that got there; a block that two labels reach is a join, and gives its own label from there on. */
#include "compiler/vectorize/shapes.h"

struct walk {
    struct shapes *shapes;
    struct map labels;
    unsigned pending; /* labelled blocks not yet passed */
};

static void reach(struct walk *walk, struct block *target, struct block *label)
{
    struct block *old = map_get(&walk->labels, target);
    bool joins = old && old != label;
    walk->pending += !old;
    walk->shapes->blocks[target->index].join |= joins;
    map_set(&walk->labels, target, joins ? target : label);
}

/* Some lanes go round again while others have left, so each exit collects lanes from many iterations. */
static void mark_divergent_loop(struct walk *walk, const struct loop *loop)
{
    struct block_shape *blocks = walk->shapes->blocks;
    blocks[loop->last].divergent = true;
    blocks[loop->header->index].own_mask = true;
    for (unsigned i = loop->header->index; i <= loop->last; i++)
        blocks[i].masked = true;
    FOR_LIST (struct block *, exit, loop->exits) {
        blocks[exit->index].join = true;
        reach(walk, exit, exit);
    }
}

void mark_divergence(struct shapes *shapes, const struct block *branch)
{
    const struct flow *flow = &shapes->flow;
    struct walk walk = {.shapes = shapes};
    shapes->blocks[branch->index].divergent = true;
    for (unsigned i = 0; i < successor_count(branch); i++)
        reach(&walk, successor(flow, branch, i), successor(flow, branch, i));

    for (unsigned index = branch->index + 1; walk.pending > 1; index++) {
        struct block *block = &flow->blocks[index], *label = map_get(&walk.labels, block);
        if (!label)
            continue;
        walk.pending--;
        shapes->blocks[index].masked = true;
        shapes->blocks[index].own_mask |= branch->index >= block->parent->index;
        if (!is_latch(block))
            for (unsigned i = 0; i < successor_count(block); i++)
                reach(&walk, successor(flow, block, i), label);
        else if (loop_holds(block->loop, branch))
            mark_divergent_loop(&walk, block->loop);
    }
}
