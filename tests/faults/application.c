/* Runs the steps of the application, and looks for what they left behind. See application.h. */
#include "application.h"

#include "core/object.h"
#include "devices/cuda/card.h"
#include "devices/cuda/cuda.h"
#include "inject.h"
#include "net/link_accept.h"
#include "util/pages.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MILLISECONDS = 30000, MAX_DESCRIPTOR = 256 };

__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

static atomic_bool context_is_gone;

void expect(bool condition, const char *format, ...)
{
    if (condition)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

static bool has_lost_device(const struct application *application)
{
    cl_bool is_available = CL_TRUE;
    for (cl_uint i = 0; i < application->device_count && is_available; i++)
        clGetDeviceInfo(application->devices[i], CL_DEVICE_AVAILABLE, sizeof is_available, &is_available, NULL);
    return !is_available;
}

void note_error(cl_int code, const char *call)
{
    inject_stop();
    expect(inject_has_failed(), "error %d without a fault, from %s", code, call);
    expect(code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES || code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
               code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST || code == CL_DEVICE_NOT_AVAILABLE ||
               code == CL_DEVICE_NOT_FOUND,
           "the misleading error %d, from %s", code, call);
}

cl_int check_second_try(const struct application *application, cl_int code, const char *call)
{
    expect(code == CL_SUCCESS || code == CL_DEVICE_NOT_FOUND || has_lost_device(application),
           "error %d after the faults had ended, from %s", code, call);
    return code;
}

void own(struct application *application, void *handle)
{
    expect(handle && application->owned_count < MAX_OWNED, "success without an object, or too many objects");
    application->owned[application->owned_count++] = handle;
}

void expect_values(const struct application *application, const cl_uint *values, size_t first, size_t count,
                   cl_uint factor, cl_uint addend)
{
    for (size_t i = 0; i < count; i++)
        expect(values[i] == factor * application->input[first + i] + addend,
               "a wrong result without an error: %u at %zu", values[i], i);
}

cl_int read_back(struct application *application, cl_command_queue queue, cl_mem buffer)
{
    TRY(clFinish(queue));
    return clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, application->output, 0, NULL, NULL);
}

cl_int write_input(struct application *application, cl_command_queue queue, cl_mem buffer)
{
    return clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES, application->input, 0, NULL, NULL);
}

unsigned count_code_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    expect(maps, "cannot read the mappings");
    unsigned count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "memfd:weft") != NULL;
    (void)fclose(maps);
    return count;
}

static void drain(const struct application *application)
{
    for (cl_uint i = 0; i < application->device_count; i++)
        for (int report = 0; report < 2 && application->queues[i]; report++)
            clFinish(application->queues[i]);
}

static cl_int start_step(struct application *application, const struct step *step)
{
    application->round++;
    for (cl_uint i = 0; i < ITEMS; i++)
        application->input[i] = i * 2654435761U + application->round;
    return step->run(application);
}

/* False if a device is lost, or was never found. */
static bool take_step(struct application *application, const struct step *step)
{
    inject_enter_step(step->name);
    cl_int code = start_step(application, step);
    if (code == CL_SUCCESS)
        return true;
    note_error(code, step->name);
    drain(application);
    /* What a failed command was to write is lost until it is overwritten, and a kernel may leave part of it alone. */
    if (application->second)
        write_input(application, application->queues[0], application->second);
    return check_second_try(application, start_step(application, step), step->name) == CL_SUCCESS;
}

static void note_end_of_context(cl_context context, void *unused)
{
    (void)context, (void)unused;
    context_is_gone = true;
}

/* Faults go on meanwhile, unless there has been one. */
static void release_all(struct application *application)
{
    inject_enter_step("release_all");
    drain(application);
    for (size_t i = application->owned_count; i--;) {
        void *handle = application->owned[i];
        if (handle != application->context)
            object_release(handle);
    }
    inject_stop();
    context_is_gone = !application->context;
    if (application->context) {
        cl_int code = clSetContextDestructorCallback(application->context, note_end_of_context, NULL);
        expect(code == CL_SUCCESS && clReleaseContext(application->context) == CL_SUCCESS,
               "cannot release the context");
    }
}

static size_t bytes_in_driver(const char *path, const char *function)
{
    void *driver = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    return driver ? ((size_t (*)(void))dlsym(driver, function))() : 0;
}

static size_t spare_bytes_of_cards(void)
{
    const cl_device_id *devices = NULL;
    cl_uint count = platform_devices(&devices);
    if (count && devices[0]->member_count) {
        count = devices[0]->member_count;
        devices = devices[0]->members;
    }
    size_t bytes = 0;
    for (cl_uint i = 0; i < count; i++)
        if (devices[i]->backend == &cuda_backend)
            bytes += ((const struct card *)devices[i]->state)->spare_bytes;
    return bytes;
}

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    for (int file = 0; file < MAX_DESCRIPTOR; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

/* Devices keep these for as long as the process lives. */
static unsigned descriptors_of_devices(void)
{
    enum { PER_SERVER = 6 };
    unsigned count = 0;
    for (const char *entry = getenv("WEFT_DEVICES"); (entry = strstr(entry, "remote:")); entry++)
        count += PER_SERVER;
    return count;
}

static const char *find_leftover(unsigned descriptors)
{
    clUnloadCompiler();
    if (!context_is_gone)
        return "the context";
    if (count_code_mappings())
        return "a kernel's code";
    /* Threads keep their small arenas, and a trace its file. */
    if (inject_mapped_bytes() >= HUGE_PAGE_BYTES && !getenv("WEFT_TRACE"))
        return "mapped memory";
    if (bytes_in_driver(OFFLINE_PATH, "offline_allocated_bytes"))
        return "a buffer of the bridged driver";
    if (bytes_in_driver(MOCK_CUDA_PATH, "mock_allocated_bytes") > spare_bytes_of_cards())
        return "memory of a card";
    if (count_descriptors() > descriptors + descriptors_of_devices())
        return "a descriptor";
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0 ? "a child process" : NULL;
}

void application_run(const struct step *const *steps)
{
    static struct application application;
    unsigned descriptors = count_descriptors();
    while (*steps && take_step(&application, *steps))
        steps++;
    release_all(&application);

    /* The last references may be with other threads. */
    const char *leftover = NULL;
    for (int waited = 0; (leftover = find_leftover(descriptors)) && waited < PATIENCE_MILLISECONDS; waited++)
        usleep(1000);
    expect(!leftover, "%s is left over", leftover);
    memset(&application, 0, sizeof application);
    expect(!__lsan_do_recoverable_leak_check || !__lsan_do_recoverable_leak_check(), "memory has leaked");
    /* Else each trial would keep its place at the servers until the grace has passed. */
    links_announce_exit();
    _exit(EXIT_SUCCESS);
}
