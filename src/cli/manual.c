/* `weft manual`: the manual page, in roff with the man macros. */
#include "cli/commands.h"
#include "util/settings.h"

#include <stdio.h>

/* Prints `text` as lines of plain text, with no newline after the last. */
static void print_escaped(const char *text)
{
    printf("\\&");
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                             : *text == '\n' ? "\n.PP\n\\&"
                                             : NULL;
        if (escape)
            printf("%s", escape);
        else
            putchar(*text);
    }
}

static void print_entry(const char *term, const char *summary, const char *choices)
{
    char text[PHRASE_BYTES];
    describe_with_choices(summary, choices, text);
    printf(".TP\n\\fB");
    print_escaped(term);
    puts("\\fR");
    print_escaped(text);
    putchar('\n');
}

static void print_command(const struct subcommand *command)
{
    char text[PHRASE_BYTES];
    describe_usage(command, text);
    printf(".SS \"weft %s", command->name);
    print_escaped(text);
    puts("\"");
    print_escaped(command->description);
    putchar('\n');
    for (int i = 0; i < count_options(command); i++) {
        describe_option(&command->options[i], text);
        print_entry(text, command->options[i].summary, command->options[i].choices);
    }
    for (int i = 0; i < count_examples(command); i++) {
        puts(".PP");
        print_escaped(command->examples[i].purpose);
        puts(":\n.RS\n.EX");
        print_escaped(command->examples[i].line);
        puts("\n.EE\n.RE");
    }
}

static int print_manual(const struct invocation *invocation)
{
    (void)invocation;
    puts(".TH WEFT 1 \"\" \"Weft " WEFT_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nweft \\- tools of the Weft OpenCL implementation\n"
         ".SH SYNOPSIS\n.B weft\n.I COMMAND\n.RI [ OPTION ...]\n.br\n.B weft \\-\\-help\n|\n.B \\-\\-version\n"
         ".SH DESCRIPTION\n" ABOUT_WEFT "\nEvery command takes\n.BR \\-\\-help .\n.SH COMMANDS");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_command(*command);
    puts(".SH ENVIRONMENT");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        print_entry(setting_descriptions[i].name, setting_descriptions[i].summary, setting_descriptions[i].choices);
    print_entry("NO_COLOR", "turns colours off, unless it is empty", NULL);
    puts(".SH EXIT STATUS\n0 for success, 1 for a failure and 2 for wrong usage, with the cause on standard error.\n"
         "A command that runs a program passes on that program's status, and gives 126 if it cannot be run and\n"
         "127 if it is not found.\n.SH SEE ALSO\n.BR clinfo (1)");
    return STATUS_SUCCESS;
}

const struct subcommand manual_command = {
    .name = "manual",
    .summary = "print the manual page",
    .description = "Prints the source of the manual page weft(1).",
    .examples = {{"Read it without installing it", "weft manual | man -l -"}},
    .run = print_manual,
};
