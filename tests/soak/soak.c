/* Eight threads build, launch and map for as long as the argument says, and check every result. Now and then they all
 * pause, and what the process holds is measured: it must not grow. */
#include "formats/opencl_headers.h"
#include "usage.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 8, SAMPLES = 40, MOST_ITEMS = 1 << 16, LARGE_BYTES = 3 << 20, KEPT_KERNELS = 4, KNOWN_SOURCES = 16 };

/* Each computes `from[i] * FACTOR + value` by another way through the compiler and the device. */
static const char *const bodies[] = {
    "to[i] = from[i] * FACTOR + value;",
    "local uint shared[64]; size_t j = get_local_id(0); shared[63 - j] = from[i]; barrier(CLK_LOCAL_MEM_FENCE);"
    "to[i] = shared[63 - j] * FACTOR + value;",
    "uint parts[8]; for (int j = 0; j < 8; j++) parts[j] = from[i] * FACTOR + j; to[i] = parts[value % 8] + value / 8 "
    "* 8;",
    "to[i] = value; atomic_add(to + i, from[i] * FACTOR);",
    "volatile uint sum = value; for (int j = 0; j < 32; j++) sum += 1; to[i] = from[i] * FACTOR + sum - 32;",
};

struct kernel {
    cl_kernel handle;
    cl_uint factor;
};

struct worker {
    pthread_t thread;
    unsigned seed;
    cl_context context;
    cl_command_queue queue;
    struct kernel kernels[KEPT_KERNELS];
    cl_uint input[MOST_ITEMS], output[MOST_ITEMS];
};

static cl_device_id device;
static cl_context shared_context; /* it lasts for the whole run */
static pthread_barrier_t pause_point;
static atomic_bool must_pause, must_end;
static atomic_uint last_factor = KNOWN_SOURCES;
static atomic_ulong builds, launches, maps, callbacks_due;

static void require(bool condition, const char *what, cl_int code)
{
    if (condition)
        return;
    printf("FAILED: %s (%d)\n", what, code);
    exit(EXIT_FAILURE);
}

#define CHECK(call) \
    do { \
        cl_int status = (call); \
        require(status == CL_SUCCESS, #call, status); \
    } while (0)
/* The call leaves its error in `code`. */
#define CREATE(variable, call) \
    do { \
        cl_int code = CL_SUCCESS; \
        CHECK(((variable) = (call), code)); \
    } while (0)

static unsigned random_below(struct worker *worker, unsigned limit)
{
    return (unsigned)rand_r(&worker->seed) % limit;
}

static cl_program from_source(struct worker *worker, const char *factor, const char *body)
{
    char text[512];
    (void)snprintf(text, sizeof text,
                   "#define FACTOR %s\nkernel void k(global uint *to, global const uint *from, uint value)"
                   "{ size_t i = get_global_id(0); %s }",
                   factor, body);
    cl_program program = NULL;
    CREATE(program, clCreateProgramWithSource(worker->context, 1, &(const char *){text}, NULL, &code));
    builds++;
    return program;
}

/* These take over a program from source, and return a built one. */

static cl_program build(struct worker *worker, cl_program program)
{
    (void)worker;
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static cl_program compile_and_link(struct worker *worker, cl_program program)
{
    cl_program linked = NULL;
    CHECK(clCompileProgram(program, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    CREATE(linked, clLinkProgram(worker->context, 0, NULL, NULL, 1, &program, NULL, NULL, &code));
    CHECK(clReleaseProgram(program));
    return linked;
}

static cl_program through_binary(struct worker *worker, cl_program program)
{
    size_t size = 0;
    CHECK(clGetProgramInfo(build(worker, program), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    require(binary, "malloc", 0);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CHECK(clReleaseProgram(program));
    CREATE(program,
           clCreateProgramWithBinary(worker->context, 1, &device, &size, (const unsigned char **)&binary, NULL, &code));
    free(binary);
    return build(worker, program);
}

/* Half of the sources have never been seen, and the threads share the others. */
static void replace_kernel(struct worker *worker, struct kernel *kernel)
{
    static cl_program (*const ways[])(struct worker *, cl_program) = {build, build, compile_and_link, through_binary};
    if (kernel->handle)
        CHECK(clReleaseKernel(kernel->handle));
    kernel->factor = random_below(worker, 2) ? ++last_factor : random_below(worker, KNOWN_SOURCES);
    char factor[16];
    (void)snprintf(factor, sizeof factor, "%uu", kernel->factor);
    cl_program source = from_source(worker, factor, bodies[kernel->factor % (sizeof bodies / sizeof *bodies)]);
    cl_program program = ways[random_below(worker, sizeof ways / sizeof *ways)](worker, source);
    CREATE(kernel->handle, clCreateKernel(program, "k", &code));
    CHECK(clReleaseProgram(program));
}

static struct kernel *any_kernel(struct worker *worker)
{
    struct kernel *kernel = &worker->kernels[random_below(worker, KEPT_KERNELS)];
    if (!kernel->handle)
        replace_kernel(worker, kernel);
    return kernel;
}

static void build_another(struct worker *worker)
{
    replace_kernel(worker, &worker->kernels[random_below(worker, KEPT_KERNELS)]);
}

static void fail_to_build(struct worker *worker)
{
    cl_program program = from_source(worker, "undeclared", bodies[0]);
    cl_int code = clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    require(code == CL_BUILD_PROGRAM_FAILURE, "a broken program's build", code);
    CHECK(clReleaseProgram(program));
}

static size_t make_input(struct worker *worker)
{
    size_t items = (size_t)64 << random_below(worker, 11);
    cl_uint start = random_below(worker, RAND_MAX);
    for (size_t i = 0; i < items; i++)
        worker->input[i] = start + (cl_uint)i * 2654435761U;
    return items;
}

static void check_output(const struct worker *worker, const cl_uint *output, size_t items, cl_uint factor,
                         cl_uint value)
{
    bool is_right = true;
    for (size_t i = 0; i < items; i++)
        is_right &= output[i] == worker->input[i] * factor + value;
    require(is_right, "a wrong result, with the factor", (cl_int)factor);
}

static void note_callback(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)unused;
    require(status == CL_COMPLETE, "a command's status", status);
    callbacks_due--;
}

/* The buffers' arguments are set. */
static void launch(struct worker *worker, const struct kernel *kernel, size_t items, cl_uint value)
{
    cl_event event = NULL;
    CHECK(clSetKernelArg(kernel->handle, 2, sizeof value, &value));
    CHECK(clEnqueueNDRangeKernel(worker->queue, kernel->handle, 1, NULL, &items, &(size_t){64}, 0, NULL, &event));
    callbacks_due++;
    CHECK(clSetEventCallback(event, CL_COMPLETE, note_callback, NULL));
    CHECK(clReleaseEvent(event));
    launches++;
}

static cl_uint *map(struct worker *worker, cl_mem buffer, cl_map_flags flags, size_t size)
{
    cl_uint *pointer = NULL;
    CREATE(pointer, clEnqueueMapBuffer(worker->queue, buffer, CL_TRUE, flags, 0, size, 0, NULL, NULL, &code));
    maps++;
    return pointer;
}

/* The two halves of one buffer, which is sometimes large enough for pages of its own. */
static void launch_on_maps(struct worker *worker)
{
    const struct kernel *kernel = any_kernel(worker);
    size_t items = make_input(worker), size = items * sizeof(cl_uint);
    size_t whole_size = random_below(worker, 32) ? 2 * size : (size_t)LARGE_BYTES << random_below(worker, 2);
    cl_mem whole = NULL, halves[2];
    CREATE(whole, clCreateBuffer(worker->context, CL_MEM_ALLOC_HOST_PTR, whole_size, NULL, &code));
    for (cl_uint i = 0; i < 2; i++) {
        cl_buffer_region region = {i * size, size};
        CREATE(halves[i], clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code));
        CHECK(clSetKernelArg(kernel->handle, i, sizeof(cl_mem), &halves[i]));
    }
    CHECK(clReleaseMemObject(whole));
    cl_uint *written = map(worker, halves[1], CL_MAP_WRITE_INVALIDATE_REGION, size);
    memcpy(written, worker->input, size);
    CHECK(clEnqueueUnmapMemObject(worker->queue, halves[1], written, 0, NULL, NULL));
    cl_uint last = random_below(worker, 8);
    for (cl_uint value = 0; value <= last; value++)
        launch(worker, kernel, items, value);
    cl_uint *read = map(worker, halves[0], CL_MAP_READ, size);
    check_output(worker, read, items, kernel->factor, last);
    CHECK(clEnqueueUnmapMemObject(worker->queue, halves[0], read, 0, NULL, NULL));
    CHECK(clReleaseMemObject(halves[0]));
    CHECK(clReleaseMemObject(halves[1]));
}

static void launch_behind_user_event(struct worker *worker)
{
    const struct kernel *kernel = any_kernel(worker);
    size_t items = make_input(worker), size = items * sizeof(cl_uint);
    cl_mem buffers[2];
    cl_event gate = NULL;
    for (cl_uint i = 0; i < 2; i++) {
        CREATE(buffers[i], clCreateBuffer(worker->context, 0, size, NULL, &code));
        CHECK(clSetKernelArg(kernel->handle, i, sizeof(cl_mem), &buffers[i]));
    }
    CREATE(gate, clCreateUserEvent(worker->context, &code));
    CHECK(clEnqueueWriteBuffer(worker->queue, buffers[1], CL_FALSE, 0, size, worker->input, 1, &gate, NULL));
    launch(worker, kernel, items, 5);
    CHECK(clEnqueueReadBuffer(worker->queue, buffers[0], CL_FALSE, 0, size, worker->output, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffers[0]));
    CHECK(clReleaseMemObject(buffers[1]));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
    CHECK(clFinish(worker->queue));
    check_output(worker, worker->output, items, kernel->factor, 5);
}

static void launch_on_svm(struct worker *worker)
{
    const struct kernel *kernel = any_kernel(worker);
    size_t items = make_input(worker), size = items * sizeof(cl_uint);
    cl_uint *values = clSVMAlloc(worker->context, 0, 2 * size, 0);
    require(values, "clSVMAlloc", 0);
    CHECK(clSetKernelArgSVMPointer(kernel->handle, 0, values));
    CHECK(clSetKernelArgSVMPointer(kernel->handle, 1, values + items));
    CHECK(clEnqueueSVMMemcpy(worker->queue, CL_FALSE, values + items, worker->input, size, 0, NULL, NULL));
    launch(worker, kernel, items, 9);
    CHECK(clEnqueueSVMMap(worker->queue, CL_TRUE, CL_MAP_READ, values, size, 0, NULL, NULL));
    maps++;
    check_output(worker, values, items, kernel->factor, 9);
    CHECK(clEnqueueSVMUnmap(worker->queue, values, 0, NULL, NULL));
    CHECK(clEnqueueSVMFree(worker->queue, 1, (void *[]){values}, NULL, NULL, 0, NULL, NULL));
}

static void open_session(struct worker *worker)
{
    if (random_below(worker, 2))
        CHECK(clRetainContext(worker->context = shared_context));
    else
        CREATE(worker->context, clCreateContext(NULL, 1, &device, NULL, NULL, &code));
    cl_command_queue_properties flags = random_below(worker, 2) ? CL_QUEUE_PROFILING_ENABLE : 0;
    CREATE(worker->queue, clCreateCommandQueue(worker->context, device, flags, &code));
}

static void close_session(struct worker *worker)
{
    CHECK(clFinish(worker->queue));
    for (struct kernel *kernel = worker->kernels; kernel < worker->kernels + KEPT_KERNELS; kernel++) {
        if (kernel->handle)
            CHECK(clReleaseKernel(kernel->handle));
        kernel->handle = NULL;
    }
    CHECK(clReleaseCommandQueue(worker->queue));
    CHECK(clReleaseContext(worker->context));
}

static void *work_briefly(void *worker)
{
    launch_on_maps(worker);
    return NULL;
}

/* A thread that waits for a kernel may run it, and so gets an arena. */
static void launch_from_new_thread(struct worker *worker)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, work_briefly, worker) && !pthread_join(thread, NULL), "a new thread", 0);
}

static void take_action(struct worker *worker)
{
    static const struct {
        unsigned per_thousand;
        void (*run)(struct worker *worker);
    } actions[] = {{500, launch_on_maps}, {250, launch_behind_user_event},
                   {200, launch_on_svm},  {40, launch_from_new_thread},
                   {8, build_another},    {2, fail_to_build}};
    unsigned dice = random_below(worker, 1000), i = 0;
    for (; dice >= actions[i].per_thousand; i++)
        dice -= actions[i].per_thousand;
    actions[i].run(worker);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    while (!must_end) {
        open_session(worker);
        for (unsigned left = random_below(worker, 4000); left && !must_pause; left--)
            take_action(worker);
        close_session(worker);
        for (int i = 0; i < 2 && (i || must_pause); i++)
            pthread_barrier_wait(&pause_point);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    static struct worker workers[THREADS];
    static struct usage samples[SAMPLES];
    long seconds = count == 2 ? strtol(arguments[1], NULL, 10) : 0;
    require(seconds > 0 && getenv("WEFT_CACHE_DIR") && getenv("WEFT_CACHE_MIB"),
            "usage: WEFT_CACHE_DIR=FOLDER WEFT_CACHE_MIB=SIZE soak SECONDS", 0);
    cl_platform_id platform = NULL;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    CREATE(shared_context, clCreateContext(NULL, 1, &device, NULL, NULL, &code));
    usage_set_up();
    pthread_barrier_init(&pause_point, NULL, THREADS + 1);
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i].seed = i;
        require(!pthread_create(&workers[i].thread, NULL, work, &workers[i]), "a new thread", 0);
    }
    for (int i = 0; i < SAMPLES; i++) {
        long milliseconds = seconds * 1000 / SAMPLES;
        nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
        must_pause = true;
        pthread_barrier_wait(&pause_point);
        samples[i] = usage_measure();
        must_pause = false;
        must_end = i == SAMPLES - 1;
        pthread_barrier_wait(&pause_point);
    }
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    require(!callbacks_due, "callbacks that never came", (cl_int)callbacks_due);
    printf("%lu builds, %u of new sources, %lu launches and %lu maps gave the right results\n", builds,
           last_factor - KNOWN_SOURCES, launches, maps);
    return usage_is_flat(samples, SAMPLES) ? EXIT_SUCCESS : EXIT_FAILURE;
}
