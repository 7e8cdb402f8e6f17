/* What the checks of `weft doctor` share. */
#pragma once

#include "cli/opencl.h"
#include "cli/probe.h"
#include "cli/terminal.h"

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

/* These two are for a probe, whose objects go with its process. This one offers only that entry of WEFT_DEVICES, with
 * the cache off and the log on. */
bool open_alone(const char *entry, struct platform *platform);
bool try_build(const cl_icd_dispatch *opencl, cl_program program, cl_device_id device, char failure[LINE_BYTES]);

void check_loaders(void);
/* Returns whether it works. */
bool check_compiler(void);
void check_spirv(void);
void check_devices(bool has_compiler);
