/* See build.h. */
#include "compiler/front/build.h"

#include "compiler/front/passes.h"
#include "compiler/guard.h"
#include "compiler/shim/module.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Linker.h>

enum { LOG_BYTES = 1 << 20 };

static LLVMModuleRef link_inputs(LLVMContextRef context, struct span inputs, struct bytes *log)
{
    LLVMModuleRef whole = NULL;
    struct reader reader = {.rest = inputs};
    for (struct build_input input; build_input_read(&reader, &input);) {
        LLVMModuleRef part = module_read(context, input.contents, NULL, log);
        if (!part || (whole && LLVMLinkModules2(whole, part)))
            return NULL;
        whole = whole ? whole : part;
    }
    return whole;
}

static LLVMModuleRef read_inputs(LLVMContextRef context, const struct build_request *request,
                                 const struct options *options, struct outcome *outcome)
{
    if (request->kind == INPUT_IR)
        return link_inputs(context, request->inputs, &outcome->log);
    LLVMModuleRef module = request->kind == INPUT_SOURCE
                               ? compile_source(context, request, options, &outcome->read_clock, &outcome->log)
                               : translate_spirv(context, request, options, &outcome->log);
    return module && make_portable(module, options, &outcome->log) ? module : NULL;
}

static bool finish_executable(LLVMModuleRef module, const struct language_target *target, const struct options *options,
                              struct program_info *info, struct bytes *log)
{
    internalize(module);
    return check_first_values(module, target->max_variable_bytes, log) &&
           gather_variables(module, &info->variable_bytes, log) && describe_kernels(module, options, info, log) &&
           limit_growth(module, log);
}

static void write_binary(LLVMModuleRef module, enum binary_type type, const struct program_info *info,
                         struct bytes *result)
{
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
    struct bytes description = {0};
    program_info_write(&description, info);
    program_binary_write(result,
                         &(struct program_binary){.type = type,
                                                  .ir = {LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode)},
                                                  .info = guard_bytes(&description)});
    bytes_free(&description);
    LLVMDisposeMemoryBuffer(bitcode);
}

bool build_program(LLVMContextRef context, const struct build_request *request, struct outcome *outcome)
{
    struct options options;
    struct program_info info = {0};
    bool built = false;
    if (options_parse(request, &options, &outcome->log)) {
        enum binary_type type = !request->links          ? BINARY_OBJECT
                                : options.create_library ? BINARY_LIBRARY
                                                         : BINARY_EXECUTABLE;
        LLVMModuleRef module = read_inputs(context, request, &options, outcome);
        built = module && (type != BINARY_EXECUTABLE ||
                           finish_executable(module, &request->target, &options, &info, &outcome->log));
        if (built)
            write_binary(module, type, &info, &outcome->result);
    } else {
        outcome->status = COMPILE_BAD_OPTIONS;
    }
    if (outcome->log.size > LOG_BYTES) {
        outcome->log.size = LOG_BYTES;
        bytes_printf(&outcome->log, "\nnote: the rest of the log is left out\n");
    }
    bytes_free(&options.macros);
    scratch_free_all();
    return built;
}
