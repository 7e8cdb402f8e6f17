/* Writes into the IR what is known about the launches that will use it: constants, and ranges for the rest. */
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

/* The bytes of the argument block at `offset` as a constant of `type`, or NULL if some are not known. */
static LLVMValueRef known_value(struct unit *unit, uint64_t offset, LLVMTypeRef type)
{
    uint64_t size = LLVMStoreSizeOfType(unit->layout, type), bits = 0, found = 0;
    if (size > sizeof bits || !(integer_bits(type) >= 8 || is_pointer(type)) || is_vector(type))
        return NULL;
    for (unsigned i = 0; i < unit->variant->known.count; i++)
        for (unsigned byte = 0; byte < 4; byte++) {
            uint64_t at = unit->variant->known.words[i].offset + byte - offset;
            if (at < size) {
                bits |= (uint64_t)(unit->variant->known.words[i].value >> 8 * byte & 0xFF) << 8 * at;
                found++;
            }
        }
    if (found != size)
        return NULL;
    return is_pointer(type) ? LLVMConstIntToPtr(integer(unit->i64, (int64_t)bits), type) : integer(type, (int64_t)bits);
}

static bool fold_loads(struct unit *unit, LLVMValueRef pointer, uint64_t offset)
{
    bool folded = false;
    struct list users = users_of(pointer);
    FOR_LIST (LLVMValueRef, user, users) {
        struct ir_offset step;
        LLVMValueRef known = opcode_of(user) == LLVMLoad ? known_value(unit, offset, LLVMTypeOf(user)) : NULL;
        if (known) {
            replace_instruction(user, known);
            folded = true;
        } else if (opcode_of(user) == LLVMGetElementPtr && ir_describe_offset(user, &step) && !step.count) {
            folded |= fold_loads(unit, user, offset + (uint64_t)step.constant);
        }
    }
    return folded;
}

bool fold_known_words(struct unit *unit)
{
    bool folded = false;
    for (unsigned i = 0; unit->variant->known.count && i < unit->info->argument_count; i++) {
        const struct argument_info *argument = &unit->info->arguments[i];
        LLVMValueRef parameter = LLVMGetParam(unit->kernel, i);
        if (argument->kind == ARGUMENT_IMAGE || (argument->kind == ARGUMENT_VALUE && is_pointer(LLVMTypeOf(parameter))))
            folded |= fold_loads(unit, parameter, argument->offset);
    }
    return folded;
}

static void fold_known_arguments(struct unit *unit)
{
    for (unsigned i = 0; i < unit->info->argument_count; i++) {
        const struct argument_info *argument = &unit->info->arguments[i];
        LLVMValueRef parameter = LLVMGetParam(unit->kernel, i);
        bool by_value = argument->kind == ARGUMENT_VALUE && !is_pointer(LLVMTypeOf(parameter));
        LLVMValueRef known = known_value(unit, argument->offset, LLVMTypeOf(parameter));
        if (known && (by_value || argument->kind == ARGUMENT_SAMPLER))
            LLVMReplaceAllUsesWith(parameter, known);
    }
}

/* The values from `low` up to, but without, `end`. */
struct interval {
    uint64_t low, end;
};

static struct interval possible_results(const struct unit *unit, enum primitive primitive, unsigned dimension)
{
    uint64_t size = unit->variant->local_size[dimension];
    uint64_t limit = unit->variant->small ? KERNEL_SMALL_LIMIT : UINT64_MAX;
    switch (primitive) {
    case PRIMITIVE_LOCAL_ID:
        return (struct interval){0, size ? size : KERNEL_MAX_GROUP_SIZE};
    case PRIMITIVE_LOCAL_SIZE:
    case PRIMITIVE_ENQUEUED_LOCAL_SIZE:
        return size ? (struct interval){size, size + 1} : (struct interval){1, KERNEL_MAX_GROUP_SIZE + 1};
    case PRIMITIVE_GLOBAL_ID:
    case PRIMITIVE_GROUP_ID:
    case PRIMITIVE_GROUP_BASE:
    case PRIMITIVE_GLOBAL_OFFSET:
        return (struct interval){0, limit};
    case PRIMITIVE_GLOBAL_SIZE:
    case PRIMITIVE_GROUP_COUNT:
        return (struct interval){1, limit + 1};
    case PRIMITIVE_ITEM: /* only a group in one row has these yet */
        return (struct interval){0, size ? size * unit->variant->local_size[1] * unit->variant->local_size[2]
                                         : KERNEL_MAX_GROUP_SIZE};
    case PRIMITIVE_SUB_GROUP_LANE:
        return (struct interval){0, max_u64(unit->info->sub_group_size, 1)};
    case PRIMITIVE_SUB_GROUP_SIZE:
        return (struct interval){unit->info->sub_group_size, unit->info->sub_group_size + 1};
    case PRIMITIVE_HAS_FMA:
        return (struct interval){unit->cpu.fma, unit->cpu.fma + 1U};
    default:
        return (struct interval){0, 0};
    }
}

void specialize_kernel(struct unit *unit)
{
    fold_known_arguments(unit);
    for (enum primitive primitive = 1; primitive <= LAST_PURE_PRIMITIVE; primitive++) {
        struct list calls = primitive_calls(unit, primitive);
        FOR_LIST (LLVMValueRef, call, calls) {
            struct interval results = possible_results(unit, primitive, dimension_of(call));
            if (results.end == results.low + 1)
                replace_instruction(call, integer(LLVMTypeOf(call), (int64_t)results.low));
            else if (results.end != results.low)
                ir_set_result_range(call, results.low, results.end);
        }
    }
}
