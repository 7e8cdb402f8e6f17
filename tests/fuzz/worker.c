/* Fuzzes a worker with what its client and its peers might send, from the link's frames down to the OpenCL calls. No
 * kernel runs, since one with random arguments would crash for good reason, and no connection is made. */
#include "server/worker_state.h"
#include "steps.h"

#include <sched.h>

enum { BUFFER = 1, LARGE_BUFFER, PART, IMAGE, IMPORTED, PROGRAM, FRESH };

static struct driver cpu;
static cl_icd_dispatch call;
static struct bytes import_order, build_order, source_order, ticket;
static struct worker worker;

/* The worker's own threads run between the steps, so that an input always does the same. */
static struct {
    void *(*run)(void *);
    void *argument;
} deferred[WIRE_MAX_PEERS + 16];
static size_t deferred_count;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
bool __real_thread_start(const char *name, void *(*run)(void *), void *argument);

bool __wrap_thread_start(const char *name, void *(*run)(void *), void *argument)
{
    if (strcmp(name, "weft-join") != 0 && strcmp(name, "weft-build") != 0)
        return __real_thread_start(name, run, argument);
    deferred[deferred_count].run = run;
    deferred[deferred_count++].argument = argument;
    return true;
}

struct link *__wrap_link_accept(const struct ticket *given, struct fault *fault)
{
    fault_set(fault, "refused");
    return given->plain ? NULL : link_create_offline();
}

struct link *__wrap_link_join(const struct address *address, const struct ticket *given, struct fault *fault)
{
    (void)address;
    return __wrap_link_accept(given, fault);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static cl_int skip_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                          const size_t *global, const size_t *local, cl_uint count, const cl_event *waits,
                          cl_event *event)
{
    size_t suggested[3];
    cl_int code =
        clGetKernelSuggestedLocalWorkSize(queue, kernel, dimensions, offset, local ? local : global, suggested);
    return code == CL_SUCCESS ? clEnqueueMarkerWithWaitList(queue, count, waits, event) : code;
}

/* Large objects would only make it slow. */
static cl_mem keep_if_small(cl_mem memory, cl_int *code)
{
    size_t size = 0;
    if (!memory || (clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL), size <= MAPPED_BYTES))
        return memory;
    clReleaseMemObject(memory);
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code)
{
    return keep_if_small(clCreateBuffer(context, flags, size, host, code), code);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *code)
{
    return keep_if_small(clCreateImage(context, flags, format, shape, host, code), code);
}

static void set_up(void)
{
    struct bytes binary = {0};
    open_cpu(&cpu, &binary);
    call = *cpu.call;
    call.clEnqueueNDRangeKernel = skip_launch;
    call.clCreateBuffer = create_buffer;
    call.clCreateImage = create_image;
    driver_order_write(&import_order, &(struct driver_order){DRIVER_IMPORT, false, "", bytes_span(&binary), {0}});
    bytes_append_number(&build_order, IMPORTED);
    driver_order_write(&build_order, &(struct driver_order){.kind = DRIVER_BINARY, .links = true, .options = ""});
    driver_order_write(&source_order, &(struct driver_order){DRIVER_SOURCE, false, "-I.", string_span("int;"), {0}});
    bytes_append_ticket(&ticket, &(struct ticket){.link = 1});
    bytes_append_string(&ticket, "peer:1");
    bytes_free(&binary);
}

static void advance(void)
{
    for (size_t i = 0; i < deferred_count; i++)
        deferred[i].run(deferred[i].argument);
    deferred_count = 0;
    while (link_poll(worker.client) || worker_advance(&worker))
        continue;
    worker_watch(&worker);
}

static void greet(void)
{
    const struct wire_message messages[] = {
        {WIRE_HELLO, .hello = {1, WIRE_VERSION}},
        {WIRE_CREATE_BUFFER, .create_buffer = {BUFFER, 0, BULK_BYTES}},
        {WIRE_CREATE_BUFFER, .create_buffer = {LARGE_BUFFER, 0, MAPPED_BYTES}},
        {WIRE_CREATE_PART, .create_part = {PART, BUFFER, 128, 256}},
        {WIRE_CREATE_IMAGE,
         .create_image = {IMAGE, 0, 0, CL_MEM_OBJECT_IMAGE2D, CL_RGBA, CL_UNORM_INT8, {175, 100, 1}}},
        {WIRE_BUILD, .build = {2, IMPORTED}, .data = bytes_span(&import_order)},
        {WIRE_BUILD, .build = {3, PROGRAM, 0, 1}, .data = bytes_span(&build_order)}};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        feed_message(worker.client, &messages[i]);
        worker.clears_memory = i >= LARGE_BUFFER;
        advance();
    }
    require(!link_has_ended(worker.client) && worker_find_object(&worker, PROGRAM, SERVED_PROGRAM)->kernel_count);
}

static void take_step(void)
{
    static const char zeros[64], arguments[] = {2, BUFFER, 0, 16, [20] = 1, 64, 2, PART}, sampler[] = {3, 1, 2, IMAGE};
    const struct wire_transfer small = {{BUFFER}, {64, 1, 1}, 64}, box = {{BUFFER, {4}, 16, 64}, {8, 4, 2}, 64};
    const struct wire_transfer texels = {{IMAGE}, {4, 4, 1}, 64}, picture = {{IMAGE}, {175, 100, 1}, BULK_BYTES, 3};
    const struct wire_transfer staged = {{BUFFER}, {BULK_BYTES, 1, 1}, BULK_BYTES, 1};
    const struct wire_transfer mapped = {{LARGE_BUFFER}, {MAPPED_BYTES, 1, 1}, MAPPED_BYTES, 2};
    const struct wire_step timed = {WIRE_DEVICE_STREAMS / 2, WIRE_TIMED | WIRE_PRINTS};
    const struct wire_message models[] = {
        {WIRE_HELLO, .hello = {1, WIRE_VERSION}},
        {WIRE_ASK_TIME, .ask_time = {1}},
        {WIRE_CREATE_BUFFER, .create_buffer = {FRESH, 0, 64}},
        {WIRE_CREATE_PART, .create_part = {FRESH, BUFFER, 0, 64}},
        {WIRE_CREATE_IMAGE, .create_image = {FRESH, 0, BUFFER, CL_MEM_OBJECT_IMAGE2D, CL_R, CL_FLOAT, {4, 4, 1}, 64}},
        {WIRE_CREATE_IMAGE, .create_image = {FRESH, 0, 0, CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_R, CL_FLOAT, {4, 1, 4}}},
        {WIRE_CREATE_IMAGE, .create_image = {FRESH, 0, 0, CL_MEM_OBJECT_IMAGE3D, CL_RG, CL_HALF_FLOAT, {4, 4, 4}}},
        {WIRE_RELEASE, .release = {BUFFER}},
        {WIRE_BUILD, .build = {4, FRESH}, .data = bytes_span(&source_order)},
        {WIRE_BUILD, .build = {4, FRESH, 0, 1}, .data = bytes_span(&build_order)},
        {WIRE_FILE, .file = {1, 1}},
        {WIRE_ASK_BINARY, .ask_binary = {5, PROGRAM}},
        {WIRE_ASK_SUB_GROUPS, .ask_sub_groups = {6, PROGRAM, 0, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 1, 1, {64}}},
        {WIRE_WAIT, .wait = {0, 1}},
        {WIRE_MARK, .mark = {timed}},
        {WIRE_LAUNCH, .launch = {{0}, PROGRAM, 0, 1, {0}, {8, 1, 1}}, .data = {arguments, sizeof arguments}},
        {WIRE_LAUNCH, .launch = {timed, PROGRAM, 0, 3, {0}, {8, 1, 1}}, .data = {sampler, sizeof sampler}},
        {WIRE_COPY, .copy = {{0}, {LARGE_BUFFER}, box.place, {8, 4, 2}}},
        {WIRE_COPY, .copy = {{0}, {BUFFER, {512}, 32}, box.place, {8, 4, 2}}},
        {WIRE_COPY, .copy = {{1}, {IMAGE}, {PART}, {4, 1, 1}}},
        {WIRE_FILL, .fill = {{0}, {BUFFER}, {64, 1, 1}}, .data = {zeros, 4}},
        {WIRE_FILL, .fill = {{0}, {IMAGE}, {4, 4, 1}}, .data = {zeros, 16}},
        {WIRE_WRITE, .write = {{0}, small}, .data = {zeros, 64}},
        {WIRE_WRITE, .write = {{0}, box}, .data = {zeros, 64}},
        {WIRE_WRITE, .write = {{0}, texels}, .data = {zeros, 64}},
        {WIRE_WRITE, .write = {{0}, picture}},
        {WIRE_WRITE, .write = {timed, mapped}},
        {WIRE_WRITE, .write = {{0}, staged, 1}},
        {WIRE_READ, .read = {timed, small}},
        {WIRE_READ, .read = {{0}, box}},
        {WIRE_READ, .read = {{0}, texels}},
        {WIRE_READ, .read = {{0}, staged}},
        {WIRE_READ, .read = {{0}, mapped}},
        {WIRE_SEND, .send = {staged, 1}},
        {WIRE_ACCEPT_PEER, .accept_peer = {1}, .data = bytes_span(&ticket)},
        {WIRE_JOIN_PEER, .join_peer = {1}, .data = bytes_span(&ticket)},
        {WIRE_DROP_PEER, .drop_peer = {1}},
    };
    uint8_t step = next_byte();
    struct link *link = worker.client;
    if (step >= 0xe0 && worker.peer_count && CONTAINER_OF(worker.peers.next, struct peer, entry)->link)
        link = CONTAINER_OF(worker.peers.next, struct peer, entry)->link;
    feed(link, step % FEEDING_STEPS, models, COUNT_OF(models));
    if (step & FEEDING_STEPS)
        advance();
}

static void note_call(cl_event event, cl_int status, void *was_called)
{
    (void)event, (void)status;
    *(atomic_bool *)was_called = true;
}

/* Callbacks run in order. */
static void await_callbacks(void)
{
    atomic_bool was_called = false;
    cl_event event = clCreateUserEvent(cpu.context, NULL);
    clSetUserEventStatus(event, CL_COMPLETE);
    clSetEventCallback(event, CL_COMPLETE, note_call, &was_called);
    while (!was_called)
        sched_yield();
    clReleaseEvent(event);
}

/* Once its links are gone, every command must end: a hang is a finding. */
static void drain(void)
{
    link_fail(worker.client, "the input is over");
    advance();
    LIST_FOR_EACH (link, &worker.peers) {
        struct peer *peer = CONTAINER_OF(link, struct peer, entry);
        worker_on_drop_peer(&worker, &(struct wire_drop_peer){peer->number}, (struct span){0});
        if (peer->link)
            link_poll(peer->link);
    }
    for (advance(); !list_is_empty(&worker.busy_streams); advance())
        sched_yield();
    await_callbacks();
    require(!worker.operation_count && !worker.inline_bytes && !worker.staged_bytes && !worker.open_peer_writes);
}

/* A real worker just exits. */
static void free_worker(void)
{
    for (uint64_t number = 1; number <= worker.objects.size / sizeof(struct served_object); number++)
        worker_on_release(&worker, &(struct wire_release){number}, (struct span){0});
    worker_drop_waits(&worker);
    for (size_t i = 0; i < worker.sampler_count; i++)
        clReleaseSampler(worker.samplers[i].sampler);
    for (size_t i = 0; worker.context && i <= WIRE_DEVICE_STREAMS; i++) {
        free(worker.streams[i].ring);
        cl_command_queue queue = i < WIRE_DEVICE_STREAMS ? worker.streams[i].queue : worker.side_queues[0];
        if (queue && clFinish(queue) <= CL_SUCCESS)
            clReleaseCommandQueue(queue);
    }
    for (struct list *link; (link = list_pop(&worker.peers));) {
        struct peer *peer = CONTAINER_OF(link, struct peer, entry);
        if (peer->link)
            link_close(peer->link);
        free(peer);
    }
    if (worker.context)
        clReleaseContext(worker.context);
    link_close(worker.client);
    bytes_free(&worker.objects);
    bytes_free(&worker.waits);
    free(worker.drivers);
    free((void *)worker.side_queues);
    free(worker.streams);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    worker_init(&worker, link_create_offline(), &call, cpu.platform);
    link_start(worker.client, &worker_handlers, &worker);
    if (next_byte())
        greet();
    while (has_input() && !link_has_ended(worker.client))
        take_step();
    drain();
    free_worker();
    return 0;
}
