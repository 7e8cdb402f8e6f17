/* The test driver's buffers, programs and commands. See offline.h. */
#include "offline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It is for one caller, who passes every pointer for a result and no wait list. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define QUERY size_t room, void *value, size_t *own_size

enum { ARGUMENT_COUNT = 3, HOST_ALIGNMENT = 64 };

/* The newest command that writes, until its event is released. */
struct writer {
    cl_command_queue queue;
    cl_event event;
};

struct _cl_mem {
    const cl_icd_dispatch *dispatch;
    char *bytes;
    size_t size, owned_bytes;
    cl_mem parent, older_sibling, newest_child;
    struct writer writers[2]; /* of itself, and of its sub-buffers */
};

struct _cl_program {
    const cl_icd_dispatch *dispatch;
    cl_device_id device;
    atomic_int references;
    size_t size;
    unsigned char binary[];
};

struct _cl_kernel {
    const cl_icd_dispatch *dispatch;
    bool adds;
    union {
        cl_mem buffer;
        cl_long number;
    } arguments[ARGUMENT_COUNT];
};

struct _cl_event {
    const cl_icd_dispatch *dispatch;
    cl_int status;
    struct writer *writer;
};

static atomic_size_t allocated_bytes, launch_count, sub_buffer_count;
static atomic_uint wait_microseconds;
static atomic_int moving_threads;
static pthread_mutex_t writers_lock = PTHREAD_MUTEX_INITIALIZER;

size_t offline_sub_buffer_count(void)
{
    return sub_buffer_count;
}

void offline_delay_waits(unsigned microseconds)
{
    wait_microseconds = microseconds;
}

size_t offline_allocated_bytes(void)
{
    return allocated_bytes;
}

size_t offline_launch_count(void)
{
    return launch_count;
}

static void *new_object(size_t size)
{
    const cl_icd_dispatch **object = calloc(1, size);
    if (!object)
        abort();
    *object = &dispatch;
    return (void *)object;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code)
{
    *code = allocated_bytes + size > OFFLINE_MEMORY_BYTES ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                                                          : told_failure("clCreateBuffer");
    if (*code)
        return NULL;
    allocated_bytes += size;
    cl_mem buffer = new_object(sizeof *buffer + size);
    *buffer = (struct _cl_mem){
        .dispatch = &dispatch, .bytes = memset(buffer + 1, 0xDD, size), .size = size, .owned_bytes = size};
    return buffer;
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *info,
                                cl_int *code)
{
    if (moving_threads && getenv("OFFLINE_AS_NVIDIA"))
        abort();
    const cl_buffer_region *region = info;
    cl_mem buffer = new_object(sizeof *buffer);
    *buffer = (struct _cl_mem){.dispatch = &dispatch,
                               .bytes = parent->bytes + region->origin,
                               .size = region->size,
                               .parent = parent,
                               .older_sibling = parent->newest_child};
    sub_buffer_count++;
    parent->newest_child = buffer;
    *code = CL_SUCCESS;
    return buffer;
}

static cl_int release_buffer(cl_mem buffer)
{
    if (buffer->newest_child)
        abort();
    if (buffer->parent) {
        cl_mem *link = &buffer->parent->newest_child;
        for (; *link != buffer; link = &(*link)->older_sibling)
            if (getenv("OFFLINE_AS_NVIDIA"))
                abort();
        *link = buffer->older_sibling;
        sub_buffer_count--;
    }
    allocated_bytes -= buffer->owned_bytes;
    free(buffer);
    return CL_SUCCESS;
}

static cl_program create_program(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
                                 const unsigned char **binaries, cl_int *statuses, cl_int *code)
{
    unsigned char sum = 0;
    for (size_t i = 0; i < sizes[0]; i++)
        sum += binaries[0][i];
    *code = *statuses = sum || sizes[0] < 8 || memcmp(binaries[0], "OFFLINE", 7) != 0 ? CL_INVALID_BINARY : CL_SUCCESS;
    if (*code)
        return NULL;
    cl_program program = new_object(sizeof *program + sizes[0]);
    program->device = devices[0];
    program->references = 1;
    program->size = sizes[0];
    memcpy(program->binary, binaries[0], sizes[0]);
    return program;
}

static cl_int retain_program(cl_program program)
{
    program->references++;
    return CL_SUCCESS;
}

static cl_int release_program(cl_program program)
{
    if (--program->references == 0)
        free(program);
    return CL_SUCCESS;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void (*notify)(cl_program, void *), void *data)
{
    return told_failure("clBuildProgram");
}

static cl_int get_program_info(cl_program program, cl_program_info name, QUERY)
{
    if (name != CL_PROGRAM_BINARIES)
        return name == CL_PROGRAM_DEVICES ? ANSWER(cl_device_id, program->device) : ANSWER(size_t, program->size);
    memcpy(*(void **)value, program->binary, program->size);
    return CL_SUCCESS;
}

static cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info name, QUERY)
{
    return name == CL_PROGRAM_BUILD_LOG ? ANSWER_TEXT("the board's log") : CL_INVALID_VALUE;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *code)
{
    *code = told_failure("clCreateKernel");
    cl_kernel kernel = *code ? NULL : new_object(sizeof *kernel);
    if (kernel)
        kernel->adds = strcmp(name, "add") == 0;
    return kernel;
}

static cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count)
{
    for (int i = 0; kernels && i < 2; i++)
        (kernels[i] = new_object(sizeof **kernels))->adds = i;
    if (count)
        *count = 2;
    return CL_SUCCESS;
}

static cl_int release_kernel(cl_kernel kernel)
{
    free(kernel);
    return CL_SUCCESS;
}

static cl_int get_kernel_info(cl_kernel kernel, cl_kernel_info name, QUERY)
{
    if (name == CL_KERNEL_FUNCTION_NAME)
        return ANSWER_TEXT(kernel->adds ? "add" : "scale");
    return name == CL_KERNEL_NUM_ARGS ? ANSWER(cl_uint, ARGUMENT_COUNT) : CL_INVALID_VALUE;
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, QUERY)
{
    return name == CL_KERNEL_WORK_GROUP_SIZE ? ANSWER(size_t, OFFLINE_GROUP_SIZE / 2) : CL_INVALID_VALUE;
}

static cl_int get_argument_info(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name, QUERY)
{
    return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    bool is_local = !kernel->adds && index == 2;
    if (is_local || !value)
        return is_local && !value ? CL_SUCCESS : CL_INVALID_ARG_VALUE;
    if (size != sizeof *kernel->arguments)
        return CL_INVALID_ARG_SIZE;
    memcpy(&kernel->arguments[index], value, size);
    return CL_SUCCESS;
}

/* Returns whether the command is to run. If not, `*code` is what its enqueue returns. */
static bool accept(const char *function, const void *host, cl_event *event, cl_int *code)
{
    bool is_misaligned = (uintptr_t)host % HOST_ALIGNMENT && !getenv("OFFLINE_AS_NVIDIA");
    *code = is_misaligned ? CL_INVALID_HOST_PTR : told_failure(function);
    if (*code)
        return false;
    *event = new_object(sizeof **event);
    (*event)->status = told_failure("command");
    return (*event)->status == CL_COMPLETE;
}

/* For a command that was enqueued with `code`, which it returns. */
static cl_int note_use(cl_command_queue queue, cl_mem buffer, bool writes, const cl_event *event, cl_int code)
{
    if (code != CL_SUCCESS)
        return code;
    struct writer *writers = (buffer->parent ? buffer->parent : buffer)->writers;
    const struct writer *other = &writers[!buffer->parent];
    pthread_mutex_lock(&writers_lock);
    if (other->event && other->queue != queue)
        abort();
    if (writes)
        *((*event)->writer = &writers[buffer->parent != NULL]) = (struct writer){queue, *event};
    pthread_mutex_unlock(&writers_lock);
    return code;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global_size, const size_t *local_size, WAITS)
{
    cl_int code;
    if (!accept("clEnqueueNDRangeKernel", NULL, event, &code))
        return code;
    launch_count++;
    void *first = kernel->arguments[0].buffer->bytes;
    for (size_t i = 0; i < global_size[0]; i++) {
        if (kernel->adds)
            ((cl_uint *)first)[i] = ((cl_uint *)(void *)kernel->arguments[1].buffer->bytes)[i] +
                                    ((cl_uint *)(void *)kernel->arguments[2].buffer->bytes)[i];
        else
            ((cl_long *)first)[i] *= kernel->arguments[1].number;
    }
    return note_use(queue, kernel->arguments[0].buffer, true, event, code);
}

struct side {
    char *first;
    size_t row_pitch, slice_pitch;
};

static struct side side_at(const void *base, const size_t *origin, size_t row_pitch, size_t slice_pitch)
{
    return (struct side){(char *)base + origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch, row_pitch,
                         slice_pitch};
}

static cl_int move(const char *function, const void *host, struct side to, struct side from, const size_t *region,
                   cl_event *event)
{
    moving_threads++;
    if (wait_microseconds && getenv("OFFLINE_AS_NVIDIA"))
        usleep(wait_microseconds);
    moving_threads--;
    cl_int code;
    if (accept(function, host, event, &code))
        for (size_t slice = 0; slice < region[2]; slice++)
            for (size_t row = 0; row < region[1]; row++)
                memcpy(to.first + slice * to.slice_pitch + row * to.row_pitch,
                       from.first + slice * from.slice_pitch + row * from.row_pitch, region[0]);
    return code;
}

#define ROW(address) ((struct side){.first = (char *)(address)})

static cl_int read_row(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host,
                       WAITS)
{
    cl_int code =
        move("clEnqueueReadBuffer", host, ROW(host), ROW(buffer->bytes + offset), (size_t[]){size, 1, 1}, event);
    return note_use(queue, buffer, false, event, code);
}

static cl_int write_row(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                        const void *host, WAITS)
{
    cl_int code =
        move("clEnqueueWriteBuffer", host, ROW(buffer->bytes + offset), ROW(host), (size_t[]){size, 1, 1}, event);
    return note_use(queue, buffer, true, event, code);
}

static cl_int copy_row(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                       size_t size, WAITS)
{
    return move("clEnqueueCopyBuffer", NULL, ROW(to->bytes + to_offset), ROW(from->bytes + from_offset),
                (size_t[]){size, 1, 1}, event);
}

#define BOXES \
    const size_t *origin, const size_t *other_origin, const size_t *region, size_t row_pitch, size_t slice_pitch, \
        size_t other_row_pitch, size_t other_slice_pitch
#define OWN_SIDE side_at(buffer->bytes, origin, row_pitch, slice_pitch)
#define OTHER_SIDE(base) side_at(base, other_origin, other_row_pitch, other_slice_pitch)

static bool overhangs(cl_mem buffer, const size_t *origin, const size_t *region, size_t row_pitch, size_t slice_pitch)
{
    return getenv("OFFLINE_AS_NVIDIA") &&
           ((origin[1] + region[1]) * row_pitch > buffer->size || (origin[2] + region[2]) * slice_pitch > buffer->size);
}

static cl_int read_box(cl_command_queue queue, cl_mem buffer, cl_bool blocks, BOXES, void *host, WAITS)
{
    if (overhangs(buffer, origin, region, row_pitch, slice_pitch))
        return CL_INVALID_VALUE;
    return move("clEnqueueReadBufferRect", host, OTHER_SIDE(host), OWN_SIDE, region, event);
}

static cl_int write_box(cl_command_queue queue, cl_mem buffer, cl_bool blocks, BOXES, const void *host, WAITS)
{
    if (overhangs(buffer, origin, region, row_pitch, slice_pitch))
        return CL_INVALID_VALUE;
    return move("clEnqueueWriteBufferRect", host, OWN_SIDE, OTHER_SIDE(host), region, event);
}

static cl_int copy_box(cl_command_queue queue, cl_mem buffer, cl_mem to, BOXES, WAITS)
{
    return move("clEnqueueCopyBufferRect", NULL, OTHER_SIDE(to->bytes), OWN_SIDE, region, event);
}

static cl_int fill(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_bytes, size_t offset,
                   size_t size, WAITS)
{
    return move("clEnqueueFillBuffer", pattern, (struct side){buffer->bytes + offset, pattern_bytes, 0}, ROW(pattern),
                (size_t[]){pattern_bytes, size / pattern_bytes, 1}, event);
}

/* Like some drivers, it leaves a failure for the event's status to show. */
static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    if (wait_microseconds)
        usleep(wait_microseconds);
    return told_failure("clWaitForEvents");
}

static cl_int get_event_info(cl_event event, cl_event_info name, QUERY)
{
    return ANSWER(cl_int, event->status);
}

static cl_int get_times(cl_event event, cl_profiling_info name, QUERY)
{
    return ANSWER(cl_ulong, name == CL_PROFILING_COMMAND_END ? 1700 : 1000);
}

static cl_int release_event(cl_event event)
{
    pthread_mutex_lock(&writers_lock);
    if (event->writer && event->writer->event == event)
        event->writer->event = NULL;
    pthread_mutex_unlock(&writers_lock);
    free(event);
    return CL_SUCCESS;
}
// NOLINTEND(misc-unused-parameters)

void add_work_functions(void)
{
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clCreateSubBuffer = create_sub_buffer;
    dispatch.clReleaseMemObject = release_buffer;
    dispatch.clCreateProgramWithBinary = create_program;
    dispatch.clRetainProgram = retain_program;
    dispatch.clReleaseProgram = release_program;
    dispatch.clBuildProgram = build_program;
    dispatch.clGetProgramInfo = get_program_info;
    dispatch.clGetProgramBuildInfo = get_build_info;
    dispatch.clCreateKernel = create_kernel;
    dispatch.clCreateKernelsInProgram = create_kernels;
    dispatch.clReleaseKernel = release_kernel;
    dispatch.clGetKernelInfo = get_kernel_info;
    dispatch.clGetKernelWorkGroupInfo = get_group_info;
    dispatch.clGetKernelArgInfo = get_argument_info;
    dispatch.clSetKernelArg = set_argument;
    dispatch.clEnqueueNDRangeKernel = launch;
    dispatch.clEnqueueReadBuffer = read_row;
    dispatch.clEnqueueWriteBuffer = write_row;
    dispatch.clEnqueueCopyBuffer = copy_row;
    dispatch.clEnqueueReadBufferRect = read_box;
    dispatch.clEnqueueWriteBufferRect = write_box;
    dispatch.clEnqueueCopyBufferRect = copy_box;
    dispatch.clEnqueueFillBuffer = fill;
    dispatch.clWaitForEvents = wait_for_events;
    dispatch.clGetEventInfo = get_event_info;
    dispatch.clGetEventProfilingInfo = get_times;
    dispatch.clReleaseEvent = release_event;
}
