/* What a device says about SPIR-V. Its SPIR-V extensions and capabilities follow from its OpenCL ones. */
#include "api/api.h"

enum { NEWEST_SPIRV_MINOR = 4 };

static const struct {
    const char *needs;       /* a capability of the device */
    const char *extension;   /* or NULL */
    cl_uint capabilities[8]; /* by their numbers in the SPIR-V specification, up to a 0 */
} rows[] = {
    /* Addresses, Linkage, Kernel, Vector16, Float16Buffer, Int16, Int8 */
    {"cl_khr_il_program", NULL, {4, 5, 6, 7, 8, 22, 39}},
    {"cl_khr_fp16", NULL, {9}},
    {"cl_khr_fp64", NULL, {10}},
    {"__opencl_c_int64", NULL, {11}},
    {"cl_khr_int64_base_atomics", NULL, {12}},
    /* ImageBasic, LiteralSampler, Sampled1D, Image1D, SampledBuffer, ImageBuffer */
    {"__opencl_c_images", NULL, {13, 20, 43, 44, 46, 47}},
    {"__opencl_c_read_write_images", NULL, {14}},
    {"__opencl_c_generic_address_space", NULL, {38}},
    /* Groups, SubgroupDispatch */
    {"__opencl_c_subgroups", NULL, {18, 58}},
    {"cl_khr_subgroup_non_uniform_vote", NULL, {61, 62}},
    {"cl_khr_subgroup_non_uniform_arithmetic", NULL, {63}},
    {"cl_khr_subgroup_ballot", NULL, {64}},
    {"cl_khr_subgroup_shuffle", NULL, {65}},
    {"cl_khr_subgroup_shuffle_relative", NULL, {66}},
    {"cl_khr_subgroup_clustered_reduce", NULL, {67}},
    {"cl_khr_subgroup_rotate", "SPV_KHR_subgroup_rotate", {6026}},
    {"cl_khr_integer_dot_product", "SPV_KHR_integer_dot_product", {6017, 6018, 6019}},
    {"cl_khr_extended_bit_ops", "SPV_KHR_bit_instructions", {6025}},
    {"cl_khr_expect_assume", "SPV_KHR_expect_assume", {5629}},
    {"cl_khr_spirv_linkonce_odr", "SPV_KHR_linkonce_odr", {0}},
    {"cl_khr_spirv_no_integer_wrap_decoration", "SPV_KHR_no_integer_wrap_decoration", {0}},
    {"cl_ext_float_atomics", "SPV_EXT_shader_atomic_float_add", {6033, 6034}},
    {"cl_ext_float_atomics", "SPV_EXT_shader_atomic_float_min_max", {5612, 5613, 5616}},
    {"__opencl_c_ext_fp16_global_atomic_add", "SPV_EXT_shader_atomic_float16_add", {6095}},
};

static void append_versions(struct bytes *answer, bool as_text)
{
    for (unsigned minor = 0; minor <= NEWEST_SPIRV_MINOR; minor++) {
        cl_name_version version = {CL_MAKE_VERSION(1, minor, 0), "SPIR-V"};
        if (as_text)
            bytes_printf(answer, "%sSPIR-V_1.%u", minor ? " " : "", minor);
        else
            bytes_append(answer, &version, sizeof version);
    }
}

static void append_rows(struct bytes *answer, cl_device_id device, bool wants_extensions)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (!device_has(device, rows[i].needs))
            continue;
        if (wants_extensions && rows[i].extension)
            bytes_append(answer, &rows[i].extension, sizeof rows[i].extension);
        for (const cl_uint *capability = rows[i].capabilities; !wants_extensions && *capability; capability++)
            bytes_append(answer, capability, sizeof *capability);
    }
}

cl_int answer_spirv(struct query query, cl_device_id device, cl_device_info name)
{
    static const char *const instruction_sets[] = {"OpenCL.std"};
    struct bytes answer = {0};
    if (!device_has(device, "cl_khr_il_program"))
        return answer_built(query, &answer, name == CL_DEVICE_IL_VERSION);
    if (name == CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR)
        return answer_bytes(query, instruction_sets, sizeof instruction_sets);
    if (name == CL_DEVICE_IL_VERSION || name == CL_DEVICE_ILS_WITH_VERSION)
        append_versions(&answer, name == CL_DEVICE_IL_VERSION);
    else
        append_rows(&answer, device, name == CL_DEVICE_SPIRV_EXTENSIONS_KHR);
    return answer_built(query, &answer, name == CL_DEVICE_IL_VERSION);
}
