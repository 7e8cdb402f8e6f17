/* The `weft` command. It is an ordinary OpenCL program on the library that it was installed with. */
#include "cli/cli.h"
#include "util/arithmetic.h"
#include "util/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int print_help(int count, char **arguments);

static int print_version(int count, char **arguments)
{
    (void)count, (void)arguments;
    puts("weft " WEFT_VERSION);
    return STATUS_SUCCESS;
}

static const struct {
    const char *name;
    const char *operands; /* NULL if it takes none */
    const char *summary;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"devices", NULL, "list the devices that OpenCL programs will see", list_devices},
    {"explain", "FILE.cl", "say how each kernel is vectorised, and which lines hold it back", explain},
    {"--version", NULL, "print the version", print_version},
    {"--help", NULL, "print this text", print_help},
};

static int print_help(int count, char **arguments)
{
    (void)count, (void)arguments;
    puts("Usage: weft COMMAND\n\n"
         "Weft is an OpenCL implementation. Programs reach it through the system's ICD loader.\n\n"
         "Commands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        int width = printf("  %s %s", commands[i].name, commands[i].operands ? commands[i].operands : "");
        printf("%*s%s\n", width < 28 ? 28 - width : 1, "", commands[i].summary);
    }
    puts("\nOptions of explain:\n"
         "  --kernel NAME             only this kernel\n"
         "  --local-size X[,Y[,Z]]    the work-group size that it is launched with\n"
         "  --options TEXT            build options, such as '-DTILE=16 -cl-std=CL3.0'\n"
         "\nEnvironment:");
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting_description *setting = &setting_descriptions[i];
        printf("  %-26s%s%s%s\n", setting->name, setting->summary, setting->choices ? ": " : "",
               setting->choices ? setting->choices : "");
    }
    return STATUS_SUCCESS;
}

static int run(const char *name, int count, char **arguments)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) != 0)
            continue;
        if (count == 1 && strcmp(arguments[0], "--help") == 0)
            return print_help(0, NULL);
        if (count && !commands[i].operands)
            return complain(STATUS_USAGE, "%s takes no arguments; try weft --help", name);
        return commands[i].run(count, arguments);
    }
    return complain(STATUS_USAGE, "unknown command \"%s\"; try weft --help", name);
}

int complain(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("weft: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return complain(STATUS_USAGE, "no command given; try weft --help");
    bool wants_help = strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0;
    int status = run(wants_help ? "--help" : argv[1], argc - 2, argv + 2);
    return fflush(stdout) == 0 ? status : complain(STATUS_FAILURE, "cannot write the output: %m");
}
