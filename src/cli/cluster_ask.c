/* Asking ssh and Slurm about the nodes. See cluster.h. */
#include "cli/child.h"
#include "cli/cli.h"
#include "cli/cluster.h"
#include "util/file.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { ANSWER_LIMIT = 16 << 20 };

void cluster_ask(char *const *arguments, struct bytes *answer)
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

void cluster_take_host(struct node *node, const struct bytes *answer, const char *word, const char *otherwise)
{
    size_t length = strlen(word);
    for (const char *line = answer->data; line && *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (strncmp(line, word, length) == 0 && line[length] == ' ')
            otherwise = line + length + 1;
    (void)snprintf(node->host, sizeof node->host, "%.*s", (int)strcspn(otherwise, " \n"), otherwise);
}
