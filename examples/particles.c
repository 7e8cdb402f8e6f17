/* Particles orbit a centre. A kernel moves them in a vertex buffer that OpenGL then draws, and the picture is checked
 * against where they must be. Usage: particles [FRAMES]; without a screen, run it under xvfb-run. */
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <GL/glx.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 512, RINGS = 24, PER_RING = 48, PARTICLES = RINGS * PER_RING, POINT_SIZE = 3 };

/* Inner particles are faster, as planets are. */
static const float pace = 0.005F;
static const char *source = "kernel void orbit(global float2 *places, float pace) {\n"
                            "    float2 p = places[get_global_id(0)];\n"
                            "    float c, s = sincos(pace * rsqrt(pown(length(p), 3)), &c);\n"
                            "    places[get_global_id(0)] = (float2)(c * p.x - s * p.y, s * p.x + c * p.y);\n"
                            "}\n";

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "particles: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s: OpenCL error %d\n", what, status);
        exit(EXIT_FAILURE);
    }
}
#define CHECK(call) check(call, #call)

static void place_at(int particle, long frame, float place[2])
{
    int ring = particle / PER_RING;
    double radius = 0.25 + 0.7 * ring / RINGS;
    double angle = 2 * M_PI * (particle % PER_RING) / PER_RING + (double)frame * pace / sqrt(pow(radius, 3));
    place[0] = (float)(radius * cos(angle));
    place[1] = (float)(radius * sin(angle));
}

static void open_window(Display *display)
{
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    require(visual, "the display has no OpenGL");
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, SIDE, SIDE, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    XStoreName(display, window, "Particles");
    XMapWindow(display, window);
    require(glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True)), "no OpenGL context");
    XFree(visual);
}

static GLuint make_vertices(void)
{
    static float places[PARTICLES][2];
    for (int i = 0; i < PARTICLES; i++)
        place_at(i, 0, places[i]);
    GLuint vertices;
    glGenBuffers(1, &vertices);
    glBindBuffer(GL_ARRAY_BUFFER, vertices);
    glBufferData(GL_ARRAY_BUFFER, sizeof places, places, GL_DYNAMIC_DRAW);
    glVertexPointer(2, GL_FLOAT, 0, NULL);
    glEnableClientState(GL_VERTEX_ARRAY);
    glPointSize(POINT_SIZE);
    return vertices;
}

/* On the device that OpenCL recommends for the current OpenGL context. */
static cl_context make_context(cl_device_id *device)
{
    cl_platform_id platform;
    cl_int status;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)platform,
                                          CL_GL_CONTEXT_KHR,
                                          (cl_context_properties)glXGetCurrentContext(),
                                          CL_GLX_DISPLAY_KHR,
                                          (cl_context_properties)glXGetCurrentDisplay(),
                                          0};
    clGetGLContextInfoKHR_fn ask = clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    require(ask, "the platform does not share with OpenGL");
    CHECK(ask(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof *device, device, NULL));
    cl_context context = clCreateContext(properties, 1, device, NULL, NULL, &status);
    check(status, "clCreateContext");
    return context;
}

static cl_kernel make_kernel(cl_context context, cl_mem places)
{
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "clCreateProgramWithSource");
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "orbit", &status);
    check(status, "clCreateKernel");
    CHECK(clReleaseProgram(program));
    CHECK(clSetKernelArg(kernel, 0, sizeof places, &places));
    CHECK(clSetKernelArg(kernel, 1, sizeof pace, &pace));
    return kernel;
}

/* With cl_khr_gl_event, neither side needs a glFinish or a clFinish. */
static void draw_frame(cl_command_queue queue, cl_kernel kernel, cl_mem places)
{
    CHECK(clEnqueueAcquireGLObjects(queue, 1, &places, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){PARTICLES}, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReleaseGLObjects(queue, 1, &places, 0, NULL, NULL));
    glClear(GL_COLOR_BUFFER_BIT);
    glDrawArrays(GL_POINTS, 0, PARTICLES);
}

/* Each particle's own pixel is lit, and no more are than the points cover. */
static bool picture_is_right(long frame)
{
    static unsigned char pixels[SIDE][SIDE];
    glReadPixels(0, 0, SIDE, SIDE, GL_RED, GL_UNSIGNED_BYTE, pixels);
    int found = 0, lit = 0;
    for (int i = 0; i < PARTICLES; i++) {
        float place[2];
        place_at(i, frame, place);
        found += pixels[(int)((place[1] + 1) * SIDE / 2)][(int)((place[0] + 1) * SIDE / 2)] != 0;
    }
    for (int i = 0; i < SIDE * SIDE; i++)
        lit += pixels[i / SIDE][i % SIDE] != 0;
    printf("After %ld frames, %d of %d particles are in place and %d pixels are lit\n", frame, found, PARTICLES, lit);
    return found == PARTICLES && lit <= PARTICLES * POINT_SIZE * POINT_SIZE;
}

int main(int count, char **arguments)
{
    /* Rounding moves a particle a little with each frame. */
    enum { MAX_FRAMES = 1000 };
    long frames = count > 1 ? strtol(arguments[1], NULL, 10) : 300;
    require(count <= 2 && frames > 0 && frames <= MAX_FRAMES, "usage: particles [FRAMES], from 1 to 1000");
    Display *display = XOpenDisplay(NULL);
    require(display, "cannot open the display; try xvfb-run");
    open_window(display);

    cl_device_id device;
    cl_int status;
    cl_context context = make_context(&device);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "clCreateCommandQueueWithProperties");
    cl_mem places = clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, make_vertices(), &status);
    check(status, "clCreateFromGLBuffer");
    cl_kernel kernel = make_kernel(context, places);

    for (long frame = 1; frame <= frames; frame++) {
        if (frame > 1)
            glXSwapBuffers(display, glXGetCurrentDrawable());
        draw_frame(queue, kernel, places);
    }
    bool is_right = picture_is_right(frames);
    printf("Check: %s\n", is_right ? "passed" : "FAILED");

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(places));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    XCloseDisplay(display);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
