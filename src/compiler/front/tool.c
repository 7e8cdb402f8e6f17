/* See tool.h. */
#include "compiler/front/tool.h"

#include "compiler/guard.h"
#include "util/file.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAM_COUNT = 3, STATUS_NOT_LOADED = 127 };

static bool find_in(const char *folders, const char *name, struct bytes *path)
{
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        path->size = 0;
        bytes_printf(path, "%.*s/%s", length, folders, name);
        /* A relative folder would run whatever lies beside the application's data. */
        if (folders[0] == '/' && access(guard_bytes(path).data, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

bool tool_find(const char *name, struct bytes *path)
{
    return find_in(getenv("PATH"), name, path) || find_in("/usr/local/bin:/usr/bin", name, path);
}

/* Returns 0 or an error number. */
static int spawn_and_wait(const char *const *arguments, const int streams[STREAM_COUNT], int *status)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    for (int i = 0; i < STREAM_COUNT && !error; i++)
        error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    pid_t process;
    if (!error)
        error = posix_spawn(&process, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return error;
    prlimit(process, RLIMIT_DATA, &(struct rlimit){guard_memory_limit(), guard_memory_limit()}, NULL);
    while (waitpid(process, status, 0) < 0)
        if (errno != EINTR)
            return errno;
    return 0;
}

bool tool_run(const char *const *arguments, struct span input, struct bytes *output, struct bytes *log)
{
    int streams[STREAM_COUNT] = {file_in_memory(input), file_in_memory((struct span){0}),
                                 file_in_memory((struct span){0})};
    int status = 0, error = spawn_and_wait(arguments, streams, &status);
    bool succeeded = !error && status == 0 && file_read(streams[STDOUT_FILENO], SIZE_MAX, output);
    if (error) {
        bytes_printf(log, "error: cannot run %s: %s\n", arguments[0], strerror(error));
    } else if (!succeeded) {
        bytes_printf(log, "error: %s %s the module\n", arguments[0], WIFSIGNALED(status) ? "crashed on" : "refused");
        file_read(streams[STDERR_FILENO], 1 << 20, log);
        /* A program that runs out of memory aborts, or fails to load. */
        if (WIFSIGNALED(status) || WEXITSTATUS(status) == STATUS_NOT_LOADED)
            bytes_printf(log, "note: it may have passed its memory limit, which WEFT_COMPILE_MIB sets\n");
    }
    for (int i = 0; i < STREAM_COUNT; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return succeeded;
}
