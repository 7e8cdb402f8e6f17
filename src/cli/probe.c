/* See probe.h. */
#include "cli/probe.h"

#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer than the library waits for a driver or a server, so that its own account comes first. */
enum { PROBE_SECONDS = 90 };

static _Noreturn void run_child(void (*function)(void *state), char *shared, size_t size, int log)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)signal(SIGALRM, SIG_DFL);
    alarm(PROBE_SECONDS);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    function(shared);
    shared[size] = true;
    _exit(0);
}

static void describe_failure(int status, struct probe_result *result)
{
    const char *name = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : NULL;
    if (WIFEXITED(status))
        (void)snprintf(result->failure, sizeof result->failure, "exits with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        (void)snprintf(result->failure, sizeof result->failure, "hangs for over %d s", PROBE_SECONDS);
    else
        (void)snprintf(result->failure, sizeof result->failure, "crashes with SIG%s", name ? name : "NAL");
}

bool probe(void (*function)(void *state), void *state, size_t size, struct probe_result *result)
{
    *result = (struct probe_result){0};
    /* One more byte says that the function returned. */
    char *shared = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int log = shared == MAP_FAILED ? -1 : file_in_memory((struct span){0});
    if (log >= 0)
        memcpy(shared, state, size);
    (void)fflush(stdout);
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t child = log < 0 ? -1 : fork();
    if (child == 0)
        run_child(function, shared, size, log);
    if (child < 0) {
        (void)snprintf(result->failure, sizeof result->failure, "cannot be tried: %m");
    } else {
        int status = process_wait(child);
        memcpy(state, shared, size);
        if (!shared[size])
            describe_failure(status, result);
        if (pread(log, result->log, sizeof result->log - 1, 0) < 0)
            result->log[0] = 0;
    }
    if (log >= 0)
        close(log);
    if (shared != MAP_FAILED)
        munmap(shared, size + 1);
    return !*result->failure;
}

bool find_line(const char *text, const char *part, char line[LINE_BYTES])
{
    static const char prefix[] = "weft: ";
    for (size_t length; *text; text += length + (text[length] != 0)) {
        text += starts_with(text, prefix) ? strlen(prefix) : 0;
        length = strcspn(text, "\n");
        (void)snprintf(line, LINE_BYTES, "%.*s", (int)length, text);
        if (length && strstr(line, part))
            return true;
    }
    *line = 0;
    return false;
}
