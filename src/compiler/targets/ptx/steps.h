/* The steps that only PTX needs, in the order in which pipeline.c takes them. */
#pragma once

#include "compiler/lower/flow.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"
#include "formats/ptx_abi.h"

/* After `move_address_spaces`, private and generic pointers are both of this space, and constant ones are global. */
enum { PTX_GENERIC = 0 };

/* PTX has room for 48 KiB of variables in shared memory. */
enum { MOST_STATIC_SHARED_BYTES = (48 << 10) - PTX_BUILTIN_SHARED_BYTES };

/* Stands for the lanes that take part in an operation, until `find_active_lanes` has worked them out. */
#define ACTIVE_LANES "llvm.nvvm.activemask"

#define INVARIANT_TAG "invariant.load"
#define TEXTURE_TAG "weft.texture"

struct ptx_unit {
    struct unit unit;
    const struct ptx_variant *variant;
    struct ptx_code code;
    LLVMValueRef entry; /* once `build_entry` has made it */
};

/* Lets programs built with relaxed maths call the native functions that are exact enough for it. */
void relax_functions(struct unit *unit);
/* Fixes the result of each operation, as `fix_arithmetic` does for CPUs. */
void fix_ptx_arithmetic(struct unit *unit);
void move_address_spaces(struct unit *unit);
/* This comes early, while it is still known which built-in each ballot and shuffle belongs to. */
void lower_sub_groups(struct unit *unit);
/* Inlines, and on the way sends the filtered reads of images to the texture units where the variant allows it. */
void inline_with_textures(struct ptx_unit *ptx);
/* Fills in what the code says about the kernel's use of groups and arguments. */
void survey_ptx_kernel(struct ptx_unit *ptx);
/* Marks the loads of memory that nothing writes during the launch, which can then pass stores. */
void tag_invariant_loads(struct ptx_unit *ptx);
/* An image is the generic address of its description, but has the type of a global pointer. */
void load_images_generically(struct unit *unit);
/* Gives the local arrays their places, and sets the code's `shared_bytes`. */
void place_local_arrays(struct ptx_unit *ptx);
void lower_primitives(struct ptx_unit *ptx);
/* Inlines the kernel into the function that the driver launches. */
void build_entry(struct ptx_unit *ptx);
void find_active_lanes(struct unit *unit);
/* Gives atomics and fences their scopes, and spells out the orders that LLVM would drop. */
void finish_atomics(struct unit *unit);
/* Keeps a null pointer null when it is cast between local and generic. */
void keep_nulls_null(struct ptx_unit *ptx);
void convert_bytes_by_addition(struct unit *unit);
/* Appends the module's text, which this overwrites, and a NUL. */
void append_mended_text(struct bytes *out, char *text);

/* What they share. */

/* A member of the `struct ptx_launch`. */
LLVMValueRef load_launch_field(struct unit *unit, LLVMTypeRef type, size_t offset);
/* The start of the block's dynamic shared memory. */
LLVMValueRef dynamic_shared_memory(struct unit *unit);
/* Those that are used, the dynamic memory included. */
struct list shared_variables(const struct unit *unit);
/* A variable in shared memory, with no first value. */
LLVMValueRef new_shared_variable(struct unit *unit, LLVMTypeRef type, unsigned alignment);
/* Which of the kernel's parameters `value` is; the number of them if none. */
unsigned parameter_index(const struct unit *unit, LLVMValueRef value);
/* For each block of `flow`, by its index: the nearest other that every path from it to the end passes, or NULL. */
struct block **find_post_dominators(const struct flow *flow);
/* Whether every path from `from` to the end passes `to`, which comes after it. */
bool is_sure_to_reach(struct block **post_dominators, const struct block *from, const struct block *to);
/* Only in the entry. */
bool loads_parameter(LLVMValueRef load);
bool is_inline_assembly(LLVMValueRef instruction);
/* An atomic or volatile access, a fence, or assembly: what work-items may communicate through. */
bool may_communicate(LLVMValueRef instruction);
