/* The local size of a launch that leaves it open: long rows of whole vectors, and several groups for each thread. */
#include "devices/cpu/program.h"

enum { VECTOR_ITEMS = 16, LARGEST_TARGET = 1024, GROUPS_PER_THREAD = 4, GROUPS_PER_BUSY_THREAD = 32 };

/* The largest divisor of `size` that is a multiple of `step` and at most `limit`, or 0. */
static uint64_t largest_divisor(uint64_t size, uint64_t step, uint64_t limit)
{
    if (size % step)
        return 0;
    uint64_t divisor = min_u64(size, limit) / step * step;
    while (divisor && size % divisor)
        divisor -= step;
    return divisor;
}

static uint64_t choose_row(uint64_t size, uint64_t target, uint64_t limit, bool must_divide)
{
    if (size <= target)
        return size;
    uint64_t row = largest_divisor(size, VECTOR_ITEMS, target);
    if (!must_divide)
        return row >= target / 2 && row ? row : target;
    if (!row)
        row = largest_divisor(size, 1, target);
    /* Too few groups cost less than mostly empty vectors. */
    for (uint64_t larger = target + 1; row < VECTOR_ITEMS / 2 && larger <= min_u64(size, limit); larger++)
        if (size % larger == 0)
            row = larger;
    return row;
}

void cpu_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry)
{
    const struct kernel_info *info = ((const struct cpu_kernel *)loaded_kernel)->info;
    const uint64_t *global = geometry->global_size;
    uint64_t *local = geometry->local_size;
    uint64_t limit = kernel_max_group_size(info, device);
    uint64_t fair = launch_items(geometry) / GROUPS_PER_THREAD / device->description.compute_units;
    uint64_t target = min_u64(LARGEST_TARGET, limit);
    while (target > VECTOR_ITEMS && target > fair)
        target /= 2;

    local[0] = choose_row(global[0], target, limit, info->needs_uniform_groups);
    for (int i = 1; i < 3; i++) {
        target /= max_u64(1, local[i - 1]);
        local[i] = max_u64(1, largest_divisor(global[i], 1, target));
    }
}

bool cpu_may_regroup(const struct kernel_code *code, const struct kernel_launch *geometry)
{
    return code->ignores_groups && geometry->global_size[0] >= code->row_alignment;
}

void cpu_regroup(const struct kernel_code *code, unsigned threads, bool is_brief, struct kernel_launch *geometry)
{
    const uint64_t *global = geometry->global_size;
    if (!cpu_may_regroup(code, geometry))
        return;
    uint64_t local[2] = {min_u64(code->best_local_size[0], global[0]), 0};
    local[1] = min_u64(max_u64(code->best_local_size[1], code->tile[1]), global[1]);
    local[1] = max_u64(local[1], min_u64(LARGEST_TARGET / local[0] / code->tile[1] * code->tile[1], global[1]));
    /* Threads end a long launch up to one group apart. In one dimension, smaller groups cost no locality. */
    uint64_t wanted = (uint64_t)threads * (is_brief || global[1] > 1 ? GROUPS_PER_THREAD : GROUPS_PER_BUSY_THREAD);
    /* Halve the groups while they are too large, or too few to share out, but keep whole tiles. */
    for (int i = 2; i-- > 0;)
        while (local[i] > code->tile[i] &&
               (local[0] * local[1] > KERNEL_MAX_GROUP_SIZE ||
                divide_up(global[0], local[0]) * divide_up(global[1], local[1]) * global[2] < wanted))
            local[i] = round_up(local[i] / 2, code->tile[i]);
    /* With so few work-items, each may be long, and the application's groups spread them better. */
    uint64_t groups = divide_up(global[0], local[0]) * divide_up(global[1], local[1]) * global[2];
    if (groups < threads && groups < geometry->group_count[0] * geometry->group_count[1] * geometry->group_count[2])
        return;
    for (int i = 0; i < 3; i++) {
        geometry->local_size[i] = i < 2 ? local[i] : 1;
        geometry->group_count[i] = divide_up(global[i], geometry->local_size[i]);
    }
}
