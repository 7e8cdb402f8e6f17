/* Makes a built-in from another form of it, so that the library need hold only scalars and generic pointers. */
#include "compiler/builtins/generate.h"

#include <string.h>

/* The function that has `signature`, and its types. */
struct model {
    LLVMValueRef function;
    LLVMTypeRef result, parameters[MAX_PARAMETERS];
};

static bool find_model(struct library *library, const struct signature *signature, struct model *model)
{
    model->function = library_function(library, signature);
    if (!model->function || LLVMCountParams(model->function) != signature->count)
        return false;
    model->result = LLVMGetReturnType(LLVMGlobalGetValueType(model->function));
    LLVMGetParamTypes(LLVMGlobalGetValueType(model->function), model->parameters);
    return true;
}

LLVMValueRef derive_from_generic_pointers(struct library *library, const struct signature *signature)
{
    struct signature generic = *signature;
    struct model model;
    bool differs = false;
    for (unsigned i = 0; i < generic.count; i++) {
        differs |= generic.parameters[i].pointer && generic.parameters[i].space != SPACE_GENERIC;
        generic.parameters[i].space = SPACE_GENERIC;
    }
    if (!differs || !find_model(library, &generic, &model))
        return NULL;

    LLVMTypeRef types[MAX_PARAMETERS];
    for (unsigned i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        types[i] =
            parameter->pointer ? LLVMPointerTypeInContext(library->context, parameter->space) : model.parameters[i];
    }
    LLVMValueRef function = begin_function(library, signature, model.result, types), arguments[MAX_PARAMETERS];
    for (unsigned i = 0; i < signature->count; i++) {
        arguments[i] = LLVMGetParam(function, i);
        if (signature->parameters[i].pointer)
            arguments[i] = LLVMBuildPointerCast(library->builder, arguments[i], model.parameters[i], "");
    }
    return end_function(library, build_call(library, model.function, arguments));
}

/* The width of a signature's vectors: 1 if it takes none by value, or if they differ. */
static unsigned common_width(const struct signature *signature)
{
    unsigned width = 1;
    for (unsigned i = 0; i < signature->count; i++)
        if (!signature->parameters[i].pointer && signature->parameters[i].width > 1)
            width = signature->parameters[i].width;
    for (unsigned i = 0; i < signature->count; i++)
        if (signature->parameters[i].width != 1 && signature->parameters[i].width != width)
            return 1;
    return width;
}

/* These give 1 for a scalar, but all ones, in an integer as wide as the argument's, for an element of a vector. */
static bool is_relational(const struct signature *signature)
{
    return strncmp(signature->name, "is", 2) == 0 || strcmp(signature->name, "signbit") == 0;
}

static LLVMValueRef build_element(struct library *library, const struct parameter *parameter, LLVMValueRef value,
                                  LLVMValueRef index)
{
    if (parameter->width == 1)
        return value;
    if (!parameter->pointer)
        return LLVMBuildExtractElement(library->builder, value, index, "");
    LLVMTypeRef element = number_type(library, number_of(parameter->element), 1);
    return LLVMBuildInBoundsGEP2(library->builder, element, value, &index, 1, "");
}

LLVMValueRef derive_from_scalars(struct library *library, const struct signature *signature)
{
    unsigned width = common_width(signature);
    struct signature scalar = *signature;
    struct model model;
    for (unsigned i = 0; i < scalar.count; i++)
        scalar.parameters[i].width = 1;
    if (width == 1 || !is_numeric(signature) || !find_model(library, &scalar, &model) ||
        !LLVMTypeIsSized(model.result) || width_of(model.result) != 1)
        return NULL;

    LLVMBuilderRef builder = library->builder;
    LLVMTypeRef element = is_relational(signature)
                              ? integers_like(model.result, number_of(signature->parameters[0].element)->bits)
                              : model.result;
    LLVMValueRef function = begin_numeric_function(library, signature, LLVMVectorType(element, width));
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(element, width));
    for (unsigned position = 0; position < width; position++) {
        LLVMValueRef index = LLVMConstInt(LLVMInt32TypeInContext(library->context), position, false);
        LLVMValueRef arguments[MAX_PARAMETERS];
        for (unsigned i = 0; i < signature->count; i++)
            arguments[i] = build_element(library, &signature->parameters[i], LLVMGetParam(function, i), index);
        LLVMValueRef result = build_call(library, model.function, arguments);
        if (is_relational(signature))
            result = LLVMBuildSExt(builder, LLVMBuildIsNotNull(builder, result, ""), element, "");
        vector = LLVMBuildInsertElement(builder, vector, result, index, "");
    }
    return end_function(library, vector);
}

/* A float has over twice a half's precision, so even exact operations stay correctly rounded. The library defines
 * the functions for which that does not hold. */
LLVMValueRef derive_from_float(struct library *library, const struct signature *signature)
{
    struct signature wide = *signature;
    struct model model;
    bool differs = false;
    for (unsigned i = 0; i < wide.count; i++) {
        if (wide.parameters[i].element != ELEMENT_HALF)
            continue;
        if (wide.parameters[i].pointer)
            return NULL;
        wide.parameters[i].element = 'f';
        differs = true;
    }
    if (!differs || !is_numeric(signature) || !find_model(library, &wide, &model))
        return NULL;

    unsigned width = width_of(model.result);
    bool narrows = model.result == number_type(library, number_of('f'), width);
    LLVMTypeRef type = narrows ? number_type(library, number_of(ELEMENT_HALF), width) : model.result;
    LLVMValueRef function = begin_numeric_function(library, signature, type), arguments[MAX_PARAMETERS];
    for (unsigned i = 0; i < signature->count; i++) {
        arguments[i] = LLVMGetParam(function, i);
        if (signature->parameters[i].element == ELEMENT_HALF)
            arguments[i] = LLVMBuildFPExt(library->builder, arguments[i], model.parameters[i], "");
    }
    LLVMValueRef result = build_call(library, model.function, arguments);
    return end_function(library, narrows ? LLVMBuildFPTrunc(library->builder, result, type, "") : result);
}
