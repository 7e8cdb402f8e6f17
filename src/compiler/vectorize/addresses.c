/* Computes addresses in 32 bits. An access lies inside its object, so where the object is smaller than 2 GiB, the
 * access's offset in it follows from the low 32 bits of each term. Extensions then vanish, whether or not an index
 * wraps on the way, and gathers get narrow indices. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

enum { DEEPEST_EXPRESSION = 6, LARGEST_DISPLACEMENT = 1 << 20, MOST_STEPS = 8 };

static bool arena_is_small(const struct vectorizer *vectorizer)
{
    /* At worst every row has one work-item, and padding. */
    uint64_t items = (uint64_t)KERNEL_MAX_GROUP_SIZE * tile_width(widest_tile(&vectorizer->plan));
    return vectorizer->local_end + items * vectorizer->bytes_per_item < KERNEL_SMALL_LIMIT / 2;
}

/* A pointer argument, or the address in an image argument. */
static bool is_memory_argument(const struct unit *unit, LLVMValueRef object)
{
    for (unsigned i = 0; opcode_of(object) == LLVMLoad && i < unit->info->argument_count; i++)
        if (unit->info->arguments[i].kind == ARGUMENT_IMAGE && address_of(object) == LLVMGetParam(unit->kernel, i))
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
            !(in_kernel && vectorizer->unit->variant->small && is_memory_argument(vectorizer->unit, objects[i])))
            return false;
    return count > 0;
}

static bool has_constant(LLVMValueRef value, LLVMOpcode opcode, int64_t *constant)
{
    return opcode_of(value) == opcode && constant_of(LLVMGetOperand(value, 1), constant);
}

static LLVMValueRef low_bits(const struct shapes *shapes, LLVMValueRef value, unsigned depth)
{
    struct unit *unit = shapes->unit;
    LLVMOpcode opcode = opcode_of(value);
    int64_t constant = 0, left = 0;
    if (integer_bits(LLVMTypeOf(value)) <= 32 || !depth || shape_of(shapes, value)->form == FORM_AFFINE)
        return build_resize(unit, value, unit->i32);
    LLVMValueRef first = LLVMGetNumOperands(value) ? LLVMGetOperand(value, 0) : NULL;
    if (opcode == LLVMSExt || opcode == LLVMZExt)
        return LLVMBuildIntCast2(unit->builder, first, unit->i32, opcode == LLVMSExt, "");
    /* These two are how LLVM spells the extensions of a truncated value. */
    if (has_constant(value, LLVMAnd, &constant) && (uint32_t)constant == UINT32_MAX)
        return low_bits(shapes, first, depth - 1);
    if (has_constant(value, LLVMAShr, &constant) && has_constant(first, LLVMShl, &left) && left == 32 && constant > 0 &&
        constant <= 32)
        return build_with_constant(unit, LLVMShl, low_bits(shapes, LLVMGetOperand(first, 0), depth - 1), 32 - constant);
    if (opcode == LLVMOr && LLVMGetIsDisjoint(value))
        opcode = LLVMAdd;
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMAnd || opcode == LLVMOr ||
        opcode == LLVMXor || (has_constant(value, LLVMShl, &constant) && constant >= 0 && constant < 32)) {
        first = low_bits(shapes, first, depth - 1);
        return build_binary(unit, opcode, first, low_bits(shapes, LLVMGetOperand(value, 1), depth - 1));
    }
    return build_resize(unit, value, unit->i32);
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
            LLVMValueRef term = low_bits(shapes, steps[count].terms[i].index, DEEPEST_EXPRESSION);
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
