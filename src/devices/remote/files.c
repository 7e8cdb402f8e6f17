/* Giving the server's compiler the files that a build includes.
 *
 * A server must not be able to read whatever it likes. Macros can compute an include's name, so only a preprocessor
 * could tell exactly which files a build needs. The server gets a path that is one of the build's folders followed by a
 * name that the build spells out, or by a way down to something named like a source file. */
#include "core/includes.h"
#include "devices/remote/remote.h"
#include "util/arithmetic.h"
#include "util/words.h"

#include <limits.h>
#include <stdlib.h>

/* How much of a text counts. */
enum trust {
    TRUST_INCLUDES, /* a file that the server has picked: the names in its includes */
    TRUST_MACROS,   /* a file that the build names: also those in its macros */
    TRUST_PATHS,    /* the program's own text: also paths without quotes, which a macro may add */
};

/* Drops "." and repeated or final slashes, so the working directory is empty. False if the path is too long. */
static bool tidy_path(struct span text, char path[PATH_MAX])
{
    if (text.size >= PATH_MAX || memchr(text.data, 0, text.size))
        return false;
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool starts_part = !i || text.data[i - 1] == '/', ends_part = i + 1 == text.size || text.data[i + 1] == '/';
        if (text.data[i] == '/' ? !i || (size && path[size - 1] != '/')
                                : text.data[i] != '.' || !starts_part || !ends_part)
            path[size++] = text.data[i];
    }
    path[size > 1 && path[size - 1] == '/' ? size - 1 : size] = 0;
    return true;
}

static void add_path(struct bytes *list, struct span text)
{
    char path[PATH_MAX];
    if (tidy_path(text, path))
        bytes_append(list, path, strlen(path) + 1);
}

/* It may be a file or a folder. Slashes alone are a division or a comment. */
static void add_bare_path(struct file_rights *rights, struct span text)
{
    char path[PATH_MAX];
    if (!tidy_path(text, path) || strcmp(path, "/") == 0)
        return;
    add_path(&rights->names, text);
    add_path(&rights->folders, text);
}

/* Any quote may open a name, since a stray one can come first: in a comment, or in the numbers before a file's text. */
static void add_quoted_names(struct file_rights *rights, struct span line)
{
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] != '"' && line.data[i] != '<')
            continue;
        const char *name = line.data + i + 1;
        const char *end = memchr(name, line.data[i] == '"' ? '"' : '>', min_u64(line.size - i - 1, PATH_MAX));
        if (end)
            add_path(&rights->names, (struct span){name, (size_t)(end - name)});
    }
}

static void add_bare_paths(struct file_rights *rights, struct span line)
{
    for (size_t start = 0, i = 0; i <= line.size; i++) {
        if (i < line.size && !strchr(" \t\r\n\\(),", line.data[i]))
            continue;
        if (memchr(line.data + start, '/', i - start))
            add_bare_path(rights, (struct span){line.data + start, i - start});
        start = i + 1;
    }
}

static bool mentions(struct span line, const char *word)
{
    return memchr(line.data, '#', line.size) && memmem(line.data, line.size, word, strlen(word));
}

/* Takes a line, with those that backslashes join to it. */
static struct span read_line(struct reader *reader)
{
    struct span rest = reader->rest;
    size_t size = 0;
    for (bool is_joined = false; size < rest.size; size++) {
        char letter = rest.data[size];
        if ((letter == '\n' || letter == '\r') && !is_joined)
            break;
        is_joined = letter == '\\' || (is_joined && letter == '\r');
    }
    read_bytes(reader, min_u64(size + 1, rest.size));
    return (struct span){rest.data, size};
}

static void add_text(struct file_rights *rights, struct span text, enum trust trust)
{
    for (struct reader reader = {.rest = text}; reader.rest.size;) {
        struct span line = read_line(&reader);
        if (!mentions(line, "include") && (trust == TRUST_INCLUDES || !mentions(line, "define")))
            continue;
        add_quoted_names(rights, line);
        if (trust == TRUST_PATHS)
            add_bare_paths(rights, line);
    }
}

static void add_options(struct file_rights *rights, const char *options)
{
    char *words = malloc(strlen(options) + 1);
    const char *end = words ? split_words(options, words) : NULL;
    rights->folders.failed |= !words;
    for (const char *word = words, *previous = ""; end && word < end; previous = word, word += strlen(word) + 1) {
        if (strcmp(previous, "-I") == 0) {
            add_path(&rights->folders, string_span(word));
        } else if (strncmp(word, "-I", 2) == 0) {
            add_path(&rights->folders, string_span(word + 2));
        } else if (strchr(word, '=')) {
            add_quoted_names(rights, string_span(word));
            add_bare_path(rights, string_span(strchr(word, '=') + 1));
        }
    }
    free(words);
}

bool file_rights_init(struct file_rights *rights, const struct driver_order *order)
{
    *rights = (struct file_rights){0};
    if (order->kind != DRIVER_SOURCE)
        return true;
    add_path(&rights->folders, string_span("."));
    add_options(rights, order->options);
    add_text(rights, order->text, TRUST_PATHS);
    add_text(rights, order->headers, TRUST_PATHS);
    return !rights->folders.failed && !rights->names.failed;
}

void file_rights_free(struct file_rights *rights)
{
    bytes_free(&rights->folders);
    bytes_free(&rights->names);
}

/* What follows the folder in the path, or NULL. */
static const char *path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0)
        return NULL;
    if (!length || folder[length - 1] == '/')
        return path + length;
    return path[length] == '/' ? path + length + 1 : NULL;
}

/* The first for NULL, and NULL after the last. */
static const char *next_path(const struct bytes *list, const char *path)
{
    size_t offset = path ? (size_t)(path - list->data) + strlen(path) + 1 : 0;
    return offset < list->size ? list->data + offset : NULL;
}

static bool is_named(const struct file_rights *rights, const char *path)
{
    for (const char *folder = NULL; (folder = next_path(&rights->folders, folder));) {
        const char *rest = path_within(path, folder);
        for (const char *name = NULL; rest && (name = next_path(&rights->names, name));)
            if (strcmp(name, rest) == 0)
                return true;
    }
    return false;
}

static bool is_source_nearby(const struct file_rights *rights, const char *path)
{
    static const char *const suffixes[] = {".h", ".cl", ".clh", ".inc", ".inl"};
    const char *suffix = strrchr(path, '.');
    bool is_source = false;
    for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
        is_source |= strcmp(suffix, suffixes[i]) == 0;
    for (const char *folder = NULL; is_source && (folder = next_path(&rights->folders, folder));) {
        const char *rest = path_within(path, folder);
        if (rest && *rest != '/' && !strstr(rest, "../"))
            return true;
    }
    return false;
}

/* Also allows what the file includes in turn. */
static bool read_allowed_file(struct file_rights *rights, const char *path, struct bytes *file)
{
    bool named = is_named(rights, path);
    struct bytes tried = {0};
    bool is_found = (named || is_source_nearby(rights, path)) && includes_read(path, file, &tried) && !file->failed &&
                    file->size <= WIRE_MAX_DATA_BYTES;
    bytes_free(&tried);
    rights->names.failed |= file->failed;
    if (!is_found)
        return false;
    const char *slash = strrchr(path, '/');
    if (slash)
        add_path(&rights->folders, (struct span){path, (size_t)(slash + 1 - path)});
    add_text(rights, bytes_span(file), named ? TRUST_MACROS : TRUST_INCLUDES);
    return true;
}

bool remote_on_ask_file(struct session *session, const struct wire_ask_file *ask_file, struct span data)
{
    /* Only a later call of a handler ends the request. */
    pthread_mutex_lock(&session->lock);
    const struct remote_request *request = request_find(session, ask_file->request);
    struct file_rights *rights = request ? request->rights : NULL;
    pthread_mutex_unlock(&session->lock);
    if (!rights)
        return false;
    char path[PATH_MAX] = "";
    struct bytes file = {0};
    bool is_found = tidy_path(data, path) && read_allowed_file(rights, path, &file);
    LINK_SEND(session->link, WIRE_FILE, .file = {ask_file->question, is_found},
              .data = is_found ? bytes_span(&file) : (struct span){0});
    link_flush(session->link);
    bytes_free(&file);
    return true;
}
