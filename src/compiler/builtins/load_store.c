/* Makes vloadN, vstoreN and their forms for halves, each a single access, and prefetch. */
#include "compiler/builtins/generate.h"

#include <string.h>

struct access {
    bool store;
    bool converts; /* the halves in memory are floats or doubles in the kernel */
    bool aligned;  /* to the whole vector, with three elements taking the room of four */
    unsigned width;
    enum rounding rounding;
};

static bool parse_access(const char *name, struct access *access)
{
    access->store = skip_prefix(&name, "vstore");
    if (!access->store && !skip_prefix(&name, "vload"))
        return false;
    access->aligned = skip_prefix(&name, "a_half");
    access->converts = access->aligned || skip_prefix(&name, "_half");
    access->width = parse_width(&name);
    access->rounding = parse_rounding(&name);
    return !*name;
}

static bool has_parameters_for(const struct signature *signature, const struct access *access)
{
    if (signature->count != (access->store ? 3 : 2) || !is_numeric(signature))
        return false;
    const struct parameter *data = signature->parameters, *offset = data + access->store, *pointer = offset + 1;
    if (offset->pointer || offset->width != 1 || !strchr("lm", offset->element) || !pointer->pointer ||
        (access->converts && pointer->element != ELEMENT_HALF))
        return false;
    if (!access->store)
        return true;
    const struct number *given = number_of(data->element), *stored = number_of(pointer->element);
    return !data->pointer && data->width == access->width &&
           (access->converts ? given->kind == NUMBER_FLOATING : given->bits == stored->bits);
}

LLVMValueRef generate_load_or_store(struct library *library, const struct signature *signature)
{
    LLVMBuilderRef builder = library->builder;
    LLVMTypeRef void_type = LLVMVoidTypeInContext(library->context);
    if (strcmp(signature->name, "prefetch") == 0 && signature->count == 2 && is_numeric(signature)) {
        LLVMValueRef function = begin_numeric_function(library, signature, void_type);
        LLVMBuildRetVoid(builder);
        return function;
    }
    struct access access;
    if (!parse_access(signature->name, &access) || !has_parameters_for(signature, &access))
        return NULL;

    unsigned last = signature->count - 1, stride = access.aligned && access.width == 3 ? 4 : access.width;
    const struct number *stored = number_of(signature->parameters[last].element);
    const struct number *loaded = access.converts ? number_of('f') : stored;
    LLVMValueRef function = begin_numeric_function(
        library, signature, access.store ? void_type : number_type(library, loaded, access.width));
    LLVMValueRef offset = LLVMGetParam(function, last - 1);
    LLVMValueRef address = LLVMBuildInBoundsGEP2(builder, LLVMArrayType2(number_type(library, stored, 1), stride),
                                                 LLVMGetParam(function, last), &offset, 1, "");
    LLVMValueRef instruction, result;
    if (access.store) {
        LLVMValueRef data = LLVMGetParam(function, 0);
        if (access.converts)
            data = build_floating_conversion(library, data, number_of(signature->parameters[0].element), stored,
                                             access.rounding);
        result = instruction = LLVMBuildStore(builder, data, address);
    } else {
        result = instruction = LLVMBuildLoad2(builder, number_type(library, stored, access.width), address, "");
        if (access.converts)
            result = build_floating_conversion(library, result, stored, loaded, ROUND_DEFAULT);
    }
    LLVMSetAlignment(instruction, stored->bits / 8);
    return end_function(library, result);
}
