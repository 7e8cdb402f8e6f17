/* The steps from portable IR to one optimised function for a single work-item, which the vectoriser takes. */
#pragma once

#include "compiler/lower/unit.h"

/* Drops all that the kernel does not reach, links the built-ins, and removes what ties the IR to SPIR. */
void isolate_kernel(struct unit *unit);
/* Fixes the result of each operation, so that every version of the kernel gives the same bits and none traps. */
void fix_arithmetic(struct unit *unit);
/* Replaces a division's divisor with one that cannot trap. */
void make_division_safe(struct unit *unit, LLVMValueRef division);
/* Computes the ids from the work-item's number, for vectors that run across the ends of a group's rows. */
void number_items_in_one_row(struct unit *unit);
/* Writes what the variant promises into the IR. */
void specialize_kernel(struct unit *unit);
/* Replaces loads from by-value and image arguments with the variant's known words. Returns whether it did. */
bool fold_known_words(struct unit *unit);
/* Inlines all but cold functions and those that would make the code too large. */
void inline_calls(struct unit *unit);
/* Optimises, unrolls the loops that are worth it, and turns block copies into loops. */
void simplify_kernel(struct unit *unit);
/* Undoes LLVM's widening of 32-bit arithmetic. */
void narrow_integers(struct unit *unit);
/* The low 32 bits of an integer, computed without the extensions in it. A narrower one keeps its sign. */
LLVMValueRef build_low_bits(struct unit *unit, LLVMValueRef value);
/* Splits OpenCL's vectors into scalars, but for the loads and stores of large ones. */
void split_vectors(struct unit *unit);
/* Reorders independent arithmetic where that saves spills. */
void order_chains(struct unit *unit);
/* Cuts each function that is several times `piece` instructions long into functions of about that length. */
void outline_huge_functions(struct unit *unit, unsigned piece);
/* Defines the routines that code generation calls for half-precision conversions that the CPU lacks. */
void define_half_conversions(struct unit *unit);

/* Takes a float, or a vector of them that fits a register. */
LLVMValueRef build_rsqrt_estimate(struct unit *unit, LLVMValueRef value);

/* A slow path of the built-ins, which stays a scalar function. */
bool is_cold_function(LLVMValueRef function);
/* A function that was not inlined, or a copy of one; unlike the kernel and its regions. */
static inline bool is_separate(LLVMValueRef function)
{
    return has_attribute(function, LLVMAttributeFunctionIndex, "noinline");
}

/* The kernel, and the functions that it still calls but for cold ones. */
struct list work_item_functions(const struct unit *unit);
