/* See offline.h. Each target gets the version of each kernel that most first launches ask for, and one that is right
 * for every launch, which its device falls back on. */
#include "core/offline.h"

#include "core/backend.h"
#include "core/compiler.h"
#include "core/program.h"
#include "formats/ptx_abi.h"

struct offline_build {
    struct program_binary parts;
    struct hash ir_hash;
    struct bytes codes;
    struct bytes *log;
};

/* The code is made for `variant`, and found under `label`. */
static cl_int add_code(struct offline_build *build, const struct kernel_info *kernel, struct span variant,
                       struct span label)
{
    struct bytes record = {0};
    struct machine_code code;
    struct code_request request = {build->parts.ir, variant, *kernel};
    bool made = compiler_generate(&request, build->ir_hash, CODE_NEEDED, &record, build->log) &&
                machine_code_read(&(struct reader){.rest = bytes_span(&record)}, &code);
    if (made) {
        code.variant = label;
        machine_code_write(&build->codes, &code);
    }
    bytes_free(&record);
    return made ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE;
}

/* A machine without a compiler gets no hot version later, so these are optimised like one. */
static cl_int add_cpu_code(struct offline_build *build, const struct kernel_info *kernel, struct kernel_variant label)
{
    struct kernel_variant variant = label;
    variant.hot = true;
    return add_code(build, kernel, (struct span){(const char *)&variant, sizeof variant},
                    (struct span){(const char *)&label, sizeof label});
}

static cl_int add_ptx(struct offline_build *build, const struct kernel_info *kernel, struct ptx_variant variant)
{
    struct span bytes = {(const char *)&variant, sizeof variant};
    return add_code(build, kernel, bytes, bytes);
}

static cl_int add_kernel(struct offline_build *build, const struct kernel_info *kernel, struct offline_target target,
                         bool is_initializer)
{
    if (!target.is_ptx && is_initializer)
        return add_cpu_code(build, kernel, (struct kernel_variant){.level = target.number, .lanes = 1});
    if (!target.is_ptx) {
        TRY(add_cpu_code(build, kernel, (struct kernel_variant){.level = target.number}));
        return add_cpu_code(build, kernel,
                            (struct kernel_variant){.level = target.number, .small = true, .whole_rows = true});
    }
    struct ptx_variant variant = {.tag = PTX_VARIANT_TAG, .architecture = target.number};
    TRY(add_ptx(build, kernel, variant));
    variant.plain = true;
    variant.max_group_size = PTX_USUAL_GROUP_SIZE;
    return is_initializer ? CL_SUCCESS : add_ptx(build, kernel, variant);
}

static cl_int add_targets(struct offline_build *build, const struct program_info *info,
                          const struct offline_order *order)
{
    for (const struct offline_target *target = order->targets; target < order->targets + order->target_count;
         target++) {
        for (uint32_t i = 0; i < info->kernel_count; i++)
            TRY(add_kernel(build, &info->kernels[i], *target, false));
        if (info->initializer)
            TRY(add_kernel(build, info->initializer, *target, true));
    }
    return CL_SUCCESS;
}

static cl_int add_machine_code(struct span portable, const struct offline_order *order, struct bytes *binary,
                               struct bytes *log)
{
    struct offline_build build = {.log = log};
    struct program_info info = {0};
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (!program_binary_read(portable, &build.parts) && program_info_read(build.parts.info, &info)) {
        build.ir_hash = hash_span(build.parts.ir);
        code = add_targets(&build, &info, order);
    }
    if (code == CL_SUCCESS) {
        build.parts.codes = bytes_span(&build.codes);
        program_binary_write(binary, &build.parts);
        code = build.codes.failed || binary->failed ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
    }
    program_info_free(&info);
    bytes_free(&build.codes);
    return code;
}

/* A binary has one portable IR, so the source may use NVIDIA's dialect only if all its targets are NVIDIA's. */
static bool is_all_ptx(const struct offline_order *order)
{
    for (size_t i = 0; i < order->target_count; i++)
        if (!order->targets[i].is_ptx)
            return false;
    return order->target_count > 0;
}

cl_int offline_build(const struct offline_order *order, struct bytes *binary, struct bytes *log)
{
    struct device_description description = {0};
    describe_own_features(&description);
    struct bytes inputs = {0}, portable = {0};
    build_input_write(&inputs, "", (struct span){order->text, order->size});
    struct build_request request = {.kind = order->is_spirv ? INPUT_SPIRV : INPUT_SOURCE,
                                    .links = true,
                                    .options = order->options,
                                    .inputs = bytes_span(&inputs)};
    cl_int code = inputs.failed ? CL_OUT_OF_HOST_MEMORY
                                : program_build_for(&description, is_all_ptx(order) ? PTX_EXTENSION " " : "", request,
                                                    &portable, log);
    if (code == CL_SUCCESS)
        code = add_machine_code(bytes_span(&portable), order, binary, log);
    bytes_free(&inputs);
    bytes_free(&portable);
    return code;
}
