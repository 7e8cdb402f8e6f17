/* See thread.h. */
#include "core/gl/thread.h"

#include "core/callbacks.h"
#include "core/error.h"
#include "util/thread.h"

#include <stdlib.h>

struct gl_sharing {
    struct gl_binding binding;
    struct gl gl;
    struct list link; /* in `all` */
    bool has_context; /* the thread's own */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct list jobs;
    bool is_closed, has_stopped;
};

/* Those that an X display may be closed under. A sharing's own lock may be taken under this one. */
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list all = {&all, &all};

static _Thread_local const struct gl_sharing *own_sharing;

struct call {
    struct gl_job job;
    struct gl_sharing *sharing;
    cl_int (*function)(const struct gl *gl, void *argument);
    void *argument;
    const char *api_call;
    cl_int code;
    bool is_over; /* under the sharing's lock */
};

static void run_call(struct gl_job *job, const struct gl *gl)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct gl_sharing *sharing = call->sharing;
    error_api_call = call->api_call;
    call->code = gl ? call->function(gl, call->argument) : CL_INVALID_GL_OBJECT;
    error_api_call = NULL;
    pthread_mutex_lock(&sharing->lock);
    call->is_over = true;
    pthread_cond_broadcast(&sharing->changed);
    pthread_mutex_unlock(&sharing->lock);
}

cl_int gl_call(struct gl_sharing *sharing, cl_int (*function)(const struct gl *gl, void *argument), void *argument)
{
    struct call call = {{.run = run_call}, sharing, function, argument, error_api_call, CL_INVALID_GL_OBJECT, false};
    pthread_mutex_lock(&sharing->lock);
    if (!sharing->has_stopped) {
        list_append(&sharing->jobs, &call.job.link);
        pthread_cond_broadcast(&sharing->changed);
        while (!call.is_over)
            pthread_cond_wait(&sharing->changed, &sharing->lock);
    }
    pthread_mutex_unlock(&sharing->lock);
    return call.code;
}

void gl_post(struct gl_sharing *sharing, struct gl_job *job)
{
    pthread_mutex_lock(&sharing->lock);
    list_append(&sharing->jobs, &job->link);
    pthread_cond_broadcast(&sharing->changed);
    pthread_mutex_unlock(&sharing->lock);
}

const struct gl *gl_of_caller(const struct gl_sharing *sharing)
{
    return gl_binding_thread_has_context(&sharing->binding) ? &sharing->gl : NULL;
}

static cl_int attach(const struct gl *gl, void *argument)
{
    struct gl_sharing *sharing = argument;
    REQUIRE(gl_binding_make_current(&sharing->binding), CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "OpenGL gives no context without a surface");
    gl_objects_set_up(gl);
    return CL_SUCCESS;
}

static cl_int detach(const struct gl *gl, void *argument)
{
    (void)gl;
    struct gl_sharing *sharing = argument;
    gl_binding_destroy(&sharing->binding);
    sharing->has_context = false;
    return CL_SUCCESS;
}

/* NULL once the sharing is closed and nothing is left. */
static struct gl_job *next_job(struct gl_sharing *sharing)
{
    pthread_mutex_lock(&sharing->lock);
    while (list_is_empty(&sharing->jobs) && !sharing->is_closed)
        pthread_cond_wait(&sharing->changed, &sharing->lock);
    struct list *link = list_pop(&sharing->jobs);
    sharing->has_stopped = !link;
    pthread_mutex_unlock(&sharing->lock);
    return link ? CONTAINER_OF(link, struct gl_job, link) : NULL;
}

static void *run_jobs(void *argument)
{
    struct gl_sharing *sharing = argument;
    own_sharing = sharing;
    callbacks_avoid_this_thread();
    for (struct gl_job *job; (job = next_job(sharing));)
        job->run(job, sharing->has_context ? &sharing->gl : NULL);
    pthread_mutex_lock(&all_lock);
    list_remove(&sharing->link);
    pthread_mutex_unlock(&all_lock);
    pthread_cond_destroy(&sharing->changed);
    pthread_mutex_destroy(&sharing->lock);
    free(sharing);
    return NULL;
}

/* Applications often close their window, and with it the display, before they release their OpenCL context. */
static void leave_display(void *display)
{
    pthread_mutex_lock(&all_lock);
    LIST_FOR_EACH (link, &all) {
        struct gl_sharing *sharing = CONTAINER_OF(link, struct gl_sharing, link);
        if (sharing->binding.origin.glx_display == display)
            gl_call(sharing, detach, sharing);
    }
    pthread_mutex_unlock(&all_lock);
}

/* The child has none of the threads. */
static void forget_all(void)
{
    pthread_mutex_init(&all_lock, NULL);
    list_init(&all);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_all);
}

static cl_int start(struct gl_sharing *sharing, struct gl_origin origin)
{
    TRY(gl_binding_create(origin, leave_display, &sharing->binding));
#define X(name) sharing->gl.name = gl_binding_function(&sharing->binding, "gl" #name);
    GL_FUNCTIONS(X)
#undef X
    sharing->gl.is_embedded = sharing->binding.is_embedded;
    if (thread_start("weft-opengl", run_jobs, sharing))
        return CL_SUCCESS;
    gl_binding_destroy(&sharing->binding);
    return FAIL(CL_OUT_OF_RESOURCES, "cannot start a thread for OpenGL");
}

cl_int gl_sharing_open(struct gl_origin origin, struct gl_sharing **result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct gl_sharing *sharing = malloc(sizeof *sharing);
    if (!sharing)
        return OUT_OF_MEMORY();
    *sharing = (struct gl_sharing){
        .has_context = true, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    list_init(&sharing->jobs);
    cl_int code = start(sharing, origin);
    if (code != CL_SUCCESS) {
        free(sharing);
        return code;
    }
    pthread_mutex_lock(&all_lock);
    list_append(&all, &sharing->link);
    pthread_mutex_unlock(&all_lock);
    *result = sharing;
    return gl_call(sharing, attach, sharing);
}

void gl_sharing_close(struct gl_sharing *sharing)
{
    if (!sharing)
        return;
    if (own_sharing != sharing)
        gl_call(sharing, detach, sharing);
    else if (sharing->has_context)
        detach(&sharing->gl, sharing);
    pthread_mutex_lock(&sharing->lock);
    sharing->is_closed = true;
    pthread_cond_broadcast(&sharing->changed);
    pthread_mutex_unlock(&sharing->lock);
}
