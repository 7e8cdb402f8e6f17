/* One self-contained web page with the totals and a timeline of the whole run. To stay small, the timeline of a long
 * run joins neighbouring commands into blocks. */
#pragma once

#include "cli/profile/report.h"
#include "cli/profile/timeline.h"

/* All zeros is empty. */
struct page {
    struct bytes blocks, arrows;
    uint64_t resolution; /* the longest that a block of several commands may be */
};

void page_add(struct page *page, const struct row *row, const struct placement *placement);
void page_write(struct page *page, const struct report *report, const struct timeline *timeline, FILE *stream);
void page_free(struct page *page);
