/* clGetDeviceInfo. Most answers are a row of one table: a field of the device's description, or a constant. */
#include "api/api.h"
#include "core/compiler.h"
#include "core/domain.h"
#include "core/program.h"
#include "formats/answers.h"
#include "util/settings.h"

struct row {
    cl_device_info name;
    unsigned size;
    size_t field;      /* its offset plus one, or 0 for a constant */
    cl_ulong constant; /* little-endian, so any size is a prefix */
    const char *needs; /* a capability without which the answer is zero, or NULL */
};

enum {
    ALL_ATOMICS = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_ORDER_SEQ_CST |
                  CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP | CL_DEVICE_ATOMIC_SCOPE_DEVICE |
                  CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
    ALL_UNIFIED_ACCESS = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL |
                         CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL |
                         CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL,
    FLOAT_ATOMIC_ACCESS = CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT,
    FLOAT_ATOMICS = CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT | CL_DEVICE_GLOBAL_FP_ATOMIC_MIN_MAX_EXT |
                    CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_MIN_MAX_EXT,
    MAX_ARGUMENT_BYTES = 4096,
    SMALLEST_SUB_GROUP = 8,
};

#define IMAGES "__opencl_c_images"
#define UNIFIED_MEMORY "cl_intel_unified_shared_memory"
#define VARIABLES "__opencl_c_program_scope_global_variables"

// clang-format off
#define FIELD_IF(name, field, needs) {CL_DEVICE_##name, sizeof((struct device_description *)0)->field, \
                                      offsetof(struct device_description, field) + 1, 0, needs}
#define FIELD(name, field) FIELD_IF(name, field, NULL)
#define CONSTANT_IF(name, type, value, needs) {CL_DEVICE_##name, sizeof(type), 0, value, needs}
#define CONSTANT(name, type, value) CONSTANT_IF(name, type, value, NULL)
// clang-format on

static const struct row rows[] = {
    FIELD(TYPE, type),
    FIELD(VENDOR_ID, vendor_id),
    FIELD(MAX_COMPUTE_UNITS, compute_units),
    FIELD(MAX_CLOCK_FREQUENCY, clock_megahertz),
    FIELD(NUMERIC_VERSION, version),
    FIELD(UUID_KHR, uuid),
    CONSTANT(LUID_VALID_KHR, cl_bool, CL_FALSE),
    CONSTANT(LUID_KHR, cl_ulong, 0),
    CONSTANT(NODE_MASK_KHR, cl_uint, 0),
    CONSTANT(ADDRESS_BITS, cl_uint, 64),
    CONSTANT(ENDIAN_LITTLE, cl_bool, CL_TRUE),
    CONSTANT(ERROR_CORRECTION_SUPPORT, cl_bool, CL_FALSE),
    CONSTANT(PROFILING_TIMER_RESOLUTION, size_t, 1),
    CONSTANT(PREFERRED_INTEROP_USER_SYNC, cl_bool, CL_TRUE),
    CONSTANT(OPENCL_C_NUMERIC_VERSION_KHR, cl_version, CL_MAKE_VERSION(1, 2, 0)),

    FIELD(EXECUTION_CAPABILITIES, execution),
    FIELD(MAX_WORK_GROUP_SIZE, max_group_size),
    FIELD(PRINTF_BUFFER_SIZE, printf_bytes),
    CONSTANT(MAX_WORK_ITEM_DIMENSIONS, cl_uint, 3),
    CONSTANT(PREFERRED_WORK_GROUP_SIZE_MULTIPLE, size_t, KERNEL_DEFAULT_SUB_GROUP_SIZE),
    CONSTANT(NON_UNIFORM_WORK_GROUP_SUPPORT, cl_bool, CL_TRUE),
    CONSTANT(MAX_PARAMETER_SIZE, size_t, MAX_ARGUMENT_BYTES),
    CONSTANT(MAX_CONSTANT_ARGS, cl_uint, 64),
    CONSTANT_IF(WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, cl_bool, CL_TRUE,
                "__opencl_c_work_group_collective_functions"),
    CONSTANT_IF(GENERIC_ADDRESS_SPACE_SUPPORT, cl_bool, CL_TRUE, "__opencl_c_generic_address_space"),
    CONSTANT_IF(MAX_NUM_SUB_GROUPS, cl_uint, KERNEL_MAX_GROUP_SIZE / SMALLEST_SUB_GROUP, "__opencl_c_subgroups"),
    CONSTANT(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, cl_bool, CL_FALSE),

    FIELD_IF(HALF_FP_CONFIG, half_config, "cl_khr_fp16"),
    FIELD(SINGLE_FP_CONFIG, single_config),
    FIELD_IF(DOUBLE_FP_CONFIG, double_config, "cl_khr_fp64"),
    CONSTANT_IF(INTEGER_DOT_PRODUCT_CAPABILITIES_KHR, cl_bitfield,
                CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR,
                "cl_khr_integer_dot_product"),
    CONSTANT(INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR,
             cl_device_integer_dot_product_acceleration_properties_khr, 0),
    CONSTANT(INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR,
             cl_device_integer_dot_product_acceleration_properties_khr, 0),

    FIELD(GLOBAL_MEM_SIZE, memory_bytes),
    FIELD(MAX_MEM_ALLOC_SIZE, max_allocation_bytes),
    FIELD(GLOBAL_MEM_CACHE_SIZE, cache_bytes),
    FIELD(GLOBAL_MEM_CACHELINE_SIZE, cache_line_bytes),
    FIELD(LOCAL_MEM_SIZE, local_bytes),
    FIELD(LOCAL_MEM_TYPE, local_memory_type),
    FIELD(MAX_CONSTANT_BUFFER_SIZE, constant_bytes),
    FIELD(HOST_UNIFIED_MEMORY, shares_host_memory),
    FIELD(SVM_CAPABILITIES, svm),
    CONSTANT(GLOBAL_MEM_CACHE_TYPE, cl_device_mem_cache_type, CL_READ_WRITE_CACHE),
    CONSTANT(MEM_BASE_ADDR_ALIGN, cl_uint, 8 * MEMORY_ALIGNMENT),
    CONSTANT(MIN_DATA_TYPE_ALIGN_SIZE, cl_uint, MEMORY_ALIGNMENT),
    CONSTANT_IF(MAX_GLOBAL_VARIABLE_SIZE, size_t, PROGRAM_MAX_VARIABLE_BYTES, VARIABLES),
    CONSTANT_IF(GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, size_t, PROGRAM_MAX_VARIABLE_BYTES, VARIABLES),
    CONSTANT_IF(HOST_MEM_CAPABILITIES_INTEL, cl_bitfield, ALL_UNIFIED_ACCESS, UNIFIED_MEMORY),
    CONSTANT_IF(DEVICE_MEM_CAPABILITIES_INTEL, cl_bitfield, ALL_UNIFIED_ACCESS, UNIFIED_MEMORY),
    CONSTANT_IF(SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, cl_bitfield, ALL_UNIFIED_ACCESS, UNIFIED_MEMORY),
    CONSTANT_IF(CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, cl_bitfield, ALL_UNIFIED_ACCESS, UNIFIED_MEMORY),
    CONSTANT_IF(SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, cl_bitfield, ALL_UNIFIED_ACCESS, UNIFIED_MEMORY),

    CONSTANT(ATOMIC_MEMORY_CAPABILITIES, cl_bitfield, ALL_ATOMICS),
    CONSTANT(ATOMIC_FENCE_CAPABILITIES, cl_bitfield, ALL_ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
    CONSTANT(PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, cl_uint, 0),
    CONSTANT(PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, cl_uint, 0),
    CONSTANT(PREFERRED_LOCAL_ATOMIC_ALIGNMENT, cl_uint, 0),
    CONSTANT_IF(HALF_FP_ATOMIC_CAPABILITIES_EXT, cl_bitfield, FLOAT_ATOMICS | FLOAT_ATOMIC_ACCESS,
                "__opencl_c_ext_fp16_global_atomic_add"),
    CONSTANT_IF(SINGLE_FP_ATOMIC_CAPABILITIES_EXT, cl_bitfield, FLOAT_ATOMICS | FLOAT_ATOMIC_ACCESS,
                "__opencl_c_ext_fp32_global_atomic_add"),
    CONSTANT_IF(DOUBLE_FP_ATOMIC_CAPABILITIES_EXT, cl_bitfield, FLOAT_ATOMICS | FLOAT_ATOMIC_ACCESS,
                "__opencl_c_ext_fp64_global_atomic_add"),

    CONSTANT_IF(IMAGE_SUPPORT, cl_bool, CL_TRUE, IMAGES),
    CONSTANT_IF(MAX_READ_IMAGE_ARGS, cl_uint, 128, IMAGES),
    CONSTANT_IF(MAX_WRITE_IMAGE_ARGS, cl_uint, 128, IMAGES),
    CONSTANT_IF(MAX_READ_WRITE_IMAGE_ARGS, cl_uint, 128, "__opencl_c_read_write_images"),
    CONSTANT_IF(MAX_SAMPLERS, cl_uint, 32, IMAGES),
    FIELD_IF(IMAGE2D_MAX_WIDTH, image_2d_size, IMAGES),
    FIELD_IF(IMAGE2D_MAX_HEIGHT, image_2d_size, IMAGES),
    FIELD_IF(IMAGE3D_MAX_WIDTH, image_3d_size, IMAGES),
    FIELD_IF(IMAGE3D_MAX_HEIGHT, image_3d_size, IMAGES),
    FIELD_IF(IMAGE3D_MAX_DEPTH, image_3d_size, IMAGES),
    FIELD_IF(IMAGE_MAX_ARRAY_SIZE, image_array_size, IMAGES),
    FIELD_IF(IMAGE_MAX_BUFFER_SIZE, image_buffer_size, IMAGES),
    FIELD_IF(IMAGE_PITCH_ALIGNMENT, image_pitch_alignment, "cl_khr_image2d_from_buffer"),
    FIELD_IF(IMAGE_BASE_ADDRESS_ALIGNMENT, image_base_alignment, "cl_khr_image2d_from_buffer"),

    CONSTANT(QUEUE_ON_HOST_PROPERTIES, cl_bitfield, HOST_QUEUE_FLAGS),
    CONSTANT_IF(COMMAND_BUFFER_CAPABILITIES_KHR, cl_bitfield, CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR,
                "cl_khr_command_buffer"),
    CONSTANT_IF(COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR, cl_bitfield, HOST_QUEUE_FLAGS, "cl_khr_command_buffer"),
    CONSTANT(COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR, cl_bitfield, 0),

    /* Absent: queues on the device, and pipes. */
    CONSTANT(DEVICE_ENQUEUE_CAPABILITIES, cl_bitfield, 0),
    CONSTANT(QUEUE_ON_DEVICE_PROPERTIES, cl_bitfield, 0),
    CONSTANT(QUEUE_ON_DEVICE_PREFERRED_SIZE, cl_uint, 0),
    CONSTANT(QUEUE_ON_DEVICE_MAX_SIZE, cl_uint, 0),
    CONSTANT(MAX_ON_DEVICE_QUEUES, cl_uint, 0),
    CONSTANT(MAX_ON_DEVICE_EVENTS, cl_uint, 0),
    CONSTANT(PIPE_SUPPORT, cl_bool, CL_FALSE),
    CONSTANT(MAX_PIPE_ARGS, cl_uint, 0),
    CONSTANT(PIPE_MAX_ACTIVE_RESERVATIONS, cl_uint, 0),
    CONSTANT(PIPE_MAX_PACKET_SIZE, cl_uint, 0),
};

static cl_int answer_row(struct query query, cl_device_id device, const struct row *row)
{
    cl_ulong constant[4] = {0};
    if (row->needs && !device_has(device, row->needs))
        return answer_bytes(query, constant, row->size);
    if (row->field)
        return answer_bytes(query, (const char *)&device->description + row->field - 1, row->size);
    constant[0] = row->constant;
    return answer_bytes(query, constant, row->size);
}

static const struct {
    cl_device_info preferred, native;
    cl_uint element_bytes;
    const char *needs;
} vector_types[] = {
#define WIDTHS(type) CL_DEVICE_PREFERRED_VECTOR_WIDTH_##type, CL_DEVICE_NATIVE_VECTOR_WIDTH_##type
    {WIDTHS(CHAR), 1, NULL},          {WIDTHS(SHORT), 2, NULL}, {WIDTHS(INT), 4, NULL},
    {WIDTHS(LONG), 8, NULL},          {WIDTHS(FLOAT), 4, NULL}, {WIDTHS(DOUBLE), 8, "cl_khr_fp64"},
    {WIDTHS(HALF), 2, "cl_khr_fp16"},
#undef WIDTHS
};

/* Work-items fill the vectors, so kernels do best with scalars. */
static cl_int answer_vector_width(struct query query, cl_device_id device, cl_device_info name)
{
    for (size_t i = 0; i < COUNT_OF(vector_types); i++) {
        if (name != vector_types[i].preferred && name != vector_types[i].native)
            continue;
        if (vector_types[i].needs && !device_has(device, vector_types[i].needs))
            return ANSWER(query, cl_uint, 0);
        cl_uint native = (cl_uint)min_u64(16, device->description.vector_bytes / vector_types[i].element_bytes);
        return ANSWER(query, cl_uint, name == vector_types[i].native ? native : 1);
    }
    return UNKNOWN_QUERY(name);
}

static cl_int answer_language_versions(struct query query, cl_device_id device)
{
    static const cl_name_version versions[] = {{CL_MAKE_VERSION(1, 0, 0), "OpenCL C"},
                                               {CL_MAKE_VERSION(1, 1, 0), "OpenCL C"},
                                               {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"},
                                               {CL_MAKE_VERSION(3, 0, 0), "OpenCL C"},
                                               {CL_MAKE_VERSION(3, 1, 0), "OpenCL C"}};
    size_t count = COUNT_OF(versions);
    while (count && versions[count - 1].version > device->description.version)
        count--;
    return answer_bytes(query, versions, count * sizeof *versions);
}

static cl_int answer_item_sizes(struct query query, cl_device_id device)
{
    size_t sizes[3];
    for (cl_uint i = 0; i < 3; i++)
        sizes[i] = device_max_item_size(device, i);
    return answer_bytes(query, sizes, sizeof sizes);
}

static cl_int answer_partition(struct query query, cl_device_id device, cl_device_info name)
{
    static const cl_device_partition_property kinds[] = {CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS,
                                                         CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN};
    bool splits = device_can_split(device);
    switch (name) {
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
        return ANSWER(query, cl_uint, splits ? device->description.compute_units : 0);
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
        return ANSWER(query, cl_device_affinity_domain, splits ? device->description.affinity_domains : 0);
    case CL_DEVICE_PARTITION_PROPERTIES:
        return splits ? answer_bytes(query, kinds, sizeof kinds) : ANSWER(query, cl_device_partition_property, 0);
    default:
        return device->parent ? answer_bytes(query, device->partition, device->partition_bytes)
                              : ANSWER(query, cl_device_partition_property, 0);
    }
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size, void *param_value,
                       size_t *param_value_size_ret)
{
    TRY(check_handle(device, OBJECT_DEVICE));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    struct span fixed;
    if (answers_find(bytes_span(&device->description.answers), param_name, &fixed))
        return answer_bytes(query, fixed.data, fixed.size);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].name == param_name)
            return answer_row(query, device, &rows[i]);

    static const size_t sub_group_sizes[] = {SMALLEST_SUB_GROUP, 2 * SMALLEST_SUB_GROUP, 4 * SMALLEST_SUB_GROUP};
    static const char driver_uuid[CL_UUID_SIZE_KHR] = "weft " WEFT_VERSION;
    const struct device_description *description = &device->description;
    size_t count = description->capability_count;
    switch (param_name) {
    case CL_DEVICE_NAME:
        return answer_string(query, description->name);
    case CL_DEVICE_VENDOR:
        return answer_string(query, description->vendor);
    case CL_DEVICE_PROFILE:
        return answer_string(query, "FULL_PROFILE");
    case CL_DEVICE_VERSION:
        return answer_version(query, description->version);
    case CL_DRIVER_VERSION:
        /* Applications file their binaries under this, and those made without weft check have no source lines. */
        return answer_string(query, setting_text(SETTING_CHECK) ? WEFT_VERSION "+check" : WEFT_VERSION);
    case CL_DRIVER_UUID_KHR:
        return answer_bytes(query, driver_uuid, sizeof driver_uuid);
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
        return answer_string(query, "v0000-01-01-00");
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE:
        return ANSWER(query, cl_bool, compiler_is_present());
    case CL_DEVICE_AVAILABLE:
        return ANSWER(query, cl_bool, !device_is_lost(device));
    case CL_DEVICE_PLATFORM:
        return ANSWER(query, cl_platform_id, &weft_platform);
    case CL_DEVICE_PARENT_DEVICE:
        return ANSWER(query, cl_device_id, device->parent);
    case CL_DEVICE_REFERENCE_COUNT:
        return answer_references(query, device);
    case CL_DEVICE_OPENCL_C_VERSION:
        /* The newest version that is fully backward compatible: 2.0 would need pipes and device-side enqueue. */
        return answer_string(query, description->version < CL_MAKE_VERSION(1, 2, 0) ? "OpenCL C 1.1 Weft"
                                                                                    : "OpenCL C 1.2 Weft");
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
        return answer_language_versions(query, device);
    case CL_DEVICE_EXTENSIONS:
        return answer_capabilities(query, description->capabilities, count, EXTENSION_NAMES);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
        return answer_capabilities(query, description->capabilities, count, EXTENSION_VERSIONS);
    case CL_DEVICE_OPENCL_C_FEATURES:
        return answer_capabilities(query, description->capabilities, count, FEATURE_VERSIONS);
    case CL_DEVICE_BUILT_IN_KERNELS:
        return answer_string(query, "");
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
        return answer_bytes(query, NULL, 0);
    case CL_DEVICE_IL_VERSION:
    case CL_DEVICE_ILS_WITH_VERSION:
    case CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR:
    case CL_DEVICE_SPIRV_EXTENSIONS_KHR:
    case CL_DEVICE_SPIRV_CAPABILITIES_KHR:
        return answer_spirv(query, device, param_name);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return answer_item_sizes(query, device);
    case CL_DEVICE_SUB_GROUP_SIZES_INTEL:
        return answer_bytes(query, sub_group_sizes, sizeof sub_group_sizes);
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN:
    case CL_DEVICE_PARTITION_PROPERTIES:
    case CL_DEVICE_PARTITION_TYPE:
        return answer_partition(query, device, param_name);
    default:
        return answer_vector_width(query, device, param_name);
    }
}
