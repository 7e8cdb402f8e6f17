/* Building, compiling and linking. Each finishes, and calls its callback, before it returns. */
#include "api/program.h"
#include "core/compiler_process.h"
#include "core/includes.h"
#include "core/offline.h"

#include <stdlib.h>

typedef void build_callback(cl_program program, void *user_data);

static cl_int check_callback(build_callback *notify, const void *user_data)
{
    REQUIRE(notify || !user_data, CL_INVALID_VALUE, "there is user data but no callback");
    return CL_SUCCESS;
}

static cl_int check_build(cl_program program, const struct build_order *order, build_callback *notify,
                          const void *user_data)
{
    TRY(check_handle(program, OBJECT_PROGRAM));
    TRY(check_device_list(program->context, order->device_count, order->devices));
    for (cl_uint i = 0; i < order->device_count; i++)
        REQUIRE(program_find_build(program, order->devices[i]), CL_INVALID_DEVICE, "device %u is not the program's", i);
    return check_callback(notify, user_data);
}

static cl_int build_and_notify(cl_program program, const struct build_order *order, build_callback *notify,
                               void *user_data)
{
    cl_int code = program_build(program, order);
    if (notify && code != CL_INVALID_OPERATION)
        notify(program, user_data);
    return code;
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list, const char *options,
                      build_callback *pfn_notify, void *user_data)
{
    struct build_order order = {device_list, num_devices, options ? options : "", .links = true};
    TRY(check_build(program, &order, pfn_notify, user_data));
    REQUIRE(program->origin != PROGRAM_FROM_LINK, CL_INVALID_OPERATION, "the program came from clLinkProgram");
    return build_and_notify(program, &order, pfn_notify, user_data);
}

static cl_int check_inputs(cl_context context, const struct build_order *order)
{
    for (cl_uint i = 0; i < order->input_count; i++) {
        TRY(check_handle(order->inputs[i], OBJECT_PROGRAM));
        REQUIRE(order->inputs[i]->context == context, CL_INVALID_CONTEXT, "input %u is of another context", i);
    }
    return CL_SUCCESS;
}

static cl_int check_headers(cl_context context, const struct build_order *order)
{
    REQUIRE(!order->input_count == !order->inputs && !order->input_count == !order->input_names, CL_INVALID_VALUE,
            "the headers, their names and their number disagree");
    TRY(check_inputs(context, order));
    for (cl_uint i = 0; i < order->input_count; i++) {
        REQUIRE(order->input_names[i], CL_INVALID_VALUE, "header %u has no name", i);
        REQUIRE(order->inputs[i]->origin == PROGRAM_FROM_SOURCE, CL_INVALID_OPERATION, "header %u has no source", i);
    }
    return CL_SUCCESS;
}

cl_int clCompileProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list, const char *options,
                        cl_uint num_input_headers, const cl_program *input_headers, const char **header_include_names,
                        build_callback *pfn_notify, void *user_data)
{
    struct build_order order = {device_list,   num_devices,          options ? options : "", false,
                                input_headers, header_include_names, num_input_headers};
    TRY(check_build(program, &order, pfn_notify, user_data));
    if (program->origin == PROGRAM_FROM_SOURCE)
        TRY(check_headers(program->context, &order));
    else
        REQUIRE(program->origin == PROGRAM_FROM_IL, CL_INVALID_OPERATION, "the program has neither source nor IL");
    cl_int code = build_and_notify(program, &order, pfn_notify, user_data);
    return code == CL_BUILD_PROGRAM_FAILURE   ? CL_COMPILE_PROGRAM_FAILURE
           : code == CL_INVALID_BUILD_OPTIONS ? CL_INVALID_COMPILER_OPTIONS
                                              : code;
}

/* Keeps the devices for which every input has something to link. For the others, no input may have anything. */
static cl_int choose_link_devices(struct build_order *order, cl_device_id *chosen)
{
    cl_uint count = 0;
    for (cl_uint i = 0; i < order->device_count; i++) {
        cl_uint ready = 0;
        for (cl_uint j = 0; j < order->input_count; j++) {
            struct executable *linkable = program_linkable(order->inputs[j], order->devices[i]);
            ready += linkable != NULL;
            executable_release(linkable);
        }
        REQUIRE(!ready || ready == order->input_count, CL_INVALID_OPERATION,
                "only some of the inputs are compiled for device %u", i);
        if (ready)
            chosen[count++] = order->devices[i];
    }
    REQUIRE(count, CL_INVALID_OPERATION, "no input is a compiled object or a library");
    order->devices = chosen;
    order->device_count = count;
    return CL_SUCCESS;
}

static cl_int link_program(cl_context context, struct build_order order, cl_program *program)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    TRY(check_device_list(context, order.device_count, order.devices));
    REQUIRE(order.input_count && order.inputs, CL_INVALID_VALUE, "there is nothing to link");
    TRY(check_inputs(context, &order));
    if (!order.devices) {
        order.devices = context->devices;
        order.device_count = context->device_count;
    }

    *program = program_create(context, PROGRAM_FROM_LINK, order.devices, order.device_count);
    cl_device_id *chosen = calloc(order.device_count, sizeof *chosen);
    cl_int code = *program && chosen ? choose_link_devices(&order, chosen) : OUT_OF_MEMORY();
    if (code == CL_SUCCESS)
        code = program_build(*program, &order);
    free(chosen);
    return code == CL_BUILD_PROGRAM_FAILURE    ? CL_LINK_PROGRAM_FAILURE
           : code == CL_INVALID_BUILD_OPTIONS  ? CL_INVALID_LINKER_OPTIONS
           : code == CL_COMPILER_NOT_AVAILABLE ? CL_LINKER_NOT_AVAILABLE
                                               : code;
}

cl_program clLinkProgram(cl_context context, cl_uint num_devices, const cl_device_id *device_list, const char *options,
                         cl_uint num_input_programs, const cl_program *input_programs, build_callback *pfn_notify,
                         void *user_data, cl_int *errcode_ret)
{
    struct build_order order = {device_list,    num_devices, options ? options : "", true,
                                input_programs, NULL,        num_input_programs};
    cl_program program = NULL;
    cl_int code = check_callback(pfn_notify, user_data);
    if (code == CL_SUCCESS)
        code = link_program(context, order, &program);
    set_error(errcode_ret, code);
    /* A link that began gives a program even if it fails, since that holds the log. */
    if (code != CL_SUCCESS && code != CL_LINK_PROGRAM_FAILURE) {
        object_release(program);
        return NULL;
    }
    if (pfn_notify)
        pfn_notify(program, user_data);
    return program;
}

cl_int clRedirectIncludesWEFT(bool (*reader)(const char *path, struct bytes *answer))
{
    REQUIRE(reader, CL_INVALID_VALUE, "the function is NULL");
    includes_redirect(reader);
    return CL_SUCCESS;
}

cl_int clBuildOfflineWEFT(const struct offline_order *order, struct bytes *binary, struct bytes *log)
{
    REQUIRE(order && binary && log, CL_INVALID_VALUE, "an argument is NULL");
    return offline_build(order, binary, log);
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform)
{
    TRY(check_handle(platform, OBJECT_PLATFORM));
    return clUnloadCompiler();
}

cl_int clUnloadCompiler(void)
{
    compiler_processes_stop_idle();
    return CL_SUCCESS;
}
