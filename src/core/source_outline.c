/* See source_outline.h. */
#include "core/source_outline.h"

#include "util/arithmetic.h"
#include "util/text.h"

enum treatment { KEEP, KEEP_AND_MARK, REFUSE };

/* By the start of what follows the `#`. All others are dropped. */
static const struct directive {
    const char *start;
    enum treatment treatment;
} directives[] = {
    {"if", KEEP_AND_MARK}, {"el", KEEP_AND_MARK}, {"endif", KEEP},    {"define", KEEP},
    {"undef", KEEP},       {"include", REFUSE},   {"import", REFUSE},
};

/* Joins the lines that a backslash continues, and ends every line with a line feed. */
static void join_lines(struct span source, struct bytes *out)
{
    for (const char *at = source.data, *end = at + source.size; at < end; at++) {
        const char *next = at + (*at == '\\');
        while (*at == '\\' && next < end && (*next == ' ' || *next == '\t'))
            next++;
        if (next == end || (*next != '\n' && *next != '\r')) {
            bytes_append(out, *at ? at : " ", 1);
            continue;
        }
        if (*at != '\\')
            bytes_append(out, "\n", 1);
        at = next + (*next == '\r' && next + 1 < end && next[1] == '\n');
    }
    bytes_append(out, "\n", 1);
}

/* Appends the line at `text` with a space for each comment, and returns the next. */
static const char *take_line(const char *text, struct bytes *line)
{
    for (char quote = 0; *text && *text != '\n';) {
        size_t length = quote && text[0] == '\\' && text[1] != '\n' ? 2 : 1;
        if (!quote && text[0] == '/' && text[1] == '/') {
            text += strcspn(text, "\n");
        } else if (!quote && text[0] == '/' && text[1] == '*') {
            const char *close = strstr(text + 2, "*/");
            text = close ? close + 2 : text + strlen(text);
            bytes_append(line, " ", 1);
        } else {
            if (*text == quote)
                quote = 0;
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            bytes_append(line, text, length);
            text += length;
        }
    }
    return text + (*text == '\n');
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\f\v");
}

/* NULL for a line that has no bearing on the branches. */
static const struct directive *directive_of(const char *line)
{
    static const struct directive obscure = {"", REFUSE};
    line = skip_blanks(line);
    if (starts_with(line, "%:") || strstr(line, "?\?=") || strstr(line, "?\?/") || strstr(line, "pop_macro"))
        return &obscure;
    const char *name = *line == '#' ? skip_blanks(line + 1) : "";
    for (size_t i = 0; i < COUNT_OF(directives); i++)
        if (starts_with(name, directives[i].start))
            return &directives[i];
    return NULL;
}

/* NVIDIA's compiler would need two tries for a kernel without an argument. */
static void mark(struct bytes *outline, size_t number)
{
    bytes_printf(outline, "__kernel void weft_branch_%zu(__global int *weft_argument) {}\n", number);
}

bool source_outline(struct span source, struct bytes *outline)
{
    struct bytes joined = {0}, line = {0};
    join_lines(source, &joined);
    size_t branches = 0;
    for (const char *text = joined.failed ? "" : joined.data; *text;) {
        line.size = 0;
        text = take_line(text, &line);
        const struct directive *directive = line.size && !line.failed ? directive_of(line.data) : NULL;
        if (!directive)
            continue;
        bytes_printf(outline, "%s\n", directive->treatment == REFUSE ? "#error" : line.data);
        if (directive->treatment != KEEP)
            mark(outline, ++branches);
    }
    mark(outline, 0);
    outline->failed |= joined.failed || line.failed;
    bytes_free(&joined);
    bytes_free(&line);
    return branches || outline->failed;
}
