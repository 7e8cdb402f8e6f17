/* What the fuzzers of `weft`'s commands share. Each stands in for `child_run`, and none may start a process. */
#pragma once

#include "cli/child.h"
#include "cli/commands.h"
#include "input.h"

#include <getopt.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
pid_t __wrap_fork(void)
{
    abort();
}

int __wrap_posix_spawnp(void)
{
    abort();
}

void __wrap_print_command_help(const struct subcommand *command)
{
    (void)command;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* `words` begins with the command's name, and ends with NULL. */
static inline int run_words(const struct subcommand *command, char **words)
{
    int count = 0;
    while (words[count + 1])
        count++;
    optind = 0;
    return invoke(command, count, words + 1);
}

/* The value of a variable that the child would get. */
static inline const char *setting_of(const struct child *child, const char *name)
{
    const char *const *entry = child->environment;
    while (strncmp(*entry, name, strlen(name)) != 0)
        entry++;
    return strchr(*entry, '=') + 1;
}
