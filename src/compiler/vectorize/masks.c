/* Without mask registers, LLVM packs a vector of booleans into small integers wherever it leaves a block, and unpacks
 * it at each use. This pass keeps such masks as full-width integers, whose signs the instructions read directly. */
#include "compiler/vectorize/widener.h"

struct mask_widener {
    struct unit *unit;
    struct map wide;
};

static bool is_mask(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return is_vector(type) && integer_bits(type) == 1 && (LLVMGetVectorSize(type) == 4 || LLVMGetVectorSize(type) == 8);
}

static LLVMTypeRef wide_type(const struct unit *unit, LLVMValueRef mask)
{
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(mask));
    return LLVMVectorType(
        LLVMIntTypeInContext(unit->context, (unsigned)max_u64(32, 8 * unit->cpu.vector_bytes / lanes)), lanes);
}

/* Whether the instruction only combines masks. */
static bool is_mask_logic(LLVMValueRef value)
{
    LLVMOpcode opcode = opcode_of(value);
    return is_mask(value) && (opcode == LLVMAnd || opcode == LLVMOr || opcode == LLVMXor || opcode == LLVMPHI ||
                              opcode == LLVMFreeze || (opcode == LLVMSelect && is_mask(LLVMGetOperand(value, 0))));
}

/* The scalar that is in every lane of `mask`, or NULL. */
static LLVMValueRef repeated_boolean(LLVMValueRef mask)
{
    if (opcode_of(mask) != LLVMShuffleVector)
        return NULL;
    LLVMValueRef insertion = LLVMGetOperand(mask, 0);
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(mask); lane++)
        if (LLVMGetMaskValue(mask, lane) != 0)
            return NULL;
    bool at_first = opcode_of(insertion) == LLVMInsertElement && LLVMIsNull(LLVMGetOperand(insertion, 2));
    return at_first ? LLVMGetOperand(insertion, 1) : NULL;
}

static LLVMValueRef wide_mask(struct mask_widener *m, LLVMValueRef mask)
{
    struct unit *unit = m->unit;
    LLVMValueRef wide = map_get(&m->wide, mask);
    if (wide)
        return wide;
    LLVMValueRef repeated = repeated_boolean(mask);
    if (repeated) {
        LLVMTypeRef type = wide_type(unit, mask);
        position_after(unit, mask);
        wide = build_splat(unit, build_resize(unit, repeated, scalar_type(type)), LLVMGetVectorSize(type));
        map_set(&m->wide, mask, wide);
        return wide;
    }
    if (LLVMIsAArgument(mask))
        position_at_start(unit, LLVMGetParamParent(mask));
    else if (LLVMIsAInstruction(mask))
        position_after(unit, mask);
    wide = LLVMIsUndef(mask) ? LLVMConstNull(wide_type(unit, mask)) : build_resize(unit, mask, wide_type(unit, mask));
    map_set(&m->wide, mask, wide);
    return wide;
}

/* No optimisation follows that could exploit poison, so a select may become plain logic. */
static void widen_logic(struct mask_widener *m, LLVMValueRef logic)
{
    struct unit *unit = m->unit;
    LLVMValueRef inputs[3] = {0}, wide = NULL;
    for (unsigned i = 0; i < input_count(logic); i++)
        inputs[i] = wide_mask(m, LLVMGetOperand(logic, i));
    position_before(unit, logic);
    if (opcode_of(logic) == LLVMFreeze) {
        wide = inputs[0];
    } else if (opcode_of(logic) != LLVMSelect) {
        wide = build_binary(unit, opcode_of(logic), inputs[0], inputs[1]);
    } else if (LLVMIsNull(inputs[2])) {
        wide = build_binary(unit, LLVMAnd, inputs[0], inputs[1]);
    } else if (inputs[1] == integer(LLVMTypeOf(inputs[1]), -1)) {
        wide = build_binary(unit, LLVMOr, inputs[0], inputs[2]);
    } else {
        wide = build_binary(unit, LLVMAnd, LLVMBuildNot(unit->builder, inputs[0], ""), inputs[2]);
        wide = build_binary(unit, LLVMOr, build_binary(unit, LLVMAnd, inputs[0], inputs[1]), wide);
    }
    map_set(&m->wide, logic, wide);
}

static void narrow_at_use(struct mask_widener *m, LLVMValueRef user, unsigned index)
{
    LLVMValueRef mask = LLVMGetOperand(user, index);
    if (!is_mask(mask) || LLVMIsConstant(mask) ||
        (LLVMIsAInstruction(mask) && LLVMGetInstructionParent(mask) == LLVMGetInstructionParent(user) &&
         !is_mask_logic(mask) && !repeated_boolean(mask)))
        return;
    LLVMValueRef wide = wide_mask(m, mask);
    position_before(m->unit, user);
    LLVMSetOperand(user, index, build_compare(m->unit, LLVMIntSLT, wide, LLVMConstNull(LLVMTypeOf(wide))));
}

static void widen_masks_in(struct unit *unit, LLVMValueRef function)
{
    struct mask_widener m = {.unit = unit};
    struct ir_block *blocks = NEW(struct ir_block, LLVMCountBasicBlocks(function));
    unsigned count = ir_describe_blocks(function, false, blocks);
    struct list order = {0}, phis = {0};
    for (unsigned i = 0; i < count; i++)
        FOR_INSTRUCTIONS (instruction, blocks[i].block)
            list_add(&order, instruction);
    FOR_LIST (LLVMValueRef, instruction, order) {
        if (opcode_of(instruction) == LLVMPHI && is_mask(instruction)) {
            position_before(unit, instruction);
            map_set(&m.wide, instruction, LLVMBuildPhi(unit->builder, wide_type(unit, instruction), ""));
            list_add(&phis, instruction);
        } else if (is_mask_logic(instruction)) {
            widen_logic(&m, instruction);
        } else {
            for (unsigned i = 0; i < input_count(instruction); i++)
                narrow_at_use(&m, instruction, i);
        }
    }
    FOR_LIST (LLVMValueRef, phi, phis)
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
            LLVMValueRef wide = wide_mask(&m, LLVMGetIncomingValue(phi, i));
            LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
            LLVMAddIncoming(map_get(&m.wide, phi), &wide, &from, 1);
        }
    if (m.wide.count)
        run_passes(unit, function, "adce");
}

void widen_masks(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit)
        if (!LLVMIsDeclaration(function))
            widen_masks_in(unit, function);
}
