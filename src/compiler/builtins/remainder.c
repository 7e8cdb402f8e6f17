/* Turns `frem`, which only SPIR-V has, into calls of fmod. NVPTX would compute it inexactly, and CPUs would need the C
 * library. */
#include "compiler/builtins/generate.h"

#include <string.h>

static LLVMValueRef build_fmod(LLVMModuleRef module, LLVMBuilderRef builder, LLVMValueRef x, LLVMValueRef y)
{
    LLVMTypeRef real = LLVMTypeOf(x), type = LLVMFunctionType(real, (LLVMTypeRef[]){real, real}, 2, false);
    LLVMTypeKind kind = LLVMGetTypeKind(real);
    const char *symbol = kind == LLVMHalfTypeKind    ? "_Z4fmodDhDh"
                         : kind == LLVMFloatTypeKind ? "_Z4fmodff"
                                                     : "_Z4fmoddd";
    LLVMValueRef function = LLVMGetOrInsertFunction(module, symbol, strlen(symbol), type);
    return LLVMBuildCall2(builder, type, function, (LLVMValueRef[]){x, y}, 2, "");
}

static void lower_remainder(LLVMModuleRef module, LLVMBuilderRef builder, LLVMValueRef remainder)
{
    LLVMValueRef x = LLVMGetOperand(remainder, 0), y = LLVMGetOperand(remainder, 1), result = x;
    unsigned width = width_of(LLVMTypeOf(x));
    LLVMPositionBuilderBefore(builder, remainder);
    if (width == 1)
        result = build_fmod(module, builder, x, y);
    for (unsigned i = 0; width > 1 && i < width; i++) {
        LLVMValueRef index = LLVMConstInt(LLVMInt32TypeInContext(LLVMGetModuleContext(module)), i, false);
        LLVMValueRef element = build_fmod(module, builder, LLVMBuildExtractElement(builder, x, index, ""),
                                          LLVMBuildExtractElement(builder, y, index, ""));
        result = LLVMBuildInsertElement(builder, result, element, index, "");
    }
    LLVMReplaceAllUsesWith(remainder, result);
    LLVMInstructionEraseFromParent(remainder);
}

void lower_remainders(LLVMModuleRef module, LLVMBuilderRef builder)
{
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
            for (LLVMValueRef step = LLVMGetFirstInstruction(block), next; step; step = next) {
                next = LLVMGetNextInstruction(step);
                if (LLVMGetInstructionOpcode(step) == LLVMFRem)
                    lower_remainder(module, builder, step);
            }
    LLVMSetCurrentDebugLocation2(builder, NULL);
}
