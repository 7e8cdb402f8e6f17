/* The command lines of srun and ssh, and the addresses of the nodes that they reach. See cluster.h. */
#include "cli/child.h"
#include "cli/cli.h"
#include "cli/cluster.h"
#include "util/file.h"
#include "util/settings.h"
#include "util/words.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SSH_WORD_LIMIT = 64, ANSWER_LIMIT = 16 << 20 };

/* Leaves `answer` empty if the command fails. */
static void ask(char *const *arguments, struct bytes *answer)
{
    int output = file_in_memory((struct span){0}), errors = file_in_memory((struct span){0});
    struct child child = {.arguments = arguments, .input = errors, .output = output, .errors = errors};
    if (output > 0 && errors > 0 && child_run(&child) == STATUS_SUCCESS && child_succeeded(&child))
        file_read(output, ANSWER_LIMIT, answer);
    close(output);
    close(errors);
    /* The servers that have started stop with us. */
    if (child.was_interrupted)
        (void)raise(SIGINT);
}

/* Sets the node's host to what follows `word` and a space at the start of a line, else to `otherwise`. */
static void take_host(struct node *node, const struct bytes *answer, const char *word, const char *otherwise)
{
    size_t length = strlen(word);
    for (const char *line = answer->data; line && *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (strncmp(line, word, length) == 0 && line[length] == ' ')
            otherwise = line + length + 1;
    (void)snprintf(node->host, sizeof node->host, "%.*s", (int)strcspn(otherwise, " \n"), otherwise);
}

/* srun takes options from its environment, where salloc, sbatch and the user leave those meant for the job's tasks. */
// clang-format off
#define WITHOUT_OPTIONS_FOR_TASKS \
    /* The tasks would get a terminal, which echoes the key. */ \
    "-uSLURM_UNBUFFEREDIO", \
    /* A copy of this program would not find its library. */ \
    "-uSLURM_BCAST", \
    /* srun refuses these beside --overlap and --ntasks-per-node. */ \
    "-uSLURM_EXCLUSIVE", "-uSLURM_NTASKS_PER_GPU", \
    /* These would narrow a server to the cores, the cards or the memory of one task. */ \
    "-uSLURM_EXACT", "-uSLURM_CPU_BIND", "-uSLURM_CPUS_PER_TASK", "-uSRUN_CPUS_PER_TASK", "-uSLURM_CPUS_PER_GPU", \
    "-uSLURM_GPU_BIND", "-uSLURM_GPUS_PER_TASK", "-uSLURM_STEP_GRES", "-uSLURM_MEM_BIND", "-uSLURM_TRES_BIND", \
    "-uSLURM_TRES_PER_TASK"
// clang-format on

int cluster_start_with_slurm(struct cluster *cluster)
{
    const char *count = getenv("SLURM_JOB_NUM_NODES");
    if (!getenv("SLURM_JOB_ID") || !count)
        return complain(STATUS_USAGE, "this is not a Slurm allocation; use salloc or sbatch, or name hosts with --ssh");
    cluster->node_count = strtoul(count, NULL, 10);
    if (!cluster->node_count || cluster->node_count > NODE_LIMIT)
        return complain(STATUS_FAILURE, "the allocation has %s nodes, and the limit is %d", count, NODE_LIMIT);
    char self[PATH_MAX], nodes[32], tasks[32];
    if (!realpath("/proc/self/exe", self))
        return complain(STATUS_FAILURE, "cannot find this program's own path: %m");
    (void)snprintf(nodes, sizeof nodes, "--nodes=%zu", cluster->node_count);
    (void)snprintf(tasks, sizeof tasks, "--ntasks=%zu", cluster->node_count);
    // clang-format off
    char *arguments[] = {
        "env", WITHOUT_OPTIONS_FOR_TASKS,
        "srun", "--job-name=weft-serve", nodes, tasks, "--ntasks-per-node=1", "--mpi=none", "--export=ALL",
        "--input=all", "--output=all",
        /* The program may start steps of its own. */
        "--overlap",
        /* The other servers go on when one dies. */
        "--kill-on-bad-exit=0", "--wait=0", "--no-kill",
        self, "serve", "--job", cluster->plain ? "--plain" : NULL, NULL};
    // clang-format on
    return cluster_launch(cluster, arguments, NULL);
}

/* A node's name need not be known to DNS. */
void cluster_find_slurm_hosts(struct cluster *cluster)
{
    char *list = getenv("SLURM_JOB_NODELIST");
    struct bytes answer = {0};
    /* sinfo refuses --all beside a partition. */
    ask((char *[]){"env", "-uSINFO_PARTITION", "sinfo", "--all", "--noheader", "--Node", "--format=%N %o",
                   list ? "--nodes" : NULL, list, NULL},
        &answer);
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        char name[sizeof node->name];
        memcpy(name, node->name, sizeof name);
        take_host(node, &answer, name, name);
    }
    bytes_free(&answer);
}

/* For the login shell. The settings go along, as they do under Slurm, but for those that name a file. */
static void compose_remote_command(struct bytes *line, const char *weft, bool plain)
{
    bytes_printf(line, "exec env");
    for (int i = 0; i < SETTING_COUNT; i++) {
        const char *value = setting_text(i);
        if (value && i != SETTING_KEY_FILE && i != SETTING_CACHE_DIR) {
            bytes_printf(line, " %s=", setting_descriptions[i].name);
            bytes_append_word(line, string_span(value));
        }
    }
    char folder[PATH_MAX];
    if (!weft && realpath("/proc/self/exe", folder)) {
        *strrchr(folder, '/') = 0;
        bytes_printf(line, " PATH=");
        bytes_append_word(line, string_span(folder));
        bytes_printf(line, ":\"$PATH\"");
    }
    bytes_printf(line, " ");
    bytes_append_word(line, string_span(weft ? weft : "weft"));
    bytes_printf(line, " serve --job%s", plain ? " --plain" : "");
}

static int parse_hosts(struct cluster *cluster, const char *hosts)
{
    for (const char *host = hosts;; host++) {
        size_t length = strcspn(host, ",");
        if (!length || length >= HOST_BYTES || *host == '-')
            return complain(STATUS_USAGE, "--ssh takes hosts separated by commas, not \"%s\"", hosts);
        if (cluster->node_count == NODE_LIMIT)
            return complain(STATUS_USAGE, "--ssh takes %d hosts at most", NODE_LIMIT);
        memcpy(cluster->nodes[cluster->node_count++].name, host, length);
        if (!*(host += length))
            return STATUS_SUCCESS;
    }
}

/* `words` holds the ssh command in its first `count` places. */
static int start_host(struct cluster *cluster, struct node *node, char **words, size_t count, char *command)
{
    /* The name may be an alias of ssh's configuration. */
    struct bytes answer = {0};
    memcpy(words + count, (char *[]){"-G", node->name, NULL}, 3 * sizeof *words);
    ask(words, &answer);
    char name[sizeof node->name];
    memcpy(name, node->name, sizeof name);
    take_host(node, &answer, "hostname", strchr(name, '@') ? strrchr(name, '@') + 1 : name);
    bytes_free(&answer);
    /* Without a terminal, which would echo the key. */
    memcpy(words + count, (char *[]){"-T", node->name, command, NULL}, 4 * sizeof *words);
    return cluster_launch(cluster, words, node);
}

int cluster_start_with_ssh(struct cluster *cluster, const char *hosts, const char *ssh, const char *weft)
{
    struct bytes command = {0};
    compose_remote_command(&command, weft, cluster->plain);
    char *words[SSH_WORD_LIMIT + 4], *text = strdup(ssh), *rest = text, *word;
    size_t count = 0;
    while (text && count < SSH_WORD_LIMIT && (word = strtok_r(rest, " ", &rest)))
        words[count++] = word;
    int status = parse_hosts(cluster, hosts);
    if (status == STATUS_SUCCESS && (!text || command.failed))
        status = complain(STATUS_FAILURE, "out of memory");
    if (status == STATUS_SUCCESS && (!count || count == SSH_WORD_LIMIT))
        status = complain(STATUS_USAGE, "--ssh-command takes from 1 to %d words", SSH_WORD_LIMIT - 1);
    for (size_t i = 0; i < cluster->node_count && status == STATUS_SUCCESS; i++)
        status = start_host(cluster, &cluster->nodes[i], words, count, command.data);
    free(text);
    bytes_free(&command);
    return status;
}
