/* From the records of each run to times and flows, and from those to a placement. */
#include "cli/opencl.h"
#include "cli/place/place.h"
#include "util/arithmetic.h"
#include "util/hash.h"

#include <math.h>
#include <stdlib.h>

enum { EFFORT = 200000000 /* about a second */ };

/* 0 if there is no room for another. */
static uint32_t stage_of(struct survey *survey, const char *kernel)
{
    size_t slot;
    memcpy(&slot, hash_span(string_span(kernel)).bytes, sizeof slot);
    uint16_t *entry = &survey->stage_table[slot % COUNT_OF(survey->stage_table)];
    while (*entry && strcmp(survey->stages[*entry].kernel, kernel) != 0)
        entry = &survey->stage_table[++slot % COUNT_OF(survey->stage_table)];
    if (*entry)
        return *entry;
    if (survey->stage_count < MAX_STAGES && (survey->stages[survey->stage_count].kernel = strdup(kernel)))
        return *entry = (uint16_t)survey->stage_count++;
    survey->has_more_stages = true;
    return 0;
}

static struct flow_range flow_range_of(const void *source, size_t index, enum flow_use use)
{
    const struct activity *activity = source;
    const struct trace_range *range = &activity->ranges[index];
    if (use != FLOW_ANY_USE && !(range->flags & (use == FLOW_READ ? RANGE_READ : RANGE_WRITTEN)))
        return (struct flow_range){0};
    return (struct flow_range){(uint64_t)activity->process << 48 | range->buffer, range->offset,
                               range->offset + range->size, range->flags & RANGE_OF_HOST_DATA};
}

static bool is_fill(const struct activity *activity)
{
    return activity->type == CL_COMMAND_FILL_BUFFER || activity->type == CL_COMMAND_FILL_IMAGE;
}

static void follow_data(struct dataflow *dataflow, const struct activity *activity, uint32_t stage)
{
    enum flow_action action = activity->kind != ACTIVITY_TRANSFER ? FLOW_COMPUTE
                              : is_fill(activity)                 ? FLOW_FILL
                                                                  : FLOW_COPY;
    dataflow_follow(dataflow, (struct flow_command){action, stage, activity->range_count, flow_range_of, activity});
}

/* A map moves nothing itself. On the CPU that makes it a transfer that costs no time; elsewhere its migrations count.
 */
static bool crosses_link(const struct survey *survey, const struct activity *activity)
{
    bool is_map = activity->type == CL_COMMAND_MAP_BUFFER || activity->type == CL_COMMAND_MAP_IMAGE ||
                  activity->type == CL_COMMAND_UNMAP_MEM_OBJECT;
    return activity->kind == ACTIVITY_MIGRATION || (activity->kind == ACTIVITY_TRANSFER && activity->range_count == 1 &&
                                                    !is_fill(activity) && (!is_map || survey->member == CPU));
}

/* OpenGL and native kernels use buffers in the host's memory, where the CPU's kernels have them for nothing. */
static void follow_host_work(struct survey *survey, const struct activity *activity)
{
    if (activity->type != CL_COMMAND_ACQUIRE_GL_OBJECTS && activity->type != CL_COMMAND_RELEASE_GL_OBJECTS &&
        activity->type != CL_COMMAND_NATIVE_KERNEL)
        return;
    follow_data(&survey->dataflow, activity, STAGE_APPLICATION);
    for (size_t i = 0; i < activity->range_count; i++)
        link_add_sample(&survey->links[CPU], activity->ranges[i].size, 0, 0);
}

void survey_take(const struct recording *recording, const struct activity *activity)
{
    struct survey *survey = recording->data;
    bool is_kernel = activity->kind == ACTIVITY_KERNEL;
    if (activity->outcome != OUTCOME_COMPLETE)
        return;
    uint64_t began_waiting = max_u64(activity->queued, survey->last_end);
    survey->last_end = max_u64(survey->last_end, activity->ended);
    if (activity->kind == ACTIVITY_OTHER && survey->member == CPU)
        follow_host_work(survey, activity);
    if (activity->kind == ACTIVITY_BUILD || activity->kind == ACTIVITY_OTHER ||
        (activity->kind == ACTIVITY_TRANSFER && activity->type == CL_COMMAND_MIGRATE_MEM_OBJECTS))
        return;
    uint32_t stage = is_kernel ? stage_of(survey, activity->name) : STAGE_APPLICATION;
    if (survey->member == CPU)
        follow_data(&survey->dataflow, activity, stage);
    if (activity->device < 0 ||
        strcmp(recording->devices[activity->device].label, survey->members[survey->member].label) != 0)
        return;
    uint64_t duration = activity->ended - activity->started;
    if (is_kernel) {
        survey->stages[stage].calls[survey->member]++;
        survey->stages[stage].nanoseconds[survey->member] += duration;
    } else if (crosses_link(survey, activity)) {
        uint64_t bytes = activity->range_count ? max_u64(activity->amount, activity->ranges[0].size) : activity->amount;
        link_add_sample(&survey->links[survey->member], bytes, duration,
                        activity->ended - min_u64(began_waiting, activity->started));
    }
}

double speed_up(const struct decision *decision, size_t stage)
{
    double best = INFINITY, cpu = time_on(decision, stage, CPU);
    for (size_t device = CPU + 1; device < decision->survey->member_count; device++)
        best = fmin(best, time_on(decision, stage, device));
    return isfinite(best) && isfinite(cpu) ? cpu / fmax(best, 1) : 0;
}

/* Runs may differ in length, and a device may have left some launches to the CPU. A kernel that no run timed, since
 * its launches all went elsewhere, stays on the CPU. */
static void list_times(const struct survey *survey, double *times)
{
    for (size_t index = 1; index < survey->stage_count; index++) {
        const struct stage *stage = &survey->stages[index];
        uint64_t calls = 0;
        for (size_t device = 0; device < survey->member_count && !calls; device++)
            calls = stage->calls[device];
        for (size_t device = 0; device < survey->member_count; device++) {
            double mean = (double)stage->nanoseconds[device] / (double)max_u64(stage->calls[device], 1);
            bool has_run = stage->calls[device] || (!calls && device == CPU);
            times[index * survey->member_count + device] = has_run ? mean * (double)calls : INFINITY;
        }
    }
}

static double time_off_the_cpu(const struct decision *decision)
{
    double time = 0;
    for (size_t stage = 1; stage < decision->survey->stage_count; stage++)
        time += decision->devices[stage] == CPU ? 0 : time_on(decision, stage, decision->devices[stage]);
    return time;
}

static void time_single_devices(struct decision *decision)
{
    const struct survey *survey = decision->survey;
    for (size_t device = 0; device < survey->member_count; device++) {
        for (size_t stage = 1; stage < survey->stage_count; stage++) {
            size_t choice = device;
            for (size_t other = 0; !isfinite(time_on(decision, stage, choice)); other++)
                choice = other;
            decision->devices[stage] = (uint8_t)choice;
        }
        decision->alone[device] = assignment_cost(&decision->problem, decision->devices);
    }
}

static bool apply_least_gain(struct decision *decision)
{
    size_t count = decision->survey->member_count, all = decision->survey->stage_count * count;
    double *times = duplicate_bytes(decision->times, all * sizeof *times);
    if (!times)
        return false;
    for (size_t i = count; i < all; i++) {
        double cpu = decision->times[i - i % count];
        if (i % count != CPU && cpu < decision->least_gain * times[i])
            times[i] = INFINITY;
    }
    struct assignment_problem limited = decision->problem;
    limited.times = times;
    decision->freed = time_off_the_cpu(decision);
    decision->is_proven = assignment_solve(&limited, EFFORT, decision->devices);
    decision->freed = fmax(decision->freed - time_off_the_cpu(decision), 0);
    decision->total = assignment_cost(&limited, decision->devices);
    free(times);
    return true;
}

bool decide(const struct survey *survey, double least_gain, struct decision *decision)
{
    decision->survey = survey;
    decision->least_gain = least_gain;
    decision->problem = (struct assignment_problem){.stage_count = survey->stage_count,
                                                    .device_count = survey->member_count,
                                                    .times = decision->times,
                                                    .links = survey->links,
                                                    .flows = survey->dataflow.flows,
                                                    .flow_count = survey->dataflow.flow_count};
    for (size_t i = 0; i < survey->member_count; i++)
        decision->problem.host_devices |= strncmp(survey->members[i].label, "cpu", 3) == 0 ? UINT32_C(1) << i : 0;
    list_times(survey, decision->times);
    time_single_devices(decision);
    decision->is_proven = assignment_solve(&decision->problem, EFFORT, decision->devices);
    decision->total = decision->unlimited_total = assignment_cost(&decision->problem, decision->devices);
    return least_gain <= 0 || apply_least_gain(decision);
}
