/* Cuts a program down to one kernel with its built-ins, in the conventions of the target. */
#include "compiler/builtins/builtins.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/primitive.h"

#include <string.h>

/* LLVM loads nothing speculatively from a variable that may be absent. Such a load could race with the one work-item
 * that uses the variable, and would still count as the same for the whole group. */
static void forbid_speculation(LLVMValueRef local_variable)
{
    LLVMSetInitializer(local_variable, NULL);
    LLVMSetLinkage(local_variable, LLVMExternalWeakLinkage);
}

static void internalize(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit) {
        if (LLVMIsDeclaration(function))
            continue;
        LLVMSetLinkage(function, function == unit->kernel ? LLVMExternalLinkage : LLVMInternalLinkage);
        /* Only the built-ins' slow paths stay scalar functions, which have no arena. */
        remove_attribute(function, LLVMAttributeFunctionIndex, "cold");
    }
    FOR_GLOBALS (global, unit->module) {
        if (LLVMGetLinkage(global) == LLVMAppendingLinkage)
            LLVMDeleteGlobal(global);
        else if (space_of(global) == SPACE_LOCAL)
            forbid_speculation(global);
        else if (!LLVMIsDeclaration(global))
            LLVMSetLinkage(global, LLVMInternalLinkage);
    }
    FOR_CHAIN (LLVMValueRef, alias, LLVMGetFirstGlobalAlias(unit->module), LLVMGetNextGlobalAlias)
        LLVMSetLinkage(alias, LLVMInternalLinkage);
    run_passes(unit, NULL, "globaldce");
}

/* Takes a function or a call. Buffers may have less than their type's alignment. LLVM takes `restrict` to mean that
 * a barrier cannot change the memory, but other work-items' stores arrive there. A `noundef` value that the source
 * left uninitialised would make its whole path undefined, and so would a NaN under fast maths. */
static void drop_parameter_promises(LLVMValueRef owner, unsigned count, bool synchronizes)
{
    remove_attribute(owner, LLVMAttributeReturnIndex, "noundef");
    remove_attribute(owner, LLVMAttributeReturnIndex, "nofpclass");
    for (unsigned index = 1; index <= count; index++) {
        LLVMValueRef parameter = callee_of(owner) ? LLVMGetOperand(owner, index - 1) : LLVMGetParam(owner, index - 1);
        remove_attribute(owner, index, "noundef");
        remove_attribute(owner, index, "nofpclass");
        if (is_pointer(LLVMTypeOf(parameter)) && space_of(parameter) != SPACE_PRIVATE)
            remove_attribute(owner, index, "align");
        if (synchronizes)
            remove_attribute(owner, index, "noalias");
    }
}

static void clean_function(LLVMValueRef function, bool synchronizes)
{
    static const char *const foreign[] = {"target-cpu",
                                          "target-features",
                                          "frame-pointer",
                                          "optnone",
                                          "optsize",
                                          "minsize",
                                          "no-builtins",
                                          "denormal-fp-math",
                                          "denormal-fp-math-f32",
                                          "no-infs-fp-math",
                                          "no-nans-fp-math",
                                          "no-signed-zeros-fp-math",
                                          "unsafe-fp-math",
                                          "min-legal-vector-width"};
    for (unsigned i = 0; i < COUNT_OF(foreign); i++)
        remove_attribute(function, LLVMAttributeFunctionIndex, foreign[i]);
    LLVMSetFunctionCallConv(function, LLVMCCallConv);
    drop_parameter_promises(function, LLVMCountParams(function), synchronizes);

    struct list all = instructions_of(function);
    FOR_LIST (LLVMValueRef, call, all) {
        if (!callee_of(call))
            continue;
        LLVMSetInstructionCallConv(call, LLVMCCallConv);
        drop_parameter_promises(call, input_count(call), synchronizes);
        remove_attribute(call, LLVMAttributeFunctionIndex, "noinline");
        if (is_intrinsic(call, "llvm.trap") || is_intrinsic(call, "llvm.debugtrap"))
            LLVMInstructionEraseFromParent(call);
    }
}

/* A by-value argument becomes a pointer into the argument block, which each work-item copies. LLVM drops the copy
 * where nothing writes to it. */
static void copy_by_value_arguments(struct unit *unit)
{
    for (unsigned i = 0; i < LLVMCountParams(unit->kernel); i++) {
        const struct argument_info *argument = &unit->info->arguments[i];
        unsigned alignment = 1U << __builtin_ctz(argument->offset | KERNEL_ALIGNMENT);
        if (by_value_type(unit->kernel, i))
            copy_parameter_at_start(unit, unit->kernel, i, alignment);
        else if (argument->kind != ARGUMENT_IMAGE)
            continue;
        add_attribute(unit->kernel, i + 1, "align", alignment);
        add_attribute(unit->kernel, i + 1, "noalias", 0);
        add_attribute(unit->kernel, i + 1, "readonly", 0);
        if (argument->size)
            add_attribute(unit->kernel, i + 1, "dereferenceable", argument->size);
    }
}

void isolate_kernel(struct unit *unit)
{
    internalize(unit);
    if (!builtins_link(unit->module, unit->log)) {
        unit->failed = true;
        return;
    }
    ir_keep_only_line_tables(unit->module);
    char *triple = LLVMGetTargetMachineTriple(unit->machine);
    LLVMSetTarget(unit->module, triple);
    LLVMDisposeMessage(triple);
    LLVMSetModuleDataLayout(unit->module, unit->layout);

    bool synchronizes = uses_primitive(unit, PRIMITIVE_BARRIER) || unit->info->sub_group_size;
    FOR_FUNCTIONS (function, unit)
        if (!LLVMGetIntrinsicID(function))
            clean_function(function, synchronizes);
    annotate_primitives(unit);
    copy_by_value_arguments(unit);

    for (unsigned i = 0; unit->variant->distinct && !synchronizes && i < unit->info->argument_count; i++) {
        enum argument_kind kind = unit->info->arguments[i].kind;
        if (kind == ARGUMENT_GLOBAL || kind == ARGUMENT_CONSTANT)
            add_attribute(unit->kernel, i + 1, "noalias", 0);
    }
}
