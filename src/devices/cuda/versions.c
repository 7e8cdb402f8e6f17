/* Which version of a kernel a launch runs at first. A version is made when a launch first needs it, and then kept. */
#include "devices/cuda/program.h"

enum { LEAST_GROUP_LIMIT = 256 };

struct ptx_variant cuda_general_variant(const struct cuda_kernel *kernel)
{
    return (struct ptx_variant){.tag = PTX_VARIANT_TAG,
                                .architecture = card_architecture(&kernel->program->card->facts)};
}

void cuda_add_known_words(struct ptx_variant *variant, const char *block, size_t offset, size_t size)
{
    for (size_t at = offset; at + 4 <= offset + size && variant->known_count < KERNEL_MAX_KNOWN_WORDS; at += 4) {
        variant->known[variant->known_count].offset = (uint32_t)at;
        memcpy(&variant->known[variant->known_count++].value, block + at, 4);
    }
}

static bool may_be_texture(const struct card *card, const struct command *command, const struct argument_info *argument)
{
    for (const struct access *access = command->accesses; access < command->accesses + command->access_count; access++)
        if (access->slot == argument->offset)
            return access->mode == ACCESS_READ && card_can_view(card, access->memory);
    return false;
}

/* The texture units filter with fewer bits than the built-ins do. So that results do not change when a kernel gets hot,
 * already its first version uses them, for which it has to know its samplers. */
static void describe_textures(const struct cuda_kernel *kernel, const struct command *command,
                              struct ptx_variant *variant)
{
    const struct argument_info *arguments = kernel->info->arguments;
    uint32_t count = kernel->info->argument_count;
    for (uint32_t i = 0; i < count && i < 8 * sizeof variant->texture_arguments; i++)
        if (arguments[i].kind == ARGUMENT_IMAGE && may_be_texture(kernel->program->card, command, &arguments[i]))
            variant->texture_arguments |= 1U << i;
    for (uint32_t i = 0; i < count && variant->texture_arguments; i++)
        if (arguments[i].kind == ARGUMENT_SAMPLER)
            cuda_add_known_words(variant, command->payload, arguments[i].offset, arguments[i].size);
}

static bool serves(const struct ptx_variant *variant, const struct ptx_variant *wanted)
{
    if (!variant->max_group_size)
        return true;
    return variant->plain <= wanted->plain && variant->max_group_size >= wanted->max_group_size &&
           variant->texture_arguments == wanted->texture_arguments &&
           memcmp(variant->known, wanted->known, wanted->known_count * sizeof *wanted->known) == 0;
}

static struct kernel_version *find_version(const struct cuda_kernel *kernel, const struct ptx_variant *wanted)
{
    struct kernel_version *version = kernel->versions;
    while (version && (version->is_hot || !serves(&version->variant, wanted)))
        version = version->next;
    return version;
}

/* A program's binary may hold the general version, which serves where there is no compiler. */
static cl_int make_version(struct cuda_kernel *kernel, const struct ptx_variant *variant,
                           struct kernel_version **version)
{
    struct ptx_variant general = cuda_general_variant(kernel);
    struct bytes log = {0}, second_log = {0};
    *version = cuda_make_version(kernel, variant, false, CODE_NEEDED, &log);
    if (!*version)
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

cl_int cuda_first_version(struct cuda_kernel *kernel, const struct command *command, struct kernel_version **version)
{
    const struct kernel_launch *geometry = &command->launch.geometry;
    struct ptx_variant variant = cuda_general_variant(kernel);
    variant.plain = cuda_is_plain(kernel->program->card, geometry);
    for (variant.max_group_size = LEAST_GROUP_LIMIT; variant.max_group_size < group_items(geometry);)
        variant.max_group_size *= 2;
    describe_textures(kernel, command, &variant);
    return cuda_get_version(kernel, &variant, version);
}
