/* Where the cache is, and which of the files there are its own. */
#pragma once

#include "util/hash.h"

#include <limits.h>
#include <sys/stat.h>

enum { CACHE_NAME_BYTES = 64 };

/* 0 if the cache is turned off. */
uint64_t cache_size_limit(void);
/* False if the environment names no place for it. */
bool cache_folder_path(char path[PATH_MAX]);
/* Makes the folder and those above it, as far as it can. `path` is as before afterwards. */
void cache_make_folder(char *path);
/* The cache holds code that will run, so nobody else may be able to write it. */
bool cache_trusts(int file, struct stat *status);

void cache_name_file(struct hash key, char name[CACHE_NAME_BYTES]);

struct cached_file {
    uint64_t used; /* nanoseconds since 1970 */
    uint64_t size; /* in whole blocks */
    char name[CACHE_NAME_BYTES];
};

/* Appends a `struct cached_file` for each entry and for each file that a process left unfinished, but for nothing that
 * the user keeps in the same folder. */
void cache_list_files(int folder, struct bytes *files);
/* What a file of `size` bytes counts for. */
uint64_t cache_size_in_blocks(uint64_t size);
