/* The CPU back end: its devices, and the way from a started command to the pool or to the calling thread. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/machine.h"
#include "devices/cpu/processor.h"
#include "devices/cpu/program.h"
#include "formats/tools_extension.h"
#include "util/log.h"
#include "util/settings.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

/* Kernels keep their arrays in the arena, but spills and the C library need a stack. */
enum { STACK_BYTES_TO_RUN_KERNELS = 1 << 20 };

enum { TRIAL_FRACTION = 64, TRIALS = 2 };

_Static_assert(sizeof(struct cpu_work) <= sizeof((struct command *)0)->device_state, "the work must fit the command");

/* Constant once discovery is over. */
static struct cpu_device *roots;

static void reset_pools(void)
{
    for (struct cpu_device *cpu = roots; cpu; cpu = cpu->next_root)
        pool_reset(cpu->pool);
}

static struct cpu_device *create_state(const struct cpu_device *model, unsigned threads)
{
    struct cpu_device *cpu = duplicate_bytes(model, sizeof *model);
    if (cpu && !(cpu->pool = pool_create(threads, &cpu->cores, callbacks_avoid_this_thread))) {
        free(cpu);
        return NULL;
    }
    return cpu;
}

static void destroy_state(struct cpu_device *cpu)
{
    pool_close(cpu->pool);
    free(cpu);
}

static uint32_t forced_lanes(void)
{
    const char *lanes = setting_text(SETTING_CPU_LANES);
    if (!setting_number(SETTING_VECTORIZE, 1))
        return 1;
    return lanes ? (uint32_t)strtoul(lanes, NULL, 10) : 0;
}

static bool discover(const char *argument)
{
    if (argument)
        return false;
    struct cpu_device model = {.lanes = forced_lanes(), .next_root = roots};
    unsigned threads = (unsigned)setting_number(SETTING_CPU_THREADS, machine_usable_cores(&model.cores));
    model.level = processor_level();
    struct cpu_device *cpu = create_state(&model, threads);
    if (!cpu)
        return false;
    cl_device_id device = platform_add_device(&cpu_backend);
    if (!device) {
        destroy_state(cpu);
        return false;
    }
    if (!roots)
        pthread_atfork(NULL, NULL, reset_pools);
    device->state = roots = cpu;
    device->description.compute_units = threads;
    cpu_describe_features(&device->description);
    machine_describe(cpu->level, &device->description);
    device_set_answer(device, CL_DEVICE_CPU_LEVEL_WEFT, &(cl_uint){cpu->level}, sizeof(cl_uint));
    log_message(LOG_INFO, "%s: %u threads, %s", device->description.name, threads,
                (const char *[]){CPU_LEVEL_NAMES}[cpu->level]);
    return true;
}

static cl_int split(cl_device_id parent, cl_uint first, cl_uint count, cl_device_id part)
{
    struct cpu_device model = *(const struct cpu_device *)parent->state;
    if (topology_narrow(&model.cores, parent->description.compute_units, first, count))
        part->state = create_state(&model, count);
    return part->state ? CL_SUCCESS : OUT_OF_MEMORY();
}

static cl_uint domain_units(cl_device_id device, cl_device_affinity_domain domain, cl_uint first)
{
    const struct cpu_device *cpu = device->state;
    return topology_domain_units(&cpu->cores, device->description.compute_units, domain, first);
}

static void close_device(cl_device_id device)
{
    destroy_state(device->state);
}

static void submit(cl_device_id device, struct command *command)
{
    cpu_work_of(command)->cache_bytes = (uint32_t)min_u64(device->description.cache_bytes, UINT32_MAX);
    cpu_work_of(command)->threads = device->description.compute_units;
    if (command->kind != COMMAND_KERNEL && command->kind != COMMAND_NATIVE)
        return;
    for (size_t i = 0; i < command->access_count; i++)
        memcpy(command->payload + command->accesses[i].slot, &command->accesses[i].address, sizeof(void *));
}

static cl_int begin_native(struct command *command, bool *brief)
{
    cpu_work_of(command)->job.units = 1;
    *brief = false;
    return CL_SUCCESS;
}

static bool run_native(struct command *command, uint64_t first, uint64_t count)
{
    (void)first, (void)count;
    command->function(command->payload);
    return true;
}

static const struct work_kind native_work = {begin_native, run_native, NULL};

static struct command *command_of(struct job *job)
{
    return CONTAINER_OF(job, struct command, device_state);
}

static cl_int end_work(struct command *command, bool succeeded, uint64_t nanoseconds)
{
    const struct work_kind *kind = cpu_work_of(command)->kind;
    if (kind->end)
        succeeded &= kind->end(command, nanoseconds);
    REQUIRE(succeeded, CL_OUT_OF_RESOURCES,
            "no thread to run the command, or no memory for a work-group or for printf");
    return CL_COMPLETE;
}

static void begin_job(struct job *job)
{
    command_mark_running(command_of(job));
}

static bool run_job(struct job *job, uint64_t first, uint64_t count)
{
    const struct cpu_work *work = cpu_work_of(command_of(job));
    return work->kind->run(command_of(job), work->first_unit + first, count);
}

static void end_job(struct job *job)
{
    command_finish(command_of(job), end_work(command_of(job), !job->failed, job->nanoseconds));
}

/* A sub-device's work stays on its own cores. */
static bool may_borrow_thread(cl_device_id device)
{
    return !device->parent && thread_stack_left() >= STACK_BYTES_TO_RUN_KERNELS;
}

/* A launch is only expected to be brief, so a small part of it goes first. If that is slow, the thread may merely have
 * been interrupted. If the next part is slow too, the rest is left for the pool and the status is CL_RUNNING. */
static cl_int run_on_the_spot(struct command *command)
{
    struct cpu_work *work = cpu_work_of(command);
    struct job *job = &work->job;
    if (command->event.profiled)
        command_mark_running(command);
    if (command->kind != COMMAND_KERNEL)
        return end_work(command, work->kind->run(command, 0, job->units), 0);

    uint64_t count = divide_up(job->units, TRIAL_FRACTION), began = clock_nanoseconds();
    for (int slow_trials = 0; slow_trials < TRIALS;) {
        bool succeeded = run_job(job, 0, count);
        uint64_t spent = clock_nanoseconds() - began - job->nanoseconds;
        job->nanoseconds += spent;
        work->first_unit += count;
        job->units -= count;
        if (!succeeded || !job->units)
            return end_work(command, succeeded, job->nanoseconds);
        slow_trials += spent > BRIEF_NANOSECONDS;
        count = spent > BRIEF_NANOSECONDS ? min_u64(count, job->units) : job->units;
    }
    return CL_RUNNING;
}

static cl_int start(cl_device_id device, struct command *command, bool may_run)
{
    static const struct work_kind *const kinds[] = {[COMMAND_COPY] = &transfer_work,
                                                    [COMMAND_FILL] = &transfer_work,
                                                    [COMMAND_KERNEL] = &launch_work,
                                                    [COMMAND_NATIVE] = &native_work};
    static const struct job_functions functions = {begin_job, run_job, end_job};
    if (command->failure || command->kind == COMMAND_NOTHING)
        return command->failure;
    struct cpu_work *work = cpu_work_of(command);
    work->kind = kinds[command->kind];
    bool brief = false;
    TRY(work->kind->begin(command, &brief));

    work->first_unit = work->job.nanoseconds = 0;
    if (brief && may_run && may_borrow_thread(device)) {
        cl_int status = run_on_the_spot(command);
        if (status <= CL_COMPLETE)
            return status;
    }
    work->job.functions = &functions;
    const struct cpu_device *cpu = device->state;
    return pool_submit(cpu->pool, &work->job) ? CL_SUBMITTED : end_work(command, false, UINT64_MAX);
}

/* Other work might not end until the waiting thread has gone on: it may poll memory that this thread will write. */
static bool is_awaited(struct job *job, void *argument)
{
    const struct command *awaited = argument, *command = command_of(job);
    return command == awaited ||
           (awaited->follows_all && command->event.queue == awaited->event.queue && command->number < awaited->number);
}

static void help(cl_device_id device, struct command *command)
{
    const struct cpu_device *cpu = device->state;
    if (may_borrow_thread(device))
        pool_help(cpu->pool, &command->event.status, is_awaited, command);
}

const struct backend cpu_backend = {
    .name = "cpu",
    .discover = discover,
    .split = split,
    .domain_units = domain_units,
    .close = close_device,
    .load_program = cpu_load_program,
    .unload_program = cpu_unload_program,
    .find_kernel = cpu_find_kernel,
    .choose_local_size = cpu_choose_local_size,
    .prepare = cpu_prepare_launch,
    .explain = cpu_explain,
    .submit = submit,
    .start = start,
    .help = help,
};
