/* `weft profile`: where a program's OpenCL time goes. */
#include "cli/cli.h"
#include "cli/profile/page.h"
#include "cli/profile/perfetto.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { JSON, OUTPUT, TRACE, HTML };

struct profile {
    struct recording recording;
    struct summary summary;
    struct timeline timeline;
    struct perfetto perfetto;
    struct page page;
    struct output_file totals_file, page_file;
};

static void take(const struct recording *recording, const struct activity *activity)
{
    struct profile *profile = recording->data;
    const struct row *row = summary_add(&profile->summary, activity);
    if (!row || activity->outcome == OUTCOME_UNFINISHED || (!profile->perfetto.file.path && !profile->page_file.path))
        return;
    struct placement placement;
    timeline_place(&profile->timeline, activity, &placement);
    if (profile->perfetto.file.path)
        perfetto_add(&profile->perfetto, recording, &profile->timeline, activity, row, &placement);
    if (profile->page_file.path)
        page_add(&profile->page, row, &placement);
}

static void warn_of_gaps(const struct profile *profile, const char *program)
{
    const struct recording *recording = &profile->recording;
    if (recording->lost_processes)
        complain(0, "%u processes could not be recorded, for lack of room in /dev/shm or of open files",
                 recording->lost_processes);
    else if (!recording->process_count)
        complain(0, "%s ran nothing on Weft; weft doctor says whether programs can find it", program);
    if (recording->lost_records || profile->summary.is_incomplete)
        complain(0, "some records were lost, so the counts are too low");
}

/* Returns whether the timelines were written. */
static bool write_results(struct profile *profile, const struct child *child, bool as_json)
{
    summary_finish(&profile->summary);
    struct report report = {child, &profile->recording, &profile->summary};
    if (profile->perfetto.file.path)
        perfetto_finish(&profile->perfetto, &report);
    if (profile->page_file.path)
        page_write(&profile->page, &report, &profile->timeline, output_begin(&profile->page_file));
    /* They are finished first, since a closed pipe ends this process at its next write there. */
    bool has_trace = output_close(&profile->perfetto.file) == STATUS_SUCCESS;
    bool has_page = output_close(&profile->page_file) == STATUS_SUCCESS;
    warn_of_gaps(profile, child->arguments[0]);
    FILE *stream = output_begin(&profile->totals_file);
    if (as_json) {
        /* The program's last line may lack its end. */
        (void)fputs(stream == stdout || stream == stderr ? "\n" : "", stream);
        report_json(&report, stream);
        (void)fputc('\n', stream);
    } else {
        report_table(&report, stream);
    }
    return has_trace && has_page;
}

static int record(struct profile *profile, const struct invocation *invocation, struct child *child)
{
    const char *const *values = invocation->values;
    struct output_file *const files[] = {&profile->totals_file, &profile->perfetto.file, &profile->page_file};
    const char *const paths[] = {values[OUTPUT] ? values[OUTPUT] : "-", values[TRACE], values[HTML]};
    enum { FILE_COUNT = sizeof paths / sizeof *paths };
    int status = STATUS_SUCCESS;
    for (int i = 0; i < FILE_COUNT && status == STATUS_SUCCESS; i++) {
        status = output_open(files[i], paths[i]);
        for (int j = 0; j < i && status == STATUS_SUCCESS; j++)
            if (output_is_same(files[i], files[j]))
                status = complain_of_usage(invocation, "two results cannot both go to %s", paths[i]);
    }
    profile->recording.take = take;
    profile->recording.data = profile;
    if (status == STATUS_SUCCESS && (status = recording_run(&profile->recording, child)) == STATUS_SUCCESS &&
        !write_results(profile, child, values[JSON]) && child_succeeded(child))
        status = STATUS_FAILURE;
    for (int i = 0; i < FILE_COUNT; i++)
        if (output_close(files[i]) != STATUS_SUCCESS && status == STATUS_SUCCESS && child_succeeded(child))
            status = STATUS_FAILURE;
    return status;
}

static int run_profile(const struct invocation *invocation)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return complain(STATUS_FAILURE, "out of memory");
    struct child child = {.arguments = invocation->operands};
    int status = record(profile, invocation, &child);
    page_free(&profile->page);
    summary_free(&profile->summary);
    recording_free(&profile->recording);
    free(profile);
    return status == STATUS_SUCCESS ? child_pass_on_status(&child) : status;
}

const struct subcommand profile_command = {
    .name = "profile",
    .summary = "run a program, and show where its OpenCL time goes",
    .description = "Runs any OpenCL program once, unchanged, and then prints its calls and times by kernel and device, "
                   "with its transfers, the migrations that Weft added, its builds and each device's idle time. The "
                   "processes that it starts are counted too.\n"
                   "The program's output and exit status pass through. The table follows that output, unless --output "
                   "sends it elsewhere.",
    .runs_program = true,
    .options = {[JSON] = {"json", NULL, "print one line of JSON instead of the table"},
                [OUTPUT] = {"output", "FILE", "write the table or the JSON there", .letter = 'o'},
                [TRACE] = {"trace", "FILE", "also write a timeline that Perfetto opens"},
                [HTML] = {"html", "FILE", "also write a web page with the table and a timeline"}},
    .examples = {{"Find the kernels that take the time", "weft profile -- python3 simulate.py"},
                 {"Look at them on a timeline", "weft profile --html run.html --trace run.json -- ./render scene.txt"},
                 {"Keep the table out of a pipe", "weft profile -o /dev/stderr -- ./filter < in.raw | ./encode"},
                 {"Give a script the slowest kernel",
                  "weft profile --json -- ./render | tail -n 1 | jq -r '.kernels[0].name'"}},
    .run = run_profile,
};
