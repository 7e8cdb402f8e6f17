/* Lowers calls of printf: see library/printf.cl for the array of words that replaces the variable arguments. */
#include "compiler/builtins/printf.h"

#include "compiler/spaces.h"
#include "formats/kernel_printf.h"

#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <stdbool.h>
#include <stddef.h>

struct word_array {
    LLVMBuilderRef builder;
    LLVMTypeRef word;
    LLVMValueRef start;
    unsigned count;
};

static unsigned element_count(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

static unsigned describe(LLVMTypeRef type)
{
    unsigned shape = element_count(type) << PRINTF_ELEMENTS_SHIFT;
    if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
        type = LLVMGetElementType(type);
    switch (LLVMGetTypeKind(type)) {
    case LLVMHalfTypeKind:
    case LLVMFloatTypeKind:
    case LLVMDoubleTypeKind:
        return shape | 64 << PRINTF_BITS_SHIFT | PRINTF_REAL;
    case LLVMPointerTypeKind:
        return shape | 64 << PRINTF_BITS_SHIFT | PRINTF_POINTER;
    case LLVMIntegerTypeKind:
        if (LLVMGetIntTypeWidth(type) <= 64)
            return shape | LLVMGetIntTypeWidth(type) << PRINTF_BITS_SHIFT | PRINTF_INTEGER;
        break;
    default:
        break;
    }
    return shape | 64 << PRINTF_BITS_SHIFT | PRINTF_INTEGER;
}

/* What no conversion can print becomes 0. */
static LLVMValueRef to_word(const struct word_array *array, LLVMValueRef value)
{
    LLVMBuilderRef builder = array->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMContextRef context = LLVMGetTypeContext(type);
    switch (describe(type) & PRINTF_FIELD_MASK) {
    case PRINTF_REAL:
        value = LLVMBuildFPCast(builder, value, LLVMDoubleTypeInContext(context), "");
        return LLVMBuildBitCast(builder, value, array->word, "");
    case PRINTF_POINTER:
        if (LLVMGetPointerAddressSpace(type) != SPACE_CONSTANT)
            value = LLVMBuildPointerCast(builder, value, LLVMPointerTypeInContext(context, SPACE_GENERIC), "");
        return LLVMBuildPtrToInt(builder, value, array->word, "");
    default:
        if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
            return LLVMBuildIntCast2(builder, value, array->word, false, "");
        return LLVMConstNull(array->word);
    }
}

static void append_word(struct word_array *array, LLVMValueRef value)
{
    LLVMValueRef index = LLVMConstInt(array->word, array->count++, false);
    LLVMBuildStore(array->builder, value,
                   LLVMBuildInBoundsGEP2(array->builder, array->word, array->start, &index, 1, ""));
}

static void append_argument(struct word_array *array, LLVMValueRef argument)
{
    LLVMTypeRef type = LLVMTypeOf(argument);
    append_word(array, LLVMConstInt(array->word, describe(type), false));
    for (unsigned i = 0; i < element_count(type); i++) {
        LLVMValueRef element = argument;
        if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
            element = LLVMBuildExtractElement(array->builder, argument, LLVMConstInt(array->word, i, false), "");
        append_word(array, to_word(array, element));
    }
}

static void lower_call(LLVMBuilderRef builder, LLVMValueRef call, LLVMValueRef target)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(call));
    unsigned count = LLVMGetNumArgOperands(call), words = 1;
    for (unsigned i = 1; i < count; i++)
        words += 1 + element_count(LLVMTypeOf(LLVMGetOperand(call, i)));

    struct word_array array = {.builder = builder, .word = LLVMInt64TypeInContext(context)};
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)));
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(entry));
    LLVMSetCurrentDebugLocation2(builder, NULL);
    array.start = LLVMBuildAlloca(builder, LLVMArrayType2(array.word, words), "printf_words");

    LLVMPositionBuilderBefore(builder, call);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(call));
    for (unsigned i = 1; i < count; i++)
        append_argument(&array, LLVMGetOperand(call, i));
    LLVMValueRef arguments[] = {to_word(&array, LLVMGetOperand(call, 0)), array.start,
                                LLVMConstInt(LLVMInt32TypeInContext(context), count - 1, false)};
    LLVMValueRef result = LLVMBuildCall2(builder, LLVMGlobalGetValueType(target), target, arguments, 3, "");
    LLVMSetInstructionCallConv(result, LLVMSPIRFUNCCallConv);
    LLVMReplaceAllUsesWith(call, result);
    LLVMInstructionEraseFromParent(call);
}

static bool is_call_of(LLVMValueRef user, LLVMValueRef function, LLVMTypeRef result)
{
    return LLVMIsACallInst(user) && LLVMGetCalledValue(user) == function && LLVMTypeOf(user) == result &&
           LLVMGetNumArgOperands(user) > 0 &&
           LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(user, 0))) == LLVMPointerTypeKind;
}

void lower_printf(LLVMModuleRef module)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, "printf");
    if (!function || !LLVMIsDeclaration(function))
        return;

    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef integer = LLVMInt32TypeInContext(context);
    LLVMTypeRef parameters[] = {LLVMInt64TypeInContext(context), LLVMPointerTypeInContext(context, 0), integer};
    LLVMValueRef target = LLVMAddFunction(module, "__weft_printf", LLVMFunctionType(integer, parameters, 3, false));
    LLVMSetFunctionCallConv(target, LLVMSPIRFUNCCallConv);

    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    for (LLVMUseRef use = LLVMGetFirstUse(function); use;) {
        if (is_call_of(LLVMGetUser(use), function, integer)) {
            lower_call(builder, LLVMGetUser(use), target);
            use = LLVMGetFirstUse(function);
        } else {
            use = LLVMGetNextUse(use);
        }
    }
    LLVMDisposeBuilder(builder);
    if (!LLVMGetFirstUse(function))
        LLVMDeleteFunction(function);
}
