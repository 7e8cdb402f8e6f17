/* See library.h. */
#include "util/library.h"

#include <dlfcn.h>
#include <pthread.h>

/* Only a fork writes. Loads share it, since one may come from a constructor, with the loader's lock already held. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_rwlock_unlock(&lock);
}

static void after_fork_in_child(void)
{
    pthread_rwlock_init(&lock, NULL);
}

__attribute__((constructor)) static void set_up(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void *library_open(const char *path)
{
    pthread_rwlock_rdlock(&lock);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    pthread_rwlock_unlock(&lock);
    return library;
}

void library_close(void *library)
{
    pthread_rwlock_rdlock(&lock);
    dlclose(library);
    pthread_rwlock_unlock(&lock);
}
