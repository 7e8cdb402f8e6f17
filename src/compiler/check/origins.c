/* Gives each pointer companions that say which buffer or array it was derived from. Pointers themselves stay as they
 * are, since the host may see them. Where one comes from memory or from a function that was not inlined, the host is
 * asked, which accesses.c told of it on the way there. */
#include "compiler/check/parts.h"
#include "compiler/front/passes.h"
#include "compiler/lower/lower.h"

enum { MOST_INTEGER_STEPS = 16 };

static struct origin *new_origin(LLVMValueRef start, LLVMValueRef size, LLVMValueRef object)
{
    struct origin *origin = NEW(struct origin, 1);
    *origin = (struct origin){.fields = {start, size, object}};
    return origin;
}

static struct origin *nameless_origin(const struct unit *unit, bool is_trusted)
{
    struct origin *origin =
        new_origin(integer(unit->i64, 0), integer(unit->i64, is_trusted ? -1 : 0), integer(unit->i64, OBJECT_UNKNOWN));
    origin->is_trusted = is_trusted;
    return origin;
}

void add_first_objects(struct checker *checker)
{
    const struct kernel_info *info = checker->unit->info;
    add_object(checker, "any buffer or array");
    for (uint32_t i = 0; i < info->argument_count; i++) {
        const struct argument_info *argument = &info->arguments[i];
        const char *kind = argument->kind == ARGUMENT_LOCAL      ? "local memory"
                           : argument->kind == ARGUMENT_CONSTANT ? "constant buffer"
                                                                 : "buffer";
        if (argument->name && *argument->name)
            add_object(checker, "the %s '%s'", kind, argument->name);
        else
            add_object(checker, "the %s of argument %u", kind, i);
    }
}

static struct origin *argument_origin(struct tracer *tracer, LLVMValueRef parameter)
{
    struct unit *unit = tracer->checker->unit;
    uint32_t index = 0;
    while (LLVMGetParam(unit->kernel, index) != parameter)
        index++;
    enum argument_kind kind = unit->info->arguments[index].kind;
    if (kind != ARGUMENT_GLOBAL && kind != ARGUMENT_CONSTANT && kind != ARGUMENT_LOCAL)
        return nameless_origin(unit, true);
    LLVMValueRef table = build_context_load(unit, unit->pointer, offsetof(struct check_context, arguments));
    struct origin *origin = new_origin(NULL, NULL, integer(unit->i64, (int64_t)object_of_argument(index)));
    for (size_t field = ORIGIN_START; field <= ORIGIN_SIZE; field++) {
        size_t offset = index * sizeof(struct check_origin) + field * sizeof(uint64_t);
        origin->fields[field] =
            LLVMBuildLoad2(unit->builder, unit->i64, build_constant_offset(unit, table, (int64_t)offset), "");
    }
    if (kind == ARGUMENT_LOCAL)
        origin->fields[ORIGIN_START] = build_address_number(unit, parameter);
    return origin;
}

/* False for what is neither a private variable nor a global of LLVM's. */
static bool size_of_variable(const struct unit *unit, LLVMValueRef value, uint64_t *size)
{
    int64_t count = 0;
    if (LLVMIsAGlobalVariable(value))
        *size = size_of(unit, LLVMGlobalGetValueType(value));
    else if (opcode_of(value) == LLVMAlloca && constant_of(LLVMGetOperand(value, 0), &count))
        *size = size_of(unit, LLVMGetAllocatedType(value)) * (uint64_t)count;
    else
        return false;
    return true;
}

static const char *noun_for(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMArrayTypeKind ? "array" : "variable";
}

/* Private variables have no names in the IR. */
static LLVMValueRef name_private_variable(struct checker *checker, LLVMValueRef variable)
{
    const char *noun = noun_for(LLVMGetAllocatedType(variable));
    FOR_USES (use, variable) {
        LLVMValueRef user = LLVMGetUser(use);
        if (is_intrinsic(user, "llvm.lifetime.start") && LLVMGetDebugLocLine(user))
            return add_object(checker, "the private %s of line %u", noun, LLVMGetDebugLocLine(user));
    }
    return add_object(checker, "a private %s", noun);
}

/* Clang calls a function's variable FUNCTION.NAME, and a suffix may follow that or a plain NAME. */
static LLVMValueRef name_global(struct checker *checker, LLVMValueRef global)
{
    const char *name = symbol_of(global), *rest = strchr(name, '.');
    const char *space = space_of(global) == SPACE_LOCAL ? "local" : "constant";
    const char *noun = noun_for(LLVMGlobalGetValueType(global));
    if (LLVMGetLinkage(global) == LLVMPrivateLinkage || !*name)
        return add_object(checker, "a %s %s", space, noun);
    if (rest && !starts_with(rest, ".internal") && !strchr("0123456789", rest[1]))
        name = rest + 1;
    return add_object(checker, "the %s %s '%.*s'", space, noun, (int)strcspn(name, "."), name);
}

static struct origin *recalled_origin(struct unit *unit, LLVMValueRef pointer)
{
    LLVMValueRef answer = CALL_HOOK(unit, recall, build_address_number(unit, pointer));
    struct origin *origin = NEW(struct origin, 1);
    for (unsigned i = 0; i < ORIGIN_FIELDS; i++)
        origin->fields[i] = LLVMBuildExtractValue(unit->builder, answer, i, "");
    return origin;
}

static struct origin *chosen_origin(struct unit *unit, LLVMValueRef condition, const struct origin *yes,
                                    const struct origin *no)
{
    struct origin *origin = NEW(struct origin, 1);
    for (unsigned i = 0; i < ORIGIN_FIELDS; i++)
        origin->fields[i] = build_select(unit, condition, yes->fields[i], no->fields[i]);
    origin->is_trusted = yes->is_trusted && no->is_trusted;
    return origin;
}

/* A row that is itself out of place counts as a fault against the whole. */
static const struct origin *subscript_origin(struct tracer *tracer, LLVMValueRef subscript)
{
    struct unit *unit = tracer->checker->unit;
    const struct origin *whole = origin_of(tracer, LLVMGetOperand(subscript, 0));
    position_before(unit, subscript);
    LLVMValueRef start = build_address_number(unit, LLVMGetOperand(subscript, 0));
    LLVMValueRef size = integer(unit->i64, (int64_t)size_of(unit, LLVMGetGEPSourceElementType(subscript)));
    start = LLVMBuildFreeze(unit->builder, start, "");
    const struct origin *part =
        new_origin(start, size, build_with_constant(unit, LLVMOr, whole->fields[ORIGIN_OBJECT], OBJECT_PART));
    return chosen_origin(unit, build_is_inside(unit, whole, start, size), part, whole);
}

/* Adds the pointers that were made integers and then moved or aligned to give `value`. */
static void find_converted_pointers(LLVMValueRef value, unsigned *budget, struct list *pointers)
{
    LLVMOpcode opcode = opcode_of(value);
    if (opcode == LLVMPtrToInt)
        list_add_once(pointers, LLVMGetOperand(value, 0));
    if (opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMAnd && opcode != LLVMOr)
        return;
    for (unsigned i = 0; i < 2 && *budget; i++) {
        --*budget;
        unsigned before = pointers->count;
        find_converted_pointers(LLVMGetOperand(value, i), budget, pointers);
        /* What is subtracted may turn any other address into an offset. */
        if (opcode == LLVMSub && i == 1 && pointers->count > before)
            *budget = 0;
    }
}

static const struct origin *instruction_origin(struct tracer *tracer, LLVMValueRef pointer)
{
    struct unit *unit = tracer->checker->unit;
    LLVMOpcode opcode = opcode_of(pointer);
    if (opcode == LLVMGetElementPtr)
        return subscript_origin(tracer, pointer);
    if (opcode == LLVMSelect) {
        const struct origin *yes = origin_of(tracer, LLVMGetOperand(pointer, 1));
        const struct origin *no = origin_of(tracer, LLVMGetOperand(pointer, 2));
        position_before(unit, pointer);
        return chosen_origin(unit, LLVMGetOperand(pointer, 0), yes, no);
    }
    if (opcode == LLVMPHI) {
        struct origin *origin = NEW(struct origin, 1);
        position_before(unit, pointer);
        for (unsigned i = 0; i < ORIGIN_FIELDS; i++)
            origin->fields[i] = LLVMBuildPhi(unit->builder, unit->i64, "");
        list_add(&tracer->open_phis, pointer);
        return origin;
    }
    if (opcode == LLVMIntToPtr) {
        struct list sources = {0};
        unsigned budget = MOST_INTEGER_STEPS;
        find_converted_pointers(LLVMGetOperand(pointer, 0), &budget, &sources);
        if (sources.count == 1 && budget)
            return origin_of(tracer, sources.items[0]);
    }
    /* Such as an image's texels. What a by-value argument holds is read from a private copy. */
    if (opcode == LLVMLoad && origin_of(tracer, address_of(pointer))->is_trusted)
        return nameless_origin(unit, true);
    position_after(unit, pointer);
    return recalled_origin(unit, pointer);
}

static const struct origin *make_origin(struct tracer *tracer, LLVMValueRef pointer)
{
    struct checker *checker = tracer->checker;
    struct unit *unit = checker->unit;
    uint64_t size = 0;
    position_before(unit, tracer->prologue_end);
    if (size_of_variable(unit, pointer, &size))
        return new_origin(build_address_number(unit, pointer), integer(unit->i64, (int64_t)size),
                          (LLVMIsAGlobalVariable(pointer) ? name_global : name_private_variable)(checker, pointer));
    if (LLVMIsAArgument(pointer))
        return tracer->function == unit->kernel ? argument_origin(tracer, pointer) : recalled_origin(unit, pointer);
    if (primitive_of(pointer) == PRIMITIVE_PROGRAM_VARIABLES)
        return new_origin(build_address_number(unit, build_primitive(unit, PRIMITIVE_PROGRAM_VARIABLES, 0)),
                          build_context_load(unit, unit->i64, offsetof(struct check_context, variable_bytes)),
                          add_object(checker, "the program's variables"));
    if (primitive_of(pointer) || !LLVMIsAInstruction(pointer))
        return nameless_origin(unit, primitive_of(pointer));
    return instruction_origin(tracer, pointer);
}

static bool keeps_origin(const struct unit *unit, LLVMValueRef pointer)
{
    LLVMOpcode opcode = opcode_of(pointer);
    return opcode == LLVMAddrSpaceCast || opcode == LLVMBitCast || opcode == LLVMFreeze ||
           is_intrinsic(pointer, "llvm.ptrmask") ||
           (opcode == LLVMGetElementPtr && !has_tag(unit, pointer, TAG_SUBSCRIPT));
}

const struct origin *origin_of(struct tracer *tracer, LLVMValueRef pointer)
{
    while (keeps_origin(tracer->checker->unit, pointer))
        pointer = LLVMGetOperand(pointer, 0);
    if (!map_get(&tracer->origins, pointer))
        map_set(&tracer->origins, pointer, (void *)make_origin(tracer, pointer));
    return map_get(&tracer->origins, pointer);
}

/* Private variables come first, so that they stay in the entry block when that is split. */
struct tracer begin_tracing(struct checker *checker, LLVMValueRef function)
{
    struct unit *unit = checker->unit;
    struct tracer tracer = {.checker = checker, .function = function};
    FOR_INSTRUCTIONS (instruction, LLVMGetEntryBasicBlock(function)) {
        if (opcode_of(instruction) != LLVMAlloca && !tracer.prologue_end) {
            tracer.prologue_end = instruction;
            position_before(unit, instruction);
        } else if (opcode_of(instruction) == LLVMAlloca && tracer.prologue_end) {
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilder(unit->builder, instruction);
        }
    }
    /* An instruction of its own, before which no check is put. */
    tracer.prologue_end = build_primitive(unit, PRIMITIVE_PRINTF_BUFFER, 0);
    return tracer;
}

void end_tracing(struct tracer *tracer)
{
    FOR_LIST (LLVMValueRef, phi, tracer->open_phis)
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
            LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
            struct origin incoming = *origin_of(tracer, LLVMGetIncomingValue(phi, i));
            for (unsigned field = 0; field < ORIGIN_FIELDS; field++)
                LLVMAddIncoming(origin_of(tracer, phi)->fields[field], &incoming.fields[field], &from, 1);
        }
}

bool is_always_inside(const struct unit *unit, LLVMValueRef pointer, LLVMValueRef bytes)
{
    uint64_t offset = 0, size = 0;
    int64_t count = 0;
    for (; opcode_of(pointer) != LLVMCall && keeps_origin(unit, pointer); pointer = LLVMGetOperand(pointer, 0)) {
        struct ir_offset step = {0};
        if (opcode_of(pointer) == LLVMGetElementPtr && (!ir_describe_offset(pointer, &step) || step.count))
            return false;
        offset += (uint64_t)step.constant;
    }
    return size_of_variable(unit, pointer, &size) && constant_of(bytes, &count) && offset <= size &&
           (uint64_t)count <= size - offset;
}

LLVMValueRef build_is_inside(struct unit *unit, const struct origin *origin, LLVMValueRef address, LLVMValueRef bytes)
{
    LLVMValueRef last = build_with_constant(unit, LLVMAdd, bytes, -1);
    LLVMValueRef limit = call_intrinsic(unit, "llvm.usub.sat", unit->i64, origin->fields[ORIGIN_SIZE], last, NULL);
    return build_compare(unit, LLVMIntULT, build_binary(unit, LLVMSub, address, origin->fields[ORIGIN_START]), limit);
}
