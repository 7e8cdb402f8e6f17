/* Finds or makes the built-ins that a program calls, and links them into it. They are gathered in a module of their
 * own first, because each link costs a walk over the whole destination. */
#include "compiler/builtins/builtins.h"

#include "compiler/builtins/archive.h"
#include "compiler/builtins/generate.h"
#include "compiler/builtins/printf.h"
#include "compiler/symbol.h"
#include "util/arithmetic.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdio.h>
#include <string.h>

/* Tried in turn for a function that the archive lacks. A vector of halves is split before it is widened, so that it
 * reaches the library's own scalar form if there is one. */
static LLVMValueRef (*const generators[])(struct library *, const struct signature *) = {
    generate_conversion,          generate_load_or_store, generate_selection,
    derive_from_generic_pointers, derive_from_scalars,    derive_from_float,
};

static struct library library_create(LLVMContextRef context)
{
    return (struct library){.context = context,
                            .module = LLVMModuleCreateWithNameInContext("", context),
                            .builder = LLVMCreateBuilderInContext(context)};
}

static bool is_primitive(const char *symbol)
{
    return skip_prefix(&symbol, "__weft_");
}

static struct span find_bitcode(const struct library *library, const char *key)
{
    char ptx_key[sizeof PTX_FORM_PREFIX + MAX_KEY_BYTES];
    (void)snprintf(ptx_key, sizeof ptx_key, PTX_FORM_PREFIX "%s", key);
    struct span bitcode = library->for_ptx ? archive_find(ptx_key) : (struct span){0};
    return bitcode.size ? bitcode : archive_find(key);
}

static LLVMValueRef load_function(struct library *library, const char *key)
{
    LLVMValueRef function = LLVMGetNamedFunction(library->module, key);
    if (function && !LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
        return function;
    struct span bitcode = find_bitcode(library, key);
    if (!bitcode.size)
        return NULL;
    LLVMModuleRef module;
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(bitcode.data, bitcode.size, "", false);
    bool failed = LLVMParseBitcodeInContext2(library->context, buffer, &module);
    LLVMDisposeMemoryBuffer(buffer);
    if (failed || LLVMLinkModules2(library->module, module))
        return NULL;
    return LLVMGetNamedFunction(library->module, key);
}

LLVMValueRef library_function(struct library *library, const struct signature *signature)
{
    struct key key = signature_key(signature);
    LLVMValueRef function = load_function(library, key.text);
    for (size_t i = 0; !function && i < COUNT_OF(generators); i++)
        function = generators[i](library, signature);
    return function;
}

static LLVMValueRef find_symbol(struct library *library, const char *symbol)
{
    struct signature signature;
    if (signature_parse(symbol, &signature))
        return library_function(library, &signature);
    return load_function(library, symbol);
}

bool builtins_define(const char *symbol)
{
    struct key key = symbol_key(symbol);
    if (is_primitive(symbol) || strcmp(symbol, "printf") == 0 || archive_find(key.text).size)
        return true;
    struct library library = library_create(LLVMContextCreate());
    bool found = find_symbol(&library, symbol) != NULL;
    LLVMDisposeBuilder(library.builder);
    LLVMContextDispose(library.context);
    return found;
}

static bool is_unresolved(LLVMValueRef function)
{
    const char *name = symbol_of(function);
    return LLVMIsDeclaration(function) && LLVMGetFirstUse(function) && !LLVMGetIntrinsicID(function) &&
           (!is_primitive(name) || archive_find(name).size);
}

/* Gathers what the program calls, and what that calls in turn. */
static bool gather(struct library *library, LLVMModuleRef program, struct bytes *log)
{
    for (LLVMValueRef wanted = LLVMGetFirstFunction(program); wanted; wanted = LLVMGetNextFunction(wanted)) {
        if (!is_unresolved(wanted))
            continue;
        LLVMValueRef found = find_symbol(library, symbol_of(wanted));
        if (!found || LLVMGlobalGetValueType(found) != LLVMGlobalGetValueType(wanted)) {
            bytes_printf(log,
                         found ? "error: '%s' is declared with types other than the built-in's\n"
                               : "error: undefined function '%s'\n",
                         symbol_of(wanted));
            return false;
        }
    }
    /* A definition takes its declaration's place in the list, so each one starts the search again. */
    for (LLVMValueRef wanted = LLVMGetFirstFunction(library->module); wanted;) {
        if (!is_unresolved(wanted)) {
            wanted = LLVMGetNextFunction(wanted);
            continue;
        }
        struct key symbol;
        (void)snprintf(symbol.text, sizeof symbol.text, "%s", symbol_of(wanted));
        LLVMValueRef found = find_symbol(library, symbol.text);
        if (!found) {
            bytes_printf(log, "error: the library of built-ins lacks '%s'\n", symbol.text);
            return false;
        }
        wanted = LLVMGetNamedFunction(library->module, symbol.text);
        if (wanted && wanted != found) {
            LLVMReplaceAllUsesWith(wanted, found);
            LLVMDeleteFunction(wanted);
        }
        wanted = LLVMGetFirstFunction(library->module);
    }
    return true;
}

/* Makes the program call the built-ins by their keys. */
static void rename_declarations(LLVMModuleRef program)
{
    for (LLVMValueRef function = LLVMGetFirstFunction(program), next; function; function = next) {
        next = LLVMGetNextFunction(function);
        if (!is_unresolved(function))
            continue;
        for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
            if (LLVMIsACallInst(LLVMGetUser(use)))
                LLVMSetInstructionCallConv(LLVMGetUser(use), LLVMSPIRFUNCCallConv);
        struct key key = symbol_key(symbol_of(function));
        LLVMValueRef same = LLVMGetNamedFunction(program, key.text);
        if (same && same != function && LLVMIsDeclaration(same)) {
            LLVMReplaceAllUsesWith(function, same);
            LLVMDeleteFunction(function);
        } else {
            LLVMSetValueName2(function, key.text, strlen(key.text));
        }
    }
}

/* Consumes `builtins`. Only what the program declares is external during the link, so no other name can clash. */
static bool merge(LLVMModuleRef program, LLVMModuleRef builtins, struct bytes *log)
{
    struct bytes names = {0};
    for (LLVMValueRef function = LLVMGetFirstFunction(builtins); function; function = LLVMGetNextFunction(function)) {
        if (LLVMIsDeclaration(function) || LLVMGetLinkage(function) != LLVMExternalLinkage)
            continue;
        LLVMValueRef namesake = LLVMGetNamedFunction(program, symbol_of(function));
        if (namesake && LLVMIsDeclaration(namesake))
            bytes_append_string(&names, symbol_of(function));
        else
            LLVMSetLinkage(function, LLVMInternalLinkage);
    }
    LLVMSetTarget(builtins, LLVMGetTarget(program));
    LLVMSetDataLayout(builtins, LLVMGetDataLayoutStr(program));
    bool linked = !LLVMLinkModules2(program, builtins) && !names.failed;
    for (struct reader reader = {.rest = bytes_span(&names)}; linked && reader.rest.size;)
        LLVMSetLinkage(LLVMGetNamedFunction(program, read_string(&reader)), LLVMInternalLinkage);
    if (!linked)
        bytes_printf(log, "error: cannot link the built-in functions\n");
    bytes_free(&names);
    return linked;
}

bool builtins_link(LLVMModuleRef module, struct bytes *log)
{
    lower_printf(module);
    struct library library = library_create(LLVMGetModuleContext(module));
    const char *target = LLVMGetTarget(module);
    library.for_ptx = skip_prefix(&target, "nvptx");
    lower_remainders(module, library.builder);
    bool gathered = gather(&library, module, log);
    LLVMDisposeBuilder(library.builder);
    if (!gathered) {
        LLVMDisposeModule(library.module);
        return false;
    }
    rename_declarations(module);
    return merge(module, library.module, log);
}
