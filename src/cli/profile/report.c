/* See report.h. */
#include "cli/profile/report.h"

#include "cli/json.h"
#include "cli/terminal.h"
#include "util/arithmetic.h"

#include <inttypes.h>
#include <sys/wait.h>

enum { JSON_VERSION = 1, WIDEST_NAME_COLUMN = 44, COMMAND_COLUMNS = 100 };

struct table {
    FILE *stream;
    const struct recording *recording;
    int name_columns, device_columns;
};

static const char *label_of(const struct recording *recording, int device)
{
    return device < 0 ? "-" : recording->devices[device].label;
}

static bool moves_bytes(enum activity_kind kind)
{
    return kind == ACTIVITY_TRANSFER || kind == ACTIVITY_MIGRATION;
}

static void print_cell(FILE *stream, const char *text, int columns)
{
    int left = columns - print_safely(stream, text);
    (void)fprintf(stream, "%*s", 2 + (left > 0 ? left : 0), "");
}

static void print_heading(const struct table *table, enum activity_kind kind)
{
    (void)fprintf(table->stream, "\n%s%-*s  %-*s  %8s %9s %9s %6s%s%s\n", style_on(table->stream, STYLE_BOLD),
                  table->name_columns + 2, kind_words[kind].heading, table->device_columns, "Device", "Calls", "Total",
                  "Median", "Share", moves_bytes(kind) ? "     Moved" : "", style_on(table->stream, STYLE_PLAIN));
}

static void print_row(const struct table *table, const struct row *row)
{
    FILE *stream = table->stream;
    char share[16] = "-";
    if (row->kind != ACTIVITY_BUILD)
        (void)snprintf(share, sizeof share, "%.1f%%", 100 * row->share);
    (void)fputs("  ", stream);
    print_cell(stream, row->name, table->name_columns);
    print_cell(stream, label_of(table->recording, row->device), table->device_columns);
    (void)fprintf(stream, "%8" PRIu64 " %9s %9s %6s", row->calls, as_duration((double)row->total).text,
                  as_duration((double)row->median).text, share);
    if (moves_bytes(row->kind))
        (void)fprintf(stream, " %9s", row->amount ? as_size((double)row->amount).text : "-");
    if (row->failed)
        (void)fprintf(stream, "  %sand %" PRIu64 " failed%s", style_on(stream, STYLE_BAD), row->failed,
                      style_on(stream, STYLE_PLAIN));
    if (row->unfinished)
        (void)fprintf(stream, "  %sand %" PRIu64 " unfinished%s", style_on(stream, STYLE_WARNING), row->unfinished,
                      style_on(stream, STYLE_PLAIN));
    (void)fputc('\n', stream);
}

static void print_devices(const struct table *table, const struct summary *summary)
{
    FILE *stream = table->stream;
    const struct recording *recording = table->recording;
    int columns = table->device_columns;
    (void)fprintf(stream, "\n%s%-*s  %9s %9s %6s  %s%s\n", style_on(stream, STYLE_BOLD), columns + 2, "Devices", "Busy",
                  "Idle", "Idle", "Between commands", style_on(stream, STYLE_PLAIN));
    for (int i = 0; i < recording->device_count; i++) {
        if (!summary_device_has_run(summary, i))
            continue;
        struct device_time time = summary_device_time(summary, recording, i);
        (void)fputs("  ", stream);
        print_cell(stream, recording->devices[i].label, columns);
        (void)fprintf(stream, "%9s %9s %5.1f%%  %16s  ", as_duration((double)time.busy).text,
                      as_duration((double)time.idle).text, 100 * (double)time.idle / (double)(time.busy + time.idle),
                      as_duration((double)time.gaps).text);
        print_safely(stream, recording->devices[i].name);
        (void)fputc('\n', stream);
    }
}

static void print_title(const struct report *report, FILE *stream)
{
    (void)fprintf(stream, "\n%s", style_on(stream, STYLE_BOLD));
    char *const *word = report->child->arguments;
    for (int used = print_safely(stream, *word++); *word && used + text_columns(*word) < COMMAND_COLUMNS; word++) {
        (void)fputc(' ', stream);
        used += 1 + print_safely(stream, *word);
    }
    (void)fprintf(stream, "%s%s\nran for %s", *word ? " ..." : "", style_on(stream, STYLE_PLAIN),
                  as_duration((double)report->recording->nanoseconds).text);
    if (report->recording->process_count > 1)
        (void)fprintf(stream, " with OpenCL in %u processes", report->recording->process_count);
    (void)fprintf(stream, " and %s\n", child_describe_end(report->child));
}

void report_table(const struct report *report, FILE *stream)
{
    const struct summary *summary = report->summary;
    struct table table = {stream, report->recording, text_columns(kind_words[ACTIVITY_MIGRATION].heading), 6};
    for (size_t i = 0; i < summary_row_count(summary); i++) {
        uint64_t columns = min_u64(text_columns(summary_row(summary, i)->name), WIDEST_NAME_COLUMN);
        table.name_columns = (int)max_u64(table.name_columns, columns);
    }
    for (int i = 0; i < report->recording->device_count; i++)
        table.device_columns = (int)max_u64(table.device_columns, text_columns(label_of(report->recording, i)));

    print_title(report, stream);
    for (size_t i = 0; i < summary_row_count(summary); i++) {
        const struct row *row = summary_row(summary, i);
        if (!i || row->kind != summary_row(summary, i - 1)->kind)
            print_heading(&table, row->kind);
        print_row(&table, row);
    }
    if (report->recording->device_count)
        print_devices(&table, summary);
}

static void write_row(const struct report *report, const struct row *row, FILE *stream)
{
    (void)fputs("{\"name\":", stream);
    json_string(stream, row->name);
    (void)fputs(",\"device\":", stream);
    if (row->device < 0)
        (void)fputs("null", stream);
    else
        json_string(stream, label_of(report->recording, row->device));
    (void)fprintf(stream,
                  ",\"calls\":%" PRIu64 ",\"failed\":%" PRIu64 ",\"unfinished\":%" PRIu64 ",\"total_ns\":%" PRIu64
                  ",\"median_ns\":%" PRIu64 ",\"min_ns\":%" PRIu64 ",\"max_ns\":%" PRIu64 ",\"share\":%.6f",
                  row->calls, row->failed, row->unfinished, row->total, row->median, row->least, row->greatest,
                  row->share);
    if (moves_bytes(row->kind) || row->kind == ACTIVITY_KERNEL)
        (void)fprintf(stream, ",\"%s\":%" PRIu64, moves_bytes(row->kind) ? "bytes" : "work_items", row->amount);
    (void)fputc('}', stream);
}

static void write_device(const struct report *report, int device, FILE *stream)
{
    struct device_time time = summary_device_time(report->summary, report->recording, device);
    (void)fputs("{\"device\":", stream);
    json_string(stream, report->recording->devices[device].label);
    (void)fputs(",\"name\":", stream);
    json_string(stream, report->recording->devices[device].name);
    (void)fprintf(stream, ",\"busy_ns\":%" PRIu64 ",\"idle_ns\":%" PRIu64 ",\"idle_between_commands_ns\":%" PRIu64 "}",
                  time.busy, time.idle, time.gaps);
}

void report_json(const struct report *report, FILE *stream)
{
    const struct recording *recording = report->recording;
    const struct summary *summary = report->summary;
    (void)fprintf(stream, "{\"version\":%d,\"command\":[", JSON_VERSION);
    for (char *const *word = report->child->arguments; *word; word++) {
        json_string(stream, *word);
        (void)fputs(word[1] ? "," : "]", stream);
    }
    int status = report->child->wait_status;
    if (WIFSIGNALED(status))
        (void)fprintf(stream, ",\"exit_status\":null,\"signal\":%d", WTERMSIG(status));
    else
        (void)fprintf(stream, ",\"exit_status\":%d,\"signal\":null", WEXITSTATUS(status));
    bool is_complete = !recording->lost_records && !recording->lost_processes && !summary->is_incomplete;
    (void)fprintf(stream, ",\"wall_ns\":%" PRIu64 ",\"processes\":%u,\"complete\":%s,\"devices\":[",
                  recording->nanoseconds, recording->process_count, is_complete ? "true" : "false");
    for (int i = 0, written = 0; i < recording->device_count; i++) {
        if (!summary_device_has_run(summary, i))
            continue;
        (void)fputs(written++ ? "," : "", stream);
        write_device(report, i, stream);
    }
    size_t next = 0;
    for (enum activity_kind kind = 0; kind < ACTIVITY_KINDS; kind++) {
        (void)fprintf(stream, "],\"%s\":[", kind_words[kind].key);
        for (size_t first = next; next < summary_row_count(summary) && summary_row(summary, next)->kind == kind;
             next++) {
            (void)fputs(next > first ? "," : "", stream);
            write_row(report, summary_row(summary, next), stream);
        }
    }
    (void)fputs("]}", stream);
}
