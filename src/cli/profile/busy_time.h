/* Measures the union of intervals that arrive nearly in order, in bounded memory. It is exact unless an interval
 * reaches back over thousands of gaps, and then assumes that those were evenly spread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { BUSY_STRETCHES = 4096 };

/* All zeros is empty. */
struct busy_time {
    struct stretch {
        uint64_t start, end;
        double busy;
    } stretches[BUSY_STRETCHES]; /* in order, and apart */
    size_t count;
};

void busy_time_add(struct busy_time *time, uint64_t start, uint64_t end);
/* From the first start to the last end, with all the time that is covered. */
struct stretch busy_time_total(const struct busy_time *time);
