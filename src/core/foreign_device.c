/* What Weft says about a foreign device: the device's own answers, less what does not pass through Weft. */
#include "core/backend.h"
#include "core/handles.h"
#include "formats/answers.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#define VERSION(major, minor) CL_MAKE_VERSION(major, minor, 0)

/* Extensions that only the compiler, or a query that driver_describe asks, has to do with. */
static const char *const passed_extensions[] = {
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cles_khr_int64",
    "cl_khr_byte_addressable_store",
    "cl_khr_*_atomics",
    "cl_ext_float_atomics",
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_srgb_image_writes",
    "cl_khr_image2d_from_buffer",
    "cl_khr_subgroups",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_*",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle*",
    "cl_khr_work_group_uniform_arithmetic",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_extended_async_copies",
    "cl_khr_async_work_group_copy_fence",
    "cl_khr_kernel_clock",
    "cl_khr_expect_assume",
    "cl_khr_il_program",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_extended_debug_info",
    "cl_khr_device_uuid",
    "cl_khr_pci_bus_info",
    "cl_amd_device_attribute_query",
    "cl_amd_fp64",
    "cl_amd_media_ops*",
    "cl_amd_popcnt",
    "cl_amd_printf",
    "cl_amd_vec3",
    "cl_arm_integer_dot_product_*",
    "cl_intel_bfloat16*",
    "cl_intel_channels",
    "cl_intel_device_attribute_query",
    "cl_intel_required_subgroup_size",
    "cl_intel_spirv_subgroups",
    "cl_intel_split_work_group_barrier",
    "cl_intel_subgroup*",
    "cl_intel_vec_len_hint",
    "cl_nv_compiler_options",
    "cl_nv_device_attribute_query",
    "cl_nv_pragma_unroll",
};

/* What the core does for any device. */
static const struct capability own_extensions[] = {
    {"cl_khr_icd", CL_MAKE_VERSION(2, 0, 1), CAPABILITY_API_EXTENSION},
    {"cl_khr_command_buffer", CL_MAKE_VERSION(0, 9, 8), CAPABILITY_API_EXTENSION},
    {"cl_khr_create_command_queue", VERSION(1, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_extended_versioning", VERSION(1, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_gl_event", VERSION(1, 0), CAPABILITY_API_EXTENSION},
    {"cl_khr_gl_sharing", VERSION(1, 0), CAPABILITY_API_EXTENSION},
};

/* The queries that the description or the API answers, in place of the device. */
static const cl_device_info withheld_queries[] = {
    CL_DEVICE_TYPE,
    CL_DEVICE_NAME,
    CL_DEVICE_VERSION,
    CL_DEVICE_NUMERIC_VERSION,
    CL_DEVICE_AVAILABLE,
    CL_DEVICE_PLATFORM,
    CL_DEVICE_PARENT_DEVICE,
    CL_DEVICE_EXTENSIONS,
    CL_DEVICE_EXTENSIONS_WITH_VERSION,
    CL_DEVICE_OPENCL_C_FEATURES,
    CL_DEVICE_OPENCL_C_VERSION,
    CL_DEVICE_OPENCL_C_ALL_VERSIONS,
    CL_DEVICE_BUILT_IN_KERNELS,
    CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION,
    CL_DEVICE_EXECUTION_CAPABILITIES,
    CL_DEVICE_SVM_CAPABILITIES,
    CL_DEVICE_HOST_UNIFIED_MEMORY,
    CL_DEVICE_PROFILING_TIMER_RESOLUTION,
    CL_DEVICE_QUEUE_ON_HOST_PROPERTIES,
    CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES,
    CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE,
    CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE,
    CL_DEVICE_MAX_ON_DEVICE_QUEUES,
    CL_DEVICE_MAX_ON_DEVICE_EVENTS,
    CL_DEVICE_MAX_PIPE_ARGS,
    CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS,
    CL_DEVICE_PIPE_MAX_PACKET_SIZE,
    CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS,
    CL_DEVICE_MAX_WORK_ITEM_SIZES,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN,
    CL_DEVICE_IMAGE2D_MAX_WIDTH,
    CL_DEVICE_IMAGE2D_MAX_HEIGHT,
    CL_DEVICE_IMAGE3D_MAX_WIDTH,
    CL_DEVICE_IMAGE3D_MAX_HEIGHT,
    CL_DEVICE_IMAGE3D_MAX_DEPTH,
    CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
    CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
};

static bool is_withheld(cl_device_info name)
{
    for (size_t i = 0; i < COUNT_OF(withheld_queries); i++)
        if (withheld_queries[i] == name)
            return true;
    return false;
}

static bool is_passed(const char *extension)
{
    for (size_t i = 0; i < COUNT_OF(passed_extensions); i++)
        if (fnmatch(passed_extensions[i], extension, 0) == 0)
            return true;
    return false;
}

/* Steps through an answer that is a list of `cl_name_version`s. */
static bool next_name(struct reader *list, cl_name_version *entry)
{
    const void *found = read_bytes(list, sizeof *entry);
    if (found)
        memcpy(entry, found, sizeof *entry);
    entry->name[sizeof entry->name - 1] = 0;
    return found;
}

static struct reader list_of(struct span answers, cl_device_info name)
{
    struct span list;
    return (struct reader){.rest = answers_find(answers, name, &list) ? list : (struct span){0}};
}

/* Devices last as long as the process, and so do the names. */
static void add_capability(struct bytes *list, struct capability capability)
{
    for (size_t i = 0; i < list->size / sizeof capability; i++)
        if (strcmp(((const struct capability *)(void *)list->data)[i].name, capability.name) == 0)
            return;
    char *name = strdup(capability.name);
    capability.name = name;
    list->failed |= !name;
    bytes_append(list, &capability, sizeof capability);
    if (list->failed)
        free(name);
}

static void add_extensions(struct bytes *list, struct span answers)
{
    for (size_t i = 0; i < COUNT_OF(own_extensions); i++)
        add_capability(list, own_extensions[i]);
    for (const char *rest = answers_text(answers, CL_DEVICE_EXTENSIONS); *(rest += strspn(rest, " "));) {
        size_t length = strcspn(rest, " ");
        cl_name_version own = {.version = VERSION(1, 0)}, listed;
        (void)snprintf(own.name, sizeof own.name, "%.*s", (int)min_u64(length, sizeof own.name), rest);
        rest += length;
        for (struct reader all = list_of(answers, CL_DEVICE_EXTENSIONS_WITH_VERSION); next_name(&all, &listed);)
            if (strcmp(listed.name, own.name) == 0)
                own.version = listed.version;
        if (is_passed(own.name))
            add_capability(list, (struct capability){own.name, own.version, CAPABILITY_LANGUAGE_EXTENSION});
    }
}

static void add_feature(struct bytes *list, const char *name)
{
    add_capability(list, (struct capability){name, VERSION(3, 0), CAPABILITY_FEATURE});
}

static void add_features(struct bytes *list, struct span answers)
{
    cl_name_version feature;
    for (struct reader all = list_of(answers, CL_DEVICE_OPENCL_C_FEATURES); next_name(&all, &feature);)
        if (fnmatch("__opencl_c_*", feature.name, 0) == 0 && strcmp(feature.name, "__opencl_c_pipes") != 0 &&
            strcmp(feature.name, "__opencl_c_device_enqueue") != 0)
            add_feature(list, feature.name);
    /* Before OpenCL 3.0, other queries said these. */
    const char *extensions = answers_text(answers, CL_DEVICE_EXTENSIONS);
    if (answers_number(answers, CL_DEVICE_IMAGE_SUPPORT))
        add_feature(list, "__opencl_c_images");
    if (driver_has_name(extensions, "cl_khr_fp64"))
        add_feature(list, "__opencl_c_fp64");
    if (driver_has_name(extensions, "cles_khr_int64") ||
        strcmp(answers_text(answers, CL_DEVICE_PROFILE), "FULL_PROFILE") == 0)
        add_feature(list, "__opencl_c_int64");
}

static void set_number(struct bytes *answers, cl_device_info name, uint64_t value, size_t size)
{
    answers_add(answers, name, (struct span){(const char *)&value, size});
}

static void pass_answers(struct device_description *description, struct span answers)
{
    struct bytes *passed = &description->answers;
    for (struct reader reader = {.rest = answers}; reader.rest.size && !reader.failed;) {
        cl_device_info name = read_u32(&reader);
        struct span value = read_block(&reader);
        if (!reader.failed && !is_withheld(name))
            answers_add(passed, name, value);
    }
    set_number(passed, CL_DEVICE_MEM_BASE_ADDR_ALIGN,
               max_u64(answers_number(answers, CL_DEVICE_MEM_BASE_ADDR_ALIGN), 8ULL * MEMORY_ALIGNMENT),
               sizeof(cl_uint));

    /* The first answer counts, so these are for a device that is too old to have its own. */
    cl_bitfield relaxed = CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
    set_number(passed, CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, relaxed, sizeof relaxed);
    set_number(passed, CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, relaxed | CL_DEVICE_ATOMIC_ORDER_ACQ_REL, sizeof relaxed);
    set_number(passed, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, CL_FALSE, sizeof(cl_bool));
    set_number(passed, CL_DEVICE_LINKER_AVAILABLE, CL_FALSE, sizeof(cl_bool));
    set_number(passed, CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, 1, sizeof(size_t));
    answers_add(passed, CL_DEVICE_IL_VERSION, (struct span){"", 1});
}

static void describe_limits(struct device_description *description, struct span answers)
{
#define NUMBER(name) answers_number(answers, CL_DEVICE_##name)
    description->type = NUMBER(TYPE) & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT;
    description->vendor_id = (cl_uint)NUMBER(VENDOR_ID);
    description->compute_units = (cl_uint)NUMBER(MAX_COMPUTE_UNITS);
    description->clock_megahertz = (cl_uint)NUMBER(MAX_CLOCK_FREQUENCY);
    description->memory_bytes = NUMBER(GLOBAL_MEM_SIZE);
    description->max_allocation_bytes = NUMBER(MAX_MEM_ALLOC_SIZE);
    description->cache_bytes = NUMBER(GLOBAL_MEM_CACHE_SIZE);
    description->local_bytes = NUMBER(LOCAL_MEM_SIZE);
    description->constant_bytes = NUMBER(MAX_CONSTANT_BUFFER_SIZE);
    description->group_private_bytes = UINT64_MAX;
    description->half_config = NUMBER(HALF_FP_CONFIG);
    description->single_config = NUMBER(SINGLE_FP_CONFIG);
    description->double_config = NUMBER(DOUBLE_FP_CONFIG);
    description->max_group_size = NUMBER(MAX_WORK_GROUP_SIZE);
    description->printf_bytes = NUMBER(PRINTF_BUFFER_SIZE);
    description->execution = CL_EXEC_KERNEL;
    struct reader item_sizes = list_of(answers, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    for (int i = 0; i < 3; i++)
        description->max_item_sizes[i] = max_u64(read_u64(&item_sizes), 1);
    if (!NUMBER(IMAGE_SUPPORT))
        return;
    description->image_2d_size = min_u64(min_u64(NUMBER(IMAGE2D_MAX_WIDTH), NUMBER(IMAGE2D_MAX_HEIGHT)), INT32_MAX);
    description->image_3d_size = min_u64(min_u64(NUMBER(IMAGE3D_MAX_WIDTH), NUMBER(IMAGE3D_MAX_HEIGHT)),
                                         min_u64(NUMBER(IMAGE3D_MAX_DEPTH), INT32_MAX));
    description->image_array_size = min_u64(NUMBER(IMAGE_MAX_ARRAY_SIZE), INT32_MAX);
    description->image_buffer_size = min_u64(NUMBER(IMAGE_MAX_BUFFER_SIZE), INT32_MAX);
    description->image_pitch_alignment = (cl_uint)NUMBER(IMAGE_PITCH_ALIGNMENT);
    description->image_base_alignment = (cl_uint)NUMBER(IMAGE_BASE_ADDRESS_ALIGNMENT);
#undef NUMBER
}

/* OpenCL 2.x demands pipes and queues on the device, and 3.1 that the local size of a launch can be foretold. */
static cl_version carried_version(cl_version own)
{
    return own >= VERSION(3, 0) ? VERSION(3, 0) : (cl_version)min_u64(own, VERSION(1, 2));
}

bool foreign_describe(struct device_description *description, struct span answers, unsigned carried)
{
    *description = (struct device_description){0};
    description->version = carried_version((cl_version)answers_number(answers, CL_DEVICE_NUMERIC_VERSION));
    describe_limits(description, answers);
    /* Buffers and arguments pass as bytes. */
    if (!description->version || !description->type || !description->max_group_size ||
        !answers_number(answers, CL_DEVICE_ENDIAN_LITTLE))
        return false;
    (void)snprintf(description->name, sizeof description->name, "%s", answers_text(answers, CL_DEVICE_NAME));
    (void)snprintf(description->vendor, sizeof description->vendor, "%s", answers_text(answers, CL_DEVICE_VENDOR));
    cl_device_svm_capabilities svm = answers_number(answers, CL_DEVICE_SVM_CAPABILITIES);
    if (carried & FOREIGN_SVM && svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER &&
        answers_number(answers, CL_DEVICE_NUMERIC_VERSION) >= VERSION(2, 0))
        description->svm = svm;
    pass_answers(description, answers);

    struct bytes list = {0};
    add_extensions(&list, answers);
    add_features(&list, answers);
    description->capabilities = (const struct capability *)(void *)list.data;
    description->capability_count = list.size / sizeof(struct capability);
    handles_start_tracking();
    return !list.failed && !description->answers.failed;
}

cl_device_id foreign_add_device(const struct backend *backend, struct span answers, unsigned carried)
{
    struct device_description description;
    cl_device_id device = foreign_describe(&description, answers, carried) ? platform_add_device(backend) : NULL;
    if (device) {
        device->description = description;
        return device;
    }
    for (size_t i = 0; i < description.capability_count; i++)
        free((void *)description.capabilities[i].name);
    free((void *)description.capabilities);
    bytes_free(&description.answers);
    return NULL;
}

bool device_takes_spirv(cl_device_id device)
{
    return device_has(device, "cl_khr_il_program") ||
           *answers_text(bytes_span(&device->description.answers), CL_DEVICE_IL_VERSION);
}

static bool takes_image(cl_device_id device, cl_mem_object_type type, cl_mem_flags flags, cl_image_format format)
{
    if (!device->description.image_2d_size)
        return false;
    if (!device->backend->foreign)
        return true;
    cl_mem_flags use = flags & CL_MEM_KERNEL_READ_AND_WRITE ? CL_MEM_KERNEL_READ_AND_WRITE
                                                            : flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    struct driver_image_format wanted = {type, use ? (uint32_t)use : CL_MEM_READ_WRITE, format};
    struct reader list = {.rest = device->backend->foreign->image_formats(device)};
    for (const void *offered; (offered = read_bytes(&list, sizeof wanted));)
        if (memcmp(offered, &wanted, sizeof wanted) == 0)
            return true;
    return false;
}

bool device_takes_image(cl_device_id device, cl_mem_object_type type, cl_mem_flags flags, cl_image_format format)
{
    for (unsigned i = 0; i < device->member_count; i++)
        if (!takes_image(device->members[i], type, flags, format))
            return false;
    return takes_image(device, type, flags, format);
}
