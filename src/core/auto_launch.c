/* The programs of the `auto` device, which reach each member when a kernel first goes there, and their launches. */
#include "core/auto.h"
#include "util/log.h"

#include <stdlib.h>

struct member_program {
    bool was_tried;
    void *loaded;               /* NULL if the member cannot run the program */
    struct executable *foreign; /* what a foreign member's own compiler made; it owns `loaded` */
};

struct auto_kernel {
    struct auto_program *program;
    const struct kernel_info *info;
    bool is_planned;
    unsigned planned_member;
    struct kernel_stages stages; /* under the graph_lock */
    _Atomic member_set bound, unfit;
    struct kernel_on_device *on; /* for each member; constant once it is in `bound` */
};

struct auto_program {
    cl_device_id device;
    struct executable *executable;
    /* Each member has variables of its own, so a program with any stays where it first ran. Plus one; 0 is nowhere. */
    atomic_uint home;
    pthread_mutex_t lock; /* guards `members`, and is held while one of them builds */
    struct member_program members[MAX_MEMBERS];
    struct kernel_on_device *bindings;
    struct auto_kernel kernels[];
};

void auto_unload_program(void *loaded)
{
    struct auto_program *program = loaded;
    for (unsigned i = 0; i < program->device->member_count; i++) {
        if (program->members[i].foreign)
            executable_release(program->members[i].foreign);
        else if (program->members[i].loaded)
            program->device->members[i]->backend->unload_program(program->members[i].loaded);
    }
    pthread_mutex_destroy(&program->lock);
    free(program->bindings);
    free(program);
}

cl_int auto_load_program(cl_device_id device, struct executable *executable, void **loaded)
{
    static _Atomic uint64_t serials;
    const struct program_info *info = executable_info(executable);
    struct auto_program *program = calloc(1, sizeof *program + info->kernel_count * sizeof *program->kernels);
    if (!program)
        return OUT_OF_MEMORY();
    program->device = device;
    program->executable = executable;
    pthread_mutex_init(&program->lock, NULL);
    program->bindings = calloc((size_t)info->kernel_count * device->member_count + 1, sizeof *program->bindings);
    cl_device_id cpu = device->members[CPU_MEMBER];
    cl_int code = program->bindings ? cpu->backend->load_program(cpu, executable, &program->members[CPU_MEMBER].loaded)
                                    : OUT_OF_MEMORY();
    if (code != CL_SUCCESS) {
        auto_unload_program(program);
        return code;
    }
    for (size_t i = 0; i < info->kernel_count; i++) {
        struct auto_kernel *kernel = &program->kernels[i];
        kernel->program = program;
        kernel->info = &info->kernels[i];
        kernel->is_planned = auto_planned_member(device, kernel->info->name, &kernel->planned_member);
        kernel->stages.serial = ++serials;
        kernel->on = program->bindings + i * device->member_count;
        kernel->on[CPU_MEMBER] =
            (struct kernel_on_device){kernel->info, cpu->backend->find_kernel(program->members[CPU_MEMBER].loaded, i)};
        kernel->bound = 1U << CPU_MEMBER;
    }
    *loaded = program;
    return CL_SUCCESS;
}

void *auto_find_kernel(void *loaded_program, size_t index)
{
    return &((struct auto_program *)loaded_program)->kernels[index];
}

void auto_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry)
{
    cl_device_id cpu = device->members[CPU_MEMBER];
    cpu->backend->choose_local_size(cpu, ((struct auto_kernel *)loaded_kernel)->on[CPU_MEMBER].loaded, geometry);
    /* A divisor of a size that divides the launch does so too. */
    uint64_t room = device->description.max_group_size;
    for (cl_uint i = 0; i < 3; i++) {
        uint64_t size = min_u64(geometry->local_size[i], min_u64(room, device_max_item_size(device, i)));
        while (geometry->local_size[i] % size)
            size--;
        geometry->local_size[i] = size;
        room /= size;
    }
}

static void load_member(struct auto_program *program, cl_program original, unsigned index)
{
    struct member_program *member = &program->members[index];
    cl_device_id device = program->device->members[index];
    if (!device->backend->foreign) {
        if (device->backend->load_program(device, program->executable, &member->loaded) != CL_SUCCESS)
            member->loaded = NULL;
    } else if ((member->foreign = auto_build_foreign(original, program->device, device))) {
        member->loaded = executable_foreign(member->foreign);
    }
    member->was_tried = true;
}

/* Returns whether the member has the kernel. It may block for a compiler. */
static bool bind(struct auto_kernel *placed, cl_program original, unsigned index)
{
    if (placed->bound >> index & 1)
        return true;
    struct auto_program *program = placed->program;
    const struct member_program *member = &program->members[index];
    pthread_mutex_lock(&program->lock);
    if (!member->was_tried)
        load_member(program, original, index);
    const struct program_info *all = executable_info(member->foreign ? member->foreign : program->executable);
    const struct kernel_info *info = member->loaded ? program_info_find(all, placed->info->name) : NULL;
    if (!(placed->bound >> index & 1) && info && kernel_has_same_arguments(placed->info, info)) {
        const struct backend *backend = program->device->members[index]->backend;
        placed->on[index] =
            (struct kernel_on_device){info, backend->find_kernel(member->loaded, (size_t)(info - all->kernels))};
        placed->bound |= placed->on[index].loaded ? 1U << index : 0;
    }
    pthread_mutex_unlock(&program->lock);
    if (!(placed->bound >> index & 1))
        placed->unfit |= 1U << index;
    return placed->bound >> index & 1;
}

/* The application has been told the CPU's size of sub-groups. */
static bool keeps_sub_groups(const struct kernel_info *info, cl_device_id member)
{
    return !info->sub_group_size || !member->domain || member->description.sub_group_size == info->sub_group_size;
}

static member_set eligible_members(const struct auto_kernel *placed, cl_context context)
{
    cl_device_id device = placed->program->device;
    member_set eligible = 1U << CPU_MEMBER;
    for (unsigned i = 0; i < device->member_count; i++)
        if (context_has_worker(context, device->members[i]) && !device_is_lost(device->members[i]) &&
            keeps_sub_groups(placed->info, device->members[i]))
            eligible |= 1U << i;
    return eligible & ~placed->unfit;
}

static cl_int make_on(cl_kernel kernel, struct auto_kernel *placed, unsigned index,
                      const struct kernel_launch *geometry, struct command **result)
{
    cl_device_id member = placed->program->device->members[index];
    REQUIRE(bind(placed, kernel->program, index), CL_OUT_OF_RESOURCES, "%s cannot build kernel %s",
            member->description.name, placed->info->name);
    const struct kernel_on_device *bound = &placed->on[index];
    const uint64_t *local = geometry->local_size, *global = geometry->global_size;
    bool is_uniform = !local[0] || !(global[0] % local[0] || global[1] % local[1] || global[2] % local[2]);
    REQUIRE(local[0] * local[1] * local[2] <= kernel_max_group_size(bound->info, member) &&
                (is_uniform || !member->backend->foreign),
            CL_INVALID_WORK_GROUP_SIZE, "%s does not take these groups of kernel %s", member->description.name,
            placed->info->name);
    TRY(kernel_make_bound_command(kernel, member, bound, geometry, result));
    (*result)->device = member;
    return CL_SUCCESS;
}

static cl_int make_at_home(cl_kernel kernel, struct auto_kernel *placed, unsigned planned,
                           const struct kernel_launch *geometry, struct command **result)
{
    unsigned home = 0;
    if (!placed->program->home && !bind(placed, kernel->program, planned))
        planned = CPU_MEMBER;
    if (atomic_compare_exchange_strong(&placed->program->home, &home, planned + 1))
        home = planned + 1;
    return make_on(kernel, placed, home - 1, geometry, result);
}

static unsigned choose(cl_context context, struct auto_kernel *placed, const struct kernel_launch *geometry,
                       member_set eligible, unsigned *member)
{
    /* With a plan for every kernel, or nothing to choose from, there is never a learner. */
    if (!context->coherence || (!context->learner && eligible == 1U << *member))
        return 0;
    const uint64_t *size = geometry->global_size;
    pthread_mutex_lock(&context->graph_lock);
    unsigned stage = learner_choose(context, placed->program->device, &placed->stages, size[0] * size[1] * size[2],
                                    eligible, member);
    pthread_mutex_unlock(&context->graph_lock);
    return stage;
}

cl_int auto_make_launch(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                        struct command **result)
{
    struct auto_kernel *placed = kernel_on(kernel, device)->loaded;
    member_set eligible = eligible_members(placed, kernel->context);
    unsigned member = eligible >> placed->planned_member & 1 ? placed->planned_member : CPU_MEMBER;
    if (executable_info(placed->program->executable)->variable_bytes)
        return make_at_home(kernel, placed, member, geometry, result);
    unsigned stage = choose(kernel->context, placed, geometry, placed->is_planned ? 1U << member : eligible, &member);
    cl_int code = make_on(kernel, placed, member, geometry, result);
    if (code != CL_SUCCESS && member != CPU_MEMBER) {
        log_message(LOG_INFO, "auto: %s cannot take a launch of %s, so the CPU does",
                    device->members[member]->description.name, placed->info->name);
        if (stage)
            learner_exclude(kernel->context, stage, member);
        code = make_on(kernel, placed, CPU_MEMBER, geometry, result);
    }
    if (code == CL_SUCCESS)
        (*result)->launch.stage = (uint16_t)stage;
    return code;
}
