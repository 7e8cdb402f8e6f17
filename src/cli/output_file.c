/* See output_file.h. */
#include "cli/output_file.h"

#include "cli/cli.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard(const FILE *stream)
{
    return stream == stdout || stream == stderr;
}

static bool is_file_of(const char *path, FILE *stream)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(fileno(stream), &opened) == 0 && S_ISREG(named.st_mode) &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* Opened anew, these would overwrite what the program printed to a file. */
static FILE *standard_stream(const char *path)
{
    if (strcmp(path, "/dev/stderr") == 0)
        return stderr;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0 || is_file_of(path, stdout))
        return stdout;
    return is_file_of(path, stderr) ? stderr : NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

/* Makes a write past `ulimit -f` fail like any other. Unlike SIG_IGN, a handler does not pass to the user's program. */
static void survive_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        (void)signal(SIGXFSZ, SIG_IGN);
}

int output_open_log(struct output_file *file, const char *path)
{
    *file = (struct output_file){.path = path};
    if (!path || (file->stream = standard_stream(path)))
        return STATUS_SUCCESS;
    survive_size_limit();
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    file->was_created = descriptor >= 0;
    if (descriptor < 0 && errno == EEXIST)
        descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    return file->stream ? STATUS_SUCCESS : complain(STATUS_FAILURE, "cannot write %s: %m", path);
}

/* Returns the descriptor of a new, empty draft with the stream's group and permissions, or -1. */
static int make_draft(struct output_file *file)
{
    struct stat old;
    int folder_bytes = (int)(strrchr(file->target, '/') - file->target);
    (void)snprintf(file->draft, sizeof file->draft, "%.*s/.weft-XXXXXX", folder_bytes, file->target);
    int draft = fstat(fileno(file->stream), &old) == 0 ? mkostemp(file->draft, O_CLOEXEC) : -1;
    if (draft < 0)
        return -1;
    if (fchown(draft, old.st_uid, old.st_gid) != 0) {
        unlink(file->draft);
        close(draft);
        errno = EPERM;
        return -1;
    }
    /* Not every file system has permissions. */
    (void)fchmod(draft, old.st_mode & ACCESSPERMS);
    return draft;
}

/* Whoever passed a descriptor, or has a hard link or a container's mount of the file, would not see a new one. */
static bool can_replace(struct output_file *file)
{
    struct statx old;
    return !starts_with(file->path, "/dev/fd/") && !starts_with(file->path, "/proc/") &&
           statx(fileno(file->stream), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &old) == 0 && S_ISREG(old.stx_mode) &&
           old.stx_uid == geteuid() && old.stx_nlink == 1 && !(old.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
           realpath(file->path, file->target);
}

int output_open(struct output_file *file, const char *path)
{
    int status = output_open_log(file, path);
    if (!file->stream || is_standard(file->stream) || !can_replace(file))
        return status;
    /* Only a trial: until the result begins there is nothing on the disk that a signal could leave behind. */
    int draft = make_draft(file);
    if (draft < 0) {
        *file->draft = 0;
        if (errno == EACCES || errno == EROFS || errno == EPERM)
            return STATUS_SUCCESS;
        status = complain(STATUS_FAILURE, "cannot write %s: %m", path);
        output_close(file);
        return status;
    }
    unlink(file->draft);
    close(draft);
    if (file->was_created)
        unlink(file->target);
    file->was_created = false;
    return STATUS_SUCCESS;
}

bool output_is_same(const struct output_file *first, const struct output_file *second)
{
    return first->stream && second->stream &&
           (first->stream == second->stream || (*first->target && strcmp(first->target, second->target) == 0) ||
            (!is_standard(first->stream) && is_file_of(first->path, second->stream)));
}

/* If there is no draft after all, the writes go nowhere. */
static void turn_to_draft(struct output_file *file)
{
    int draft = make_draft(file);
    if (draft < 0) {
        file->error = errno;
        *file->draft = 0;
        draft = open("/", O_PATH | O_CLOEXEC);
    }
    dup3(draft, fileno(file->stream), O_CLOEXEC);
    close(draft);
}

FILE *output_begin(struct output_file *file)
{
    if (!file->has_begun && *file->draft)
        turn_to_draft(file);
    /* That fails for a pipe or a terminal, which have nothing to empty. */
    else if (!file->has_begun && !is_standard(file->stream) && ftruncate(fileno(file->stream), 0) != 0)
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
    bool has_draft = file->has_begun && *file->draft, has_failed = ferror(stream);
    if (fclose(stream) != 0 && !file->error)
        file->error = errno;
    if (has_draft && (file->error || has_failed))
        unlink(file->draft);
    if (file->error)
        return complain(STATUS_FAILURE, "cannot write %s: %s", file->path, strerror(file->error));
    if (has_failed)
        return complain(STATUS_FAILURE, "cannot write all of %s", file->path);
    if (has_draft && rename(file->draft, file->target) != 0)
        return complain(STATUS_FAILURE, "cannot replace %s: %m; the result is in %s", file->path, file->draft);
    return STATUS_SUCCESS;
}

int output_finish(struct output_file *file, const void *data, size_t size)
{
    if (fwrite(data, 1, size, output_begin(file)) != size && !file->error)
        file->error = errno;
    return output_close(file);
}
