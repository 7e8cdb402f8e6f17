/* See inject.h. CMake has the linker wrap each function that begins a line with FALLIBLE or WRAPPER. */
#include "inject.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <locale.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

static struct fault_plan plan;
static struct call_record *record;
static _Atomic(const char *) current_step;
static atomic_bool is_on;
static atomic_size_t mapped_bytes;

void inject_start(struct fault_plan wanted, struct call_record *shared)
{
    plan = wanted;
    record = shared;
    is_on = true;
}

void inject_enter_step(const char *step)
{
    current_step = step;
}

bool inject_has_failed(void)
{
    return record->has_failed;
}

void inject_stop(void)
{
    is_on = false;
}

size_t inject_mapped_bytes(void)
{
    return mapped_bytes;
}

static bool is_planned(struct call call)
{
    static atomic_size_t alike;
    if (record->has_failed)
        return plan.kind == FAIL_ONWARDS;
    return plan.kind != FAIL_NOTHING && calls_are_alike(call, plan.call) && alike++ == plan.skipped;
}

static bool must_fail(const char *function, const void *site, int error)
{
    if (!is_on)
        return false;
    struct call call = {function, current_step, site};
    size_t number = record->count++;
    if (number < MAX_RECORDED_CALLS)
        record->calls[number] = call;
    if (!is_planned(call))
        return false;
    if (!atomic_exchange(&record->has_failed, true))
        record->failed = call;
    errno = error;
    return true;
}

#define FAILS(name, error) must_fail(#name, __builtin_return_address(0), error)
#define WRAPPER(name, type, parameters) \
    type __real_##name parameters; \
    type __wrap_##name parameters
#define FALLIBLE(name, type, failure, error, parameters, ...) \
    WRAPPER(name, type, parameters) \
    { \
        return FAILS(name, error) ? (failure) : __real_##name(__VA_ARGS__); \
    }

typedef int comparison(const void *, const void *);
typedef int entry_filter(const struct dirent *);
typedef int entry_comparison(const struct dirent **, const struct dirent **);

// clang-format off
FALLIBLE(malloc, void *, NULL, ENOMEM, (size_t a), a)
FALLIBLE(calloc, void *, NULL, ENOMEM, (size_t a, size_t b), a, b)
FALLIBLE(realloc, void *, NULL, ENOMEM, (void *a, size_t b), a, b)
FALLIBLE(reallocarray, void *, NULL, ENOMEM, (void *a, size_t b, size_t c), a, b, c)
FALLIBLE(aligned_alloc, void *, NULL, ENOMEM, (size_t a, size_t b), a, b)
FALLIBLE(strdup, char *, NULL, ENOMEM, (const char *a), a)
FALLIBLE(tsearch, void *, NULL, ENOMEM, (const void *a, void **b, comparison *c), a, b, c)
FALLIBLE(newlocale, locale_t, (locale_t)0, ENOMEM, (int a, const char *b, locale_t c), a, b, c)

FALLIBLE(pthread_create, int, EAGAIN, EAGAIN,
         (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), a, b, c, d)
FALLIBLE(pthread_attr_setsigmask_np, int, ENOMEM, ENOMEM, (pthread_attr_t *a, const sigset_t *b), a, b)
FALLIBLE(pthread_getattr_np, int, ENOMEM, ENOMEM, (pthread_t a, pthread_attr_t *b), a, b)
FALLIBLE(pthread_setspecific, int, ENOMEM, ENOMEM, (pthread_key_t a, const void *b), a, b)
FALLIBLE(posix_spawn, int, EAGAIN, EAGAIN,
         (pid_t *a, const char *b, const void *c, const void *d, char *const *e, char *const *f), a, b, c, d, e, f)
FALLIBLE(posix_spawn_file_actions_adddup2, int, ENOMEM, ENOMEM, (void *a, int b, int c), a, b, c)
/* A failure leaves its reason for dlerror. */
FALLIBLE(dlopen, void *, __real_dlopen("/dev/null", b), ENOMEM, (const char *a, int b), a, b)

FALLIBLE(access, int, -1, EIO, (const char *a, int b), a, b)
FALLIBLE(stat, int, -1, EIO, (const char *a, struct stat *b), a, b)
FALLIBLE(fstat, int, -1, EIO, (int a, struct stat *b), a, b)
FALLIBLE(fstatat, int, -1, EIO, (int a, const char *b, struct stat *c, int d), a, b, c, d)
FALLIBLE(read, ssize_t, -1, EIO, (int a, void *b, size_t c), a, b, c)
FALLIBLE(pread, ssize_t, -1, EIO, (int a, void *b, size_t c, off_t d), a, b, c, d)
FALLIBLE(pwrite, ssize_t, -1, ENOSPC, (int a, const void *b, size_t c, off_t d), a, b, c, d)
FALLIBLE(readlink, ssize_t, -1, ENOMEM, (const char *a, char *b, size_t c), a, b, c)
FALLIBLE(realpath, char *, NULL, ENOMEM, (const char *a, char *b), a, b)
FALLIBLE(mkdir, int, -1, ENOSPC, (const char *a, mode_t b), a, b)
FALLIBLE(renameat, int, -1, ENOSPC, (int a, const char *b, int c, const char *d), a, b, c, d)
FALLIBLE(unlinkat, int, -1, EIO, (int a, const char *b, int c), a, b, c)
FALLIBLE(mkostemp, int, -1, EMFILE, (char *a, int b), a, b)
FALLIBLE(posix_fallocate, int, ENOSPC, ENOSPC, (int a, off_t b, off_t c), a, b, c)
FALLIBLE(memfd_create, int, -1, EMFILE, (const char *a, unsigned b), a, b)
FALLIBLE(opendir, DIR *, NULL, EMFILE, (const char *a), a)
FALLIBLE(fdopendir, DIR *, NULL, ENOMEM, (int a), a)
FALLIBLE(scandir, int, -1, ENOMEM,
         (const char *a, struct dirent ***b, entry_filter *c, entry_comparison *d), a, b, c, d)
FALLIBLE(glob, int, GLOB_NOSPACE, ENOMEM, (const char *a, int b, int (*c)(const char *, int), glob_t *d), a, b, c, d)

FALLIBLE(eventfd, int, -1, EMFILE, (unsigned a, int b), a, b)
FALLIBLE(socket, int, -1, EMFILE, (int a, int b, int c), a, b, c)
FALLIBLE(socketpair, int, -1, EMFILE, (int a, int b, int c, int *d), a, b, c, d)
FALLIBLE(getaddrinfo, int, EAI_MEMORY, ENOMEM,
         (const char *a, const char *b, const struct addrinfo *c, struct addrinfo **d), a, b, c, d)
FALLIBLE(connect, int, -1, EADDRNOTAVAIL, (int a, const struct sockaddr *b, socklen_t c), a, b, c)
FALLIBLE(sendmsg, ssize_t, -1, ENOBUFS, (int a, const struct msghdr *b, int c), a, b, c)

#define MODE_AFTER(flags) \
    va_list rest; \
    va_start(rest, flags); \
    mode_t mode = (flags) & O_CREAT ? va_arg(rest, mode_t) : 0; \
    va_end(rest)

WRAPPER(open, int, (const char *path, int flags, ...))
{
    MODE_AFTER(flags);
    return FAILS(open, EMFILE) ? -1 : __real_open(path, flags, mode);
}

WRAPPER(openat, int, (int folder, const char *path, int flags, ...))
{
    MODE_AFTER(flags);
    return FAILS(openat, EMFILE) ? -1 : __real_openat(folder, path, flags, mode);
}

/* Only where something has arrived: there is no telling how often a socket is polled. */
WRAPPER(recv, ssize_t, (int socket, void *data, size_t size, int flags))
{
    if (__real_recv(socket, &(char){0}, 1, flags | MSG_PEEK) < 0)
        return -1;
    return FAILS(recv, ENOMEM) ? -1 : __real_recv(socket, data, size, flags);
}

WRAPPER(mmap, void *, (void *address, size_t size, int protection, int flags, int file, off_t offset))
{
    void *pages = FAILS(mmap, ENOMEM) ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
    mapped_bytes += pages != MAP_FAILED && record ? size : 0;
    return pages;
}

WRAPPER(munmap, int, (void *address, size_t size))
{
    mapped_bytes -= size;
    return __real_munmap(address, size);
}
// clang-format on
