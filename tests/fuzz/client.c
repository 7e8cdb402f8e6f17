/* Fuzzes the remote device with what two servers might send, from the links' frames up to the OpenCL calls of an
 * application. A call that waits goes on through the input, and both links end with that: a hang is a finding. */
#include "devices/remote/remote.h"
#include "steps.h"
#include "util/log.h"

#include <stdio.h>

enum { SERVERS = 2, CALLING_STEPS = 16 };

static struct driver cpu;
static struct bytes binary, greeting, report, answers;
static struct session *sessions[SERVERS];
static cl_device_id devices[SERVERS];

static struct {
    cl_context context;
    cl_command_queue queues[SERVERS];
    cl_mem buffer;
    cl_program program;
    cl_kernel kernel;
    char host[2 * BULK_BYTES];
} application;

static void feed_server(uint8_t step)
{
    static const char zeros[64];
    struct session *session = sessions[step / 32 % SERVERS];
    size_t stream = next_byte() % WIRE_DEVICE_STREAMS;
    while (stream && session->streams[stream].done == session->streams[stream].last)
        stream--;
    uint64_t next = session->streams[stream].done + 1, last = session->streams[stream].last;
    uint64_t peer = 1 + (1 - session->number) * MAX_SESSIONS + session->number;
    const struct wire_message models[] = {
        {WIRE_REPLY, .reply = {session->request_count}, .data = bytes_span(&report)},
        {WIRE_REPLY, .reply = {session->request_count, 11}, .data = {zeros, 3}},
        {WIRE_TIME, .time = {1, 2}},
        {WIRE_ASK_FILE, .ask_file = {1, session->request_count}, .data = string_span("named.h")},
        {WIRE_ASK_FILE, .ask_file = {1, session->request_count}, .data = string_span("./named")},
        {WIRE_PRINT, .print = {0}, .data = {zeros, 8}},
        {WIRE_DONE, .done = {stream, next, 0, 1, 2, 3, 4}},
        {WIRE_DONE, .done = {stream, next}, .data = {zeros, 64}},
        {WIRE_DONE, .done = {stream, next, 5}, .data = {zeros, 8}},
        {WIRE_DONE, .done = {stream, last}},
        {WIRE_MISSED, .missed = {stream, next}},
        {WIRE_PEER_AWAITED, .peer_awaited = {peer}},
        {WIRE_PEER_LOST, .peer_lost = {peer}, .data = {zeros, 8}},
    };
    feed(session->link, step % FEEDING_STEPS, models, COUNT_OF(models));
}

static void poll_links(void)
{
    while (link_poll(sessions[0]->link) || link_poll(sessions[1]->link))
        continue;
}

static void end_links(void)
{
    for (int i = 0; i < SERVERS; i++)
        link_fail(sessions[i]->link, "the input is over");
    poll_links();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
bool __wrap_link_help(struct link *link, bool (*finished)(void *argument), void *argument)
{
    if (!devices[SERVERS - 1]) {
        feed_message(link, &(struct wire_message){WIRE_REPLY, .reply = {1}, .data = bytes_span(&greeting)});
        return true;
    }
    for (poll_links(); !finished(argument) && has_input() && !link_has_ended(link); poll_links())
        feed_server(next_byte());
    if (!finished(argument))
        end_links();
    return finished(argument);
}

cl_device_id __real_platform_add_device(const struct backend *backend);

/* The platform lists only the devices that its own discovery has found. */
cl_device_id __wrap_platform_add_device(const struct backend *backend)
{
    cl_device_id device = __real_platform_add_device(backend);
    if (backend == &remote_backend)
        devices[devices[0] != NULL] = device;
    return device;
}

bool __wrap_link_make_ticket(struct link *from, struct link *to, struct ticket *ticket)
{
    *ticket = (struct ticket){.link = 1};
    return !link_has_ended(from) && !link_has_ended(to);
}

void __wrap_log_message(enum log_level level, const char *format, ...)
{
    (void)level, (void)format;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The servers say what a real worker would. */
static void set_up(void)
{
    require(freopen("/dev/null", "w", stdout));
    open_cpu(&cpu, &binary);
    struct bytes formats = {0}, imported = {0};
    driver_describe(&cpu, &answers);
    driver_list_image_formats(&cpu, &formats);
    bytes_append_block(&greeting, answers.data, answers.size);
    bytes_append_block(&greeting, formats.data, formats.size);
    struct driver_order order = {DRIVER_IMPORT, true, "", bytes_span(&binary), {0}};
    cl_program program = driver_build(&cpu, &order, NULL, 0, &imported);
    order.kind = DRIVER_BINARY;
    clReleaseProgram(driver_build(&cpu, &order, &program, 1, &report));
    clReleaseProgram(program);
    bytes_free(&formats);
    bytes_free(&imported);
    for (int i = 0; i < SERVERS; i++) {
        struct fault fault;
        sessions[i] = session_create(link_create_offline(), &(struct address){.text = "server:1"});
        require(link_start(sessions[i]->link, &session_handlers, sessions[i]) && remote_greet(sessions[i], &fault) &&
                remote_add_devices(sessions[i], &fault));
        require(session_of(devices[i]) == sessions[i]);
    }
}

/* Sessions and devices last as long as the process, so each input gets the same ones, made new. */
static void renew(struct session *session)
{
    link_close(session->link);
    session->link = link_create_offline();
    session->has_ended = session->domain.is_lost = false;
    session->object_count = session->request_count = session->tag_count = session->free_objects.size = 0;
    session->clock_offset = 0;
    memset(session->routes, 0, sizeof session->routes);
    for (size_t i = 0; i < session->stream_count; i++) {
        require(list_is_empty(&session->streams[i].jobs));
        session->streams[i].last = session->streams[i].done = session->streams[i].latest_time = 0;
    }
    link_start(session->link, &session_handlers, session);
}

static void describe_edited_device(void)
{
    struct bytes edited = {0};
    struct device_description description;
    append_edited(&edited, bytes_span(&answers), next_byte() % 8);
    foreign_describe(&description, bytes_span(&edited), 0);
    bytes_free(&description.answers);
    for (size_t i = 0; i < description.capability_count; i++)
        free((void *)description.capabilities[i].name);
    free((void *)description.capabilities);
    bytes_free(&edited);
}

static void release_program(void)
{
    if (application.kernel)
        clReleaseKernel(application.kernel);
    if (application.program)
        clReleaseProgram(application.program);
    application.kernel = NULL;
}

static void build(cl_device_id device)
{
    const char *source = "#include \"named\"";
    release_program();
    application.program = clCreateProgramWithSource(application.context, 1, &source, NULL, NULL);
    clBuildProgram(application.program, 1, &device, "-cl-kernel-arg-info", NULL, NULL);
    clCreateKernelsInProgram(application.program, 1, &application.kernel, NULL);
}

static void launch(cl_command_queue queue)
{
    cl_kernel kernel = application.kernel;
    for (cl_uint i = 0; i < 4; i++)
        if (clSetKernelArg(kernel, i, 16, i == 2 ? NULL : application.host + sizeof application.host - 16))
            clSetKernelArg(kernel, i, sizeof(cl_mem), (void *)&application.buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, NULL, 0, NULL, NULL);
}

static void ask_about_program(cl_device_id device)
{
    size_t sizes[SERVERS], local = 64;
    char text[64];
    clGetKernelArgInfo(application.kernel, 0, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL);
    clGetKernelWorkGroupInfo(application.kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof *sizes, sizes, NULL);
    clGetKernelSubGroupInfo(application.kernel, device, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, sizeof local, &local,
                            sizeof *sizes, sizes, NULL);
    clGetProgramInfo(application.program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL);
}

static void transfer(cl_command_queue queue, unsigned choice)
{
    size_t corner[3] = {0}, size = choice & 1 ? BULK_BYTES : 64, region[3] = {size / 2, 2, 1};
    size_t pitch = choice & 2 ? size : 0;
    cl_event event = NULL;
    if (choice & 4)
        clEnqueueWriteBufferRect(queue, application.buffer, CL_FALSE, corner, corner, region, 0, 0, pitch, 0,
                                 application.host, 0, NULL, &event);
    else
        clEnqueueReadBufferRect(queue, application.buffer, CL_FALSE, corner, corner, region, 0, 0, pitch, 0,
                                application.host, 0, NULL, &event);
    if (event)
        clReleaseEvent(event);
}

static void call_opencl(unsigned choice, unsigned server)
{
    cl_command_queue queue = application.queues[server];
    if (choice < 8)
        transfer(queue, choice);
    else if (choice == 8)
        clEnqueueFillBuffer(queue, application.buffer, &choice, sizeof choice, 0, BULK_BYTES, 0, NULL, NULL);
    else if (choice == 9)
        clEnqueueMigrateMemObjects(queue, 1, &application.buffer, 0, 0, NULL, NULL);
    else if (choice == 10)
        build(devices[server]);
    else if (choice == 11)
        launch(queue);
    else if (choice == 12)
        ask_about_program(devices[server]);
    else if (choice == 13)
        describe_edited_device();
    else
        clFinish(queue);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    for (int i = 0; i < SERVERS; i++)
        renew(sessions[i]);
    application.context = clCreateContext(NULL, SERVERS, devices, NULL, NULL, NULL);
    application.buffer = clCreateBuffer(application.context, 0, BULK_BYTES, NULL, NULL);
    application.program = NULL;
    for (int i = 0; i < SERVERS; i++)
        application.queues[i] =
            clCreateCommandQueue(application.context, devices[i], i * CL_QUEUE_PROFILING_ENABLE, NULL);
    for (; has_input(); poll_links()) {
        uint8_t step = next_byte();
        if (step & FEEDING_STEPS)
            call_opencl(step % CALLING_STEPS, step / 32 % SERVERS);
        else
            feed_server(step);
    }
    end_links();
    for (int i = 0; i < SERVERS; i++) {
        clFinish(application.queues[i]);
        clReleaseCommandQueue(application.queues[i]);
    }
    release_program();
    clReleaseMemObject(application.buffer);
    clReleaseContext(application.context);
    return 0;
}
