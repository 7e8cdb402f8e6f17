/* Simulates the vortices that a cylinder sheds in a stream, on the first OpenCL device, and writes a picture of them.
 * It checks itself against nature: how often vortices are shed is known from experiments. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <png.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WIDTH = 512, HEIGHT = 192, CELLS = WIDTH * HEIGHT, DIAMETER = 20, STEPS = 8000, REYNOLDS = 150 };
static const double speed = 0.1; /* in cells per step */

/* The Strouhal number is frequency * diameter / speed. In an open stream it is about 0.18 at this Reynolds number;
 * the nearby edges raise it a little. */
static const double lowest_strouhal = 0.17, highest_strouhal = 0.21;

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: OpenCL error %d\n", what, status);
        exit(EXIT_FAILURE);
    }
}
#define CHECK(call) check(call, #call)

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void open_device(void)
{
    cl_platform_id platform;
    cl_int status;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "clCreateCommandQueueWithProperties");

    char platform_name[256], device_name[256];
    cl_uint units;
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    printf("Device:  %s on %s, %u compute units\n", device_name, platform_name, units);
}

static cl_program build(const char *path)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file || !fread(text, 1, sizeof text - 1, file)) {
        fprintf(stderr, "cannot read the kernels in %s\n", path);
        exit(EXIT_FAILURE);
    }
    fclose(file);

    char options[256];
    snprintf(options, sizeof options, "-DWIDTH=%d -DHEIGHT=%d -DDIAMETER=%d -DSPEED=%ff -DVISCOSITY=%ff", WIDTH, HEIGHT,
             DIAMETER, speed, speed * DIAMETER / REYNOLDS);
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, &status);
    check(status, "clCreateProgramWithSource");
    status = clBuildProgram(program, 1, &device, options, NULL, NULL);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
        fputs(text, stderr);
    }
    check(status, "clBuildProgram");
    return program;
}

static cl_kernel new_kernel(cl_program program, const char *name)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, name);
    return kernel;
}

static cl_mem new_buffer(size_t size)
{
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    check(status, "clCreateBuffer");
    return buffer;
}

/* Runs the kernel on every cell, with the buffers as its first arguments. A null ends them. */
static void launch(cl_kernel kernel, const cl_mem *buffers)
{
    for (cl_uint i = 0; buffers[i]; i++)
        CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){WIDTH, HEIGHT}, NULL, 0, NULL, NULL));
}

static void simulate(cl_program program, float *swing, cl_uchar4 *pixels)
{
    cl_kernel start = new_kernel(program, "start");
    cl_kernel advance = new_kernel(program, "advance");
    cl_kernel paint = new_kernel(program, "paint");
    cl_mem fluid[2] = {new_buffer(9 * sizeof(float) * CELLS), new_buffer(9 * sizeof(float) * CELLS)};
    cl_mem probe = new_buffer(sizeof *swing * STEPS), picture = new_buffer(sizeof *pixels * CELLS);

    launch(start, (cl_mem[]){fluid[0], NULL});
    CHECK(clFinish(queue));
    double begin = seconds();
    for (cl_int time = 0; time < STEPS; time++) {
        CHECK(clSetKernelArg(advance, 3, sizeof time, &time));
        launch(advance, (cl_mem[]){fluid[(time + 1) % 2], fluid[time % 2], probe, NULL});
    }
    CHECK(clFinish(queue));
    double taken = seconds() - begin;
    printf("Speed:   %d steps of %d x %d cells in %.2f s, %.0f million cell updates a second\n", STEPS, WIDTH, HEIGHT,
           taken, 1e-6 * STEPS * CELLS / taken);

    launch(paint, (cl_mem[]){picture, fluid[STEPS % 2], NULL});
    CHECK(clEnqueueReadBuffer(queue, probe, CL_TRUE, 0, sizeof *swing * STEPS, swing, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, picture, CL_TRUE, 0, sizeof *pixels * CELLS, pixels, 0, NULL, NULL));

    clReleaseMemObject(picture);
    clReleaseMemObject(probe);
    clReleaseMemObject(fluid[1]);
    clReleaseMemObject(fluid[0]);
    clReleaseKernel(paint);
    clReleaseKernel(advance);
    clReleaseKernel(start);
}

/* From the times at which the wake swings to one side, once the flow has settled. Zero if it does not swing. */
static double strouhal_number(const float *swing)
{
    int first = 0, last = 0, swings = 0;
    bool was_on_other_side = false;
    for (int time = STEPS / 2; time < STEPS; time++) {
        if (swing[time] < -speed / 10) {
            was_on_other_side = true;
        } else if (swing[time] > speed / 10 && was_on_other_side) {
            was_on_other_side = false;
            first = swings++ ? first : time;
            last = time;
        }
    }
    return swings > 1 ? (swings - 1) * DIAMETER / speed / (last - first) : 0;
}

int main(int argc, char **argv)
{
    static float swing[STEPS];
    static cl_uchar4 pixels[CELLS];
    if (argc != 3) {
        fprintf(stderr, "usage: %s vortex_street.cl PICTURE.png\n", argv[0]);
        return EXIT_FAILURE;
    }

    open_device();
    cl_program program = build(argv[1]);
    simulate(program, swing, pixels);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    png_image image = {.version = PNG_IMAGE_VERSION, .width = WIDTH, .height = HEIGHT, .format = PNG_FORMAT_RGBA};
    if (!png_image_write_to_file(&image, argv[2], 0, pixels, 0, NULL)) {
        fprintf(stderr, "cannot write %s: %s\n", argv[2], image.message);
        return EXIT_FAILURE;
    }
    printf("Picture: %s\n", argv[2]);

    double strouhal = strouhal_number(swing);
    bool right = strouhal >= lowest_strouhal && strouhal <= highest_strouhal;
    printf("Check:   %s; the Strouhal number is %.3f, and %.2f to %.2f is expected\n", right ? "passed" : "FAILED",
           strouhal, lowest_strouhal, highest_strouhal);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
