/* See process.h. */
#include "util/process.h"

#include "util/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void process_find_program(const char *name, char path[PROGRAM_PATH_BYTES])
{
    static const char anchor;
    Dl_info library;
    if (!dladdr(&anchor, &library) || !realpath(library.dli_fname, path))
        strcpy(path, "/");
    char *slash = strrchr(path, '/');
    snprintf(slash, PROGRAM_PATH_BYTES - (size_t)(slash - path), "/../bin/%s", name);
}

/* What the application preloads into itself, such as a profiler or a sanitizer, is not meant for our programs. */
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

/* The program gets a process group of its own, so that the terminal's signals reach only the application. */
static int spawn_with(const char *path, posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes, int socket,
                      pid_t *id)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    char *arguments[] = {(char *)path, NULL};
    char **environment = make_environment();
    bool ready = environment && posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO) == 0;
    int error = ready ? posix_spawn(id, path, actions, attributes, arguments, environment) : ENOMEM;
    free(environment);
    return error;
}

static int spawn(const char *path, int socket, pid_t *id)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return ENOMEM;
    int error = posix_spawnattr_init(&attributes);
    if (!error) {
        error = spawn_with(path, &actions, &attributes, socket, id);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int process_start(const char *path, pid_t *id, int *socket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    pid_t started = 0;
    *socket = file_above_standard_streams(ends[0]);
    int other_end = file_above_standard_streams(ends[1]);
    int error = *socket < 0 || other_end < 0 ? EMFILE : spawn(path, other_end, &started);
    if (other_end >= 0)
        close(other_end);
    if (!error)
        *id = started;
    else if (*socket >= 0)
        close(*socket);
    return error;
}

int process_wait(pid_t id)
{
    int status = 0;
    while (waitpid(id, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}
