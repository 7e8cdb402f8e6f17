/* See callbacks.h. */
#include "core/callbacks.h"

#include "core/error.h"
#include "util/thread.h"

static struct {
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t posted;
    struct list pending;
    bool started;
} state;

static _Thread_local unsigned avoided;

/* Also in a forked child, which has no thread and must not run its parent's callbacks. */
static void reset(void)
{
    pthread_mutex_init(&state.lock, NULL);
    pthread_cond_init(&state.posted, NULL);
    list_init(&state.pending);
    state.started = false;
}

static void initialize(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

static void *serve(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&state.lock);
        while (list_is_empty(&state.pending))
            pthread_cond_wait(&state.posted, &state.lock);
        struct callback *callback = CONTAINER_OF(list_pop(&state.pending), struct callback, link);
        pthread_mutex_unlock(&state.lock);
        callback->run(callback);
    }
    return unused;
}

cl_int callbacks_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    pthread_mutex_lock(&state.lock);
    if (!state.started)
        state.started = thread_start("weft-callbacks", serve, NULL);
    bool started = state.started;
    pthread_mutex_unlock(&state.lock);
    REQUIRE(started, CL_OUT_OF_HOST_MEMORY, "cannot start the thread that runs callbacks");
    return CL_SUCCESS;
}

void callbacks_post(struct callback *callback)
{
    pthread_mutex_lock(&state.lock);
    list_append(&state.pending, &callback->link);
    pthread_cond_signal(&state.posted);
    pthread_mutex_unlock(&state.lock);
}

void callbacks_avoid_this_thread(void)
{
    avoided++;
}

void callbacks_stop_avoiding_this_thread(void)
{
    avoided--;
}

bool callbacks_may_run_here(void)
{
    return !avoided;
}
