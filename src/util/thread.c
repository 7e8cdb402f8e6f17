/* See thread.h. */
#include "util/thread.h"

#include "util/arithmetic.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    STACK_BYTES = 8 << 20,
    ROUNDS_PER_CLOCK_READING = 16,
    NANOSECONDS_BEFORE_YIELDING = 4000,
    LONG_YIELD_NANOSECONDS = 700000,
    SHORTEST_ABSTINENCE_NANOSECONDS = 1000000,
    LONGEST_ABSTINENCE_NANOSECONDS = 128000000,
};

bool thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigset_t all;
    sigfillset(&all);
    pthread_t thread;
    bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                   pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                   pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}

size_t thread_stack_left(void)
{
    static _Thread_local struct {
        bool known;
        void *base;
        size_t size;
    } stack;
    if (!stack.known) {
        stack.known = true;
        pthread_attr_t attributes;
        if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
            pthread_attr_getstack(&attributes, &stack.base, &stack.size);
            pthread_attr_destroy(&attributes);
        }
    }
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.base;
    return left <= stack.size ? left : 0;
}

void mutex_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

void futex_wait(atomic_int *word, int expected)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL, NULL, 0);
}

void futex_wake_all(atomic_int *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

uint64_t clock_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

bool spin_again(struct spin *spin, uint64_t nanoseconds)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++spin->rounds % ROUNDS_PER_CLOCK_READING)
        return true;
    uint64_t now = clock_nanoseconds();
    if (!spin->start)
        spin->start = now;
    if (now - spin->start >= nanoseconds)
        return false;
    if (now - spin->start >= NANOSECONDS_BEFORE_YIELDING)
        sched_yield();
    return true;
}

bool poll_again(struct spin *spin, uint64_t nanoseconds)
{
    static _Thread_local uint64_t abstains_until, abstinence;
    uint64_t now = clock_nanoseconds();
    if (!spin->start)
        spin->start = now;
    if (now < abstains_until || now - spin->start >= nanoseconds)
        return false;
    sched_yield();
    uint64_t back = clock_nanoseconds();
    if (back - now < LONG_YIELD_NANOSECONDS)
        return true;
    /* One long wait may be chance. Those that come again at once are not. */
    if (now > abstains_until + abstinence + (back - now))
        abstinence = SHORTEST_ABSTINENCE_NANOSECONDS;
    else
        abstinence = min_u64(4 * abstinence, LONGEST_ABSTINENCE_NANOSECONDS);
    abstains_until = back + abstinence;
    return true;
}
