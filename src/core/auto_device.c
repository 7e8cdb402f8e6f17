/* How the `auto` device describes itself, and where it sends the commands that are not kernels. */
#include "core/auto.h"
#include "core/labels.h"
#include "formats/tools_extension.h"

#include <stdio.h>
#include <stdlib.h>

/* After so many kernels in a row on one member, new buffers are taken to be for that member too. */
enum { STREAK_TO_TRUST = 32 };

enum rule { LEAST, GREATEST, COMMON_BITS };

static uint64_t combine(enum rule rule, uint64_t a, uint64_t b)
{
    return rule == LEAST ? min_u64(a, b) : rule == GREATEST ? max_u64(a, b) : a & b;
}

static void narrow_fields(struct device_description *own, const struct device_description *member)
{
#define FIELD(name, rule) \
    { \
        offsetof(struct device_description, name), sizeof own->name, rule \
    }
    static const struct {
        size_t offset, size;
        enum rule rule;
    } fields[] = {
        FIELD(version, LEAST),
        FIELD(compute_units, GREATEST),
        FIELD(memory_bytes, LEAST),
        FIELD(max_allocation_bytes, LEAST),
        FIELD(local_bytes, LEAST),
        FIELD(constant_bytes, LEAST),
        FIELD(shares_host_memory, LEAST),
        FIELD(svm, COMMON_BITS),
        FIELD(execution, COMMON_BITS),
        FIELD(half_config, COMMON_BITS),
        FIELD(single_config, COMMON_BITS),
        FIELD(double_config, COMMON_BITS),
        FIELD(max_group_size, LEAST),
        FIELD(printf_bytes, LEAST),
        FIELD(image_2d_size, LEAST),
        FIELD(image_3d_size, LEAST),
        FIELD(image_array_size, LEAST),
        FIELD(image_buffer_size, LEAST),
        FIELD(image_pitch_alignment, GREATEST),
        FIELD(image_base_alignment, GREATEST),
    };
#undef FIELD
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t ours = 0, theirs = 0;
        memcpy(&ours, (char *)own + fields[i].offset, fields[i].size);
        memcpy(&theirs, (const char *)member + fields[i].offset, fields[i].size);
        ours = combine(fields[i].rule, ours, theirs);
        memcpy((char *)own + fields[i].offset, &ours, fields[i].size);
    }
}

/* Limits that a description has no field for, which the members are asked as an application would ask them. */
static void narrow_answers(cl_device_id device)
{
    static const struct {
        cl_device_info name;
        enum rule rule;
    } queries[] = {
        {CL_DEVICE_MEM_BASE_ADDR_ALIGN, GREATEST},
        {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, GREATEST},
        {CL_DEVICE_MAX_PARAMETER_SIZE, LEAST},
        {CL_DEVICE_MAX_CONSTANT_ARGS, LEAST},
        {CL_DEVICE_MAX_READ_IMAGE_ARGS, LEAST},
        {CL_DEVICE_MAX_WRITE_IMAGE_ARGS, LEAST},
        {CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS, LEAST},
        {CL_DEVICE_MAX_SAMPLERS, LEAST},
        {CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES, COMMON_BITS},
        {CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, COMMON_BITS},
    };
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        uint64_t value = 0;
        size_t size = 0;
        clGetDeviceInfo(device->members[CPU_MEMBER], queries[i].name, sizeof value, &value, &size);
        for (unsigned member = 0; member < device->member_count; member++) {
            uint64_t theirs = 0;
            if (clGetDeviceInfo(device->members[member], queries[i].name, sizeof theirs, &theirs, NULL) == CL_SUCCESS)
                value = combine(queries[i].rule, value, theirs);
        }
        device_set_answer(device, queries[i].name, &value, size);
    }
}

static bool keep_common_capabilities(cl_device_id device)
{
    struct device_description *own = &device->description;
    struct capability *kept = calloc(own->capability_count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; kept && i < own->capability_count; i++) {
        unsigned member = 0;
        while (member < device->member_count && device_has(device->members[member], own->capabilities[i].name))
            member++;
        if (member == device->member_count)
            kept[count++] = own->capabilities[i];
    }
    own->capabilities = kept;
    own->capability_count = count;
    return kept;
}

static bool describe(cl_device_id device)
{
    struct device_description *own = &device->description;
    struct bytes name = {0}, labels = {0};
    *own = device->members[CPU_MEMBER]->description;
    own->answers = (struct bytes){0};
    own->affinity_domains = 0;
    own->uuid[0] ^= 1;
    for (unsigned i = 0; i < device->member_count; i++) {
        cl_device_id member = device->members[i];
        narrow_fields(own, &member->description);
        for (cl_uint dimension = 0; dimension < 3; dimension++)
            own->max_item_sizes[dimension] =
                min_u64(min_u64(own->max_group_size, device_max_item_size(member, dimension)),
                        i ? own->max_item_sizes[dimension] : SIZE_MAX);
        /* A program that insists on a GPU, or on a CPU, runs on `auto` whatever its members are. */
        own->stands_in_for = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
        /* Programs take a CPU to work in the very memory of a CL_MEM_USE_HOST_PTR buffer, and skip their reads. */
        if (member->domain && own->type != CL_DEVICE_TYPE_GPU)
            own->type = member->description.type & CL_DEVICE_TYPE_GPU ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ACCELERATOR;
        /* A vendor's SVM would have to be mapped and unmapped around each of the CPU's kernels. */
        if (member->backend->foreign)
            own->svm = 0;
        char label[DEVICE_LABEL_BYTES];
        device_label(member, label);
        bytes_printf(&labels, "%s\t%s\n", label, member->description.name);
        bytes_printf(&name, "%s%s", i ? ", " : "", member->description.name);
    }
    bool is_named = !name.failed && !labels.failed;
    if (is_named) {
        (void)snprintf(own->name, sizeof own->name, "auto (%.*s)", (int)sizeof own->name - 8, name.data);
        device_set_answer(device, CL_DEVICE_MEMBERS_WEFT, labels.data, labels.size + 1);
    }
    bytes_free(&name);
    bytes_free(&labels);
    narrow_answers(device);
    return is_named && keep_common_capabilities(device) && !own->answers.failed;
}

bool auto_adopt(cl_device_id device, const cl_device_id *first, const cl_device_id *past)
{
    auto_read_plan();
    cl_device_id *members = device->members = calloc(MAX_MEMBERS, sizeof *members);
    device->member_count = 1;
    for (; members && first < past; first++) {
        cl_device_id member = *first;
        if (member->backend == &auto_backend)
            continue;
        if (!member->domain && !members[CPU_MEMBER])
            members[CPU_MEMBER] = member;
        else if (device->member_count < MAX_MEMBERS)
            members[device->member_count++] = member;
    }
    return members && members[CPU_MEMBER] && describe(device);
}

/* Where a command that is no kernel will most likely find its bytes, or should leave them. A wrong guess costs only
 * time. NULL if nothing is known of them. */
static cl_device_id likely_device(const struct command *command)
{
    cl_device_id device = NULL;
    for (const struct access *access = command->accesses; access < command->accesses + command->access_count;
         access++) {
        size_t offset = 0;
        cl_mem root = memory_root(access->memory, &offset);
        bool is_target = access == command->accesses && access->mode & ACCESS_WRITE;
        cl_device_id own =
            is_target || command->event.type == CL_COMMAND_MIGRATE_MEM_OBJECTS ? root->last_user : root->last_writer;
        device = own ? own : device;
    }
    return device;
}

void auto_assign(struct command *command)
{
    cl_command_queue queue = command->event.queue;
    cl_device_id cpu = queue->device->members[CPU_MEMBER];
    if (!queue->streak_member) {
        queue->streak_member = auto_sole_planned_member(queue->context, queue->device);
        queue->streak = STREAK_TO_TRUST;
    }
    if (command->kind == COMMAND_KERNEL) {
        queue->streak = command->device == queue->streak_member ? min_u64(queue->streak + 1, STREAK_TO_TRUST) : 1;
        queue->streak_member = command->device;
    } else {
        /* A marker stays on the stream that its neighbours are on. */
        bool is_marker = command->kind == COMMAND_NOTHING && !command->access_count;
        cl_device_id likely = is_marker ? queue->last_member : likely_device(command);
        likely = !likely && queue->streak == STREAK_TO_TRUST ? queue->streak_member : likely;
        command->device = likely && !device_is_lost(likely) && command->kind != COMMAND_NATIVE ? likely : cpu;
    }
    queue->last_member = command->device;
    for (const struct access *access = command->accesses; access < command->accesses + command->access_count;
         access++) {
        size_t offset = 0;
        cl_mem root = memory_root(access->memory, &offset);
        if (command->kind == COMMAND_KERNEL)
            root->last_user = command->device;
        if (access->mode & ACCESS_WRITE && (command->kind != COMMAND_COPY || access == command->accesses))
            root->last_writer = access->mode & ACCESS_ON_HOST ? cpu : command->device;
    }
    if (queue->context->learner)
        learner_note_command(command);
}

static void wait_for_room(cl_device_id device)
{
    for (unsigned i = 0; i < device->member_count; i++)
        if (device->members[i]->backend->wait_for_room)
            device->members[i]->backend->wait_for_room(device->members[i]);
}

static void help(cl_device_id device, struct command *command)
{
    pthread_mutex_lock(&command->event.context->graph_lock);
    /* What holds a command back is most likely another member's, and of those only the CPU can use a thread. */
    cl_device_id member = command->handed_over ? command->device : device->members[CPU_MEMBER];
    pthread_mutex_unlock(&command->event.context->graph_lock);
    if (member->backend->help)
        member->backend->help(member, command);
}

const struct backend auto_backend = {
    .name = "auto",
    .load_program = auto_load_program,
    .unload_program = auto_unload_program,
    .find_kernel = auto_find_kernel,
    .choose_local_size = auto_choose_local_size,
    .wait_for_room = wait_for_room,
    .help = help,
};
