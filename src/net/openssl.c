/* See openssl.h. */
#include "net/openssl.h"

#include "util/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

struct openssl openssl;

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_bool usable;
static struct fault load_fault;

static void exclude_users(void)
{
    pthread_rwlock_wrlock(&lock);
}

static void after_fork_in_child(void)
{
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

/* The wait has a limit, as a signal handler may have called exit on a thread that was using OpenSSL. */
static void before_clean_up(void)
{
    usable = false;
    if (pthread_rwlock_timedwrlock(&lock, &(struct timespec){.tv_sec = time(NULL) + 2}) == 0)
        openssl_leave();
}

static bool find_functions(void)
{
    void *library = library_open("libssl.so.3");
    if (!library)
        return fault_set(&load_fault, "OpenSSL 3 is needed (Debian's libssl3): %s", dlerror());
#define X(name) \
    if (!(openssl.name = (__typeof__(name) *)dlsym(library, #name))) \
        return fault_set(&load_fault, "libssl.so.3 lacks %s", #name);
    OPENSSL_FUNCTIONS(X)
#undef X
    return true;
}

static void load(void)
{
    if (!find_functions())
        return;
    if (openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) && openssl.OPENSSL_atexit(before_clean_up) &&
        pthread_atfork(exclude_users, openssl_leave, after_fork_in_child) == 0)
        usable = true;
    else
        fault_set(&load_fault, "OpenSSL does not start");
}

bool openssl_load(struct fault *fault)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !*load_fault.text || fault_set(fault, "%s", load_fault.text);
}

bool openssl_enter(void)
{
    pthread_rwlock_rdlock(&lock);
    if (usable)
        return true;
    openssl_leave();
    return false;
}

void openssl_leave(void)
{
    pthread_rwlock_unlock(&lock);
}
