/* See summary.h. */
#include "cli/profile/summary.h"

#include "util/arithmetic.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NAMED_ROWS = 4096, MAX_SAMPLES = 4095 };

const struct kind_words kind_words[ACTIVITY_KINDS] = {
    [ACTIVITY_KERNEL] = {"Kernels", "kernels", "kernel"},
    [ACTIVITY_TRANSFER] = {"Transfers", "transfers", "transfer"},
    [ACTIVITY_MIGRATION] = {"Hidden migrations", "migrations", "migration"},
    [ACTIVITY_BUILD] = {"Builds", "builds", "build"},
    [ACTIVITY_OTHER] = {"Other commands", "others", "other"},
};

static int compare_keys(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->kind != b->kind       ? (int)a->kind - (int)b->kind
           : a->device != b->device ? a->device - b->device
                                    : strcmp(a->name, b->name);
}

static struct row *add_row(struct summary *summary, const struct row *key)
{
    size_t name_bytes = strlen(key->name) + 1;
    struct row *row = malloc(sizeof *row + name_bytes);
    if (!row)
        return NULL;
    *row = *key;
    row->name = memcpy(row + 1, key->name, name_bytes);
    row->number = (uint32_t)summary_row_count(summary);
    bytes_append(&summary->rows, &row, sizeof row);
    if (summary->rows.failed) {
        free(row);
        return NULL;
    }
    return tsearch(row, &summary->tree, compare_keys) ? row : NULL;
}

static struct row *find_row(struct summary *summary, const struct activity *activity)
{
    static const char *const steps[BUILD_STEPS] = {
        [BUILD_PROGRAM] = "program", [BUILD_CODE] = "machine code", [BUILD_CODE_IN_BACKGROUND] = "background code"};
    bool is_build = activity->kind == ACTIVITY_BUILD;
    struct row key = {.kind = activity->kind,
                      .name = is_build ? steps[activity->type] : activity->name,
                      .device = activity->device,
                      .least = UINT64_MAX};
    struct row **node = tfind(&key, &summary->tree, compare_keys);
    if (!node && key.kind == ACTIVITY_KERNEL && summary_row_count(summary) >= MAX_NAMED_ROWS) {
        key.name = "(all others)";
        node = tfind(&key, &summary->tree, compare_keys);
    }
    return node ? *node : add_row(summary, &key);
}

/* Every call has the same chance to be among the samples. */
static void sample(struct summary *summary, struct row *row, uint64_t duration)
{
    if (row->calls <= MAX_SAMPLES) {
        bytes_append(&row->samples, &duration, sizeof duration);
        return;
    }
    summary->random = summary->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t slot = (summary->random >> 24) % row->calls;
    if (slot < row->samples.size / sizeof duration)
        ((uint64_t *)row->samples.data)[slot] = duration;
}

static void occupy_device(struct summary *summary, const struct activity *activity)
{
    struct busy_time **busy = &summary->busy[activity->device];
    if (*busy || (*busy = calloc(1, sizeof **busy)))
        busy_time_add(*busy, activity->started, activity->ended);
    else
        summary->is_incomplete = true;
}

const struct row *summary_add(struct summary *summary, const struct activity *activity)
{
    struct row *row = find_row(summary, activity);
    summary->is_incomplete |= !row;
    if (!row)
        return NULL;
    row->failed += activity->outcome == OUTCOME_FAILED;
    row->unfinished += activity->outcome == OUTCOME_UNFINISHED;
    if (activity->outcome != OUTCOME_COMPLETE)
        return row;
    uint64_t duration = activity->ended - activity->started;
    row->calls++;
    row->total += duration;
    row->amount += activity->amount;
    row->least = min_u64(row->least, duration);
    row->greatest = max_u64(row->greatest, duration);
    sample(summary, row, duration);
    if (activity->device >= 0 && activity->kind != ACTIVITY_BUILD)
        occupy_device(summary, activity);
    return row;
}

static uint64_t find_median(struct bytes *samples)
{
    uint64_t *durations = (uint64_t *)samples->data;
    size_t count = samples->size / sizeof *durations;
    if (!count)
        return 0;
    qsort(durations, count, sizeof *durations, compare_u64);
    return (durations[(count - 1) / 2] + durations[count / 2]) / 2;
}

static int compare_for_display(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return a->kind != b->kind || a->total == b->total ? compare_keys(a, b) : compare_u64(&b->total, &a->total);
}

void summary_finish(struct summary *summary)
{
    size_t count = summary_row_count(summary);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += summary_row(summary, i)->kind == ACTIVITY_BUILD ? 0 : (double)summary_row(summary, i)->total;
    for (size_t i = 0; i < count; i++) {
        struct row *row = summary_row(summary, i);
        row->median = find_median(&row->samples);
        row->least = row->calls ? row->least : 0;
        row->share = row->kind == ACTIVITY_BUILD || total == 0 ? 0 : (double)row->total / total;
    }
    if (count)
        qsort(summary->rows.data, count, sizeof(struct row *), compare_for_display);
}

struct device_time summary_device_time(const struct summary *summary, const struct recording *recording, int device)
{
    struct stretch all = summary->busy[device] ? busy_time_total(summary->busy[device]) : (struct stretch){0};
    uint64_t length = all.end - all.start;
    uint64_t busy = all.busy < (double)length ? min_u64((uint64_t)(all.busy + 0.5), length) : length;
    return (struct device_time){busy, max_u64(recording->nanoseconds, busy) - busy, length - busy};
}

static void keep(void *row)
{
    (void)row;
}

void summary_free(struct summary *summary)
{
    tdestroy(summary->tree, keep);
    for (size_t i = 0; i < summary_row_count(summary); i++) {
        bytes_free(&summary_row(summary, i)->samples);
        free(summary_row(summary, i));
    }
    bytes_free(&summary->rows);
    for (size_t i = 0; i < COUNT_OF(summary->busy); i++)
        free(summary->busy[i]);
}
