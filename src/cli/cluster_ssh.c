/* The command lines of ssh, and the addresses of the hosts that it reaches. See cluster.h. */
#include "cli/cli.h"
#include "cli/cluster.h"
#include "util/settings.h"
#include "util/words.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { SSH_WORD_LIMIT = 64 };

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
    cluster_ask(words, &answer);
    char name[sizeof node->name];
    memcpy(name, node->name, sizeof name);
    cluster_take_host(node, &answer, "hostname", strchr(name, '@') ? strrchr(name, '@') + 1 : name);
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
