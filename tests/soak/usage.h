/* What this process, its compilers and the cache hold, and whether that grows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* X(name, heading, the growth that counts as flat). The slack is for what comes and goes: up to five compilers, the
 * threads' arenas, a context's spare buffers, and the C library's own spare stacks and pages. */
#define MEASURES(X) \
    X(HEAP, "heap KiB", 16) \
    X(RESIDENT, "resident KiB", 16 << 10) \
    X(DESCRIPTORS, "descriptors", 2) \
    X(MAPPINGS, "mappings", 16) \
    X(THREAD_COUNT, "threads", 0) \
    X(CHILDREN, "children", 2) \
    X(LARGEST_CHILD, "compiler KiB", 32 << 10) \
    X(CACHE, "cache KiB", 0)

enum measure {
#define X(name, ...) name,
    MEASURES(X)
#undef X
        MEASURE_COUNT
};

struct usage {
    long values[MEASURE_COUNT];
};

/* Prints the headings. */
void usage_set_up(void);
/* Waits for compilations in the background, and prints a line. */
struct usage usage_measure(void);
/* Compares the last quarter of the samples with the second, and prints the verdicts. */
bool usage_is_flat(const struct usage *samples, size_t count);
