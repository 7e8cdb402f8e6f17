/* Runs one launch on Weft's first device, for a test that runs on another kind of processor. Standard input has the
 * launch in the encodings of util/bytes.h, as __main__.py writes it; standard output gets the buffers afterwards. */
#define CL_TARGET_OPENCL_VERSION 300
#include "util/bytes.h"

#include <CL/cl_icd.h>
#include <err.h>
#include <stdio.h>

enum { MOST_ARGUMENTS = 64 };
enum kind { KIND_VALUE, KIND_BUFFER, KIND_LOCAL, KIND_SAME_BUFFER, KIND_IMAGE };

static const cl_icd_dispatch *opencl;
static cl_device_id device;
static cl_context context;

static void check(cl_int code, const char *what)
{
    if (code != CL_SUCCESS)
        errx(1, "%s gave %d", what, code);
}

static cl_kernel read_kernel(struct reader *input)
{
    struct span text = read_block(input);
    const char *options = read_string(input), *name = read_string(input);
    cl_int code = CL_SUCCESS;
    cl_program program = read_u32(input) ? opencl->clCreateProgramWithBinary(context, 1, &device, &text.size,
                                                                             (const cl_uchar **)&text.data, NULL, &code)
                                         : opencl->clCreateProgramWithSource(context, 1, &text.data, &text.size, &code);
    check(code, "creating the program");
    check(opencl->clBuildProgram(program, 1, &device, options, NULL, NULL), "clBuildProgram");
    cl_kernel kernel = opencl->clCreateKernel(program, name, &code);
    check(code, "clCreateKernel");
    return kernel;
}

static cl_mem create_image(struct span pixels, size_t width, cl_int *code)
{
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = pixels.size / 4 / width};
    return opencl->clCreateImage(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &shape,
                                 (void *)pixels.data, code);
}

/* Returns the argument's contents if it is a buffer of its own. */
static struct span set_argument(struct reader *input, cl_kernel kernel, cl_uint index, cl_mem *memories)
{
    enum kind kind = read_u32(input);
    size_t number = read_u64(input);
    struct span data = read_block(input);
    cl_int code = CL_SUCCESS;
    if (kind == KIND_VALUE || kind == KIND_LOCAL) {
        check(opencl->clSetKernelArg(kernel, index, data.size, kind == KIND_VALUE ? data.data : NULL),
              "clSetKernelArg");
        return (struct span){0};
    }
    if (kind == KIND_BUFFER)
        memories[index] = opencl->clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, data.size, (void *)data.data, &code);
    else
        memories[index] = kind == KIND_IMAGE ? create_image(data, number, &code) : memories[number % MOST_ARGUMENTS];
    check(code, "creating a memory object");
    check(opencl->clSetKernelArg(kernel, index, sizeof(cl_mem), &memories[index]), "clSetKernelArg");
    return kind == KIND_BUFFER ? data : (struct span){0};
}

static void enqueue(struct reader *input, cl_command_queue queue, cl_kernel kernel)
{
    cl_uint dimensions = read_u32(input);
    size_t sizes[3][3]; /* offset, global and local */
    for (int i = 0; i < 9; i++)
        sizes[i / 3][i % 3] = read_u64(input);
    check(opencl->clEnqueueNDRangeKernel(queue, kernel, dimensions, sizes[0], sizes[1], sizes[2][0] ? sizes[2] : NULL,
                                         0, NULL, NULL),
          "clEnqueueNDRangeKernel");
}

int main(void)
{
    struct bytes request = {0};
    char piece[BUFSIZ];
    while (!feof(stdin) && !ferror(stdin))
        bytes_append(&request, piece, fread(piece, 1, sizeof piece, stdin));
    struct reader input = {.rest = bytes_span(&request)};

    cl_platform_id platform = NULL;
    check(clIcdGetPlatformIDsKHR(1, &platform, NULL), "clIcdGetPlatformIDsKHR");
    opencl = *(const cl_icd_dispatch **)platform;
    check(opencl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "clGetDeviceIDs");
    context = opencl->clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = opencl->clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_kernel kernel = read_kernel(&input);

    cl_mem memories[MOST_ARGUMENTS] = {0};
    struct span contents[MOST_ARGUMENTS] = {0};
    for (cl_uint i = 0, count = read_u32(&input); i < count && i < MOST_ARGUMENTS; i++)
        contents[i] = set_argument(&input, kernel, i, memories);
    enqueue(&input, queue, kernel);
    for (int i = 0; i < MOST_ARGUMENTS; i++) {
        struct span data = contents[i];
        if (!data.size)
            continue;
        check(opencl->clEnqueueReadBuffer(queue, memories[i], CL_TRUE, 0, data.size, (void *)data.data, 0, NULL, NULL),
              "clEnqueueReadBuffer");
        if (fwrite(data.data, data.size, 1, stdout) != 1)
            err(1, "cannot write");
    }
    return 0;
}
