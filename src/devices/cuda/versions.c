/* Which version of a kernel a launch runs at first. A version is made when a launch first needs it, and then kept. */
#include "devices/cuda/program.h"

struct ptx_variant cuda_general_variant(const struct cuda_kernel *kernel)
{
    return (struct ptx_variant){.tag = PTX_VARIANT_TAG,
                                .architecture = card_architecture(&kernel->program->card->facts)};
}

static bool may_be_texture(const struct card *card, const struct command *command, const struct argument_info *argument)
{
    for (const struct access *access = command->accesses; access < command->accesses + command->access_count; access++)
        if (access->slot == argument->offset)
            return access->mode == ACCESS_READ && card_can_view(card, access->memory);
    return false;
}

static bool may_overlap(const struct access *a, const struct access *b)
{
    size_t a_start = 0, b_start = 0;
    cl_mem a_root = memory_root(a->memory, &a_start), b_root = memory_root(b->memory, &b_start);
    if (a_root != b_root)
        return a_root->is_shared && b_root->is_shared;
    return a_start < b_start + b->memory->size && b_start < a_start + a->memory->size;
}

static bool is_aligned(cl_mem memory)
{
    size_t origin = 0;
    cl_mem root = memory_root(memory, &origin);
    return ((root->is_shared ? (uintptr_t)root->host : 0) + origin) % KERNEL_ALIGNMENT == 0;
}

static void describe_memory(const struct command *command, struct ptx_variant *variant)
{
    const struct access *accesses = command->accesses;
    variant->small = variant->distinct = !command->launch.has_raw_pointers;
    for (size_t i = 0; i < command->access_count; i++) {
        variant->small &= is_aligned(accesses[i].memory);
        for (size_t k = 0; k < i; k++)
            if ((accesses[i].mode | accesses[k].mode) & ACCESS_WRITE && may_overlap(&accesses[i], &accesses[k]))
                variant->distinct = false;
    }
}

/* The texture units filter with fewer bits than the built-ins do. So that results do not change when a kernel gets hot,
 * already its first version uses them. Code for one format and sampler is also much shorter than for all. */
static void describe_images(const struct cuda_kernel *kernel, const struct command *command,
                            struct ptx_variant *variant)
{
    for (uint32_t i = 0; i < kernel->info->argument_count; i++) {
        const struct argument_info *argument = &kernel->info->arguments[i];
        if (argument->kind == ARGUMENT_SAMPLER)
            known_words_add(&variant->known, command->payload, argument->offset, argument->size);
        if (argument->kind != ARGUMENT_IMAGE)
            continue;
        known_words_add(&variant->known, command->payload, argument->offset + offsetof(struct kernel_image, layout),
                        sizeof(struct texel_layout));
        if (i < 8 * sizeof variant->texture_arguments && may_be_texture(kernel->program->card, command, argument))
            variant->texture_arguments |= 1U << i;
    }
}

static bool serves(const struct ptx_variant *variant, const struct ptx_variant *wanted)
{
    if (!variant->max_group_size)
        return true;
    return variant->plain <= wanted->plain && variant->small <= wanted->small &&
           variant->distinct <= wanted->distinct && variant->max_group_size >= wanted->max_group_size &&
           variant->texture_arguments == wanted->texture_arguments &&
           memcmp(variant->known.words, wanted->known.words, wanted->known.count * sizeof *wanted->known.words) == 0;
}

static struct kernel_version *find_version(const struct cuda_kernel *kernel, const struct ptx_variant *wanted)
{
    struct kernel_version *version = kernel->versions;
    while (version && (version->is_hot || !serves(&version->variant, wanted)))
        version = version->next;
    return version;
}

/* A program's binary may hold the general version, for this architecture or an older one, which serves where there is
 * no compiler. */
static cl_int make_version(struct cuda_kernel *kernel, const struct ptx_variant *variant,
                           struct kernel_version **version)
{
    struct ptx_variant general = cuda_general_variant(kernel);
    struct bytes log = {0}, second_log = {0};
    *version = cuda_make_version(kernel, variant, false, CODE_NEEDED, &log);
    for (; !*version && general.architecture >= PTX_OLDEST_ARCHITECTURE; general.architecture--)
        *version = cuda_make_version(kernel, &general, false, CODE_IF_READY, &second_log);
    cl_int code = *version ? CL_SUCCESS
                           : FAIL(CL_OUT_OF_RESOURCES, "no code for kernel %s: %s", kernel->info->name,
                                  log.data ? log.data : "out of memory");
    bytes_free(&log);
    bytes_free(&second_log);
    return code;
}

cl_int cuda_get_version(struct cuda_kernel *kernel, const struct ptx_variant *variant, struct kernel_version **version)
{
    if ((*version = find_version(kernel, variant)))
        return CL_SUCCESS;
    pthread_mutex_lock(&kernel->making);
    cl_int code = (*version = find_version(kernel, variant)) ? CL_SUCCESS : make_version(kernel, variant, version);
    pthread_mutex_unlock(&kernel->making);
    return code;
}

struct ptx_variant cuda_first_variant(const struct cuda_kernel *kernel, const struct command *command)
{
    const struct kernel_launch *geometry = &command->launch.geometry;
    struct ptx_variant variant = cuda_general_variant(kernel);
    variant.plain = cuda_is_plain(kernel->program->card, geometry);
    for (variant.max_group_size = PTX_USUAL_GROUP_SIZE; variant.max_group_size < group_items(geometry);)
        variant.max_group_size *= 2;
    describe_memory(command, &variant);
    describe_images(kernel, command, &variant);
    return variant;
}
