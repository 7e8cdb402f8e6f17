/* Gives a module the form of the portable IR, which passes.h describes. */
#include "compiler/front/passes.h"
#include "compiler/guard.h"
#include "compiler/shim/module.h"

#include <stdlib.h>

/* Keeps a name of the user's apart from those of the C library, which generated code may call. */
#define INTERNAL_SUFFIX ".internal"

struct span source_name_of(LLVMValueRef global)
{
    static const char kernel_body[] = "__clang_ocl_kern_imp_";
    const char *name = symbol_of(global);
    if (starts_with(name, kernel_body))
        name += sizeof kernel_body - 1;
    if (!starts_with(name, "_Z"))
        return (struct span){name, strcspn(name, ".")};
    char *start;
    size_t length = strtoul(name + (name[2] == 'L' ? 3 : 2), &start, 10);
    return length ? (struct span){start, strnlen(start, length)} : string_span(name);
}

static void replace_sampler_constants(LLVMModuleRef module)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, "__translate_sampler_initializer");
    if (!function)
        return;
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    for (LLVMUseRef use; (use = LLVMGetFirstUse(function)) && LLVMIsACallInst(LLVMGetUser(use));) {
        LLVMValueRef call = LLVMGetUser(use);
        LLVMPositionBuilderBefore(builder, call);
        LLVMValueRef bits = LLVMBuildZExt(builder, LLVMGetOperand(call, 0), LLVMInt64TypeInContext(context), "");
        LLVMReplaceAllUsesWith(call, LLVMBuildIntToPtr(builder, bits, LLVMTypeOf(call), ""));
        LLVMInstructionEraseFromParent(call);
    }
    LLVMDisposeBuilder(builder);
}

/* Where linked modules differ in one, the first holds. */
static void add_flag(LLVMModuleRef module, const char *name, unsigned value)
{
    LLVMValueRef number = LLVMConstInt(LLVMInt32TypeInContext(LLVMGetModuleContext(module)), value, false);
    LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorWarning, name, strlen(name), LLVMValueAsMetadata(number));
}

bool make_portable(LLVMModuleRef module, const struct options *options, struct bytes *log)
{
    size_t assembly_length;
    LLVMGetModuleInlineAsm(module, &assembly_length);
    if (assembly_length || LLVMGetFirstGlobalAlias(module) || LLVMGetFirstGlobalIFunc(module)) {
        bytes_printf(log, "error: assembly at program scope and aliases are not supported\n");
        return false;
    }
    LLVMSetTarget(module, PORTABLE_TRIPLE);
    LLVMSetDataLayout(module, PORTABLE_LAYOUT);
    module_replace_opaque_types(module);
    replace_sampler_constants(module);

    /* A C99 inline definition serves when no unit has an external one, as kernels written for GPUs expect. */
    FOR_MODULE_FUNCTIONS (function, module)
        if (LLVMGetLinkage(function) == LLVMAvailableExternallyLinkage)
            LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);

    FOR_GLOBALS (global, module) {
        if (starts_with(symbol_of(global), "llvm."))
            LLVMDeleteGlobal(global);
        else if (space_of(global) == SPACE_CONSTANT)
            LLVMSetGlobalConstant(global, true);
    }

    if (options->unoptimized)
        add_flag(module, OPT_DISABLE_FLAG, 1);
    if (options->max_registers)
        add_flag(module, MAX_REGISTERS_FLAG, options->max_registers);
    return true;
}

static void make_internal(LLVMValueRef global)
{
    LLVMSetLinkage(global, LLVMInternalLinkage);
    const char *symbol = symbol_of(global);
    if (!*symbol || strchr(symbol, '.'))
        return;
    struct bytes name = {0};
    bytes_printf(&name, "%s" INTERNAL_SUFFIX, symbol);
    LLVMSetValueName2(global, guard_bytes(&name).data, name.size);
    bytes_free(&name);
}

void internalize(LLVMModuleRef module)
{
    FOR_MODULE_FUNCTIONS (function, module) {
        if (is_kernel_definition(function))
            LLVMSetLinkage(function, LLVMExternalLinkage);
        else if (!LLVMIsDeclaration(function))
            make_internal(function);
    }
    FOR_GLOBALS (global, module)
        if (!LLVMIsDeclaration(global) && LLVMGetLinkage(global) != LLVMPrivateLinkage)
            make_internal(global);
}
