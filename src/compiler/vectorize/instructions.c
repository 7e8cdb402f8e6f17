/* Turns an instruction whose lanes differ into vector instructions. */
#include "compiler/vectorize/widener.h"

#include <llvm-c/DebugInfo.h>

/* One vector of an instruction's result. */
struct piece {
    const struct widener *w;
    LLVMValueRef instruction;
    unsigned part, component;
};

static LLVMValueRef operand(struct piece piece, unsigned index)
{
    return LLVMGetOperand(piece.instruction, index);
}

static LLVMValueRef input_component(struct piece piece, unsigned index, unsigned component)
{
    return vector_of(piece.w, operand(piece, index), piece.part, component);
}

/* The matching vector of an operand. One that is a scalar beside OpenCL vectors serves all components. */
static LLVMValueRef input(struct piece piece, unsigned index)
{
    return input_component(piece, index, component_count(LLVMTypeOf(operand(piece, index))) > 1 ? piece.component : 0);
}

static LLVMValueRef scalar_or_vector_input(struct piece piece, unsigned index)
{
    LLVMValueRef value = operand(piece, index);
    if (is_flat(shape_of(&piece.w->shapes, value)) && !is_vector(LLVMTypeOf(value)))
        return base_of(piece.w, value, piece.part / piece.w->tile.vectors);
    return input(piece, index);
}

static LLVMTypeRef result_type(struct piece piece)
{
    return lanes_of(piece.w, component_type(LLVMTypeOf(piece.instruction), piece.component));
}

/* CPUs divide integers one at a time, but the quotient of doubles is exact enough for 32 bits, and cannot trap. */
static LLVMValueRef build_division(struct piece piece)
{
    struct unit *unit = piece.w->unit;
    LLVMBuilderRef builder = unit->builder;
    LLVMOpcode opcode = opcode_of(piece.instruction);
    LLVMValueRef dividend = input(piece, 0), divisor = input(piece, 1);
    LLVMTypeRef type = LLVMTypeOf(dividend);
    if (integer_bits(type) > 32 || LLVMIsConstant(divisor)) {
        int64_t constant = 0;
        if (piece.w->mask && !(constant_of(operand(piece, 1), &constant) && constant != 0 && constant != -1)) {
            /* The divisor is safe in active lanes, whichever row they are in. */
            LLVMValueRef active = mask_for_result(piece.w, piece.instruction, piece.part);
            divisor = build_select(unit, active, divisor, integer(type, 1));
        }
        return build_binary(unit, opcode, dividend, divisor);
    }
    bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem;
    LLVMTypeRef real = lanes_of(piece.w, integer_bits(type) > 16 ? LLVMDoubleTypeInContext(unit->context)
                                                                 : LLVMFloatTypeInContext(unit->context));
    LLVMOpcode to_real = is_signed ? LLVMSIToFP : LLVMUIToFP;
    LLVMValueRef quotient = LLVMBuildCast(builder, to_real, dividend, real, "");
    quotient = build_binary(unit, LLVMFDiv, quotient, LLVMBuildCast(builder, to_real, divisor, real, ""));
    quotient = LLVMBuildCast(builder, is_signed ? LLVMFPToSI : LLVMFPToUI, quotient, type, "");
    if (opcode == LLVMSDiv || opcode == LLVMUDiv)
        return quotient;
    return build_binary(unit, LLVMSub, dividend, build_binary(unit, LLVMMul, quotient, divisor));
}

/* An operand in 32 bits, to be compared with one that is known to lie from 0 to INT32_MAX, or NULL. */
static LLVMValueRef narrow_compared(struct piece piece, unsigned index, bool is_signed)
{
    struct unit *unit = piece.w->unit;
    struct ir_range range = ir_signed_range(operand(piece, index), unit->module);
    if (range.low >= INT32_MIN && range.high <= INT32_MAX)
        return build_resize(unit, input(piece, index), lanes_of(piece.w, unit->i32));
    if (is_signed || !is_flat(shape_of(&piece.w->shapes, operand(piece, index))))
        return NULL;
    LLVMValueRef value = scalar_or_vector_input(piece, index);
    value = call_intrinsic(unit, "llvm.umin", unit->i64, value, integer(unit->i64, UINT32_MAX), NULL);
    return build_splat(unit, build_resize(unit, value, unit->i32), piece.w->tile.lanes);
}

/* LLVM widens ids and counters to 64 bits, where a comparison of vectors costs several times as much. */
static LLVMValueRef build_comparison(struct piece piece)
{
    struct unit *unit = piece.w->unit;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(piece.instruction);
    for (unsigned side = 0; LLVMTypeOf(operand(piece, 0)) == unit->i64 && side < 2; side++) {
        struct ir_range range = ir_signed_range(operand(piece, side), unit->module);
        LLVMValueRef sides[2];
        if (range.low < 0 || range.high > INT32_MAX ||
            !(sides[!side] = narrow_compared(piece, !side, predicate >= LLVMIntSGT)))
            continue;
        sides[side] = narrow_compared(piece, side, true);
        return build_compare(unit, predicate, sides[0], sides[1]);
    }
    LLVMValueRef first = input(piece, 0);
    return build_compare(unit, predicate, first, input(piece, 1));
}

static LLVMValueRef build_address(struct piece piece)
{
    unsigned count = input_count(piece.instruction);
    LLVMValueRef *inputs = NEW(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        inputs[i] = scalar_or_vector_input(piece, i);
    return LLVMBuildGEP2(piece.w->builder, LLVMGetGEPSourceElementType(piece.instruction), inputs[0], inputs + 1,
                         count - 1, "");
}

/* A cast between types with different numbers of components moves bits between them. */
static LLVMValueRef build_regrouping(struct piece piece)
{
    struct unit *unit = piece.w->unit;
    LLVMTypeRef source = scalar_type(LLVMTypeOf(operand(piece, 0))),
                target = scalar_type(LLVMTypeOf(piece.instruction));
    int64_t from = (int64_t)LLVMSizeOfTypeInBits(unit->layout, source);
    int64_t to = (int64_t)LLVMSizeOfTypeInBits(unit->layout, target), first = piece.component * to;
    LLVMTypeRef from_bits = lanes_of(piece.w, LLVMIntTypeInContext(unit->context, (unsigned)from));
    LLVMTypeRef to_bits = lanes_of(piece.w, LLVMIntTypeInContext(unit->context, (unsigned)to));
    LLVMValueRef result = NULL;
    for (int64_t at = first / from * from; at < first + to; at += from) {
        LLVMValueRef bits = LLVMBuildFreeze(unit->builder, input_component(piece, 0, (unsigned)(at / from)), "");
        bits = LLVMBuildBitCast(unit->builder, bits, from_bits, "");
        bits = build_with_constant(unit, LLVMLShr, bits, at < first ? first - at : 0);
        bits = LLVMBuildIntCast2(unit->builder, bits, to_bits, false, "");
        bits = build_with_constant(unit, LLVMShl, bits, at > first ? at - first : 0);
        result = result ? build_binary(unit, LLVMOr, result, bits) : bits;
    }
    return LLVMBuildBitCast(unit->builder, result, result_type(piece), "");
}

static LLVMValueRef build_conversion(struct piece piece)
{
    LLVMOpcode opcode = opcode_of(piece.instruction);
    if (component_count(LLVMTypeOf(operand(piece, 0))) != component_count(LLVMTypeOf(piece.instruction)))
        return build_regrouping(piece);
    if (opcode == LLVMUIToFP && LLVMGetNNeg(piece.instruction))
        opcode = LLVMSIToFP;
    return LLVMBuildCast(piece.w->builder, opcode, input(piece, 0), result_type(piece), "");
}

/* Chooses `chosen` in the lanes where the index operand equals `component`. */
static LLVMValueRef build_where_indexed(struct piece piece, unsigned index, unsigned component, LLVMValueRef chosen,
                                        LLVMValueRef other)
{
    int64_t constant = 0;
    if (constant_of(operand(piece, index), &constant))
        return constant == component ? chosen : other;
    LLVMValueRef indices = input_component(piece, index, 0);
    LLVMValueRef here = build_compare(piece.w->unit, LLVMIntEQ, indices, integer(LLVMTypeOf(indices), component));
    return build_select(piece.w->unit, here, chosen, other);
}

/* Instructions that only pick components. */
static LLVMValueRef build_pick(struct piece piece)
{
    unsigned count = component_count(LLVMTypeOf(operand(piece, 0)));
    LLVMValueRef result = LLVMConstNull(result_type(piece));
    switch (opcode_of(piece.instruction)) {
    case LLVMExtractElement:
        for (unsigned component = 0; component < count; component++)
            result = build_where_indexed(piece, 1, component, input_component(piece, 0, component), result);
        return result;
    case LLVMInsertElement: {
        LLVMValueRef old = input(piece, 0);
        return build_where_indexed(piece, 2, piece.component, input(piece, 1), old);
    }
    case LLVMShuffleVector: {
        int pick = LLVMGetMaskValue(piece.instruction, piece.component);
        return pick < 0 ? result : input_component(piece, (unsigned)pick / count, (unsigned)pick % count);
    }
    case LLVMExtractValue:
        return input_component(piece, 0, first_component_of_field(piece.instruction) + piece.component);
    case LLVMInsertValue: {
        unsigned within = piece.component - first_component_of_field(piece.instruction);
        return within < component_count(LLVMTypeOf(operand(piece, 1))) ? input_component(piece, 1, within)
                                                                       : input(piece, 0);
    }
    default:
        unit_fail(piece.w->unit, "an instruction is not supported");
        return result;
    }
}

static LLVMValueRef build_elementwise_call(struct piece piece)
{
    struct unit *unit = piece.w->unit;
    if (primitive_of(piece.instruction) == PRIMITIVE_RSQRT_ESTIMATE)
        return build_rsqrt_estimate(unit, input(piece, 0));
    unsigned id = LLVMGetIntrinsicID(callee_of(piece.instruction)), count = input_count(piece.instruction);
    LLVMValueRef *inputs = NEW(LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        inputs[i] = ir_intrinsic_operand_is_scalar(id, i) ? scalar_or_vector_input(piece, i) : input(piece, i);
    return ir_build_intrinsic(unit->builder, id, result_type(piece), inputs, count);
}

static LLVMValueRef build_piece(struct piece piece)
{
    LLVMBuilderRef builder = piece.w->builder;
    LLVMValueRef instruction = piece.instruction;
    LLVMOpcode opcode = opcode_of(instruction);
    if (is_division(instruction))
        return build_division(piece);
    if (LLVMIsACastInst(instruction))
        return build_conversion(piece);
    if (opcode == LLVMFNeg)
        return LLVMBuildFNeg(builder, input(piece, 0), "");
    if (opcode == LLVMFreeze)
        return LLVMBuildFreeze(builder, input(piece, 0), "");
    if (opcode == LLVMGetElementPtr)
        return build_address(piece);
    if (opcode == LLVMCall)
        return build_elementwise_call(piece);
    if (!LLVMIsABinaryOperator(instruction) && !LLVMIsACmpInst(instruction) && opcode != LLVMSelect)
        return build_pick(piece);
    if (opcode == LLVMICmp)
        return build_comparison(piece);
    LLVMValueRef first = input(piece, 0), second = input(piece, 1);
    if (opcode == LLVMFCmp)
        return LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(instruction), first, second, "");
    if (opcode == LLVMSelect)
        return LLVMBuildSelect(builder, first, second, input(piece, 2), "");
    return LLVMBuildBinOp(builder, opcode, first, second, "");
}

static void widen_pieces(struct widener *w, LLVMValueRef instruction)
{
    unsigned components = component_count(LLVMTypeOf(instruction));
    LLVMValueRef *pieces = define_pieces(w, instruction);
    for (unsigned i = 0; i < piece_count(w, instruction); i++)
        pieces[i] = build_piece((struct piece){w, instruction, i / components, i % components});
}

static bool is_elementwise_call(const struct widener *w, LLVMValueRef call)
{
    unsigned id = LLVMGetIntrinsicID(callee_of(call));
    if (!id || !ir_intrinsic_is_elementwise(id) || LLVMGetTypeKind(LLVMTypeOf(call)) == LLVMStructTypeKind)
        return primitive_of(call) == PRIMITIVE_RSQRT_ESTIMATE;
    for (unsigned i = 0; i < input_count(call); i++)
        if (ir_intrinsic_operand_is_scalar(id, i) && !is_flat(shape_of(&w->shapes, LLVMGetOperand(call, i))))
            return false;
    return true;
}

/* Handles the calls that need more than their shape tells. */
static bool widen_special_call(struct widener *w, LLVMValueRef call)
{
    LLVMValueRef callee = callee_of(call);
    if (!callee) {
        unit_fail(w->unit, "calls through pointers and inline assembly are not supported");
        widen_lane_by_lane(w, call);
    } else if (primitive_of(call) == PRIMITIVE_BALLOT) {
        widen_ballot(w, call);
    } else if (primitive_of(call) == PRIMITIVE_SHUFFLE) {
        widen_shuffle(w, call);
    } else if (!LLVMIsDeclaration(callee) && !is_cold_function(callee)) {
        widen_call(w, call);
    } else if (is_intrinsic(call, "llvm.prefetch") || primitive_of(call) == PRIMITIVE_SUB_GROUP_BARRIER) {
        /* A hint, and what lock-step gives anyway. */
    } else if (shape_of(&w->shapes, call)->form != FORM_AFFINE && !is_elementwise_call(w, call)) {
        widen_lane_by_lane(w, call);
    } else {
        return false;
    }
    return true;
}

void widen_instruction(struct widener *w, LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    LLVMSetCurrentDebugLocation2(w->builder, LLVMInstructionGetDebugLoc(instruction));
    if (opcode == LLVMCall && widen_special_call(w, instruction))
        return;
    if (opcode == LLVMFence)
        build_copy(w->unit, instruction, NULL);
    else if (shape_of(&w->shapes, instruction)->form == FORM_AFFINE)
        widen_affine(w, instruction);
    else if (is_plain_access(instruction))
        widen_access(w, instruction);
    else if (opcode == LLVMAtomicRMW)
        widen_atomic_update(w, instruction);
    else if (address_of(instruction))
        widen_lane_by_lane(w, instruction);
    else
        widen_pieces(w, instruction);
}
