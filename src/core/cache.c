/* See cache.h. A file holds the contents, its own key and a checksum. */
#include "core/cache.h"

#include "util/arithmetic.h"
#include "util/file.h"
#include "util/log.h"
#include "util/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".weft"

enum {
    KEY_DIGITS = 2 * sizeof(struct hash),
    NAME_BYTES = 64,
    DEFAULT_MIB = 512,
    BLOCK_BYTES = 4096,
    TRIMS_PER_FILL = 16,    /* how often the folder is measured while as much as the limit is written */
    REFRESH_SECONDS = 3600, /* a hit makes an older file new again */
};

static uint64_t size_limit(void)
{
    return setting_number(SETTING_CACHE_MIB, DEFAULT_MIB) << 20;
}

static bool folder_path(char path[PATH_MAX])
{
    const char *base = setting_text(SETTING_CACHE_DIR), *rest = "";
    if (!base) {
        base = secure_getenv("XDG_CACHE_HOME");
        rest = "/weft";
        if (!base || base[0] != '/') {
            base = secure_getenv("HOME");
            rest = "/.cache/weft";
        }
    }
    return base && *base && snprintf(path, PATH_MAX, "%s%s", base, rest) < PATH_MAX;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

/* The cache holds code that will run, so nobody else may be able to write it. */
static bool is_trusted(int file, struct stat *status)
{
    return fstat(file, status) == 0 && (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static int open_folder(bool create)
{
    char path[PATH_MAX];
    if (!size_limit() || !folder_path(path))
        return -1;
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT && create) {
        make_folders(path);
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    struct stat status;
    if (folder < 0 || is_trusted(folder, &status))
        return folder;
    log_message(LOG_INFO, "not using the cache %s, which another user can write", path);
    close(folder);
    return -1;
}

static void name_file(struct hash key, char name[NAME_BYTES])
{
    for (size_t i = 0; i < sizeof key.bytes; i++)
        snprintf(name + 2 * i, 3, "%02x", key.bytes[i]);
    memcpy(name + KEY_DIGITS, SUFFIX, sizeof SUFFIX);
}

static bool read_entry(int file, struct hash key, struct bytes *contents)
{
    struct stat status;
    if (!is_trusted(file, &status) || !S_ISREG(status.st_mode) || !file_read(file, size_limit(), contents))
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
    char name[NAME_BYTES];
    name_file(key, name);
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

struct stored_file {
    uint64_t used, size;
    char name[NAME_BYTES];
};

static int newest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct stored_file *)a)->used, second = ((const struct stored_file *)b)->used;
    return (first < second) - (first > second);
}

/* That includes files that a process left unfinished, and nothing that the user keeps in the same folder. */
static bool is_our_name(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) == 0 &&
           strlen(name) < NAME_BYTES;
}

/* Removes the files that were used longest ago, until those left fill most of the limit. Closes `folder`. */
static void trim(int folder, uint64_t limit)
{
    DIR *listing = fdopendir(folder);
    if (!listing) {
        close(folder);
        return;
    }
    struct bytes list = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!is_our_name(entry->d_name) || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct stored_file file = {.used = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
                                   .size = round_up(status.st_size, BLOCK_BYTES)};
        memcpy(file.name, entry->d_name, strlen(entry->d_name));
        bytes_append(&list, &file, sizeof file);
    }
    struct stored_file *files = (struct stored_file *)list.data;
    size_t count = list.size / sizeof *files;
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        if ((total += files[i].size) > limit - limit / 4)
            unlinkat(folder, files[i].name, 0);
    bytes_free(&list);
    closedir(listing);
}

static void publish(int folder, struct hash key, struct span entry)
{
    char name[NAME_BYTES], unfinished[NAME_BYTES + 16];
    name_file(key, name);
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
    uint64_t limit = size_limit();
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
    if (dice % max_u64(limit / TRIMS_PER_FILL, 1) < round_up(entry.size, BLOCK_BYTES))
        trim(folder, limit);
    else
        close(folder);
    bytes_free(&entry);
}
