/* Reads SPIR-V through Khronos' validator and translator. They run as programs, since the translator is tied to a
 * version of LLVM, and LLVM reads the bitcode of every earlier one. */
#include "formats/spirv.h"
#include "compiler/front/passes.h"
#include "compiler/front/tool.h"
#include "compiler/guard.h"
#include "compiler/shim/module.h"

#include <llvm-c/Analysis.h>
#include <llvm/Config/llvm-config.h>
#include <stdio.h>
#include <stdlib.h>

#define TRANSLATOR "llvm-spirv"

enum { OLDEST_TRANSLATOR = 15 };

/* Of the translator that has no version in its name; 0 if there is none. */
static long plain_translator_version(struct bytes *path)
{
    struct bytes output = {0}, ignored = {0};
    static const char label[] = "LLVM version ";
    const char *found = NULL;
    if (tool_find(TRANSLATOR, path) &&
        tool_run((const char *[]){path->data, "--version", NULL}, (struct span){0}, &output, &ignored))
        found = strstr(guard_bytes(&output).data, label);
    long version = found ? strtol(found + sizeof label - 1, NULL, 10) : 0;
    bytes_free(&output);
    bytes_free(&ignored);
    return version;
}

/* The newest whose bitcode this LLVM can read, or NULL. */
static const char *find_translator(void)
{
    static struct bytes plain, numbered;
    static const char *found;
    long plain_version = found ? 0 : plain_translator_version(&plain);
    for (int version = LLVM_VERSION_MAJOR; !found && version >= OLDEST_TRANSLATOR; version--) {
        char name[32];
        snprintf(name, sizeof name, TRANSLATOR "-%d", version);
        if (version == plain_version)
            found = plain.data;
        else if (tool_find(name, &numbered))
            found = numbered.data;
    }
    return found;
}

static bool run_tools(struct span spirv, struct bytes *bitcode, struct bytes *log)
{
    struct bytes validator = {0}, ignored = {0}, module = {0}, simpler = {0};
    const char *translator = find_translator();
    bool present = translator && tool_find("spirv-val", &validator);
    if (!present)
        bytes_printf(log, "error: SPIR-V needs the programs spirv-val and " TRANSLATOR " (version %d to %d)\n",
                     OLDEST_TRANSLATOR, LLVM_VERSION_MAJOR);
    /* The translator reads its input twice, so that must have a name. */
    const char *translate[] = {
        translator, "-r", "--spirv-target-env=CL2.0", "--spirv-gen-kernel-arg-name-md", "/proc/self/fd/0", "-o",
        "-",        NULL};
    bool done = present && tool_run((const char *[]){validator.data, "-", NULL}, spirv, &ignored, log);
    if (done) {
        /* The copy is aligned. */
        bytes_append(&module, spirv.data, spirv.size);
        guard_bytes(&module);
        spirv_simplify(&module, &simpler);
        done = tool_run(translate, guard_bytes(&simpler), bitcode, log);
    }
    bytes_free(&module);
    bytes_free(&simpler);
    bytes_free(&validator);
    bytes_free(&ignored);
    return done;
}

static bool check_module(LLVMModuleRef module, struct bytes *log)
{
    if (!starts_with(LLVMGetTarget(module), "spir64")) {
        bytes_printf(log, "error: the module's addressing model is not Physical64\n");
        return false;
    }
    char *problem = NULL;
    bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &problem);
    if (broken)
        bytes_printf(log, "error: the SPIR-V translator made invalid code:\n%s", problem);
    LLVMDisposeMessage(problem);
    return !broken;
}

LLVMModuleRef translate_spirv(LLVMContextRef context, const struct build_request *request,
                              const struct options *options, struct bytes *log)
{
    struct build_input input;
    build_input_read(&(struct reader){.rest = request->inputs}, &input);
    struct bytes bitcode = {0};
    LLVMModuleRef module =
        run_tools(input.contents, &bitcode, log) ? module_read(context, guard_bytes(&bitcode), NULL, log) : NULL;
    bytes_free(&bitcode);
    if (!module || !check_module(module, log))
        return NULL;

    LLVMAttributeRef uniform =
        LLVMCreateStringAttribute(context, UNIFORM_GROUPS_ATTRIBUTE, strlen(UNIFORM_GROUPS_ATTRIBUTE), "true", 4);
    FOR_MODULE_FUNCTIONS (function, module)
        if (options->uniform_groups && is_kernel_definition(function))
            LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, uniform);
    return module;
}
