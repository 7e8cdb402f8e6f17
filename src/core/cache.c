/* See cache.h. A file holds the contents, its own key and a checksum. */
#include "core/cache.h"

#include "formats/cache_folder.h"
#include "util/arithmetic.h"
#include "util/file.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    TRIMS_PER_FILL = 16,    /* how often the folder is measured while as much as the limit is written */
    REFRESH_SECONDS = 3600, /* a hit makes an older file new again */
};

static int open_folder(bool create)
{
    char path[PATH_MAX];
    if (!cache_size_limit() || !cache_folder_path(path))
        return -1;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT && create) {
        cache_make_folder(path);
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    struct stat status;
    if (folder < 0 || cache_trusts(folder, &status))
        return folder;
    log_message(LOG_INFO, "not using the cache %s, which another user can write", path);
    close(folder);
    return -1;
}

static bool read_entry(int file, struct hash key, struct bytes *contents)
{
    struct stat status;
    if (!cache_trusts(file, &status) || !S_ISREG(status.st_mode) || !file_read(file, cache_size_limit(), contents))
        return false;
    struct span data = bytes_span(contents);
    if (!checksum_remove(&data) || data.size < sizeof key ||
        memcmp(data.data + data.size - sizeof key, key.bytes, sizeof key) != 0)
        return false;
    contents->size = data.size - sizeof key;
    contents->data[contents->size] = 0;
    if (status.st_mtime < time(NULL) - REFRESH_SECONDS)
        futimens(file, NULL);
    return true;
}

bool cache_load(struct hash key, struct bytes *contents)
{
    int folder = open_folder(false);
    if (folder < 0)
        return false;
    char name[CACHE_NAME_BYTES];
    cache_name_file(key, name);
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    close(folder);
    if (file < 0)
        return false;
    bool found = read_entry(file, key, contents);
    close(file);
    if (!found)
        bytes_free(contents);
    return found;
}

static int newest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct cached_file *)a)->used, second = ((const struct cached_file *)b)->used;
    return (first < second) - (first > second);
}

/* Removes the files that were used longest ago, until those left fill most of the limit. */
static void trim(int folder, uint64_t limit)
{
    struct bytes list = {0};
    cache_list_files(folder, &list);
    struct cached_file *files = (struct cached_file *)list.data;
    size_t count = list.size / sizeof *files;
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if ((total += files[i].size) > limit - limit / 4)
            unlinkat(folder, files[i].name, 0);
    bytes_free(&list);
}

static void publish(int folder, struct hash key, struct span entry)
{
    char name[CACHE_NAME_BYTES], unfinished[CACHE_NAME_BYTES + 16];
    cache_name_file(key, name);
    snprintf(unfinished, sizeof unfinished, "%s.%d", name, (int)gettid());
    int file = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool written = file >= 0 && file_write(file, entry);
    if (file >= 0 && close(file) != 0)
        written = false;
    if (!written || renameat(folder, unfinished, folder, name) != 0)
        unlinkat(folder, unfinished, 0);
}

void cache_store(struct hash key, struct span contents)
{
    uint64_t limit = cache_size_limit();
    int folder = contents.size <= limit / 2 ? open_folder(true) : -1;
    if (folder < 0)
        return;
    struct bytes entry = {0};
    bytes_append(&entry, contents.data, contents.size);
    bytes_append_hash(&entry, key);
    checksum_append(&entry);
    if (!entry.failed)
        publish(folder, key, bytes_span(&entry));

    /* No process knows what the others wrote, so each trims with a chance that follows what it writes itself. */
    uint64_t dice;
    memcpy(&dice, key.bytes, sizeof dice);
    if (dice % max_u64(limit / TRIMS_PER_FILL, 1) < cache_size_in_blocks(entry.size))
        trim(folder, limit);
    close(folder);
    bytes_free(&entry);
}
