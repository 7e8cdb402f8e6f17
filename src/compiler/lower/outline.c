/* Cuts a huge function into pieces of bounded size, each a function of its own. Much of LLVM takes
 * time that grows with the square of a block's length, or with blocks times values. */
#include "compiler/lower/lower.h"

enum { PIECES_IN_HUGE_FUNCTION = 5, SMALLEST_PIECE_FRACTION = 4 };

/* What a piece takes whole or not at all: a block, or a loop that is smaller than a piece. */
struct part {
    struct list blocks;     /* the way in comes first */
    struct list successors; /* parts, once for each edge */
    unsigned size, edges_in;
    bool is_loop, is_taken;
    /* How many of the edges in come from the piece that began at `counted_for`. */
    const struct part *counted_for;
    unsigned counted_edges;
};

static unsigned block_size(LLVMBasicBlockRef block)
{
    unsigned size = 0;
    FOR_INSTRUCTIONS (instruction, block)
        size++;
    return size;
}

static void split_long_blocks(LLVMValueRef function, unsigned piece)
{
    FOR_BLOCKS (block, function) {
        /* From the end, so that each instruction moves once. */
        unsigned length = 0;
        FOR_CHAIN (LLVMValueRef, instruction, LLVMGetLastInstruction(block), LLVMGetPreviousInstruction) {
            if (opcode_of(instruction) == LLVMPHI || opcode_of(instruction) == LLVMAlloca)
                break;
            if (++length % (piece / SMALLEST_PIECE_FRACTION) == 0)
                ir_split_block(instruction);
        }
    }
}

struct loop_extent {
    struct loop_extent *outer;
    LLVMBasicBlockRef header;
    unsigned size;
};

/* Maps each loop's header to its extent. */
static struct map measure_loops(const struct ir_block *blocks, unsigned count)
{
    struct map loops = {0};
    for (const struct ir_block *block = blocks; block < blocks + count; block++) {
        if (block->header == block->block) {
            struct loop_extent *loop = NEW(struct loop_extent, 1);
            *loop = (struct loop_extent){block->outer_header ? map_get(&loops, block->outer_header) : NULL,
                                         block->block, 0};
            map_set(&loops, block->block, loop);
        }
        unsigned size = block_size(block->block);
        for (struct loop_extent *loop = block->header ? map_get(&loops, block->header) : NULL; loop; loop = loop->outer)
            loop->size += size;
    }
    return loops;
}

static void connect_parts(struct part *part, const struct map *part_of)
{
    FOR_LIST (LLVMBasicBlockRef, block, part->blocks) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        part->is_taken |= opcode_of(end) == LLVMRet;
        for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++) {
            struct part *next = map_get(part_of, LLVMGetSuccessor(end, i));
            if (next == part)
                continue;
            list_add(&part->successors, next);
            next->edges_in++;
        }
    }
}

/* In reverse post-order. The entry and the returns count as taken, and so stay. */
static struct list find_parts(LLVMValueRef function, unsigned piece)
{
    struct ir_block *blocks = NEW(struct ir_block, LLVMCountBasicBlocks(function));
    unsigned count = ir_describe_blocks(function, false, blocks);
    struct map loops = measure_loops(blocks, count), part_of = {0};
    struct list parts = {0};
    for (const struct ir_block *block = blocks; block < blocks + count; block++) {
        LLVMBasicBlockRef small_loop = NULL;
        for (const struct loop_extent *loop = block->header ? map_get(&loops, block->header) : NULL;
             loop && loop->size <= piece; loop = loop->outer)
            small_loop = loop->header;
        struct part *part = small_loop ? map_get(&part_of, small_loop) : NULL;
        if (!part) {
            part = NEW(struct part, 1);
            *part = (struct part){.is_loop = small_loop != NULL, .is_taken = block == blocks};
            list_add(&parts, part);
        }
        list_add(&part->blocks, block->block);
        part->size += block_size(block->block);
        map_set(&part_of, block->block, part);
    }
    FOR_LIST (struct part *, part, parts)
        connect_parts(part, &part_of);
    return parts;
}

/* Takes `first` and the parts that can be reached only through it, until the piece is full. Returns their blocks, or
 * none where a call would cost too much beside them. */
static struct list grow_piece(struct part *first, unsigned piece)
{
    struct list ready = {0}, blocks = {0};
    unsigned size = 0;
    bool has_loop = false;
    list_add(&ready, first);
    FOR_LIST (struct part *, part, ready) {
        if (size >= piece)
            break;
        part->is_taken = true;
        size += part->size;
        has_loop |= part->is_loop;
        FOR_LIST (LLVMBasicBlockRef, block, part->blocks)
            list_add(&blocks, block);
        FOR_LIST (struct part *, next, part->successors) {
            next->counted_edges = next->counted_for == first ? next->counted_edges + 1 : 1;
            next->counted_for = first;
            if (!next->is_taken && next->counted_edges == next->edges_in)
                list_add(&ready, next);
        }
    }
    return has_loop || size >= piece / SMALLEST_PIECE_FRACTION ? blocks : (struct list){0};
}

static void outline_function(LLVMValueRef function, unsigned piece)
{
    split_long_blocks(function, piece);
    struct list parts = find_parts(function, piece);
    struct ir_piece *pieces = NEW(struct ir_piece, parts.count);
    unsigned count = 0;
    FOR_LIST (struct part *, part, parts) {
        struct list blocks = part->is_taken ? (struct list){0} : grow_piece(part, piece);
        if (blocks.count)
            pieces[count++] = (struct ir_piece){(LLVMBasicBlockRef *)blocks.items, blocks.count};
    }
    ir_outline(function, pieces, count);
}

void outline_huge_functions(struct unit *unit, unsigned piece)
{
    struct list huge = {0};
    FOR_FUNCTIONS (function, unit)
        if (instructions_of(function).count > PIECES_IN_HUGE_FUNCTION * piece)
            list_add(&huge, function);
    FOR_LIST (LLVMValueRef, function, huge)
        outline_function(function, piece);
}
