/* The keys that a server accepts: one file, or a folder with a file for each user. */
#pragma once

#include "net/connection.h"

#include <limits.h>

struct named_key {
    struct key key;
    char name[NAME_MAX + 1]; /* of its file */
};

/* Calls `visit` for each usable key until that returns true, and then returns true with the key in `found`. `skipped`,
 * if not NULL, hears of each file that is no usable key. Hidden files and editors' backups are passed over. */
bool keys_search(const char *path, bool (*visit)(const struct key *key, const void *argument), const void *argument,
                 struct named_key *found, void (*skipped)(const struct fault *fault));
