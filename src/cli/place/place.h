/* What `weft place` measures and decides. Device 0 is the CPU, and stage 0 the application. */
#pragma once

#include "cli/recording.h"
#include "util/assignment.h"
#include "util/bytes.h"

#include <stdio.h>

enum { MAX_STAGES = 2048, MAX_DEVICES = ASSIGNMENT_MAX_DEVICES, CPU = 0 };

struct member {
    const char *label, *name;
};

struct stage {
    char *kernel;
    uint64_t calls[MAX_DEVICES], nanoseconds[MAX_DEVICES];
};

struct survey {
    struct member members[MAX_DEVICES];
    size_t member_count;
    struct stage stages[MAX_STAGES];
    size_t stage_count;
    uint16_t stage_table[2 * MAX_STAGES]; /* an open hash table, by name */
    struct link_samples links[MAX_DEVICES];
    struct dataflow dataflow; /* of the run on the CPU */
    bool has_more_stages, is_incomplete;

    /* Of the run under way. */
    size_t member;
    uint64_t last_end;
};

/* The `take` of a recording whose `data` is a survey. */
void survey_take(const struct recording *recording, const struct activity *activity);

struct decision {
    const struct survey *survey;
    struct assignment_problem problem;
    /* On each device, for as many calls as the CPU's run made; INFINITY where the kernel did not run. */
    double times[MAX_STAGES * MAX_DEVICES];
    uint8_t devices[MAX_STAGES];
    bool is_proven;
    double total, alone[MAX_DEVICES]; /* the plan's time, and with all on one device that can be there */
    double least_gain;                /* 0 if none was asked for */
    double unlimited_total, freed;    /* without that limit; and the time off the CPU that it saves */
};

/* The survey's flows are gathered. False when out of memory. */
bool decide(const struct survey *survey, double least_gain, struct decision *decision);

static inline double time_on(const struct decision *decision, size_t stage, size_t device)
{
    return decision->times[stage * decision->survey->member_count + device];
}

/* How many times as fast as the CPU the fastest other device is; 0 if the kernel lacks either time. */
double speed_up(const struct decision *decision, size_t stage);

void write_table(const struct decision *decision, FILE *stream);
void write_json(const struct decision *decision, const char *plan_path, FILE *stream);
void write_plan(const struct decision *decision, FILE *stream);
