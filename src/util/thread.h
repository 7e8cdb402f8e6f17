/* Threads, sleeping, brief spinning and the clock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts a detached thread with all signals blocked. `name` has at most 15 characters. */
bool thread_start(const char *name, void *(*run)(void *), void *argument);
/* How much of the calling thread's stack is unused; 0 if that is unknown, as on a coroutine's stack. */
size_t thread_stack_left(void);

/* A mutex for short sections: it spins a little before it sleeps. */
void mutex_init(pthread_mutex_t *mutex);

/* Something that is done at first need, and tried again until it has worked. */
struct set_up {
    pthread_mutex_t lock;
    atomic_bool is_done;
};

/* Returns 0 once `run` has returned 0, now or earlier, and else what it returns. One thread runs it at a time. */
static inline int set_up_once(struct set_up *set_up, int (*run)(void *argument), void *argument)
{
    if (set_up->is_done)
        return 0;
    pthread_mutex_lock(&set_up->lock);
    int code = set_up->is_done ? 0 : run(argument);
    set_up->is_done = code == 0;
    pthread_mutex_unlock(&set_up->lock);
    return code;
}

/* Sleeps unless `*word` differs from `expected`. It may return early. */
void futex_wait(atomic_int *word, int expected);
void futex_wake_all(atomic_int *word);

/* Monotonic. */
uint64_t clock_nanoseconds(void);

/* Paces a polling loop. Start it as all zeros. */
struct spin {
    uint64_t start;
    unsigned rounds;
};

/* Pauses for a moment, now and then giving the core to whoever else wants it. False once `nanoseconds` are spent. */
bool spin_again(struct spin *spin, uint64_t nanoseconds);
/* Likewise, for a loop that polls a socket. On a busy core a sleeper is woken at once, but a poller waits for its next
 * turn. So a thread that has lost its core for long is told not to poll at all for a while. */
bool poll_again(struct spin *spin, uint64_t nanoseconds);
