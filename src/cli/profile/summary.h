/* The totals of a run, by activity and device, in bounded memory. */
#pragma once

#include "cli/profile/busy_time.h"
#include "cli/recording.h"
#include "util/bytes.h"

/* What activities of one kind, name and device come to. */
struct row {
    enum activity_kind kind;
    const char *name;
    int device;
    uint32_t number; /* in the order of first appearance */
    uint64_t calls;  /* that completed; the times and the amount are theirs */
    uint64_t failed, unfinished;
    uint64_t total, least, greatest, amount;
    struct bytes samples; /* durations: all, or a random few thousand */
    uint64_t median;      /* these two are set by summary_finish */
    double share;         /* of the time of all commands; 0 for a build */
};

/* All zeros is empty. */
struct summary {
    struct bytes rows; /* pointers; summary_finish sorts them by kind, and the longest first */
    void *tree;
    struct busy_time *busy[TRACE_MAX_DEVICES];
    uint64_t random;
    bool is_incomplete; /* for lack of memory */
};

struct kind_words {
    const char *heading, *key, *singular;
};

extern const struct kind_words kind_words[ACTIVITY_KINDS];

/* Returns the row that it was counted in, or NULL. */
const struct row *summary_add(struct summary *summary, const struct activity *activity);
void summary_finish(struct summary *summary);
void summary_free(struct summary *summary);

static inline size_t summary_row_count(const struct summary *summary)
{
    return summary->rows.size / sizeof(struct row *);
}

static inline struct row *summary_row(const struct summary *summary, size_t index)
{
    return ((struct row **)summary->rows.data)[index];
}

/* One that has not, such as the auto device, which leaves all to its members, has no times worth showing. */
static inline bool summary_device_has_run(const struct summary *summary, int device)
{
    return summary->busy[device];
}

struct device_time {
    uint64_t busy, idle; /* together, the whole run */
    uint64_t gaps;       /* the part of `idle` between its first command and its last */
};

struct device_time summary_device_time(const struct summary *summary, const struct recording *recording, int device);
