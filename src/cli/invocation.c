/* Checks a command line against its command's description. */
#include "cli/commands.h"
#include "util/settings.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What getopt returns for an operand, and for the long form of the first option. */
enum { OPERAND = 1, FIRST_OPTION = 256 };

struct grammar {
    struct option names[MAX_OPTIONS + 2];
    char letters[2 * MAX_OPTIONS + 4];
};

int complain_of_usage(const struct invocation *invocation, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return complain(STATUS_USAGE, "%s; try weft %s --help", cause, invocation->command->name);
}

bool option_integer(const struct invocation *invocation, int option, uint64_t least, uint64_t greatest,
                    uint64_t *number)
{
    const char *text = invocation->values[option];
    if (!text)
        return true;
    errno = 0;
    *number = strtoull(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && !errno && *number >= least && *number <= greatest)
        return true;
    complain_of_usage(invocation, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"",
                      invocation->command->options[option].name, least, greatest, text);
    return false;
}

bool option_real(const struct invocation *invocation, int option, double least, double greatest, double *number)
{
    const char *text = invocation->values[option];
    if (!text)
        return true;
    char *end = NULL;
    *number = strtod(text, &end);
    if (*text && !*end && *number >= least && *number <= greatest)
        return true;
    complain_of_usage(invocation, "--%s takes a number from %g to %g, not \"%s\"",
                      invocation->command->options[option].name, least, greatest, text);
    return false;
}

static bool is_allowed(const char *choices, const char *text)
{
    uint64_t position;
    return !choices || parse_choice(choices, text, &position);
}

static void make_grammar(const struct subcommand *command, struct grammar *grammar)
{
    *grammar = (struct grammar){.names = {{"help", no_argument, NULL, 'h'}}};
    char *letter = stpcpy(grammar->letters, command->runs_program ? "+:h" : "-:h");
    for (int i = 0; i < count_options(command); i++) {
        const struct command_option *option = &command->options[i];
        grammar->names[i + 1] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL, FIRST_OPTION + i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
}

static int take_option(struct invocation *invocation, int code)
{
    const struct command_option *options = invocation->command->options;
    int index = 0;
    while (code != FIRST_OPTION + index && code != options[index].letter)
        index++;
    const char *value = options[index].value ? optarg : "";
    if (!is_allowed(options[index].choices, value))
        return complain_of_usage(invocation, "--%s takes %s, not \"%s\"", options[index].name, options[index].choices,
                                 value);
    invocation->values[index] = value;
    invocation->given[invocation->given_count++] = (struct given_option){index, value};
    return STATUS_SUCCESS;
}

static int refuse_option(const struct invocation *invocation, int code, const char *word)
{
    if (code == ':')
        return complain_of_usage(invocation, "no value for \"%s\"", word);
    if (optopt >= FIRST_OPTION)
        return complain_of_usage(invocation, "--%s takes no value",
                                 invocation->command->options[optopt - FIRST_OPTION].name);
    return optopt ? complain_of_usage(invocation, "unknown option \"-%c\"", optopt)
                  : complain_of_usage(invocation, "unknown option \"%s\"", word);
}

static int check_complete(const struct invocation *invocation)
{
    const struct subcommand *command = invocation->command;
    int count = invocation->operand_count;
    for (int i = 0; i < count_options(command); i++)
        if (command->options[i].is_required && !invocation->values[i])
            return complain_of_usage(invocation, "%s needs --%s", command->name, command->options[i].name);
    if (command->runs_program)
        return count ? STATUS_SUCCESS : complain_of_usage(invocation, "%s takes a program to run", command->name);
    if (count < command->least_operands || count > command->most_operands)
        return complain_of_usage(invocation, "%s takes %s", command->name,
                                 command->operands_in_words ? command->operands_in_words
                                 : command->operands        ? command->operands
                                                            : "no arguments");
    for (int i = 0; i < count; i++)
        if (!is_allowed(command->operand_choices, invocation->operands[i]))
            return complain_of_usage(invocation, "%s takes %s, not \"%s\"", command->name, command->operand_choices,
                                     invocation->operands[i]);
    return STATUS_SUCCESS;
}

static int parse_and_run(struct invocation *invocation, int count, char **arguments)
{
    struct grammar grammar;
    make_grammar(invocation->command, &grammar);
    for (int code; (code = getopt_long(count, arguments, grammar.letters, grammar.names, NULL)) != -1;) {
        if (code == 'h') {
            print_command_help(invocation->command);
            return STATUS_SUCCESS;
        }
        if (code == ':' || code == '?')
            return refuse_option(invocation, code, arguments[optind - 1]);
        if (code == OPERAND)
            invocation->operands[invocation->operand_count++] = optarg;
        else if (take_option(invocation, code) != STATUS_SUCCESS)
            return STATUS_USAGE;
    }
    while (optind < count)
        invocation->operands[invocation->operand_count++] = arguments[optind++];
    int status = check_complete(invocation);
    return status == STATUS_SUCCESS ? invocation->command->run(invocation) : status;
}

int invoke(const struct subcommand *command, int count, char **arguments)
{
    /* Short switches can share a word, so there are at most as many options as characters. */
    size_t characters = 1;
    for (int i = 0; i < count; i++)
        characters += strlen(arguments[i]);
    struct invocation invocation = {.command = command,
                                    .given = calloc(characters, sizeof *invocation.given),
                                    .operands = calloc((size_t)count + 1, sizeof *invocation.operands)};
    /* getopt expects the command's name first. */
    int status = invocation.given && invocation.operands ? parse_and_run(&invocation, count + 1, arguments - 1)
                                                         : complain(STATUS_FAILURE, "out of memory");
    free(invocation.given);
    free(invocation.operands);
    return status;
}
