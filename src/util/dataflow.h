/* Follows data from the stage that writes it to the stages that read it, in bounded memory. A stage is a number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The stage that stands for the host program, with its reads, writes and maps. */
enum { STAGE_APPLICATION = 0, FLOW_MAX_READERS = 7 };

/* All data that one stage wrote, and that exactly these stages read before it was written again. */
struct flow {
    uint32_t writer, reader_count, readers[FLOW_MAX_READERS]; /* in rising order, then zeros */
    double bytes, times;
};

struct flow_range {
    uint64_t buffer; /* not 0 */
    uint64_t start, end;
    bool has_host_data; /* the buffer was created with contents */
};

struct dataflow {
    struct flow *flows; /* an open hash table; an entry without readers is free */
    struct buffer_history *histories;
    size_t flow_capacity, flow_count, history_capacity;
};

/* Further flows go uncounted, and the buffers that share a history displace one another. False when out of memory. */
bool dataflow_init(struct dataflow *dataflow, size_t flow_capacity, size_t history_capacity);
void dataflow_free(struct dataflow *dataflow);

/* A command's reads come before its writes. */
void dataflow_read(struct dataflow *dataflow, uint32_t stage, struct flow_range range);
void dataflow_write(struct dataflow *dataflow, uint32_t stage, struct flow_range range);
/* A copy passes its source's writer on, since it can run where the data is. A fill has no `from`, and no writer. */
void dataflow_copy(struct dataflow *dataflow, struct flow_range to, const struct flow_range *from);

/* A copy's ranges are its target and its source. A fill's first is its target. */
enum flow_action { FLOW_COMPUTE, FLOW_COPY, FLOW_FILL };
enum flow_use { FLOW_ANY_USE, FLOW_READ, FLOW_WRITE };

/* A command, in whatever form the caller has it. */
struct flow_command {
    enum flow_action action;
    uint32_t stage;
    size_t range_count;
    /* Gives a `buffer` of 0 for a range that the command does not use in that way. */
    struct flow_range (*range)(const void *source, size_t index, enum flow_use use);
    const void *source;
};

/* Makes the calls above that stand for the command. */
void dataflow_follow(struct dataflow *dataflow, struct flow_command command);

/* Counts the data that is still alive, forgets it, and gathers the flows at the start of `flows`. Until
 * dataflow_resume, they are only for reading. */
void dataflow_gather(struct dataflow *dataflow);
/* Scales what is known by `weight`. */
void dataflow_resume(struct dataflow *dataflow, double weight);
