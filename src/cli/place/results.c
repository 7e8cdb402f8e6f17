/* The results of `weft place`: a table for people, JSON for scripts, and the plan. */
#include "cli/json.h"
#include "cli/place/place.h"
#include "cli/terminal.h"
#include "formats/plan.h"
#include "util/arithmetic.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { JSON_VERSION = 1, WIDEST_NAME = 40, TIME_COLUMNS = 10, FLOWS_SHOWN = 12 };

static const char *name_of(const struct survey *survey, size_t stage)
{
    return stage == STAGE_APPLICATION ? "(host)" : survey->stages[stage].kernel;
}

static const char *label_of(const struct decision *decision, size_t stage)
{
    return decision->survey->members[decision->devices[stage]].label;
}

static uint64_t calls_of(const struct survey *survey, size_t stage)
{
    uint64_t calls = 0;
    for (size_t device = 0; device < survey->member_count && !calls; device++)
        calls = survey->stages[stage].calls[device];
    return calls;
}

static int name_columns(const struct survey *survey)
{
    uint64_t columns = strlen("Kernel");
    for (size_t stage = 1; stage < survey->stage_count; stage++)
        columns = max_u64(columns, (uint64_t)text_columns(name_of(survey, stage)));
    return (int)min_u64(columns, WIDEST_NAME);
}

static void pad(FILE *stream, int written, int columns)
{
    (void)fprintf(stream, "%*s", written < columns ? columns - written : 0, "");
}

static struct quantity as_time_or_dash(double nanoseconds)
{
    return isfinite(nanoseconds) ? as_duration(nanoseconds) : (struct quantity){"-"};
}

static void print_kernels(const struct decision *decision, FILE *stream)
{
    const struct survey *survey = decision->survey;
    int columns = name_columns(survey);
    (void)fprintf(stream, "\n%s%-*s %8s", style_on(stream, STYLE_BOLD), columns, "Kernel", "Calls");
    for (size_t device = 0; device < survey->member_count; device++)
        (void)fprintf(stream, " %*s", TIME_COLUMNS, survey->members[device].label);
    (void)fprintf(stream, " %9s  Plan%s\n", "Speed-up", style_on(stream, STYLE_PLAIN));
    for (size_t stage = 1; stage < survey->stage_count; stage++) {
        pad(stream, print_safely(stream, name_of(survey, stage)), columns);
        (void)fprintf(stream, " %8" PRIu64, calls_of(survey, stage));
        for (size_t device = 0; device < survey->member_count; device++)
            (void)fprintf(stream, " %*s", TIME_COLUMNS, as_time_or_dash(time_on(decision, stage, device)).text);
        double gain = speed_up(decision, stage);
        if (gain > 0)
            (void)fprintf(stream, " %8.*fx", gain < 10 ? 2 : 1, gain);
        else
            (void)fprintf(stream, " %9s", "-");
        (void)fprintf(stream, "  %s\n", label_of(decision, stage));
    }
}

static void print_flow(const struct decision *decision, const struct flow *flow, FILE *stream)
{
    struct flow_cost cost = assignment_flow_cost(&decision->problem, flow, decision->devices);
    (void)fprintf(stream, "%10s %9s  ", as_size(flow->bytes).text,
                  cost.crossings ? as_duration(cost.nanoseconds).text : "stays");
    print_safely(stream, name_of(decision->survey, flow->writer));
    for (uint32_t i = 0; i < flow->reader_count; i++) {
        (void)fputs(i ? ", " : " -> ", stream);
        print_safely(stream, name_of(decision->survey, flow->readers[i]));
    }
    (void)fputc('\n', stream);
}

static void print_flows(const struct decision *decision, FILE *stream)
{
    size_t count = decision->problem.flow_count;
    if (count)
        (void)fprintf(stream, "\n%s%10s %9s  Between stages%s\n", style_on(stream, STYLE_BOLD), "Data", "Crossing",
                      style_on(stream, STYLE_PLAIN));
    for (size_t i = 0; i < min_u64(count, FLOWS_SHOWN); i++)
        print_flow(decision, &decision->problem.flows[i], stream);
    if (count > FLOWS_SHOWN)
        (void)fprintf(stream, "and %zu smaller flows, which --json lists\n", count - FLOWS_SHOWN);
}

static void print_totals(const struct decision *decision, FILE *stream)
{
    const struct survey *survey = decision->survey;
    (void)fprintf(stream, "\n%s%10s  Kernels and transfers, estimated%s\n", style_on(stream, STYLE_BOLD), "Time",
                  style_on(stream, STYLE_PLAIN));
    for (size_t device = 0; device < survey->member_count; device++)
        (void)fprintf(stream, "%10s  all on %s\n", as_duration(decision->alone[device]).text,
                      survey->members[device].label);
    (void)fprintf(stream, "%10s  with the plan%s\n", as_duration(decision->total).text,
                  decision->is_proven ? "" : ", the best that a limited search found");
    if (decision->least_gain > 0)
        (void)fprintf(stream,
                      "\nKeeping the kernels that gain less than %gx on the CPU frees %s of GPU time, and adds %s.\n",
                      decision->least_gain, as_duration(decision->freed).text,
                      as_duration(fmax(decision->total - decision->unlimited_total, 0)).text);
}

void write_table(const struct decision *decision, FILE *stream)
{
    const struct survey *survey = decision->survey;
    for (size_t device = 0; device < survey->member_count; device++) {
        (void)fprintf(stream, "%-*s ", TIME_COLUMNS, survey->members[device].label);
        print_safely(stream, survey->members[device].name);
        (void)fputc('\n', stream);
    }
    print_kernels(decision, stream);
    print_flows(decision, stream);
    print_totals(decision, stream);
}

static void json_kernel(const struct decision *decision, size_t stage, FILE *stream)
{
    const struct survey *survey = decision->survey;
    (void)fputs("{\"name\":", stream);
    json_string(stream, name_of(survey, stage));
    (void)fprintf(stream, ",\"calls\":%" PRIu64 ",\"device\":\"%s\",\"total_ns\":{", calls_of(survey, stage),
                  label_of(decision, stage));
    for (size_t device = 0; device < survey->member_count; device++) {
        double time = time_on(decision, stage, device);
        (void)fprintf(stream, "%s\"%s\":", device ? "," : "", survey->members[device].label);
        (void)(isfinite(time) ? fprintf(stream, "%.0f", time) : fputs("null", stream));
    }
    double gain = speed_up(decision, stage);
    (void)(gain > 0 ? fprintf(stream, "},\"speed_up\":%.4g}", gain) : fputs("},\"speed_up\":null}", stream));
}

static void json_stage(const struct survey *survey, uint32_t stage, FILE *stream)
{
    if (stage == STAGE_APPLICATION)
        (void)fputs("null", stream);
    else
        json_string(stream, name_of(survey, stage));
}

static void json_flow(const struct decision *decision, const struct flow *flow, FILE *stream)
{
    (void)fputs("{\"from\":", stream);
    json_stage(decision->survey, flow->writer, stream);
    for (uint32_t i = 0; i < flow->reader_count; i++) {
        (void)fputs(i ? "," : ",\"to\":[", stream);
        json_stage(decision->survey, flow->readers[i], stream);
    }
    struct flow_cost cost = assignment_flow_cost(&decision->problem, flow, decision->devices);
    (void)fprintf(stream, "],\"bytes\":%.0f,\"crosses\":%s,\"total_ns\":%.0f}", flow->bytes,
                  cost.crossings ? "true" : "false", cost.nanoseconds);
}

void write_json(const struct decision *decision, const char *plan_path, FILE *stream)
{
    const struct survey *survey = decision->survey;
    (void)fprintf(stream, "{\"version\":%d,\"plan\":", JSON_VERSION);
    json_string(stream, plan_path);
    (void)fprintf(stream, ",\"total_ns\":%.0f,\"freed_ns\":%.0f,\"devices\":[", decision->total, decision->freed);
    for (size_t device = 0; device < survey->member_count; device++) {
        (void)fprintf(stream, "%s{\"label\":\"%s\",\"name\":", device ? "," : "", survey->members[device].label);
        json_string(stream, survey->members[device].name);
        (void)fprintf(stream, ",\"total_ns\":%.0f}", decision->alone[device]);
    }
    (void)fputs("],\"kernels\":[", stream);
    for (size_t stage = 1; stage < survey->stage_count; stage++) {
        (void)fputs(stage > 1 ? "," : "", stream);
        json_kernel(decision, stage, stream);
    }
    (void)fputs("],\"flows\":[", stream);
    for (size_t i = 0; i < decision->problem.flow_count; i++) {
        (void)fputs(i ? "," : "", stream);
        json_flow(decision, &decision->problem.flows[i], stream);
    }
    (void)fputs("]}\n", stream);
}

void write_plan(const struct decision *decision, FILE *stream)
{
    const struct survey *survey = decision->survey;
    (void)fprintf(stream,
                  PLAN_HEADING
                  " %d\n\n"
                  "# Each line has a kernel and its device. Name this file in WEFT_PLAN to use it.\n"
                  "# A kernel whose device is absent runs on the CPU. One that is not listed is placed by its\n"
                  "# timings, unless a line such as \"* cpu\" places all others.\n",
                  PLAN_VERSION);
    for (size_t device = 0; device < survey->member_count; device++) {
        (void)fprintf(stream, "#   %-*s ", TIME_COLUMNS, survey->members[device].label);
        print_safely(stream, survey->members[device].name);
        (void)fputc('\n', stream);
    }
    (void)fputc('\n', stream);
    int columns = name_columns(survey);
    for (size_t stage = 1; stage < survey->stage_count; stage++) {
        struct bytes name = {0};
        plan_append_name(&name, name_of(survey, stage));
        if (!name.failed) {
            (void)fprintf(stream, "%-*s  %-*s #", columns, name.data, TIME_COLUMNS, label_of(decision, stage));
            for (size_t device = 0; device < survey->member_count; device++)
                (void)fprintf(stream, "%s %s %s", device ? "," : "", survey->members[device].label,
                              as_time_or_dash(time_on(decision, stage, device)).text);
            (void)fputc('\n', stream);
        }
        bytes_free(&name);
    }
}
