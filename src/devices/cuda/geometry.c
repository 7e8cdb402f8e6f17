/* Work-groups as blocks: choosing them, and the grids that a launch takes. */
#include "devices/cuda/program.h"

enum {
    BEST_GROUP_SIZE = 256,
    POOR_GROUP_SIZE = 32, /* and smaller: the card runs out of blocks long before it runs out of threads */
    WIDE_ROW = 32,        /* a row of a group in several dimensions: one warp, which reads one run of memory */
};

/* The largest divisor up to `limit` that is a multiple of `unit`, or else the largest of all. */
static uint64_t best_divisor(uint64_t size, uint64_t limit, uint64_t unit)
{
    for (uint64_t divisor = limit - limit % unit; divisor; divisor -= unit)
        if (size % divisor == 0)
            return divisor;
    for (uint64_t divisor = min_u64(size, limit); divisor > 1; divisor--)
        if (size % divisor == 0)
            return divisor;
    return 1;
}

/* A small launch is spread over the card's units, down to a warp for each. */
static uint64_t wanted_group_size(const struct card *card, uint64_t items)
{
    uint64_t size = BEST_GROUP_SIZE;
    while (size > 2 * (uint64_t)PTX_SUB_GROUP_SIZE && items / size < card_attribute(card, CU_MULTIPROCESSOR_COUNT))
        size /= 2;
    return size;
}

static void choose_groups(const struct card *card, struct kernel_launch *geometry, bool must_divide)
{
    const uint64_t *global = geometry->global_size;
    uint64_t room = wanted_group_size(card, launch_items(geometry));
    uint64_t widest = max_u64(WIDE_ROW, room / min_u64(room, global[1] * global[2]));
    for (int i = 0; i < 3; i++) {
        uint64_t limit = min_u64(i ? room : widest, card_attribute(card, CU_MAX_BLOCK_DIM_X + i));
        geometry->local_size[i] =
            must_divide ? best_divisor(global[i], limit, i ? 1 : PTX_SUB_GROUP_SIZE) : min_u64(global[i], limit);
        room /= max_u64(1, geometry->local_size[i]);
    }
}

void cuda_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry)
{
    const struct kernel_info *info = ((const struct cuda_kernel *)loaded_kernel)->info;
    choose_groups(device->state, geometry, true);
    if (!info->needs_uniform_groups && group_items(geometry) <= POOR_GROUP_SIZE)
        choose_groups(device->state, geometry, false);
}

bool cuda_regroup(const struct card *card, struct kernel_launch *geometry)
{
    if (group_items(geometry) > POOR_GROUP_SIZE ||
        launch_groups(geometry) < POOR_GROUP_SIZE * card_attribute(card, CU_MULTIPROCESSOR_COUNT))
        return false;
    choose_groups(card, geometry, true);
    if (group_items(geometry) <= POOR_GROUP_SIZE)
        choose_groups(card, geometry, false);
    for (int i = 0; i < 3; i++)
        geometry->group_count[i] = divide_up(geometry->global_size[i], geometry->local_size[i]);
    return true;
}

bool cuda_is_plain(const struct card *card, const struct kernel_launch *geometry)
{
    for (int i = 0; i < 3; i++)
        if (geometry->global_offset[i] || geometry->global_size[i] >= KERNEL_SMALL_LIMIT ||
            geometry->group_count[i] * geometry->local_size[i] != geometry->global_size[i] ||
            geometry->group_count[i] > card_attribute(card, CU_MAX_GRID_DIM_X + i))
            return false;
    return true;
}

/* The groups of one size that one grid can hold, in one dimension. */
struct stretch {
    unsigned groups, items;
};

static struct stretch stretch_from(const struct card *card, const struct kernel_launch *geometry, int dimension,
                                   uint64_t first)
{
    uint64_t local = geometry->local_size[dimension], left = geometry->global_size[dimension] - first * local;
    if (left < local)
        return (struct stretch){1, (unsigned)left};
    return (struct stretch){(unsigned)min_u64(left / local, card_attribute(card, CU_MAX_GRID_DIM_X + dimension)),
                            (unsigned)local};
}

static cu_result launch_grid(const struct kernel_version *version, const struct stretch parts[3], unsigned shared_bytes,
                             struct ptx_launch *parameters, cu_stream stream)
{
    return cuda.cuLaunchKernel(version->function, parts[0].groups / version->code.groups_per_block, parts[1].groups,
                               parts[2].groups, parts[0].items, parts[1].items, parts[2].items, shared_bytes, stream,
                               (void *[]){parameters}, NULL);
}

cu_result cuda_launch_grids(const struct kernel_version *version, const struct kernel_launch *geometry,
                            struct ptx_launch *parameters, cu_stream stream)
{
    struct card *card = version->kernel->program->card;
    uint64_t *first = parameters->first_group;
    parameters->work_dim = (uint32_t)geometry->work_dim;
    for (int i = 0; i < 3; i++) {
        parameters->global_size[i] = geometry->global_size[i];
        parameters->global_offset[i] = geometry->global_offset[i];
        parameters->group_count[i] = geometry->group_count[i];
        parameters->local_size[i] = (uint32_t)geometry->local_size[i];
        first[i] = 0;
    }
    unsigned shared_bytes = version->code.shared_bytes + (unsigned)geometry->local_argument_bytes;
    for (int carry = 0; carry < 3;) {
        struct stretch parts[3];
        for (int i = 0; i < 3; i++)
            parts[i] = stretch_from(card, geometry, i, first[i]);
        /* The driver allocates private memory at the first launch that needs more. */
        cu_result result = launch_grid(version, parts, shared_bytes, parameters, stream);
        CU_TRY(card_makes_room(card, result) ? launch_grid(version, parts, shared_bytes, parameters, stream) : result);
        for (carry = 0; carry < 3 && (first[carry] += parts[carry].groups) == geometry->group_count[carry]; carry++)
            first[carry] = 0;
    }
    return CU_SUCCESS;
}
