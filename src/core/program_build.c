/* Builds, compiles and links programs. The program's lock is free while the compiler works. */
#include "core/auto.h"
#include "core/compiler.h"
#include "core/foreign_build.h"
#include "core/includes.h"
#include "core/source_outline.h"
#include "core/trace.h"
#include "util/settings.h"
#include "util/thread.h"

static bool is_ordered(const struct build_order *order, cl_program program, const struct program_build *build)
{
    for (cl_uint i = 0; i < order->device_count; i++)
        if (program_find_build(program, order->devices[i])->device == build->device)
            return true;
    return !order->device_count;
}

/* Under the program's lock. */
static cl_int begin(cl_program program, const struct build_order *order)
{
    struct program_build *end = program->builds + program->device_count;
    REQUIRE(!program->attached_kernels, CL_INVALID_OPERATION, "the program still has kernel objects");
    for (struct program_build *build = program->builds; build < end; build++)
        REQUIRE(build->status != CL_BUILD_IN_PROGRESS || !is_ordered(order, program, build), CL_INVALID_OPERATION,
                "another build of the program has not finished");

    for (struct program_build *build = program->builds; build < end; build++) {
        bool ordered = is_ordered(order, program, build);
        /* A sub-device that was never built for may have loaded its parent's executable. */
        if (ordered || build->status == CL_BUILD_NONE)
            program_unload(build);
        if (!ordered)
            continue;
        build->status = CL_BUILD_IN_PROGRESS;
        bytes_free(&build->log);
        if (program->origin != PROGRAM_FROM_BINARY) {
            executable_release(build->executable);
            build->executable = NULL;
        }
    }
    return CL_SUCCESS;
}

static void list_capabilities(const struct device_description *description, enum capability_kind kind,
                              struct bytes *names)
{
    bytes_append(names, "", 0);
    for (size_t i = 0; i < description->capability_count; i++) {
        const struct capability *capability = &description->capabilities[i];
        if (capability->kind == kind) {
            bytes_append(names, capability->name, strlen(capability->name));
            bytes_append(names, " ", 1);
        }
    }
}

static cl_int add_linkable(cl_program input, cl_device_id device, struct bytes *inputs)
{
    struct executable *linkable = program_linkable(input, device);
    if (!linkable)
        return CL_BUILD_PROGRAM_FAILURE;
    build_input_write(inputs, "", executable_ir(linkable));
    executable_release(linkable);
    return CL_SUCCESS;
}

static cl_int gather_inputs(cl_program program, cl_device_id device, const struct build_order *order,
                            struct build_request *request, struct bytes *inputs)
{
    switch (program->origin) {
    case PROGRAM_FROM_SOURCE:
        request->kind = INPUT_SOURCE;
        build_input_write(inputs, "", bytes_span(&program->text));
        for (cl_uint i = 0; i < order->input_count; i++)
            build_input_write(inputs, order->input_names[i], bytes_span(&order->inputs[i]->text));
        break;
    case PROGRAM_FROM_IL:
        request->kind = INPUT_SPIRV;
        pthread_mutex_lock(&program->lock);
        build_input_write(inputs, "", bytes_span(&program->specialized));
        pthread_mutex_unlock(&program->lock);
        break;
    case PROGRAM_FROM_BINARY:
        /* An object or a library is linked by itself. The options were those of its compilation. */
        request->kind = INPUT_IR;
        request->options = "";
        return add_linkable(program, device, inputs);
    case PROGRAM_FROM_LINK:
        request->kind = INPUT_IR;
        for (cl_uint i = 0; i < order->input_count; i++)
            TRY(add_linkable(order->inputs[i], device, inputs));
        break;
    }
    return CL_SUCCESS;
}

cl_int program_build_for(const struct device_description *description, const char *more_extensions,
                         struct build_request request, struct bytes *binary, struct bytes *log)
{
    struct bytes extensions = {0}, features = {0};
    list_capabilities(description, CAPABILITY_LANGUAGE_EXTENSION, &extensions);
    bytes_append(&extensions, more_extensions, strlen(more_extensions));
    list_capabilities(description, CAPABILITY_FEATURE, &features);
    cl_version version = description->version;
    request.target = (struct language_target){CL_VERSION_MAJOR(version) * 100 + CL_VERSION_MINOR(version) * 10,
                                              PROGRAM_MAX_VARIABLE_BYTES, extensions.data, features.data};
    cl_int code = extensions.failed || features.failed ? CL_OUT_OF_HOST_MEMORY : compiler_build(&request, binary, log);
    bytes_free(&extensions);
    bytes_free(&features);
    return code;
}

static cl_int make_executable(cl_program program, cl_device_id device, const struct build_order *order,
                              struct executable **result, struct bytes *log)
{
    struct bytes options = {0}, inputs = {0}, binary = {0};
    /* The findings of weft check name source lines. */
    bytes_printf(&options, "%s%s", setting_text(SETTING_CHECK) ? "-g " : "", order->options);
    struct build_request request = {.links = order->links, .options = options.data};
    cl_int code = gather_inputs(program, device, order, &request, &inputs);
    request.inputs = bytes_span(&inputs);
    if (options.failed || inputs.failed)
        code = CL_OUT_OF_HOST_MEMORY;
    if (code == CL_SUCCESS)
        code = program_build_for(&device->description, "", request, &binary, log);
    if (code == CL_SUCCESS)
        code = executable_create(&binary, false, result);
    bytes_free(&options);
    bytes_free(&inputs);
    bytes_free(&binary);
    return code;
}

static bool have_same_kernels(const struct program_info *a, const struct program_info *b)
{
    for (uint32_t i = 0; i < a->kernel_count; i++)
        if (!program_info_find(b, a->kernels[i].name))
            return false;
    return a->kernel_count && a->kernel_count == b->kernel_count;
}

static bool outline_builds_alike(cl_program outline, const struct build_order *order)
{
    struct executable *own = NULL, *vendors = NULL;
    struct bytes log = {0};
    bool is_alike = make_executable(outline, outline->builds->device, order, &own, &log) == CL_SUCCESS &&
                    foreign_build(outline, outline->builds, order, &vendors, &log) == CL_SUCCESS &&
                    have_same_kernels(executable_info(own), executable_info(vendors));
    executable_release(own);
    executable_release(vendors);
    bytes_free(&log);
    return is_alike;
}

/* Whether the vendor's macros leave the same parts of the source as Weft's. */
static bool takes_same_branches(cl_program program, cl_device_id device, const struct build_order *order)
{
    cl_program outline = program_create(program->context, PROGRAM_FROM_SOURCE, &device, 1);
    if (!outline)
        return false;
    struct bytes whole = {0};
    bool is_whole = includes_expand(bytes_span(&program->text), order->options, (struct span){0}, &whole);
    bool is_same = is_whole && (!source_outline(bytes_span(&whole), &outline->text) ||
                                (!outline->text.failed && outline_builds_alike(outline, order)));
    bytes_free(&whole);
    object_release(outline);
    return is_same;
}

/* Among several devices, a buffer that counts as written is sent back and forth. */
static void prove_reads(cl_program program, cl_device_id device, const struct build_order *order,
                        const struct program_info *info)
{
    if (program->context->worker_count == 1 || !foreign_wants_proof(info))
        return;
    struct executable *own = NULL;
    struct bytes log = {0};
    if (make_executable(program, device, order, &own, &log) == CL_SUCCESS &&
        (program->origin != PROGRAM_FROM_SOURCE || takes_same_branches(program, device, order)))
        foreign_take_proof(info, executable_info(own));
    executable_release(own);
    bytes_free(&log);
}

/* What was made for one device. */
struct product {
    cl_device_id root;
    cl_int code;
    struct executable *executable;
    struct bytes log;
};

static void product_free(struct product *product)
{
    executable_release(product->executable);
    bytes_free(&product->log);
    *product = (struct product){0};
}

static void produce(cl_program program, const struct program_build *build, const struct build_order *order,
                    struct product *product)
{
    /* All parts of one device compile the same text alike. */
    bool has_text = program->origin == PROGRAM_FROM_SOURCE || program->origin == PROGRAM_FROM_IL;
    if (has_text && product->root == device_root(build->device))
        return;
    product_free(product);
    product->root = device_root(build->device);
    uint64_t started = clock_nanoseconds();
    if (build->executable && executable_is_runnable(build->executable))
        product->executable = executable_retain(build->executable);
    else if (build->device->backend->foreign)
        product->code = foreign_build(program, build, order, &product->executable, &product->log);
    else
        product->code = make_executable(program, build->device, order, &product->executable, &product->log);
    if (product->code != CL_SUCCESS)
        error_explain(product->code, "clBuildProgram", "the build failed:\n%s",
                      product->log.data ? product->log.data : "");
    else if (has_text && build->device->backend->foreign)
        prove_reads(program, build->device, order, executable_info(product->executable));
    else if (device_is_auto(build->device) && order->links)
        auto_keep_text(program, build->device, order->options, product->executable);
    if (trace_is_on)
        trace_program(build->device, product->code == CL_SUCCESS ? product->executable : NULL, started);
}

/* Under the program's lock. */
static cl_int finish(struct program_build *build, const char *options, const struct product *product)
{
    bytes_free(&build->options);
    bytes_append(&build->options, options, strlen(options));
    bytes_append(&build->log, product->log.data, product->log.size);
    cl_int code = build->options.failed || build->log.failed || product->log.failed ? OUT_OF_MEMORY() : product->code;
    build->status = code == CL_SUCCESS ? CL_BUILD_SUCCESS : CL_BUILD_ERROR;
    if (code == CL_SUCCESS) {
        executable_release(build->executable);
        build->executable = executable_retain(product->executable);
    }
    return code;
}

cl_int program_build(cl_program program, const struct build_order *order)
{
    pthread_mutex_lock(&program->lock);
    cl_int code = begin(program, order);
    pthread_mutex_unlock(&program->lock);
    TRY(code);

    struct product product = {0};
    for (struct program_build *build = program->builds; build < program->builds + program->device_count; build++) {
        if (!is_ordered(order, program, build))
            continue;
        produce(program, build, order, &product);
        pthread_mutex_lock(&program->lock);
        cl_int own_code = finish(build, order->options, &product);
        pthread_mutex_unlock(&program->lock);
        code = code == CL_SUCCESS ? own_code : code;
    }
    product_free(&product);
    return code;
}
