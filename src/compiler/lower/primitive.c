/* See primitive.h. */
#include "compiler/lower/primitive.h"

#include <string.h>

#define PREFIX "__weft_"

enum result { RESULT_none, RESULT_i32, RESULT_i64, RESULT_pointer, RESULT_global };

static const struct {
    const char *name;
    enum result result;
    unsigned parameters;
} primitives[] = {
#define X(NAME, name, result, parameters) [PRIMITIVE_##NAME] = {PREFIX #name, RESULT_##result, parameters},
    PRIMITIVES(X)
#undef X
};

enum primitive primitive_of(LLVMValueRef value)
{
    LLVMValueRef callee = callee_of(value);
    const char *name = callee ? symbol_of(callee) : "";
    if (strncmp(name, PREFIX, sizeof PREFIX - 1) == 0)
        for (enum primitive primitive = 1; primitive <= LAST_PRIMITIVE; primitive++)
            if (strcmp(name, primitives[primitive].name) == 0)
                return primitive;
    return PRIMITIVE_NONE;
}

unsigned dimension_of(LLVMValueRef call)
{
    int64_t dimension = 0;
    return input_count(call) && constant_of(LLVMGetOperand(call, 0), &dimension) ? (unsigned)dimension % 3 : 0;
}

static LLVMValueRef declaration_of(const struct unit *unit, enum primitive primitive)
{
    return LLVMGetNamedFunction(unit->module, primitives[primitive].name);
}

struct list primitive_calls(const struct unit *unit, enum primitive primitive)
{
    LLVMValueRef function = declaration_of(unit, primitive);
    return function ? users_of(function) : (struct list){0};
}

bool uses_primitive(const struct unit *unit, enum primitive primitive)
{
    LLVMValueRef function = declaration_of(unit, primitive);
    return function && LLVMGetFirstUse(function);
}

static void annotate(LLVMValueRef function, enum primitive primitive)
{
    add_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    add_attribute(function, LLVMAttributeFunctionIndex, "willreturn", 0);
    if (primitive <= LAST_PURE_PRIMITIVE) {
        remove_attribute(function, LLVMAttributeFunctionIndex, "convergent");
        add_attribute(function, LLVMAttributeFunctionIndex, "memory", 0);
        add_attribute(function, LLVMAttributeFunctionIndex, "speculatable", 0);
    } else {
        add_attribute(function, LLVMAttributeFunctionIndex, "convergent", 0);
    }
    /* Otherwise LLVM may merge two calls into one with a dimension that is no constant. */
    if (primitive <= PRIMITIVE_LOCAL_ID && primitives[primitive].parameters)
        add_attribute(function, LLVMAttributeFunctionIndex, "nomerge", 0);
}

LLVMValueRef build_primitive(struct unit *unit, enum primitive primitive, unsigned dimension)
{
    LLVMValueRef function = declaration_of(unit, primitive), argument = integer(unit->i32, dimension);
    if (!function) {
        LLVMTypeRef results[] = {LLVMVoidTypeInContext(unit->context), unit->i32, unit->i64, unit->pointer,
                                 LLVMPointerTypeInContext(unit->context, SPACE_GLOBAL)};
        LLVMTypeRef type =
            LLVMFunctionType(results[primitives[primitive].result], &unit->i32, primitives[primitive].parameters, 0);
        function = LLVMAddFunction(unit->module, primitives[primitive].name, type);
        annotate(function, primitive);
    }
    return build_function_call(unit, function, &argument);
}

void annotate_primitives(struct unit *unit)
{
    for (enum primitive primitive = 1; primitive <= LAST_PRIMITIVE; primitive++) {
        LLVMValueRef function = declaration_of(unit, primitive);
        if (!function)
            continue;
        annotate(function, primitive);
        struct list calls = users_of(function);
        FOR_LIST (LLVMValueRef, call, calls) {
            remove_attribute(call, LLVMAttributeFunctionIndex, "convergent");
            remove_attribute(call, LLVMAttributeReturnIndex, "noundef");
        }
    }
}
