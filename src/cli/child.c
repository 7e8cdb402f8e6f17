/* See child.h. */
#include "cli/child.h"

#include "cli/bystander.h"
#include "cli/cli.h"
#include "cli/opencl.h"
#include "cli/terminal.h"
#include "util/arithmetic.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define VENDORS "OCL_ICD_VENDORS="

/* A folder for the ICD loader that lists this Weft alone. */
struct vendors {
    char setting[PATH_MAX], file[PATH_MAX + 16];
};

static bool same_name(const char *first, const char *second)
{
    size_t length = strcspn(first, "=");
    return length == strcspn(second, "=") && memcmp(first, second, length) == 0;
}

static bool mentions(const char *const *variables, const char *variable)
{
    for (; variables && *variables; variables++)
        if (same_name(*variables, variable))
            return true;
    return false;
}

static bool make_vendors(struct vendors *vendors)
{
    char *folder = vendors->setting + strlen(VENDORS);
    (void)snprintf(vendors->setting, sizeof vendors->setting, VENDORS "%s/weft-XXXXXX", temporary_folder());
    if (!mkdtemp(folder))
        return false;
    (void)snprintf(vendors->file, sizeof vendors->file, "%s/weft.icd", folder);
    /* The CUDA toolkit's loader puts no slash between the folder and a file. */
    (void)snprintf(folder + strlen(folder), sizeof vendors->setting - strlen(vendors->setting), "/");
    FILE *file = fopen(vendors->file, "we");
    bool is_written = file && fprintf(file, "%s\n", library_path()) > 0;
    return file && fclose(file) == 0 && is_written;
}

static void remove_vendors(const struct vendors *vendors)
{
    if (*vendors->file && (unlink(vendors->file) == 0 || errno == ENOENT))
        rmdir(vendors->setting + strlen(VENDORS));
}

/* The caller frees the list, but not its strings. */
static const char **make_environment(const char *const *changes, struct vendors *vendors)
{
    size_t count = 2, used = 0;
    for (char **variable = environ; *variable; variable++)
        count++;
    for (const char *const *change = changes; change && *change; change++)
        count++;
    const char **result = calloc(count, sizeof *result);
    if (!result)
        return NULL;
    const char *chosen = getenv("OCL_ICD_VENDORS");
    /* Khronos' loader puts the drivers of OCL_ICD_FILENAMES, which Intel's scripts set, ahead of any folder's. */
    const char *const loaders_settings[] = {chosen && *chosen ? NULL : VENDORS, "OCL_ICD_FILENAMES", NULL};
    for (char **variable = environ; *variable; variable++)
        if (!mentions(changes, *variable) && !mentions(loaders_settings, *variable))
            result[used++] = *variable;
    for (const char *const *change = changes; change && *change; change++)
        if (strchr(*change, '='))
            result[used++] = *change;
    /* Without that folder the program may still find an installed Weft. */
    if (!mentions(result, VENDORS) && make_vendors(vendors))
        result[used] = vendors->setting;
    return result;
}

/* Returns an error number. */
static int spawn(const struct child *child, const char **environment, const sigset_t *mask, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnattr_setsigmask(&attributes, mask);
    const int streams[] = {child->input, child->output, child->errors};
    for (int i = 0; i < (int)COUNT_OF(streams) && !error; i++)
        if (streams[i])
            error = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!error)
        error = posix_spawnp(process, child->arguments[0], &actions, &attributes, child->arguments,
                             (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void pass_on(const siginfo_t *signal, pid_t process, struct bystander *bystander)
{
    /* The terminal's keys reach the program by themselves, and so does what is sent to a group that it is in. */
    bool is_key = signal->si_code == SI_KERNEL && signal->si_signo != SIGHUP;
    bool was_for_all = bystander_got(bystander, signal->si_signo) && getpgid(process) == getpgrp();
    if (!is_key && !was_for_all)
        kill(process, signal->si_signo);
    /* timeout(1) signals its child and then the group. Without this process in between, the two would merge. */
    sigset_t same;
    if (was_for_all && sigemptyset(&same) == 0 && sigaddset(&same, signal->si_signo) == 0)
        sigtimedwait(&same, NULL, &(struct timespec){0});
}

static void wait_for_end(struct child *child, pid_t process, const sigset_t *signals, struct bystander *bystander)
{
    int milliseconds = child->tick ? child->tick_milliseconds : 1000;
    struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    for (bool has_ended = false;;) {
        has_ended = has_ended || waitpid(process, &child->wait_status, WNOHANG) != 0;
        /* After the end, this takes what was sent to both of us and is still pending here. */
        siginfo_t received;
        int number = sigtimedwait(signals, &received, has_ended ? &(struct timespec){0} : &pause);
        if (number < 0 && has_ended)
            return;
        if (number < 0 && child->tick)
            child->tick(child->data);
        if (number < 0 || number == SIGCHLD)
            continue;
        child->was_interrupted |= number != SIGUSR1 && number != SIGUSR2;
        if (!has_ended)
            pass_on(&received, process, bystander);
    }
}

static int run_in(struct child *child, const char **environment)
{
    static const int watched[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t signals, previous;
    sigemptyset(&signals);
    /* If our parent left this ignored, the status would be thrown away. */
    (void)signal(SIGCHLD, SIG_DFL);
    /* The others stay ignored, as under nohup. Blocked, they would arrive. */
    struct sigaction action;
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        if (sigaction(watched[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, watched[i]);
    pthread_sigmask(SIG_BLOCK, &signals, &previous);
    pid_t process = 0;
    int error = spawn(child, environment, &previous, &process);
    if (!error) {
        struct bystander bystander = {0};
        bystander_start(&bystander);
        wait_for_end(child, process, &signals, &bystander);
        bystander_stop(&bystander);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error ? complain(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %s",
                            child->arguments[0], strerror(error))
                 : STATUS_SUCCESS;
}

int child_run(struct child *child)
{
    struct vendors vendors = {0};
    const char **environment = make_environment(child->environment, &vendors);
    child->was_interrupted = false;
    (void)fflush(stdout);
    int status = environment ? run_in(child, environment) : complain(STATUS_FAILURE, "out of memory");
    free(environment);
    remove_vendors(&vendors);
    return status;
}

bool child_succeeded(const struct child *child)
{
    return WIFEXITED(child->wait_status) && WEXITSTATUS(child->wait_status) == 0;
}

const char *child_describe_end(const struct child *child)
{
    static char text[64];
    const char *name = WIFSIGNALED(child->wait_status) ? sigabbrev_np(WTERMSIG(child->wait_status)) : NULL;
    if (name)
        (void)snprintf(text, sizeof text, "was ended by SIG%s", name);
    else if (WIFSIGNALED(child->wait_status))
        (void)snprintf(text, sizeof text, "was ended by signal %d", WTERMSIG(child->wait_status));
    else
        (void)snprintf(text, sizeof text, "exited with status %d", WEXITSTATUS(child->wait_status));
    return text;
}

int child_pass_on_status(const struct child *child)
{
    if (!WIFSIGNALED(child->wait_status))
        return WEXITSTATUS(child->wait_status);
    int number = WTERMSIG(child->wait_status);
    clear_progress();
    (void)fflush(NULL);
    /* Our core file would replace the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    return 128 + number;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder == '/' && access(folder, W_OK | X_OK) == 0 ? folder : "/tmp";
}
