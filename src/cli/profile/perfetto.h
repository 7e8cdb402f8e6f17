/* Writes a timeline in the JSON trace event format as the run goes on. A device is a process there, and a lane a
 * thread. */
#pragma once

#include "cli/output_file.h"
#include "cli/profile/report.h"
#include "cli/profile/timeline.h"

struct perfetto {
    struct output_file file;
    uint64_t arrow_count;
};

void perfetto_add(struct perfetto *perfetto, const struct recording *recording, const struct timeline *timeline,
                  const struct activity *activity, const struct row *row, const struct placement *placement);
void perfetto_finish(struct perfetto *perfetto, const struct report *report);
