/* Making kernel objects, and their queries. */
#include "api/api.h"
#include "core/backend.h"
#include "core/program.h"

#include <string.h>

/* The program's kernels, as the first device that has an executable has them. The caller is attached. */
static const struct program_info *any_program_info(cl_program program)
{
    cl_context context = program_context(program);
    const struct executable *executable = NULL;
    for (cl_uint i = 0; i < context->device_count && !executable; i++)
        executable = program_executable(program, context->devices[i]);
    return executable_info(executable);
}

static cl_int create_named(cl_program program, const char *name, cl_kernel *kernel)
{
    REQUIRE(name, CL_INVALID_VALUE, "the kernel's name is NULL");
    const struct kernel_info *info = program_info_find(any_program_info(program), name);
    REQUIRE(info, CL_INVALID_KERNEL_NAME, "the program has no kernel named \"%s\"", name);
    return kernel_create(program, info, kernel);
}

static cl_int attach(cl_program program)
{
    TRY(check_handle(program, OBJECT_PROGRAM));
    return program_attach_kernel(program);
}

cl_kernel clCreateKernel(cl_program program, const char *kernel_name, cl_int *errcode_ret)
{
    cl_kernel kernel = NULL;
    cl_int code = attach(program);
    if (code == CL_SUCCESS) {
        code = create_named(program, kernel_name, &kernel);
        program_detach_kernel(program);
    }
    set_error(errcode_ret, code);
    return kernel;
}

static cl_int create_all(cl_program program, const struct program_info *info, cl_uint room, cl_kernel *kernels)
{
    REQUIRE(room >= info->kernel_count, CL_INVALID_VALUE, "there are %u kernels, but room for %u", info->kernel_count,
            room);
    for (uint32_t i = 0; i < info->kernel_count; i++) {
        cl_int code = kernel_create(program, &info->kernels[i], &kernels[i]);
        if (code != CL_SUCCESS) {
            while (i--)
                object_release(kernels[i]);
            return code;
        }
    }
    return CL_SUCCESS;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint num_kernels, cl_kernel *kernels, cl_uint *num_kernels_ret)
{
    TRY(attach(program));
    const struct program_info *info = any_program_info(program);
    cl_int code = kernels ? create_all(program, info, num_kernels, kernels) : CL_SUCCESS;
    if (code == CL_SUCCESS && num_kernels_ret)
        *num_kernels_ret = info->kernel_count;
    program_detach_kernel(program);
    return code;
}

cl_kernel clCloneKernel(cl_kernel source_kernel, cl_int *errcode_ret)
{
    cl_kernel kernel = NULL;
    cl_int code = check_handle(source_kernel, OBJECT_KERNEL);
    set_error(errcode_ret, code == CL_SUCCESS ? kernel_clone(source_kernel, &kernel) : code);
    return kernel;
}

cl_int clRetainKernel(cl_kernel kernel)
{
    return retain_handle(kernel, OBJECT_KERNEL);
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    return release_handle(kernel, OBJECT_KERNEL);
}

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info param_name, size_t param_value_size, void *param_value,
                       size_t *param_value_size_ret)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_KERNEL_FUNCTION_NAME:
        return answer_string(query, kernel->info->name);
    case CL_KERNEL_ATTRIBUTES:
        return answer_string(query, kernel->program->origin == PROGRAM_FROM_IL ? "" : kernel->info->attributes);
    case CL_KERNEL_NUM_ARGS:
        return ANSWER(query, cl_uint, kernel->info->argument_count);
    case CL_KERNEL_REFERENCE_COUNT:
        return answer_references(query, kernel);
    case CL_KERNEL_CONTEXT:
        return ANSWER(query, cl_context, kernel->context);
    case CL_KERNEL_PROGRAM:
        return ANSWER(query, cl_program, kernel->program);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

/* The device may be NULL where there is only one. */
static cl_int find_on_device(cl_kernel kernel, cl_device_id *device, const struct kernel_info **info)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    if (!*device) {
        for (cl_uint i = 0; i < kernel->context->device_count; i++) {
            if (!kernel->devices[i].info)
                continue;
            REQUIRE(!*device, CL_INVALID_DEVICE, "the kernel has several devices, so one must be named");
            *device = kernel->context->devices[i];
        }
    }
    TRY(check_handle(*device, OBJECT_DEVICE));
    const struct kernel_on_device *bound = kernel_on(kernel, *device);
    REQUIRE(bound && bound->info, CL_INVALID_DEVICE, "the kernel was not built for the device");
    *info = bound->info;
    return CL_SUCCESS;
}

static size_t sub_group_size(const struct kernel_info *info, cl_device_id device)
{
    if (device->description.sub_group_size)
        return device->description.sub_group_size;
    return info->sub_group_size ? info->sub_group_size : KERNEL_DEFAULT_SUB_GROUP_SIZE;
}

static size_t largest_group(const struct kernel_info *info, cl_device_id device)
{
    const uint32_t *required = info->required_local_size;
    size_t limit = kernel_max_group_size(info, device);
    return required[0] ? min_u64(limit, (uint64_t)required[0] * required[1] * required[2]) : limit;
}

static size_t group_multiple(const struct kernel_info *info, cl_device_id device)
{
    return info->group_multiple ? info->group_multiple
                                : min_u64(sub_group_size(info, device), kernel_max_group_size(info, device));
}

static cl_int answer_record(struct query query, const struct kernel_info *info)
{
    struct bytes record = {0};
    kernel_info_write(&record, info);
    return answer_built(query, &record, false);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info param_name,
                                size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    const struct kernel_info *info = NULL;
    TRY(find_on_device(kernel, &device, &info));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    const uint32_t *required = info->required_local_size;
    switch (param_name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return ANSWER(query, size_t, largest_group(info, device));
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
        return answer_bytes(query, (size_t[]){required[0], required[1], required[2]}, 3 * sizeof(size_t));
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return ANSWER(query, size_t, group_multiple(info, device));
    case CL_KERNEL_LOCAL_MEM_SIZE:
        return ANSWER(query, cl_ulong, kernel_local_bytes(kernel, info));
    case CL_KERNEL_PRIVATE_MEM_SIZE:
        return ANSWER(query, cl_ulong, info->private_bytes);
    case CL_KERNEL_SPILL_MEM_SIZE_INTEL:
        return ANSWER(query, cl_ulong, 0);
    case CL_KERNEL_RECORD_WEFT:
        return answer_record(query, info);
    case CL_KERNEL_GLOBAL_WORK_SIZE:
        return FAIL(CL_INVALID_VALUE, "only built-in kernels and custom devices have a greatest global size");
    default:
        return UNKNOWN_QUERY(param_name);
    }
}

static bool is_list_of_sizes(size_t bytes)
{
    return bytes && bytes % sizeof(size_t) == 0 && bytes <= 3 * sizeof(size_t);
}

static cl_int answer_for_local_size(struct query query, bool wants_count, size_t size, const size_t *local_size,
                                    size_t bytes)
{
    REQUIRE(local_size && is_list_of_sizes(bytes), CL_INVALID_VALUE, "the input must be one to three local sizes");
    size_t items = 1;
    for (size_t i = 0; i < bytes / sizeof *local_size; i++)
        items *= local_size[i];
    return ANSWER(query, size_t, wants_count ? divide_up(items, size) : size);
}

static cl_int answer_local_size(struct query query, const struct kernel_info *info, cl_device_id device,
                                const size_t *count, size_t count_bytes)
{
    REQUIRE(count && count_bytes == sizeof *count, CL_INVALID_VALUE, "the input must be one number of sub-groups");
    size_t bytes = query.value ? query.capacity : 3 * sizeof(size_t), local[3] = {0};
    size_t size = sub_group_size(info, device), limit = largest_group(info, device);
    REQUIRE(is_list_of_sizes(bytes), CL_INVALID_VALUE, "there must be room for one to three local sizes");
    const uint32_t *required = info->required_local_size;
    bool is_possible = required[0] ? *count == divide_up(limit, size) : *count && *count <= limit / size;
    for (int i = 0; i < 3 && is_possible; i++)
        local[i] = required[0] ? required[i] : i == 0 ? *count * size : 1;
    return answer_bytes(query, local, bytes);
}

static cl_int ask_foreign(struct query query, cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info name,
                          const void *input, size_t input_bytes)
{
    struct sub_group_question question = {.name = name, .answer_count = 1};
    if (input && is_list_of_sizes(input_bytes)) {
        question.input_count = (uint32_t)(input_bytes / sizeof(size_t));
        memcpy(question.input, input, input_bytes);
    }
    if (name == CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT) {
        REQUIRE(!query.value || is_list_of_sizes(query.capacity), CL_INVALID_VALUE,
                "there must be room for one to three local sizes");
        question.answer_count = query.value ? (uint32_t)(query.capacity / sizeof(size_t)) : 3;
    }
    uint64_t answer[3] = {0};
    cl_int code = device->backend->foreign->ask_sub_groups(kernel_on(kernel, device)->loaded, &question, answer);
    REQUIRE(code == CL_SUCCESS, code, "%s refuses query 0x%X", device->description.name, name);
    return answer_bytes(query, answer, question.answer_count * sizeof(size_t));
}

cl_int clGetKernelSubGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info param_name,
                               size_t input_value_size, const void *input_value, size_t param_value_size,
                               void *param_value, size_t *param_value_size_ret)
{
    const struct kernel_info *info = NULL;
    TRY(find_on_device(kernel, &device, &info));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    if (device->backend->foreign)
        return ask_foreign(query, kernel, device, param_name, input_value, input_value_size);
    REQUIRE(device_has(device, "__opencl_c_subgroups"), CL_INVALID_OPERATION, "the device has no sub-groups");
    size_t size = sub_group_size(info, device);
    switch (param_name) {
    case CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE:
    case CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE:
        return answer_for_local_size(query, param_name == CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, size, input_value,
                                     input_value_size);
    case CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT:
        return answer_local_size(query, info, device, input_value, input_value_size);
    case CL_KERNEL_MAX_NUM_SUB_GROUPS:
        return ANSWER(query, size_t, divide_up(largest_group(info, device), size));
    case CL_KERNEL_COMPILE_NUM_SUB_GROUPS:
        return ANSWER(query, size_t, 0);
    case CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL:
        return ANSWER(query, size_t, strstr(info->attributes, "intel_reqd_sub_group_size") ? size : 0);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
