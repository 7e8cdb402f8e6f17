/* See compiler_process.h. */
#include "core/compiler_process.h"

#include "util/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOREGROUND_COUNT = 4, BACKGROUND = FOREGROUND_COUNT, PROCESS_COUNT };

/* Guards `taken`, and every change of the other fields, so that a fork finds all sockets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static struct compiler_process processes[PROCESS_COUNT];
static atomic_uint background_waiters;
static char path[PROGRAM_PATH_BYTES];

bool compiler_process_is_connected(const struct compiler_process *process)
{
    struct stat status;
    if (!process->id)
        return false;
    if (fstat(process->socket, &status) != 0)
        return errno != EBADF;
    return status.st_dev == process->socket_device && status.st_ino == process->socket_inode;
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    for (int i = 0; i < PROCESS_COUNT; i++) {
        if (compiler_process_is_connected(&processes[i]))
            close(processes[i].socket);
        processes[i] = (struct compiler_process){0};
    }
    background_waiters = 0;
    pthread_cond_init(&returned, NULL);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void set_up(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    process_find_program("weft-compile", path);
}

const char *compiler_path(void)
{
    return path;
}

struct compiler_process *compiler_process_take(bool background)
{
    int first = background ? BACKGROUND : 0, end = background ? PROCESS_COUNT : FOREGROUND_COUNT, i = first;
    background_waiters += background;
    pthread_mutex_lock(&lock);
    while (processes[i].taken) {
        if (++i == end) {
            pthread_cond_wait(&returned, &lock);
            i = first;
        }
    }
    processes[i].taken = true;
    pthread_mutex_unlock(&lock);
    background_waiters -= background;
    return &processes[i];
}

unsigned compiler_process_background_waiters(void)
{
    return background_waiters;
}

void compiler_process_return(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    process->taken = false;
    pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&lock);
}

/* Drops the lock. The compiler ends when its socket does, even in the middle of a build. */
static int stop(struct compiler_process *process, bool is_connected)
{
    pid_t id = process->id;
    process->id = 0;
    if (is_connected) {
        shutdown(process->socket, SHUT_RDWR);
        close(process->socket);
    }
    pthread_mutex_unlock(&lock);
    /* By its process group: the application may have collected it, and a child of its own may have that number now. */
    return process_wait(-id);
}

int compiler_process_start(struct compiler_process *process)
{
    struct stat status = {0};
    pthread_mutex_lock(&lock);
    int error = process_start(path, &process->id, &process->socket);
    if (!error && fstat(process->socket, &status) != 0) {
        error = errno;
        stop(process, true);
        return error;
    }
    process->socket_device = status.st_dev;
    process->socket_inode = status.st_ino;
    pthread_mutex_unlock(&lock);
    return error;
}

int compiler_process_stop(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    return stop(process, compiler_process_is_connected(process));
}

void compiler_processes_stop_idle(void)
{
    for (struct compiler_process *process = processes; process < processes + PROCESS_COUNT; process++) {
        pthread_mutex_lock(&lock);
        bool idle = process->id && !process->taken;
        process->taken |= idle;
        pthread_mutex_unlock(&lock);
        if (idle) {
            compiler_process_stop(process);
            compiler_process_return(process);
        }
    }
}
