/* LLVM's analyses and utilities for control flow that only the GPU's passes need. */
#pragma once

#include <llvm-c/Core.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For each of a function's blocks, the nearest other that every path from it to the end passes; NULL if none. */
void control_find_post_dominators(const LLVMBasicBlockRef *blocks, unsigned count, LLVMBasicBlockRef *results);
/* Sends the edges from `sources` to `block` through a new block, which it returns. */
LLVMBasicBlockRef control_gather_edges(LLVMBasicBlockRef block, LLVMBasicBlockRef *sources, unsigned count);
/* Asks the unroller for this many copies of the loop's body, unless the source has a pragma. */
void control_request_copies(LLVMBasicBlockRef latch, unsigned count);
void control_move_before(LLVMValueRef instruction, LLVMValueRef place);

#ifdef __cplusplus
}
#endif
