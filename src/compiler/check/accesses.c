/* Puts a test of its bounds around each access, and tells the host of local accesses and of all that orders them. */
#include "compiler/check/parts.h"
#include "compiler/front/passes.h"
#include "compiler/lower/lower.h"

#define DIGEST_FACTOR 0x100000001b3

/* The bytes that an instruction reaches through one of its operands. */
struct reach {
    unsigned operand;
    enum check_mode mode;
    LLVMValueRef bytes, site;
    const struct origin *origin;
    bool may_stray, may_be_local, has_digest;
};

struct access {
    LLVMValueRef instruction;
    struct reach reaches[2];
    unsigned count;
};

struct survey {
    bool has_local_memory, has_fences;
};

static bool is_atomic(LLVMValueRef instruction)
{
    return address_of(instruction) &&
           (opcode_of(instruction) == LLVMAtomicCmpXchg || LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic);
}

/* Returns how many there are. */
static unsigned find_reaches(struct unit *unit, LLVMValueRef instruction, struct reach reaches[2])
{
    LLVMOpcode opcode = opcode_of(instruction);
    if (address_of(instruction)) {
        LLVMTypeRef type =
            opcode == LLVMAtomicCmpXchg ? LLVMTypeOf(LLVMGetOperand(instruction, 1)) : accessed_type(instruction);
        enum check_mode plain = opcode == LLVMLoad ? MODE_READ : MODE_WRITE;
        enum check_mode atomic = opcode == LLVMLoad ? MODE_ATOMIC_READ : MODE_ATOMIC_WRITE;
        reaches[0] = (struct reach){.operand = opcode == LLVMStore,
                                    .mode = is_atomic(instruction) ? atomic : plain,
                                    .bytes = integer(unit->i64, (int64_t)LLVMStoreSizeOfType(unit->layout, type))};
        reaches[0].has_digest = reaches[0].mode == MODE_WRITE && !is_aggregate(type);
        return 1;
    }
    bool copies = is_intrinsic(instruction, "llvm.memcpy") || is_intrinsic(instruction, "llvm.memmove");
    if (!copies && !is_intrinsic(instruction, "llvm.memset"))
        return 0;
    position_before(unit, instruction);
    LLVMValueRef bytes = LLVMBuildZExt(unit->builder, LLVMGetOperand(instruction, 2), unit->i64, "");
    /* A size that is read from memory will be replaced by the result of that read's check. */
    bytes = LLVMIsConstant(bytes) ? bytes : LLVMBuildFreeze(unit->builder, bytes, "");
    reaches[0] = (struct reach){.operand = 0, .mode = MODE_WRITE, .bytes = bytes};
    reaches[1] = (struct reach){.operand = 1, .mode = MODE_READ, .bytes = bytes};
    return 1 + copies;
}

/* NULL if the instruction needs no check. */
static struct access *plan_access(struct tracer *tracer, struct survey survey, LLVMValueRef instruction)
{
    struct unit *unit = tracer->checker->unit;
    struct reach reaches[2];
    struct access *access = NULL;
    unsigned count = find_reaches(unit, instruction, reaches);
    for (struct reach *reach = reaches; reach < reaches + count; reach++) {
        LLVMValueRef pointer = LLVMGetOperand(instruction, reach->operand);
        reach->may_stray = !is_always_inside(unit, pointer, reach->bytes);
        reach->may_be_local =
            survey.has_local_memory && (space_of(pointer) == SPACE_LOCAL || space_of(pointer) == SPACE_GENERIC);
        LLVMValueRef objects[IR_MAX_OBJECTS];
        if (reach->may_be_local && ir_underlying_objects(pointer, objects) == 1)
            reach->may_be_local = space_of(objects[0]) == SPACE_LOCAL || space_of(objects[0]) == SPACE_GENERIC;
        if (!reach->may_stray && !reach->may_be_local)
            continue;
        reach->origin = origin_of(tracer, pointer);
        if (reach->origin->is_trusted)
            continue;
        reach->site = add_site(tracer->checker, instruction,
                               &(struct check_site){.mode = (uint8_t)reach->mode,
                                                    .is_copy = has_tag(unit, instruction, TAG_COPY),
                                                    .has_digest = reach->has_digest});
        access = access ? access : NEW(struct access, 1);
        access->instruction = instruction;
        access->reaches[access->count++] = *reach;
    }
    return access;
}

static void remember_origin(struct tracer *tracer, LLVMValueRef user, LLVMValueRef pointer)
{
    struct unit *unit = tracer->checker->unit;
    if (!is_pointer(LLVMTypeOf(pointer)) || LLVMIsNull(pointer) || LLVMIsUndef(pointer))
        return;
    const LLVMValueRef *fields = origin_of(tracer, pointer)->fields;
    position_before(unit, user);
    CALL_HOOK(unit, remember, build_address_number(unit, pointer), fields[ORIGIN_START], fields[ORIGIN_SIZE],
              fields[ORIGIN_OBJECT]);
}

/* These are the places where a pointer and its companions part. */
static void remember_escapes(struct tracer *tracer, LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    LLVMValueRef callee = callee_of(instruction);
    if (opcode == LLVMStore)
        remember_origin(tracer, instruction, LLVMGetOperand(instruction, 0));
    else if (opcode == LLVMRet || opcode == LLVMInsertValue ||
             (callee && !LLVMIsDeclaration(callee) && !is_cold_function(callee)))
        for (unsigned i = 0; i < input_count(instruction); i++)
            remember_origin(tracer, instruction, LLVMGetOperand(instruction, i));
}

/* OpenCL 1.x has only relaxed atomics, and makes its locks of exchanges or with fences. */
static bool may_order_accesses(struct survey survey, LLVMValueRef instruction)
{
    return is_atomic(instruction) && (survey.has_fences || is_exchange(instruction) ||
                                      LLVMGetOrdering(instruction) > LLVMAtomicOrderingMonotonic);
}

static void note_ordering(struct unit *unit, struct survey survey, LLVMValueRef instruction)
{
    if (primitive_of(instruction) == PRIMITIVE_SUB_GROUP_BARRIER) {
        position_before(unit, instruction);
        CALL_HOOK(unit, pass_sub_group_barrier, build_linear_id(unit));
    } else if (may_order_accesses(survey, instruction)) {
        position_after(unit, instruction);
        CALL_HOOK(unit, synchronize, build_linear_id(unit));
    }
}

/* Equal values have equal digests. */
static LLVMValueRef build_digest(struct unit *unit, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value), element_type = scalar_type(type);
    LLVMTypeRef bits = LLVMIntTypeInContext(unit->context, (unsigned)LLVMSizeOfTypeInBits(unit->layout, element_type));
    LLVMValueRef digest = integer(unit->i64, 0);
    for (unsigned i = 0; i < (is_vector(type) ? LLVMGetVectorSize(type) : 1); i++) {
        LLVMValueRef element =
            is_vector(type) ? LLVMBuildExtractElement(unit->builder, value, integer(unit->i32, i), "") : value;
        element = LLVMBuildCast(unit->builder, is_pointer(element_type) ? LLVMPtrToInt : LLVMBitCast,
                                LLVMBuildFreeze(unit->builder, element, ""), bits, "");
        digest = build_binary(unit, LLVMAdd, build_with_constant(unit, LLVMMul, digest, DIGEST_FACTOR),
                              build_resize(unit, element, unit->i64));
    }
    return digest;
}

static void build_touch(struct unit *unit, LLVMValueRef instruction, const struct reach *reach)
{
    LLVMValueRef pointer = LLVMGetOperand(instruction, reach->operand);
    LLVMValueRef arena = build_address_number(unit, build_primitive(unit, PRIMITIVE_ARENA, 0));
    LLVMValueRef offset = build_binary(unit, LLVMSub, build_address_number(unit, pointer), arena);
    LLVMValueRef begin = build_primitive(unit, PRIMITIVE_LOCAL_BEGIN, 0);
    LLVMValueRef size = build_binary(unit, LLVMSub, build_primitive(unit, PRIMITIVE_LOCAL_END, 0), begin);
    LLVMValueRef is_local = build_compare(unit, LLVMIntULT, build_binary(unit, LLVMSub, offset, begin), size);
    struct choice choice = begin_choice(unit, is_local, true);
    offset = build_binary(unit, LLVMSub, offset, build_with_constant(unit, LLVMAnd, begin, -KERNEL_ALIGNMENT));
    CALL_HOOK(unit, touch, build_linear_id(unit), reach->site, offset, reach->bytes,
              reach->has_digest ? build_digest(unit, LLVMGetOperand(instruction, 0)) : integer(unit->i64, 0),
              reach->origin->fields[ORIGIN_OBJECT]);
    end_choice(unit, &choice, NULL);
}

/* Goes on in a new block if the access may happen, and else at `refused`. */
static void build_guard(struct unit *unit, LLVMValueRef instruction, const struct reach *reach,
                        LLVMBasicBlockRef refused)
{
    /* An index that was never set must be the same for the test as for the access. */
    LLVMValueRef pointer = LLVMBuildFreeze(unit->builder, LLVMGetOperand(instruction, reach->operand), "");
    LLVMSetOperand(instruction, reach->operand, pointer);
    LLVMValueRef address = build_address_number(unit, pointer);
    LLVMBasicBlockRef ask = new_block(unit, "stray"), allowed = new_block(unit, "allowed");
    LLVMValueRef is_inside = build_is_inside(unit, reach->origin, address, reach->bytes);
    expect_branch(unit, LLVMBuildCondBr(unit->builder, is_inside, allowed, ask), true);
    LLVMPositionBuilderAtEnd(unit->builder, ask);
    const LLVMValueRef *fields = reach->origin->fields;
    LLVMValueRef answer = CALL_HOOK(unit, stray, build_linear_id(unit), reach->site, address, reach->bytes,
                                    fields[ORIGIN_START], fields[ORIGIN_SIZE], fields[ORIGIN_OBJECT]);
    LLVMBuildCondBr(unit->builder, build_compare(unit, LLVMIntNE, answer, integer(unit->i64, 0)), allowed, refused);
    LLVMPositionBuilderAtEnd(unit->builder, allowed);
}

static void check_access(struct unit *unit, const struct access *access)
{
    LLVMValueRef instruction = access->instruction;
    LLVMBasicBlockRef before = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef after = ir_split_block(LLVMGetNextInstruction(instruction)), own = ir_split_block(instruction);
    position_before(unit, instruction);
    LLVMBasicBlockRef refused = new_block(unit, "refused");
    LLVMPositionBuilderAtEnd(unit->builder, refused);
    LLVMBuildBr(unit->builder, after);

    LLVMInstructionEraseFromParent(LLVMGetBasicBlockTerminator(before));
    LLVMPositionBuilderAtEnd(unit->builder, before);
    for (unsigned i = 0; i < access->count; i++)
        if (access->reaches[i].may_stray)
            build_guard(unit, instruction, &access->reaches[i], refused);
    for (unsigned i = access->count; i-- > 0;)
        if (access->reaches[i].may_be_local)
            build_touch(unit, instruction, &access->reaches[i]);
    LLVMBuildBr(unit->builder, own);

    if (!LLVMGetFirstUse(instruction))
        return;
    position_before(unit, LLVMGetFirstInstruction(after));
    LLVMValueRef result = LLVMBuildPhi(unit->builder, LLVMTypeOf(instruction), "");
    LLVMReplaceAllUsesWith(instruction, result);
    LLVMAddIncoming(result, (LLVMValueRef[]){instruction, LLVMConstNull(LLVMTypeOf(instruction))},
                    (LLVMBasicBlockRef[]){own, refused}, 2);
}

static void check_function(struct checker *checker, struct survey survey, LLVMValueRef function)
{
    struct unit *unit = checker->unit;
    struct list all = instructions_of(function), accesses = {0};
    struct tracer tracer = begin_tracing(checker, function);
    FOR_LIST (LLVMValueRef, instruction, all) {
        struct access *access = plan_access(&tracer, survey, instruction);
        if (access)
            list_add(&accesses, access);
        remember_escapes(&tracer, instruction);
        if (survey.has_local_memory)
            note_ordering(unit, survey, instruction);
    }
    end_tracing(&tracer);
    /* `inbounds` would let LLVM take each test for granted. */
    FOR_LIST (LLVMValueRef, instruction, all)
        if (opcode_of(instruction) == LLVMGetElementPtr)
            ir_drop_promises(instruction);
    /* A split moves all that follows it, so going backwards moves each instruction once. */
    for (unsigned i = accesses.count; i-- > 0;)
        check_access(unit, accesses.items[i]);
}

static struct survey survey_functions(const struct unit *unit, struct list functions)
{
    struct survey survey = {.has_local_memory = unit->info->local_bytes};
    for (uint32_t i = 0; i < unit->info->argument_count; i++)
        survey.has_local_memory |= unit->info->arguments[i].kind == ARGUMENT_LOCAL;
    FOR_LIST (LLVMValueRef, function, functions) {
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, instruction, all)
            survey.has_fences |= opcode_of(instruction) == LLVMFence;
    }
    return survey;
}

void check_accesses(struct checker *checker)
{
    struct unit *unit = checker->unit;
    run_passes(unit, NULL, "function(unreachableblockelim,mem2reg)");
    FOR_GLOBALS (global, unit->module) {
        LLVMSetGlobalConstant(global, space_of(global) != SPACE_LOCAL);
        ir_expand_constant_users(global);
    }
    add_first_objects(checker);
    struct list functions = work_item_functions(unit);
    struct survey survey = survey_functions(unit, functions);
    FOR_LIST (LLVMValueRef, function, functions)
        check_function(checker, survey, function);
}

void check_barriers(struct checker *checker)
{
    struct unit *unit = checker->unit;
    struct list barriers = primitive_calls(unit, PRIMITIVE_BARRIER);
    FOR_LIST (LLVMValueRef, barrier, barriers) {
        position_before(unit, barrier);
        CALL_HOOK(unit, arrive, build_linear_id(unit), add_site(checker, barrier, &(struct check_site){0}));
    }
    export_tables(checker);
}
