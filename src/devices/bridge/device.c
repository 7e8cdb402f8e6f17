/* The bridge's devices, and the vendor's context behind each. */
#include "devices/bridge/bridge.h"
#include "util/log.h"
#include "util/settings.h"
#include "util/thread.h"

#include <stdlib.h>
#include <unistd.h>

enum { EXIT_WAIT_MILLISECONDS = 10000 };

/* Constant once discovery is over. */
static struct bridge *bridges;

cl_int bridge_check(struct bridge *bridge, cl_int code, const char *function)
{
    if (code == CL_DEVICE_NOT_AVAILABLE)
        domain_lose(&bridge->domain);
    REQUIRE(code == CL_SUCCESS, code, "%s failed in the driver of %s", function, bridge->device->description.name);
    return CL_SUCCESS;
}

void bridge_begin_call(struct bridge *bridge)
{
    if (bridge->driver.is_nvidia)
        pthread_mutex_lock(&bridge->call_lock);
}

cl_int bridge_end_call(struct bridge *bridge, cl_int code)
{
    if (bridge->driver.is_nvidia)
        pthread_mutex_unlock(&bridge->call_lock);
    return code;
}

static void relay_message(const char *message, const void *details, size_t detail_bytes, void *bridge)
{
    (void)details, (void)detail_bytes;
    log_message(LOG_INFO, "%s: %s", ((struct bridge *)bridge)->device->description.name, message);
}

/* A driver is torn down at exit, and crashes if a stream is still inside it. Commands are finished and not dropped,
 * since the application's own exit handlers may want their results. */
static void wait_for_streams(void)
{
    int milliseconds = 0;
    for (struct bridge *bridge = bridges; bridge; bridge = bridge->next) {
        while (!bridge->domain.is_lost && !bridge_is_idle(bridge)) {
            if (++milliseconds > EXIT_WAIT_MILLISECONDS)
                domain_lose(&bridge->domain);
            usleep(1000);
        }
    }
}

static void wait_at_thread_exit(void *unused)
{
    (void)unused;
    wait_for_streams();
}

/* What C++ uses for the destructors of thread-local objects. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *library);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

/* A driver adds exit handlers as it works, which run before ours. Only the main thread's destructors run sooner. */
void bridge_watch_exit(void)
{
    static atomic_bool has_handler;
    static _Thread_local bool has_been_here;
    if (has_been_here)
        return;
    has_been_here = true;
    if (gettid() == getpid())
        __cxa_thread_atexit_impl(wait_at_thread_exit, NULL, (void *)&bridges);
    if (!atomic_exchange(&has_handler, true))
        (void)atexit(wait_for_streams);
}

static cl_int open_device(cl_device_id device)
{
    struct bridge *bridge = device->state;
    REQUIRE(!bridge->domain.is_lost, CL_DEVICE_NOT_AVAILABLE, "%s is lost", bridge->device->description.name);
    struct driver *driver = &bridge->driver;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)driver->platform, 0};
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&bridge->setup_lock);
    if (!driver->context)
        driver->context = driver->call->clCreateContext(properties, 1, &driver->device, relay_message, bridge, &code);
    pthread_mutex_unlock(&bridge->setup_lock);
    bridge_watch_exit();
    return bridge_check(bridge, code, "clCreateContext");
}

/* A driver does not survive a fork: its threads are gone, and PoCL starts them as soon as it lists its devices. */
static void lose_bridges(void)
{
    for (struct bridge *bridge = bridges; bridge; bridge = bridge->next) {
        pthread_mutex_init(&bridge->setup_lock, NULL);
        pthread_mutex_init(&bridge->call_lock, NULL);
        domain_lose(&bridge->domain);
    }
}

static bool add_device(cl_device_id vendors_device)
{
    struct bridge *bridge = calloc(1, sizeof *bridge);
    struct bytes answers = {0};
    bool is_usable = bridge && driver_init(&bridge->driver, vendors_device);
    if (is_usable)
        driver_describe(&bridge->driver, &answers);
    is_usable = is_usable && !answers.failed &&
                (bridge->device = foreign_add_device(&bridge_backend, bytes_span(&answers), FOREIGN_SVM));
    bytes_free(&answers);
    if (!is_usable) {
        free(bridge);
        return false;
    }
    bridge->device->state = bridge;
    bridge->device->domain = &bridge->domain;
    bridge_describe_domain(bridge);
    pthread_mutex_init(&bridge->setup_lock, NULL);
    pthread_mutex_init(&bridge->call_lock, NULL);
    mutex_init(&bridge->lock);
    if (!bridges)
        pthread_atfork(NULL, NULL, lose_bridges);
    bridge->next = bridges;
    bridges = bridge;
    log_message(LOG_INFO, "%s: bridged, OpenCL %u.%u", bridge->device->description.name,
                CL_VERSION_MAJOR(bridge->driver.version), CL_VERSION_MINOR(bridge->driver.version));
    return true;
}

static bool discover(const char *argument)
{
    vendors_find_devices(argument && *argument ? argument : "/etc/OpenCL/vendors", add_device);
    return true;
}

const struct backend bridge_backend = {
    .name = "bridge",
    .foreign = &bridge_programs,
    .discover = discover,
    .open = open_device,
    .find_kernel = bridge_find_kernel,
    .prepare = bridge_prepare_launch,
    .submit = bridge_submit,
};
