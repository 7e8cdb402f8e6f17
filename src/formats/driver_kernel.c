/* Asking an implementation about a kernel. See driver.h. */
#include "formats/driver.h"
#include "formats/tools_extension.h"
#include "util/arithmetic.h"

#include <stdlib.h>

/* Larger arguments go without a known size. */
enum { MAX_TRIED_BYTES = 4096 };

/* The texts that a `kernel_info` points to while it is being written. */
struct texts {
    char **all;
    size_t count;
    bool failed;
};

/* Of the kernel, or of argument `*index`. Empty if the implementation does not say. */
static const char *ask_text(const struct driver *driver, cl_kernel kernel, const cl_uint *index, cl_uint name,
                            struct texts *texts)
{
    const cl_icd_dispatch *call = driver->call;
    size_t size = 0;
    if (index ? call->clGetKernelArgInfo(kernel, *index, name, 0, NULL, &size)
              : call->clGetKernelInfo(kernel, name, 0, NULL, &size))
        return "";
    char *text = texts->all[texts->count++] = calloc(size + 1, 1);
    texts->failed |= !text;
    if (!text || (index ? call->clGetKernelArgInfo(kernel, *index, name, size, text, NULL)
                        : call->clGetKernelInfo(kernel, name, size, text, NULL)))
        return "";
    return text;
}

static uint64_t ask_group(const struct driver *driver, cl_kernel kernel, cl_kernel_work_group_info name)
{
    uint64_t value = 0;
    driver->call->clGetKernelWorkGroupInfo(kernel, driver->device, name, sizeof value, &value, NULL);
    return value;
}

/* No query gives the size of an argument, but a driver that checks it takes only that one. */
static void try_sizes(const struct driver *driver, cl_kernel kernel, cl_uint index, struct argument_info *argument)
{
    static const _Alignas(128) char zeros[2 * MAX_TRIED_BYTES];
    uint32_t found = 0;
    for (uint32_t size = 1; size <= (found ? 2 * found : MAX_TRIED_BYTES); size++) {
        cl_int code = driver->call->clSetKernelArg(kernel, index, size, zeros);
        if (code == CL_INVALID_SAMPLER)
            argument->kind = ARGUMENT_SAMPLER;
        if (code == CL_SUCCESS ? found != 0 : code != CL_INVALID_ARG_SIZE)
            return;
        found = code == CL_SUCCESS ? size : found;
    }
    argument->size = found;
}

/* False if the program has no information about its arguments. */
static bool describe_argument(const struct driver *driver, cl_kernel kernel, cl_uint index,
                              struct argument_info *argument, struct texts *texts)
{
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    if (!driver_is_at_least(driver, 1, 2) || !driver->call->clGetKernelArgInfo)
        return false;
    cl_api_clGetKernelArgInfo ask = driver->call->clGetKernelArgInfo;
    if (ask(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL) ||
        ask(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL))
        return false;
    ask(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers, NULL);
    argument->access_qualifier = access;
    argument->type_qualifier = (uint32_t)qualifiers;
    argument->name = ask_text(driver, kernel, &index, CL_KERNEL_ARG_NAME, texts);
    argument->type_name = ask_text(driver, kernel, &index, CL_KERNEL_ARG_TYPE_NAME, texts);

    bool is_image = access != CL_KERNEL_ARG_ACCESS_NONE && !strchr(argument->type_name, '*') &&
                    (space == CL_KERNEL_ARG_ADDRESS_GLOBAL || strstr(argument->type_name, "image"));
    if (strcmp(argument->type_name, "sampler_t") == 0)
        argument->kind = ARGUMENT_SAMPLER;
    else if (is_image)
        argument->kind = ARGUMENT_IMAGE;
    else if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
        argument->kind = ARGUMENT_GLOBAL;
    else if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
        argument->kind = ARGUMENT_CONSTANT;
    else if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        argument->kind = ARGUMENT_LOCAL;
    else
        try_sizes(driver, kernel, index, argument);
    /* `const` proves nothing, since a cast removes it. */
    argument->may_write = argument->kind == ARGUMENT_GLOBAL ||
                          (argument->kind == ARGUMENT_IMAGE && access != CL_KERNEL_ARG_ACCESS_READ_ONLY);
    return true;
}

static void describe_arguments(const struct driver *driver, cl_kernel kernel, struct kernel_info *info,
                               struct texts *texts)
{
    for (cl_uint i = 0; i < info->argument_count && !info->lacks_argument_info; i++) {
        info->lacks_argument_info = !describe_argument(driver, kernel, i, &info->arguments[i], texts);
        info->argument_bytes = (uint32_t)max_u64(info->argument_bytes, info->arguments[i].size);
    }
    for (cl_uint i = 0; i < info->argument_count && info->lacks_argument_info; i++)
        info->arguments[i] = (struct argument_info){.may_write = true, .name = "", .type_name = ""};
}

static cl_int write_by_queries(const struct driver *driver, cl_kernel kernel, bool needs_uniform_groups,
                               struct bytes *out)
{
    struct kernel_info info = {.needs_uniform_groups = needs_uniform_groups,
                               .uses_printf = true, /* for all we know */
                               .local_bytes = ask_group(driver, kernel, CL_KERNEL_LOCAL_MEM_SIZE),
                               .private_bytes = ask_group(driver, kernel, CL_KERNEL_PRIVATE_MEM_SIZE)};
    cl_int code =
        driver->call->clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &info.argument_count, NULL);
    if (code != CL_SUCCESS)
        return code;
    size_t required[3] = {0};
    driver->call->clGetKernelWorkGroupInfo(kernel, driver->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                                           required, NULL);
    for (int i = 0; i < 3; i++)
        info.required_local_size[i] = (uint32_t)required[i];

    info.arguments = calloc((size_t)info.argument_count + 1, sizeof *info.arguments);
    struct texts texts = {.all = calloc(2 * (size_t)info.argument_count + 2, sizeof *texts.all)};
    bool allocated = info.arguments && texts.all;
    if (allocated) {
        info.name = ask_text(driver, kernel, NULL, CL_KERNEL_FUNCTION_NAME, &texts);
        info.attributes = ask_text(driver, kernel, NULL, CL_KERNEL_ATTRIBUTES, &texts);
        describe_arguments(driver, kernel, &info, &texts);
        kernel_info_write(out, &info);
    }
    while (texts.count)
        free(texts.all[--texts.count]);
    free(texts.all);
    free(info.arguments);
    return allocated && !texts.failed ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

static cl_int write_from_weft(const struct driver *driver, cl_kernel kernel, struct bytes *out)
{
    size_t size = 0;
    cl_int code = driver->call->clGetKernelWorkGroupInfo(kernel, driver->device, CL_KERNEL_RECORD_WEFT, 0, NULL, &size);
    if (code != CL_SUCCESS)
        return code;
    void *record = bytes_extend(out, size);
    if (!record)
        return CL_OUT_OF_HOST_MEMORY;
    return driver->call->clGetKernelWorkGroupInfo(kernel, driver->device, CL_KERNEL_RECORD_WEFT, size, record, NULL);
}

cl_int driver_kernel_write(const struct driver *driver, cl_kernel kernel, bool needs_uniform_groups, struct bytes *out)
{
    bytes_append_u64(out, ask_group(driver, kernel, CL_KERNEL_WORK_GROUP_SIZE));
    bytes_append_u64(out, ask_group(driver, kernel, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
    bytes_append_u32(out, driver->is_weft);
    return driver->is_weft ? write_from_weft(driver, kernel, out)
                           : write_by_queries(driver, kernel, needs_uniform_groups, out);
}

bool driver_kernel_read(struct reader *reader, struct kernel_info *info)
{
    info->max_group_size = max_u64(read_u64(reader), 1);
    info->group_multiple = max_u64(read_u64(reader), 1);
    info->has_proven_writes = read_u32(reader);
    return kernel_info_read(reader, info);
}

cl_int driver_ask_sub_groups(const struct driver *driver, cl_kernel kernel, const struct sub_group_question *question,
                             uint64_t answer[3])
{
    cl_api_clGetKernelSubGroupInfo ask =
        driver_is_at_least(driver, 2, 1)
            ? driver->call->clGetKernelSubGroupInfo
            : (cl_api_clGetKernelSubGroupInfo)driver_extension(driver, "clGetKernelSubGroupInfoKHR");
    if (!ask)
        return CL_INVALID_OPERATION;
    if (question->input_count > 3 || question->answer_count > 3)
        return CL_INVALID_VALUE;
    return ask(kernel, driver->device, question->name, question->input_count * sizeof(size_t),
               question->input_count ? question->input : NULL, question->answer_count * sizeof(size_t), answer, NULL);
}
