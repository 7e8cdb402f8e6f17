/* The servers of one `weft run`, and the srun or ssh processes that keep them alive. */
#pragma once

#include "net/address.h"
#include "util/bytes.h"

#include <sys/types.h>

enum { NODE_LIMIT = 1024 };

struct node {
    char name[HOST_BYTES]; /* as Slurm or ssh knows it */
    char host[HOST_BYTES]; /* as the network does */
    uint16_t port;         /* 0 until its server is ready */
};

struct launcher {
    pid_t process; /* 0 once it has ended */
    int input, output;
    struct node *node; /* NULL for srun, whose servers say where they are */
    size_t first_node; /* of those of an srun */
    char line[512];
    size_t line_size;
};

struct cluster {
    struct span key_line;
    bool plain;
    struct node nodes[NODE_LIMIT];
    struct launcher launchers[NODE_LIMIT];
    size_t node_count, launcher_count;
};

/* Functions that return an int return an exit status, having complained. */

/* Each starts the launchers, and fills in the nodes as far as they are known. */
int cluster_start_with_slurm(struct cluster *cluster);
/* `ssh` is a command, split at spaces. `weft` is that program on the hosts, or NULL. */
int cluster_start_with_ssh(struct cluster *cluster, const char *hosts, const char *ssh, const char *weft);
/* For Slurm's nodes, once they are ready. */
void cluster_find_slurm_hosts(struct cluster *cluster);

/* Runs a command for its output. Leaves `answer` empty if it fails. */
void cluster_ask(char *const *arguments, struct bytes *answer);
/* Sets the node's host to what follows `word` and a space at the start of a line, else to `otherwise`. */
void cluster_take_host(struct node *node, const struct bytes *answer, const char *word, const char *otherwise);

/* Starts a launcher, and gives it the key. The terminal's keys do not end it. */
int cluster_launch(struct cluster *cluster, char *const *arguments, struct node *node);
/* Waits until every server is ready. If a signal asks this process to stop first, that is left in `*signal`. */
int cluster_await(struct cluster *cluster, unsigned seconds, int *signal);
/* Ends the servers and the launchers, and waits for that. */
void cluster_stop(struct cluster *cluster);
