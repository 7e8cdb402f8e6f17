/* See plan.h. */
#include "formats/plan.h"

#include "formats/device_list.h"
#include "util/arithmetic.h"
#include "util/text.h"

#include <stdlib.h>

enum { MAX_WORDS = 2, MAX_POSITION_DIGITS = 4 };

static const char blanks[] = " \t\r";

/* Returns what follows the number, or NULL. */
static const char *parse_position(const char *text, unsigned *position)
{
    size_t digits = strspn(text, "0123456789");
    *position = (unsigned)strtoul(text, NULL, 10);
    return digits && digits <= MAX_POSITION_DIGITS ? text + digits : NULL;
}

static bool device_label_parse(const char *text, struct device_label *label)
{
    *label = (struct device_label){.kind = device_kind_at(text)};
    const char *rest = label->kind ? text + strlen(label->kind) : NULL;
    if (rest && *rest == ':' && (rest = parse_position(rest + 1, &label->position)) && *rest == '.') {
        label->names_entry = true;
        label->entry = label->position;
        rest = parse_position(rest + 1, &label->position);
    }
    return rest && !*rest;
}

/* Decodes the text after an opening quote, in place. Returns what follows the closing one, or NULL. */
static char *unquote(char *text)
{
    char *end = text;
    for (; *text != '"'; text++) {
        if (!*text)
            return NULL;
        if (*text != '\\') {
            *end++ = *text;
        } else if (text[1] == '"' || text[1] == '\\') {
            *end++ = *++text;
        } else if (text[1] == 'x' && hex_digit(text[2]) >= 0 && hex_digit(text[3]) >= 0) {
            *end++ = (char)(hex_digit(text[2]) * 16 + hex_digit(text[3]));
            text += 3;
        } else {
            return NULL;
        }
    }
    *end = 0;
    return text + 1;
}

struct line {
    char *words[MAX_WORDS];
    size_t count;
    bool begins_quoted;
};

/* Returns what is wrong, or NULL. */
static const char *split_line(char *text, struct line *line)
{
    *line = (struct line){0};
    for (text += strspn(text, blanks); *text && *text != '#'; text += strspn(text, blanks)) {
        if (line->count == MAX_WORDS)
            return "there is more than a kernel and a device; a comment begins with #";
        bool is_quoted = *text == '"';
        line->begins_quoted |= is_quoted && !line->count;
        line->words[line->count++] = text + is_quoted;
        text = is_quoted ? unquote(text + 1) : text + strcspn(text, " \t\r#");
        if (!text)
            return "a name in quotes has no end, or an escape other than \\\", \\\\ and \\xHH";
        if (is_quoted || !*text)
            continue;
        bool ends_line = *text == '#';
        *text = 0;
        text += !ends_line;
    }
    return line->count == 1 ? "expected a kernel and a device" : NULL;
}

static const char *parse_line(char *text, unsigned number, struct plan *plan)
{
    struct line line;
    const char *problem = split_line(text, &line);
    if (problem || !line.count)
        return problem;
    if (!line.begins_quoted && strcmp(line.words[0], PLAN_HEADING) == 0) {
        char *end = NULL;
        return strtol(line.words[1], &end, 10) == PLAN_VERSION && !*end ? NULL
                                                                        : "this Weft reads only plans of version 1";
    }
    struct plan_entry *entry = &plan->entries[plan->count++];
    entry->kernel = !line.begins_quoted && strcmp(line.words[0], "*") == 0 ? NULL : line.words[0];
    entry->line = number;
    return device_label_parse(line.words[1], &entry->device)
               ? NULL
               : "the device must be cpu, cuda, bridge or remote, maybe with a number as in cuda:1";
}

static int compare_kernels(const void *left, const void *right)
{
    const char *a = ((const struct plan_entry *)left)->kernel, *b = ((const struct plan_entry *)right)->kernel;
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static bool parse_lines(size_t size, struct plan *plan, struct bytes *problem)
{
    char *line = plan->names + (size ? byte_order_mark_bytes(plan->names) : 0), *end = plan->names + size;
    for (unsigned number = 1; line < end; number++) {
        /* A line ends with LF, CRLF or CR. */
        char *stop = line + strcspn(line, "\r\n"), *next = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
        bool has_nul = stop < end && !*stop;
        *stop = 0;
        const char *reason = has_nul ? "the file is not text in UTF-8" : parse_line(line, number, plan);
        if (reason) {
            bytes_printf(problem, "line %u: %s", number, reason);
            return false;
        }
        line = next;
    }
    qsort(plan->entries, plan->count, sizeof *plan->entries, compare_kernels);
    for (const struct plan_entry *entry = plan->entries + 1; entry < plan->entries + plan->count; entry++) {
        if (compare_kernels(entry - 1, entry) != 0)
            continue;
        bytes_printf(problem, "line %u: line %u places the same kernel", (unsigned)max_u64(entry[-1].line, entry->line),
                     (unsigned)min_u64(entry[-1].line, entry->line));
        return false;
    }
    return true;
}

bool plan_parse(struct span text, struct plan *plan, struct bytes *problem)
{
    size_t lines = 1;
    for (size_t i = 0; i < text.size; i++)
        lines += text.data[i] == '\n' || text.data[i] == '\r';
    *plan = (struct plan){calloc(lines, sizeof *plan->entries), 0, calloc(text.size + 1, 1)};
    if (plan->entries && plan->names) {
        memcpy(plan->names, text.size ? text.data : "", text.size);
        if (parse_lines(text.size, plan, problem))
            return true;
    } else {
        bytes_printf(problem, "out of memory");
    }
    plan_free(plan);
    return false;
}

void plan_free(struct plan *plan)
{
    free(plan->entries);
    free(plan->names);
    *plan = (struct plan){0};
}

const struct plan_entry *plan_find(const struct plan *plan, const char *kernel)
{
    if (!plan->count)
        return NULL;
    const struct plan_entry key = {.kernel = kernel};
    const struct plan_entry *entry = bsearch(&key, plan->entries, plan->count, sizeof key, compare_kernels);
    return entry || plan->entries[0].kernel ? entry : plan->entries;
}

void plan_append_name(struct bytes *text, const char *kernel)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.";
    if (*kernel && !kernel[strspn(kernel, plain)]) {
        bytes_printf(text, "%s", kernel);
        return;
    }
    bytes_printf(text, "\"");
    for (const unsigned char *next = (const unsigned char *)kernel; *next; next++) {
        if (*next == '"' || *next == '\\')
            bytes_printf(text, "\\%c", *next);
        else if (*next < ' ' || *next > '~')
            bytes_printf(text, "\\x%02x", *next);
        else
            bytes_printf(text, "%c", *next);
    }
    bytes_printf(text, "\"");
}
