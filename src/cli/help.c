/* The text of --help. */
#include "cli/commands.h"
#include "util/bytes.h"
#include "util/settings.h"

#include <stdio.h>

enum { PAGE_COLUMNS = 100, TERM_COLUMNS = 28 };

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void describe_usage(const struct subcommand *command, char text[PHRASE_BYTES])
{
    struct bytes required = {0};
    bool has_others = false;
    for (int i = 0; i < count_options(command); i++) {
        const struct command_option *option = &command->options[i];
        if (!option->is_required)
            has_others = true;
        else if (option->letter)
            bytes_printf(&required, " -%c %s", option->letter, or_empty(option->value));
        else
            bytes_printf(&required, " --%s %s", option->name, or_empty(option->value));
    }
    const char *operands = command->runs_program ? PROGRAM_OPERANDS : command->operands;
    (void)snprintf(text, PHRASE_BYTES, "%s%s%s%s", has_others ? " [OPTION...]" : "", or_empty(required.data),
                   operands ? " " : "", or_empty(operands));
    bytes_free(&required);
}

void describe_option(const struct command_option *option, char text[PHRASE_BYTES])
{
    int used = option->letter ? snprintf(text, PHRASE_BYTES, "-%c, ", option->letter) : 0;
    (void)snprintf(text + used, PHRASE_BYTES - (size_t)used, "--%s%s%s", option->name, option->value ? " " : "",
                   or_empty(option->value));
}

void describe_with_choices(const char *summary, const char *choices, char text[PHRASE_BYTES])
{
    (void)snprintf(text, PHRASE_BYTES, "%s%s%s", summary, choices ? ": " : "", or_empty(choices));
}

/* The cursor is at column `indent`. */
static void print_wrapped(const char *text, int indent)
{
    for (int column = indent; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > PAGE_COLUMNS)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = printf("\n\n%*s", indent, "") - 2;
        text += *text != '\0';
    }
    putchar('\n');
}

static void print_entry(const char *term, const char *summary, const char *choices)
{
    char text[PHRASE_BYTES];
    describe_with_choices(summary, choices, text);
    int width = printf("  %s", term);
    if (width < TERM_COLUMNS - 1)
        printf("%*s", TERM_COLUMNS - width, "");
    else
        printf("\n%*s", TERM_COLUMNS, "");
    print_wrapped(text, TERM_COLUMNS);
}

void print_general_help(void)
{
    puts("Usage: weft COMMAND [OPTION...]\n\n" ABOUT_WEFT "\n\nCommands:");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_entry((*command)->name, (*command)->summary, NULL);
    print_entry("--version", "print the version", NULL);
    print_entry("--help", "print this text", NULL);
    puts("\nEnvironment:");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        print_entry(setting_descriptions[i].name, setting_descriptions[i].summary, setting_descriptions[i].choices);
    puts("\nExamples:\n  weft devices\n  weft explain --help       the options of one command, with examples");
}

void print_command_help(const struct subcommand *command)
{
    char text[PHRASE_BYTES];
    describe_usage(command, text);
    printf("Usage: weft %s%s\n\n", command->name, text);
    print_wrapped(command->description, 0);
    puts("\nOptions:");
    for (int i = 0; i < count_options(command); i++) {
        describe_option(&command->options[i], text);
        print_entry(text, command->options[i].summary, command->options[i].choices);
    }
    print_entry("-h, --help", "print this text", NULL);
    puts("\nExamples:");
    for (int i = 0; i < count_examples(command); i++)
        printf("%s  # %s\n  %s\n", i ? "\n" : "", command->examples[i].purpose, command->examples[i].line);
}
