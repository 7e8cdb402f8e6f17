/* Built-ins that are made when a program is linked, since each family has hundreds of overloads and one rule. */
#pragma once

#include "compiler/builtins/signature.h"

#include <llvm-c/Core.h>

/* Gathers a program's built-ins in a module of their own, under their keys. */
struct library {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    bool for_ptx;
};

/* Loads or makes the function. NULL if there is no such built-in. */
LLVMValueRef library_function(struct library *library, const struct signature *signature);

/* Each of these makes a function, or returns NULL and makes nothing if the signature is not of its family. */
LLVMValueRef generate_conversion(struct library *library, const struct signature *signature);
LLVMValueRef generate_load_or_store(struct library *library, const struct signature *signature);
LLVMValueRef generate_selection(struct library *library, const struct signature *signature);
LLVMValueRef derive_from_generic_pointers(struct library *library, const struct signature *signature);
LLVMValueRef derive_from_scalars(struct library *library, const struct signature *signature);
LLVMValueRef derive_from_float(struct library *library, const struct signature *signature);

/* For a program, before its built-ins are gathered. */
void lower_remainders(LLVMModuleRef module, LLVMBuilderRef builder);

/* ---- What the generators share ---- */

enum number_kind { NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_FLOATING };

struct number {
    const char *name;
    char element;
    enum number_kind kind;
    unsigned bits;
    unsigned precision; /* of a floating type; the bits of an integer's magnitude */
};

/* NULL if it is not a number's letter. */
const struct number *number_of(char element);
/* Each of these moves `text` past what it reads. NULL, 1 and ROUND_DEFAULT mean that there was nothing. */
const struct number *parse_number_name(const char **text);
unsigned parse_width(const char **text);
enum rounding { ROUND_DEFAULT, ROUND_TO_EVEN, ROUND_TO_ZERO, ROUND_UP, ROUND_DOWN };
enum rounding parse_rounding(const char **text);

/* Whether all parameters are numbers, vectors of them or pointers to those, as `begin_numeric_function` needs. */
bool is_numeric(const struct signature *signature);

LLVMTypeRef number_type(struct library *library, const struct number *number, unsigned width);
LLVMTypeRef type_of_width(LLVMTypeRef element, unsigned width);
unsigned width_of(LLVMTypeRef type);
/* Integers of `bits` bits, as many as `like` has elements. */
LLVMTypeRef integers_like(LLVMTypeRef like, unsigned bits);
LLVMValueRef integer_constant(LLVMTypeRef type, uint64_t value);
LLVMValueRef floating_constant(LLVMTypeRef type, double value);

/* Adds the function, and leaves the builder in its first block. */
LLVMValueRef begin_function(struct library *library, const struct signature *signature, LLVMTypeRef result,
                            LLVMTypeRef *parameters);
LLVMValueRef begin_numeric_function(struct library *library, const struct signature *signature, LLVMTypeRef result);
/* Returns `result`, unless it is void, from the function being built; gives that function. */
LLVMValueRef end_function(struct library *library, LLVMValueRef result);

LLVMValueRef build_call(struct library *library, LLVMValueRef function, LLVMValueRef *arguments);
/* An intrinsic whose operands and result all have one type. `second` may be NULL. */
LLVMValueRef build_intrinsic(struct library *library, const char *name, LLVMValueRef first, LLVMValueRef second);
LLVMValueRef build_floating_conversion(struct library *library, LLVMValueRef value, const struct number *from,
                                       const struct number *to, enum rounding rounding);
