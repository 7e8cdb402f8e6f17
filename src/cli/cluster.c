/* The launchers' lives. See cluster.h. A server stops when its input ends, so nothing stays behind even if this process
 * is killed. */
#include "cli/cluster.h"

#include "cli/child.h"
#include "cli/cli.h"
#include "cli/job.h"
#include "util/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_MILLISECONDS = 10000, KILL_MILLISECONDS = 2000 };

/* The program should be able to finish its work after Ctrl-C. ssh stays in the foreground, where it can ask for a
 * password, and leaves ignored signals so. srun does not, and gets a process group of its own. */
static _Noreturn void become_launcher(char *const *arguments, int input, int output, bool is_srun)
{
    sigset_t none;
    sigemptyset(&none);
    if (is_srun)
        setpgid(0, 0);
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGQUIT, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execvp(arguments[0], arguments);
    _exit(complain(STATUS_NOT_FOUND, "cannot run %s: %m", arguments[0]));
}

static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 4 * NODE_LIMIT && limit.rlim_max >= 4 * NODE_LIMIT)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){4 * NODE_LIMIT, limit.rlim_max});
}

int cluster_launch(struct cluster *cluster, char *const *arguments, struct node *node)
{
    if (cluster->launcher_count == NODE_LIMIT / 4)
        allow_many_files();
    (void)signal(SIGCHLD, SIG_DFL);
    int input[2], output[2];
    /* The key goes in first, so that writing it can neither block nor raise SIGPIPE. */
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0 ||
        write(input[1], cluster->key_line.data, cluster->key_line.size) != (ssize_t)cluster->key_line.size)
        return complain(STATUS_FAILURE, "cannot make a pipe: %m");
    pid_t process = fork();
    if (process == 0)
        become_launcher(arguments, input[0], output[1], !node);
    if (process < 0)
        return complain(STATUS_FAILURE, "cannot run %s: %m", arguments[0]);
    close(input[0]);
    close(output[1]);
    cluster->launchers[cluster->launcher_count++] =
        (struct launcher){.process = process, .input = input[1], .output = output[0], .node = node};
    return STATUS_SUCCESS;
}

/* Other lines come from a login script, and are dropped. */
static int take_line(struct cluster *cluster, const struct launcher *launcher)
{
    char *rest = strstr(launcher->line, JOB_MARK);
    if (!rest)
        return STATUS_SUCCESS;
    unsigned long port = strtoul(rest + strlen(JOB_MARK), &rest, 10);
    struct node *node = launcher->node;
    if (!node) {
        unsigned long number = strtoul(rest, &rest, 10);
        if (number >= cluster->node_count - launcher->first_node || *rest != ' ')
            return complain(STATUS_FAILURE, "srun started a server on a node that is not in the allocation");
        node = &cluster->nodes[launcher->first_node + number];
        (void)snprintf(node->name, sizeof node->name, "%s", rest + 1);
    }
    node->port = (uint16_t)port;
    return node->port ? STATUS_SUCCESS : complain(STATUS_FAILURE, "the server on %s did not start", node->name);
}

static int read_output(struct cluster *cluster, struct launcher *launcher)
{
    char data[4096];
    ssize_t count = read(launcher->output, data, sizeof data);
    if (count <= 0 && launcher->node)
        return complain(STATUS_FAILURE, "ssh could not start a server on %s", launcher->node->name);
    if (count <= 0)
        return complain(STATUS_FAILURE, "srun could not start the servers");
    int status = STATUS_SUCCESS;
    for (ssize_t i = 0; i < count && status == STATUS_SUCCESS; i++) {
        if (data[i] == '\n') {
            launcher->line[launcher->line_size] = 0;
            launcher->line_size = 0;
            status = take_line(cluster, launcher);
        } else if (launcher->line_size < sizeof launcher->line - 1) {
            launcher->line[launcher->line_size++] = data[i];
        }
    }
    return status;
}

static size_t count_ready(const struct cluster *cluster)
{
    size_t count = 0;
    for (size_t i = 0; i < cluster->node_count; i++)
        count += cluster->nodes[i].port != 0;
    return count;
}

static uint64_t milliseconds(void)
{
    return clock_nanoseconds() / 1000000;
}

static int await_with(struct cluster *cluster, unsigned seconds, int signals, int *signal)
{
    static struct pollfd watches[NODE_LIMIT + 1];
    size_t count = cluster->launcher_count, ready;
    uint64_t deadline = milliseconds() + seconds * UINT64_C(1000);
    int status = STATUS_SUCCESS;
    while (status == STATUS_SUCCESS && (ready = count_ready(cluster)) < cluster->node_count) {
        for (size_t i = 0; i < count; i++) {
            const struct launcher *launcher = &cluster->launchers[i];
            bool is_ready = launcher->node && launcher->node->port;
            watches[i] = (struct pollfd){.fd = is_ready ? -1 : launcher->output, .events = POLLIN};
        }
        watches[count] = (struct pollfd){.fd = signals, .events = POLLIN};
        uint64_t now = milliseconds();
        if (now >= deadline)
            return complain(STATUS_FAILURE, "only %zu of %zu servers started within %u s", ready, cluster->node_count,
                            seconds);
        if (poll(watches, count + 1, (int)(deadline - now)) <= 0)
            continue;
        struct signalfd_siginfo received;
        if (watches[count].revents && read(signals, &received, sizeof received) == sizeof received) {
            *signal = (int)received.ssi_signo;
            return STATUS_FAILURE;
        }
        for (size_t i = 0; i < count && status == STATUS_SUCCESS; i++)
            if (watches[i].revents)
                status = read_output(cluster, &cluster->launchers[i]);
    }
    return status;
}

int cluster_await(struct cluster *cluster, unsigned seconds, int *signal)
{
    sigset_t stopping, previous;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGHUP);
    sigprocmask(SIG_BLOCK, &stopping, &previous);
    int signals = signalfd(-1, &stopping, SFD_CLOEXEC);
    int status = signals < 0 ? complain(STATUS_FAILURE, "cannot watch for signals: %m")
                             : await_with(cluster, seconds, signals, signal);
    if (signals >= 0)
        close(signals);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    return status;
}

static void end_launchers(struct cluster *cluster, int signal, unsigned patience)
{
    uint64_t deadline = milliseconds() + patience;
    struct launcher *end = cluster->launchers + cluster->launcher_count;
    for (const struct launcher *launcher = cluster->launchers; signal && launcher < end; launcher++)
        if (launcher->process)
            kill(launcher->process, signal);
    for (struct launcher *launcher = cluster->launchers; launcher < end; launcher++) {
        while (launcher->process) {
            if (waitpid(launcher->process, NULL, WNOHANG) != 0)
                launcher->process = 0;
            else if (milliseconds() < deadline)
                usleep(2000);
            else
                break;
        }
    }
}

void cluster_stop(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->launcher_count; i++)
        close(cluster->launchers[i].input);
    /* One that is still connecting, or waiting for its turn in Slurm, does not see its input end. */
    end_launchers(cluster, 0, count_ready(cluster) == cluster->node_count ? STOP_MILLISECONDS : KILL_MILLISECONDS / 2);
    end_launchers(cluster, SIGTERM, KILL_MILLISECONDS);
    end_launchers(cluster, SIGKILL, KILL_MILLISECONDS);
}
