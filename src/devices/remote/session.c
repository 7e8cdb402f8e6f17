/* Sessions: taking the worker's messages, numbering objects, waiting for replies, and the end of a link. */
#include "devices/remote/remote.h"
#include "util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LEAST_ERROR = -9999 };

/* Only discovery adds to it. */
static struct session *sessions[MAX_SESSIONS];
static atomic_uint session_count;

static void lose_inherited_sessions(void)
{
    for (unsigned i = 0; i < session_count; i++) {
        struct session *session = sessions[i];
        pthread_mutex_init(&session->lock, NULL);
        session->has_ended = true;
        session->has_batch = false;
        session->cause = (struct fault){"a forked process cannot use its parent's remote devices"};
        domain_lose(&session->domain);
    }
}

struct session *session_create(struct link *link, const struct address *address)
{
    struct session *session = session_count < MAX_SESSIONS ? calloc(1, sizeof *session) : NULL;
    if (!session)
        return NULL;
    session->domain.functions = &remote_domain_functions;
    session->domain.abilities = DOMAIN_BOXES | DOMAIN_FILLS | DOMAIN_IMAGE_OBJECTS | DOMAIN_UNORDERED_DOWNLOADS;
    session->link = link;
    session->address = *address;
    session->number = session_count;
    mutex_init(&session->lock);
    pthread_cond_init(&session->replied, NULL);
    list_init(&session->requests);
    if (!session_count)
        pthread_atfork(NULL, NULL, lose_inherited_sessions);
    sessions[session->number] = session;
    session_count++;
    return session;
}

struct session *session_numbered(uint64_t number)
{
    return number < session_count ? sessions[number] : NULL;
}

/* Whoever waits for one server has usually just given work to the others too. */
void sessions_flush(void)
{
    for (unsigned i = 0; i < session_count; i++)
        if (atomic_load_explicit(&sessions[i]->has_batch, memory_order_relaxed) &&
            atomic_exchange(&sessions[i]->has_batch, false))
            link_flush(sessions[i]->link);
}

uint64_t session_add_object(struct session *session)
{
    uint64_t number = 0;
    if (session->free_objects.size) {
        session->free_objects.size -= sizeof number;
        memcpy(&number, session->free_objects.data + session->free_objects.size, sizeof number);
    } else if (session->object_count < WIRE_MAX_OBJECTS) {
        number = ++session->object_count;
    }
    return number;
}

void session_release_object(struct session *session, uint64_t number)
{
    LINK_SEND(session->link, WIRE_RELEASE, .release = {number});
    bytes_append(&session->free_objects, &number, sizeof number);
}

cl_int remote_error(uint64_t error)
{
    return error > -LEAST_ERROR ? CL_OUT_OF_RESOURCES : -(cl_int)error;
}

uint64_t request_begin(struct session *session, struct remote_request *request)
{
    list_append(&session->requests, &request->link);
    return request->number = ++session->request_count;
}

struct remote_request *request_find(struct session *session, uint64_t number)
{
    LIST_FOR_EACH (link, &session->requests) {
        struct remote_request *request = CONTAINER_OF(link, struct remote_request, link);
        if (request->number == number && !request->is_replied)
            return request;
    }
    return NULL;
}

static bool is_replied(void *request)
{
    return ((struct remote_request *)request)->is_replied;
}

cl_int request_wait(struct session *session, struct remote_request *request, unsigned seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += seconds;
    link_help(session->link, is_replied, request);
    pthread_mutex_lock(&session->lock);
    while (!request->is_replied && !session->has_ended) {
        if (!seconds) {
            pthread_cond_wait(&session->replied, &session->lock);
        } else if (pthread_cond_clockwait(&session->replied, &session->lock, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT) {
            link_fail(session->link, "no reply came within %u seconds", seconds);
            seconds = 0;
        }
    }
    list_remove(&request->link);
    pthread_mutex_unlock(&session->lock);
    REQUIRE(request->is_replied, CL_DEVICE_NOT_AVAILABLE, "%s", session->cause.text);
    REQUIRE(request->code == CL_SUCCESS, request->code, "the call failed at %s", session->address.text);
    return request->reply->failed ? OUT_OF_MEMORY() : CL_SUCCESS;
}

bool remote_on_reply(struct session *session, const struct wire_reply *reply, struct span data)
{
    pthread_mutex_lock(&session->lock);
    struct remote_request *request = request_find(session, reply->request);
    if (request) {
        bytes_append(request->reply, data.data, data.size);
        request->code = remote_error(reply->error);
        request->is_replied = true;
        pthread_cond_broadcast(&session->replied);
    }
    pthread_mutex_unlock(&session->lock);
    return request;
}

bool remote_on_print(struct session *session, const struct wire_print *print, struct span data)
{
    (void)session, (void)print;
    /* Through the stream, so that it keeps its place among the application's own output. */
    (void)fwrite(data.data, 1, data.size, stdout);
    (void)fflush(stdout);
    return true;
}

static bool dispatch(struct session *session, const struct wire_message *message)
{
    switch (message->type) {
#define X(TYPE, name, ...) \
    case WIRE_##TYPE: \
        return remote_on_##name(session, &message->name, message->data);
        WIRE_TO_CLIENT(X)
#undef X
    default:
        return false;
    }
}

static void take_message(void *owner, struct span input)
{
    struct session *session = owner;
    struct wire_message message;
    callbacks_avoid_this_thread();
    if (!wire_read(input, &message))
        link_fail(session->link, "the server sent a damaged message");
    else if (!dispatch(session, &message))
        link_fail(session->link, "the server sent a %s that makes no sense", wire_type_name(message.type));
    callbacks_stop_avoiding_this_thread();
}

static void take_end(void *owner, const char *cause)
{
    struct session *session = owner;
    domain_lose(&session->domain);
    pthread_mutex_lock(&session->lock);
    if (cause)
        fault_set(&session->cause, "%s", cause);
    else
        fault_set(&session->cause, "%s has closed the connection", session->address.text);
    session->has_ended = true;
    /* Before that, discovery says what went wrong. */
    if (session->stream_count)
        log_message(LOG_ALWAYS, "lost a remote device: %s", session->cause.text);
    pthread_cond_broadcast(&session->replied);
    pthread_mutex_unlock(&session->lock);
    routes_drop_from(session);
    streams_fail(session);
}

const struct link_handlers session_handlers = {take_message, take_end, .owner_polls = false};
