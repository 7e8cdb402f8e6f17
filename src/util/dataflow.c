/* See dataflow.h. */
#include "util/dataflow.h"

#include "util/arithmetic.h"
#include "util/bytes.h"
#include "util/hash.h"

#include <stdlib.h>

enum { MAX_VERSIONS = 64, FIRST_VERSIONS = 2 };

#define NO_WRITER UINT32_MAX

/* What one write left in a range. */
struct version {
    uint64_t start, end;
    uint64_t read_start, read_end; /* around all that its readers took */
    struct flow flow;
};

struct buffer_history {
    uint64_t buffer;
    struct version *versions; /* apart from one another, oldest first */
    size_t count, capacity;
};

bool dataflow_init(struct dataflow *dataflow, size_t flow_capacity, size_t history_capacity)
{
    *dataflow = (struct dataflow){.flows = calloc(flow_capacity, sizeof *dataflow->flows),
                                  .histories = calloc(history_capacity, sizeof *dataflow->histories),
                                  .flow_capacity = flow_capacity,
                                  .history_capacity = history_capacity};
    return dataflow->flows && dataflow->histories;
}

void dataflow_free(struct dataflow *dataflow)
{
    for (size_t i = 0; dataflow->histories && i < dataflow->history_capacity; i++)
        free(dataflow->histories[i].versions);
    free(dataflow->histories);
    free(dataflow->flows);
}

static void add_flow(struct dataflow *dataflow, const struct flow *flow)
{
    struct span key = {(const char *)flow, offsetof(struct flow, readers) + sizeof flow->readers};
    uint64_t index;
    memcpy(&index, hash_span(key).bytes, sizeof index);
    struct flow *entry = &dataflow->flows[index % dataflow->flow_capacity];
    while (entry->reader_count && memcmp(entry, key.data, key.size) != 0)
        entry = &dataflow->flows[++index % dataflow->flow_capacity];
    if (entry->reader_count) {
        entry->bytes += flow->bytes;
        entry->times += flow->times;
    } else if (dataflow->flow_count < dataflow->flow_capacity / 4 * 3) {
        *entry = *flow;
        dataflow->flow_count++;
    }
}

/* Counts what has been read of the version so far. */
static void settle(struct dataflow *dataflow, struct version *version)
{
    version->flow.bytes = (double)(version->read_end - version->read_start);
    version->flow.times = 1;
    if (version->flow.reader_count && version->read_start < version->read_end)
        add_flow(dataflow, &version->flow);
    version->flow = (struct flow){.writer = version->flow.writer};
}

static void remove_version(struct buffer_history *history, struct version *version)
{
    memmove(version, version + 1, (size_t)(history->versions + --history->count - version) * sizeof *version);
}

static void add_version(struct dataflow *dataflow, struct buffer_history *history, struct version version)
{
    if (history->count == MAX_VERSIONS) {
        settle(dataflow, history->versions);
        remove_version(history, history->versions);
    }
    if (history->count == history->capacity) {
        size_t capacity = max_u64(2 * history->capacity, FIRST_VERSIONS);
        struct version *versions = reallocarray(history->versions, capacity, sizeof version);
        if (!versions)
            return;
        history->versions = versions;
        history->capacity = capacity;
    }
    history->versions[history->count++] = version;
}

static void close_history(struct dataflow *dataflow, struct buffer_history *history)
{
    for (size_t i = 0; i < history->count; i++)
        settle(dataflow, &history->versions[i]);
    history->count = 0;
}

static struct buffer_history *history_of(struct dataflow *dataflow, struct flow_range range)
{
    struct buffer_history *history =
        &dataflow->histories[(hash_number(range.buffer) >> 32) % dataflow->history_capacity];
    if (history->buffer != range.buffer) {
        close_history(dataflow, history);
        history->buffer = range.buffer;
        if (range.has_host_data)
            add_version(dataflow, history, (struct version){.end = UINT64_MAX, .flow.writer = STAGE_APPLICATION});
    }
    return history;
}

static bool overlaps(const struct version *version, struct flow_range range)
{
    return version->start < range.end && range.start < version->end;
}

static void add_reader(struct flow *flow, uint32_t stage)
{
    uint32_t position = 0;
    while (position < flow->reader_count && flow->readers[position] < stage)
        position++;
    if (position < flow->reader_count && flow->readers[position] == stage)
        return;
    memmove(&flow->readers[position + 1], &flow->readers[position], (flow->reader_count++ - position) * sizeof stage);
    flow->readers[position] = stage;
}

void dataflow_read(struct dataflow *dataflow, uint32_t stage, struct flow_range range)
{
    struct buffer_history *history = history_of(dataflow, range);
    for (size_t i = 0; i < history->count; i++) {
        struct version *version = &history->versions[i];
        /* Past so many readers, the data most likely goes wherever it can go. */
        if (!overlaps(version, range) || version->flow.writer == stage ||
            version->flow.reader_count == FLOW_MAX_READERS)
            continue;
        uint64_t start = max_u64(range.start, version->start), end = min_u64(range.end, version->end);
        bool is_first = !version->flow.reader_count;
        version->read_start = is_first ? start : min_u64(start, version->read_start);
        version->read_end = is_first ? end : max_u64(end, version->read_end);
        add_reader(&version->flow, stage);
    }
}

void dataflow_write(struct dataflow *dataflow, uint32_t stage, struct flow_range range)
{
    struct buffer_history *history = history_of(dataflow, range);
    struct version tail = {0};
    for (size_t i = history->count; i--;) {
        struct version *version = &history->versions[i];
        if (!overlaps(version, range))
            continue;
        struct version whole = *version;
        /* Only the part that is replaced will have to travel again. */
        version->read_start = max_u64(whole.read_start, range.start);
        version->read_end = max_u64(min_u64(whole.read_end, range.end), version->read_start);
        if (version->read_start < version->read_end)
            settle(dataflow, version);
        if (whole.end > range.end) {
            tail = whole;
            tail.start = range.end;
            tail.read_start = max_u64(whole.read_start, range.end);
            tail.read_end = max_u64(whole.read_end, range.end);
        }
        *version = whole;
        version->end = range.start;
        version->read_start = min_u64(whole.read_start, range.start);
        version->read_end = min_u64(whole.read_end, range.start);
        if (whole.start >= range.start)
            remove_version(history, version);
    }
    if (tail.end)
        add_version(dataflow, history, tail);
    if (stage != NO_WRITER)
        add_version(dataflow, history, (struct version){range.start, range.end, .flow.writer = stage});
}

void dataflow_copy(struct dataflow *dataflow, struct flow_range to, const struct flow_range *from)
{
    uint32_t writer = NO_WRITER;
    const struct buffer_history *history = from ? history_of(dataflow, *from) : NULL;
    for (size_t i = 0; history && i < history->count; i++)
        if (overlaps(&history->versions[i], *from))
            writer = history->versions[i].flow.writer;
    dataflow_write(dataflow, writer, to);
}

void dataflow_follow(struct dataflow *dataflow, struct flow_command command)
{
    if (command.action == FLOW_COPY && command.range_count == 2) {
        struct flow_range from = command.range(command.source, 1, FLOW_ANY_USE);
        dataflow_copy(dataflow, command.range(command.source, 0, FLOW_ANY_USE), &from);
    } else if (command.action == FLOW_FILL && command.range_count) {
        dataflow_copy(dataflow, command.range(command.source, 0, FLOW_ANY_USE), NULL);
    } else {
        for (enum flow_use use = FLOW_READ; use <= FLOW_WRITE; use++)
            for (size_t i = 0; i < command.range_count; i++) {
                struct flow_range range = command.range(command.source, i, use);
                if (range.buffer)
                    (use == FLOW_READ ? dataflow_read : dataflow_write)(dataflow, command.stage, range);
            }
    }
}

void dataflow_gather(struct dataflow *dataflow)
{
    for (size_t i = 0; i < dataflow->history_capacity; i++)
        close_history(dataflow, &dataflow->histories[i]);
    for (size_t i = 0, count = 0; i < dataflow->flow_capacity; i++) {
        struct flow flow = dataflow->flows[i];
        dataflow->flows[i] = (struct flow){0};
        if (flow.reader_count)
            dataflow->flows[count++] = flow;
    }
}

void dataflow_resume(struct dataflow *dataflow, double weight)
{
    static const double negligible_times = 1.0 / 64;
    size_t count = dataflow->flow_count;
    struct flow *known = duplicate_bytes(dataflow->flows, count * sizeof *known);
    memset(dataflow->flows, 0, count * sizeof *known);
    dataflow->flow_count = 0;
    for (size_t i = 0; known && i < count; i++) {
        known[i].bytes *= weight;
        known[i].times *= weight;
        if (known[i].times > negligible_times)
            add_flow(dataflow, &known[i]);
    }
    free(known);
}
