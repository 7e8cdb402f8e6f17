/* A launch: its code and its checks at the enqueue, its parameters when it is issued, and what it printed. */
#include "devices/cuda/program.h"
#include "formats/printf.h"
#include "util/log.h"

#include <inttypes.h>

enum { TRIALS = 6, TOLERATED_FRACTION = 64 };

static uint64_t shared_bytes(const struct kernel_version *version, const struct command *command)
{
    return version->code.shared_bytes + command->launch.geometry.local_argument_bytes;
}

static cl_int get_first_version(struct cuda_kernel *kernel, const struct command *command,
                                struct kernel_version **version)
{
    struct ptx_variant variant = cuda_first_variant(kernel, command);
    return cuda_get_version(kernel, &variant, version);
}

cl_int cuda_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command)
{
    const struct card *card = device->state;
    struct cuda_kernel *kernel = loaded_kernel;
    const char *name = kernel->info->name;
    struct kernel_launch *geometry = &command->launch.geometry;
    REQUIRE(!card->domain.is_lost, CL_OUT_OF_RESOURCES, "%s is lost", card->facts.name);
    REQUIRE(command->payload_bytes <= sizeof card->parameters - sizeof(struct ptx_launch), CL_OUT_OF_RESOURCES,
            "the %zu bytes of arguments of kernel %s are too many for CUDA", command->payload_bytes, name);
    struct kernel_version *version = NULL;
    TRY(get_first_version(kernel, command, &version));
    if (version->code.ignores_groups && !kernel->info->required_local_size[0] && cuda_regroup(card, geometry))
        TRY(get_first_version(kernel, command, &version));
    uint64_t limit = card_attribute(card, CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    REQUIRE(shared_bytes(version, command) <= limit, CL_OUT_OF_RESOURCES,
            "with padding, kernel %s needs %" PRIu64 " bytes of local memory, but the card has %" PRIu64, name,
            shared_bytes(version, command), limit);
    command->launch.code = version;
    TRY(cuda_force_hot_version(command));
    return set_up_once(&kernel->program->variables_set_up, cuda_initialize_variables, kernel->program);
}

/* The driver's compiler has the last word on registers and loops, so a hot version can turn out slower. */
static bool has_lost_trials(const struct kernel_version *hot)
{
    return hot->trials_ended == TRIALS &&
           hot->best_pace > hot->best_pace_of_first + hot->best_pace_of_first / TOLERATED_FRACTION;
}

void cuda_choose_version(const struct card *card, struct command *command)
{
    struct work *work = work_of(command);
    struct kernel_version *hot = work->hot = cuda_find_hot_version(command);
    work->version = command->launch.code;
    if (!hot || shared_bytes(hot, command) > card_attribute(card, CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
        return;
    work->is_trial = hot->kernel->program->hot_policy == HOT_WHEN_WARM && hot->trials_begun < TRIALS;
    if (work->is_trial ? hot->trials_begun++ % 2 == 0 : !has_lost_trials(hot))
        work->version = hot;
}

static void end_trial(const struct work *work, const struct kernel_launch *geometry, uint64_t nanoseconds)
{
    struct kernel_version *hot = work->hot;
    uint64_t *best = work->version == hot ? &hot->best_pace : &hot->best_pace_of_first;
    uint64_t pace = 1 + nanoseconds * 1000000 / launch_items(geometry);
    *best = *best ? min_u64(*best, pace) : pace;
    if (++hot->trials_ended == TRIALS)
        log_message(LOG_INFO, "kernel %s: the hot version is %.2f times as fast, and is %s", hot->kernel->info->name,
                    (double)hot->best_pace_of_first / (double)hot->best_pace,
                    has_lost_trials(hot) ? "dropped" : "kept");
}

static cu_result provide_textures(struct card *card, const struct kernel_version *version,
                                  struct ptx_launch *parameters)
{
    for (uint32_t i = 0; i < version->code.texture_count; i++) {
        struct kernel_image image;
        uint32_t offset = version->kernel->info->arguments[version->code.textures[i].argument].offset;
        memcpy(&image, (const char *)(parameters + 1) + offset, sizeof image);
        CU_TRY(card_texture(card, &image, version->code.textures[i].sampler, &parameters->textures[i]));
    }
    return CU_SUCCESS;
}

cu_result lane_issue_launch(struct lane *lane, struct command *command)
{
    struct card *card = lane->card;
    const struct kernel_version *version = work_of(command)->version;
    struct ptx_launch *parameters = (struct ptx_launch *)card->parameters;
    char *arguments = (char *)(parameters + 1);
    memcpy(arguments, command->payload, command->payload_bytes);
    for (size_t i = 0; i < command->access_count; i++)
        memcpy(arguments + command->accesses[i].slot, (void *)&command->accesses[i].address, sizeof(cu_address));
    parameters->program_variables = version->kernel->program->variables;
    if (version->kernel->info->uses_printf) {
        /* In the host's memory, so that what a kernel printed before a fault can still be read. */
        if (!lane->printf_buffer)
            CU_TRY(cuda.cuMemHostAlloc(&lane->printf_buffer, PRINTF_BUFFER_BYTES, CU_MEMHOSTALLOC_DEVICEMAP));
        printf_buffer_init(lane->printf_buffer, PRINTF_BUFFER_BYTES);
        parameters->printf_buffer = (cu_address)lane->printf_buffer;
    }
    CU_TRY(provide_textures(card, version, parameters));
    work_of(command)->has_launched = true;
    return cuda_launch_grids(version, &command->launch.geometry, parameters, lane->stream);
}

void lane_end_launch(struct lane *lane, struct command *command, uint64_t nanoseconds)
{
    struct work *work = work_of(command);
    if (!work->has_launched)
        return;
    if (work->version->kernel->info->uses_printf && !printf_buffer_print(lane->printf_buffer, PRINTF_BUFFER_BYTES))
        work->status = OUT_OF_MEMORY();
    if (work->status == CL_COMPLETE && work->is_trial)
        end_trial(work, &command->launch.geometry, nanoseconds);
    else if (work->status == CL_COMPLETE && !work->hot)
        cuda_add_heat(command, nanoseconds);
}
