/* Makes each allocation, thread creation, spawn and file operation of some applications fail in turn, each time in a
 * new process. docs/testing.md says how to run it. */
#include "application.h"
#include "core/trace.h"
#include "inject.h"
#include "util/arithmetic.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_STEPS = 12, MAX_SETTINGS = 3, SECONDS_UNTIL_HUNG = 60, MAX_TRIED = 1 << 12, MAX_SHOWN_BYTES = 6000 };
enum { BRIEF_STEPS = 3 };

#define X(name) static const struct step name##_step = {#name, name};
STEPS(X)
#undef X

#define S(name) &name##_step
#define MOCK_CARDS "WEFT_CUDA_DRIVER=" MOCK_CUDA_PATH, "CUDA_VISIBLE_DEVICES=0,1"

struct scenario {
    const char *name;
    const char *devices; /* NULL for those of the caller's WEFT_DEVICES */
    bool is_cold;        /* each trial starts with an empty cache */
    const struct step *steps[MAX_STEPS];
    const char *settings[MAX_SETTINGS];
};

// clang-format off
static const struct scenario scenarios[] = {
    {"memory", "cpu", false,
     {S(open_devices), S(ask_questions), S(transfer), S(use_large_buffers), S(use_sub_buffers), S(map_buffers),
      S(use_images), S(use_svm), S(use_unified_memory), S(use_events), S(split_device)}, {0}},
    {"kernels", "cpu", false,
     {S(open_devices), S(build_kernels), S(launch), S(replay_commands), S(use_kernel_features), S(print),
      S(reload_binary)}, {0}},
    {"link", "cpu", false, {S(open_devices), S(compile_and_link)}, {0}},
    {"cold", "cpu", true, {S(open_devices), S(include_files), S(fail_to_build)}, {"WEFT_CACHE_MIB=1"}},
    {"hot", "cpu", false, {S(open_devices), S(run_until_hot)}, {"WEFT_HOT=auto"}},
    {"hot-cold", "cpu", true, {S(open_devices), S(build_kernels), S(launch)}, {"WEFT_HOT=now"}},
    {"traced", "cpu", false, {S(open_devices), S(build_kernels), S(launch)}, {"WEFT_TRACE=."}},
    {"bridge", "cpu,bridge:" OFFLINE_PATH, false,
     {S(open_devices), S(transfer), S(use_sub_buffers), S(map_buffers), S(use_events), S(build_kernels), S(launch)},
     {0}},
    {"cuda", "cuda,cpu", false,
     {S(open_devices), S(transfer), S(use_large_buffers), S(use_sub_buffers), S(map_buffers), S(use_images), S(use_svm),
      S(use_events), S(build_kernels), S(launch), S(replay_commands)}, {MOCK_CARDS}},
    {"cuda-probe", "cuda", true, {S(open_devices)}, {MOCK_CARDS}},
    {"auto", "auto:cpu+cuda:0", false, {S(open_devices), S(transfer), S(build_kernels), S(launch)}, {MOCK_CARDS}},
    {"remote-memory", NULL, false,
     {S(open_devices), S(transfer), S(use_large_buffers), S(map_buffers), S(use_images), S(use_events)}, {0}},
    {"remote-kernels", NULL, false,
     {S(open_devices), S(build_kernels), S(launch), S(print), S(include_files), S(reload_binary)}, {0}},
};
// clang-format on

static struct call_record *record;
static char folder[] = "/tmp/weft-faults-XXXXXX";
static unsigned passed, failed;

/* The runtime reads this setting as it is loaded, after this. */
__attribute__((constructor(101))) static void prepare_tracing(void)
{
    setenv("WEFT_TRACE", ".", true);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static _Noreturn void run_application(const struct scenario *scenario, struct fault_plan plan)
{
    expect(freopen("log", "w", stderr) && mkdir("trial", S_IRWXU) == 0 && chdir("trial") == 0, "cannot use %s", folder);
    (void)setvbuf(stderr, NULL, _IONBF, 0);
    setenv("WEFT_CACHE_DIR", scenario->is_cold ? "cache" : "../cache", true);
    setenv("WEFT_CPU_THREADS", "2", true);
    setenv("WEFT_HOT", "never", true);
    unsetenv("WEFT_TRACE");
    /* No connection can resume while every call fails, and a server keeps the place of one that was cut. */
    if (plan.kind != FAIL_NOTHING)
        setenv("WEFT_REMOTE_GRACE_SECONDS", plan.kind == FAIL_ONWARDS ? "0" : "3", true);
    if (scenario->devices)
        setenv("WEFT_DEVICES", scenario->devices, true);
    for (size_t i = 0; i < MAX_SETTINGS && scenario->settings[i]; i++)
        putenv((char *)scenario->settings[i]);
    trace_is_on = getenv("WEFT_TRACE");
    alarm(SECONDS_UNTIL_HUNG);
    inject_start(plan, record);
    application_run(scenario->steps);
}

static void report(const struct scenario *scenario, struct fault_plan plan, int status)
{
    extern const char __executable_start;
    printf("FAILED %s", scenario->name);
    if (record->has_failed)
        printf(": %s in %s%s, called from 0x%tx", record->failed.function, record->failed.step,
               plan.kind == FAIL_ONWARDS ? " and all later calls" : "",
               (const char *)record->failed.site - &__executable_start - 1);
    if (WIFSIGNALED(status))
        printf(": %s", WTERMSIG(status) == SIGALRM ? "it hangs" : strsignal(WTERMSIG(status)));
    char text[MAX_SHOWN_BYTES] = "";
    FILE *log = fopen("log", "re");
    if (log) {
        text[fread(text, 1, sizeof text - 1, log)] = 0;
        (void)fclose(log);
    }
    printf("\n%s", text);
}

static bool run_trial(const struct scenario *scenario, struct fault_plan plan)
{
    record->count = 0;
    record->has_failed = false;
    (void)fflush(stdout);
    pid_t child = fork();
    if (!child)
        run_application(scenario, plan);
    int status = -1;
    expect(child > 0 && waitpid(child, &status, 0) == child, "cannot run a trial");
    remove_tree("trial");
    if (status)
        report(scenario, plan, status);
    failed += status != 0;
    passed += !status && record->has_failed;
    return !status;
}

/* A brief run makes each place in the code fail once in each of the first few steps that reach it. */
static bool is_new(struct call call)
{
    static struct call tried[MAX_TRIED];
    static size_t count;
    unsigned steps = 0;
    for (size_t i = 0; i < count; i++)
        if (tried[i].site == call.site && (tried[i].step == call.step || ++steps == BRIEF_STEPS))
            return false;
    expect(count < MAX_TRIED, "there are too many places");
    tried[count++] = call;
    return true;
}

static void run_scenario(const struct scenario *scenario, bool is_brief)
{
    static struct call calls[MAX_RECORDED_CALLS];
    /* The first run fills the cache. */
    for (int i = 0; i < 2; i++)
        if (!run_trial(scenario, (struct fault_plan){.kind = FAIL_NOTHING}))
            return;
    size_t count = min_u64(record->count, MAX_RECORDED_CALLS);
    memcpy(calls, record->calls, count * sizeof *calls);
    unsigned before = passed + failed;
    for (size_t i = 0; i < count; i++) {
        size_t skipped = 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            skipped += calls_are_alike(calls[earlier], calls[i]);
        if (!is_brief || is_new(calls[i]))
            run_trial(scenario, (struct fault_plan){FAIL_ONCE, calls[i], skipped});
        if (!is_brief)
            run_trial(scenario, (struct fault_plan){FAIL_ONWARDS, calls[i], skipped});
    }
    printf("%-16s %5zu calls, %5u faults\n", scenario->name, count, passed + failed - before);
}

static bool is_chosen(const struct scenario *scenario, char **names)
{
    for (char **name = names; *name; name++)
        if (strcmp(*name, scenario->name) == 0)
            return true;
    return !*names;
}

int main(int count, char **arguments)
{
    const char *devices = getenv("WEFT_DEVICES");
    bool is_brief = count > 1 && strcmp(arguments[1], "brief") == 0;
    expect(is_brief || (count > 1 && strcmp(arguments[1], "all") == 0), "usage: %s brief|all [SCENARIO...]",
           *arguments);
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    expect(record != MAP_FAILED && mkdtemp(folder) && chdir(folder) == 0, "cannot set up");
    for (const struct scenario *scenario = scenarios; scenario < scenarios + COUNT_OF(scenarios); scenario++) {
        if (!is_chosen(scenario, arguments + 2))
            continue;
        expect(scenario->devices || devices, "%s needs WEFT_DEVICES to name servers", scenario->name);
        run_scenario(scenario, is_brief);
    }
    remove_tree(folder);
    printf("%u passed, %u failed\n", passed, failed);
    return failed || !passed;
}
