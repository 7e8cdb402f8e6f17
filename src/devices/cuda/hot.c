/* Hot versions. Once a kernel has kept the card busy for a while, it is compiled again in the background for what its
 * launches have in common. */
#include "core/compiler.h"
#include "devices/cuda/program.h"
#include "util/thread.h"

#include <stdlib.h>

enum {
    MOST_HOT_VERSIONS = 12,
    WARM_UP_NANOSECONDS = 2000000,
    WARM_UP_LAUNCHES = 3,
    BRIEF_NANOSECONDS = 25000, /* such a launch is mostly the cost of launching */
    BRIEF_ITEMS = 1 << 14,     /* a smaller one must take ten times as long, since any delay looks like its work */
    WAVES_TO_FILL_CARD = 2,
};

static struct cuda_kernel *kernel_of(const struct command *command)
{
    return ((const struct kernel_version *)command->launch.code)->kernel;
}

/* WEFT_HOT=now is for tests, whose launches are small. */
static uint32_t group_multiple(const struct cuda_program *program, const struct kernel_launch *geometry)
{
    const struct card *card = program->card;
    uint64_t waves = program->hot_policy == HOT_NOW ? 0 : WAVES_TO_FILL_CARD;
    uint64_t resident = card_attribute(card, CU_MULTIPROCESSOR_COUNT) *
                        (card_attribute(card, CU_MAX_THREADS_PER_MULTIPROCESSOR) / group_items(geometry));
    uint32_t multiple = PTX_MAX_GROUPS_PER_BLOCK;
    while (multiple > 1 &&
           (geometry->group_count[0] % multiple || launch_groups(geometry) / multiple < waves * resident))
        multiple /= 2;
    return multiple > 1 ? multiple : 0;
}

static void describe_groups(const struct cuda_program *program, const struct kernel_launch *geometry,
                            struct ptx_variant *variant)
{
    variant->max_group_size = (uint32_t)group_items(geometry);
    for (int i = 0; i < 3; i++)
        if (geometry->group_count[i] * geometry->local_size[i] != geometry->global_size[i])
            return;
    for (int i = 0; i < 3; i++)
        variant->local_size[i] = (uint32_t)geometry->local_size[i];
    variant->group_multiple = variant->plain ? group_multiple(program, geometry) : 0;
}

/* The decisive arguments that no launch has changed. Needs the kernel's lock. */
static uint64_t steady_arguments(const struct command *command)
{
    const struct kernel_version *first = command->launch.code;
    struct cuda_kernel *kernel = first->kernel;
    uint64_t watched = first->code.decisive_arguments & ~kernel->changed_arguments;
    if (kernel->info->argument_count < WATCHED_ARGUMENTS)
        watched &= ((uint64_t)1 << kernel->info->argument_count) - 1;
    for (uint64_t left = watched; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        const struct argument_info *argument = &kernel->info->arguments[i];
        uint64_t value = 0;
        memcpy(&value, command->payload + argument->offset, min_u64(argument->size, sizeof value));
        if (argument->size > sizeof value || (kernel->has_values && kernel->values[i] != value))
            kernel->changed_arguments |= (uint64_t)1 << i;
        kernel->values[i] = value;
    }
    kernel->has_values = true;
    return watched & ~kernel->changed_arguments;
}

/* Needs the kernel's lock. */
static struct ptx_variant hot_variant(const struct command *command)
{
    const struct cuda_kernel *kernel = kernel_of(command);
    struct ptx_variant variant = cuda_first_variant(kernel, command);
    describe_groups(kernel->program, &command->launch.geometry, &variant);
    for (uint64_t left = steady_arguments(command); left; left &= left - 1) {
        const struct argument_info *argument = &kernel->info->arguments[__builtin_ctzll(left)];
        if (argument->kind == ARGUMENT_VALUE)
            known_words_add(&variant.known, command->payload, argument->offset, argument->size);
    }
    return variant;
}

static struct kernel_version *find_version(const struct cuda_kernel *kernel, const struct ptx_variant *variant)
{
    struct kernel_version *version = kernel->versions;
    while (version && !(version->is_hot && memcmp(&version->variant, variant, sizeof *variant) == 0))
        version = version->next;
    return version;
}

static struct ptx_variant lock_for_hot_variant(const struct command *command)
{
    struct cuda_kernel *kernel = kernel_of(command);
    pthread_mutex_lock(&kernel->lock);
    struct ptx_variant variant = hot_variant(command);
    pthread_mutex_unlock(&kernel->lock);
    return variant;
}

struct kernel_version *cuda_find_hot_version(const struct command *command)
{
    const struct cuda_kernel *kernel = kernel_of(command);
    if (!kernel->hot_requests)
        return NULL;
    struct ptx_variant variant = lock_for_hot_variant(command);
    return find_version(kernel, &variant);
}

static cl_int make_hot_version(struct cuda_kernel *kernel, const struct ptx_variant *variant, enum code_urgency urgency)
{
    struct bytes log = {0};
    bool is_there = find_version(kernel, variant) || cuda_make_version(kernel, variant, true, urgency, &log);
    cl_int code = is_there ? CL_SUCCESS
                           : FAIL(CL_OUT_OF_RESOURCES, "no hot version of kernel %s: %s", kernel->info->name,
                                  log.data ? log.data : "out of memory");
    bytes_free(&log);
    return code;
}

cl_int cuda_force_hot_version(const struct command *command)
{
    struct cuda_kernel *kernel = kernel_of(command);
    if (kernel->program->hot_policy != HOT_NOW)
        return CL_SUCCESS;
    struct ptx_variant variant = lock_for_hot_variant(command);
    kernel->hot_requests = 1;
    pthread_mutex_lock(&kernel->making);
    cl_int code = make_hot_version(kernel, &variant, CODE_NEEDED);
    pthread_mutex_unlock(&kernel->making);
    return code;
}

struct request {
    struct cuda_kernel *kernel;
    struct ptx_variant variant;
};

static void *compile_in_background(void *argument)
{
    struct request *request = argument;
    struct cuda_kernel *kernel = request->kernel;
    make_hot_version(kernel, &request->variant, CODE_BACKGROUND);
    free(request);
    pthread_mutex_lock(&kernel->lock);
    kernel->heat = kernel->launches = 0;
    kernel->is_compiling = false;
    pthread_mutex_unlock(&kernel->lock);
    cuda_unload_program(kernel->program);
    return NULL;
}

/* Needs the kernel's lock. */
static void request_hot_version(const struct command *command)
{
    struct cuda_kernel *kernel = kernel_of(command);
    struct request *request = duplicate_bytes(&(struct request){kernel, hot_variant(command)}, sizeof *request);
    kernel->hot_requests++;
    kernel->program->references++;
    kernel->is_compiling = request && thread_start("weft-hot", compile_in_background, request);
    if (!kernel->is_compiling) {
        free(request);
        kernel->program->references--;
    }
}

void cuda_add_heat(const struct command *command, uint64_t nanoseconds)
{
    struct cuda_kernel *kernel = kernel_of(command);
    uint64_t brief = launch_items(&command->launch.geometry) < BRIEF_ITEMS ? 10 * BRIEF_NANOSECONDS : BRIEF_NANOSECONDS;
    if (nanoseconds < brief || kernel->program->hot_policy != HOT_WHEN_WARM)
        return;
    pthread_mutex_lock(&kernel->lock);
    steady_arguments(command);
    kernel->heat += nanoseconds;
    kernel->launches++;
    /* Each further version has to be earned twice over. */
    if (!kernel->is_compiling && kernel->launches >= WARM_UP_LAUNCHES && kernel->hot_requests < MOST_HOT_VERSIONS &&
        kernel->heat >= (uint64_t)WARM_UP_NANOSECONDS << kernel->hot_requests && !compiler_has_backlog())
        request_hot_version(command);
    pthread_mutex_unlock(&kernel->lock);
}
