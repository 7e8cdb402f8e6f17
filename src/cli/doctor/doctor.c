/* `weft doctor`: the order of the checks, their report, and the checks of the settings and the cache. */
#include "cli/doctor/doctor.h"

#include "cli/cli.h"
#include "cli/terminal.h"
#include "formats/cache_folder.h"
#include "util/file.h"
#include "util/settings.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { VERDICT_COLUMNS = 9, SUBJECT_COLUMNS = 10, TEXT_BYTES = 16384, TRIAL_BYTES = 64 << 10 };

static int problem_count;
static const char *first_trouble;

static void print_text(const char *format, va_list arguments)
{
    char text[TEXT_BYTES];
    (void)vsnprintf(text, sizeof text, format, arguments);
    print_safely(stdout, text);
    putchar('\n');
    (void)fflush(stdout);
}

void report(enum verdict verdict, const char *subject, const char *format, ...)
{
    static const struct {
        const char *word;
        enum style style;
    } verdicts[] = {[VERDICT_OK] = {"ok", STYLE_GOOD},
                    [VERDICT_NOTE] = {"note", STYLE_FAINT},
                    [VERDICT_WARNING] = {"warning", STYLE_WARNING},
                    [VERDICT_PROBLEM] = {"problem", STYLE_BAD}};
    int error = errno;
    if (verdict == VERDICT_PROBLEM && !problem_count++)
        first_trouble = subject;
    clear_progress();
    printf("%s%-*s%s%-*s", style_on(stdout, verdicts[verdict].style), VERDICT_COLUMNS, verdicts[verdict].word,
           style_on(stdout, STYLE_PLAIN), SUBJECT_COLUMNS, subject);
    errno = error;
    va_list arguments;
    va_start(arguments, format);
    print_text(format, arguments);
    va_end(arguments);
}

void advise(const char *format, ...)
{
    printf("%*s", VERDICT_COLUMNS + SUBJECT_COLUMNS, "-> ");
    va_list arguments;
    va_start(arguments, format);
    print_text(format, arguments);
    va_end(arguments);
}

static void read_setting(void *setting)
{
    setting_text(*(enum setting *)setting);
}

/* A bad one is removed, as the library would ignore it, so that later checks do not complain of it again. */
static void check_settings(void)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *name = setting_descriptions[setting].name, *value = getenv(name);
        struct probe_result result;
        char line[LINE_BYTES];
        if (!value || !*value)
            continue;
        probe(read_setting, &setting, sizeof setting, &result);
        if (!find_line(result.log, name, line)) {
            report(VERDICT_OK, "setting", "%s=%s", name, value);
            continue;
        }
        report(VERDICT_PROBLEM, "setting", "%s", line);
        advise("Correct %s, or unset it.", name);
        unsetenv(name);
    }
}

static bool is_known(const char *name)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (strcmp(name, setting_descriptions[setting].name) == 0)
            return true;
    /* The compiler's aids for debugging, and the variable of the systemd unit. */
    return parse_choice("WEFT_PRINT_IR|WEFT_VERIFY|WEFT_SERVE_OPTIONS", name, &(uint64_t){0});
}

static void check_spelling(void)
{
    for (char **entry = environ; *entry; entry++) {
        char name[LINE_BYTES];
        const char *equals = strchr(*entry, '=');
        if (!starts_with(*entry, "WEFT_") || !equals || !equals[1])
            continue;
        (void)snprintf(name, sizeof name, "%.*s", (int)(equals - *entry), *entry);
        if (!is_known(name)) {
            report(VERDICT_WARNING, "setting", "%s is not a setting of Weft, and is ignored", name);
            advise("Check its spelling: weft --help lists the settings.");
        }
    }
}

static bool can_write(int folder)
{
    static const char zeros[TRIAL_BYTES];
    char name[CACHE_NAME_BYTES + 16], entry[CACHE_NAME_BYTES];
    /* Named as an unfinished entry, it is cleared away even if this process is killed. */
    cache_name_file((struct hash){0}, entry);
    (void)snprintf(name, sizeof name, "%s.%d", entry, (int)getpid());
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    unlinkat(folder, name, 0);
    bool is_written = file_write(file, (struct span){zeros, sizeof zeros});
    return close(file) == 0 && is_written;
}

static void check_cache_folder(char *path)
{
    cache_make_folder(path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && !cache_trusts(folder, &(struct stat){0})) {
        report(VERDICT_PROBLEM, "cache", "%s is not used, since another user can write it", path);
        advise("Run chmod go-w %s if it is yours, or set WEFT_CACHE_DIR to a folder that is.", shell_word(path));
    } else if (folder < 0 || !can_write(folder)) {
        report(VERDICT_PROBLEM, "cache", "%s cannot be %s (%m), so programs are compiled again at every run", path,
               folder < 0 ? "made or opened" : "written");
        advise("Set WEFT_CACHE_DIR to a folder that you can write, on a disk with room.");
    } else {
        report(VERDICT_OK, "cache", "%s", path);
    }
    if (folder >= 0)
        close(folder);
}

static void check_cache(void)
{
    char path[PATH_MAX];
    if (!cache_size_limit()) {
        report(VERDICT_NOTE, "cache", "turned off by WEFT_CACHE_MIB=0");
    } else if (cache_folder_path(path)) {
        check_cache_folder(path);
    } else {
        report(VERDICT_PROBLEM, "cache",
               "there is none, since HOME is not set; programs are compiled again at every run");
        advise("Set HOME or WEFT_CACHE_DIR.");
    }
}

static int run_doctor(const struct invocation *invocation)
{
    (void)invocation;
    report(VERDICT_OK, "library", "Weft " WEFT_VERSION " in %s", library_path());
    check_settings();
    check_spelling();
    show_progress("asking the loader");
    check_loaders();
    check_cache();
    show_progress("trying the compiler");
    bool has_compiler = check_compiler();
    if (has_compiler)
        check_spirv();
    check_devices(has_compiler);
    if (problem_count)
        return complain(STATUS_FAILURE, "found %d problem%s, %swith the %s", problem_count,
                        problem_count > 1 ? "s" : "", problem_count > 1 ? "the first " : "", first_trouble);
    puts("\nNo problems found.");
    return STATUS_SUCCESS;
}

const struct subcommand doctor_command = {
    .name = "doctor",
    .summary = "find why a platform or a device is missing, and say what to do",
    .description = "Checks the settings, the ICD loader and its .icd files (a conda environment's too), the cache, the "
                   "compiler and the SPIR-V translator, and runs a kernel on each device of WEFT_DEVICES. For each "
                   "fault it gives the cause and what to do. Run it in the environment of the program that fails.\n"
                   "The status is 1 if it finds a problem; warnings do not count.",
    .examples = {{"Check this machine", "weft doctor"},
                 {"Check the way to a server", "WEFT_DEVICES=remote:gpu-box weft doctor"}},
    .run = run_doctor,
};
