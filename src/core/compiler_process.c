/* See compiler_process.h. */
#include "core/compiler_process.h"

#include "formats/compile_request.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FOREGROUND_COUNT = 4, BACKGROUND = FOREGROUND_COUNT, PROCESS_COUNT };

/* Guards `taken`, and every change of the other fields, so that a fork finds all sockets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static struct compiler_process processes[PROCESS_COUNT];
static char path[PATH_MAX + 32];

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

/* At load, since the library's name may be relative to the working directory. */
__attribute__((constructor)) static void set_up(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    Dl_info library;
    if (!dladdr(path, &library) || !realpath(library.dli_fname, path))
        strcpy(path, "/");
    strcpy(strrchr(path, '/'), "/../bin/weft-compile");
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

/* What the application preloads into itself, such as a profiler or a sanitizer, is not meant for the compiler. */
static char **make_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **variables = calloc(count + 1, sizeof *variables);
    for (size_t i = 0; variables && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            variables[kept++] = environ[i];
    return variables;
}

/* The compiler gets a process group of its own, so that the terminal's signals reach only the application. */
static int spawn_with(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes, int socket, pid_t *id)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    char *arguments[] = {path, NULL};
    char **environment = make_environment();
    bool ready = environment && posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO) == 0;
    int error = ready ? posix_spawn(id, path, actions, attributes, arguments, environment) : ENOMEM;
    free(environment);
    return error;
}

static int spawn(int socket, pid_t *id)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return ENOMEM;
    int error = posix_spawnattr_init(&attributes);
    if (!error) {
        error = spawn_with(&actions, &attributes, socket, id);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* An application that closed a standard stream may still print to it. */
static int above_standard_streams(int file)
{
    if (file > STDERR_FILENO)
        return file;
    int copy = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return copy;
}

int compiler_process_start(struct compiler_process *process)
{
    pthread_mutex_lock(&lock);
    int ends[2], error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
    if (!error) {
        pid_t id = 0;
        process->socket = above_standard_streams(ends[0]);
        error = process->socket < 0 ? EMFILE : spawn(ends[1], &id);
        close(ends[1]);
        if (!error)
            process->id = id;
        else if (process->socket >= 0)
            close(process->socket);
    }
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

    /* The wait fails where the application ignores SIGCHLD or collects every child itself. */
    int status = 0;
    while (waitpid(id, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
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
