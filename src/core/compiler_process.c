/* See compiler_process.h. */
#include "core/compiler_process.h"

#include "util/process.h"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FOREGROUND_COUNT = 4, BACKGROUND = FOREGROUND_COUNT, PROCESS_COUNT };

/* Guards `taken`, and every change of the other fields, so that a fork finds all sockets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static struct compiler_process processes[PROCESS_COUNT];
static char path[PROGRAM_PATH_BYTES];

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
        if (processes[i].id)
            close(processes[i].socket);
        processes[i] = (struct compiler_process){0};
    }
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
    pthread_mutex_lock(&lock);
    while (processes[i].taken) {
        if (++i == end) {
            pthread_cond_wait(&returned, &lock);
            i = first;
        }
    }
    processes[i].taken = true;
    pthread_mutex_unlock(&lock);
    return &processes[i];
}

void compiler_process_return(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    process->taken = false;
    pthread_cond_broadcast(&returned);
    pthread_mutex_unlock(&lock);
}

int compiler_process_start(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    int error = process_start(path, &process->id, &process->socket);
    pthread_mutex_unlock(&lock);
    return error;
}

int compiler_process_stop(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    pid_t id = process->id;
    process->id = 0;
    /* The compiler ends when it sees this, even in the middle of a build. */
    shutdown(process->socket, SHUT_RDWR);
    close(process->socket);
    pthread_mutex_unlock(&lock);
    return process_wait(id);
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
