/* Running kernels: each thread's arena, the floating-point mode, printf, and telling brief launches from others. */
#include "devices/cpu/check/check.h"
#include "devices/cpu/processor.h"
#include "devices/cpu/program.h"
#include "formats/printf.h"
#include "util/pages.h"
#include "util/thread.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ARENA_GRANULE = 64 << 10,
    LARGEST_KEPT_ARENA = 32 << 20,
    STREAK_TO_TRUST = 4,
    FIRST_STEP_FRACTION = 64,
    LONG_STEP_NANOSECONDS = 500000,
};

struct arena {
    void *memory;
    size_t size;
};

static _Thread_local struct arena thread_arena;
static pthread_key_t arena_key;
static bool has_arena_key;

static void free_arena(void *pointer)
{
    struct arena *arena = pointer;
    pages_free(arena->memory, arena->size);
    *arena = (struct arena){0};
}

static void create_arena_key(void)
{
    has_arena_key = pthread_key_create(&arena_key, free_arena) == 0;
}

static bool grow_arena(struct arena *arena, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_arena_key);
    free_arena(arena);
    size = round_up(size, ARENA_GRANULE);
    if (!has_arena_key || pthread_setspecific(arena_key, arena) != 0 || !(arena->memory = pages_allocate(size)))
        return false;
    arena->size = size;
    return true;
}

bool cpu_run_groups(struct kernel_version *version, const struct kernel_launch *launch, uint64_t first, uint64_t count)
{
    const struct kernel_code *code = version->code;
    struct arena *arena = &thread_arena;
    size_t size = kernel_arena_size(code, launch);
    bool is_wasteful = arena->size > LARGEST_KEPT_ARENA && size < arena->size / 2;
    if ((size > arena->size || is_wasteful) && !grow_arena(arena, size))
        return false;
    unsigned mode = float_mode();
    unsigned wanted = KERNEL_FLOAT_MODE | (version->kernel->info->flushes_denormals ? FLUSH_DENORMALS : 0);
    if ((mode & ~FLOAT_FLAGS) != wanted)
        set_float_mode(wanted);
    code->entry(launch, arena->memory, first, count);
    if (float_mode() != mode)
        set_float_mode(mode);
    return true;
}

cl_int cpu_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command)
{
    struct cpu_kernel *kernel = loaded_kernel;
    const struct device_description *description = &device->description;
    REQUIRE(kernel->info->private_bytes <= description->group_private_bytes, CL_OUT_OF_RESOURCES,
            "one work-item of kernel %s needs %" PRIu64 " bytes of private memory; a whole group can have %" PRIu64,
            kernel->info->name, kernel->info->private_bytes, description->group_private_bytes);
    TRY(set_up_once(&kernel->program->variables_set_up, cpu_initialize_variables, kernel->program));
    struct kernel_version *version = NULL;
    TRY(cpu_choose_version(kernel, command, &version));

    uint64_t needed = kernel_arena_size(version->code, &command->launch.geometry);
    uint64_t limit = kernel->program->arena_limit;
    REQUIRE(needed <= limit, CL_OUT_OF_RESOURCES,
            "a work-group of kernel %s needs %" PRIu64 " bytes of memory, but the limit is %" PRIu64,
            kernel->info->name, needed, limit);
    command->launch.code = (void *)version;
    command->launch.geometry.program_variables = kernel->program->variables;
    if (version->variant.checked)
        check_prepare_launch(command);
    return CL_SUCCESS;
}

/* Through such memory a kernel may wait for the host, which therefore must not be the one to run it. */
static bool may_share_live_memory(const struct command *command)
{
    for (size_t i = 0; i < command->access_count; i++)
        if (command->accesses[i].memory->flags & CL_MEM_USE_HOST_PTR)
            return true;
    return command->launch.has_raw_pointers;
}

/* Whether the launch is no larger than those that were brief, in its work-items and in the integers that may bound its
 * loops. With `extend`, it counts as one of those from now on. Writes only what changes, since the enqueueing thread
 * reads these lines at each launch. */
static bool is_within_brief_bounds(const struct command *command, bool extend)
{
    const struct kernel_version *first = command->launch.code;
    struct cpu_kernel *kernel = first->kernel;
    uint64_t items = launch_items(&command->launch.geometry);
    bool is_within = items <= kernel->brief_items;
    if (!is_within && extend)
        kernel->brief_items = items;
    for (uint32_t left = (uint32_t)first->code->decisive_arguments; left; left &= left - 1) {
        int index = __builtin_ctz(left);
        unsigned char bits =
            (unsigned char)(64 - __builtin_clzll(cpu_integer_argument(kernel, index, command->payload) | 1));
        if (bits <= kernel->brief_argument_bits[index])
            continue;
        is_within = false;
        if (extend)
            kernel->brief_argument_bits[index] = bits;
    }
    return is_within;
}

static cl_int begin(struct command *command, bool *brief)
{
    struct kernel_launch *geometry = &command->launch.geometry;
    const struct cpu_kernel *kernel = ((struct kernel_version *)command->launch.code)->kernel;
    geometry->arguments = command->payload;
    struct kernel_version *version = cpu_best_version(command);
    if (!version)
        return CL_OUT_OF_RESOURCES;
    struct kernel_launch regrouped = *geometry;
    cpu_regroup(version->code, cpu_work_of(command)->threads, kernel->brief_streak, &regrouped);
    if (kernel_arena_size(version->code, &regrouped) <= kernel->program->arena_limit)
        *geometry = regrouped;
    cpu_work_of(command)->version = version;
    cpu_work_of(command)->job.units = launch_groups(geometry);
    *brief = kernel->brief_streak >= STREAK_TO_TRUST && is_within_brief_bounds(command, false) &&
             !may_share_live_memory(command);
    return CL_SUCCESS;
}

/* Not before a thread runs the launch: any number of launches may be ready and waiting for one. */
static bool provide_printf_buffer(struct kernel_launch *geometry)
{
    if (__atomic_load_n(&geometry->printf_buffer, __ATOMIC_ACQUIRE))
        return true;
    void *none = NULL, *buffer = malloc(PRINTF_BUFFER_BYTES);
    if (!buffer)
        return false;
    printf_buffer_init(buffer, PRINTF_BUFFER_BYTES);
    if (!__atomic_compare_exchange_n(&geometry->printf_buffer, &none, buffer, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        free(buffer);
    return true;
}

/* A long launch runs in steps of growing size until its hot version is ready, and then changes over. */
static bool run(struct command *command, uint64_t first, uint64_t count)
{
    struct kernel_version *version = cpu_work_of(command)->version;
    const struct kernel_launch *geometry = &command->launch.geometry;
    if (version->kernel->info->uses_printf && !provide_printf_buffer(&command->launch.geometry))
        return false;
    if (version->variant.checked)
        return check_run_groups(command, first, count);
    for (uint64_t step = divide_up(count, FIRST_STEP_FRACTION);
         !version->variant.hot && step < count && !version->kernel->brief_streak;) {
        uint64_t start = clock_nanoseconds();
        if (!cpu_run_groups(version, geometry, first, step))
            return false;
        uint64_t spent = clock_nanoseconds() - start;
        first += step;
        count -= step;
        if (spent < LONG_STEP_NANOSECONDS)
            step *= 4;
        else if (cpu_add_heat(command, spent))
            version = cpu_best_version(command);
        else
            break;
    }
    return cpu_run_groups(version, geometry, first, count);
}

static void learn_duration(const struct command *command, uint64_t nanoseconds)
{
    struct cpu_kernel *kernel = ((struct kernel_version *)command->launch.code)->kernel;
    bool was_brief = nanoseconds <= BRIEF_NANOSECONDS, is_within = is_within_brief_bounds(command, was_brief);
    if (was_brief) {
        if (kernel->brief_streak < 2 * STREAK_TO_TRUST)
            kernel->brief_streak++;
    } else if (is_within && kernel->brief_streak >= 2 * STREAK_TO_TRUST) {
        /* One slow launch among many brief ones was most likely interrupted. */
        kernel->brief_streak = STREAK_TO_TRUST;
    } else if (is_within) {
        kernel->brief_items = 0;
        for (int i = 0; i < WATCHED_ARGUMENTS; i++)
            kernel->brief_argument_bits[i] = 0;
        kernel->brief_streak = 0;
    }
}

static bool end(struct command *command, uint64_t nanoseconds)
{
    const struct kernel_launch *geometry = &command->launch.geometry;
    learn_duration(command, nanoseconds);
    cpu_note_duration(command, cpu_work_of(command)->version, nanoseconds);
    if (!geometry->printf_buffer)
        return true;
    bool is_printed = printf_buffer_print(geometry->printf_buffer, PRINTF_BUFFER_BYTES);
    free(geometry->printf_buffer);
    return is_printed;
}

const struct work_kind launch_work = {begin, run, end};
