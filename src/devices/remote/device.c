/* The remote back end: finding a server's devices, and handing commands to its worker. */
#include "devices/remote/remote.h"
#include "util/log.h"

#include <stdlib.h>

/* A server may have to start cards' drivers first. */
enum { GREETING_SECONDS = 60 };

_Static_assert(sizeof(struct remote_job) <= sizeof((struct command *)0)->device_state, "the job must fit the command");

static bool add_device(struct session *session, unsigned number, struct span answers, struct span image_formats)
{
    struct device_description description = {0};
    struct remote_device *remote = malloc(sizeof *remote);
    cl_device_id device =
        remote && foreign_describe(&description, answers, 0) ? platform_add_device(&remote_backend) : NULL;
    if (!device) {
        free(remote);
        return false;
    }
    *remote = (struct remote_device){session, number, image_formats};
    device->state = remote;
    device->domain = &session->domain;
    device->description = description;
    /* Programs take a CPU for the host's own: FluidX3D, for one, then never copies a CL_MEM_USE_HOST_PTR buffer. A
     * search for either type still finds the device. */
    if (description.type & CL_DEVICE_TYPE_CPU) {
        cl_device_type type = CL_DEVICE_TYPE_ACCELERATOR;
        device->description.type |= type;
        device_set_answer(device, CL_DEVICE_TYPE, &type, sizeof type);
    }
    log_message(LOG_INFO, "%s: %s", session->address.text, description.name);
    return true;
}

static bool open_streams(struct session *session, unsigned device_count)
{
    size_t count = (size_t)device_count * WIRE_DEVICE_STREAMS;
    struct remote_stream *streams = calloc(count, sizeof *streams);
    if (!streams)
        return false;
    for (size_t i = 0; i < count; i++)
        list_init(&streams[i].jobs);
    pthread_mutex_lock(&session->lock);
    session->streams = streams;
    session->stream_count = count;
    pthread_mutex_unlock(&session->lock);
    return true;
}

static cl_int greet(struct session *session)
{
    struct request request = {.reply = &session->greeting};
    pthread_mutex_lock(&session->lock);
    LINK_SEND(session->link, WIRE_HELLO, .hello = {request_begin(session, &request), WIRE_VERSION});
    pthread_mutex_unlock(&session->lock);
    TRY(request_wait(session, &request, GREETING_SECONDS));
    LINK_SEND(session->link, WIRE_ASK_TIME, .ask_time = {clock_nanoseconds()});
    link_flush(session->link);
    return CL_SUCCESS;
}

bool remote_add_devices(struct session *session, struct fault *fault)
{
    const char *name = session->address.text;
    cl_int code = greet(session);
    if (code != CL_SUCCESS && session->domain.is_lost)
        return fault_set(fault, "%s", session->cause.text);
    if (code == CL_DEVICE_NOT_FOUND)
        return fault_set(fault, "%s has no devices", name);
    if (code != CL_SUCCESS)
        return fault_set(fault, "%s cannot open its devices (error %d)", name, code);
    unsigned count = 0, added = 0;
    for (struct reader reader = {.rest = bytes_span(&session->greeting)}; reader.rest.size && count < WIRE_MAX_DEVICES;
         count++) {
        struct span answers = read_block(&reader), image_formats = read_block(&reader);
        if (reader.failed)
            break;
        added += add_device(session, count, answers, image_formats);
    }
    if (added && open_streams(session, count))
        return true;
    domain_lose(&session->domain);
    return fault_set(fault, "%s has no device that can be used", name);
}

static bool connect_to(const char *argument, struct fault *fault)
{
    struct address address;
    struct link *link = address_parse(argument, &address, fault) ? link_connect(&address, fault) : NULL;
    if (!link)
        return false;
    struct session *session = session_create(link, &address);
    if (!session) {
        link_close(link);
        return fault_set(fault, "there is no room for another server");
    }
    if (!link_start(link, &session_handlers, session))
        fault_set(fault, "a thread cannot be started");
    else if (remote_add_devices(session, fault))
        return true;
    link_fail(link, "the client has no use for this server");
    return false;
}

static bool discover(const char *argument)
{
    struct fault fault;
    if (argument && !connect_to(argument, &fault))
        log_message(LOG_ALWAYS, "ignoring \"remote:%s\" in WEFT_DEVICES: %s", argument, fault.text);
    return argument;
}

static void end_command(struct remote_job *job)
{
    free(job->parcel);
    job->parcel = NULL;
    if (job->ended)
        command_set_times(job->command, job->started, job->ended);
    command_finish(job->command, job->status);
}

static cl_int send_command(struct remote_job *job, const struct remote_device *device)
{
    REQUIRE(!device->session->has_ended, CL_OUT_OF_RESOURCES, "%s", device->session->cause.text);
    switch (job->command->kind) {
    case COMMAND_KERNEL:
        return remote_send_launch(job, device);
    case COMMAND_COPY:
        return remote_send_copy(job, device);
    case COMMAND_FILL:
        return remote_send_fill(job, device);
    case COMMAND_NOTHING:
        LINK_SEND(device->session->link, WIRE_MARK, .mark = {job_begin(job, device)});
        return CL_SUCCESS;
    default:
        return FAIL(CL_INVALID_OPERATION, "a remote device cannot run a function of this process");
    }
}

static void submit(cl_device_id device, struct command *command)
{
    struct session *session = session_of(device);
    struct remote_job *job = (struct remote_job *)command->device_state;
    *job = (struct remote_job){.session = session, .command = command, .end = end_command};
    pthread_mutex_lock(&session->lock);
    cl_int code = send_command(job, device->state);
    pthread_mutex_unlock(&session->lock);
    if (code != CL_SUCCESS)
        command_refuse(command, code);
}

static void wait_for_room(cl_device_id device)
{
    link_wait_for_room(session_of(device)->link);
}

static void flush(cl_device_id device)
{
    (void)device;
    sessions_flush();
}

static bool has_finished(void *event)
{
    return event_is_finished(event);
}

static void help(cl_device_id device, struct command *command)
{
    link_help(session_of(device)->link, has_finished, &command->event);
}

const struct backend remote_backend = {
    .name = "remote",
    .discover = discover,
    .foreign = &remote_foreign_functions,
    .find_kernel = remote_find_kernel,
    .wait_for_room = wait_for_room,
    .submit = submit,
    .flush = flush,
    .help = help,
};
