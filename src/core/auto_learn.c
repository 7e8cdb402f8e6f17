/* Without a plan, `auto` sends a few of each stage's launches to each member and times them, follows the data between
 * the stages, and now and then solves the problem that `weft place` solves. */
#include "core/auto.h"
#include "util/log.h"
#include "util/thread.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_STAGES = 256,
    MAX_FLOWS = 1024,
    MAX_HISTORIES = 256,
    EFFORT = 100000, /* about a millisecond */
    /* A kernel's first launch goes to a GPU if it has the work-items to fill one. */
    GPU_ITEMS = 1 << 16,
    TRUSTED_SAMPLES = 3,
    CLOSE_FACTOR = 4,  /* a member that seems slower than that gets no further trials */
    ALWAYS_TIMED = 32, /* of a stage's launches; then each SAMPLING_PERIOD-th */
    SAMPLING_PERIOD = 16,
    LAUNCHES_BEFORE_SLOW_TRIAL = 32,
    FIRST_SOLVING_PERIOD = 8, /* in launches; it doubles while nothing changes */
    LAST_SOLVING_PERIOD = 4096,
};

/* A trial costs a compilation, so none is made before kernels have taken this long. */
static const double nanoseconds_before_trials = 10e6;
/* A wide launch that takes this long on a GPU may take seconds on the CPU. */
static const double long_launch_nanoseconds = 1e6;
static const double least_gain = 1.03;

struct record {
    double nanoseconds; /* of one launch */
    uint32_t samples, pending;
};

struct stage {
    uint64_t serial, items, launches, last_used;
    unsigned size_class, member;
    member_set eligible, excluded;
    double recent_launches;
    char name[48];
};

struct learner {
    cl_device_id device;
    struct stage stages[MAX_STAGES];
    unsigned stage_count;
    struct link_samples links[MAX_MEMBERS];
    struct dataflow dataflow;
    uint64_t launches, last_solved, solving_period, buffer_count;
    uint64_t last_end; /* when the last timed command was seen to end */
    double kernel_nanoseconds;
    bool has_news;           /* a trial has ended since the last solution */
    struct record records[]; /* for each stage, on each member */
};

static struct learner *create(cl_device_id device)
{
    struct learner *learner =
        calloc(1, sizeof *learner + (size_t)MAX_STAGES * device->member_count * sizeof(struct record));
    if (!learner)
        return NULL;
    learner->device = device;
    learner->stage_count = 1;
    learner->solving_period = FIRST_SOLVING_PERIOD;
    if (dataflow_init(&learner->dataflow, MAX_FLOWS, MAX_HISTORIES))
        return learner;
    learner_destroy(learner);
    return NULL;
}

void learner_destroy(struct learner *learner)
{
    if (learner)
        dataflow_free(&learner->dataflow);
    free(learner);
}

static struct record *records_of(struct learner *learner, unsigned stage)
{
    return learner->records + (size_t)stage * learner->device->member_count;
}

static unsigned member_index(const struct learner *learner, cl_device_id device)
{
    unsigned index = learner->device->member_count - 1;
    while (index != CPU_MEMBER && learner->device->members[index] != device)
        index--;
    return index;
}

static unsigned first_member(const struct learner *learner, uint64_t items, member_set eligible)
{
    for (unsigned i = 0; items >= GPU_ITEMS && i < learner->device->member_count; i++)
        if (eligible >> i & 1 && learner->device->members[i]->description.type & CL_DEVICE_TYPE_GPU)
            return i;
    return (unsigned)__builtin_ctz(eligible);
}

static unsigned oldest_stage(const struct learner *learner)
{
    unsigned oldest = 1;
    for (unsigned i = 2; i < MAX_STAGES; i++)
        if (learner->stages[i].last_used < learner->stages[oldest].last_used)
            oldest = i;
    return oldest;
}

static unsigned find_stage(struct learner *learner, struct kernel_stages *kernel, uint64_t items, member_set eligible)
{
    unsigned size_class = (unsigned)(64 - __builtin_clzll(items)) / 2, index = kernel->by_size[size_class];
    if (learner->stages[index].serial == kernel->serial && learner->stages[index].size_class == size_class)
        return index;
    index = learner->stage_count < MAX_STAGES ? learner->stage_count++ : oldest_stage(learner);
    learner->stages[index] = (struct stage){.serial = kernel->serial,
                                            .items = items,
                                            .size_class = size_class,
                                            .member = first_member(learner, items, eligible)};
    memset(records_of(learner, index), 0, learner->device->member_count * sizeof(struct record));
    return kernel->by_size[size_class] = (uint16_t)index;
}

/* A stage stays where it is until it has been timed there. */
static void list_times(struct learner *learner, double *times)
{
    unsigned members = learner->device->member_count;
    for (unsigned index = 0; index < learner->stage_count; index++) {
        const struct stage *stage = &learner->stages[index];
        const struct record *records = records_of(learner, index);
        for (unsigned i = 0; i < members; i++) {
            bool is_known = stage->eligible >> i & 1 && records[i].samples && records[stage->member].samples;
            times[index * members + i] =
                is_known || i == stage->member ? records[i].nanoseconds * stage->recent_launches : INFINITY;
        }
    }
}

/* Returns whether a stage has moved. */
static bool reassign(struct learner *learner, const double *times)
{
    struct assignment_problem problem = {
        learner->stage_count,    learner->device->member_count, times, learner->links, 0,
        learner->dataflow.flows, learner->dataflow.flow_count};
    for (unsigned i = 0; i < problem.device_count; i++)
        problem.host_devices |= learner->device->members[i]->domain ? 0 : 1U << i;
    uint8_t present[MAX_STAGES] = {0}, best[MAX_STAGES] = {0};
    for (unsigned i = 0; i < learner->stage_count; i++)
        present[i] = (uint8_t)learner->stages[i].member;
    assignment_solve(&problem, EFFORT, best);
    if (assignment_cost(&problem, best) * least_gain >= assignment_cost(&problem, present))
        return false;
    for (unsigned i = 1; i < learner->stage_count; i++) {
        if (best[i] != present[i])
            log_message(LOG_INFO, "auto: %s moves to %s", learner->stages[i].name,
                        learner->device->members[best[i]]->description.name);
        learner->stages[i].member = best[i];
    }
    return true;
}

/* The older half of the evidence fades each time, so that a program's phases each get their placement. */
static void solve_if_due(struct learner *learner)
{
    uint64_t shortest = max_u64(FIRST_SOLVING_PERIOD, 4 * (uint64_t)learner->stage_count);
    if (learner->launches - learner->last_solved <
        (learner->has_news ? shortest : max_u64(shortest, learner->solving_period)))
        return;
    double *times = calloc((size_t)learner->stage_count * learner->device->member_count, sizeof *times);
    if (!times)
        return;
    list_times(learner, times);
    dataflow_gather(&learner->dataflow);
    bool has_moved = reassign(learner, times);
    dataflow_resume(&learner->dataflow, 0.5);
    free(times);
    for (unsigned i = 1; i < learner->stage_count; i++)
        learner->stages[i].recent_launches *= 0.5;
    learner->solving_period = has_moved ? shortest : min_u64(2 * learner->solving_period, LAST_SOLVING_PERIOD);
    learner->last_solved = learner->launches;
    learner->has_news = false;
}

/* A member has one trial under way at a time. One that came close is tried again now and then: the CPU recompiles
 * kernels that prove hot, and other programs come and go. */
static bool deserves_trial(const struct stage *stage, const struct record *record, const struct record *present,
                           bool is_cpu)
{
    if (record->pending)
        return false;
    if (!record->samples)
        return !is_cpu || stage->items < GPU_ITEMS || present->nanoseconds < long_launch_nanoseconds ||
               stage->launches >= LAUNCHES_BEFORE_SLOW_TRIAL;
    /* A first launch may have been slow for being the first. */
    if (record->samples == 1 && record->nanoseconds < long_launch_nanoseconds)
        return true;
    bool is_due = record->samples < TRUSTED_SAMPLES || (stage->launches >= 128 && is_power_of_two(stage->launches));
    return is_due && record->nanoseconds < CLOSE_FACTOR * present->nanoseconds;
}

unsigned learner_choose(cl_context context, cl_device_id device, struct kernel_stages *kernel, uint64_t items,
                        member_set eligible, unsigned *member)
{
    struct learner *learner = context->learner ? context->learner : create(device);
    *member = (unsigned)__builtin_ctz(eligible);
    /* Of several such devices in one context, only the first to be used learns. */
    if (!learner || learner->device != device)
        return 0;
    context->learner = learner;
    unsigned index = find_stage(learner, kernel, items, eligible);
    struct stage *stage = &learner->stages[index];
    stage->last_used = learner->launches;
    stage->eligible = eligible & ~stage->excluded ? eligible & ~stage->excluded : 1U << CPU_MEMBER;
    if (!(stage->eligible >> stage->member & 1))
        stage->member = (unsigned)__builtin_ctz(stage->eligible);
    solve_if_due(learner);
    const struct record *records = records_of(learner, index), *present = &records[stage->member];
    *member = stage->member;
    if (present->samples < 2 || learner->kernel_nanoseconds < nanoseconds_before_trials)
        return index;
    for (unsigned i = 0; i < device->member_count && *member == stage->member; i++)
        if (i != stage->member && stage->eligible >> i & 1 &&
            deserves_trial(stage, &records[i], present, i == CPU_MEMBER))
            *member = i;
    return index;
}

void learner_exclude(cl_context context, unsigned stage, unsigned member)
{
    pthread_mutex_lock(&context->graph_lock);
    context->learner->stages[stage].excluded |= 1U << member;
    pthread_mutex_unlock(&context->graph_lock);
}

static struct flow_range range_of(const void *source, size_t index, enum flow_use use)
{
    const struct command *command = source;
    const struct access *access = &command->accesses[index];
    if (use != FLOW_ANY_USE && !(access->mode & (use == FLOW_READ ? ACCESS_READ : ACCESS_WRITE)))
        return (struct flow_range){0};
    size_t start = access->offset;
    cl_mem root = memory_root(access->memory, &start);
    bool is_new = !root->flow_number;
    if (is_new)
        root->flow_number = ++command->event.context->learner->buffer_count;
    return (struct flow_range){root->flow_number, start, start + access->size,
                               is_new && root->flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR)};
}

static bool note_launch(struct learner *learner, const struct command *command)
{
    struct stage *stage = &learner->stages[command->launch.stage];
    unsigned member = member_index(learner, command->device);
    if (!stage->launches)
        (void)snprintf(stage->name, sizeof stage->name, "%s", command->launch.kernel->info->name);
    learner->launches++;
    stage->recent_launches++;
    struct record *record = &records_of(learner, command->launch.stage)[member];
    bool is_timed =
        stage->launches++ % SAMPLING_PERIOD == 0 || member != stage->member || record->samples < ALWAYS_TIMED;
    record->pending += is_timed;
    return is_timed;
}

void learner_note_command(struct command *command)
{
    struct learner *learner = command->event.context->learner;
    bool is_kernel = command->kind == COMMAND_KERNEL;
    if (learner->device != command->event.queue->device || command->event.type == CL_COMMAND_MIGRATE_MEM_OBJECTS ||
        (is_kernel && !command->launch.stage))
        return;
    enum flow_action action = command->kind == COMMAND_COPY   ? FLOW_COPY
                              : command->kind == COMMAND_FILL ? FLOW_FILL
                                                              : FLOW_COMPUTE;
    dataflow_follow(&learner->dataflow,
                    (struct flow_command){action, is_kernel ? command->launch.stage : STAGE_APPLICATION,
                                          command->access_count, range_of, command});
    /* What the application maps, or shares with OpenGL, reaches the CPU's kernels for nothing. */
    if ((command->kind == COMMAND_NOTHING || command->kind == COMMAND_DEFERRED) && command->access_count &&
        command->accesses->mode & (ACCESS_READ | ACCESS_WRITE))
        link_add_sample(&learner->links[CPU_MEMBER], command->accesses->size, 0, 0);
    command->is_measured =
        is_kernel ? note_launch(learner, command) : command->kind == COMMAND_COPY && command->access_count == 1;
    command->event.profiled |= command->is_measured;
}

/* The least of the first samples, and then a running mean that one outlier cannot carry off. */
static void add_sample(struct record *record, double nanoseconds)
{
    if (record->samples++ < TRUSTED_SAMPLES)
        record->nanoseconds = record->samples == 1 ? nanoseconds : fmin(record->nanoseconds, nanoseconds);
    else
        record->nanoseconds += (fmin(nanoseconds, 2 * record->nanoseconds + 1) - record->nanoseconds) / 4;
}

void learner_note_times(const struct command *command, cl_int status)
{
    struct learner *learner = command->event.context->learner;
    const uint64_t *times = command->event.times;
    uint64_t duration = times[TIME_ENDED] - times[TIME_STARTED];
    if (command->device && learner->device->members[member_index(learner, command->device)] != command->device)
        return;
    uint64_t began_waiting = max_u64(times[TIME_SUBMITTED], learner->last_end);
    learner->last_end = clock_nanoseconds();
    unsigned member = member_index(learner, command->device);
    if (command->kind != COMMAND_KERNEL) {
        struct box box = command->transfer.box;
        if (status == CL_COMPLETE)
            link_add_sample(&learner->links[member], box.row_bytes * box.rows * box.slices, duration,
                            max_u64(learner->last_end - began_waiting, duration));
        return;
    }
    struct record *record = &records_of(learner, command->launch.stage)[member];
    record->pending -= record->pending > 0;
    if (status != CL_COMPLETE) {
        /* A member that refuses the stage would fail each further trial too. */
        if (member != CPU_MEMBER && (!command->failure || (command->is_refused && !command->lacked_data)))
            learner->stages[command->launch.stage].excluded |= 1U << member;
        return;
    }
    learner->has_news |= record->samples < TRUSTED_SAMPLES || member != learner->stages[command->launch.stage].member;
    learner->kernel_nanoseconds += (double)duration * (record->samples < ALWAYS_TIMED ? 1 : SAMPLING_PERIOD);
    add_sample(record, (double)duration);
}
