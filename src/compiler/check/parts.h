/* What the files of this folder share. */
#pragma once

#include "compiler/check/check.h"
#include "compiler/lower/primitive.h"
#include "formats/check_abi.h"

#include <stddef.h>

/* A getelementptr that is a subscript of a row or a member, and leads only to accesses. */
#define TAG_SUBSCRIPT "weft.subscript"
/* A call of an asynchronous copy, and then each access in it. */
#define TAG_COPY "weft.copy"

/* runtime.c: the way to the host. All values are 64-bit integers. */

LLVMValueRef build_context_load(struct unit *unit, LLVMTypeRef type, size_t offset);
LLVMValueRef build_hook_call(struct unit *unit, size_t offset, const LLVMValueRef *inputs, unsigned count);
/* Calls a function of `struct check_context`. `recall` gives a struct of the origin's fields. */
#define CALL_HOOK(unit, name, ...) \
    build_hook_call(unit, offsetof(struct check_context, name), (LLVMValueRef[]){__VA_ARGS__}, \
                    sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef))
LLVMValueRef build_linear_id(struct unit *unit);
LLVMValueRef build_address_number(struct unit *unit, LLVMValueRef pointer);

/* These return the number of the new entry. A site gets the file and the line of `instruction`. */
LLVMValueRef add_site(struct checker *checker, LLVMValueRef instruction, const struct check_site *site);
__attribute__((format(printf, 2, 3))) LLVMValueRef add_object(struct checker *checker, const char *format, ...);
void export_tables(struct checker *checker);

/* origins.c: where each pointer comes from. */

/* The values of a `struct check_origin`. */
enum { ORIGIN_START, ORIGIN_SIZE, ORIGIN_OBJECT, ORIGIN_FIELDS };
struct origin {
    LLVMValueRef fields[ORIGIN_FIELDS];
    bool is_trusted; /* it is the built-ins' own memory */
};

/* For one function. */
struct tracer {
    struct checker *checker;
    LLVMValueRef function;
    LLVMValueRef prologue_end; /* what holds for the whole function is computed before this instruction */
    struct map origins;
    struct list open_phis;
};

/* Names the unknown object and the arguments. */
void add_first_objects(struct checker *checker);
struct tracer begin_tracing(struct checker *checker, LLVMValueRef function);
/* Valid wherever `pointer` is. Moves the builder. */
const struct origin *origin_of(struct tracer *tracer, LLVMValueRef pointer);
/* Must come before any block is split. */
void end_tracing(struct tracer *tracer);
/* Whether the bytes lie within a variable whatever the kernel does. */
bool is_always_inside(const struct unit *unit, LLVMValueRef pointer, LLVMValueRef bytes);
LLVMValueRef build_is_inside(struct unit *unit, const struct origin *origin, LLVMValueRef address, LLVMValueRef bytes);
