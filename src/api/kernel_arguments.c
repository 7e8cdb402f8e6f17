/* Setting a kernel's arguments, and what is known about them. */
#include "api/api.h"
#include "core/foreign.h"
#include "core/handles.h"
#include "core/kernel.h"
#include "core/program.h"
#include "formats/image.h"

#include <string.h>

static cl_int check_index(cl_kernel kernel, cl_uint index)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    REQUIRE(index < kernel->info->argument_count, CL_INVALID_ARG_INDEX, "kernel %s has %u arguments, so none at %u",
            kernel->info->name, kernel->info->argument_count, index);
    return CL_SUCCESS;
}

static cl_int set_buffer(cl_kernel kernel, cl_uint index, cl_mem buffer)
{
    if (buffer)
        TRY(check_buffer(kernel->context, buffer));
    return kernel_set_argument(kernel, index, (struct kernel_argument){.memory = buffer}, NULL, 0);
}

/* Whether a kernel's parameter of the type named `name` takes this image. Without a name, any will do. */
static bool image_suits_type(cl_mem image, const char *name)
{
    static const struct {
        const char *prefix;
        cl_mem_object_type type;
    } types[] = {{"image1d_array", CL_MEM_OBJECT_IMAGE1D_ARRAY},
                 {"image1d_buffer", CL_MEM_OBJECT_IMAGE1D_BUFFER},
                 {"image1d_t", CL_MEM_OBJECT_IMAGE1D},
                 {"image2d_array", CL_MEM_OBJECT_IMAGE2D_ARRAY},
                 {"image2d_t", CL_MEM_OBJECT_IMAGE2D},
                 {"image2d_depth", CL_MEM_OBJECT_IMAGE2D},
                 {"image3d_t", CL_MEM_OBJECT_IMAGE3D}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strncmp(name, types[i].prefix, strlen(types[i].prefix)) == 0)
            return image->type == types[i].type;
    return image->type != CL_MEM_OBJECT_BUFFER;
}

static cl_int set_image(cl_kernel kernel, cl_uint index, cl_mem image)
{
    const struct argument_info *declared = &kernel->info->arguments[index];
    TRY(check_handle(image, OBJECT_MEMORY));
    REQUIRE(image->context == kernel->context, CL_INVALID_CONTEXT, "the image belongs to another context");
    REQUIRE(image_suits_type(image, declared->type_name), CL_INVALID_MEM_OBJECT,
            "argument %u needs an image of type %s", index, declared->type_name);
    REQUIRE(!(declared->access_qualifier == CL_KERNEL_ARG_ACCESS_READ_ONLY && image->flags & CL_MEM_WRITE_ONLY) &&
                !(declared->access_qualifier == CL_KERNEL_ARG_ACCESS_WRITE_ONLY && image->flags & CL_MEM_READ_ONLY),
            CL_INVALID_ARG_VALUE, "the image's flags forbid the access that argument %u declares", index);
    return kernel_set_argument(kernel, index, (struct kernel_argument){.memory = image}, &image->image.argument, 0);
}

static cl_int set_sampler(cl_kernel kernel, cl_uint index, cl_sampler sampler)
{
    TRY(check_handle(sampler, OBJECT_SAMPLER));
    REQUIRE(sampler->context == kernel->context, CL_INVALID_CONTEXT, "the sampler belongs to another context");
    uint64_t bits = sampler_bits(sampler->normalized, sampler->addressing_mode, sampler->filter_mode);
    uint64_t settings = foreign_sampler(sampler->normalized, sampler->addressing_mode, sampler->filter_mode);
    return kernel_set_argument(kernel, index, (struct kernel_argument){.sampler = settings}, &bits, sizeof bits);
}

/* Where nothing is known about the argument, a value that equals a live handle is taken for that. */
static cl_int set_undescribed(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    REQUIRE(size, CL_INVALID_ARG_SIZE, "argument %u has a size of 0", index);
    if (!value)
        return kernel_set_argument(kernel, index, (struct kernel_argument){.local_bytes = size}, NULL, 0);
    void *handle = NULL;
    if (size == sizeof handle)
        memcpy(&handle, value, sizeof handle);
    if (handle_is_live(handle, OBJECT_SAMPLER))
        return set_sampler(kernel, index, handle);
    if (!handle_is_live(handle, OBJECT_MEMORY))
        return kernel_set_argument(kernel, index, (struct kernel_argument){0}, value, size);
    TRY(check_memory(kernel->context, handle));
    return kernel_set_argument(kernel, index, (struct kernel_argument){.memory = handle}, NULL, 0);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    TRY(check_index(kernel, arg_index));
    const struct argument_info *declared = &kernel->info->arguments[arg_index];
    if (kernel->info->lacks_argument_info)
        return set_undescribed(kernel, arg_index, arg_size, arg_value);
    if (declared->kind == ARGUMENT_LOCAL) {
        REQUIRE(!arg_value, CL_INVALID_ARG_VALUE, "argument %u is local, so its value must be NULL", arg_index);
        return kernel_set_argument(kernel, arg_index, (struct kernel_argument){.local_bytes = arg_size}, NULL, 0);
    }
    size_t size = declared->kind == ARGUMENT_VALUE ? declared->size : sizeof(cl_mem);
    bool size_is_unknown = !size && kernel->values;
    REQUIRE(size_is_unknown ? arg_size != 0 : arg_size == size, CL_INVALID_ARG_SIZE,
            "argument %u of kernel %s takes %zu bytes, not %zu", arg_index, kernel->info->name, size, arg_size);
    if (declared->kind == ARGUMENT_VALUE) {
        REQUIRE(arg_value, CL_INVALID_ARG_VALUE, "the value of argument %u is NULL", arg_index);
        return kernel_set_argument(kernel, arg_index, (struct kernel_argument){0}, arg_value, arg_size);
    }
    void *handle = NULL;
    if (arg_value)
        memcpy(&handle, arg_value, sizeof handle);
    if (declared->kind == ARGUMENT_IMAGE)
        return set_image(kernel, arg_index, handle);
    if (declared->kind == ARGUMENT_SAMPLER)
        return set_sampler(kernel, arg_index, handle);
    return set_buffer(kernel, arg_index, handle);
}

static cl_int set_address(cl_kernel kernel, cl_uint index, uint64_t address, cl_int if_no_pointer)
{
    TRY(check_index(kernel, index));
    enum argument_kind kind = kernel->info->arguments[index].kind;
    REQUIRE(kind == ARGUMENT_GLOBAL || kind == ARGUMENT_CONSTANT || kernel->info->lacks_argument_info, if_no_pointer,
            "argument %u is not a global or constant pointer", index);
    return kernel_set_argument(kernel, index, (struct kernel_argument){.is_raw_pointer = address != 0}, &address,
                               sizeof address);
}

static cl_int check_svm(cl_kernel kernel)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    for (cl_uint i = 0; i < kernel->context->device_count; i++)
        if (kernel->context->devices[i]->description.svm)
            return CL_SUCCESS;
    return FAIL(CL_INVALID_OPERATION, "no device of the context has SVM");
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint arg_index, const void *arg_value)
{
    TRY(check_svm(kernel));
    return set_address(kernel, arg_index, (uintptr_t)arg_value, CL_INVALID_ARG_VALUE);
}

cl_int clSetKernelArgDevicePointerEXT(cl_kernel kernel, cl_uint index, cl_ulong address)
{
    return set_address(kernel, index, address, CL_INVALID_ARG_INDEX);
}

cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info param_name, size_t param_value_size,
                           const void *param_value)
{
    TRY(check_handle(kernel, OBJECT_KERNEL));
    REQUIRE(param_value || !param_value_size, CL_INVALID_VALUE, "the value is NULL");
    if (param_name == CL_KERNEL_EXEC_INFO_SVM_PTRS || param_name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM)
        TRY(check_svm(kernel));
    switch (param_name) {
    case CL_KERNEL_EXEC_INFO_SVM_PTRS:
    case CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT:
    case CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL:
        REQUIRE(param_value_size % sizeof(void *) == 0, CL_INVALID_VALUE, "the value must be a list of addresses");
        kernel->has_indirect_access |= param_value_size > 0;
        return CL_SUCCESS;
    case CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM:
    case CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL:
    case CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL:
    case CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL:
        REQUIRE(param_value_size == sizeof(cl_bool), CL_INVALID_VALUE, "the value must be a cl_bool");
        kernel->has_indirect_access |= *(const cl_bool *)param_value != CL_FALSE;
        return CL_SUCCESS;
    default:
        return FAIL(CL_INVALID_VALUE, "unknown parameter 0x%X", param_name);
    }
}

static cl_kernel_arg_address_qualifier address_qualifier(enum argument_kind kind)
{
    switch (kind) {
    case ARGUMENT_GLOBAL:
    case ARGUMENT_IMAGE:
        return CL_KERNEL_ARG_ADDRESS_GLOBAL;
    case ARGUMENT_CONSTANT:
        return CL_KERNEL_ARG_ADDRESS_CONSTANT;
    case ARGUMENT_LOCAL:
        return CL_KERNEL_ARG_ADDRESS_LOCAL;
    default:
        return CL_KERNEL_ARG_ADDRESS_PRIVATE;
    }
}

cl_int clGetKernelArgInfo(cl_kernel kernel, cl_uint arg_indx, cl_kernel_arg_info param_name, size_t param_value_size,
                          void *param_value, size_t *param_value_size_ret)
{
    TRY(check_index(kernel, arg_indx));
    REQUIRE(program_offers_argument_info(kernel->program), CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "the program was built without -cl-kernel-arg-info");
    REQUIRE(!kernel->info->lacks_argument_info, CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
            "the device's driver says nothing about the arguments");
    const struct argument_info *declared = &kernel->info->arguments[arg_indx];
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
        return ANSWER(query, cl_kernel_arg_address_qualifier, address_qualifier(declared->kind));
    case CL_KERNEL_ARG_ACCESS_QUALIFIER:
        return ANSWER(query, cl_kernel_arg_access_qualifier, declared->access_qualifier);
    case CL_KERNEL_ARG_TYPE_QUALIFIER:
        return ANSWER(query, cl_kernel_arg_type_qualifier, declared->type_qualifier);
    case CL_KERNEL_ARG_TYPE_NAME:
        return answer_string(query, declared->type_name);
    case CL_KERNEL_ARG_NAME:
        return answer_string(query, declared->name);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
