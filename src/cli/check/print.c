/* See print.h. */
#include "cli/check/print.h"

#include "cli/json.h"
#include "cli/terminal.h"

#include <inttypes.h>

static void print_numbers(FILE *stream, const uint64_t *numbers, uint32_t count, const char brackets[2])
{
    (void)fprintf(stream, "%.1s", brackets);
    for (uint32_t i = 0; i < count; i++)
        (void)fprintf(stream, "%s%" PRIu64, i ? "," : "", numbers[i]);
    (void)fputs(*brackets ? brackets + 1 : "", stream);
}

static void print_id(FILE *stream, const char *label, const struct finding *finding, const uint64_t id[3])
{
    (void)fputs(label, stream);
    print_numbers(stream, id, finding->dimensions, finding->dimensions > 1 ? "()" : "\0");
}

static void print_place(FILE *stream, const struct witness *witness)
{
    print_safely(stream, witness->file);
    (void)fprintf(stream, "%sline %" PRIu32, *witness->file ? ", " : "", witness->line);
}

static void print_witness(FILE *stream, const struct finding *finding, const struct witness *witness)
{
    (void)fputs("  ", stream);
    print_safely(stream, witness->action);
    if (witness->is_whole_group) {
        print_id(stream, " an asynchronous copy in group ", finding, finding->group_id);
    } else {
        print_id(stream, " work-item ", finding, witness->global_id);
        print_id(stream, ", which is ", finding, witness->local_id);
        print_id(stream, " in group ", finding, finding->group_id);
    }
    if (witness->line) {
        (void)fprintf(stream, "\n    %s", style_on(stream, STYLE_FAINT));
        print_place(stream, witness);
        (void)fprintf(stream, "%s%s", *witness->text ? ": " : "", style_on(stream, STYLE_PLAIN));
        print_safely(stream, witness->text);
    }
    (void)fputc('\n', stream);
}

void print_finding(FILE *stream, const struct finding *finding)
{
    (void)fprintf(stream, "%skernel ", style_on(stream, STYLE_BOLD));
    print_safely(stream, finding->kernel);
    if (finding->witnesses[0].line) {
        (void)fputs(", ", stream);
        print_place(stream, &finding->witnesses[0]);
    }
    (void)fprintf(stream, ": %s", style_on(stream, STYLE_BAD));
    print_safely(stream, finding->message);
    (void)fprintf(stream, "%s\n", style_on(stream, STYLE_PLAIN));
    for (int i = 0; i < WITNESSES && *finding->witnesses[i].action; i++)
        print_witness(stream, finding, &finding->witnesses[i]);
    if (!finding->witnesses[0].line)
        (void)fputs("  no line is known: the program is SPIR-V or a binary, made without -g\n", stream);
}

static void print_json_text(FILE *stream, const char *before, const char *text)
{
    (void)fputs(before, stream);
    if (*text)
        json_string(stream, text);
    else
        (void)fputs("null", stream);
}

static void print_json_id(FILE *stream, const char *name, const struct finding *finding, const uint64_t id[3])
{
    (void)fprintf(stream, ",\"%s\":", name);
    print_numbers(stream, id, finding->dimensions, "[]");
}

static void print_json_witness(FILE *stream, const struct finding *finding, const struct witness *witness)
{
    print_json_text(stream, "{\"action\":", witness->action);
    print_json_text(stream, ",\"file\":", witness->file);
    print_json_text(stream, ",\"text\":", witness->text);
    if (witness->line)
        (void)fprintf(stream, ",\"line\":%" PRIu32, witness->line);
    else
        (void)fputs(",\"line\":null", stream);
    if (witness->is_whole_group) {
        (void)fputs(",\"global_id\":null,\"local_id\":null", stream);
    } else {
        print_json_id(stream, "global_id", finding, witness->global_id);
        print_json_id(stream, "local_id", finding, witness->local_id);
    }
    (void)fputc('}', stream);
}

void print_finding_as_json(FILE *stream, const struct finding *finding)
{
    static const char *const kinds[FINDING_KIND_COUNT] = {
        [FINDING_NONE] = "", [FINDING_BOUNDS] = "bounds", [FINDING_BARRIER] = "barrier", [FINDING_RACE] = "race"};
    print_json_text(stream, "{\"kind\":", kinds[finding->kind]);
    print_json_text(stream, ",\"kernel\":", finding->kernel);
    print_json_text(stream, ",\"message\":", finding->message);
    print_json_id(stream, "group_id", finding, finding->group_id);
    (void)fputs(",\"work_items\":[", stream);
    for (int i = 0; i < WITNESSES && *finding->witnesses[i].action; i++) {
        (void)fputs(i ? "," : "", stream);
        print_json_witness(stream, finding, &finding->witnesses[i]);
    }
    (void)fputs("]}", stream);
}
