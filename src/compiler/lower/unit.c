/* Running passes on a unit, and questions about its IR. See unit.h. */
#include "compiler/lower/unit.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t module_flag(const struct unit *unit, const char *name)
{
    LLVMMetadataRef flag = LLVMGetModuleFlag(unit->module, name, strlen(name));
    LLVMValueRef value = NULL;
    int64_t number = 0;
    if (flag)
        LLVMGetMDNodeOperands(LLVMMetadataAsValue(unit->context, flag), &value);
    return value && constant_of(value, &number) ? (uint64_t)number : 0;
}

bool unit_begin(struct unit *unit, LLVMTargetMachineRef machine)
{
    LLVMContextRef context = unit->context = LLVMGetModuleContext(unit->module);
    unit->kernel = LLVMGetNamedFunction(unit->module, unit->info->name);
    if (!machine || !unit->kernel || LLVMCountParams(unit->kernel) != unit->info->argument_count) {
        unit_fail(unit, "the request does not match the program");
        return false;
    }
    unit->i1 = LLVMInt1TypeInContext(context);
    unit->i8 = LLVMInt8TypeInContext(context);
    unit->i32 = LLVMInt32TypeInContext(context);
    unit->i64 = LLVMInt64TypeInContext(context);
    unit->pointer = LLVMPointerTypeInContext(context, SPACE_PRIVATE);
    unit->optimize = !module_flag(unit, OPT_DISABLE_FLAG);
    unit->machine = machine;
    unit->layout = LLVMCreateTargetDataLayout(machine);
    unit->builder = LLVMCreateBuilderInContext(context);
    return true;
}

void unit_emit(struct unit *unit, LLVMCodeGenFileType form, struct bytes *code)
{
    char *message = NULL;
    LLVMMemoryBufferRef buffer = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, form, &message, &buffer)) {
        unit_fail(unit, "%s", message);
        LLVMDisposeMessage(message);
        return;
    }
    bytes_append(code, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
}

bool unit_end(struct unit *unit)
{
    if (unit->machine) {
        LLVMDisposeBuilder(unit->builder);
        LLVMDisposeTargetData(unit->layout);
    }
    scratch_free_all();
    return !unit->failed;
}

struct list instructions_of(LLVMValueRef function)
{
    struct list all = {0};
    FOR_BLOCKS (block, function)
        FOR_INSTRUCTIONS (instruction, block)
            list_add(&all, instruction);
    return all;
}

struct list all_instructions(const struct unit *unit)
{
    struct list all = {0};
    FOR_FUNCTIONS (function, unit)
        FOR_BLOCKS (block, function)
            FOR_INSTRUCTIONS (instruction, block)
                list_add(&all, instruction);
    return all;
}

struct list users_of(LLVMValueRef value)
{
    struct list users = {0};
    struct map seen = {0};
    FOR_USES (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        if (!map_get(&seen, user))
            list_add(&users, user);
        map_set(&seen, user, user);
    }
    return users;
}

void unit_fail(struct unit *unit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bytes_printf(unit->log, "error: kernel '%s': ", unit->info->name);
    bytes_vprintf(unit->log, format, arguments);
    bytes_printf(unit->log, "\n");
    va_end(arguments);
    unit->failed = true;
}

void run_passes(struct unit *unit, LLVMValueRef function, const char *passes)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = function ? LLVMRunPassesOnFunction(function, passes, unit->machine, options)
                                  : LLVMRunPasses(unit->module, passes, unit->machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        unit_fail(unit, "%s", message);
        LLVMDisposeErrorMessage(message);
    }
}

bool finish_step(struct unit *unit, const char *step)
{
    const char *print = getenv("WEFT_PRINT_IR"), *verify = getenv("WEFT_VERIFY");
    if (print && (strstr(print, step) || strcmp(print, "all") == 0)) {
        char *text = LLVMPrintModuleToString(unit->module);
        bytes_printf(unit->log, "; '%s' after the step '%s'\n%s\n", unit->info->name, step, text);
        LLVMDisposeMessage(text);
    }
    if (verify && strcmp(verify, "1") == 0 && !unit->failed) {
        char *message = NULL;
        if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &message))
            unit_fail(unit, "invalid IR after the step '%s': %s", step, message);
        LLVMDisposeMessage(message);
    }
    return !unit->failed;
}

LLVMOpcode opcode_of(LLVMValueRef value)
{
    return LLVMGetInstructionOpcode(value);
}

LLVMValueRef function_of(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

LLVMValueRef callee_of(LLVMValueRef value)
{
    return opcode_of(value) == LLVMCall ? LLVMIsAFunction(LLVMGetCalledValue(value)) : NULL;
}

bool is_intrinsic(LLVMValueRef value, const char *name)
{
    LLVMValueRef callee = callee_of(value);
    if (!callee)
        return false;
    size_t size = 0, length = strlen(name);
    const char *called = LLVMGetValueName2(callee, &size);
    return size >= length && memcmp(called, name, length) == 0 && (size == length || called[length] == '.');
}

unsigned input_count(LLVMValueRef instruction)
{
    return opcode_of(instruction) == LLVMCall ? LLVMGetNumArgOperands(instruction)
                                              : (unsigned)LLVMGetNumOperands(instruction);
}

bool constant_of(LLVMValueRef value, int64_t *constant)
{
    if (!LLVMIsAConstantInt(value) || integer_bits(LLVMTypeOf(value)) > 64)
        return false;
    *constant = LLVMConstIntGetSExtValue(value);
    return true;
}

LLVMValueRef address_of(LLVMValueRef instruction)
{
    switch (opcode_of(instruction)) {
    case LLVMLoad:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        return LLVMGetOperand(instruction, 0);
    case LLVMStore:
        return LLVMGetOperand(instruction, 1);
    default:
        return NULL;
    }
}

void set_address(LLVMValueRef access, LLVMValueRef address)
{
    LLVMSetOperand(access, opcode_of(access) == LLVMStore, address);
}

LLVMTypeRef accessed_type(LLVMValueRef access)
{
    return LLVMTypeOf(opcode_of(access) == LLVMStore ? LLVMGetOperand(access, 0) : access);
}

bool is_plain_access(LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    return (opcode == LLVMLoad || opcode == LLVMStore) && !LLVMGetVolatile(instruction) &&
           LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
}

bool is_exchange(LLVMValueRef instruction)
{
    LLVMOpcode opcode = opcode_of(instruction);
    return opcode == LLVMAtomicCmpXchg ||
           (opcode == LLVMAtomicRMW && LLVMGetAtomicRMWBinOp(instruction) == LLVMAtomicRMWBinOpXchg);
}

bool is_division(LLVMValueRef value)
{
    LLVMOpcode opcode = opcode_of(value);
    return opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem;
}

bool is_vector(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

bool is_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

bool is_aggregate(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind || LLVMGetTypeKind(type) == LLVMArrayTypeKind;
}

LLVMTypeRef scalar_type(LLVMTypeRef type)
{
    return is_vector(type) ? LLVMGetElementType(type) : type;
}

unsigned integer_bits(LLVMTypeRef type)
{
    type = scalar_type(type);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 0;
}

uint64_t size_of(const struct unit *unit, LLVMTypeRef type)
{
    return LLVMABISizeOfType(unit->layout, type);
}

unsigned space_of(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(scalar_type(LLVMTypeOf(pointer)));
}

static unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

bool has_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index, attribute_kind(name)) != NULL;
}

void add_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name, uint64_t value)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    LLVMAttributeRef attribute = LLVMCreateEnumAttribute(context, attribute_kind(name), value);
    (LLVMIsAFunction(function) ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(function, index, attribute);
}

void remove_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name)
{
    unsigned kind = attribute_kind(name);
    if (!LLVMIsAFunction(function))
        LLVMRemoveCallSiteEnumAttribute(function, index, kind);
    else if (kind)
        LLVMRemoveEnumAttributeAtIndex(function, index, kind);
    else
        LLVMRemoveStringAttributeAtIndex(function, index, name, (unsigned)strlen(name));
}

static unsigned tag_kind(const struct unit *unit, const char *tag)
{
    return LLVMGetMDKindIDInContext(unit->context, tag, (unsigned)strlen(tag));
}

void set_metadata(const struct unit *unit, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items,
                  unsigned count)
{
    LLVMSetMetadata(instruction, tag_kind(unit, kind),
                    LLVMMetadataAsValue(unit->context, LLVMMDNodeInContext2(unit->context, items, count)));
}

void add_tag(const struct unit *unit, LLVMValueRef instruction, const char *tag)
{
    if (LLVMIsAInstruction(instruction))
        set_metadata(unit, instruction, tag, NULL, 0);
}

bool has_tag(const struct unit *unit, LLVMValueRef value, const char *tag)
{
    return LLVMIsAInstruction(value) && LLVMHasMetadata(value) && LLVMGetMetadata(value, tag_kind(unit, tag));
}
