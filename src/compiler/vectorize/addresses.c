/* Computes addresses in 32 bits. An access lies inside its object, so where the object is smaller than 2 GiB, the
 * access's offset in it follows from the low 32 bits of each term. Extensions then vanish, whether or not an index
 * wraps on the way, and gathers get narrow indices. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

enum { LARGEST_DISPLACEMENT = 1 << 20, MOST_STEPS = 8 };

static bool arena_is_small(const struct vectorizer *vectorizer)
{
    /* At worst every row has one work-item, and padding. */
    uint64_t items = (uint64_t)KERNEL_MAX_GROUP_SIZE * tile_width(widest_tile(&vectorizer->plan));
    return vectorizer->local_end + items * vectorizer->bytes_per_item < KERNEL_SMALL_LIMIT / 2;
}

/* A pointer argument, or the address in an image argument. */
static bool is_memory_argument(const struct shapes *shapes, LLVMValueRef object)
{
    const struct unit *unit = shapes->unit;
    for (unsigned i = 0; opcode_of(object) == LLVMLoad && i < unit->info->argument_count; i++)
        if (unit->info->arguments[i].kind == ARGUMENT_IMAGE && address_of(object) == LLVMGetParam(shapes->function, i))
            return true;
    return LLVMIsAArgument(object) != NULL;
}

static bool is_in_small_object(const struct vectorizer *vectorizer, const struct shapes *shapes, LLVMValueRef pointer)
{
    if (space_of(pointer) == SPACE_LOCAL)
        return true;
    if (space_of(pointer) == SPACE_PRIVATE || is_in_arena(pointer))
        return arena_is_small(vectorizer);
    LLVMValueRef objects[IR_MAX_OBJECTS];
    unsigned count = ir_underlying_objects(pointer, objects);
    /* The parameters of a function that was not inlined may come from anywhere. */
    bool in_kernel = !is_separate(shapes->function);
    for (unsigned i = 0; i < count; i++)
        if (!LLVMIsAGlobalVariable(objects[i]) &&
            !(in_kernel && vectorizer->unit->variant->small && is_memory_argument(shapes, objects[i])))
            return false;
    return count > 0;
}

static bool narrow_address(const struct vectorizer *vectorizer, const struct shapes *shapes, LLVMValueRef access)
{
    struct unit *unit = vectorizer->unit;
    struct ir_offset steps[MOST_STEPS];
    LLVMValueRef base = address_of(access);
    unsigned count = 0;
    uint64_t scales = 8, constant = 0;
    while (count < MOST_STEPS && opcode_of(base) == LLVMGetElementPtr && ir_describe_offset(base, &steps[count])) {
        constant += (uint64_t)steps[count].constant;
        for (unsigned i = 0; i < steps[count].count; i++)
            scales |= (uint64_t)steps[count].terms[i].scale;
        base = LLVMGetOperand(base, 0);
        count++;
    }
    int64_t scale = (int64_t)(scales & -scales), displacement = (int64_t)constant;
    if (!count || displacement < -LARGEST_DISPLACEMENT || displacement > LARGEST_DISPLACEMENT ||
        shape_of(shapes, base)->form != FORM_AFFINE || !is_in_small_object(vectorizer, shapes, base))
        return false;

    position_before(unit, access);
    LLVMValueRef index = NULL;
    while (count--)
        for (unsigned i = 0; i < steps[count].count; i++) {
            LLVMValueRef term = build_low_bits(unit, steps[count].terms[i].index);
            term = build_with_constant(unit, LLVMMul, term, steps[count].terms[i].scale / scale);
            index = index ? build_binary(unit, LLVMAdd, index, term) : term;
        }
    if (!index)
        return false;
    index = build_resize(unit, index, unit->i64);
    add_tag(unit, index, TAG_SMALL_INDEX);
    LLVMTypeRef element = LLVMIntTypeInContext(unit->context, 8 * (unsigned)scale);
    set_address(access,
                LLVMBuildGEP2(unit->builder, element, build_constant_offset(unit, base, displacement), &index, 1, ""));
    return true;
}

bool narrow_addresses(const struct vectorizer *vectorizer, const struct shapes *shapes)
{
    bool changed = false;
    struct list all = instructions_of(shapes->function);
    FOR_LIST (LLVMValueRef, access, all)
        if (address_of(access) && shape_of(shapes, address_of(access))->form != FORM_AFFINE)
            changed |= narrow_address(vectorizer, shapes, access);
    return changed;
}

void tag_write_only_stores(struct unit *unit)
{
    struct flow flow = flow_describe(unit->kernel, false);
    struct list stores = {0};
    struct map read = {0};
    for (unsigned i = 0; i < flow.count; i++)
        FOR_INSTRUCTIONS (access, flow.blocks[i].ir) {
            LLVMValueRef objects[IR_MAX_OBJECTS];
            unsigned count = address_of(access) ? ir_underlying_objects(address_of(access), objects) : 0;
            if (opcode_of(access) == LLVMStore && count == 1 && space_of(address_of(access)) == SPACE_GLOBAL &&
                !flow.blocks[i].loop)
                list_add(&stores, access);
            else
                while (count--)
                    map_set(&read, objects[count], access);
        }
    FOR_LIST (LLVMValueRef, store, stores) {
        LLVMValueRef objects[IR_MAX_OBJECTS];
        if (ir_underlying_objects(address_of(store), objects) && !map_get(&read, objects[0]))
            add_tag(unit, store, TAG_WRITE_ONLY);
    }
}
