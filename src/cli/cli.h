/* What a command of `weft` is. Each is a file that defines `const struct subcommand NAME_command`, and a row in
 * commands.h. Parsing, --help, the manual page and shell completion all come from that description. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STATUS_SUCCESS, STATUS_FAILURE, STATUS_USAGE };
enum { MAX_OPTIONS = 16, MAX_EXAMPLES = 6 };

struct command_option {
    const char *name;    /* without its dashes */
    const char *value;   /* what the help calls its value; NULL for a switch. Shells complete a FILE or a FOLDER */
    const char *summary; /* a phrase */
    const char *choices; /* optional: all that the value may be, separated by '|' */
    char letter;         /* optional: the short form */
    bool is_required;
};

struct example {
    const char *purpose, *line;
};

struct given_option {
    int option; /* its position in the command's `options` */
    const char *value;
};

/* A command line that agrees with its command's description. */
struct invocation {
    const struct subcommand *command;
    /* By position in `options`: the last value given, "" for a switch, NULL if absent. */
    const char *values[MAX_OPTIONS];
    /* All options in the order given, for those that may be repeated. */
    struct given_option *given;
    int given_count;
    char **operands; /* ends with NULL */
    int operand_count;
};

struct subcommand {
    const char *name;
    const char *summary;     /* a phrase */
    const char *description; /* sentences; a newline begins a new paragraph */
    const char *operands;    /* as the help shows them; NULL if it takes none */
    int least_operands, most_operands;
    const char *operands_in_words; /* completes "NAME takes ...", for a wrong number of them */
    const char *operand_choices;   /* optional: all that an operand may be, separated by '|'; else shells offer files */
    /* The operands are a program and its arguments: options end at the first. It needs none of the five above. */
    bool runs_program;
    struct command_option options[MAX_OPTIONS]; /* up to the first without a name */
    struct example examples[MAX_EXAMPLES];
    /* Returns the exit status. */
    int (*run)(const struct invocation *invocation);
};

/* Prints one line on standard error, and returns `status`. Control characters in it become spaces. */
__attribute__((format(printf, 2, 3))) int complain(int status, const char *format, ...);
/* Likewise with STATUS_USAGE, and points to the command's help. */
__attribute__((format(printf, 2, 3))) int complain_of_usage(const struct invocation *invocation, const char *format,
                                                            ...);

/* Both leave `*number` alone if the option is absent. False, having complained, if its value is no such number. */
bool option_integer(const struct invocation *invocation, int option, uint64_t least, uint64_t greatest,
                    uint64_t *number);
bool option_real(const struct invocation *invocation, int option, double least, double greatest, double *number);
