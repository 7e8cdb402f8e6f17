/* A set of LLVM values that keeps their order of arrival, so that it also serves as a work list. */
#pragma once

#include <llvm-c/Types.h>
#include <stdbool.h>
#include <stddef.h>

/* All zeros is the empty set. */
struct value_set {
    LLVMValueRef *values;
    size_t count;
    size_t *slots; /* a hash table of positions in `values`, plus one */
    size_t slot_count;
};

/* False if it was there already. */
bool value_set_add(struct value_set *set, LLVMValueRef value);
/* Its position in `values`, or `count` if it is absent. */
size_t value_set_find(const struct value_set *set, LLVMValueRef value);
void value_set_free(struct value_set *set);
