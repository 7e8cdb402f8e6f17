/* See value_set.h. */
#include "compiler/front/value_set.h"

#include "compiler/guard.h"

#include <stdlib.h>

static size_t *find_slot(const struct value_set *set, LLVMValueRef value)
{
    size_t i = (size_t)(((uint64_t)(uintptr_t)value * 0x9E3779B97F4A7C15) >> 32);
    for (;; i++) {
        size_t *slot = &set->slots[i & (set->slot_count - 1)];
        if (!*slot || set->values[*slot - 1] == value)
            return slot;
    }
}

static void grow(struct value_set *set)
{
    struct value_set larger = {.slot_count = set->slot_count ? 4 * set->slot_count : 16};
    larger.slots = guard_allocate(larger.slot_count, sizeof *larger.slots);
    larger.values = guard_allocate(larger.slot_count / 2, sizeof *larger.values);
    for (; larger.count < set->count; larger.count++) {
        larger.values[larger.count] = set->values[larger.count];
        *find_slot(&larger, set->values[larger.count]) = larger.count + 1;
    }
    value_set_free(set);
    *set = larger;
}

bool value_set_add(struct value_set *set, LLVMValueRef value)
{
    if (set->count == set->slot_count / 2)
        grow(set);
    size_t *slot = find_slot(set, value);
    if (*slot)
        return false;
    set->values[set->count] = value;
    *slot = ++set->count;
    return true;
}

size_t value_set_find(const struct value_set *set, LLVMValueRef value)
{
    size_t slot = set->count ? *find_slot(set, value) : 0;
    return slot ? slot - 1 : set->count;
}

void value_set_free(struct value_set *set)
{
    free(set->values);
    free(set->slots);
    *set = (struct value_set){0};
}
