/* See listener_keys.h. */
#include "server/listener_keys.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

struct search {
    bool (*visit)(const struct key *key, const void *argument);
    const void *argument;
    struct named_key *found;
    void (*skipped)(const struct fault *fault);
};

static bool skip(const struct search *search, const struct fault *fault)
{
    if (search->skipped)
        search->skipped(fault);
    return false;
}

static bool try_file(const struct search *search, const char *path)
{
    struct fault fault;
    if (!key_load(path, &search->found->key, &fault))
        return skip(search, &fault);
    const char *slash = strrchr(path, '/');
    (void)snprintf(search->found->name, sizeof search->found->name, "%s", slash ? slash + 1 : path);
    return search->visit(&search->found->key, search->argument);
}

static bool try_folder(const struct search *search, const char *path, mode_t mode)
{
    struct fault fault;
    if (mode & (S_IWGRP | S_IWOTH))
        return fault_set(&fault, "other users can add keys to %s; chmod go-w mends that", path) || skip(search, &fault);
    DIR *folder = opendir(path);
    if (!folder)
        return fault_set(&fault, "cannot read the folder %s: %m", path) || skip(search, &fault);
    bool matched = false;
    for (const struct dirent *entry; !matched && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (name[0] == '.' || name[0] == '#' || name[strlen(name) - 1] == '~')
            continue;
        struct bytes file = {0};
        bytes_printf(&file, "%s/%s", path, name);
        matched = !file.failed && try_file(search, file.data);
        bytes_free(&file);
    }
    closedir(folder);
    return matched;
}

bool keys_search(const char *path, bool (*visit)(const struct key *key, const void *argument), const void *argument,
                 struct named_key *found, void (*skipped)(const struct fault *fault))
{
    struct search search = {visit, argument, found, skipped};
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    bool matched = is_folder ? try_folder(&search, path, status.st_mode) : try_file(&search, path);
    if (!matched)
        explicit_bzero(found, sizeof *found);
    return matched;
}
