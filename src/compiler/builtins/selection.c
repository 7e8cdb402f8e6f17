/* Makes the built-ins that move or test bits whatever their type: select, bitselect, shuffle, shuffle2, any, all. */
#include "compiler/builtins/generate.h"

#include "util/arithmetic.h"

#include <string.h>

static LLVMValueRef build_is_negative(struct library *library, LLVMValueRef value)
{
    return LLVMBuildICmp(library->builder, LLVMIntSLT, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

static LLVMValueRef build_select(struct library *library, const struct signature *signature, LLVMValueRef *arguments)
{
    LLVMValueRef condition = signature->parameters[2].width == 1
                                 ? LLVMBuildIsNotNull(library->builder, arguments[2], "")
                                 : build_is_negative(library, arguments[2]);
    return LLVMBuildSelect(library->builder, condition, arguments[1], arguments[0], "");
}

static LLVMValueRef build_bitselect(struct library *library, const struct signature *signature, LLVMValueRef *arguments)
{
    LLVMBuilderRef builder = library->builder;
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    for (unsigned i = 0; i < signature->count; i++)
        arguments[i] = LLVMBuildBitCast(builder, arguments[i],
                                        integers_like(type, number_of(signature->parameters[0].element)->bits), "");
    LLVMValueRef change =
        LLVMBuildAnd(builder, LLVMBuildXor(builder, arguments[0], arguments[1], ""), arguments[2], "");
    return LLVMBuildBitCast(builder, LLVMBuildXor(builder, arguments[0], change, ""), type, "");
}

static LLVMValueRef build_element(struct library *library, LLVMValueRef value, unsigned index)
{
    if (width_of(LLVMTypeOf(value)) == 1)
        return value;
    return LLVMBuildExtractElement(library->builder, value,
                                   LLVMConstInt(LLVMInt32TypeInContext(library->context), index, false), "");
}

static LLVMValueRef build_shuffle(struct library *library, const struct signature *signature, LLVMValueRef *arguments)
{
    LLVMBuilderRef builder = library->builder;
    LLVMValueRef mask = arguments[signature->count - 1];
    LLVMTypeRef index_type = LLVMInt32TypeInContext(library->context);
    unsigned source_width = signature->parameters[0].width, width = width_of(LLVMTypeOf(mask));
    LLVMValueRef result = LLVMGetPoison(LLVMVectorType(LLVMGetElementType(LLVMTypeOf(arguments[0])), width));
    for (unsigned i = 0; i < width; i++) {
        LLVMValueRef choice = LLVMBuildIntCast2(builder, build_element(library, mask, i), index_type, false, "");
        LLVMValueRef index = LLVMBuildAnd(builder, choice, integer_constant(index_type, source_width - 1), "");
        LLVMValueRef element = LLVMBuildExtractElement(builder, arguments[0], index, "");
        if (signature->count == 3) {
            LLVMValueRef second = LLVMBuildAnd(builder, choice, integer_constant(index_type, source_width), "");
            element = LLVMBuildSelect(builder, LLVMBuildIsNotNull(builder, second, ""),
                                      LLVMBuildExtractElement(builder, arguments[1], index, ""), element, "");
        }
        result = LLVMBuildInsertElement(builder, result, element, integer_constant(index_type, i), "");
    }
    return result;
}

static LLVMValueRef build_any_or_all(struct library *library, const struct signature *signature,
                                     LLVMValueRef *arguments)
{
    LLVMOpcode combine = strcmp(signature->name, "any") == 0 ? LLVMOr : LLVMAnd;
    LLVMValueRef bits = build_element(library, arguments[0], 0);
    for (unsigned i = 1; i < signature->parameters[0].width; i++)
        bits = LLVMBuildBinOp(library->builder, combine, bits, build_element(library, arguments[0], i), "");
    return LLVMBuildZExt(library->builder, build_is_negative(library, bits), LLVMInt32TypeInContext(library->context),
                         "");
}

/* What a family's last parameter is. Those before it are the data, all of one type. */
enum control { CONTROL_SIGNS, CONTROL_BITS, CONTROL_INDICES };

static const struct family {
    const char *name;
    unsigned count;
    enum control control;
    LLVMValueRef (*build)(struct library *library, const struct signature *signature, LLVMValueRef *arguments);
} families[] = {
    {"select", 3, CONTROL_SIGNS, build_select},     {"bitselect", 3, CONTROL_BITS, build_bitselect},
    {"shuffle", 2, CONTROL_INDICES, build_shuffle}, {"shuffle2", 3, CONTROL_INDICES, build_shuffle},
    {"any", 1, CONTROL_SIGNS, build_any_or_all},    {"all", 1, CONTROL_SIGNS, build_any_or_all},
};

static bool belongs(const struct signature *signature, const struct family *family)
{
    if (strcmp(signature->name, family->name) != 0 || signature->count != family->count || !is_numeric(signature))
        return false;
    const struct parameter *data = signature->parameters, *control = data + signature->count - 1;
    unsigned alike = signature->count - (family->control != CONTROL_BITS);
    for (unsigned i = 0; i < signature->count; i++)
        if (data[i].pointer || (i < alike && (data[i].element != data->element || data[i].width != data->width)))
            return false;
    if (family->control != CONTROL_BITS && number_of(control->element)->kind == NUMBER_FLOATING)
        return false;
    if (family->control == CONTROL_INDICES)
        return data->width > 1 && is_power_of_two(data->width) && control->width > 1;
    return control->width == data->width;
}

LLVMValueRef generate_selection(struct library *library, const struct signature *signature)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        if (!belongs(signature, family))
            continue;
        LLVMTypeRef result = signature->count == 1 ? LLVMInt32TypeInContext(library->context)
                                                   : number_type(library, number_of(signature->parameters[0].element),
                                                                 signature->parameters[signature->count - 1].width);
        LLVMValueRef arguments[MAX_PARAMETERS];
        LLVMGetParams(begin_numeric_function(library, signature, result), arguments);
        return end_function(library, family->build(library, signature, arguments));
    }
    return NULL;
}
