/* What the fuzzers of binaries, cache entries and the compiler's replies share: an application that does all it can
 * with a program, and a sample of one. No machine code is ever loaded, so a launch ends before it would run. */
#pragma once

#include "core/compiler_process.h"
#include "core/includes.h"
#include "cpu.h"
#include "formats/compile_request.h"
#include "formats/kernel_abi.h"
#include "formats/kernel_image.h"

#include <sys/socket.h>

static struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    void *handles[3]; /* a buffer, an image and a sampler */
} application;

/* What each compiler that is started says: messages, each led by its type in a byte and its size in two. */
static struct reader compiler_script;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
/* An argument may have 2 GiB. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=32:allocator_may_return_null=1";
}

void *__wrap_library_open(const char *path)
{
    (void)path;
    return NULL;
}

/* Its id stays 0, so the library takes each for one that has ended. */
int __wrap_compiler_process_start(struct compiler_process *process)
{
    static int ends[2] = {-1, -1};
    close(ends[0]);
    close(ends[1]);
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    for (const uint8_t *head; (head = read_bytes(&compiler_script, 3));) {
        size_t size = min_u64(head[1] | head[2] << 8, compiler_script.rest.size);
        message_send(ends[1], head[0], (struct span){read_bytes(&compiler_script, size), size});
        if (head[0] != MESSAGE_OPEN)
            break;
    }
    process->socket = ends[0];
    return 0;
}

int __wrap_compiler_process_stop(struct compiler_process *process)
{
    (void)process;
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The input names no real file. */
static bool read_pretended_file(const char *path, struct bytes *answer)
{
    bytes_append_hash(answer, (struct hash){0});
    return strchr(path, '.');
}

static inline void open_application(void)
{
    includes_redirect(read_pretended_file);
    application.device = find_cpu();
    cl_context context = application.context = clCreateContext(NULL, 1, &application.device, NULL, NULL, NULL);
    application.queue = clCreateCommandQueue(context, application.device, 0, NULL);
    application.handles[0] = clCreateBuffer(context, 0, 64, NULL, NULL);
    application.handles[1] = clCreateImage2D(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, 2, 2, 0, NULL, NULL);
    application.handles[2] = clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
    require(application.queue && application.handles[0] && application.handles[1] && application.handles[2]);
}

static inline void set_argument(cl_kernel kernel, cl_uint index)
{
    static const char zeros[16];
    char text[64];
    for (cl_uint name = CL_KERNEL_ARG_ADDRESS_QUALIFIER; name <= CL_KERNEL_ARG_NAME; name++)
        clGetKernelArgInfo(kernel, index, name, sizeof text, text, NULL);
    clSetKernelArgSVMPointer(kernel, index, zeros);
    clSetKernelArg(kernel, index, sizeof zeros, zeros);
    clSetKernelArg(kernel, index, sizeof zeros, NULL);
    for (size_t i = 0; i < COUNT_OF(application.handles); i++)
        clSetKernelArg(kernel, index, sizeof(void *), (void *)&application.handles[i]);
}

static inline void use_kernel(cl_kernel kernel)
{
    static const cl_uint about_sub_groups[] = {CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                               CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
                                               CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, CL_KERNEL_MAX_NUM_SUB_GROUPS};
    size_t sizes[2] = {48, 2}, answer[8];
    cl_uint count = 0;
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES, sizeof answer, answer, NULL);
    for (cl_uint i = 0; i < count; i++)
        set_argument(kernel, i);
    for (cl_uint name = CL_KERNEL_WORK_GROUP_SIZE; name <= CL_KERNEL_PRIVATE_MEM_SIZE; name++)
        clGetKernelWorkGroupInfo(kernel, NULL, name, sizeof answer, answer, NULL);
    for (size_t i = 0; i < COUNT_OF(about_sub_groups); i++)
        clGetKernelSubGroupInfo(kernel, NULL, about_sub_groups[i], sizeof(size_t), sizes, sizeof(size_t), answer, NULL);
    cl_kernel clone = clCloneKernel(kernel, NULL);
    require(clEnqueueNDRangeKernel(application.queue, clone, 2, NULL, sizes, NULL, 0, NULL, NULL) != CL_SUCCESS);
    require(clEnqueueNDRangeKernel(application.queue, kernel, 2, NULL, sizes, sizes, 0, NULL, NULL) != CL_SUCCESS);
    clReleaseKernel(clone);
    clReleaseKernel(kernel);
}

/* Releases it too. Returns the number of kernels that it had. */
static inline cl_uint use_program(cl_program program)
{
    cl_kernel kernels[8];
    cl_uint count = 0;
    size_t answer[8];
    clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL);
    for (cl_uint name = CL_PROGRAM_BUILD_STATUS; name <= CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE; name++)
        clGetProgramBuildInfo(program, application.device, name, sizeof answer, answer, NULL);
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof answer, answer, NULL);
    if (clCreateKernelsInProgram(program, COUNT_OF(kernels), kernels, &count) != CL_SUCCESS)
        count = 0;
    for (cl_uint i = 0; i < count; i++)
        use_kernel(kernels[i]);
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof answer, answer, NULL);
    clReleaseProgram(program);
    return count;
}

static inline cl_uint use_source(void)
{
    return use_program(clCreateProgramWithSource(application.context, 1, &(const char *){"source"}, NULL, NULL));
}

/* A kernel with each kind of argument, and maybe program-scope variables. */
static inline void write_sample_kernels(struct bytes *out, bool has_variables)
{
    struct argument_info arguments[] = {
        {ARGUMENT_VALUE, 0, 16, false, CL_KERNEL_ARG_ACCESS_NONE, 0, "v", "int4"},
        {ARGUMENT_GLOBAL, 16, 8, true, CL_KERNEL_ARG_ACCESS_NONE, 0, "g", "int*"},
        {ARGUMENT_LOCAL, 24, 8, true, CL_KERNEL_ARG_ACCESS_NONE, 0, "l", "int*"},
        {ARGUMENT_SAMPLER, 32, 8, false, CL_KERNEL_ARG_ACCESS_NONE, 0, "s", "sampler_t"},
        {ARGUMENT_IMAGE, 40, sizeof(struct kernel_image), false, CL_KERNEL_ARG_ACCESS_READ_ONLY, 0, "i", "image2d_t"},
    };
    struct kernel_info kernel = {"k", "", arguments, COUNT_OF(arguments), 40 + sizeof(struct kernel_image)};
    struct kernel_info initializer = {"first", ""};
    program_info_write(out, &(struct program_info){&kernel, 1, has_variables * 4, has_variables ? &initializer : NULL});
}

static inline void write_sample_code(struct bytes *out)
{
    struct kernel_variant variant = {.level = CPU_X86_64};
    machine_code_write(out,
                       &(struct machine_code){WEFT_VERSION, {{0}}, "k", {(char *)&variant, sizeof variant}, {"c", 1}});
}

static inline void write_binary(struct bytes *out, struct span kernels, struct span codes)
{
    program_binary_write(out, &(struct program_binary){BINARY_EXECUTABLE, string_span("BC"), kernels, codes});
}

/* Without its checksum, which the fuzzers add to their input. */
static inline void write_sample_binary(struct bytes *out, bool has_code)
{
    struct bytes kernels = {0}, codes = {0};
    write_sample_kernels(&kernels, false);
    if (has_code)
        write_sample_code(&codes);
    write_binary(out, bytes_span(&kernels), bytes_span(&codes));
    out->size -= sizeof(struct hash);
    bytes_free(&kernels);
    bytes_free(&codes);
}
