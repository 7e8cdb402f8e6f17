/* `weft explain`: what the vectoriser makes of each kernel in a source file. */
#include "cli/cli.h"
#include "cli/opencl.h"
#include "cli/source.h"

#include "formats/tools_extension.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KERNEL, LOCAL_SIZE, OPTIONS };

struct request {
    const char *path, *kernel, *options;
    size_t local_size[3]; /* zeros if it may be any */
};

struct session {
    const cl_icd_dispatch *opencl;
    cl_device_id device;
    cl_command_queue queue;
    explain_kernel_function *explain;
};

static bool parse_local_size(const char *text, size_t size[3])
{
    size[0] = size[1] = size[2] = 1;
    for (int i = 0; i < 3 && *text >= '1' && *text <= '9'; i++) {
        char *end = NULL;
        size[i] = strtoul(text, &end, 10);
        if (*end != ',' && *end != 'x')
            return !*end;
        text = end + 1;
    }
    return false;
}

static int report_failed_build(const struct session *session, cl_program program, const char *path)
{
    size_t size = 0;
    session->opencl->clGetProgramBuildInfo(program, session->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log && session->opencl->clGetProgramBuildInfo(program, session->device, CL_PROGRAM_BUILD_LOG, size, log,
                                                      NULL) == CL_SUCCESS)
        print_build_log(log, path);
    free(log);
    return complain(STATUS_FAILURE, "%s does not build", path);
}

static int explain_kernel(const struct session *session, const struct request *request, cl_program program,
                          const char *name)
{
    const char *text = NULL;
    cl_kernel kernel = session->opencl->clCreateKernel(program, name, NULL);
    if (!kernel)
        return complain(STATUS_FAILURE, "%s has no kernel \"%s\"", request->path, name);
    cl_int code = session->explain(session->queue, kernel, request->local_size[0] ? request->local_size : NULL, &text);
    if (code == CL_SUCCESS)
        printf("kernel %s\n%s", name, text);
    session->opencl->clReleaseKernel(kernel);
    if (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE)
        return complain(STATUS_FAILURE, "kernel %s cannot run with that local size", name);
    return code == CL_SUCCESS ? STATUS_SUCCESS
                              : complain(STATUS_FAILURE, "kernel %s does not compile; WEFT_LOG=error says why", name);
}

static int explain_program(const struct session *session, const struct request *request, cl_program program)
{
    if (request->kernel)
        return explain_kernel(session, request, program, request->kernel);
    size_t size = 0;
    session->opencl->clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = calloc(size + 1, 1), *rest = names;
    if (!names)
        return complain(STATUS_FAILURE, "out of memory");
    session->opencl->clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    int status = *names ? STATUS_SUCCESS : complain(STATUS_FAILURE, "%s has no kernels", request->path);
    while (rest && status == STATUS_SUCCESS) {
        status = explain_kernel(session, request, program, strsep(&rest, ";"));
        printf("%s", rest && status == STATUS_SUCCESS ? "\n" : "");
    }
    free(names);
    return status;
}

static int explain_source(const struct platform *platform, const struct request *request, const struct bytes *source)
{
    const cl_icd_dispatch *opencl = platform->opencl;
    struct session session = {.opencl = opencl,
                              .device = platform->devices[0],
                              .explain = (explain_kernel_function *)opencl->clGetExtensionFunctionAddressForPlatform(
                                  platform->id, "clExplainKernelWEFT")};
    struct bytes options = {0};
    bytes_printf(&options, "-g ");
    append_build_options(&options, request->options, request->path);
    const char *text = source->size ? source->data : "";
    cl_context context = opencl->clCreateContext(NULL, 1, &session.device, NULL, NULL, NULL);
    cl_program program = opencl->clCreateProgramWithSource(context, 1, &text, &source->size, NULL);
    session.queue = opencl->clCreateCommandQueueWithProperties(context, session.device, NULL, NULL);
    int status;
    if (!program || !session.queue || options.failed)
        status = complain(STATUS_FAILURE, "out of memory");
    else if (opencl->clBuildProgram(program, 1, &session.device, options.data, NULL, NULL) != CL_SUCCESS)
        status = report_failed_build(&session, program, request->path);
    else
        status = explain_program(&session, request, program);
    opencl->clReleaseCommandQueue(session.queue);
    opencl->clReleaseProgram(program);
    opencl->clReleaseContext(context);
    bytes_free(&options);
    return status;
}

static int explain(const struct invocation *invocation)
{
    const char *const *values = invocation->values;
    struct request request = {
        .path = invocation->operands[0], .kernel = values[KERNEL], .options = values[OPTIONS] ? values[OPTIONS] : ""};
    if (values[LOCAL_SIZE] && !parse_local_size(values[LOCAL_SIZE], request.local_size))
        return complain(STATUS_USAGE, "\"%s\" is no local size; write one like 256 or 16,16", values[LOCAL_SIZE]);
    /* Only the CPU explains its code, and a GPU would come first. */
    if (unsetenv("WEFT_PLAN") != 0 || setenv("WEFT_DEVICES", "cpu", true) != 0)
        return complain(STATUS_FAILURE, "out of memory");
    struct platform platform;
    struct bytes source = {0};
    int status = read_source(request.path, &source);
    if (status == STATUS_SUCCESS && (status = open_platform(&platform)) == STATUS_SUCCESS) {
        status = explain_source(&platform, &request, &source);
        free(platform.devices);
    }
    bytes_free(&source);
    return status;
}

const struct subcommand explain_command = {
    .name = "explain",
    .summary = "say how each kernel is vectorised, and which lines hold it back",
    .description = "Compiles the kernels in a source file for the CPU. Says for each how many work-items run at once, "
                   "and names the lines whose branches diverge or whose accesses are gathers or scatters.",
    .operands = "FILE.cl",
    .operands_in_words = "one file",
    .least_operands = 1,
    .most_operands = 1,
    .options = {[KERNEL] = {"kernel", "NAME", "only this kernel"},
                [LOCAL_SIZE] = {"local-size", "X[,Y[,Z]]", "the work-group size that it is launched with"},
                [OPTIONS] = {"options", "TEXT", "build options, such as '-DTILE=16 -cl-std=CL3.0'"}},
    .examples = {{"Explain every kernel of a file", "weft explain filters.cl"},
                 {"Explain one as the program builds and launches it",
                  "weft explain --kernel blur --local-size 16,16 --options -DRADIUS=3 filters.cl"}},
    .run = explain,
};
