/* `weft run`. */
#include "cli/child.h"
#include "cli/cli.h"
#include "cli/cluster.h"
#include "net/key.h"
#include "util/file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SSH, SSH_COMMAND, REMOTE_WEFT, PLAIN, START_SECONDS };
enum { DEFAULT_START_SECONDS = 120 };

static int start_servers(const struct invocation *invocation, struct cluster *cluster, unsigned seconds, int *signal)
{
    const char *const *values = invocation->values;
    int status = values[SSH]
                     ? cluster_start_with_ssh(cluster, values[SSH], values[SSH_COMMAND] ? values[SSH_COMMAND] : "ssh",
                                              values[REMOTE_WEFT])
                     : cluster_start_with_slurm(cluster);
    if (status == STATUS_SUCCESS)
        status = cluster_await(cluster, seconds, signal);
    if (status == STATUS_SUCCESS && !values[SSH])
        cluster_find_slurm_hosts(cluster);
    return status;
}

/* The key's file is in memory and belongs to this process, so there is none to clean up. */
static int run_program(const struct cluster *cluster, struct child *child)
{
    int key_file = file_in_memory(cluster->key_line);
    if (key_file < 0 || fchmod(key_file, 0600) != 0)
        return complain(STATUS_FAILURE, "cannot keep the key: %m");
    char key_setting[64];
    (void)snprintf(key_setting, sizeof key_setting, "WEFT_KEY_FILE=/proc/%d/fd/%d", getpid(), key_file);
    struct bytes devices = {0};
    for (const struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++)
        bytes_printf(&devices, strchr(node->host, ':') ? "%sremote:[%s]:%hu" : "%sremote:%s:%hu",
                     node == cluster->nodes ? "WEFT_DEVICES=" : ",", node->host, node->port);
    const char *environment[] = {key_setting, devices.data, cluster->plain ? "WEFT_REMOTE_PLAIN=1" : NULL, NULL};
    child->environment = environment;
    int status = devices.failed ? complain(STATUS_FAILURE, "out of memory") : child_run(child);
    child->environment = NULL;
    bytes_free(&devices);
    close(key_file);
    return status;
}

static int run_on_cluster(const struct invocation *invocation)
{
    uint64_t seconds = DEFAULT_START_SECONDS;
    if (!option_integer(invocation, START_SECONDS, 1, 86400, &seconds))
        return STATUS_USAGE;
    if (!invocation->values[SSH] && (invocation->values[SSH_COMMAND] || invocation->values[REMOTE_WEFT]))
        return complain_of_usage(invocation, "--ssh-command and --remote-weft go with --ssh");
    struct key key;
    if (!random_bytes(key.secret, sizeof key.secret))
        return complain(STATUS_FAILURE, "cannot get random numbers: %m");
    struct bytes key_line = {0};
    bytes_append_key(&key_line, &key);
    if (key_line.failed)
        return complain(STATUS_FAILURE, "out of memory");

    static struct cluster cluster;
    cluster.key_line = bytes_span(&key_line);
    cluster.plain = invocation->values[PLAIN];
    struct child child = {.arguments = invocation->operands};
    int signal = 0, status = start_servers(invocation, &cluster, (unsigned)seconds, &signal);
    if (status == STATUS_SUCCESS)
        status = run_program(&cluster, &child);
    cluster_stop(&cluster);
    bytes_free(&key_line);
    if (signal)
        child.wait_status = W_EXITCODE(0, signal);
    return status == STATUS_SUCCESS || signal ? child_pass_on_status(&child) : status;
}

const struct subcommand run_command = {
    .name = "run",
    .summary = "run a program with the devices of many machines",
    .description =
        "Starts a server on each node of the Slurm allocation, or on each host of --ssh, under a key made for this "
        "job. Runs the program here with all their devices, in the order of the nodes, stops the servers, and exits "
        "with the program's status.\n"
        "This command's WEFT_DEVICES says what each node serves. The servers listen on a free port of every address "
        "of their node.",
    .runs_program = true,
    .options =
        {
            [SSH] = {"ssh", "HOST,...", "start the servers with ssh; a host may be USER@HOST or one of ssh's aliases"},
            [SSH_COMMAND] = {"ssh-command", "WORDS", "what to run in place of ssh, such as 'ssh -p 2222'"},
            [REMOTE_WEFT] = {"remote-weft", "PATH",
                             "this command on the hosts. Default: at the same place as here, else on their PATH"},
            [PLAIN] = {"plain", NULL, "drop encryption after the handshake, on a trusted network"},
            [START_SECONDS] = {"start-seconds", "N", "how long the servers may take to start. Default: 120"},
        },
    .examples = {{"Use four nodes of a cluster", "salloc -N 4 weft run -- ./simulate"},
                 {"Use the GPUs of two machines", "WEFT_DEVICES=cuda weft run --ssh left,right -- python train.py"}},
    .run = run_on_cluster,
};
