/* Runs the groups of a checked launch one at a time. See check.h. */
#include "devices/cpu/check/run.h"

#include <fenv.h>
#include <stdlib.h>

/* A local argument is an offset, which leaves the upper half of its word free. The size travels there. */
enum { LOCAL_SIZE_SHIFT = 32 };

static const struct kernel_info *info_of(const struct command *command)
{
    return ((const struct kernel_version *)command->launch.code)->kernel->info;
}

static uint64_t *word_of(char *block, const struct argument_info *argument)
{
    return (uint64_t *)(block + argument->offset);
}

void check_prepare_launch(struct command *command)
{
    const struct kernel_info *info = info_of(command);
    for (uint32_t i = 0; i < info->argument_count; i++)
        if (info->arguments[i].kind == ARGUMENT_LOCAL)
            *word_of(command->payload, &info->arguments[i]) |=
                (uint64_t)command->launch.kernel->arguments[i].local_bytes << LOCAL_SIZE_SHIFT;
}

static struct check_origin buffer_origin(const struct command *command, const struct argument_info *argument,
                                         uint64_t pointer)
{
    for (size_t i = 0; i < command->access_count; i++)
        if (command->accesses[i].slot == argument->offset)
            return (struct check_origin){.start = pointer, .size = command->accesses[i].memory->size};
    return find_allocation(command, pointer);
}

/* `block` is a copy of the payload, which becomes what the kernel expects. */
static void describe_arguments(const struct command *command, char *block, struct check_origin *origins)
{
    const struct kernel_info *info = info_of(command);
    for (uint32_t i = 0; i < info->argument_count; i++) {
        const struct argument_info *argument = &info->arguments[i];
        if (argument->kind == ARGUMENT_LOCAL) {
            origins[i].size = *word_of(block, argument) >> LOCAL_SIZE_SHIFT;
            *word_of(block, argument) &= UINT32_MAX;
        } else if (argument->kind == ARGUMENT_GLOBAL || argument->kind == ARGUMENT_CONSTANT) {
            origins[i] = buffer_origin(command, argument, *word_of(block, argument));
        }
    }
}

static void enter_group(struct check_run *run, const struct kernel_launch *launch, uint64_t group)
{
    run->group = group;
    run->item_count = 1;
    for (int i = 0; i < 3; i++) {
        run->group_id[i] = group % launch->group_count[i];
        group /= launch->group_count[i];
        run->local_size[i] =
            min_u64(launch->local_size[i], launch->global_size[i] - run->group_id[i] * launch->local_size[i]);
        run->item_count *= (uint32_t)run->local_size[i];
    }
    bounds_begin_group(run);
    order_begin_group(run);
}

/* A group that is abandoned skips the code that would restore the thread's floating-point mode. */
static void run_group(struct check_run *run, const struct kernel_launch *launch, const fenv_t *float_mode)
{
    if (sigsetjmp(run->group_end, false))
        (void)fesetenv(float_mode);
    else if (cpu_run_groups(run->command->launch.code, launch, run->group, 1))
        order_end_group(run);
    else
        run->lacks_memory = true;
}

static void run_groups(struct check_run *run, const char *block, uint64_t first, uint64_t count)
{
    struct kernel_launch launch = run->command->launch.geometry;
    run->context.printf_buffer = launch.printf_buffer;
    run->context.variable_bytes = executable_info(run->version->kernel->program->executable)->variable_bytes;
    launch.printf_buffer = &run->context;
    launch.arguments = block;
    fenv_t float_mode;
    (void)fegetenv(&float_mode);
    bounds_begin_run(run);
    run->lacks_memory = !order_begin_run(run);
    for (uint64_t group = first; group < first + count && !run->lacks_memory; group++) {
        enter_group(run, &launch, group);
        run_group(run, &launch, &float_mode);
    }
    order_end_run(run);
    bounds_end_run(run);
}

bool check_run_groups(struct command *command, uint64_t first, uint64_t count)
{
    const struct kernel_info *info = info_of(command);
    char *block = aligned_alloc(KERNEL_ALIGNMENT, round_up(info->argument_bytes + 1, KERNEL_ALIGNMENT));
    struct check_origin *origins = calloc(info->argument_count + 1, sizeof *origins);
    struct check_run run = {.context.arguments = origins,
                            .command = command,
                            .version = command->launch.code,
                            .lacks_memory = !block || !origins};
    if (block && origins) {
        memcpy(block, command->payload, info->argument_bytes);
        describe_arguments(command, block, origins);
        run_groups(&run, block, first, count);
    }
    free(block);
    free(origins);
    return !run.lacks_memory;
}
