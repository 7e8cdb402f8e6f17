/* Queries of programs and of their builds. */
#include "api/program.h"

static cl_int answer_text(struct query query, const struct bytes *text)
{
    return answer_string(query, text->data ? text->data : "");
}

/* The source is given back without the NULs that its strings held. */
static cl_int answer_source(struct query query, cl_program program)
{
    struct bytes source = {0};
    for (size_t start = 0; program->origin == PROGRAM_FROM_SOURCE && start < program->text.size;) {
        size_t length = strlen(program->text.data + start);
        bytes_append(&source, program->text.data + start, length);
        start += length + 1;
    }
    return answer_built(query, &source, true);
}

static cl_int binary_of(const struct program_build *build, struct span *binary)
{
    *binary = (struct span){0};
    return build->executable ? executable_binary(build->executable, binary) : CL_SUCCESS;
}

static cl_int answer_per_device(struct query query, cl_program program, cl_program_info name)
{
    struct bytes list = {0};
    for (cl_uint i = 0; i < program->device_count; i++) {
        if (name == CL_PROGRAM_DEVICES) {
            bytes_append(&list, &program->builds[i].device, sizeof(cl_device_id));
            continue;
        }
        struct span binary;
        cl_int code = binary_of(&program->builds[i], &binary);
        if (code != CL_SUCCESS) {
            bytes_free(&list);
            return code;
        }
        bytes_append(&list, &binary.size, sizeof binary.size);
    }
    return answer_built(query, &list, false);
}

/* The value is the caller's list of where to put each binary. */
static cl_int answer_binaries(struct query query, cl_program program)
{
    unsigned char **places = query.value;
    size_t size = program->device_count * sizeof *places;
    REQUIRE(!places || query.capacity >= size, CL_INVALID_VALUE, "the list needs %zu bytes", size);
    for (cl_uint i = 0; places && i < program->device_count; i++) {
        struct span binary = {0};
        if (places[i])
            TRY(binary_of(&program->builds[i], &binary));
        if (binary.size)
            memcpy(places[i], binary.data, binary.size);
    }
    if (query.size)
        *query.size = size;
    return CL_SUCCESS;
}

static cl_int answer_about_kernels(struct query query, cl_program program, cl_program_info name)
{
    const struct executable *executable = NULL;
    for (cl_uint i = 0; i < program->device_count && !executable; i++)
        executable = program_runnable(program, &program->builds[i]);
    REQUIRE(executable, CL_INVALID_PROGRAM_EXECUTABLE, "the program has been built for no device");
    const struct program_info *info = executable_info(executable);
    if (name == CL_PROGRAM_NUM_KERNELS)
        return ANSWER(query, size_t, info->kernel_count);
    if (name != CL_PROGRAM_KERNEL_NAMES)
        return ANSWER(query, cl_bool, CL_FALSE);
    struct bytes names = {0};
    for (uint32_t i = 0; i < info->kernel_count; i++)
        bytes_printf(&names, "%s%s", i ? ";" : "", info->kernels[i].name);
    return answer_built(query, &names, true);
}

static cl_int answer_program(struct query query, cl_program program, cl_program_info name)
{
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
        return answer_references(query, program);
    case CL_PROGRAM_CONTEXT:
        return ANSWER(query, cl_context, program->context);
    case CL_PROGRAM_NUM_DEVICES:
        return ANSWER(query, cl_uint, program->device_count);
    case CL_PROGRAM_SOURCE:
        return answer_source(query, program);
    case CL_PROGRAM_IL:
        return answer_bytes(query, program->text.data, program->origin == PROGRAM_FROM_IL ? program->text.size : 0);
    case CL_PROGRAM_DEVICES:
    case CL_PROGRAM_BINARY_SIZES:
        return answer_per_device(query, program, name);
    case CL_PROGRAM_BINARIES:
        return answer_binaries(query, program);
    case CL_PROGRAM_NUM_KERNELS:
    case CL_PROGRAM_KERNEL_NAMES:
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
        return answer_about_kernels(query, program, name);
    default:
        return UNKNOWN_QUERY(name);
    }
}

cl_int clGetProgramInfo(cl_program program, cl_program_info param_name, size_t param_value_size, void *param_value,
                        size_t *param_value_size_ret)
{
    TRY(check_handle(program, OBJECT_PROGRAM));
    pthread_mutex_lock(&program->lock);
    cl_int code =
        answer_program((struct query){param_value_size, param_value, param_value_size_ret}, program, param_name);
    pthread_mutex_unlock(&program->lock);
    return code;
}

static cl_int answer_build(struct query query, const struct program_build *build, cl_program_build_info name)
{
    const struct executable *executable = build->executable;
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
        return ANSWER(query, cl_build_status, build->status);
    case CL_PROGRAM_BUILD_OPTIONS:
        return answer_text(query, &build->options);
    case CL_PROGRAM_BUILD_LOG:
        return answer_text(query, &build->log);
    case CL_PROGRAM_BINARY_TYPE:
        return ANSWER(query, cl_program_binary_type,
                      executable ? executable_type(executable) : CL_PROGRAM_BINARY_TYPE_NONE);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
        return ANSWER(query, size_t, executable ? executable_info(executable)->variable_bytes : 0);
    default:
        return UNKNOWN_QUERY(name);
    }
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info param_name,
                             size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    TRY(check_handle(program, OBJECT_PROGRAM));
    TRY(check_handle(device, OBJECT_DEVICE));
    const struct program_build *build = program_find_build(program, device);
    REQUIRE(build, CL_INVALID_DEVICE, "the device is not the program's");
    pthread_mutex_lock(&program->lock);
    /* A sub-device that was not built itself runs what was built for its parent. */
    for (const struct program_build *parent; build->status == CL_BUILD_NONE && !build->executable &&
                                             (parent = program_find_build(program, build->device->parent));)
        build = parent;
    cl_int code = answer_build((struct query){param_value_size, param_value, param_value_size_ret}, build, param_name);
    pthread_mutex_unlock(&program->lock);
    return code;
}
