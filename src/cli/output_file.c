/* See output_file.h. */
#include "cli/output_file.h"

#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard(const FILE *stream)
{
    return stream == stdout || stream == stderr;
}

int output_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.path = path};
    if (!path)
        return STATUS_SUCCESS;
    /* Opened anew, these would overwrite what the program printed to a file. */
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        file->stream = stdout;
    else if (strcmp(path, "/dev/stderr") == 0)
        file->stream = stderr;
    if (file->stream)
        return STATUS_SUCCESS;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    file->was_created = descriptor >= 0;
    if (descriptor < 0 && errno == EEXIST)
        descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    return file->stream ? STATUS_SUCCESS : complain(STATUS_FAILURE, "cannot write %s: %m", path);
}

bool output_is_same(const struct output_file *first, const struct output_file *second)
{
    struct stat a, b;
    if (!first->stream || !second->stream)
        return false;
    return first->stream == second->stream ||
           (fstat(fileno(first->stream), &a) == 0 && fstat(fileno(second->stream), &b) == 0 && S_ISREG(a.st_mode) &&
            a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

FILE *output_begin(struct output_file *file)
{
    /* That fails for a pipe or a terminal, which have nothing to empty. */
    if (!file->has_begun && !is_standard(file->stream) && ftruncate(fileno(file->stream), 0) != 0)
        errno = 0;
    file->has_begun = true;
    return file->stream;
}

int output_close(struct output_file *file)
{
    FILE *stream = file->stream;
    file->stream = NULL;
    if (!stream || is_standard(stream))
        return STATUS_SUCCESS;
    if (file->was_created && !file->has_begun)
        unlink(file->path);
    bool has_failed = ferror(stream);
    if (fclose(stream) != 0)
        return complain(STATUS_FAILURE, "cannot write %s: %m", file->path);
    return has_failed ? complain(STATUS_FAILURE, "cannot write all of %s", file->path) : STATUS_SUCCESS;
}
