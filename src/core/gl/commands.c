/* Acquiring and releasing OpenGL's objects, and events for its fences. */
#include "core/backend.h"
#include "core/gl/thread.h"

#include <stdlib.h>

enum { FENCE_WAIT_NANOSECONDS = 1000000000 };

static cl_int describe(const struct gl *gl, void *object)
{
    return gl_object_describe(gl, object);
}

cl_int gl_describe(struct gl_sharing *sharing, struct gl_object *object)
{
    /* Another context is sure to see an object only once the commands that made it are over. */
    const struct gl *own = gl_of_caller(sharing);
    if (own)
        own->Finish();
    return gl_call(sharing, describe, object);
}

static cl_int copy_objects(const struct gl *gl, const struct command *command)
{
    REQUIRE(gl || !command->access_count, CL_INVALID_GL_OBJECT, "OpenGL's display is closed");
    bool to_opengl = command->event.type == CL_COMMAND_RELEASE_GL_OBJECTS;
    for (size_t i = 0; i < command->access_count; i++) {
        cl_mem memory = command->accesses[i].memory;
        TRY(gl_object_copy(gl, memory->gl_object, memory->host, memory->size, to_opengl));
    }
    if (gl && to_opengl)
        gl->Finish();
    return CL_COMPLETE;
}

static void run_command(struct gl_job *job, const struct gl *gl)
{
    struct command *command = CONTAINER_OF(job, struct command, device_state);
    command_mark_running(command);
    command_finish(command, copy_objects(gl, command));
}

static void post_command(void *argument)
{
    struct command *command = argument;
    struct gl_job *job = (struct gl_job *)(void *)command->device_state;
    job->run = run_command;
    gl_post(command->event.context->gl, job);
}

static bool is_listed(const struct bytes *commands, const struct command *command)
{
    return commands->size && memmem(commands->data, commands->size, &command, sizeof command);
}

/* A command that is not held back waits for no user event, however indirectly. In doubt, it is true. */
static bool awaits_user_event(struct command *last)
{
    struct bytes commands = {0};
    bytes_append(&commands, &last, sizeof last);
    bool found = false;
    pthread_mutex_lock(&last->event.context->graph_lock);
    for (size_t i = 0; i < commands.size / sizeof last && !found; i++) {
        const struct command *command = ((struct command **)(void *)commands.data)[i];
        for (const struct edge *edge = command->holding_back ? command->awaited : NULL; edge; edge = edge->next) {
            struct command *earlier = edge->event && edge->event->queue ? command_of_event(edge->event) : NULL;
            found |= edge->event && edge->event->type == CL_COMMAND_USER;
            if (earlier && earlier->holding_back && !is_listed(&commands, earlier))
                bytes_append(&commands, &earlier, sizeof earlier);
        }
    }
    pthread_mutex_unlock(&last->event.context->graph_lock);
    found |= commands.failed;
    bytes_free(&commands);
    return found;
}

/* Where the calling thread has an OpenGL context, cl_khr_gl_event orders the command against that context's own. */
cl_int gl_enqueue(cl_command_queue queue, cl_command_type type, cl_uint count, const cl_mem *objects,
                  struct waits waits, cl_event *event)
{
    bool is_release = type == CL_COMMAND_RELEASE_GL_OBJECTS;
    struct command *command = command_create(type, COMMAND_DEFERRED, count, 0);
    if (!command)
        return OUT_OF_MEMORY();
    command->function = post_command;
    for (cl_uint i = 0; i < count; i++)
        command_add_access(command, objects[i], 0, objects[i]->size,
                           (is_release ? ACCESS_READ : ACCESS_WRITE) | ACCESS_ON_HOST);
    const struct gl *own = count ? gl_of_caller(queue->context->gl) : NULL;
    if (own && !is_release)
        own->Finish();
    object_retain(command);
    cl_int code = queue_submit(queue, command, waits, event);
    /* The caller may be the one who is to set that user event. */
    if (code == CL_SUCCESS && own && is_release && !awaits_user_event(command))
        event_wait(&command->event);
    object_release(command);
    return code;
}

struct fence {
    struct gl_job job;
    cl_event event; /* retained */
    GLsync sync;
};

/* The application may delete its sync object at once, so the event stands for one of our own that follows it. */
static cl_int follow_fence(const struct gl *gl, void *argument)
{
    struct fence *fence = argument;
    REQUIRE(gl->IsSync(fence->sync), CL_INVALID_GL_OBJECT, "%p is not a sync object", (void *)fence->sync);
    gl->WaitSync(fence->sync, 0, GL_TIMEOUT_IGNORED);
    fence->sync = gl->FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl->Flush();
    return CL_SUCCESS;
}

static void wait_for_fence(struct gl_job *job, const struct gl *gl)
{
    struct fence *fence = CONTAINER_OF(job, struct fence, job);
    GLenum outcome = gl ? GL_TIMEOUT_EXPIRED : GL_WAIT_FAILED;
    while (outcome == GL_TIMEOUT_EXPIRED)
        outcome = gl->ClientWaitSync(fence->sync, 0, FENCE_WAIT_NANOSECONDS);
    if (gl)
        gl->DeleteSync(fence->sync);
    queue_finish_user_event(fence->event, outcome == GL_WAIT_FAILED ? CL_INVALID_GL_OBJECT : CL_COMPLETE);
    object_release(fence->event);
    free(fence);
}

cl_int gl_create_fence_event(cl_context context, cl_GLsync sync, cl_event *result)
{
    struct fence *fence = malloc(sizeof *fence);
    if (!fence)
        return OUT_OF_MEMORY();
    *fence = (struct fence){.job.run = wait_for_fence, .sync = sync};
    const struct gl *own = gl_of_caller(context->gl);
    if (own)
        own->Flush();
    cl_int code = event_create_user(context, &fence->event);
    if (code == CL_SUCCESS)
        code = gl_call(context->gl, follow_fence, fence);
    if (code != CL_SUCCESS) {
        object_release(fence->event);
        free(fence);
        return code;
    }
    fence->event->type = CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR;
    *result = object_retain(fence->event);
    gl_post(context->gl, &fence->job);
    return CL_SUCCESS;
}
