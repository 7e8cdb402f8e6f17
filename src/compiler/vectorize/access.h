/* Between memory.c and gathers.c. */
#pragma once

#include "compiler/vectorize/widener.h"

/* One part of a load or a store. */
struct access {
    const struct widener *w;
    struct unit *unit;
    LLVMValueRef instruction, address;
    bool stores, streams;
    LLVMTypeRef type, element;
    unsigned lanes, components, part;
    int64_t element_size;
    LLVMValueRef mask;
    /* Whatever lies around the lanes' addresses may be read, and written back. */
    bool has_slack;
};

const int64_t *part_offsets(const struct access *access, LLVMValueRef value);
/* All components of the stored value, one after the other. */
LLVMValueRef stored_components(const struct access *access);
/* The 32-bit index of an address that `narrow_addresses` wrote, or NULL. */
LLVMValueRef narrow_index(const struct access *access);
/* The address for one such index or a vector of them. Code generation needs to see it next to a gather. */
LLVMValueRef indexed_address(const struct access *access, LLVMValueRef index);
bool has_masked_instructions(const struct access *access);
/* Vectors of words move one lane and four words at a time, with a transposition that stays within 128-bit blocks. */
bool moves_quads(const struct access *access);
void move_lane_by_lane(const struct access *access, LLVMValueRef *results);
