/* See source.h. */
#include "cli/source.h"

#include "cli/cli.h"
#include "cli/terminal.h"
#include "util/words.h"

#include <stdio.h>
#include <string.h>

enum { LARGEST_SOURCE = 256 << 20 };

int read_source(const char *path, struct bytes *text)
{
    FILE *file = fopen(path, "rbe");
    char piece[BUFSIZ];
    for (size_t size;
         file && text->size <= LARGEST_SOURCE && !text->failed && (size = fread(piece, 1, sizeof piece, file));) {
        bytes_append(text, piece, size);
        if (size < sizeof piece)
            break;
    }
    int status = STATUS_SUCCESS;
    if (!file || ferror(file) || text->failed)
        status = complain(STATUS_FAILURE, "cannot read %s: %m", path);
    else if (text->size > LARGEST_SOURCE)
        status = complain(STATUS_FAILURE, "%s is larger than %d MiB", path, LARGEST_SOURCE >> 20);
    if (file)
        (void)fclose(file);
    return status;
}

void append_build_options(struct bytes *options, const char *given, const char *path)
{
    const char *slash = strrchr(path, '/');
    bytes_printf(options, "%s -I ", given);
    bytes_append_word(options, slash ? (struct span){path, (size_t)(slash + 1 - path)} : string_span("."));
}

void print_build_log(const char *log, const char *path)
{
    static const char own_text[] = "<source>:";
    for (const char *place; (place = strstr(log, own_text)); log = place + strlen(own_text)) {
        (void)fwrite(log, 1, (size_t)(place - log), stderr);
        print_safely(stderr, path);
        (void)fputc(':', stderr);
    }
    (void)fputs(log, stderr);
}
