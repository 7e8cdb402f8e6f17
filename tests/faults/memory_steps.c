/* The steps that need no kernel. See application.h. */
#include "application.h"

#include "inject.h"
#include "util/arithmetic.h"

#include <stdlib.h>
#include <unistd.h>

#define NO_WAITS 0, NULL

static cl_command_queue last_queue(const struct application *application)
{
    return application->queues[application->device_count - 1];
}

cl_int open_devices(struct application *application)
{
    cl_platform_id platform = NULL;
    CALL(clGetPlatformIDs(1, &platform, NULL));
    CALL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_TEST_DEVICES, application->devices,
                        &application->device_count));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    CREATE(application->context, clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, &code));
    cl_context context = application->context;
    cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    for (cl_uint i = 0; i < application->device_count; i++)
        CREATE(application->queues[i],
               clCreateCommandQueueWithProperties(context, application->devices[i], profiling, &code));
    CREATE(application->first, clCreateBufferWithProperties(context, (cl_mem_properties[]){0}, 0, BYTES, NULL, &code));
    CREATE(application->second, clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, &code));
    return CL_SUCCESS;
}

cl_int ask_questions(struct application *application)
{
    static const cl_device_info names[] = {CL_DEVICE_NAME,       CL_DEVICE_EXTENSIONS, CL_DEVICE_OPENCL_C_FEATURES,
                                           CL_DEVICE_IL_VERSION, CL_DEVICE_UUID_KHR,   CL_DEVICE_ILS_WITH_VERSION};
    static char text[1 << 14];
    cl_device_id device = application->devices[0];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CALL(clGetDeviceInfo(device, names[i], sizeof text, text, NULL));
    CALL(clGetPlatformInfo(NULL, CL_PLATFORM_EXTENSIONS, sizeof text, text, NULL));
    expect(strstr(text, "cl_khr_gl_sharing"), "the platform's extensions are cut short");
    cl_bool has_compiler = CL_FALSE;
    CALL(clGetDeviceInfo(device, CL_DEVICE_COMPILER_AVAILABLE, sizeof has_compiler, &has_compiler, NULL));
    expect(has_compiler, "the compiler counts as missing");
    cl_uint formats = 0;
    CALL(clGetSupportedImageFormats(application->context, 0, CL_MEM_OBJECT_IMAGE2D, 0, NULL, &formats));
    expect(formats, "there is no image format");
    return CL_SUCCESS;
}

cl_int transfer(struct application *application)
{
    cl_mem first = application->first, second = application->second;
    const size_t corner[3] = {0}, pitch = 256, box[3] = {pitch / 2, BYTES / pitch, 1}, right[3] = {pitch / 2};
    for (cl_uint i = 0; i < application->device_count; i++) {
        cl_command_queue queue = application->queues[i],
                         next = application->queues[(i + 1) % application->device_count];
        CALL(clEnqueueFillBuffer(queue, second, &i, sizeof i, 0, BYTES, NO_WAITS, NULL));
        CALL(clEnqueueWriteBuffer(queue, first, CL_FALSE, 0, BYTES, application->input, NO_WAITS, NULL));
        CALL(clEnqueueMigrateMemObjects(queue, 1, &first, 0, NO_WAITS, NULL));
        CALL(clEnqueueCopyBufferRect(queue, first, second, corner, corner, box, pitch, 0, pitch, 0, NO_WAITS, NULL));
        TRY(clFinish(queue));
        CALL(clEnqueueWriteBufferRect(next, second, CL_FALSE, right, right, box, pitch, 0, pitch, 0, application->input,
                                      NO_WAITS, NULL));
        CALL(clEnqueueCopyBuffer(next, second, first, 0, 0, BYTES, NO_WAITS, NULL));
        TRY(read_back(application, next, first));
        expect_values(application, application->output, 0, ITEMS, 1, 0);
    }
    return CL_SUCCESS;
}

/* Large enough for huge pages, for the pool's threads, and for the bulk paths of cards and servers. */
cl_int use_large_buffers(struct application *application)
{
    static cl_uint values[1 << 20], results[COUNT_OF(values)];
    cl_mem from = NULL, to = NULL;
    values[COUNT_OF(values) - 1] = application->round;
    CREATE(from, clCreateBuffer(application->context, CL_MEM_USE_HOST_PTR, sizeof values, values, &code));
    CREATE(to, clCreateBuffer(application->context, 0, sizeof values, NULL, &code));
    CALL(clEnqueueCopyBuffer(application->queues[0], from, to, 0, 0, sizeof values, NO_WAITS, NULL));
    TRY(clFinish(application->queues[0]));
    CALL(clEnqueueMigrateMemObjects(last_queue(application), 1, &to, 0, NO_WAITS, NULL));
    TRY(clEnqueueReadBuffer(last_queue(application), to, CL_TRUE, 0, sizeof values, results, NO_WAITS, NULL));
    expect(memcmp(values, results, sizeof values) == 0, "a large buffer is wrong");
    return CL_SUCCESS;
}

cl_int use_sub_buffers(struct application *application)
{
    cl_mem halves[2];
    for (size_t i = 0; i < 2; i++) {
        cl_buffer_region region = {i * BYTES / 2, BYTES / 2};
        CREATE(halves[i], clCreateSubBuffer(application->first, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code));
    }
    cl_command_queue queues[] = {application->queues[0], last_queue(application)};
    for (size_t i = 0; i < 2; i++)
        CALL(clEnqueueWriteBuffer(queues[i], halves[i], CL_FALSE, 0, BYTES / 2, application->input + i * ITEMS / 2,
                                  NO_WAITS, NULL));
    TRY(clFinish(queues[1]));
    TRY(read_back(application, queues[0], application->first));
    expect_values(application, application->output, 0, ITEMS, 1, 0);
    return CL_SUCCESS;
}

cl_int map_buffers(struct application *application)
{
    cl_command_queue queue = last_queue(application);
    cl_int code = CL_SUCCESS;
    void *written = clEnqueueMapBuffer(queue, application->second, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, BYTES,
                                       NO_WAITS, NULL, &code);
    TRY(code);
    memcpy(written, application->input, BYTES);
    CALL(clEnqueueUnmapMemObject(queue, application->second, written, NO_WAITS, NULL));
    CALL(clEnqueueCopyBuffer(queue, application->second, application->first, 0, 0, BYTES, NO_WAITS, NULL));
    TRY(clFinish(queue));
    cl_event marker = NULL;
    ENQUEUE(marker, clEnqueueMarkerWithWaitList, queue, NO_WAITS);
    TRY(clWaitForEvents(1, &marker));

    cl_uint *read = clEnqueueMapBuffer(queue, application->first, CL_TRUE, CL_MAP_READ, 64, 256, NO_WAITS, NULL, &code);
    TRY(code);
    expect_values(application, read, 16, 64, 1, 0);
    /* More events than a command has room for. */
    CALL(clEnqueueUnmapMemObject(queue, application->first, read, 3, (cl_event[]){marker, marker, marker}, NULL));
    cl_uint open_maps = 0;
    CALL(clGetMemObjectInfo(application->first, CL_MEM_MAP_COUNT, sizeof open_maps, &open_maps, NULL));
    expect(!open_maps, "a map that failed is still open");
    return clFinish(queue);
}

cl_int use_images(struct application *application)
{
    cl_command_queue queue = application->queues[0];
    const cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
    const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = ITEMS / 64};
    const size_t corner[3] = {0}, all[3] = {shape.image_width, shape.image_height, 1};
    cl_mem from = NULL, to = NULL;
    CREATE(from, clCreateImage(application->context, CL_MEM_COPY_HOST_PTR, &format, &shape, application->input, &code));
    CREATE(to, clCreateImage(application->context, 0, &format, &shape, NULL, &code));
    CALL(clEnqueueFillImage(queue, to, (cl_uint[4]){7}, corner, all, NO_WAITS, NULL));
    CALL(clEnqueueCopyImage(queue, from, to, corner, corner, all, NO_WAITS, NULL));
    CALL(clEnqueueCopyImageToBuffer(queue, to, application->first, corner, all, 0, NO_WAITS, NULL));
    TRY(read_back(application, queue, application->first));
    expect_values(application, application->output, 0, ITEMS, 1, 0);

    cl_int code = CL_SUCCESS;
    cl_uint *row =
        clEnqueueMapImage(queue, to, CL_TRUE, CL_MAP_READ, corner, all, &(size_t){0}, NULL, NO_WAITS, NULL, &code);
    TRY(code);
    expect_values(application, row, 0, shape.image_width, 1, 0);
    CALL(clEnqueueUnmapMemObject(queue, to, row, NO_WAITS, NULL));
    return clFinish(queue);
}

static void free_pointers(cl_command_queue queue, cl_uint count, void *pointers[], void *context)
{
    (void)queue;
    for (cl_uint i = 0; i < count; i++)
        clSVMFree(context, pointers[i]);
}

/* What a failed step leaves allocated goes with the context. */
cl_int use_svm(struct application *application)
{
    cl_command_queue queue = application->queues[0];
    void *shared = NULL;
    CALL((shared = clSVMAlloc(application->context, 0, BYTES, 0)) ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    CALL(clEnqueueSVMMemFill(queue, shared, "", 1, BYTES, NO_WAITS, NULL));
    CALL(clEnqueueSVMMemcpy(queue, CL_FALSE, shared, application->input, BYTES, NO_WAITS, NULL));
    TRY(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, BYTES, NO_WAITS, NULL));
    expect_values(application, shared, 0, ITEMS, 1, 0);
    CALL(clEnqueueSVMUnmap(queue, shared, NO_WAITS, NULL));
    CALL(clEnqueueSVMFree(queue, 1, &shared, free_pointers, application->context, NO_WAITS, NULL));
    return clFinish(queue);
}

cl_int use_unified_memory(struct application *application)
{
    cl_command_queue queue = application->queues[0];
    void *shared = NULL;
    OBTAIN(shared, clHostMemAllocINTEL(application->context, NULL, BYTES, 0, &code));
    CALL(clEnqueueMemcpyINTEL(queue, CL_FALSE, shared, application->input, BYTES, NO_WAITS, NULL));
    CALL(clEnqueueMemcpyINTEL(queue, CL_FALSE, application->output, shared, BYTES, NO_WAITS, NULL));
    CALL(clMemBlockingFreeINTEL(application->context, shared));
    TRY(clFinish(queue));
    expect_values(application, application->output, 0, ITEMS, 1, 0);
    return CL_SUCCESS;
}

static void count_callback(cl_event event, cl_int status, void *count)
{
    (void)event, (void)status;
    ++*(atomic_uint *)count;
}

static void ignore_destruction(cl_mem memory, void *unused)
{
    (void)memory, (void)unused;
}

static cl_int enqueue_behind(struct application *application, cl_event gate, cl_event *read)
{
    cl_command_queue queue = NULL;
    CREATE(queue, clCreateCommandQueue(application->context, application->devices[0],
                                       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &code));
    cl_event parts[4], barrier = NULL;
    const size_t size = BYTES / COUNT_OF(parts);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        ENQUEUE(parts[i], clEnqueueWriteBuffer, queue, application->first, CL_FALSE, i * size, size,
                (char *)application->input + i * size, 1, &gate);
    ENQUEUE(barrier, clEnqueueBarrierWithWaitList, queue, COUNT_OF(parts), parts);
    ENQUEUE(*read, clEnqueueReadBuffer, last_queue(application), application->first, CL_FALSE, 0, BYTES,
            application->output, 1, &barrier);
    return CL_SUCCESS;
}

cl_int use_events(struct application *application)
{
    static atomic_uint callbacks;
    cl_event gate = NULL, read = NULL;
    CALL(clSetMemObjectDestructorCallback(application->first, ignore_destruction, NULL));
    CREATE(gate, clCreateUserEvent(application->context, &code));
    cl_int enqueued = enqueue_behind(application, gate, &read);
    expect(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS, "cannot set a user event");
    TRY(enqueued);

    unsigned before = callbacks;
    CALL(clSetEventCallback(read, CL_COMPLETE, count_callback, &callbacks));
    while (callbacks == before)
        usleep(100);
    TRY(clWaitForEvents(1, &read));
    expect_values(application, application->output, 0, ITEMS, 1, 0);
    CALL(clGetEventProfilingInfo(read, CL_PROFILING_COMMAND_END, sizeof(cl_ulong), &(cl_ulong){0}, NULL));
    return CL_SUCCESS;
}

static void run_native(void *arguments)
{
    ++**(cl_uint **)arguments;
}

cl_int split_device(struct application *application)
{
    cl_device_id parts[2];
    cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    CALL(clCreateSubDevices(application->devices[0], equally, COUNT_OF(parts), parts, NULL));
    own(application, parts[0]);
    own(application, parts[1]);
    cl_context context = NULL;
    cl_command_queue queue = NULL;
    CREATE(context, clCreateContext(NULL, COUNT_OF(parts), parts, NULL, NULL, &code));
    CREATE(queue, clCreateCommandQueue(context, parts[1], 0, &code));
    cl_uint runs = 0, *place = &runs;
    CALL(clEnqueueNativeKernel(queue, run_native, &place, sizeof place, 0, NULL, NULL, NO_WAITS, NULL));
    TRY(clFinish(queue));
    expect(runs == 1, "a native kernel ran %u times", runs);
    return CL_SUCCESS;
}
