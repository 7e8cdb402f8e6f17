/* `weft place`: runs a program on each member of the `auto` device, and plans where each kernel should run. */
#include "cli/place/place.h"

#include "cli/cli.h"
#include "cli/opencl.h"
#include "cli/output_file.h"
#include "cli/place/replay.h"
#include "cli/probe.h"
#include "cli/terminal.h"
#include "formats/device_list.h"
#include "formats/tools_extension.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { OUTPUT, MIN_GAIN, JSON };
enum { MAX_FLOWS = 1 << 14, MAX_HISTORIES = 1 << 16, MEMBERS_BYTES = MAX_DEVICES * 256 };

#define DEFAULT_PLAN "weft.plan"

struct place {
    struct survey survey;
    struct decision decision;
    struct recording recording;
    struct replay replay;
    struct child child;
    char members[MEMBERS_BYTES];
};

/* The program must see nothing but `auto`, with the devices of WEFT_DEVICES as its members. */
static bool offer_only_auto(void)
{
    const char *given = getenv("WEFT_DEVICES"), *separator = ":";
    char *list = strdup(given ? given : "");
    struct bytes setting = {.failed = !list};
    bytes_printf(&setting, "auto");
    for (char *rest = list, *entry; (entry = device_list_take(&rest));) {
        if (device_list_members(entry)) {
            bytes_free(&setting);
            bytes_printf(&setting, "%s", entry);
            break;
        }
        if (strcmp(entry, "auto") != 0) {
            bytes_printf(&setting, "%s%s", separator, entry);
            separator = "+";
        }
    }
    free(list);
    /* A plan is for long runs, in which kernels have their hot versions, and should not depend on what is cached. */
    bool is_set = !setting.failed && setenv("WEFT_HOT", "now", 0) == 0 &&
                  setenv("WEFT_DEVICES", setting.data, 1) == 0 && unsetenv("WEFT_PLAN") == 0;
    bytes_free(&setting);
    return is_set;
}

static void ask_for_members(void *members)
{
    struct platform platform;
    if (open_platform(&platform) != STATUS_SUCCESS)
        return;
    platform.opencl->clGetDeviceInfo(platform.devices[0], CL_DEVICE_MEMBERS_WEFT, MEMBERS_BYTES, members, NULL);
    free(platform.devices);
}

static int find_members(struct place *place)
{
    struct probe_result result;
    if (!offer_only_auto())
        return complain(STATUS_FAILURE, "out of memory");
    /* In this process, drivers would take over the signals that are meant for the program, and hold on to devices. */
    if (!probe(ask_for_members, place->members, sizeof place->members, &result))
        return complain(STATUS_FAILURE, "looking for the devices %s; weft doctor says why", result.failure);
    struct survey *survey = &place->survey;
    for (char *rest = place->members; rest && *rest && survey->member_count < MAX_DEVICES;) {
        const char *label = strsep(&rest, "\t"), *name = strsep(&rest, "\n");
        survey->members[survey->member_count++] = (struct member){label, name ? name : ""};
    }
    return survey->member_count ? STATUS_SUCCESS
                                : complain(STATUS_FAILURE, "there is no auto device; weft doctor says why");
}

/* Under a plan that puts every kernel on the survey's `member`. */
static int record_run(struct place *place, char *const *arguments, int discard)
{
    char setting[PATH_MAX + 16], text[64];
    (void)snprintf(setting, sizeof setting, "WEFT_PLAN=%s/weft-plan-XXXXXX", temporary_folder());
    (void)snprintf(text, sizeof text, "* %s\n", place->survey.members[place->survey.member].label);
    char *path = strchr(setting, '=') + 1;
    int file = mkostemp(path, O_CLOEXEC);
    int status = file >= 0 && file_write(file, string_span(text))
                     ? STATUS_SUCCESS
                     : complain(STATUS_FAILURE, "cannot write in %s: %s", temporary_folder(), strerror(errno));
    place->child =
        (struct child){.arguments = arguments, .environment = (const char *[]){setting, NULL}, .output = discard};
    if (status == STATUS_SUCCESS && (status = replay_begin(&place->replay, &place->child.input)) == STATUS_SUCCESS) {
        place->recording = (struct recording){.take = survey_take, .data = &place->survey};
        status = recording_run(&place->recording, &place->child);
        place->survey.is_incomplete |= place->recording.lost_records || place->recording.lost_processes;
        recording_free(&place->recording);
        int replay_status = replay_end(&place->replay);
        status = status == STATUS_SUCCESS ? replay_status : status;
    }
    place->child.environment = NULL;
    if (file >= 0) {
        close(file);
        unlink(path);
    }
    return status;
}

/* A program that fails leaves its status in `place->child`. */
static int run_on_each(struct place *place, char *const *arguments)
{
    struct survey *survey = &place->survey;
    /* To a child, descriptor 0 means no redirection; open gives that where standard input is closed. */
    int discard = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (discard == STDIN_FILENO)
        discard = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (discard < 0)
        return complain(STATUS_FAILURE, "cannot open /dev/null: %s", strerror(errno));
    int status = replay_open(&place->replay);
    for (survey->member = 0; survey->member < survey->member_count && status == STATUS_SUCCESS; survey->member++) {
        const char *label = survey->members[survey->member].label;
        survey->last_end = 0;
        show_progress("Run %zu of %zu, on %s... ", survey->member + 1, survey->member_count, label);
        status = record_run(place, arguments, discard);
        clear_progress();
        if (status != STATUS_SUCCESS)
            break;
        if (!child_succeeded(&place->child))
            status = complain(STATUS_FAILURE, "on %s, %s %s; there is no plan", label, arguments[0],
                              child_describe_end(&place->child));
        else if (place->child.was_interrupted)
            status = complain(STATUS_FAILURE, "interrupted; there is no plan");
        else if (survey->stage_count == 1)
            status = complain(STATUS_FAILURE, "%s ran no kernel on Weft; weft doctor says whether programs can find it",
                              arguments[0]);
    }
    replay_close(&place->replay);
    close(discard);
    return status;
}

static int larger_first(const void *left, const void *right)
{
    const struct flow *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : (int)(a->writer - b->writer);
}

/* The plan's labels mean something only among the members that were measured. */
static void print_usage(const char *plan_path)
{
    const char *devices = getenv("WEFT_DEVICES");
    (void)fputs("\nTo use the plan, set WEFT_PLAN=", stdout);
    print_safely(stdout, shell_word(plan_path));
    if (devices && strcmp(devices, "auto") != 0) {
        (void)fputs(" WEFT_DEVICES=", stdout);
        print_safely(stdout, shell_word(devices));
    }
    (void)fputc('\n', stdout);
}

static int conclude(struct place *place, double least_gain, struct output_file *plan, bool as_json)
{
    struct survey *survey = &place->survey;
    dataflow_gather(&survey->dataflow);
    qsort(survey->dataflow.flows, survey->dataflow.flow_count, sizeof(struct flow), larger_first);
    if (!decide(survey, least_gain, &place->decision))
        return complain(STATUS_FAILURE, "out of memory");
    if (survey->is_incomplete)
        complain(0, "some records were lost, so the times are too low");
    if (survey->has_more_stages)
        complain(0, "only the first %d kernels are placed", MAX_STAGES - 1);
    if (survey->member_count == 1)
        complain(0, "there is no device but the CPU; weft doctor says why, and WEFT_DEVICES names others");
    write_plan(&place->decision, output_begin(plan));
    if (plan->stream == stdout)
        return STATUS_SUCCESS;
    /* The plan is safe before a closed pipe can end this process, and the tables outlive a plan that is not. */
    int status = output_close(plan);
    if (as_json)
        write_json(&place->decision, plan->path, stdout);
    else
        write_table(&place->decision, stdout);
    if (!as_json && status == STATUS_SUCCESS)
        print_usage(plan->path);
    return status;
}

static int run_place(const struct invocation *invocation)
{
    const char *const *values = invocation->values;
    double least_gain = 0;
    if (!option_real(invocation, MIN_GAIN, 0, 1e6, &least_gain))
        return STATUS_USAGE;
    if (values[JSON] && values[OUTPUT] && strcmp(values[OUTPUT], "-") == 0)
        return complain_of_usage(invocation, "the plan and the JSON cannot both go to standard output");
    struct place *place = calloc(1, sizeof *place);
    if (!place)
        return complain(STATUS_FAILURE, "out of memory");
    struct output_file plan = {0};
    place->survey.stage_count = 1;
    int status = dataflow_init(&place->survey.dataflow, MAX_FLOWS, MAX_HISTORIES)
                     ? output_open(&plan, values[OUTPUT] ? values[OUTPUT] : DEFAULT_PLAN)
                     : complain(STATUS_FAILURE, "out of memory");
    if (status == STATUS_SUCCESS && (status = find_members(place)) == STATUS_SUCCESS &&
        (status = run_on_each(place, invocation->operands)) == STATUS_SUCCESS)
        status = conclude(place, least_gain, &plan, values[JSON]);
    if (output_close(&plan) != STATUS_SUCCESS)
        status = STATUS_FAILURE;
    struct child child = place->child;
    for (size_t i = 1; i < place->survey.stage_count; i++)
        free(place->survey.stages[i].kernel);
    dataflow_free(&place->survey.dataflow);
    free(place);
    return status == STATUS_FAILURE && !child_succeeded(&child) ? child_pass_on_status(&child) : status;
}

const struct subcommand place_command = {
    .name = "place",
    .summary = "run a program on each device, and plan where its kernels should run",
    .description = "Runs any OpenCL program more than once: one time for each device in WEFT_DEVICES, and on the CPU. "
                   "Whatever else it does, such as writing files, it does each time. Each run gets the same standard "
                   "input, and its standard output is dropped.\n"
                   "It then prints each kernel's time on each device and the data that passes between the kernels, "
                   "picks the placement with the least time, transfers included, and writes that as a plan which you "
                   "can edit. With the plan's path in WEFT_PLAN, the auto device follows it.",
    .runs_program = true,
    .options = {[OUTPUT] = {"output", "FILE", "write the plan there, not to " DEFAULT_PLAN, .letter = 'o'},
                [MIN_GAIN] = {"min-gain", "X", "keep on the CPU each kernel that is not X times as fast elsewhere"},
                [JSON] = {"json", NULL, "print one line of JSON instead of the tables"}},
    .examples = {{"Make a plan", "weft place -o video.plan -- ./pipeline clip.y4m out.y4m"},
                 {"Run with it, with a GPU or without", "WEFT_PLAN=video.plan ./pipeline film.y4m out.y4m"},
                 {"Leave a shared GPU to the kernels that need it", "weft place --min-gain 10 -- python3 simulate.py"},
                 {"Weigh a server against this machine", "WEFT_DEVICES=remote:gpu-box weft place -- ./render"}},
    .run = run_place,
};
