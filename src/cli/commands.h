/* The commands of `weft`, in the order of its help. */
#pragma once

#include "cli/cli.h"

// clang-format off
#define COMMANDS(X) \
    X(devices) \
    X(profile) \
    X(place) \
    X(check) \
    X(explain) \
    X(build) \
    X(keygen) X(serve) \
    X(status) \
    X(run) \
    X(doctor) \
    X(cache) \
    X(manual) \
    X(completion)
// clang-format on

#define X(name) extern const struct subcommand name##_command;
COMMANDS(X)
#undef X

/* Ends with NULL. */
extern const struct subcommand *const commands[];

#define ABOUT_WEFT "Weft is an OpenCL implementation. Programs reach it through the system's ICD loader."
#define PROGRAM_OPERANDS "-- PROGRAM [ARGUMENT...]"

static inline int count_options(const struct subcommand *command)
{
    int count = 0;
    while (count < MAX_OPTIONS && command->options[count].name)
        count++;
    return count;
}

static inline int count_examples(const struct subcommand *command)
{
    int count = 0;
    while (count < MAX_EXAMPLES && command->examples[count].line)
        count++;
    return count;
}

/* Parses the arguments after the command's name, and runs it or prints its help. Returns the exit status. */
int invoke(const struct subcommand *command, int count, char **arguments);

void print_general_help(void);
void print_command_help(const struct subcommand *command);

enum { PHRASE_BYTES = 512 };

/* What follows the command's name in its usage line, from a space on. */
void describe_usage(const struct subcommand *command, char text[PHRASE_BYTES]);
/* Such as "-o, --output FILE". */
void describe_option(const struct command_option *option, char text[PHRASE_BYTES]);
/* The summary, and then the choices if there are any. */
void describe_with_choices(const char *summary, const char *choices, char text[PHRASE_BYTES]);
