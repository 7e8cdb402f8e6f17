/* See includes.h. */
#include "core/includes.h"

#include "formats/compile_request.h"
#include "util/file.h"
#include "util/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct hash absent = {{0}};

static bool read_plain_file(const char *path, struct bytes *answer)
{
    /* Opening a pipe or a device could block, or have effects. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bytes_append_u64(answer, status.st_dev);
    bytes_append_u64(answer, status.st_ino);
    bool is_too_large = (uint64_t)status.st_size > source_size_limit();
    if (is_too_large)
        source_size_explain(answer, "#error this file passes");
    bool complete = is_too_large || file_read(file, source_size_limit(), answer);
    close(file);
    return complete;
}

/* A file that cannot be read just now is not absent: the search would go on, and might find another of that name. */
static bool read_local_file(const char *path, struct bytes *answer)
{
    errno = 0;
    bool found = read_plain_file(path, answer);
    answer->failed |= !found && errno && !file_is_out_of_reach(errno);
    return found;
}

static bool (*file_reader)(const char *path, struct bytes *answer) = read_local_file;

void includes_redirect(bool (*reader)(const char *path, struct bytes *answer))
{
    file_reader = reader;
}

bool includes_are_redirected(void)
{
    return file_reader != read_local_file;
}

/* Appends the file's identity and its contents to an empty `answer`, and returns the hash of the contents. */
static struct hash read_file(const char *path, struct bytes *answer)
{
    if (!file_reader(path, answer))
        return absent;
    struct reader reader = {.rest = bytes_span(answer)};
    read_hash(&reader);
    return reader.failed ? absent : hash_span(reader.rest);
}

bool includes_read(const char *path, struct bytes *answer, struct bytes *tried)
{
    struct hash contents = read_file(path, answer);
    bytes_append_string(tried, path);
    bytes_append_hash(tried, contents);
    return !hash_equal(contents, absent);
}

bool includes_unchanged(struct span tried)
{
    struct reader reader = {.rest = tried};
    bool same = true;
    while (same && reader.rest.size) {
        struct bytes contents = {0};
        const char *path = read_string(&reader);
        same = hash_equal(read_hash(&reader), read_file(path, &contents)) && !reader.failed && !contents.failed;
        bytes_free(&contents);
    }
    return same;
}
