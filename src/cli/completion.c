/* `weft completion`: scripts that teach shells the commands and their options. */
#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

static bool names_file(const struct command_option *option)
{
    return strstr(option->value, "FILE") || strstr(option->value, "FOLDER");
}

static bool takes_files(const struct subcommand *command)
{
    return command->operands && !command->operand_choices;
}

static void print_words(const char *choices)
{
    for (; *choices; choices++)
        putchar(*choices == '|' ? ' ' : *choices);
}

/* For the inside of single quotes, which in all three shells can be left for one escaped quote. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++)
        if (*text == '\'')
            printf("'\\''");
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_bash_command(const struct subcommand *command)
{
    printf("    %s)\n        options='--help", command->name);
    for (int i = 0; i < count_options(command); i++)
        printf(" --%s", command->options[i].name);
    printf("' kind=%s words='", command->runs_program ? "program" : takes_files(command) ? "file" : "word");
    print_words(command->operand_choices ? command->operand_choices : "");
    puts("'\n        case $previous in");
    for (int i = 0; i < count_options(command); i++) {
        const struct command_option *option = &command->options[i];
        if (!option->value)
            continue;
        printf("        --%s", option->name);
        if (option->letter)
            printf(" | -%c", option->letter);
        printf(") kind=%s words='", names_file(option) ? "file" : "word");
        print_words(option->choices ? option->choices : "");
        puts("' ;;");
    }
    puts("        esac\n        ;;");
}

static void print_bash(void)
{
    printf("# shellcheck shell=bash\n_weft() {\n"
           "    local word=$2 previous=$3 options='--help --version' kind=word words='' i\n"
           "    ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]] && words='");
    for (const struct subcommand *const *command = commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("help'\n    ((COMP_CWORD > 1)) && case ${COMP_WORDS[1]} in");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_bash_command(*command);
    puts("    esac\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "        options=''\n"
         "        ((i + 1 == COMP_CWORD)) || kind='file'\n"
         "        break\n"
         "    done\n"
         "    [[ $word == -* ]] && kind=word words=$options\n"
         "    [[ $kind == word ]] || compopt -o default 2>/dev/null\n"
         "    case $kind in\n"
         "    word) mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\") ;;\n"
         "    program) [[ $word == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- \"$word\") ;;\n"
         "    esac\n"
         "}\ncomplete -F _weft weft");
}

static void print_zsh_option(const struct command_option *option)
{
    if (option->letter)
        printf(" \\\n            '*'{-%c%s,--%s%s}'[", option->letter, option->value ? "+" : "", option->name,
               option->value ? "=" : "");
    else
        printf(" \\\n            '*--%s%s[", option->name, option->value ? "=" : "");
    print_quoted(option->summary, "[]\\");
    putchar(']');
    if (option->value) {
        putchar(':');
        print_quoted(option->value, ":");
        printf(":%s", option->choices ? "(" : names_file(option) ? "_files" : " ");
        print_words(option->choices ? option->choices : "");
        printf("%s", option->choices ? ")" : "");
    }
    putchar('\'');
}

static void print_zsh_command(const struct subcommand *command)
{
    printf("    %s)\n        _arguments -S '--help[print the help]'", command->name);
    for (int i = 0; i < count_options(command); i++)
        print_zsh_option(&command->options[i]);
    if (command->runs_program)
        printf(" '(-)1:program:_command_names -e' '*:argument:_files'");
    else if (takes_files(command))
        printf(" '*:file:_files'");
    else if (command->operand_choices) {
        printf(" '1:argument:(");
        print_words(command->operand_choices);
        printf(")'");
    }
    puts("\n        ;;");
}

static void print_zsh(void)
{
    puts("#compdef weft\n_weft() {\n    local -a known=(");
    for (const struct subcommand *const *command = commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->summary, "");
        puts("'");
    }
    puts("    )\n    if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "        _describe command known\n        return\n    fi\n"
         "    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_zsh_command(*command);
    puts("    esac\n}\nif [[ $funcstack[1] == _weft ]]; then _weft \"$@\"; else compdef _weft weft; fi");
}

static void print_fish_command(const struct subcommand *command)
{
    char start[PHRASE_BYTES];
    (void)snprintf(start, sizeof start, "complete -c weft -n '__fish_seen_subcommand_from %s'", command->name);
    printf("complete -c weft -n __fish_use_subcommand -a %s -d '", command->name);
    print_quoted(command->summary, "\\");
    puts("'");
    if (command->runs_program || takes_files(command))
        printf("%s -F%s\n", start, command->runs_program ? " -a '(__fish_complete_command)'" : "");
    if (command->operand_choices) {
        printf("%s -a '", start);
        print_words(command->operand_choices);
        puts("'");
    }
    for (int i = 0; i < count_options(command); i++) {
        const struct command_option *option = &command->options[i];
        printf("%s -l %s%s", start, option->name, !option->value ? "" : names_file(option) ? " -r -F" : " -x");
        if (option->letter)
            printf(" -s %c", option->letter);
        if (option->choices) {
            printf(" -a '");
            print_words(option->choices);
            putchar('\'');
        }
        printf(" -d '");
        print_quoted(option->summary, "\\");
        puts("'");
    }
}

static void print_fish(void)
{
    puts("complete -c weft -f\ncomplete -c weft -s h -l help -d 'print the help'\n"
         "complete -c weft -n __fish_use_subcommand -l version -d 'print the version'");
    for (const struct subcommand *const *command = commands; *command; command++)
        print_fish_command(*command);
}

static int print_completion(const struct invocation *invocation)
{
    const char *shell = invocation->operands[0];
    (strcmp(shell, "bash") == 0 ? print_bash : strcmp(shell, "zsh") == 0 ? print_zsh : print_fish)();
    return STATUS_SUCCESS;
}

const struct subcommand completion_command = {
    .name = "completion",
    .summary = "print a script that completes these commands in a shell",
    .description = "Prints a script with which the shell completes weft's commands, options and files.",
    .operands = "bash|zsh|fish",
    .operand_choices = "bash|zsh|fish",
    .least_operands = 1,
    .most_operands = 1,
    .examples = {{"For this bash only", "source <(weft completion bash)"},
                 {"For every fish", "weft completion fish > ~/.config/fish/completions/weft.fish"}},
    .run = print_completion,
};
