/* A finished run's totals, for people and for scripts. */
#pragma once

#include "cli/profile/summary.h"

#include <stdio.h>

struct report {
    const struct child *child;
    const struct recording *recording;
    const struct summary *summary;
};

void report_table(const struct report *report, FILE *stream);
/* One line, without its newline. docs/tools.md has the fields. */
void report_json(const struct report *report, FILE *stream);
