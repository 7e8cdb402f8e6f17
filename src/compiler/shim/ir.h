/* LLVM's analyses and utilities for IR that its C API lacks. */
#pragma once

#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ir_block {
    LLVMBasicBlockRef block, dominator;
    LLVMBasicBlockRef header;       /* of the innermost loop that holds the block, or NULL */
    LLVMBasicBlockRef outer_header; /* of the loop around that one, or NULL */
    unsigned trips;                 /* of that loop, if asked for, constant and known; else 0 */
};

/* Describes the reachable blocks in reverse post-order, and returns their number. */
unsigned ir_describe_blocks(LLVMValueRef function, bool count_trips, struct ir_block *blocks);
/* Whether some cycle has several ways in. */
bool ir_is_irreducible(LLVMValueRef function);
/* Gives each loop a preheader, exit blocks of its own, a latch with no other successor, and LCSSA form. */
void ir_canonicalize_loops(LLVMValueRef function);
/* Asks the unroller to unroll the loop with this latch fully, unless the source has a pragma. */
void ir_request_unrolling(LLVMBasicBlockRef latch);
void ir_align_inner_loops(LLVMValueRef function, unsigned bytes);

/* A new function with copies of the blocks that `start` reaches, and of the entry block's allocas. */
LLVMValueRef ir_clone_from(LLVMBasicBlockRef start);
/* Moves `instruction` and all after it to a new block, which the old one branches to. */
LLVMBasicBlockRef ir_split_block(LLVMValueRef instruction);
void ir_move_before(LLVMValueRef instruction, LLVMValueRef next);
/* Blocks of which only the first has predecessors elsewhere. */
struct ir_piece {
    LLVMBasicBlockRef *blocks;
    unsigned count;
};
/* Moves each piece to a new function, and calls that in its place. */
void ir_outline(LLVMValueRef function, const struct ir_piece *pieces, unsigned count);
/* Sends every use of `instruction` through a new alloca, and returns that. */
LLVMValueRef ir_demote_to_variable(LLVMValueRef instruction);
/* The reverse, for all allocas that are only loaded and stored. Unlike mem2reg it looks at just the blocks between a
 * load and the stores before it, so thousands of short-lived variables take no longer each than a few. */
void ir_promote_variables(LLVMValueRef function);
/* Turns the constant expressions that use `global` into instructions. */
void ir_expand_constant_users(LLVMValueRef global);
/* Replaces generic pointers with those of a named address space, where that is known. */
void ir_infer_address_spaces(LLVMValueRef function, unsigned generic_space);
/* Replaces an atomic instruction with plain ones. */
void ir_remove_atomicity(LLVMValueRef instruction);
void ir_keep_only_line_tables(LLVMModuleRef module);

/* Drops the flags, attributes and metadata that can make the result poison or the instruction undefined. */
void ir_drop_promises(LLVMValueRef instruction);
/* The C API can only add such flags. */
void ir_clear_fast_math(LLVMValueRef instruction);
void ir_set_result_range(LLVMValueRef call, uint64_t low, uint64_t end);
/* Whether the weights of a conditional branch say that it seldom goes to this successor. */
bool ir_is_rarely_taken(LLVMValueRef branch, unsigned successor);
bool ir_is_speculatable(LLVMValueRef instruction);
bool ir_has_side_effects(LLVMValueRef instruction);
bool ir_reads_memory(LLVMValueRef instruction);

struct ir_range {
    int64_t low, high;
};

/* Bounds on an integer, taken as signed. */
struct ir_range ir_signed_range(LLVMValueRef value, LLVMModuleRef module);
unsigned ir_trailing_zeros(LLVMValueRef value, LLVMModuleRef module);

enum { IR_MAX_TERMS = 8, IR_MAX_OBJECTS = 8 };

/* What a getelementptr adds to its pointer, in bytes. */
struct ir_offset {
    int64_t constant;
    unsigned count;
    struct {
        LLVMValueRef index;
        int64_t scale;
    } terms[IR_MAX_TERMS];
};

bool ir_describe_offset(LLVMValueRef gep, struct ir_offset *offset);
/* What a pointer may be derived from. Returns 0 if there are too many candidates. */
unsigned ir_underlying_objects(LLVMValueRef pointer, LLVMValueRef objects[IR_MAX_OBJECTS]);

/* Calls the form of an intrinsic that has these types. */
LLVMValueRef ir_build_intrinsic(LLVMBuilderRef builder, unsigned id, LLVMTypeRef result, const LLVMValueRef *arguments,
                                unsigned count);
bool ir_intrinsic_is_elementwise(unsigned id);
bool ir_intrinsic_operand_is_scalar(unsigned id, unsigned operand);
/* These take a NULL mask for all lanes. `pointer` is one address, or a vector of them. Lanes left out read as 0. */
LLVMValueRef ir_build_vector_load(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef pointer, LLVMValueRef mask);
LLVMValueRef ir_build_vector_store(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef pointer, LLVMValueRef mask);

#ifdef __cplusplus
}
#endif
