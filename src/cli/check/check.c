/* `weft check`: runs a program's kernels with checks, and prints what they find. */
#include "cli/check/print.h"
#include "cli/child.h"
#include "cli/cli.h"
#include "cli/output_file.h"
#include "formats/device_list.h"
#include "util/settings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define SETTING "WEFT_CHECK="

enum { JSON, OUTPUT };
enum { TICK_MILLISECONDS = 100, READ_BYTES = 16 << 10 };

struct check {
    char setting[PATH_MAX];
    int file;
    struct output_file output;
    bool as_json;
    struct bytes unread; /* the start of a record */
    struct bytes known;  /* of each finding so far: its identity, and its witnesses' lines */
    uint64_t fault_count;
    bool has_kernels, is_damaged;
};

/* A binary's lines have no text, and a race may show from either of its sides. */
static bool is_new(struct check *check, const struct finding *finding)
{
    const char *text = finding->witnesses[0].text;
    for (struct reader reader = {.rest = bytes_span(&check->known)}; reader.rest.size && !reader.failed;) {
        bool is_alike = hash_equal(read_hash(&reader), finding->identity);
        const char *first = read_string(&reader), *second = read_string(&reader);
        if (is_alike && (!*text || !*first || strcmp(text, first) == 0 || strcmp(text, second) == 0))
            return false;
    }
    bytes_append_hash(&check->known, finding->identity);
    bytes_append_string(&check->known, text);
    bytes_append_string(&check->known, finding->witnesses[1].text);
    return true;
}

static void take(struct check *check, struct span record)
{
    struct finding finding;
    if (!finding_read(record, &finding)) {
        check->is_damaged = true;
        return;
    }
    check->has_kernels = true;
    if (finding.kind == FINDING_NONE || !is_new(check, &finding))
        return;
    FILE *stream = output_begin(&check->output);
    if (check->as_json) {
        (void)fputs(check->fault_count ? "," : "", stream);
        print_finding_as_json(stream, &finding);
    } else {
        (void)fputc('\n', stream);
        print_finding(stream, &finding);
        (void)fflush(stream);
    }
    check->fault_count++;
}

static void read_findings(void *data)
{
    struct check *check = data;
    char piece[READ_BYTES];
    for (ssize_t size; (size = read(check->file, piece, sizeof piece)) > 0 && !check->unread.failed;) {
        bytes_append(&check->unread, piece, (size_t)size);
        struct reader reader = {.rest = bytes_span(&check->unread)};
        struct span rest = reader.rest;
        for (struct span record = read_block(&reader); !reader.failed; record = read_block(&reader)) {
            take(check, record);
            rest = reader.rest;
        }
        if (rest.size)
            memmove(check->unread.data, rest.data, rest.size);
        check->unread.size = rest.size;
    }
}

/* Only the CPU can check. The program still gets as many devices as it was to have. */
static void list_devices(struct bytes *setting)
{
    const char *given = setting_text(SETTING_DEVICES);
    char *list = strdup(given ? given : ""), *rest = list;
    setting->failed |= !list;
    bytes_printf(setting, "WEFT_DEVICES=cpu");
    for (device_list_take(&rest); device_list_take(&rest);)
        bytes_printf(setting, ",cpu");
    free(list);
}

/* Findings come as they are made, unless they would land in the middle of the program's buffered output. */
static int run_program(struct check *check, struct child *child)
{
    struct bytes devices = {0};
    list_devices(&devices);
    const char *environment[] = {check->setting, devices.data, NULL};
    bool is_live = !check->as_json && (check->output.stream != stdout || isatty(STDOUT_FILENO));
    *child = (struct child){.arguments = child->arguments,
                            .environment = environment,
                            .tick = is_live ? read_findings : NULL,
                            .data = check,
                            .tick_milliseconds = TICK_MILLISECONDS};
    int status = devices.failed ? complain(STATUS_FAILURE, "out of memory") : child_run(child);
    child->environment = NULL;
    bytes_free(&devices);
    if (status != STATUS_SUCCESS)
        return status;

    FILE *stream = output_begin(&check->output);
    /* The program's last line may lack its end. */
    if (check->as_json)
        (void)fprintf(stream, "%s{\"version\":1,\"findings\":[", stream == stdout ? "\n" : "");
    read_findings(check);
    if (check->as_json)
        (void)fprintf(stream, "],\"checked\":%s}\n", check->has_kernels ? "true" : "false");
    return STATUS_SUCCESS;
}

static int conclude(const struct check *check, const struct child *child)
{
    const char *program = child->arguments[0];
    bool succeeded = child_succeeded(child);
    (void)fflush(stdout);
    if (check->fault_count)
        return complain(STATUS_FAILURE, "found %llu fault%s in the kernels of %s%s%s",
                        (unsigned long long)check->fault_count, check->fault_count == 1 ? "" : "s", program,
                        succeeded ? "" : ", which ", succeeded ? "" : child_describe_end(child));
    if (check->is_damaged || check->unread.size || check->unread.failed)
        return complain(STATUS_FAILURE, "some findings were lost; is %s full?", temporary_folder());
    if (!check->has_kernels)
        complain(0, "%s ran no kernel on Weft; weft doctor says whether programs can find it", program);
    else if (isatty(STDERR_FILENO))
        complain(0, "found no faults");
    return STATUS_SUCCESS;
}

static int run_check(const struct invocation *invocation)
{
    struct check check = {.as_json = invocation->values[JSON]};
    struct child child = {.arguments = invocation->operands};
    int status = output_open_log(&check.output, invocation->values[OUTPUT] ? invocation->values[OUTPUT] : "-");
    if (status != STATUS_SUCCESS)
        return status;
    char *path = check.setting + strlen(SETTING);
    (void)snprintf(check.setting, sizeof check.setting, SETTING "%s/weft-check-XXXXXX", temporary_folder());
    check.file = mkostemp(path, O_CLOEXEC);
    if (check.file < 0) {
        status = complain(STATUS_FAILURE, "cannot make a file in %s: %m", temporary_folder());
    } else {
        status = run_program(&check, &child);
        unlink(path);
        close(check.file);
    }
    int closed = output_close(&check.output);
    if (status == STATUS_SUCCESS)
        status = closed == STATUS_SUCCESS ? conclude(&check, &child) : closed;
    bytes_free(&check.unread);
    bytes_free(&check.known);
    return status == STATUS_SUCCESS ? child_pass_on_status(&child) : status;
}

const struct subcommand check_command = {
    .name = "check",
    .summary = "run a program, and find the faults in its kernels",
    .description = "Runs any OpenCL program once, unchanged, with its kernels on the CPU and compiled with checks. It "
                   "reports accesses outside a buffer, a local or a private array, barriers that only part of a group "
                   "reaches, and races on local memory: each once, with the kernel, the line and a work-item.\n"
                   "A faulty write is left out and a faulty read gives zeros, so the program goes on. The status is 1 "
                   "if there is a finding, and else the program's.",
    .runs_program = true,
    .options = {[JSON] = {"json", NULL, "print the findings as one line of JSON, at the end"},
                [OUTPUT] = {"output", "FILE", "write the findings there", .letter = 'o'}},
    .examples = {{"Check a script's kernels", "weft check -- python3 simulate.py"},
                 {"Keep the findings out of a pipe", "weft check -o /dev/stderr -- ./filter < in.raw | ./encode"},
                 {"List the kernels that have faults",
                  "weft check --json -- ./render | tail -n 1 | jq -r '.findings[].kernel'"}},
    .run = run_check,
};
