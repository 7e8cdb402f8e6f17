/* Creating programs from source, SPIR-V and binaries. */
#include "api/program.h"

#include "core/backend.h"
#include "core/foreign_build.h"
#include "formats/spirv.h"

cl_int check_device_list(cl_context context, cl_uint count, const cl_device_id *devices)
{
    REQUIRE(!count == !devices, CL_INVALID_VALUE, "the list of devices and its length disagree");
    for (cl_uint i = 0; i < count; i++) {
        TRY(check_handle(devices[i], OBJECT_DEVICE));
        REQUIRE(context_has_device(context, devices[i]), CL_INVALID_DEVICE, "device %u is not in the context", i);
    }
    return CL_SUCCESS;
}

/* Ends a clCreateProgramWith... */
static cl_program deliver(cl_int code, cl_program program, cl_int *errcode_ret)
{
    set_error(errcode_ret, code);
    if (code == CL_SUCCESS)
        return program;
    object_release(program);
    return NULL;
}

static cl_int create_with_source(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                                 cl_program *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(count && strings, CL_INVALID_VALUE, "there is no source");
    for (cl_uint i = 0; i < count; i++)
        REQUIRE(strings[i], CL_INVALID_VALUE, "string %u is NULL", i);

    cl_program program = *result =
        program_create(context, PROGRAM_FROM_SOURCE, context->devices, context->device_count);
    if (!program)
        return OUT_OF_MEMORY();
    for (cl_uint i = 0; i < count; i++)
        bytes_append(&program->text, strings[i], lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
    return program->text.failed ? OUT_OF_MEMORY() : CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                                     cl_int *errcode_ret)
{
    cl_program program = NULL;
    cl_int code = create_with_source(context, count, strings, lengths, &program);
    return deliver(code, program, errcode_ret);
}

static cl_int create_with_il(cl_context context, const void *il, size_t length, cl_program *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(il && length, CL_INVALID_VALUE, "there is no IL");
    bool is_of_use = false;
    for (cl_uint i = 0; i < context->device_count; i++)
        is_of_use |= device_takes_spirv(context->devices[i]);
    REQUIRE(is_of_use, CL_INVALID_OPERATION, "no device of the context takes SPIR-V");

    cl_program program = *result = program_create(context, PROGRAM_FROM_IL, context->devices, context->device_count);
    if (!program)
        return OUT_OF_MEMORY();
    bytes_append(&program->text, il, length);
    bytes_append(&program->specialized, il, length);
    if (program->text.failed || program->specialized.failed)
        return OUT_OF_MEMORY();
    const char *problem = spirv_prepare(&program->specialized);
    REQUIRE(!problem, CL_INVALID_VALUE, "cannot use the IL: %s", problem);
    return CL_SUCCESS;
}

cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t length, cl_int *errcode_ret)
{
    cl_program program = NULL;
    cl_int code = create_with_il(context, il, length, &program);
    return deliver(code, program, errcode_ret);
}

static cl_int load_binary(struct program_build *build, const unsigned char *data, size_t length)
{
    REQUIRE(data && length, CL_INVALID_VALUE, "a binary is NULL or empty");
    if (build->device->backend->foreign)
        return foreign_import(build->device, (struct span){(const char *)data, length}, &build->executable);
    struct bytes binary = {0};
    bytes_append(&binary, data, length);
    return executable_create(&binary, true, &build->executable);
}

static cl_int create_with_binary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
                                 const unsigned char **binaries, cl_int *statuses, cl_program *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    TRY(check_device_list(context, count, devices));
    REQUIRE(count && lengths && binaries, CL_INVALID_VALUE, "the devices, the lengths or the binaries are missing");

    cl_program program = *result = program_create(context, PROGRAM_FROM_BINARY, devices, count);
    if (!program)
        return OUT_OF_MEMORY();
    cl_int code = CL_SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        cl_int status = load_binary(&program->builds[i], binaries[i], lengths[i]);
        if (statuses)
            statuses[i] = status;
        if (code == CL_SUCCESS || status == CL_INVALID_VALUE)
            code = status;
    }
    return code;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices, const cl_device_id *device_list,
                                     const size_t *lengths, const unsigned char **binaries, cl_int *binary_status,
                                     cl_int *errcode_ret)
{
    cl_program program = NULL;
    cl_int code = create_with_binary(context, num_devices, device_list, lengths, binaries, binary_status, &program);
    return deliver(code, program, errcode_ret);
}

static cl_int refuse_built_in_kernels(cl_context context, cl_uint count, const cl_device_id *devices)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    TRY(check_device_list(context, count, devices));
    return FAIL(CL_INVALID_VALUE, "no device has built-in kernels");
}

cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint num_devices, const cl_device_id *device_list,
                                             const char *kernel_names, cl_int *errcode_ret)
{
    (void)kernel_names;
    return deliver(refuse_built_in_kernels(context, num_devices, device_list), NULL, errcode_ret);
}

cl_int clRetainProgram(cl_program program)
{
    return retain_handle(program, OBJECT_PROGRAM);
}

cl_int clReleaseProgram(cl_program program)
{
    return release_handle(program, OBJECT_PROGRAM);
}

cl_int clSetProgramReleaseCallback(cl_program program, void (*pfn_notify)(cl_program, void *), void *user_data)
{
    (void)user_data;
    TRY(check_handle(program, OBJECT_PROGRAM));
    REQUIRE(pfn_notify, CL_INVALID_VALUE, "the callback is NULL");
    return FAIL(CL_INVALID_OPERATION, "no device supports destructors of program-scope variables");
}

/* Under the program's lock. */
static cl_int specialize(struct bytes *module, cl_uint id, size_t size, const void *value)
{
    size_t own_size = spirv_constant_size(module, id);
    REQUIRE(own_size, CL_INVALID_SPEC_ID, "the module has no specialisation constant %u", id);
    REQUIRE(value && size == own_size, CL_INVALID_VALUE, "constant %u needs a value of %zu bytes", id, own_size);
    spirv_set_constant(module, id, value);
    return CL_SUCCESS;
}

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint spec_id, size_t spec_size, const void *spec_value)
{
    TRY(check_handle(program, OBJECT_PROGRAM));
    REQUIRE(program->origin == PROGRAM_FROM_IL, CL_INVALID_PROGRAM, "the program was not created from IL");
    pthread_mutex_lock(&program->lock);
    cl_int code = specialize(&program->specialized, spec_id, spec_size, spec_value);
    pthread_mutex_unlock(&program->lock);
    return code;
}
