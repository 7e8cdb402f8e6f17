/* Connecting to the servers of WEFT_DEVICES, and adding their devices. A server may take seconds to answer, or to prove
 * unreachable, so all are called at once. */
#include "devices/remote/remote.h"
#include "formats/answers.h"
#include "formats/device_list.h"
#include "util/log.h"
#include "util/settings.h"
#include "util/text.h"

#include <stdlib.h>

/* A server may have to start cards' drivers first. */
enum { GREETING_SECONDS = 60 };

struct call {
    struct list link;
    struct session *session; /* NULL after a failure */
    struct fault fault;
    bool is_over; /* under `calls_lock` */
    char address[];
};

/* Those that discovery has not come to yet. */
static struct list calls;
static pthread_mutex_t calls_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t call_ended = PTHREAD_COND_INITIALIZER;

static bool add_device(struct session *session, unsigned number, struct span answers, struct span image_formats)
{
    struct remote_device *remote = malloc(sizeof *remote);
    cl_device_id device = remote ? foreign_add_device(&remote_backend, answers, 0) : NULL;
    if (!device) {
        free(remote);
        return false;
    }
    *remote = (struct remote_device){session, number, image_formats,
                                     (cl_version)answers_number(answers, CL_DEVICE_NUMERIC_VERSION)};
    device->state = remote;
    device->domain = &session->domain;
    /* Programs take a CPU for the host's own: FluidX3D, for one, then never copies a CL_MEM_USE_HOST_PTR buffer. */
    if (device->description.type & CL_DEVICE_TYPE_CPU) {
        device->description.type = CL_DEVICE_TYPE_ACCELERATOR;
        device->description.stands_in_for = CL_DEVICE_TYPE_CPU;
    }
    device_set_answer(device, CL_DEVICE_SERVER_WEFT, session->address.text, strlen(session->address.text) + 1);
    log_message(LOG_INFO, "%s: %s", session->address.text, device->description.name);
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
    struct remote_request request = {.reply = &session->greeting};
    pthread_mutex_lock(&session->lock);
    LINK_SEND(session->link, WIRE_HELLO, .hello = {request_begin(session, &request), WIRE_VERSION});
    pthread_mutex_unlock(&session->lock);
    TRY(request_wait(session, &request, GREETING_SECONDS));
    LINK_SEND(session->link, WIRE_ASK_TIME, .ask_time = {clock_nanoseconds()});
    link_flush(session->link);
    return CL_SUCCESS;
}

bool remote_greet(struct session *session, struct fault *fault)
{
    const char *name = session->address.text;
    cl_int code = greet(session);
    if (code != CL_SUCCESS && session->domain.is_lost)
        return fault_set(fault, "%s", session->cause.text);
    if (code == CL_DEVICE_NOT_FOUND)
        return fault_set(fault, "%s has no devices", name);
    return code == CL_SUCCESS || fault_set(fault, "%s cannot open its devices (error %d)", name, code);
}

bool remote_add_devices(struct session *session, struct fault *fault)
{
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
    link_fail(session->link, "the client can use none of the devices");
    return fault_set(fault, "%s has no device that can be used", session->address.text);
}

static struct session *connect_to(const char *text, struct fault *fault)
{
    struct address address;
    struct link *link = address_parse(text, &address, fault) ? link_connect(&address, fault) : NULL;
    if (!link)
        return NULL;
    pthread_mutex_lock(&calls_lock);
    struct session *session = session_create(link, &address);
    pthread_mutex_unlock(&calls_lock);
    if (!session) {
        link_close(link);
        fault_set(fault, "there is no room for another server");
        return NULL;
    }
    if (!link_start(link, &session_handlers, session))
        fault_set(fault, "a thread cannot be started");
    else if (remote_greet(session, fault))
        return session;
    link_fail(link, "the client has no use for this server");
    return NULL;
}

static void *make_call(void *argument)
{
    struct call *call = argument;
    call->session = connect_to(call->address, &call->fault);
    pthread_mutex_lock(&calls_lock);
    call->is_over = true;
    pthread_cond_broadcast(&call_ended);
    pthread_mutex_unlock(&calls_lock);
    return NULL;
}

static void start_call(const char *entry)
{
    static unsigned count;
    if (!starts_with(entry, "remote:") || count++ >= MAX_SESSIONS)
        return;
    const char *address = entry + strlen("remote:");
    struct call *call = calloc(1, sizeof *call + strlen(address) + 1);
    if (call)
        memcpy(call->address, address, strlen(address) + 1);
    if (call && thread_start("weft-connect", make_call, call))
        list_append(&calls, &call->link);
    else
        free(call);
}

static void call_all(void)
{
    list_init(&calls);
    const char *setting = setting_text(SETTING_DEVICES);
    char *list = setting ? strdup(setting) : NULL;
    for (char *rest = list, *entry; (entry = device_list_take(&rest));) {
        start_call(entry);
        for (char *members = device_list_members(entry); (entry = device_list_take_member(&members));)
            start_call(entry);
    }
    free(list);
}

static struct session *await_call(const char *address, struct fault *fault)
{
    if (!calls.next)
        call_all();
    LIST_FOR_EACH (link, &calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (strcmp(call->address, address) != 0)
            continue;
        pthread_mutex_lock(&calls_lock);
        while (!call->is_over)
            pthread_cond_wait(&call_ended, &calls_lock);
        pthread_mutex_unlock(&calls_lock);
        struct session *session = call->session;
        *fault = call->fault;
        list_remove(link);
        free(call);
        return session;
    }
    return connect_to(address, fault);
}

bool remote_discover(const char *argument)
{
    if (!argument)
        return false;
    struct fault fault;
    struct session *session = await_call(argument, &fault);
    if (!session || !remote_add_devices(session, &fault))
        log_message(LOG_ALWAYS, "ignoring \"remote:%s\" in WEFT_DEVICES: %s", argument, fault.text);
    return true;
}
