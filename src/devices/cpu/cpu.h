/* The CPU device's parts. */
#pragma once

#include "core/backend.h"
#include "util/pool.h"

#include <sched.h>

extern const struct backend cpu_backend;

/* The `state` of a device. */
struct cpu_device {
    cpu_set_t cores;
    enum cpu_level level;
    uint32_t lanes; /* 0 unless a setting forces them */
    struct pool *pool;
    struct cpu_device *next_root;
};

/* capabilities.c: all of the description that is the same on every machine. */
void cpu_describe_features(struct device_description *description);

/* A command's `device_state`. */
struct cpu_work {
    struct job job;
    const struct work_kind *kind;
    struct kernel_version *version; /* the one that a launch starts with */
    uint32_t cache_bytes, threads;  /* of the device */
    uint64_t first_unit;            /* the job has the units from this one on */
};

/* Handing work to other threads costs about this much when they sleep. */
enum { BRIEF_NANOSECONDS = 10000 };

/* How one kind of command runs. */
struct work_kind {
    /* Sets the job's `units`. Sets `*brief` if it is not worth involving another thread. */
    cl_int (*begin)(struct command *command, bool *brief);
    /* Does `count` units from `first` on. Several threads call it at once. False if resources ran out. */
    bool (*run)(struct command *command, uint64_t first, uint64_t count);
    /* Optional. `nanoseconds` is the time that all threads together spent on it. False if resources ran out. */
    bool (*end)(struct command *command, uint64_t nanoseconds);
};

extern const struct work_kind launch_work, transfer_work;

static inline struct cpu_work *cpu_work_of(struct command *command)
{
    return (struct cpu_work *)command->device_state;
}
