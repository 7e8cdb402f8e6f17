/* Builds for a foreign device, whose own compiler does the work. */
#include "core/foreign_build.h"

#include "core/backend.h"
#include "core/includes.h"
#include "formats/answers.h"
#include "formats/compile_request.h"

#include <stdlib.h>

/* Takes the program and the report to an executable, or to an error with a log. */
static cl_int send_order(cl_device_id device, const struct driver_order *order, void *const *inputs,
                         cl_uint input_count, struct executable **result, struct bytes *log)
{
    void *program = NULL;
    struct bytes report = {0};
    cl_int code = device->backend->foreign->build(device, order, inputs, input_count, &program, &report);
    if (code == CL_SUCCESS)
        return executable_create_foreign(device, program, order->kind != DRIVER_IMPORT, &report, log, result);
    bytes_printf(log, "error: the device cannot be reached (error %d)\n", code);
    if (program)
        device->backend->foreign->release(program);
    bytes_free(&report);
    return code;
}

cl_int foreign_import(cl_device_id device, struct span binary, struct executable **result)
{
    struct bytes log = {0};
    struct driver_order order = {.kind = DRIVER_IMPORT, .options = "", .text = binary};
    cl_int code = send_order(device, &order, NULL, 0, result, &log);
    bytes_free(&log);
    REQUIRE(code == CL_SUCCESS, code, "%s does not take the binary", device->description.name);
    return CL_SUCCESS;
}

static cl_int build_text(cl_program program, cl_device_id device, const struct build_order *order,
                         struct executable **result, struct bytes *log)
{
    struct span answers = bytes_span(&device->description.answers);
    bool is_source = program->origin == PROGRAM_FROM_SOURCE;
    if (!answers_number(answers, CL_DEVICE_COMPILER_AVAILABLE)) {
        bytes_printf(log, "error: %s has no compiler, and takes only binaries\n", device->description.name);
        return CL_COMPILER_NOT_AVAILABLE;
    }
    if (!is_source && !device_takes_spirv(device)) {
        bytes_printf(log, "error: %s takes no SPIR-V\n", device->description.name);
        return CL_BUILD_PROGRAM_FAILURE;
    }
    struct bytes module = {0}, headers = {0};
    pthread_mutex_lock(&program->lock);
    bytes_append(&module, program->specialized.data, program->specialized.size);
    pthread_mutex_unlock(&program->lock);
    for (cl_uint i = 0; is_source && i < order->input_count; i++)
        build_input_write(&headers, order->input_names[i], bytes_span(&order->inputs[i]->text));
    bool expands = is_source && includes_are_redirected();
    if (expands)
        includes_expand(bytes_span(&program->text), order->options, bytes_span(&headers), &module);
    struct driver_order sent = {is_source ? DRIVER_SOURCE : DRIVER_SPIRV, order->links, order->options,
                                bytes_span(is_source && !expands ? &program->text : &module), bytes_span(&headers)};
    cl_int code = module.failed || headers.failed ? OUT_OF_MEMORY() : send_order(device, &sent, NULL, 0, result, log);
    bytes_free(&module);
    bytes_free(&headers);
    return code;
}

static cl_int link_inputs(cl_device_id device, const struct build_order *order, struct executable **result,
                          struct bytes *log)
{
    struct executable **linkables = calloc(order->input_count, sizeof *linkables);
    void **inputs = calloc(order->input_count, sizeof *inputs);
    cl_int code = linkables && inputs ? CL_SUCCESS : OUT_OF_MEMORY();
    for (cl_uint i = 0; code == CL_SUCCESS && i < order->input_count; i++) {
        linkables[i] = program_linkable(order->inputs[i], device);
        if (linkables[i])
            inputs[i] = executable_foreign(linkables[i]);
        else
            code = CL_BUILD_PROGRAM_FAILURE;
    }
    struct driver_order sent = {.kind = DRIVER_LINK, .links = true, .options = order->options};
    if (code == CL_SUCCESS)
        code = send_order(device, &sent, inputs, order->input_count, result, log);
    for (cl_uint i = 0; linkables && i < order->input_count; i++)
        executable_release(linkables[i]);
    free(linkables);
    free(inputs);
    return code;
}

cl_int foreign_build(cl_program program, const struct program_build *build, const struct build_order *order,
                     struct executable **result, struct bytes *log)
{
    if (program->origin == PROGRAM_FROM_LINK)
        return link_inputs(build->device, order, result, log);
    if (program->origin != PROGRAM_FROM_BINARY)
        return build_text(program, build->device, order, result, log);
    void *imported = executable_foreign(build->executable);
    struct driver_order sent = {.kind = DRIVER_BINARY, .links = true, .options = order->options};
    return send_order(build->device, &sent, &imported, 1, result, log);
}

static bool is_only_declared_constant(const struct argument_info *argument)
{
    return argument->may_write && argument->kind == ARGUMENT_GLOBAL &&
           argument->type_qualifier & CL_KERNEL_ARG_TYPE_CONST;
}

bool foreign_wants_proof(const struct program_info *info)
{
    for (const struct kernel_info *kernel = info->kernels; kernel < info->kernels + info->kernel_count; kernel++)
        for (uint32_t i = 0; !kernel->has_proven_writes && i < kernel->argument_count; i++)
            if (is_only_declared_constant(&kernel->arguments[i]))
                return true;
    return false;
}

void foreign_take_proof(const struct program_info *info, const struct program_info *proof)
{
    for (const struct kernel_info *kernel = info->kernels; kernel < info->kernels + info->kernel_count; kernel++) {
        const struct kernel_info *twin = program_info_find(proof, kernel->name);
        for (uint32_t i = 0; twin && twin->argument_count == kernel->argument_count && i < twin->argument_count; i++)
            if (is_only_declared_constant(&kernel->arguments[i]) && twin->arguments[i].kind == ARGUMENT_GLOBAL)
                kernel->arguments[i].may_write = twin->arguments[i].may_write;
    }
}
