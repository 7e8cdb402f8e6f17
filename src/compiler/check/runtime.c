/* How a checked kernel calls the host, and the tables that it leaves for it. See parts.h. */
#include "compiler/check/parts.h"
#include "compiler/guard.h"

#include <stdio.h>

enum { MOST_HOOK_PARAMETERS = 8 };

static LLVMValueRef load_field(struct unit *unit, LLVMTypeRef type, LLVMValueRef base, size_t offset)
{
    return LLVMBuildLoad2(unit->builder, type, build_constant_offset(unit, base, (int64_t)offset), "");
}

LLVMValueRef build_context_load(struct unit *unit, LLVMTypeRef type, size_t offset)
{
    return load_field(unit, type, build_primitive(unit, PRIMITIVE_PRINTF_BUFFER, 0), offset);
}

/* The vectoriser takes no call through a pointer, but it calls a cold function for each lane. */
static LLVMValueRef define_hook(struct unit *unit, const char *name, size_t offset, unsigned count)
{
    LLVMTypeRef parameters[MOST_HOOK_PARAMETERS] = {LLVMPointerTypeInContext(unit->context, SPACE_GLOBAL)};
    for (unsigned i = 1; i < MOST_HOOK_PARAMETERS; i++)
        parameters[i] = unit->i64;
    bool recalls = offset == offsetof(struct check_context, recall);
    LLVMTypeRef origin = LLVMStructTypeInContext(unit->context, parameters + 1, ORIGIN_FIELDS, false);
    LLVMTypeRef result =
        offset == offsetof(struct check_context, stray) ? unit->i64 : LLVMVoidTypeInContext(unit->context);
    LLVMValueRef function =
        LLVMAddFunction(unit->module, name, LLVMFunctionType(recalls ? origin : result, parameters, count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    add_attribute(function, LLVMAttributeFunctionIndex, "cold", 0);
    add_attribute(function, LLVMAttributeFunctionIndex, "noinline", 0);
    add_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);

    LLVMBuilderRef callers_builder = unit->builder, builder = LLVMCreateBuilderInContext(unit->context);
    unit->builder = builder;
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(unit->context, function, ""));
    LLVMValueRef inputs[MOST_HOOK_PARAMETERS];
    LLVMGetParams(function, inputs);
    LLVMValueRef call =
        LLVMBuildCall2(builder, LLVMFunctionType(recalls ? unit->pointer : result, parameters, count, false),
                       load_field(unit, unit->pointer, inputs[0], offset), inputs, count, "");
    LLVMSetTailCall(call, true);
    if (recalls)
        LLVMBuildRet(builder, load_field(unit, origin, call, 0));
    else if (result == unit->i64)
        LLVMBuildRet(builder, call);
    else
        LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
    unit->builder = callers_builder;
    return function;
}

LLVMValueRef build_hook_call(struct unit *unit, size_t offset, const LLVMValueRef *inputs, unsigned count)
{
    char name[32];
    (void)snprintf(name, sizeof name, "weft.check.%zu", offset);
    LLVMValueRef function = LLVMGetNamedFunction(unit->module, name);
    LLVMValueRef arguments[MOST_HOOK_PARAMETERS] = {build_primitive(unit, PRIMITIVE_PRINTF_BUFFER, 0)};
    for (unsigned i = 0; i < count; i++)
        arguments[1 + i] = inputs[i];
    return build_function_call(unit, function ? function : define_hook(unit, name, offset, 1 + count), arguments);
}

LLVMValueRef build_linear_id(struct unit *unit)
{
    if (!unit->variant->whole_rows)
        return build_primitive(unit, PRIMITIVE_ITEM, 0);
    LLVMValueRef id = build_primitive(unit, PRIMITIVE_LOCAL_ID, 2);
    for (unsigned i = 2; i-- > 0;) {
        id = build_binary(unit, LLVMMul, id, build_primitive(unit, PRIMITIVE_LOCAL_SIZE, i));
        id = build_binary(unit, LLVMAdd, id, build_primitive(unit, PRIMITIVE_LOCAL_ID, i));
    }
    return id;
}

LLVMValueRef build_address_number(struct unit *unit, LLVMValueRef pointer)
{
    return LLVMBuildPtrToInt(unit->builder, pointer, unit->i64, "");
}

/* LLVM keeps one constant for equal texts. */
static LLVMValueRef add_string(struct checker *checker, struct span text)
{
    LLVMValueRef value = LLVMConstStringInContext2(checker->unit->context, text.data, text.size, false);
    if (!map_get(&checker->strings, value))
        map_set(&checker->strings, value, new_global(checker->unit, value, true));
    return map_get(&checker->strings, value);
}

LLVMValueRef add_site(struct checker *checker, LLVMValueRef instruction, const struct check_site *site)
{
    struct unit *unit = checker->unit;
    unsigned length = 0;
    const char *name = LLVMGetDebugLocFilename(instruction, &length);
    struct span file = {name, length};
    LLVMValueRef fields[] = {add_string(checker, span_equal(file, string_span("<source>")) ? string_span("") : file),
                             integer(unit->i32, LLVMGetDebugLocLine(instruction)),
                             integer(unit->i8, site->mode),
                             integer(unit->i8, site->is_copy),
                             integer(unit->i8, site->has_digest),
                             integer(unit->i8, 0)};
    _Static_assert(sizeof(struct check_site) == 16, "one field for each of `struct check_site`");
    list_add(&checker->sites, LLVMConstStructInContext(unit->context, fields, COUNT_OF(fields), false));
    return integer(unit->i64, checker->sites.count - 1);
}

LLVMValueRef add_object(struct checker *checker, const char *format, ...)
{
    struct bytes text = {0};
    va_list arguments;
    va_start(arguments, format);
    bytes_vprintf(&text, format, arguments);
    va_end(arguments);
    LLVMValueRef name = add_string(checker, guard_bytes(&text));
    bytes_free(&text);
    list_add(&checker->objects, name);
    return integer(checker->unit->i64, checker->objects.count - 1);
}

static LLVMValueRef add_table(struct unit *unit, const struct list *entries, bool is_constant)
{
    if (!entries->count)
        return LLVMConstNull(unit->pointer);
    LLVMValueRef *values = (LLVMValueRef *)entries->items;
    return new_global(unit, LLVMConstArray2(LLVMTypeOf(values[0]), values, entries->count), is_constant);
}

void export_tables(struct checker *checker)
{
    struct unit *unit = checker->unit;
    LLVMValueRef fields[] = {add_table(unit, &checker->sites, false), add_table(unit, &checker->objects, true)};
    _Static_assert(sizeof fields == sizeof(struct check_tables), "one field for each of `struct check_tables`");
    LLVMValueRef tables =
        new_global(unit, LLVMConstStructInContext(unit->context, fields, COUNT_OF(fields), false), true);
    LLVMSetValueName2(tables, CHECK_TABLES_SYMBOL, strlen(CHECK_TABLES_SYMBOL));
    LLVMSetLinkage(tables, LLVMExternalLinkage);
}
