/* The `weft` command. It is an ordinary OpenCL program on the library that it was installed with. */
#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

const struct subcommand *const commands[] = {
#define X(name) &name##_command,
    COMMANDS(X)
#undef X
        NULL};

static const struct subcommand *find_command(const char *name)
{
    for (const struct subcommand *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    complain(STATUS_USAGE, "unknown command \"%s\"; try weft --help", name);
    return NULL;
}

static int help(int count, char **names)
{
    if (count > 1)
        return complain(STATUS_USAGE, "help takes one command at most; try weft --help");
    if (!count || strcmp(names[0], "--help") == 0) {
        print_general_help();
        return STATUS_SUCCESS;
    }
    const struct subcommand *command = find_command(names[0]);
    if (command)
        print_command_help(command);
    return command ? STATUS_SUCCESS : STATUS_USAGE;
}

static int run(const char *name, int count, char **arguments)
{
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return help(count, arguments);
    if (strcmp(name, "--version") == 0) {
        if (count)
            return complain(STATUS_USAGE, "--version takes no arguments; try weft --help");
        puts("weft " WEFT_VERSION);
        return STATUS_SUCCESS;
    }
    const struct subcommand *command = find_command(name);
    return command ? invoke(command, count, arguments) : STATUS_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return complain(STATUS_USAGE, "no command given; try weft --help");
    int status = run(argv[1], argc - 2, argv + 2);
    return fflush(stdout) == 0 && !ferror(stdout) ? status : complain(STATUS_FAILURE, "cannot write the output: %m");
}
