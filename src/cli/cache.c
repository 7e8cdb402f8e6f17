/* `weft cache`. */
#include "cli/cli.h"
#include "cli/terminal.h"
#include "formats/cache_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* `folder` is -1 if there is none yet. */
static void show(const char *path, int folder, const struct cached_file *files, size_t count)
{
    uint64_t size = 0, limit = cache_size_limit();
    for (size_t i = 0; i < count; i++)
        size += files[i].size;
    printf("Folder   ");
    print_safely(stdout, path);
    printf("\nEntries  %zu\nSize     %s\nLimit    %s\n", count, as_size((double)size).text,
           limit ? as_size((double)limit).text : "none: WEFT_CACHE_MIB=0 turns the cache off");
    if (folder >= 0 && !cache_trusts(folder, &(struct stat){0}))
        puts("Weft does not use this folder, since another user can write it.");
}

static int clear(const char *path, int folder, const struct cached_file *files, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (unlinkat(folder, files[i].name, 0) != 0 && errno != ENOENT)
            return complain(STATUS_FAILURE, "cannot remove %s/%s: %m", path, files[i].name);
        size += files[i].size;
    }
    printf("Removed %zu %s (%s) from ", count, count == 1 ? "entry" : "entries", as_size((double)size).text);
    print_safely(stdout, path);
    putchar('\n');
    return STATUS_SUCCESS;
}

static int run_cache(const struct invocation *invocation)
{
    char path[PATH_MAX];
    if (!cache_folder_path(path))
        return complain(STATUS_FAILURE, "there is no cache: set WEFT_CACHE_DIR or HOME");
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), status = STATUS_SUCCESS;
    struct bytes list = {.failed = folder < 0 && errno != ENOENT};
    if (folder >= 0)
        cache_list_files(folder, &list);
    const struct cached_file *files = (const struct cached_file *)list.data;
    if (list.failed)
        status = complain(STATUS_FAILURE, "cannot read the cache %s: %m", path);
    else if (invocation->operand_count && strcmp(invocation->operands[0], "clear") == 0)
        status = clear(path, folder, files, list.size / sizeof *files);
    else
        show(path, folder, files, list.size / sizeof *files);
    if (folder >= 0)
        close(folder);
    bytes_free(&list);
    return status;
}

const struct subcommand cache_command = {
    .name = "cache",
    .summary = "show or clear the cache of compiled programs",
    .description = "Shows where the cache of compiled programs is and how full it is, or clears it. Clearing is safe "
                   "while programs run, and leaves alone any file that Weft did not write.",
    .operands = "[show|clear]",
    .operands_in_words = "show or clear",
    .operand_choices = "show|clear",
    .most_operands = 1,
    .examples = {{"See its folder and size", "weft cache"}, {"Make the next builds cold", "weft cache clear"}},
    .run = run_cache,
};
