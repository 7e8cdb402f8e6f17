/* The command lines of srun, and the addresses of the job's nodes. See cluster.h. */
#include "cli/cli.h"
#include "cli/cluster.h"
#include "util/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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
    "-uSLURM_TRES_PER_TASK", \
    /* These count for the whole job, not for a step. */ \
    "-uSLURM_GPUS", "-uSLURM_GPUS_PER_SOCKET"
// clang-format on

/* On all nodes, or else on `node` alone and with that many cards. */
static int start_step(struct cluster *cluster, struct node *node, unsigned long card_count)
{
    char self[PATH_MAX], nodes[32], tasks[32], cards[32];
    if (!realpath("/proc/self/exe", self))
        return complain(STATUS_FAILURE, "cannot find this program's own path: %m");
    (void)snprintf(nodes, sizeof nodes, "--nodes=%zu", node ? 1 : cluster->node_count);
    (void)snprintf(tasks, sizeof tasks, "--ntasks=%zu", node ? 1 : cluster->node_count);
    (void)snprintf(cards, sizeof cards, "--gpus=%lu", card_count);
    // clang-format off
    char *arguments[64] = {
        "env", WITHOUT_OPTIONS_FOR_TASKS,
        "srun", "--job-name=weft-serve", nodes, tasks, "--ntasks-per-node=1", "--mpi=none", "--export=ALL",
        "--input=all", "--output=all",
        /* The program may start steps of its own. */
        "--overlap",
        /* The other servers go on when one dies. */
        "--kill-on-bad-exit=0", "--wait=0", "--no-kill"};
    // clang-format on
    char *choice[] = {"--nodelist", node ? node->name : NULL, cards};
    char *server[] = {self, "serve", "--job", cluster->plain ? "--plain" : NULL}, **end = arguments;
    while (*end)
        end++;
    memcpy(mempcpy(end, choice, node ? sizeof choice : 0), server, sizeof server);
    int status = cluster_launch(cluster, arguments, NULL);
    if (status == STATUS_SUCCESS && node)
        cluster->launchers[cluster->launcher_count - 1].first_node = (size_t)(node - cluster->nodes);
    return status;
}

/* From text such as "gpu:a100:2(IDX:0,2),gpu:v100:1(IDX:3),nic:1(IDX:0)". */
static unsigned long count_cards(const char *resources)
{
    unsigned long count = 0;
    for (const char *item = resources; *item; item += strcspn(item, ","), item += *item == ',') {
        const char *colon = memrchr(item, ':', strcspn(item, "(,"));
        if (starts_with(item, "gpu:"))
            count += strtoul(colon + 1, NULL, 10);
    }
    return count;
}

/* Names the nodes of a host list, from `first` on. Returns the number of the next. */
static size_t name_nodes(struct cluster *cluster, size_t first, char *list)
{
    struct bytes answer = {0};
    cluster_ask((char *[]){"scontrol", "show", "hostnames", list, NULL}, &answer);
    for (char *rest = answer.data, *name; first < cluster->node_count && (name = strsep(&rest, "\n")) && *name;)
        (void)snprintf(cluster->nodes[first++].name, HOST_BYTES, "%s", name);
    bytes_free(&answer);
    return first;
}

/* From lines such as "Nodes=a[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:4(IDX:0-3)". False unless each node has some. */
static bool find_cards(struct cluster *cluster, char *job, unsigned long cards[NODE_LIMIT])
{
    struct bytes details = {0};
    cluster_ask((char *[]){"scontrol", "--details", "show", "job", job, NULL}, &details);
    size_t known = 0;
    for (char *rest = details.data, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " ");
        const char *resources = starts_with(line, "Nodes=") ? strstr(line, " GRES=") : NULL;
        unsigned long count = resources ? count_cards(resources + strlen(" GRES=")) : 0;
        for (size_t end = count ? name_nodes(cluster, known, strsep(&line, " ") + strlen("Nodes=")) : 0; known < end;)
            cards[known++] = count;
    }
    bytes_free(&details);
    return known == cluster->node_count;
}

/* A step inherits the job's request for cards. Unless that was made for each node, an overlapping step with one task on
 * each gets only some of them, or is refused. */
static bool must_name_cards(void)
{
    return getenv("SLURM_GPUS") || getenv("SLURM_GPUS_PER_TASK") || getenv("SLURM_GPUS_PER_SOCKET") ||
           getenv("SLURM_NTASKS_PER_GPU");
}

int cluster_start_with_slurm(struct cluster *cluster)
{
    char *job = getenv("SLURM_JOB_ID"), *count = getenv("SLURM_JOB_NUM_NODES");
    if (!job || !count)
        return complain(STATUS_USAGE, "this is not a Slurm allocation; use salloc or sbatch, or name hosts with --ssh");
    cluster->node_count = strtoul(count, NULL, 10);
    if (!cluster->node_count || cluster->node_count > NODE_LIMIT)
        return complain(STATUS_FAILURE, "the allocation has %s nodes, and the limit is %d", count, NODE_LIMIT);
    unsigned long cards[NODE_LIMIT] = {0};
    if (!must_name_cards() || !find_cards(cluster, job, cards))
        return start_step(cluster, NULL, 0);
    int status = STATUS_SUCCESS;
    for (size_t i = 0; i < cluster->node_count && status == STATUS_SUCCESS; i++)
        status = start_step(cluster, &cluster->nodes[i], cards[i]);
    return status;
}

/* A node's name need not be known to DNS. */
void cluster_find_slurm_hosts(struct cluster *cluster)
{
    char *list = getenv("SLURM_JOB_NODELIST");
    struct bytes answer = {0};
    /* sinfo refuses --all beside a partition. */
    cluster_ask((char *[]){"env", "-uSINFO_PARTITION", "sinfo", "--all", "--noheader", "--Node", "--format=%N %o",
                           list ? "--nodes" : NULL, list, NULL},
                &answer);
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        char name[sizeof node->name];
        memcpy(name, node->name, sizeof name);
        cluster_take_host(node, &answer, name, name);
    }
    bytes_free(&answer);
}
