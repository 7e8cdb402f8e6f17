/* Puts included files into the source, for a compiler that cannot ask for them: a vendor's on a server, whose client
 * has the files. There is no preprocessor here. Every include with a plain name is replaced if its file is found, also
 * one that a condition skips, and all others are left to the compiler. */
#include "core/includes.h"

#include "formats/compile_request.h"
#include "util/list.h"
#include "util/text.h"
#include "util/words.h"

#include <stdlib.h>

enum { MAX_DEPTH = 64 };

/* A path that was tried. */
struct file {
    struct list link;
    struct bytes path, answer;
    bool is_found;
};

struct expansion {
    struct bytes words; /* of the options */
    struct span headers;
    struct list files;
    struct bytes *out;
    uint64_t limit; /* on its size */
};

/* A text that is being copied. */
struct frame {
    const struct frame *outer;
    const char *path; /* NULL for the program's own text */
    struct hash identity;
    unsigned depth;
};

static const struct file *try_path(struct expansion *expansion, struct span folder, struct span name)
{
    struct file *file = calloc(1, sizeof *file);
    if (file)
        bytes_printf(&file->path, "%.*s%s%.*s", (int)folder.size, folder.data, folder.size ? "/" : "", (int)name.size,
                     name.data);
    if (!file || file->path.failed) {
        free(file);
        expansion->out->failed = true;
        return NULL;
    }
    LIST_FOR_EACH (link, &expansion->files) {
        const struct file *known = CONTAINER_OF(link, struct file, link);
        if (strcmp(known->path.data, file->path.data) != 0)
            continue;
        bytes_free(&file->path);
        free(file);
        return known->is_found ? known : NULL;
    }
    struct bytes tried = {0};
    file->is_found = includes_read(file->path.data, &file->answer, &tried);
    expansion->out->failed |= file->answer.failed;
    bytes_free(&tried);
    list_append(&expansion->files, &file->link);
    return file->is_found ? file : NULL;
}

static bool is_embedded(const struct expansion *expansion, struct span name)
{
    struct build_input header;
    for (struct reader reader = {.rest = expansion->headers}; build_input_read(&reader, &header);)
        if (span_equal(string_span(header.name), name))
            return true;
    return false;
}

/* In the order of docs/programs.md. */
static const struct file *find(struct expansion *expansion, const struct frame *frame, struct span name, bool is_quoted)
{
    const struct span nowhere = {"", 0};
    if (name.data[0] == '/')
        return try_path(expansion, nowhere, name);
    const char *slash = is_quoted && frame->path ? strrchr(frame->path, '/') : NULL;
    const struct file *file =
        slash ? try_path(expansion, (struct span){frame->path, (size_t)(slash - frame->path)}, name) : NULL;
    if (!file && is_embedded(expansion, name))
        return NULL;
    const char *word = expansion->words.data, *end = word + expansion->words.size;
    for (; !file && word < end; word += strlen(word) + 1)
        if (strncmp(word, "-I", 2) == 0 && (word += word[2] ? 2 : 3) < end)
            file = try_path(expansion, string_span(word), name);
    return file ? file : try_path(expansion, string_span("."), name);
}

/* Skips blanks, and then `word` if that follows. */
static bool take(struct span *rest, const char *word)
{
    while (rest->size && (*rest->data == ' ' || *rest->data == '\t'))
        *rest = (struct span){rest->data + 1, rest->size - 1};
    size_t length = strlen(word);
    if (rest->size < length || memcmp(rest->data, word, length) != 0)
        return false;
    *rest = (struct span){rest->data + length, rest->size - length};
    return true;
}

/* With its end, which is LF, CRLF or CR. */
static struct span first_line(struct span text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
        size++;
    size += size + 1 < text.size && text.data[size] == '\r' && text.data[size + 1] == '\n';
    return (struct span){text.data, size + (size < text.size)};
}

/* Whether a block comment is open after the line. */
static bool ends_in_comment(struct span line, bool in_comment)
{
    char quote = 0;
    for (size_t i = 0; i + 1 < line.size; i++) {
        char here = line.data[i], next = line.data[i + 1];
        if (quote && here == '\\') {
            i++;
        } else if (quote) {
            quote = here == quote ? 0 : quote;
        } else if (in_comment ? here == '*' && next == '/' : here == '/' && next == '*') {
            in_comment = !in_comment;
            i++;
        } else if (!in_comment && here == '/' && next == '/') {
            break;
        } else if (!in_comment && (here == '"' || here == '\'')) {
            quote = here;
        }
    }
    return in_comment;
}

static void write_position(struct bytes *out, size_t line, const char *path)
{
    bytes_printf(out, "#line %zu \"", line);
    for (const char *letter = path ? path : "<source>"; *letter; letter++)
        bytes_printf(out, strchr("\"\\", *letter) ? "\\%c" : "%c", *letter == '\n' ? ' ' : *letter);
    bytes_printf(out, "\"\n");
}

/* The macro that stands for a file's `#pragma once`. */
static void write_guard(struct bytes *out, const char *directive, struct hash identity)
{
    bytes_printf(out, "%s __weft_once_", directive);
    for (size_t i = 0; i < sizeof identity.bytes; i++)
        bytes_printf(out, "%02x", identity.bytes[i]);
}

static void expand(struct expansion *expansion, const struct frame *frame, struct span text);

/* A file that includes itself has a guard, or is an error anyway. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void insert(struct expansion *expansion, const struct frame *outer, const struct file *file)
{
    struct reader reader = {.rest = bytes_span(&file->answer)};
    struct frame frame = {outer, file->path.data, read_hash(&reader), outer->depth + 1};
    for (; outer->path; outer = outer->outer)
        if (hash_equal(outer->identity, frame.identity))
            return;
    write_guard(expansion->out, "#ifndef", frame.identity);
    bytes_printf(expansion->out, "\n");
    write_position(expansion->out, 1, frame.path);
    expand(expansion, &frame, reader.rest);
    bytes_printf(expansion->out, "\n\n#endif\n");
}

/* Replaces a directive that must not stay, and takes it off the front of the line. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void replace_directive(struct expansion *expansion, const struct frame *frame, struct span *line, size_t number)
{
    struct span rest = *line;
    if (!take(&rest, "#"))
        return;
    if (frame->path && take(&rest, "pragma")) {
        if (take(&rest, "once")) {
            write_guard(expansion->out, "#define", frame->identity);
            *line = rest;
        }
        return;
    }
    if (frame->depth == MAX_DEPTH || !take(&rest, "include"))
        return;
    bool is_quoted = take(&rest, "\"");
    const char *end = is_quoted || take(&rest, "<") ? memchr(rest.data, is_quoted ? '"' : '>', rest.size) : NULL;
    size_t length = end ? (size_t)(end - rest.data) : 0;
    const struct file *file = length ? find(expansion, frame, (struct span){rest.data, length}, is_quoted) : NULL;
    if (!file)
        return;
    insert(expansion, frame, file);
    write_position(expansion->out, number, frame->path);
    *line = (struct span){end + 1, rest.size - length - 1};
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void expand(struct expansion *expansion, const struct frame *frame, struct span text)
{
    struct span marked = text;
    if (take(&marked, BYTE_ORDER_MARK))
        text = marked;
    bool in_comment = false;
    for (size_t number = 1; text.size && !expansion->out->failed && expansion->out->size <= expansion->limit;
         number++) {
        struct span line = first_line(text);
        text = (struct span){text.data + line.size, text.size - line.size};
        if (!in_comment)
            replace_directive(expansion, frame, &line, number);
        in_comment = ends_in_comment(line, in_comment);
        bytes_append(expansion->out, line.data, line.size);
    }
}

bool includes_expand(struct span source, const char *options, struct span headers, struct bytes *out)
{
    struct expansion expansion = {.headers = headers, .out = out, .limit = out->size + source_size_limit()};
    size_t start = out->size;
    list_init(&expansion.files);
    char *words = bytes_extend(&expansion.words, strlen(options) + 1);
    const char *end = words ? split_words(options, words) : NULL;
    expansion.words.size = end ? (size_t)(end - words) : 0;
    out->failed |= !words;
    expand(&expansion, &(struct frame){0}, source);
    bool fits = out->size <= expansion.limit;
    if (!fits) {
        out->size = start;
        source_size_explain(out, "#error with its includes, the source passes");
    }
    for (struct list *link; (link = list_pop(&expansion.files));) {
        struct file *file = CONTAINER_OF(link, struct file, link);
        bytes_free(&file->path);
        bytes_free(&file->answer);
        free(file);
    }
    bytes_free(&expansion.words);
    return fits && !out->failed;
}
