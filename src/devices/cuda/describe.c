/* What a card offers: its limits as the driver gave them, and the extensions that NVIDIA's users look for. */
#include "devices/cuda/card.h"
#include "util/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    NVIDIA_VENDOR_ID = 0x10de,
    CACHE_LINE_BYTES = 128,
    LEAST_MEMORY_MIB = 256, /* that it reports, whatever WEFT_DEVICE_MIB says */
    PRIVATE_BYTES_PER_ITEM = 512 << 10,
    /* Each local argument is padded to KERNEL_ALIGNMENT. */
    LOCAL_PADDING_BYTES = 32 * KERNEL_ALIGNMENT,
    PORTABLE_PARAMETER_BYTES = 4096, /* drivers before CUDA 12.1 take no more */
    TIMER_NANOSECONDS = 500,
};

static const char *const lacking[] = {
    /* These need addresses that outlast a migration. */
    "cl_ext_buffer_device_address",
    "cl_intel_unified_shared_memory",
    /* Their code has yet to pass the conformance suite on a card. */
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_min_max",
};

static const struct capability additions[] = {
    {"cl_khr_pci_bus_info", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
    {"cl_nv_device_attribute_query", CL_MAKE_VERSION(1, 0, 0), CAPABILITY_API_EXTENSION},
    {PTX_EXTENSION, CL_MAKE_VERSION(1, 0, 0), CAPABILITY_LANGUAGE_EXTENSION},
};

/* Queries whose answer is an attribute, in 32 bits. NVIDIA's driver knows four more than Khronos' header. */
static const struct {
    cl_device_info query;
    enum cu_attribute attribute;
} attribute_queries[] = {
    {CL_DEVICE_ERROR_CORRECTION_SUPPORT, CU_ECC_ENABLED},
    {CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, CU_COMPUTE_CAPABILITY_MAJOR},
    {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, CU_COMPUTE_CAPABILITY_MINOR},
    {CL_DEVICE_REGISTERS_PER_BLOCK_NV, CU_MAX_REGISTERS_PER_BLOCK},
    {CL_DEVICE_WARP_SIZE_NV, CU_WARP_SIZE},
    {CL_DEVICE_GPU_OVERLAP_NV, CU_GPU_OVERLAP},
    {CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, CU_KERNEL_EXEC_TIMEOUT},
    {CL_DEVICE_INTEGRATED_MEMORY_NV, CU_INTEGRATED},
    {0x4007, CU_ASYNC_ENGINE_COUNT},
    {0x4008, CU_PCI_BUS_ID},
    {0x4009, CU_PCI_DEVICE_ID},
    {0x400A, CU_PCI_DOMAIN_ID},
};

static bool is_lacking(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        if (strcmp(lacking[i], name) == 0)
            return true;
    return false;
}

static bool adapt_capabilities(struct device_description *description)
{
    struct capability *list = malloc(description->capability_count * sizeof *list + sizeof additions);
    size_t count = 0;
    for (size_t i = 0; list && i < description->capability_count; i++)
        if (!is_lacking(description->capabilities[i].name))
            list[count++] = description->capabilities[i];
    for (size_t i = 0; list && i < COUNT_OF(additions); i++)
        list[count++] = additions[i];
    description->capabilities = list;
    description->capability_count = count;
    return list;
}

static void describe_limits(const struct card_facts *facts, struct device_description *description)
{
    const int32_t *attributes = facts->attributes;
    description->compute_units = attributes[CU_MULTIPROCESSOR_COUNT];
    description->clock_megahertz = attributes[CU_CLOCK_RATE] / 1000;
    uint64_t allowed = max_u64(setting_number(SETTING_DEVICE_MIB, UINT32_MAX), LEAST_MEMORY_MIB) << 20;
    description->memory_bytes = min_u64(facts->memory_bytes, allowed);
    description->max_allocation_bytes = description->memory_bytes / 2;
    description->cache_bytes = attributes[CU_L2_CACHE_SIZE];
    description->cache_line_bytes = CACHE_LINE_BYTES;
    description->vector_bytes = sizeof(cl_double);
    description->constant_bytes = attributes[CU_TOTAL_CONSTANT_MEMORY];
    uint64_t local_bytes =
        attributes[CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] - PTX_BUILTIN_SHARED_BYTES - LOCAL_PADDING_BYTES;
    description->local_bytes = local_bytes - local_bytes % 1024;
    description->local_memory_type = CL_LOCAL;
    description->max_group_size = min_u64(attributes[CU_MAX_THREADS_PER_BLOCK], PTX_MAX_GROUP_SIZE);
    description->group_private_bytes = description->max_group_size * PRIVATE_BYTES_PER_ITEM;
    description->sub_group_size = PTX_SUB_GROUP_SIZE;
    for (int i = 0; i < 3; i++)
        description->max_item_sizes[i] = min_u64(attributes[CU_MAX_BLOCK_DIM_X + i], description->max_group_size);
    /* Elsewhere the host must not touch managed memory while any kernel runs. */
    description->svm = attributes[CU_CONCURRENT_MANAGED_ACCESS] ? CL_DEVICE_SVM_COARSE_GRAIN_BUFFER : 0;
}

static void set_answers(const int32_t *attributes, cl_device_id device)
{
    for (size_t i = 0; i < COUNT_OF(attribute_queries); i++)
        device_set_answer(device, attribute_queries[i].query, &attributes[attribute_queries[i].attribute],
                          sizeof(cl_uint));
    cl_device_pci_bus_info_khr bus = {attributes[CU_PCI_DOMAIN_ID], attributes[CU_PCI_BUS_ID],
                                      attributes[CU_PCI_DEVICE_ID], 0};
    device_set_answer(device, CL_DEVICE_PCI_BUS_INFO_KHR, &bus, sizeof bus);
    cl_bitfield half_atomics = CL_DEVICE_GLOBAL_FP_ATOMIC_LOAD_STORE_EXT | CL_DEVICE_GLOBAL_FP_ATOMIC_ADD_EXT |
                               CL_DEVICE_LOCAL_FP_ATOMIC_LOAD_STORE_EXT | CL_DEVICE_LOCAL_FP_ATOMIC_ADD_EXT;
    device_set_answer(device, CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT, &half_atomics, sizeof half_atomics);
    const struct {
        cl_device_info query;
        size_t value;
    } sizes[] = {
        {CL_DEVICE_MAX_PARAMETER_SIZE,
         PORTABLE_PARAMETER_BYTES - round_up(sizeof(struct ptx_launch), KERNEL_ALIGNMENT)},
        {CL_DEVICE_PROFILING_TIMER_RESOLUTION, TIMER_NANOSECONDS},
        {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, PTX_SUB_GROUP_SIZE},
        {CL_DEVICE_SUB_GROUP_SIZES_INTEL, PTX_SUB_GROUP_SIZE},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        device_set_answer(device, sizes[i].query, &sizes[i].value, sizeof sizes[i].value);
}

bool cuda_describe(const struct card_facts *facts, cl_device_id device)
{
    struct device_description *description = &device->description;
    describe_own_features(description);
    description->type = CL_DEVICE_TYPE_GPU;
    description->execution = CL_EXEC_KERNEL;
    description->vendor_id = NVIDIA_VENDOR_ID;
    snprintf(description->vendor, sizeof description->vendor, "NVIDIA Corporation");
    snprintf(description->name, sizeof description->name, "%.*s", (int)sizeof facts->name - 1, facts->name);
    memcpy(description->uuid, facts->uuid, sizeof description->uuid);
    describe_limits(facts, description);
    set_answers(facts->attributes, device);
    return adapt_capabilities(description) && !description->answers.failed;
}
