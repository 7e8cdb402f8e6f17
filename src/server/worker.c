/* The worker's main loop, which takes the client's messages and reports what has ended, and its greeting. */
#include "server/worker.h"

#include "server/worker_state.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long the main thread polls for a command's end before it has a callback wake it, which takes two more threads. */
enum { POLL_NANOSECONDS = 60000 };

/* Past either, the worker takes no more messages until commands have ended. */
enum { MAX_OPERATIONS = 1 << 15, MAX_INLINE_BYTES = 64 << 20 };

static _Thread_local struct bytes reason;

void *worker_out_of_memory(struct worker *worker)
{
    link_fail(worker->client, "the worker is out of memory");
    return NULL;
}

void worker_reply(struct worker *worker, uint64_t request, cl_int code, const struct bytes *data)
{
    bool fits = !data->failed && data->size <= WIRE_MAX_DATA_BYTES;
    LINK_SEND(worker->client, WIRE_REPLY, .reply = {request, (uint64_t)-(fits ? code : CL_OUT_OF_RESOURCES)},
              .data = fits ? bytes_span(data) : (struct span){0});
}

void worker_post(struct worker *worker, struct task *task)
{
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->tasks, &task->link);
    worker->has_tasks = true;
    link_wake(worker->client);
    pthread_mutex_unlock(&worker->lock);
}

static bool run_task(struct worker *worker)
{
    if (!worker->has_tasks)
        return false;
    pthread_mutex_lock(&worker->lock);
    struct task *task = CONTAINER_OF(list_pop(&worker->tasks), struct task, link);
    worker->has_tasks = !list_is_empty(&worker->tasks);
    pthread_mutex_unlock(&worker->lock);
    task->run(worker, task);
    return true;
}

static void note_reason(const char *message, const void *details, size_t detail_bytes, void *user_data)
{
    (void)details, (void)detail_bytes, (void)user_data;
    reason.size = 0;
    bytes_append(&reason, message, strlen(message));
}

struct bytes worker_take_reason(void)
{
    struct bytes taken = reason;
    reason = (struct bytes){0};
    return taken;
}

static cl_int open_devices(struct worker *worker)
{
    const cl_icd_dispatch *call = worker->call;
    cl_device_id devices[WIRE_MAX_DEVICES];
    cl_uint count = 0;
    cl_int code = call->clGetDeviceIDs(worker->platform, CL_DEVICE_TYPE_ALL, WIRE_MAX_DEVICES, devices, &count);
    if (code != CL_SUCCESS)
        return code;
    count = (cl_uint)min_u64(count, WIRE_MAX_DEVICES);
    worker->drivers = calloc(count, sizeof *worker->drivers);
    worker->side_queues = calloc(count, sizeof *worker->side_queues);
    worker->streams = calloc((size_t)count * WIRE_DEVICE_STREAMS + 1, sizeof *worker->streams);
    if (!worker->drivers || !worker->side_queues || !worker->streams)
        return CL_OUT_OF_HOST_MEMORY;
    cl_context context = call->clCreateContext(NULL, count, devices, note_reason, NULL, &code);
    for (cl_uint i = 0; code == CL_SUCCESS && i < count; i++) {
        cl_device_type type = 0;
        code = call->clGetDeviceInfo(devices[i], CL_DEVICE_TYPE, sizeof type, &type, NULL);
        if (!driver_init(&worker->drivers[i], devices[i]))
            code = CL_INVALID_DEVICE;
        worker->drivers[i].call = call;
        worker->drivers[i].context = context;
        /* A processor's memory is this process's own, which the system has cleared. */
        worker->clears_memory |= !(type & CL_DEVICE_TYPE_CPU);
    }
    if (code == CL_SUCCESS) {
        worker->context = context;
        worker->device_count = count;
    }
    return code;
}

static void append_part(struct bytes *reply, const struct driver *driver,
                        void (*write)(const struct driver *, struct bytes *))
{
    struct bytes part = {0};
    write(driver, &part);
    bytes_append_block(reply, part.data, part.size);
    reply->failed |= part.failed;
    bytes_free(&part);
}

bool worker_on_hello(struct worker *worker, const struct wire_hello *hello, struct span data)
{
    (void)data;
    if (worker->drivers)
        return false;
    if (hello->version != WIRE_VERSION) {
        link_fail(worker->client, "the client's messages are of version %" PRIu64 ", but the server's of version %d",
                  hello->version, WIRE_VERSION);
        return true;
    }
    cl_int code = open_devices(worker);
    struct bytes reply = {0};
    for (cl_uint i = 0; i < worker->device_count; i++) {
        append_part(&reply, &worker->drivers[i], driver_describe);
        append_part(&reply, &worker->drivers[i], driver_list_image_formats);
    }
    worker_reply(worker, hello->request, code, &reply);
    bytes_free(&reply);
    return true;
}

bool worker_on_ask_time(struct worker *worker, const struct wire_ask_time *ask_time, struct span data)
{
    (void)data;
    LINK_SEND(worker->client, WIRE_TIME, .time = {ask_time->asked, clock_nanoseconds()});
    link_flush(worker->client);
    return true;
}

/* A write from a peer may come to need a message, of this worker or of one that is waiting for this one. */
static void apply_back_pressure(struct worker *worker)
{
    unsigned halving = worker->is_holding;
    bool holds = !worker->open_peer_writes && (worker->operation_count > (unsigned)MAX_OPERATIONS >> halving ||
                                               worker->inline_bytes > (unsigned)MAX_INLINE_BYTES >> halving);
    if (holds != worker->is_holding)
        link_hold(worker->client, worker->is_holding = holds);
}

static bool dispatch(struct worker *worker, const struct wire_message *message)
{
    if (!worker->context && message->type != WIRE_HELLO)
        return false;
    switch (message->type) {
#define X(TYPE, name, ...) \
    case WIRE_##TYPE: \
        return worker_on_##name(worker, &message->name, message->data);
        WIRE_TO_WORKER(X)
#undef X
    default:
        return false;
    }
}

static void take_message(void *owner, struct span input)
{
    struct worker *worker = owner;
    struct wire_message message;
    if (!wire_read(input, &message))
        link_fail(worker->client, "the client sent a damaged message");
    else if (!dispatch(worker, &message))
        link_fail(worker->client, "the client sent a %s that makes no sense", wire_type_name(message.type));
    apply_back_pressure(worker);
}

/* The loop ends with the link, and the process with the loop. */
static void ignore_end(void *owner, const char *cause)
{
    (void)owner, (void)cause;
}

const struct link_handlers worker_handlers = {take_message, ignore_end, .owner_polls = true};

void worker_init(struct worker *worker, struct link *client, const cl_icd_dispatch *call, cl_platform_id platform)
{
    *worker = (struct worker){.client = client, .call = call, .platform = platform, .output = -1};
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->answered, NULL);
    list_init(&worker->busy_streams);
    list_init(&worker->peers);
    list_init(&worker->tasks);
    list_init(&worker->waiting_builds);
    list_init(&worker->questions);
}

bool worker_advance(struct worker *worker)
{
    bool advanced = false;
    while (run_task(worker))
        advanced = true;
    advanced |= worker_report(worker);
    apply_back_pressure(worker);
    return advanced;
}

/* Returns when there has been nothing to do for a moment, or at once if no command is running. */
static void work_while_busy(struct worker *worker)
{
    struct spin spin = {0};
    for (;;) {
        bool advanced = worker_advance(worker);
        if (list_is_empty(&worker->busy_streams))
            return;
        if (link_poll(worker->client) || advanced)
            spin = (struct spin){0};
        else if (!poll_again(&spin, POLL_NANOSECONDS) && worker_watch(worker))
            return;
    }
}

void worker_serve(struct link *client)
{
    /* Threads of the platform may call back until the process has exited. */
    static struct worker worker;
    cl_platform_id platform = NULL;
    if (clIcdGetPlatformIDsKHR(1, &platform, NULL) != CL_SUCCESS)
        return;
    const cl_icd_dispatch *call = *(const cl_icd_dispatch **)platform;
    worker_init(&worker, client, call, platform);
    worker_capture_output(&worker);
    redirect_includes_function *redirect =
        call->clGetExtensionFunctionAddressForPlatform(platform, "clRedirectIncludesWEFT");
    if (!redirect || redirect(worker_read_include) != CL_SUCCESS || !link_start(client, &worker_handlers, &worker))
        return;
    while (link_sleep(client)) {
        work_while_busy(&worker);
        link_flush(client);
    }
}
