/* Between the files that turn one scalar function into a vector function. */
#pragma once

#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

/* An affine value becomes a scalar base for each row. Any other becomes a vector for each part and component, where
 * the components are the scalars in its type. Rows share what does not differ by row. */
struct widener {
    struct vectorizer *vectorizer;
    struct unit *unit;
    LLVMBuilderRef builder;
    struct shapes shapes;
    struct tile tile;
    LLVMValueRef function;
    struct map values;  /* to arrays of bases or vectors */
    LLVMValueRef *mask; /* of the current block, by part; NULL if all lanes are active. Some lane always is. */
};

/* values.c */
unsigned component_count(LLVMTypeRef type);
LLVMTypeRef component_type(LLVMTypeRef type, unsigned component);
/* The first component of the field that an extractvalue or an insertvalue names. */
unsigned first_component_of_field(LLVMValueRef instruction);
LLVMValueRef build_extract_component(struct unit *unit, LLVMValueRef value, unsigned component);
LLVMValueRef build_insert_component(struct unit *unit, LLVMValueRef whole, LLVMValueRef part, unsigned component);
LLVMTypeRef lanes_of(const struct widener *w, LLVMTypeRef scalar);
/* How many bases or vectors stand for `value`, and the type of each. */
unsigned piece_count(const struct widener *w, LLVMValueRef value);
LLVMTypeRef piece_type(const struct widener *w, LLVMValueRef value, unsigned piece);
/* Makes room for them. */
LLVMValueRef *define_pieces(struct widener *w, LLVMValueRef value);
/* How many parts of `value` differ. */
unsigned part_count(const struct widener *w, LLVMValueRef value);
LLVMValueRef base_of(const struct widener *w, LLVMValueRef value, unsigned row);
/* Also takes an affine value. */
LLVMValueRef vector_of(const struct widener *w, LLVMValueRef value, unsigned part, unsigned component);
LLVMValueRef build_splat(struct unit *unit, LLVMValueRef scalar, unsigned count);
LLVMValueRef build_constants(LLVMTypeRef type, const int64_t *values, unsigned count);
/* A negative pick is a lane that does not matter. `second` may be NULL. */
LLVMValueRef build_shuffle(struct unit *unit, LLVMValueRef first, LLVMValueRef second, const int64_t *picks,
                           unsigned count);
LLVMValueRef build_slice(struct unit *unit, LLVMValueRef vector, unsigned first, unsigned step, unsigned count);
/* The result may be longer than the vectors together. */
LLVMValueRef build_concatenation(struct unit *unit, const LLVMValueRef *vectors, unsigned count);
/* Transposes four vectors within each run of four lanes. */
void build_transposition(struct unit *unit, LLVMValueRef vectors[4]);
LLVMValueRef build_lane(struct unit *unit, LLVMValueRef vector, unsigned lane);
/* All parts of a scalar value in one vector. */
LLVMValueRef whole_tile(const struct widener *w, LLVMValueRef value);
LLVMValueRef build_mask_bits(struct unit *unit, LLVMValueRef mask);
LLVMValueRef build_any(struct unit *unit, const LLVMValueRef *masks, unsigned count);
LLVMValueRef build_all(struct unit *unit, LLVMValueRef mask);
/* `condition` may be poison in inactive lanes; `mask` may be NULL. */
LLVMValueRef build_within(struct unit *unit, LLVMValueRef mask, LLVMValueRef condition);
LLVMValueRef mask_of(const struct widener *w, unsigned part);
/* The lanes that need a part of `value`, in any of the rows that share it. NULL if there is no mask. */
LLVMValueRef mask_for_result(const struct widener *w, LLVMValueRef value, unsigned part);

/* control.c: emits the whole body, which stores the pieces of its result in the given variables. */
void widen_control_flow(struct widener *w, LLVMValueRef *result_variables);
/* instructions.c */
void widen_instruction(struct widener *w, LLVMValueRef instruction);
/* affine.c */
void widen_affine(struct widener *w, LLVMValueRef instruction);
/* Emits what the assumptions need, and returns whether all hold. */
LLVMValueRef build_assumption_tests(struct widener *w);
/* memory.c */
void widen_access(struct widener *w, LLVMValueRef access);
/* Where inactive lanes may load and store. */
LLVMValueRef dummy_address(const struct widener *w, LLVMTypeRef type);
/* `address`, or one in the arena's padding if no lane of the row is active. */
LLVMValueRef address_if_row_is_active(const struct widener *w, LLVMValueRef address, unsigned row);
/* Generated code accepts buffers that are aligned for a vector's elements only. */
void relax_alignment(const struct unit *unit, LLVMValueRef access);
/* lanes.c */
void widen_lane_by_lane(struct widener *w, LLVMValueRef instruction);
void widen_atomic_update(struct widener *w, LLVMValueRef update);
void widen_ballot(struct widener *w, LLVMValueRef call);
void widen_shuffle(struct widener *w, LLVMValueRef call);
/* functions.c */
void widen_call(struct widener *w, LLVMValueRef call);
