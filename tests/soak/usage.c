/* See usage.h. */
#include "usage.h"

#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 4096, PATIENCE_CENTISECONDS = 6000 };

static const struct {
    const char *heading;
    long slack;
} measures[] = {
#define X(name, heading, slack) {heading, slack},
    MEASURES(X)
#undef X
};

/* Counts the lines that begin with `start`, and finds the number that follows it in the last. */
static long scan_lines(const char *path, const char *start, long *number)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long count = 0;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);) {
        if (strncmp(line, start, strlen(start)) != 0)
            continue;
        count++;
        *number = strtol(line + strlen(start), NULL, 10);
    }
    (void)fclose(file);
    return count;
}

static long number_after(const char *path, const char *start)
{
    long number = 0;
    scan_lines(path, start, &number);
    return number;
}

/* Calls `visit` for each path that matches. */
static struct usage visit_paths(const char *pattern, void (*visit)(const char *path, long *values), struct usage usage)
{
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++)
        visit(paths.gl_pathv[i], usage.values);
    globfree(&paths);
    return usage;
}

static void add_descriptor(const char *path, long *values)
{
    (void)path;
    values[DESCRIPTORS]++;
}

static void add_hot_thread(const char *path, long *values)
{
    values[THREAD_COUNT] += scan_lines(path, "weft-hot", &(long){0});
}

static void add_child(const char *path, long *values)
{
    if (number_after(path, "PPid:") != getpid())
        return;
    long resident = number_after(path, "VmRSS:");
    values[CHILDREN]++;
    values[LARGEST_CHILD] = resident > values[LARGEST_CHILD] ? resident : values[LARGEST_CHILD];
}

static void add_cached_file(const char *path, long *values)
{
    struct stat status;
    if (stat(path, &status) == 0)
        values[CACHE] += status.st_blocks / 2;
}

void usage_set_up(void)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 0; i < MEASURE_COUNT; i++)
        printf("%14s", measures[i].heading);
    printf("\n");
}

struct usage usage_measure(void)
{
    const struct usage nothing = {{0}};
    int waited = 0;
    do
        usleep(10000);
    while (visit_paths("/proc/self/task/*/comm", add_hot_thread, nothing).values[THREAD_COUNT] &&
           ++waited < PATIENCE_CENTISECONDS);

    char cached_files[LINE_BYTES];
    (void)snprintf(cached_files, sizeof cached_files, "%s/*", getenv("WEFT_CACHE_DIR"));
    struct usage usage = visit_paths(cached_files, add_cached_file, nothing);
    usage = visit_paths("/proc/self/fd/*", add_descriptor, usage);
    usage = visit_paths("/proc/[0-9]*/status", add_child, usage);
    struct mallinfo2 heap = mallinfo2();
    usage.values[HEAP] = (long)((heap.uordblks + heap.hblkhd) >> 10);
    usage.values[RESIDENT] = number_after("/proc/self/status", "VmRSS:");
    usage.values[THREAD_COUNT] = number_after("/proc/self/status", "Threads:");
    usage.values[MAPPINGS] = scan_lines("/proc/self/maps", "", &(long){0});
    for (int i = 0; i < MEASURE_COUNT; i++)
        printf("%14ld", usage.values[i]);
    printf("\n");
    return usage;
}

static long mean(const struct usage *samples, size_t count, enum measure measure)
{
    long sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i].values[measure];
    return (sum + (long)count / 2) / (long)count;
}

bool usage_is_flat(const struct usage *samples, size_t count)
{
    size_t quarter = count / 4;
    bool all_are_flat = true;
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        long early = mean(samples + quarter, quarter, i), late = mean(samples + count - quarter, quarter, i);
        /* The cache may fill up to its limit. */
        long limit = i == CACHE ? strtol(getenv("WEFT_CACHE_MIB"), NULL, 10) << 10 : early + measures[i].slack;
        printf("%-14s %8ld, then %8ld: %s\n", measures[i].heading, early, late, late <= limit ? "flat" : "IT GROWS");
        all_are_flat &= late <= limit;
    }
    return all_are_flat;
}
