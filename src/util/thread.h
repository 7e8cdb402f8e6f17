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
