/* Which version of a kernel a launch runs. A version is made when a launch first needs it, and then kept. */
#include "devices/cpu/program.h"

#include <string.h>

static bool is_small(const struct command *command)
{
    const struct kernel_launch *geometry = &command->launch.geometry;
    for (int i = 0; i < 3; i++)
        if (geometry->global_offset[i] + geometry->global_size[i] >= KERNEL_SMALL_LIMIT)
            return false;
    for (size_t i = 0; i < command->access_count; i++)
        if (command->accesses[i].size >= KERNEL_SMALL_LIMIT)
            return false;
    return !command->launch.has_raw_pointers;
}

/* Sub-groups are runs of the linear local id, so they cross rows unless each row holds a whole number of them. */
static bool has_whole_rows(const struct kernel_info *info, const struct kernel_launch *geometry)
{
    const uint64_t *local = geometry->local_size;
    return !info->sub_group_size || local[1] * local[2] == 1 ||
           (local[0] % info->sub_group_size == 0 && geometry->global_size[0] % info->sub_group_size == 0);
}

struct kernel_version *cpu_find_version(const struct cpu_kernel *kernel, const struct kernel_variant *variant)
{
    struct kernel_version *version = kernel->versions;
    while (version && memcmp(&version->variant, variant, sizeof *variant) != 0)
        version = version->next;
    return version;
}

void cpu_publish_version(struct kernel_version *version)
{
    version->next = version->kernel->versions;
    while (!atomic_compare_exchange_weak(&version->kernel->versions, &version->next, version))
        continue;
}

static cl_int add_version(struct cpu_kernel *kernel, const struct kernel_variant *variant,
                          struct kernel_version **version)
{
    struct kernel_version *made = NULL;
    TRY(cpu_load_version(kernel, variant, CODE_NEEDED, &made));
    cpu_publish_version(made);
    *version = made;
    return CL_SUCCESS;
}

cl_int cpu_get_version(struct cpu_kernel *kernel, const struct kernel_variant *variant, struct kernel_version **version)
{
    if ((*version = cpu_find_version(kernel, variant)))
        return CL_SUCCESS;
    pthread_mutex_lock(&kernel->lock);
    cl_int code = (*version = cpu_find_version(kernel, variant)) ? CL_SUCCESS : add_version(kernel, variant, version);
    pthread_mutex_unlock(&kernel->lock);
    return code;
}

struct kernel_variant cpu_first_variant(const struct cpu_kernel *kernel, const struct kernel_launch *geometry,
                                        bool small)
{
    return (struct kernel_variant){.level = kernel->program->level,
                                   .lanes = kernel->program->lanes,
                                   .small = small,
                                   .whole_rows = has_whole_rows(kernel->info, geometry)};
}

cl_int cpu_choose_version(struct cpu_kernel *kernel, struct command *command, struct kernel_version **version)
{
    struct kernel_variant variant = cpu_first_variant(kernel, &command->launch.geometry, is_small(command));
    if (kernel->program->is_checked)
        variant = (struct kernel_variant){
            .level = variant.level, .lanes = 1, .checked = true, .whole_rows = variant.whole_rows};
    return cpu_get_version(kernel, &variant, version);
}
