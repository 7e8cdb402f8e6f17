/* What a device can offer when Weft's own compiler makes its code: a version, extensions and OpenCL C features. */
#include "core/backend.h"
#include "formats/image.h"
#include "formats/printf.h"

// clang-format off
#define API(name, major, minor, patch) {#name, CL_MAKE_VERSION(major, minor, patch), CAPABILITY_API_EXTENSION}
#define LANGUAGE_AT(name, major, minor) {#name, CL_MAKE_VERSION(major, minor, 0), CAPABILITY_LANGUAGE_EXTENSION}
#define LANGUAGE(name) {#name, CL_MAKE_VERSION(1, 0, 0), CAPABILITY_LANGUAGE_EXTENSION}
#define FEATURE(name) {"__opencl_c_" #name, CL_MAKE_VERSION(3, 0, 0), CAPABILITY_FEATURE}
// clang-format on

static const struct capability capabilities[] = {
    API(cl_khr_icd, 2, 0, 1),
    API(cl_khr_command_buffer, 0, 9, 8),
    API(cl_khr_create_command_queue, 1, 0, 0),
    API(cl_khr_device_uuid, 1, 0, 0),
    API(cl_khr_extended_versioning, 1, 0, 0),
    API(cl_khr_gl_event, 1, 0, 0),
    API(cl_khr_gl_sharing, 1, 0, 0),
    API(cl_khr_il_program, 1, 0, 0),
    API(cl_khr_spirv_linkonce_odr, 1, 0, 0),
    API(cl_khr_spirv_no_integer_wrap_decoration, 1, 0, 0),
    API(cl_khr_expect_assume, 1, 0, 0),
    API(cl_khr_spirv_queries, 1, 0, 0),
    API(cl_khr_suggested_local_work_size, 1, 0, 0),
    API(cl_ext_buffer_device_address, 1, 0, 2),
    API(cl_intel_unified_shared_memory, 1, 1, 0),

    LANGUAGE(cl_khr_byte_addressable_store),
    LANGUAGE(cl_khr_fp64),
    LANGUAGE(cl_khr_global_int32_base_atomics),
    LANGUAGE(cl_khr_global_int32_extended_atomics),
    LANGUAGE(cl_khr_local_int32_base_atomics),
    LANGUAGE(cl_khr_local_int32_extended_atomics),
    LANGUAGE(cl_khr_int64_base_atomics),
    LANGUAGE(cl_khr_int64_extended_atomics),
    FEATURE(fp64),
    FEATURE(int64),
    FEATURE(generic_address_space),
    FEATURE(program_scope_global_variables),

    LANGUAGE(cl_khr_fp16),
    LANGUAGE(cl_khr_extended_bit_ops),
    LANGUAGE_AT(cl_khr_integer_dot_product, 2, 0),
    FEATURE(integer_dot_product_input_4x8bit),
    FEATURE(integer_dot_product_input_4x8bit_packed),

    FEATURE(atomic_order_acq_rel),
    FEATURE(atomic_order_seq_cst),
    FEATURE(atomic_scope_device),
    FEATURE(atomic_scope_all_devices),
    LANGUAGE(cl_ext_float_atomics),
    FEATURE(ext_fp16_global_atomic_load_store),
    FEATURE(ext_fp16_global_atomic_add),
    FEATURE(ext_fp16_global_atomic_min_max),
    FEATURE(ext_fp16_local_atomic_load_store),
    FEATURE(ext_fp16_local_atomic_add),
    FEATURE(ext_fp16_local_atomic_min_max),
    FEATURE(ext_fp32_global_atomic_add),
    FEATURE(ext_fp32_global_atomic_min_max),
    FEATURE(ext_fp32_local_atomic_add),
    FEATURE(ext_fp32_local_atomic_min_max),
    FEATURE(ext_fp64_global_atomic_add),
    FEATURE(ext_fp64_global_atomic_min_max),
    FEATURE(ext_fp64_local_atomic_add),
    FEATURE(ext_fp64_local_atomic_min_max),

    FEATURE(images),
    FEATURE(read_write_images),
    FEATURE(3d_image_writes),
    LANGUAGE(cl_khr_3d_image_writes),
    LANGUAGE(cl_khr_depth_images),
    LANGUAGE(cl_khr_srgb_image_writes),
    LANGUAGE(cl_khr_image2d_from_buffer),

    FEATURE(work_group_collective_functions),
    FEATURE(subgroups),
    LANGUAGE(cl_khr_subgroup_ballot),
    LANGUAGE(cl_khr_subgroup_clustered_reduce),
    LANGUAGE(cl_khr_subgroup_extended_types),
    LANGUAGE(cl_khr_subgroup_non_uniform_arithmetic),
    LANGUAGE(cl_khr_subgroup_non_uniform_vote),
    LANGUAGE(cl_khr_subgroup_rotate),
    LANGUAGE(cl_khr_subgroup_shuffle),
    LANGUAGE(cl_khr_subgroup_shuffle_relative),
    LANGUAGE(cl_intel_subgroups),
    LANGUAGE(cl_intel_required_subgroup_size),
};

void describe_own_features(struct device_description *description)
{
    description->version = WEFT_OPENCL_VERSION;
    description->capabilities = capabilities;
    description->capability_count = COUNT_OF(capabilities);
    description->printf_bytes = PRINTF_BUFFER_BYTES;

    description->half_config = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
    description->double_config = description->half_config | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    description->single_config = description->double_config | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

    description->image_2d_size = IMAGE_MAX_SIZE;
    description->image_3d_size = IMAGE_MAX_3D_SIZE;
    description->image_array_size = IMAGE_MAX_ARRAY_SIZE;
    description->image_buffer_size = IMAGE_MAX_BUFFER_SIZE;
    description->image_pitch_alignment = description->image_base_alignment = 1;
}
