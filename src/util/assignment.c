/* Local search from a few starts gives a good answer at once. Branch and bound then proves it, or finds a better. */
#include "util/assignment.h"

#include "util/bytes.h"

#include <math.h>
#include <stdlib.h>

enum { UNASSIGNED = UINT8_MAX, LARGE_TRANSFER_BYTES = 64 << 10 };

/* Until a link has been measured, it is taken for PCI Express with pageable memory. */
static const double assumed_nanoseconds_per_byte = 0.1;
/* Threads sleep and wake when a command waits for another device. */
static const double hand_off_nanoseconds = 15000;
/* Rounding must not pass for progress. */
static const double least_progress = 1 - 1e-9;

void link_add_sample(struct link_samples *link, uint64_t bytes, uint64_t nanoseconds, uint64_t in_all)
{
    bool is_large = bytes >= LARGE_TRANSFER_BYTES;
    double latency = fmax((double)in_all - (is_large ? (double)nanoseconds : 0), 1);
    link->latency = link->latency > 0 ? fmin(link->latency, latency) : latency;
    link->nanoseconds += is_large ? (double)nanoseconds : 0;
    link->bytes += is_large ? (double)bytes : 0;
}

static double link_time(const struct assignment_problem *problem, unsigned device, const struct flow *flow)
{
    const struct link_samples *link = &problem->links[device];
    double per_byte = link->bytes > 0 ? link->nanoseconds / link->bytes : assumed_nanoseconds_per_byte;
    double latency = problem->host_devices >> device & 1 ? 0 : link->latency + hand_off_nanoseconds;
    return flow->bytes * per_byte + flow->times * latency;
}

/* With stages that are unassigned, this is a lower bound. */
struct flow_cost assignment_flow_cost(const struct assignment_problem *problem, const struct flow *flow,
                                      const uint8_t *devices)
{
    struct flow_cost cost = {0};
    bool from_application = flow->writer == STAGE_APPLICATION, to_application = flow->readers[0] == STAGE_APPLICATION;
    if (!from_application && devices[flow->writer] == UNASSIGNED)
        return cost;
    uint32_t source = from_application ? 0 : UINT32_C(1) << devices[flow->writer], targets = 0;
    for (uint32_t i = to_application; i < flow->reader_count; i++)
        if (devices[flow->readers[i]] != UNASSIGNED)
            targets |= UINT32_C(1) << devices[flow->readers[i]];
    targets &= ~source;
    uint32_t links = from_application ? targets : targets & ~problem->host_devices;
    if (to_application || (targets && source & ~problem->host_devices))
        links |= source;
    for (; links; links &= links - 1) {
        unsigned device = (unsigned)__builtin_ctz(links);
        cost.crossings += !(problem->host_devices >> device & 1);
        cost.nanoseconds += link_time(problem, device, flow);
    }
    return cost;
}

static const double *times_of(const struct assignment_problem *problem, size_t stage)
{
    return problem->times + stage * problem->device_count;
}

static uint8_t fastest_device(const struct assignment_problem *problem, size_t stage)
{
    uint8_t best = 0;
    for (size_t device = 1; device < problem->device_count; device++)
        if (times_of(problem, stage)[device] < times_of(problem, stage)[best])
            best = (uint8_t)device;
    return best;
}

double assignment_cost(const struct assignment_problem *problem, const uint8_t *devices)
{
    double cost = 0;
    for (size_t stage = 1; stage < problem->stage_count; stage++)
        cost +=
            times_of(problem, stage)[devices[stage] == UNASSIGNED ? fastest_device(problem, stage) : devices[stage]];
    for (size_t i = 0; i < problem->flow_count; i++)
        cost += assignment_flow_cost(problem, &problem->flows[i], devices).nanoseconds;
    return cost;
}

struct search {
    const struct assignment_problem *problem;
    uint8_t *trial, *best;
    double best_cost;
    int64_t effort_left;
};

static double try_cost(struct search *search)
{
    search->effort_left -= (int64_t)(search->problem->stage_count + search->problem->flow_count);
    return assignment_cost(search->problem, search->trial);
}

static void keep_if_best(struct search *search, double cost)
{
    if (cost >= search->best_cost * least_progress)
        return;
    search->best_cost = cost;
    memcpy(search->best, search->trial, search->problem->stage_count);
}

/* Moves single stages while that helps. */
static void descend(struct search *search)
{
    double cost = try_cost(search);
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t stage = 1; stage < search->problem->stage_count && search->effort_left > 0; stage++) {
            for (size_t device = 0; device < search->problem->device_count; device++) {
                uint8_t before = search->trial[stage];
                search->trial[stage] = (uint8_t)device;
                double moved = device == before ? cost : try_cost(search);
                if (moved < cost * least_progress) {
                    cost = moved;
                    has_moved = true;
                } else {
                    search->trial[stage] = before;
                }
            }
        }
    }
    keep_if_best(search, cost);
}

/* Stages are numbered as they first ran, so neighbours in a pipeline are assigned in turn and the bound bites early. */
static bool branch_and_bound(struct search *search)
{
    const struct assignment_problem *problem = search->problem;
    memset(search->trial, UNASSIGNED, problem->stage_count);
    for (size_t stage = 1; stage;) {
        if (search->effort_left <= 0)
            return false;
        /* UNASSIGNED wraps to the first device. */
        if (++search->trial[stage] == problem->device_count) {
            search->trial[stage--] = UNASSIGNED;
            continue;
        }
        double bound = try_cost(search);
        if (stage + 1 == problem->stage_count)
            keep_if_best(search, bound);
        else if (bound < search->best_cost * least_progress)
            stage++;
    }
    return true;
}

bool assignment_solve(const struct assignment_problem *problem, uint64_t effort, uint8_t *devices)
{
    for (size_t stage = 0; stage < problem->stage_count; stage++)
        devices[stage] = fastest_device(problem, stage);
    if (problem->stage_count < 2)
        return true;
    struct search search = {problem, duplicate_bytes(devices, problem->stage_count), devices, INFINITY,
                            (int64_t)effort};
    if (!search.trial)
        return false;
    /* From all on one device, where they can be; and last from each on its fastest. Ties go to the first device. */
    for (size_t start = 0; start <= problem->device_count; start++) {
        for (size_t stage = 1; stage < problem->stage_count; stage++) {
            bool can_start = start < problem->device_count && isfinite(times_of(problem, stage)[start]);
            search.trial[stage] = can_start ? (uint8_t)start : fastest_device(problem, stage);
        }
        descend(&search);
    }
    bool is_proven = branch_and_bound(&search);
    free(search.trial);
    return is_proven;
}
