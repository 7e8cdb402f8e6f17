/* Fuzzes what `weft run` reads: its command line with the list of hosts, Slurm's variables, and what ssh, srun and
 * sinfo print. The input is the count of nodes, the answer to each question, the output of each launcher, and the words
 * of the command line, separated by NULs. Nothing is started and nothing connects. */
#include "cli/cluster.h"
#include "cli/job.h"
#include "command.h"

enum { MOST_WORDS = 16, MOST_LAUNCHERS = 64 };

static const char *answer, *output;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __wrap_child_run(struct child *child)
{
    if (child->output)
        require(file_write(child->output, string_span(answer)));
    return STATUS_SUCCESS;
}

int __wrap_cluster_launch(struct cluster *cluster, char *const *arguments, struct node *node)
{
    require(arguments[0] && (!node || node->name[0] != '-'));
    if (cluster->launcher_count == MOST_LAUNCHERS)
        return STATUS_FAILURE;
    cluster->launchers[cluster->launcher_count++] =
        (struct launcher){.output = file_in_memory(string_span(output)), .node = node};
    return STATUS_SUCCESS;
}

/* A process has one cluster, so this makes it new. */
void __wrap_cluster_stop(struct cluster *cluster)
{
    while (cluster->launcher_count)
        close(cluster->launchers[--cluster->launcher_count].output);
    memset(cluster->nodes, 0, min_u64(cluster->node_count, NODE_LIMIT) * sizeof *cluster->nodes);
    cluster->node_count = 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void set_up(void)
{
    setenv("SLURM_JOB_ID", "1", 1);
    save_seed(NO_CHOICE, LITERAL("2\0a ::1\nb 127.0.0.1\n\0hello\n" JOB_MARK "7 1 b\n" JOB_MARK "8 0 a\n\0"
                                 "--plain\0--start-seconds=5\0program"));
    save_seed(NO_CHOICE, LITERAL("\0user me\nhostname localhost\n\0" JOB_MARK "7\n\0"
                                 "--ssh\0a,me@b\0--ssh-command\0ssh -p 1\0--remote-weft=it's\0--\0program"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    struct bytes count = {0};
    bytes_printf(&count, "SLURM_JOB_NUM_NODES=%s", next_text());
    putenv(count.data);
    answer = next_text();
    output = next_text();
    char *words[MOST_WORDS + 1] = {"run"};
    for (int i = 1; i < MOST_WORDS && has_input(); i++)
        words[i] = next_text();
    run_words(&run_command, words);
    unsetenv("SLURM_JOB_NUM_NODES");
    bytes_free(&count);
    return 0;
}
