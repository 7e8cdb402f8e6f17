/* Running a function that loads drivers in a process of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LINE_BYTES = 1024 };

struct probe_result {
    char failure[64]; /* such as "crashes with SIGSEGV"; empty if the function returned */
    char log[8192];   /* the start of what was printed */
};

/* Calls `function` in a process of its own, since a driver may crash or hang, and the library reads its settings only
 * once. The changes that it makes to the `size` bytes of `state` come back. Returns whether it returned. */
bool probe(void (*function)(void *state), void *state, size_t size, struct probe_result *result);
/* Copies the first line that has `part`, without the library's "weft: ". False if there is none. */
bool find_line(const char *text, const char *part, char line[LINE_BYTES]);
