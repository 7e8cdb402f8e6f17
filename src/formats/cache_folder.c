/* See cache_folder.h. */
#include "formats/cache_folder.h"

#include "util/arithmetic.h"
#include "util/file.h"
#include "util/settings.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUFFIX ".weft"

enum { KEY_DIGITS = 2 * sizeof(struct hash), DEFAULT_MIB = 512, BLOCK_BYTES = 4096 };

uint64_t cache_size_limit(void)
{
    return setting_number(SETTING_CACHE_MIB, DEFAULT_MIB) << 20;
}

bool cache_folder_path(char path[PATH_MAX])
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

void cache_make_folder(char *path)
{
    file_make_folders_above(path);
    mkdir(path, S_IRWXU);
}

bool cache_trusts(int file, struct stat *status)
{
    return fstat(file, status) == 0 && (status->st_uid == geteuid() || status->st_uid == 0) &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

void cache_name_file(struct hash key, char name[CACHE_NAME_BYTES])
{
    for (size_t i = 0; i < sizeof key.bytes; i++)
        snprintf(name + 2 * i, 3, "%02x", key.bytes[i]);
    memcpy(name + KEY_DIGITS, SUFFIX, sizeof SUFFIX);
}

/* An unfinished file has the number of its writer's thread after one more dot. */
static bool is_our_name(const char *name)
{
    if (strspn(name, "0123456789abcdef") != KEY_DIGITS || strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) != 0)
        return false;
    const char *rest = name + KEY_DIGITS + strlen(SUFFIX);
    return !*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")] && strlen(name) < CACHE_NAME_BYTES);
}

uint64_t cache_size_in_blocks(uint64_t size)
{
    return round_up(size, BLOCK_BYTES);
}

void cache_list_files(int folder, struct bytes *files)
{
    int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing) {
        files->failed = true;
        if (copy >= 0)
            close(copy);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!is_our_name(entry->d_name) || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct cached_file file = {.used = (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec,
                                   .size = cache_size_in_blocks(status.st_size)};
        memcpy(file.name, entry->d_name, strlen(entry->d_name));
        bytes_append(files, &file, sizeof file);
    }
    closedir(listing);
}
