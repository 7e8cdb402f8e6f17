/* The steps that build and run kernels. See application.h. */
#include "application.h"

#include "api/command_buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_WAITS 0, NULL
#define PARAMETERS "(global uint *to, global const uint *from, uint value)"
#define ADVANCE(addend) \
    "kernel void advance" PARAMETERS "{ size_t i = get_global_id(0); to[i] = 3 * from[i] + value + " addend "; }"

static const size_t items = ITEMS;

static cl_int from_source(struct application *application, const char *source, cl_program *program)
{
    CREATE(*program, clCreateProgramWithSource(application->context, 1, &source, NULL, &code));
    return CL_SUCCESS;
}

/* For the first device. */
static cl_int build(struct application *application, const char *source, const char *options, cl_program *program)
{
    TRY(from_source(application, source, program));
    CALL(clBuildProgram(*program, 1, application->devices, options, NULL, NULL));
    return CL_SUCCESS;
}

static cl_int set_arguments(struct application *application, cl_kernel kernel, cl_uint value)
{
    CALL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &application->second));
    CALL(clSetKernelArg(kernel, 1, sizeof(cl_mem), &application->first));
    CALL(clSetKernelArg(kernel, 2, sizeof value, &value));
    return CL_SUCCESS;
}

static cl_int run_and_check(struct application *application, cl_kernel kernel, cl_uint addend)
{
    cl_command_queue queue = application->queues[0];
    TRY(write_input(application, queue, application->first));
    TRY(set_arguments(application, kernel, application->round));
    CALL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, NO_WAITS, NULL));
    TRY(read_back(application, queue, application->second));
    expect_values(application, application->output, 0, ITEMS, 3, application->round + addend);
    return CL_SUCCESS;
}

static cl_int check_program(struct application *application, cl_program program, cl_uint addend)
{
    cl_kernel kernel = NULL;
    CREATE(kernel, clCreateKernel(program, "advance", &code));
    return run_and_check(application, kernel, addend);
}

/* The bridged test driver has no compiler, and only a kernel that adds two buffers. */
static bool is_test_driver(cl_device_id device)
{
    char name[256] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    return strstr(name, "Offline");
}

static cl_int build_for(struct application *application, cl_device_id device, cl_kernel *kernel)
{
    static const unsigned char binary[] = "OFFLINE\xfd";
    cl_program program = NULL;
    if (is_test_driver(device))
        CREATE(program, clCreateProgramWithBinary(application->context, 1, &device, &(size_t){sizeof binary},
                                                  &(const unsigned char *){binary}, NULL, &code));
    else
        TRY(from_source(application, ADVANCE("0"), &program));
    CALL(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    CREATE(*kernel, clCreateKernel(program, is_test_driver(device) ? "add" : "advance", &code));
    return CL_SUCCESS;
}

cl_int build_kernels(struct application *application)
{
    for (cl_uint i = 0; i < application->device_count; i++)
        TRY(build_for(application, application->devices[i], &application->kernels[i]));
    return CL_SUCCESS;
}

/* A chain through all devices and back to the first, so that the buffers move. */
cl_int launch(struct application *application)
{
    cl_mem buffers[] = {application->first, application->second};
    cl_uint factor = 1, addend = 0, turns = application->device_count + 1;
    cl_event previous = NULL;
    ENQUEUE(previous, clEnqueueWriteBuffer, application->queues[0], buffers[0], CL_FALSE, 0, BYTES, application->input,
            NO_WAITS);
    for (cl_uint turn = 0; turn < turns; turn++) {
        cl_uint i = turn % application->device_count;
        cl_kernel kernel = application->kernels[i];
        bool adds = is_test_driver(application->devices[i]);
        CALL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[!(turn % 2)]));
        CALL(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[turn % 2]));
        CALL(adds ? clSetKernelArg(kernel, 2, sizeof(cl_mem), &buffers[turn % 2])
                  : clSetKernelArg(kernel, 2, sizeof turn, &turn));
        cl_event awaited = previous;
        ENQUEUE(previous, clEnqueueNDRangeKernel, application->queues[i], kernel, 1, NULL, &items, NULL, 1, &awaited);
        factor *= adds ? 2 : 3;
        addend = adds ? 2 * addend : 3 * addend + turn;
    }
    TRY(clWaitForEvents(1, &previous));
    TRY(read_back(application, application->queues[0], buffers[turns % 2]));
    expect_values(application, application->output, 0, ITEMS, factor, addend);
    return CL_SUCCESS;
}

/* They leave the first buffer as it is. */
static cl_int record_image_commands(struct application *application, cl_command_buffer_khr commands)
{
    const size_t left[3] = {0}, right[3] = {1}, texel[3] = {1, 1, 1};
    cl_mem image = NULL;
    CREATE(image,
           clCreateImage2D(application->context, 0, &(cl_image_format){CL_R, CL_UNSIGNED_INT32}, 2, 1, 0, NULL, &code));
    CALL(record_fill_image(commands, NULL, NULL, image, (cl_uint[4]){7}, left, texel, NO_WAITS, NULL, NULL));
    CALL(record_copy_image(commands, NULL, NULL, image, image, left, right, texel, NO_WAITS, NULL, NULL));
    CALL(record_copy_image_to_buffer(commands, NULL, NULL, image, application->second, right, texel, 0, NO_WAITS, NULL,
                                     NULL));
    return CL_SUCCESS;
}

cl_int replay_commands(struct application *application)
{
    cl_command_queue queue = application->queues[0];
    cl_kernel clone = NULL;
    cl_command_buffer_khr commands = NULL;
    TRY(set_arguments(application, application->kernels[0], 1));
    CREATE(clone, clCloneKernel(application->kernels[0], &code));
    CREATE(commands, clCreateCommandBufferKHR(1, &queue, (cl_command_buffer_properties_khr[]){0}, &code));
    CALL(record_fill_buffer(commands, NULL, NULL, application->second, "", 1, 0, BYTES, NO_WAITS, NULL, NULL));
    CALL(record_launch(commands, NULL, NULL, clone, 1, NULL, &items, NULL, NO_WAITS, NULL, NULL));
    CALL(record_copy_buffer(commands, NULL, NULL, application->second, application->first, 0, 0, BYTES, NO_WAITS, NULL,
                            NULL));
    TRY(record_image_commands(application, commands));
    CALL(clFinalizeCommandBufferKHR(commands));
    TRY(write_input(application, queue, application->first));
    for (int i = 0; i < 2; i++)
        CALL(clEnqueueCommandBufferKHR(0, NULL, commands, NO_WAITS, NULL));
    TRY(read_back(application, queue, application->first));
    expect_values(application, application->output, 0, ITEMS, 9, 4);
    return CL_SUCCESS;
}

/* Program-scope variables, local memory, a barrier, an image and a sampler. */
cl_int use_kernel_features(struct application *application)
{
    static const char source[] =
        "global uint start = 5; global uint *global pointer = &start;"
        "kernel void advance(global uint *to, global const uint *from, uint value,"
        "                    local uint *shared, read_only image2d_t image, sampler_t sampler) {"
        "    size_t i = get_global_id(0);"
        "    if (!get_local_id(0)) *shared = *pointer + read_imageui(image, sampler, (int2)0).x;"
        "    barrier(CLK_LOCAL_MEM_FENCE);"
        "    to[i] = 3 * from[i] + value + *shared;"
        "}";
    cl_program program = NULL;
    cl_kernel kernel = NULL;
    cl_mem image = NULL;
    cl_sampler sampler = NULL;
    TRY(build(application, source, "-cl-std=CL3.0 -cl-kernel-arg-info", &program));
    CALL(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    own(application, kernel);
    CREATE(image, clCreateImage2D(application->context, CL_MEM_COPY_HOST_PTR,
                                  &(cl_image_format){CL_R, CL_UNSIGNED_INT32}, 1, 1, 0, &(cl_uint){2}, &code));
    cl_sampler_properties properties[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, 0};
    CREATE(sampler, clCreateSamplerWithProperties(application->context, properties, &code));
    CALL(clSetKernelArg(kernel, 3, sizeof(cl_uint), NULL));
    CALL(clSetKernelArg(kernel, 4, sizeof image, &image));
    CALL(clSetKernelArg(kernel, 5, sizeof sampler, &sampler));
    char text[64] = "";
    CALL(clGetKernelArgInfo(kernel, 3, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
    expect(strcmp(text, "shared") == 0, "an argument is called %s", text);
    CALL(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof text, text, NULL));
    expect(strcmp(text, "advance") == 0, "the kernels are called %s", text);
    return run_and_check(application, kernel, 7);
}

cl_int print(struct application *application)
{
    cl_program program = NULL;
    TRY(build(application, ADVANCE("(i ? 0 : 0 * printf(\"%0300u %s\\n\", value, \"end\"))"), NULL, &program));
    expect(freopen("printed", "w+", stdout), "cannot redirect the output");
    TRY(check_program(application, program, 0));
    char printed[512] = "", expected[512];
    (void)snprintf(expected, sizeof expected, "%0300u end\n", application->round);
    expect(fseek(stdout, 0, SEEK_SET) == 0 && fgets(printed, sizeof printed, stdout) && strcmp(printed, expected) == 0,
           "output is missing without an error");
    return CL_SUCCESS;
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    expect(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

/* If the first header cannot be read, the second must not take its place. */
cl_int include_files(struct application *application)
{
    mkdirat(AT_FDCWD, "first", S_IRWXU);
    mkdirat(AT_FDCWD, "second", S_IRWXU);
    write_text("first/addend.h", "#define ADDEND 11\n");
    write_text("second/addend.h", "#define ADDEND 12\n");
    for (int i = 0; i < 2; i++) {
        cl_program program = NULL;
        TRY(build(application, "#include <addend.h>\n" ADVANCE("ADDEND"), "-I none -I first -I second", &program));
        TRY(check_program(application, program, 11));
    }
    return CL_SUCCESS;
}

cl_int compile_and_link(struct application *application)
{
    cl_program header = NULL, parts[2], library = NULL, linked = NULL;
    TRY(from_source(application, "uint addend(void);", &header));
    TRY(from_source(application, "#include \"addend.h\"\n" ADVANCE("addend()"), &parts[0]));
    TRY(from_source(application, "uint addend(void) { return 13; }", &parts[1]));
    for (int i = 0; i < 2; i++)
        CALL(clCompileProgram(parts[i], 1, application->devices, NULL, 1, &header, &(const char *){"addend.h"}, NULL,
                              NULL));
    cl_context context = application->context;
    CREATE(library, clLinkProgram(context, 0, NULL, "-create-library", 1, &parts[1], NULL, NULL, &code));
    CREATE(linked, clLinkProgram(context, 0, NULL, NULL, 2, (cl_program[]){parts[0], library}, NULL, NULL, &code));
    return check_program(application, linked, 13);
}

static cl_int build_in_vain(cl_program program, cl_device_id device)
{
    cl_int code = clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    expect(code != CL_SUCCESS, "a broken program was built");
    return code == CL_BUILD_PROGRAM_FAILURE ? CL_SUCCESS : code;
}

cl_int fail_to_build(struct application *application)
{
    cl_program program = NULL;
    TRY(from_source(application, ADVANCE("undeclared"), &program));
    CALL(build_in_vain(program, application->devices[0]));
    char log[4096] = "";
    CALL(clGetProgramBuildInfo(program, application->devices[0], CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    expect(strstr(log, "undeclared"), "the log lacks the error: %s", log);
    return CL_SUCCESS;
}

cl_int reload_binary(struct application *application)
{
    static unsigned char binary[1 << 18];
    cl_program original = NULL, loaded = NULL;
    TRY(build(application, ADVANCE("17"), NULL, &original));
    TRY(check_program(application, original, 17));
    size_t sizes[MAX_TEST_DEVICES];
    CALL(clGetProgramInfo(original, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL));
    expect(sizes[0] && sizes[0] <= sizeof binary, "the binary has %zu bytes", sizes[0]);
    unsigned char *places[MAX_TEST_DEVICES] = {binary};
    CALL(clGetProgramInfo(original, CL_PROGRAM_BINARIES, sizeof places, places, NULL));
    CREATE(loaded, clCreateProgramWithBinary(application->context, 1, application->devices, sizes,
                                             (const unsigned char **)places, NULL, &code));
    CALL(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    return check_program(application, loaded, 17);
}

/* A hot version that could not be made is tried again later, so one arrives in the end. */
cl_int run_until_hot(struct application *application)
{
    static const char source[] = "kernel void advance" PARAMETERS "{"
                                 "    size_t i = get_global_id(0);"
                                 "    volatile uint sum = 0;"
                                 "    for (int k = 0; k < 1000; k++) sum += 1;"
                                 "    to[i] = 3 * from[i] + value + sum;"
                                 "}";
    cl_program program = NULL;
    cl_kernel kernel = NULL;
    TRY(build(application, source, NULL, &program));
    CREATE(kernel, clCreateKernel(program, "advance", &code));
    unsigned without_code = count_code_mappings();
    TRY(run_and_check(application, kernel, 1000));
    unsigned with_first_version = count_code_mappings();
    /* The first launch may have brought the hot version already, and then its next brings no other. */
    for (int i = 0; i < 50 && count_code_mappings() - with_first_version < with_first_version - without_code; i++)
        TRY(run_and_check(application, kernel, 1000));
    return run_and_check(application, kernel, 1000);
}
