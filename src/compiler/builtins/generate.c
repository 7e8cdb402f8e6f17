/* OpenCL's number types, and small helpers for building functions of them. */
#include "compiler/builtins/generate.h"

#include "util/arithmetic.h"

#include <string.h>

static const struct number numbers[] = {
    {"char", 'c', NUMBER_SIGNED, 8, 7},
    {"uchar", 'h', NUMBER_UNSIGNED, 8, 8},
    {"short", 's', NUMBER_SIGNED, 16, 15},
    {"ushort", 't', NUMBER_UNSIGNED, 16, 16},
    {"int", 'i', NUMBER_SIGNED, 32, 31},
    {"uint", 'j', NUMBER_UNSIGNED, 32, 32},
    {"long", 'l', NUMBER_SIGNED, 64, 63},
    {"ulong", 'm', NUMBER_UNSIGNED, 64, 64},
    {"half", ELEMENT_HALF, NUMBER_FLOATING, 16, 11},
    {"float", 'f', NUMBER_FLOATING, 32, 24},
    {"double", 'd', NUMBER_FLOATING, 64, 53},
};

const struct number *number_of(char element)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].element == element)
            return &numbers[i];
    return NULL;
}

const struct number *parse_number_name(const char **text)
{
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (skip_prefix(text, numbers[i].name))
            return &numbers[i];
    return NULL;
}

unsigned parse_width(const char **text)
{
    static const char *const widths[] = {[2] = "2", [3] = "3", [4] = "4", [8] = "8", [16] = "16"};
    for (unsigned width = 0; width < COUNT_OF(widths); width++)
        if (widths[width] && skip_prefix(text, widths[width]))
            return width;
    return 1;
}

enum rounding parse_rounding(const char **text)
{
    static const char *const suffixes[] = {
        [ROUND_TO_EVEN] = "_rte", [ROUND_TO_ZERO] = "_rtz", [ROUND_UP] = "_rtp", [ROUND_DOWN] = "_rtn"};
    for (enum rounding rounding = ROUND_TO_EVEN; rounding <= ROUND_DOWN; rounding++)
        if (skip_prefix(text, suffixes[rounding]))
            return rounding;
    return ROUND_DEFAULT;
}

bool is_numeric(const struct signature *signature)
{
    for (unsigned i = 0; i < signature->count; i++)
        if (!number_of(signature->parameters[i].element))
            return false;
    return true;
}

LLVMTypeRef type_of_width(LLVMTypeRef element, unsigned width)
{
    return width == 1 ? element : LLVMVectorType(element, width);
}

unsigned width_of(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static LLVMTypeRef element_of(LLVMTypeRef type)
{
    return width_of(type) == 1 ? type : LLVMGetElementType(type);
}

LLVMTypeRef number_type(struct library *library, const struct number *number, unsigned width)
{
    LLVMTypeRef element = number->kind != NUMBER_FLOATING ? LLVMIntTypeInContext(library->context, number->bits)
                          : number->bits == 16            ? LLVMHalfTypeInContext(library->context)
                          : number->bits == 32            ? LLVMFloatTypeInContext(library->context)
                                                          : LLVMDoubleTypeInContext(library->context);
    return type_of_width(element, width);
}

LLVMTypeRef integers_like(LLVMTypeRef like, unsigned bits)
{
    return type_of_width(LLVMIntTypeInContext(LLVMGetTypeContext(like), bits), width_of(like));
}

static LLVMValueRef repeat_constant(LLVMTypeRef type, LLVMValueRef element)
{
    LLVMValueRef elements[MAX_WIDTH];
    for (unsigned i = 0; i < MAX_WIDTH; i++)
        elements[i] = element;
    return width_of(type) == 1 ? element : LLVMConstVector(elements, width_of(type));
}

LLVMValueRef integer_constant(LLVMTypeRef type, uint64_t value)
{
    uint64_t mask = UINT64_MAX >> (64 - LLVMGetIntTypeWidth(element_of(type)));
    return repeat_constant(type, LLVMConstInt(element_of(type), value & mask, false));
}

LLVMValueRef floating_constant(LLVMTypeRef type, double value)
{
    return repeat_constant(type, LLVMConstReal(element_of(type), value));
}

LLVMValueRef begin_function(struct library *library, const struct signature *signature, LLVMTypeRef result,
                            LLVMTypeRef *parameters)
{
    struct key key = signature_key(signature);
    LLVMValueRef function =
        LLVMAddFunction(library->module, "", LLVMFunctionType(result, parameters, signature->count, false));
    LLVMValueRef declaration = LLVMGetNamedFunction(library->module, key.text);
    if (declaration) {
        LLVMReplaceAllUsesWith(declaration, function);
        LLVMDeleteFunction(declaration);
    }
    LLVMSetValueName2(function, key.text, strlen(key.text));
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    LLVMPositionBuilderAtEnd(library->builder, LLVMAppendBasicBlockInContext(library->context, function, ""));
    return function;
}

LLVMValueRef begin_numeric_function(struct library *library, const struct signature *signature, LLVMTypeRef result)
{
    LLVMTypeRef types[MAX_PARAMETERS];
    for (unsigned i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        types[i] = parameter->pointer ? LLVMPointerTypeInContext(library->context, parameter->space)
                                      : number_type(library, number_of(parameter->element), parameter->width);
    }
    return begin_function(library, signature, result, types);
}

LLVMValueRef end_function(struct library *library, LLVMValueRef result)
{
    if (LLVMGetTypeKind(LLVMTypeOf(result)) == LLVMVoidTypeKind)
        LLVMBuildRetVoid(library->builder);
    else
        LLVMBuildRet(library->builder, result);
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(library->builder));
}

LLVMValueRef build_call(struct library *library, LLVMValueRef function, LLVMValueRef *arguments)
{
    /* The caller is as convergent as what it calls. */
    unsigned convergent = LLVMGetEnumAttributeKindForName("convergent", strlen("convergent"));
    LLVMAttributeRef attribute = LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, convergent);
    if (attribute)
        LLVMAddAttributeAtIndex(LLVMGetBasicBlockParent(LLVMGetInsertBlock(library->builder)),
                                LLVMAttributeFunctionIndex, attribute);

    LLVMValueRef call = LLVMBuildCall2(library->builder, LLVMGlobalGetValueType(function), function, arguments,
                                       LLVMCountParams(function), "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

LLVMValueRef build_intrinsic(struct library *library, const char *name, LLVMValueRef first, LLVMValueRef second)
{
    LLVMTypeRef type = LLVMTypeOf(first);
    LLVMValueRef intrinsic =
        LLVMGetIntrinsicDeclaration(library->module, LLVMLookupIntrinsicID(name, strlen(name)), &type, 1);
    return build_call(library, intrinsic, (LLVMValueRef[]){first, second});
}
