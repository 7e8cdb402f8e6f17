/* Having an implementation build a program. See driver.h. */
#include "formats/compile_request.h"
#include "formats/driver.h"

#include <stdlib.h>

enum { MAX_PROGRAM_DEVICES = 256 };

void driver_order_write(struct bytes *out, const struct driver_order *order)
{
    bytes_append_u32(out, order->kind);
    bytes_append_u32(out, order->links);
    bytes_append_string(out, order->options);
    bytes_append_block(out, order->text.data, order->text.size);
    bytes_append_block(out, order->headers.data, order->headers.size);
}

bool driver_order_read(struct span data, struct driver_order *order)
{
    struct reader reader = {.rest = data};
    order->kind = read_u32(&reader);
    order->links = read_u32(&reader);
    order->options = read_string(&reader);
    order->text = read_block(&reader);
    order->headers = read_block(&reader);
    return !reader.failed && order->kind <= DRIVER_LINK;
}

static cl_program from_source(const struct driver *driver, struct span text, cl_int *code)
{
    const char *source = text.size ? text.data : "\n";
    return driver->call->clCreateProgramWithSource(driver->context, 1, &source, &text.size, code);
}

static cl_program from_spirv(const struct driver *driver, struct span module, cl_int *code)
{
    cl_api_clCreateProgramWithIL create =
        driver_is_at_least(driver, 2, 1)
            ? driver->call->clCreateProgramWithIL
            : (cl_api_clCreateProgramWithIL)driver_extension(driver, "clCreateProgramWithILKHR");
    *code = CL_INVALID_OPERATION;
    return create ? create(driver->context, module.data, module.size, code) : NULL;
}

static cl_program from_binary(const struct driver *driver, struct span binary, cl_int *code)
{
    const unsigned char *data = (const unsigned char *)binary.data;
    cl_int status = CL_SUCCESS;
    cl_program program = driver->call->clCreateProgramWithBinary(driver->context, 1, &driver->device, &binary.size,
                                                                 &data, &status, code);
    *code = *code == CL_SUCCESS ? status : *code;
    return program;
}

static cl_int compile(const struct driver *driver, cl_program program, const char *options, struct span records)
{
    if (!driver_is_at_least(driver, 1, 2))
        return CL_COMPILER_NOT_AVAILABLE;
    size_t total = 0;
    struct build_input header;
    for (struct reader reader = {.rest = records}; build_input_read(&reader, &header);)
        total++;
    cl_program *headers = calloc(total + 1, sizeof *headers);
    const char **names = calloc(total + 1, sizeof *names);
    cl_int code = headers && names ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    cl_uint count = 0;
    for (struct reader reader = {.rest = records}; code == CL_SUCCESS && build_input_read(&reader, &header);) {
        names[count] = header.name;
        headers[count] = from_source(driver, header.contents, &code);
        count += code == CL_SUCCESS;
    }
    if (code == CL_SUCCESS)
        code = driver->call->clCompileProgram(program, 1, &driver->device, options, count, count ? headers : NULL,
                                              count ? names : NULL, NULL, NULL);
    while (count)
        driver->call->clReleaseProgram(headers[--count]);
    free(headers);
    free(names);
    return code;
}

static cl_int build_with(const struct driver *driver, cl_program program, const struct driver_order *order,
                         const char *option)
{
    struct bytes options = {0};
    bytes_printf(&options, "%s%s", option, order->options);
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (!options.failed && order->links)
        code = driver->call->clBuildProgram(program, 1, &driver->device, options.data, NULL, NULL);
    else if (!options.failed)
        code = compile(driver, program, options.data, order->headers);
    bytes_free(&options);
    return code;
}

static cl_int build(const struct driver *driver, cl_program program, const struct driver_order *order)
{
    if (order->kind != DRIVER_SOURCE || driver->is_weft || !driver_is_at_least(driver, 1, 2))
        return build_with(driver, program, order, "");
    /* The kinds of the arguments are wanted, whether or not the application may then ask for them. With that option
     * NVIDIA's compiler fails on a kernel that has none. */
    cl_int code = build_with(driver, program, order, "-cl-kernel-arg-info ");
    bool has_failed = code == CL_BUILD_PROGRAM_FAILURE || code == CL_COMPILE_PROGRAM_FAILURE;
    return has_failed && driver->is_nvidia ? build_with(driver, program, order, "") : code;
}

/* The program may be there even after a failure, with the log. */
static cl_int make(const struct driver *driver, const struct driver_order *order, const cl_program *inputs,
                   cl_uint input_count, cl_program *program)
{
    cl_int code = CL_SUCCESS;
    switch (order->kind) {
    case DRIVER_SOURCE:
        *program = from_source(driver, order->text, &code);
        break;
    case DRIVER_SPIRV:
        *program = from_spirv(driver, order->text, &code);
        break;
    case DRIVER_IMPORT:
        *program = from_binary(driver, order->text, &code);
        return code;
    case DRIVER_BINARY:
        code = input_count == 1 && inputs[0] ? driver->call->clRetainProgram(inputs[0]) : CL_INVALID_PROGRAM;
        *program = code == CL_SUCCESS ? inputs[0] : NULL;
        break;
    case DRIVER_LINK:
        if (!driver_is_at_least(driver, 1, 2))
            return CL_LINKER_NOT_AVAILABLE;
        *program = driver->call->clLinkProgram(driver->context, 1, &driver->device, order->options, input_count, inputs,
                                               NULL, NULL, &code);
        return code;
    }
    return code == CL_SUCCESS ? build(driver, *program, order) : code;
}

/* Compiling and linking have codes of their own for the same things. */
static cl_int as_build_code(cl_int code)
{
    switch (code) {
    case CL_COMPILE_PROGRAM_FAILURE:
    case CL_LINK_PROGRAM_FAILURE:
        return CL_BUILD_PROGRAM_FAILURE;
    case CL_INVALID_COMPILER_OPTIONS:
    case CL_INVALID_LINKER_OPTIONS:
        return CL_INVALID_BUILD_OPTIONS;
    case CL_LINKER_NOT_AVAILABLE:
        return CL_COMPILER_NOT_AVAILABLE;
    default:
        return code;
    }
}

static cl_int ask_build(const struct driver *driver, cl_program program, cl_program_build_info name, size_t size,
                        void *value, size_t *own_size)
{
    return driver->call->clGetProgramBuildInfo(program, driver->device, name, size, value, own_size);
}

static void write_log(const struct driver *driver, cl_program program, struct bytes *report)
{
    size_t size = 0;
    bool has_log = program && ask_build(driver, program, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) == CL_SUCCESS;
    char *log = has_log ? calloc(size + 1, 1) : NULL;
    if (log)
        ask_build(driver, program, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    bytes_append_string(report, log ? log : "");
    free(log);
}

static enum binary_type type_of(const struct driver *driver, cl_program program, const struct driver_order *order)
{
    if (order->kind != DRIVER_IMPORT && order->kind != DRIVER_LINK)
        return order->links ? BINARY_EXECUTABLE : BINARY_OBJECT;
    cl_program_binary_type type = 0;
    if (driver_is_at_least(driver, 1, 2))
        ask_build(driver, program, CL_PROGRAM_BINARY_TYPE, sizeof type, &type, NULL);
    return type == BINARY_OBJECT || type == BINARY_LIBRARY ? (enum binary_type)type : BINARY_EXECUTABLE;
}

/* Where that is unknown, the implementation has the last word at the launch. */
static bool needs_uniform_groups(const struct driver *driver, const struct driver_order *order)
{
    cl_bool allows_others = driver_is_at_least(driver, 2, 0);
    if (driver_is_at_least(driver, 3, 0))
        driver->call->clGetDeviceInfo(driver->device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT, sizeof allows_others,
                                      &allows_others, NULL);
    bool is_old_language = !strstr(order->options, "-cl-std=") || strstr(order->options, "-cl-std=CL1.");
    return !allows_others || (order->kind == DRIVER_SOURCE &&
                              (is_old_language || driver_has_name(order->options, "-cl-uniform-work-group-size")));
}

static cl_int write_kernels(const struct driver *driver, cl_program program, bool uniform, struct bytes *out)
{
    cl_uint count = 0;
    cl_int code = driver->call->clCreateKernelsInProgram(program, 0, NULL, &count);
    if (code != CL_SUCCESS || !count)
        return code;
    cl_kernel *kernels = calloc(count, sizeof *kernels);
    if (!kernels)
        return CL_OUT_OF_HOST_MEMORY;
    code = driver->call->clCreateKernelsInProgram(program, count, kernels, NULL);
    bool created = code == CL_SUCCESS;
    bytes_append_u32(out, count);
    for (cl_uint i = 0; created && i < count; i++) {
        if (code == CL_SUCCESS)
            code = driver_kernel_write(driver, kernels[i], uniform, out);
        driver->call->clReleaseKernel(kernels[i]);
    }
    free(kernels);
    return code == CL_SUCCESS && out->failed ? CL_OUT_OF_HOST_MEMORY : code;
}

cl_program driver_build(const struct driver *driver, const struct driver_order *order, const cl_program *inputs,
                        cl_uint input_count, struct bytes *report)
{
    cl_program program = NULL;
    cl_int code = as_build_code(make(driver, order, inputs, input_count, &program));
    enum binary_type type = code == CL_SUCCESS ? type_of(driver, program, order) : BINARY_EXECUTABLE;
    struct bytes kernels = {0};
    size_t variable_bytes = 0;
    if (code == CL_SUCCESS && type == BINARY_EXECUTABLE && order->kind != DRIVER_IMPORT) {
        code = write_kernels(driver, program, needs_uniform_groups(driver, order), &kernels);
        if (driver_is_at_least(driver, 2, 0))
            ask_build(driver, program, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof variable_bytes,
                      &variable_bytes, NULL);
    }
    bytes_append_u32(report, (uint32_t)code);
    write_log(driver, order->kind == DRIVER_IMPORT ? NULL : program, report);
    bytes_append_u32(report, type);
    bytes_append_u64(report, variable_bytes);
    bytes_append_block(report, kernels.data, code == CL_SUCCESS ? kernels.size : 0);
    bytes_free(&kernels);
    if (code == CL_SUCCESS || !program)
        return program;
    driver->call->clReleaseProgram(program);
    return NULL;
}

bool driver_report_read(struct span data, struct driver_report *report)
{
    struct reader reader = {.rest = data};
    *report = (struct driver_report){.code = (cl_int)read_u32(&reader), .type = BINARY_EXECUTABLE};
    report->log = read_string(&reader);
    report->type = read_u32(&reader);
    report->info.variable_bytes = read_u64(&reader);
    struct reader kernels = {.rest = read_block(&reader)};
    uint32_t count = kernels.rest.size ? read_u32(&kernels) : 0;
    bool known = report->type == BINARY_OBJECT || report->type == BINARY_LIBRARY || report->type == BINARY_EXECUTABLE;
    if (reader.failed || !known || report->code > CL_SUCCESS || count > kernels.rest.size / sizeof(uint64_t))
        return false;
    report->info.kernels = calloc((size_t)count + 1, sizeof *report->info.kernels);
    if (!report->info.kernels)
        return false;
    report->info.kernel_count = count;
    for (uint32_t i = 0; i < count; i++)
        if (!driver_kernel_read(&kernels, &report->info.kernels[i]))
            return false;
    return true;
}

cl_int driver_binary(const struct driver *driver, cl_program program, struct bytes *binary)
{
    /* The answers have an entry for each of the program's devices, which may be all of the context's. */
    cl_device_id devices[MAX_PROGRAM_DEVICES];
    size_t sizes[MAX_PROGRAM_DEVICES] = {0}, list_bytes = 0, own = 0;
    void *places[MAX_PROGRAM_DEVICES] = {0};
    cl_api_clGetProgramInfo ask = driver->call->clGetProgramInfo;
    cl_int code = ask(program, CL_PROGRAM_DEVICES, sizeof devices, devices, &list_bytes);
    if (code != CL_SUCCESS)
        return code;
    while (own + 1 < list_bytes / sizeof *devices && devices[own] != driver->device)
        own++;
    code = ask(program, CL_PROGRAM_BINARY_SIZES, list_bytes, sizes, NULL);
    if (code != CL_SUCCESS || !sizes[own])
        return code;
    places[own] = bytes_extend(binary, sizes[own]);
    return places[own] ? ask(program, CL_PROGRAM_BINARIES, list_bytes, places, NULL) : CL_OUT_OF_HOST_MEMORY;
}
