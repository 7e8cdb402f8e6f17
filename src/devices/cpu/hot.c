/* Hot versions. Once a kernel has run for about as long as compiling it takes, it is compiled again in the background,
 * harder and for what its launches have in common. All versions give the same bits, so a launch may change over at any
 * work-group. */
#include "core/compiler.h"
#include "devices/cpu/program.h"
#include "formats/kernel_image.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_HOT_VERSIONS = 12, LEAST_WARM_UP_NANOSECONDS = 2000000, TRIALS = 4, LONG_LAUNCH_NANOSECONDS = 5000000 };

static bool writable_memory_is_distinct(const struct command *command)
{
    const struct access *accesses = command->accesses;
    for (size_t i = 0; i < command->access_count; i++)
        for (size_t k = 0; k < i; k++)
            if ((accesses[i].mode | accesses[k].mode) & ACCESS_WRITE &&
                accesses[i].address < accesses[k].address + accesses[k].memory->size &&
                accesses[k].address < accesses[i].address + accesses[i].memory->size)
                return false;
    return !command->launch.has_raw_pointers;
}

static bool overflows_caches(struct command *command)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < command->access_count; i++)
        bytes += command->accesses[i].size;
    return bytes >= cpu_work_of(command)->cache_bytes;
}

/* Integers that decide addresses and branches, for as long as no launch has changed them. */
static uint32_t steady_arguments(struct kernel_version *first, const char *block)
{
    struct cpu_kernel *kernel = first->kernel;
    uint32_t steady = (uint32_t)first->code->decisive_arguments & ~kernel->changed_arguments, changed = 0;
    bool has_values = kernel->has_argument_values;
    for (uint32_t left = steady; left; left &= left - 1) {
        int index = __builtin_ctz(left);
        uint64_t value = cpu_integer_argument(kernel, index, block);
        if (!has_values)
            kernel->argument_values[index] = value;
        else if (kernel->argument_values[index] != value)
            changed |= 1U << index;
    }
    if (!has_values)
        kernel->has_argument_values = true;
    if (changed)
        kernel->changed_arguments |= changed;
    return steady & ~changed;
}

static void fix_local_size(struct kernel_variant *variant, struct kernel_version *first,
                           const struct kernel_launch *geometry)
{
    const uint64_t *local = geometry->local_size;
    if (cpu_may_regroup(first->code, geometry))
        return;
    for (int i = 0; i < 3; i++)
        if (geometry->global_size[i] % local[i])
            return;
    /* A vector that is under two thirds full does better with work-items from the next row. */
    bool narrow = local[1] * local[2] > 1 && 3 * local[0] < 2 * round_up(local[0], first->code->row_alignment);
    for (int i = 0; i < 3; i++)
        variant->local_size[i] = (uint32_t)local[i];
    variant->whole_rows = variant->whole_rows && !narrow;
}

static struct kernel_variant hot_variant(struct command *command)
{
    struct kernel_version *first = command->launch.code;
    const struct kernel_info *info = first->kernel->info;
    struct kernel_variant variant = first->variant;
    variant.hot = true;
    variant.distinct = writable_memory_is_distinct(command);
    variant.streaming = overflows_caches(command);
    fix_local_size(&variant, first, &command->launch.geometry);
    uint32_t steady = steady_arguments(first, command->payload);
    for (uint32_t i = 0; i < info->argument_count; i++) {
        const struct argument_info *argument = &info->arguments[i];
        if (argument->kind == ARGUMENT_IMAGE)
            known_words_add(&variant.known, command->payload, argument->offset + offsetof(struct kernel_image, layout),
                            sizeof(struct texel_layout));
        else if (argument->kind == ARGUMENT_SAMPLER || (i < WATCHED_ARGUMENTS && steady >> i & 1))
            known_words_add(&variant.known, command->payload, argument->offset, argument->size);
    }
    return variant;
}

/* Three times as slow in one long launch, half as slow again in two, or slower in three. */
static bool is_beaten(const struct kernel_version *version, const struct kernel_version *other, uint64_t work_items)
{
    return other->trials && version->best_pace * work_items / 1000 > LONG_LAUNCH_NANOSECONDS &&
           version->best_pace * version->trials > 3 * other->best_pace && version->best_pace > other->best_pace;
}

/* Rivals take turns for some launches. Then the first choice stays unless the second was clearly faster. */
static struct kernel_version *better_of_rivals(struct kernel_version *version, uint64_t work_items)
{
    struct kernel_version *rival = version->rival;
    if (!rival)
        return version;
    if ((version->trials < TRIALS || rival->trials < TRIALS) && !is_beaten(rival, version, work_items) &&
        !is_beaten(version, rival, work_items))
        return rival->trials < version->trials ? rival : version;
    return rival->best_pace < version->best_pace - version->best_pace / 8 ? rival : version;
}

struct kernel_version *cpu_best_version(struct command *command)
{
    struct kernel_version *first = command->launch.code, *hot = NULL;
    struct cpu_kernel *kernel = first->kernel;
    if (kernel->program->hot_policy == HOT_NEVER)
        return first;
    if (kernel->program->hot_policy == HOT_WHEN_WARM && !kernel->hot_requests) {
        steady_arguments(first, command->payload);
        return first;
    }
    struct kernel_variant variant = hot_variant(command);
    if (kernel->program->hot_policy == HOT_NOW && cpu_get_version(kernel, &variant, &hot) != CL_SUCCESS)
        return NULL;
    hot = cpu_find_version(kernel, &variant);
    hot = hot ? better_of_rivals(hot, launch_items(&command->launch.geometry)) : NULL;
    return hot && kernel_arena_size(hot->code, &command->launch.geometry) <= kernel->program->arena_limit ? hot : first;
}

struct request {
    struct cpu_kernel *kernel;
    struct kernel_variant variant;
    struct kernel_version *rival_of;
};

static void *compile_hot_version(void *argument)
{
    struct request *request = argument;
    struct cpu_kernel *kernel = request->kernel;
    struct kernel_version *version = NULL;
    if (!cpu_find_version(kernel, &request->variant) &&
        cpu_load_version(kernel, &request->variant, CODE_BACKGROUND, &version) == CL_SUCCESS) {
        cpu_publish_version(version);
        if (request->rival_of)
            request->rival_of->rival = version;
    }
    free(request);
    kernel->heat = 0;
    kernel->is_compiling = false;
    cpu_unload_program(kernel->program);
    return NULL;
}

static void compile_in_background(struct request wanted)
{
    struct cpu_kernel *kernel = wanted.kernel;
    if (compiler_has_backlog() || atomic_exchange(&kernel->is_compiling, true))
        return;
    kernel->hot_requests++;
    kernel->program->references++;
    struct request *request = malloc(sizeof *request);
    if (request)
        *request = wanted;
    if (!request || !thread_start("weft-hot", compile_hot_version, request)) {
        free(request);
        kernel->program->references--;
        kernel->is_compiling = false;
    }
}

static bool may_compile_again(const struct cpu_kernel *kernel)
{
    return kernel->program->hot_policy == HOT_WHEN_WARM && kernel->hot_requests < MOST_HOT_VERSIONS;
}

bool cpu_add_heat(struct command *command, uint64_t nanoseconds)
{
    struct kernel_version *first = command->launch.code;
    struct cpu_kernel *kernel = first->kernel;
    if (!may_compile_again(kernel))
        return false;
    /* Each further version has to be earned twice over. */
    uint64_t price = max_u64(LEAST_WARM_UP_NANOSECONDS, first->nanoseconds_to_make / 4) << kernel->hot_requests;
    if (!kernel->is_compiling && (kernel->heat += nanoseconds) >= price)
        compile_in_background((struct request){kernel, hot_variant(command), NULL});
    return true;
}

void cpu_note_duration(struct command *command, struct kernel_version *version, uint64_t nanoseconds)
{
    if (!version->variant.hot) {
        cpu_add_heat(command, nanoseconds);
    } else if ((version->rival || version->variant.second_choice) && version->trials < TRIALS) {
        uint64_t pace = 1 + 1000 * nanoseconds / launch_items(&command->launch.geometry);
        version->best_pace = version->trials++ ? min_u64(version->best_pace, pace) : pace;
    } else if (version->code->has_second_choice && !version->rival && !version->variant.second_choice &&
               may_compile_again(version->kernel) &&
               (version->nanoseconds_run += nanoseconds) >=
                   max_u64(LEAST_WARM_UP_NANOSECONDS, version->nanoseconds_to_make / 2)) {
        struct request request = {version->kernel, version->variant, version};
        request.variant.second_choice = true;
        version->nanoseconds_run = 0;
        compile_in_background(request);
    }
}

cl_int cpu_explain(void *loaded_kernel, const struct kernel_launch *geometry, const char **text)
{
    struct kernel_variant variant = cpu_first_variant(loaded_kernel, geometry, true);
    struct kernel_version *version = NULL;
    if (geometry->local_size[0]) {
        struct kernel_launch large = *geometry;
        large.global_size[0] *= KERNEL_MAX_GROUP_SIZE;
        TRY(cpu_get_version(loaded_kernel, &variant, &version));
        fix_local_size(&variant, version, &large);
    }
    variant.hot = variant.distinct = variant.explain = true;
    TRY(cpu_get_version(loaded_kernel, &variant, &version));
    *text = version->code->explanation;
    return CL_SUCCESS;
}
