/* What the checks of `weft doctor` share. */
#pragma once

#include "cli/opencl.h"

#include <stdbool.h>
#include <stddef.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,    /* nothing is wrong */
    VERDICT_WARNING, /* Weft works, but maybe not as the user expects */
    VERDICT_PROBLEM,
};

/* Prints a finding, and what to do about the last one. */
__attribute__((format(printf, 3, 4))) void report(enum verdict verdict, const char *subject, const char *format, ...);
__attribute__((format(printf, 1, 2))) void advise(const char *format, ...);
/* `text` as one word for a shell. Lasts for a few calls. */
const char *shell_word(const char *text);

enum { LINE_BYTES = 1024 };

struct probe_result {
    char failure[64]; /* such as "crashes with SIGSEGV"; empty if the function returned */
    int exit_status;  /* if it ran another program instead */
    char log[8192];   /* the start of what was printed */
};

/* Calls `function` in a process of its own, since a driver may crash or hang, and the library reads its settings only
 * once. The changes that it makes to the `size` bytes of `state` come back. Returns whether it returned. */
bool probe(void (*function)(void *state), void *state, size_t size, struct probe_result *result);
/* Copies the first line that has `part`, without the library's "weft: ". False if there is none. */
bool find_line(const char *text, const char *part, char line[LINE_BYTES]);

/* These two are for a probe, whose objects go with its process. This one offers only that entry of WEFT_DEVICES, with
 * the cache off and the log on. */
bool open_alone(const char *entry, struct platform *platform);
bool try_build(const cl_icd_dispatch *opencl, cl_program program, cl_device_id device, char failure[LINE_BYTES]);

void check_loaders(void);
/* Returns whether it works. */
bool check_compiler(void);
void check_spirv(void);
void check_devices(bool has_compiler);
