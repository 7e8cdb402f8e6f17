/* How each value differs between the work-items that run at once, and where their paths part and meet. */
#pragma once

#include "compiler/lower/flow.h"

enum { MAX_TILE_LANES = 64 };

/* The work-items that run at once: `rows` rows of `vectors` neighbouring vectors. Each vector is one "part". */
struct tile {
    unsigned lanes, vectors, rows;
};

static inline unsigned tile_width(struct tile tile)
{
    return tile.lanes * tile.vectors;
}

static inline unsigned tile_parts(struct tile tile)
{
    return tile.vectors * tile.rows;
}

static inline unsigned tile_size(struct tile tile)
{
    return tile_width(tile) * tile.rows;
}

enum form {
    FORM_UNKNOWN,
    FORM_AFFINE, /* in every active lane, a scalar base plus that lane's constant offset */
    FORM_LIKELY, /* mostly so, which is worth a test before a gather */
    FORM_VARYING,
};

/* How an affine instruction gets its base. */
enum rule {
    RULE_COPY,        /* the same instruction, on its operands' bases */
    RULE_ADD,         /* an `or` of disjoint bits */
    RULE_SIGN_EXTEND, /* an extension of a value that is far from wrapping */
    RULE_HIGH_BITS,   /* a bitwise operation with a constant, whose low bits went into the offsets */
    /* The rest are assumptions, which hold for most tiles and are tested before a tile starts. */
    RULE_SLOPE_ONE,   /* over the row, the result rises just as the operand does */
    RULE_LEVEL,       /* the result is the same at both ends of the row */
    RULE_OUTSIDE,     /* no lane equals the other operand */
    RULE_NO_LOW_BITS, /* the other operand of a bitwise operation leaves the offsets alone */
    RULE_PICK,        /* a select takes the operand with the offsets */
    FIRST_ASSUMPTION = RULE_SLOPE_ONE,
};

struct shape {
    enum form form;
    const int64_t *offsets; /* one per lane of a row; NULL if all are 0, which is called flat */
    bool by_row;            /* may differ between the tile's rows */
    bool early;             /* can be computed before anything else runs */
    bool trusts_ids;        /* its alignment rests on the group's first global id being a multiple of the width */
    unsigned alignment;     /* the base is a multiple of 2 to this power */
    enum rule rule;
    unsigned operand; /* the one with the offsets, for the rule */
};

struct block_shape {
    bool divergent; /* ends in a branch on which lanes may disagree; a latch: lanes may leave the loop one by one */
    bool join;      /* lanes may arrive here by different edges, or in different iterations */
    bool masked;    /* may run for only some of the lanes that entered the function */
    bool own_mask;  /* may run for only some of the lanes of its parent */
};

struct shapes {
    struct unit *unit;
    LLVMValueRef function;
    struct tile tile;            /* no lanes: a whole group of any size */
    uint64_t varying_parameters; /* a bit for each; the last bit stands for all further ones */
    bool assume;                 /* whether assumptions may be made */
    bool count_trips;

    struct flow flow;
    struct block_shape *blocks;
    struct map values, decisive;
    bool assumes_aligned_ids;
    unsigned first_locked_block; /* from here on, work-items may take turns to change what all of them read */
};

/* An extension of an index that is, in active lanes, nowhere near the ends of its type. */
#define TAG_SMALL_INDEX "weft.small_index"

/* Fills in the second half of `shapes` from the first. The function's flow must be canonical. */
void analyze_shapes(struct shapes *shapes);
const struct shape *shape_of(const struct shapes *shapes, LLVMValueRef value);

static inline bool is_flat(const struct shape *shape)
{
    return shape->form == FORM_AFFINE && !shape->offsets;
}

static inline bool is_uniform(const struct shape *shape)
{
    return is_flat(shape) && !shape->by_row;
}

static inline bool parameter_varies(uint64_t varying_parameters, unsigned index)
{
    return varying_parameters >> min_u64(index, 63) & 1;
}

/* The least and the greatest of `count` offsets. */
struct ir_range offset_range(const int64_t *offsets, unsigned count);
bool same_offsets(const struct shapes *shapes, const int64_t *a, const int64_t *b);

/* Between shapes.c, shape_rules.c and divergence.c. */
struct shape integer_shape(struct shapes *shapes, LLVMValueRef instruction, struct shape result);
void mark_divergence(struct shapes *shapes, const struct block *branch);
