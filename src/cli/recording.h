/* Runs a program and passes on what it does through Weft, in all its processes, while it runs. Memory use follows the
 * commands in flight, not the length of the run. */
#pragma once

#include "cli/child.h"
#include "formats/trace.h"

/* Devices of different processes are the same if both texts are. */
struct recorded_device {
    const char *label; /* such as "cpu" or "cuda:1" */
    const char *name;  /* CL_DEVICE_NAME */
};

enum outcome { OUTCOME_COMPLETE, OUTCOME_FAILED, OUTCOME_UNFINISHED /* its process ended first */ };

/* A command or a build. It and all that it points to last only for the call that it is passed to. */
struct activity {
    enum activity_kind kind;
    uint32_t type;    /* a cl_command_type, or a build_step */
    const char *name; /* the kernel's, or words such as "read buffer"; any bytes */
    int device;       /* a position in the recording's `devices`, or -1 */
    enum outcome outcome;
    uint64_t queued, started, ended; /* nanoseconds since the recording began; all alike if it is unfinished */
    uint64_t amount;                 /* a kernel's work-items, or the bytes that a transfer moves */

    uint32_t process; /* counts from 0; ids and buffers are unique only within one */
    uint32_t process_id;
    const char *program;
    uint64_t id;
    const uint64_t *waits; /* the ids of what it waited for, and of the command before it in an in-order queue */
    size_t wait_count;
    const struct trace_range *ranges; /* what it reads and writes; none for a migration */
    size_t range_count;
};

struct recording {
    /* Gets each activity when it has ended, so after all that it waited for. */
    void (*take)(const struct recording *recording, const struct activity *activity);
    void *data;

    /* Results, which grow during the run. */
    struct recorded_device devices[TRACE_MAX_DEVICES];
    int device_count;
    uint32_t process_count; /* that used Weft */
    uint64_t nanoseconds;   /* the whole run */
    uint64_t lost_records;  /* for lack of memory, or because this process was held up for seconds */
    uint32_t lost_processes;
};

/* As child_run; it uses the child's `tick`. Fill in `take` and `data`, and zero the rest. */
int recording_run(struct recording *recording, struct child *child);
void recording_free(struct recording *recording);
