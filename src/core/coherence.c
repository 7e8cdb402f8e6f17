/* Admits commands in a context with several memory domains: who runs each, which bytes it lacks there, and what it
 * leaves valid. See coherence.h. */
#include "core/coherence.h"

#include "core/backend.h"
#include "core/graph.h"
#include "core/residence.h"
#include "util/settings.h"

#include <stdlib.h>

static void add_share(struct coherence *coherence, struct domain *domain, cl_device_id device)
{
    struct domain_share *share = &coherence->shares[coherence->count++];
    *share = (struct domain_share){.domain = domain, .device = device};
    list_init(&share->copies);
    list_init(&share->starved);
    list_init(&share->downloads);
    coherence->has_image_objects |= domain && domain->abilities & DOMAIN_IMAGE_OBJECTS;
}

cl_int coherence_create(cl_context context)
{
    size_t most = 1;
    for (cl_uint i = 0; i < context->worker_count; i++)
        most += context->workers[i]->domain != NULL;
    if (most == 1)
        return CL_SUCCESS;
    struct coherence *coherence = context->coherence = calloc(1, sizeof *coherence + most * sizeof *coherence->shares);
    if (!coherence)
        return OUT_OF_MEMORY();
    coherence->capacity_bytes = setting_number(SETTING_DEVICE_MIB, 0) << 20;
    add_share(coherence, NULL, NULL);
    for (cl_uint i = 0; i < context->worker_count; i++) {
        cl_device_id device = context->workers[i];
        if (!device->domain)
            coherence->shares[HOST_DOMAIN].device = device;
        else if (!share_of(coherence, device->domain))
            add_share(coherence, device->domain, device);
    }
    REQUIRE(coherence->count <= MAX_DOMAINS, CL_OUT_OF_RESOURCES,
            "a context takes at most %d devices with memory of their own", MAX_DOMAINS - 1);
    return CL_SUCCESS;
}

void coherence_destroy(struct coherence *coherence)
{
    free(coherence);
}

uint64_t coherence_moved_bytes(cl_context context, const struct domain *domain)
{
    if (!context->coherence)
        return 0;
    pthread_mutex_lock(&context->graph_lock);
    uint64_t bytes = context->coherence->shares[share_of(context->coherence, domain)].moved_bytes;
    pthread_mutex_unlock(&context->graph_lock);
    return bytes;
}

static bool is_transfer(const struct command *command)
{
    return command->kind == COMMAND_COPY || command->kind == COMMAND_FILL;
}

static bool is_map(const struct command *command)
{
    return command->event.type == CL_COMMAND_MAP_BUFFER || command->event.type == CL_COMMAND_MAP_IMAGE;
}

static unsigned domain_of(const struct command *command)
{
    return command->device ? share_of(coherence_of(command), command->device->domain) : HOST_DOMAIN;
}

static cl_int track(struct command *command)
{
    struct tracking *tracking = tracking_create(command, command->access_count);
    if (!tracking)
        return OUT_OF_MEMORY();
    for (const struct access *access = command->accesses; tracking->count < command->access_count; access++) {
        size_t start = access->offset;
        struct residence *root = residence_of(memory_root(access->memory, &start));
        if (!root)
            return OUT_OF_MEMORY();
        struct use use = {root, start, min_u64(start + access->size, root->size),
                          access->mode & (ACCESS_READ | ACCESS_WRITE),
                          access->mode & ACCESS_ON_HOST ? HOST_DOMAIN : domain_of(command)};
        if (root->is_whole && use.end - use.start < root->size)
            use = (struct use){root, 0, root->size, use.mode ? use.mode | ACCESS_READ : 0, use.domain};
        tracking->uses[tracking->count++] = use;
    }
    return CL_SUCCESS;
}

/* Whether all of the range that is defined is valid in one of `domains`. */
static bool is_valid_in(const struct use *use, domain_set domains)
{
    FOR_EACH_EXTENT (extent, &use->root->extents, use->start, use->end)
        if (extent->is_defined && !(extent->valid & domains))
            return false;
    return true;
}

/* The place as a device with a domain gets it. Its root has a residence. */
static struct place place_in(const struct coherence *coherence, unsigned domain, struct place place)
{
    if (place.memory) {
        place.memory = memory_root(place.memory, &place.offset);
        place.domain = coherence->shares[domain].domain;
        place.allocation = place.memory->residence->copies[domain].handle;
    }
    return place;
}

static bool have_one_format(cl_mem a, cl_mem b)
{
    return a->image.argument.channel_order == b->image.argument.channel_order &&
           a->image.argument.channel_type == b->image.argument.channel_type;
}

static bool copies_image_object(const struct place *image, const struct place *other, struct box box)
{
    if (place_is_image_object(other))
        return have_one_format(image->memory, other->memory);
    return !other->memory || place_is_packed(other, box);
}

/* Within one buffer, drivers refuse different pitches, and take rows that wrap for an overlap. Views of the buffer
 * bring about both. */
static bool are_plain_rectangles(const struct place *to, const struct place *from, struct box box)
{
    size_t pitch = to->row_pitch, last_column = max_u64(to->offset % pitch, from->offset % pitch) + box.row_bytes;
    return pitch == from->row_pitch && last_column <= pitch &&
           (box.slices == 1 || to->slice_pitch == from->slice_pitch);
}

/* What domain.h promises, or SVM of its own. */
static bool device_takes(const struct command *command, unsigned domain)
{
    const struct coherence *coherence = coherence_of(command);
    unsigned abilities = coherence->shares[domain].domain->abilities;
    struct place to = place_in(coherence, domain, command->transfer.to);
    struct place from = place_in(coherence, domain, command->transfer.from);
    struct box box = command->transfer.box;
    if (!to.memory && !from.memory)
        return (to.is_shared || from.is_shared) && coherence->shares[domain].domain->functions->allocate_shared;
    if (command->kind == COMMAND_FILL && place_is_image_object(&to))
        return abilities & DOMAIN_FILLS && have_one_format(to.memory, command->transfer.to.memory);
    if (command->kind == COMMAND_FILL)
        return abilities & (place_is_packed(&to, box) ? DOMAIN_FILLS : DOMAIN_BOX_FILLS);
    if (place_is_image_object(&to) || place_is_image_object(&from))
        return place_is_image_object(&to) ? copies_image_object(&to, &from, box) : copies_image_object(&from, &to, box);
    if (place_is_packed(&to, box) && place_is_packed(&from, box))
        return true;
    bool suits_driver =
        to.memory != from.memory || !command->device->backend->foreign || are_plain_rectangles(&to, &from, box);
    return abilities & DOMAIN_BOXES && suits_driver;
}

static bool is_better_on_host(const struct command *command, unsigned domain)
{
    const struct tracking *tracking = command->tracking;
    /* The application may write a mapped object at any time, or expect to see it change. */
    for (size_t i = 0; i < tracking->count; i++)
        if (tracking->uses[i].root->open_maps)
            return true;
    if (command->transfer.to.memory || !tracking->count)
        return false;
    /* A read stays with the device where it has the bytes, and the host would have to wait for its turn. */
    return !is_valid_in(tracking->uses, domain_bit(domain)) ||
           (!command->unfinished && is_valid_in(tracking->uses, domain_bit(HOST_DOMAIN)));
}

/* A transfer evicts nothing: where there is no room, the host does it. */
static cl_int find_room(struct command *command, struct list *ready)
{
    unsigned domain = domain_of(command);
    if (domain == HOST_DOMAIN || !is_transfer(command))
        return residence_claim(command, true, ready);
    if (device_takes(command, domain) && !is_better_on_host(command, domain)) {
        cl_int code = residence_claim(command, false, ready);
        if (code != CL_MEM_OBJECT_ALLOCATION_FAILURE)
            return code;
    }
    graph_reassign(command, coherence_of(command)->shares[HOST_DOMAIN].device);
    for (size_t i = 0; i < command->tracking->count; i++)
        command->tracking->uses[i].domain = HOST_DOMAIN;
    return residence_claim(command, false, ready);
}

static bool split_written(const struct tracking *tracking)
{
    for (const struct use *use = tracking->uses; use < tracking->uses + tracking->count; use++)
        if (use->mode & ACCESS_WRITE && !extents_split(&use->root->extents, use->start, use->end))
            return false;
    return true;
}

/* The ranges are split already. Without a `writer` the bytes are lost, and earlier writers keep their place. */
static void record_writes(const struct tracking *tracking, struct command *writer)
{
    const struct use *end = tracking->uses + tracking->count;
    for (const struct use *use = tracking->uses; use < end; use++) {
        if (!(use->mode & ACCESS_WRITE))
            continue;
        FOR_EACH_EXTENT (extent, &use->root->extents, use->start, use->end) {
            extent->valid = writer ? domain_bit(use->domain) : 0;
            extent->writer = writer ? writer : extent->writer;
            extent->is_defined = true;
        }
    }
    for (const struct use *use = tracking->uses; use < end; use++)
        if (use->mode & ACCESS_WRITE)
            extents_join(&use->root->extents, use->start, use->end);
}

/* What would be made from lost bytes is lost too: its old contents must not pass for the result. */
static cl_int check_inputs(const struct command *command)
{
    const struct tracking *tracking = command->tracking;
    domain_set live = live_domains(coherence_of(command));
    for (const struct use *use = tracking->uses; use < tracking->uses + tracking->count; use++) {
        if (!(use->mode & ACCESS_READ) || is_valid_in(use, live))
            continue;
        split_written(tracking);
        record_writes(tracking, NULL);
        return FAIL(CL_OUT_OF_RESOURCES, "bytes that the command reads were lost, with a device or a failed command");
    }
    return CL_SUCCESS;
}

static cl_int gather(struct command *command, struct list *ready)
{
    const struct tracking *tracking = command->tracking;
    for (const struct use *use = tracking->uses; use < tracking->uses + tracking->count; use++) {
        if (use->mode & ACCESS_READ && !moves_fetch(command, *use, ready))
            return OUT_OF_MEMORY();
        if (use->mode)
            moves_await(command, *use);
        /* Applications map such a buffer to get memory that transfers are fast from. */
        if (is_map(command))
            residence_pin(use->root, domain_of(command));
    }
    return CL_SUCCESS;
}

static cl_int resolve(struct command *command)
{
    if (!split_written(command->tracking))
        return OUT_OF_MEMORY();
    unsigned domain = domain_of(command);
    if (domain != HOST_DOMAIN && is_transfer(command)) {
        command->transfer.to = place_in(coherence_of(command), domain, command->transfer.to);
        command->transfer.from = place_in(coherence_of(command), domain, command->transfer.from);
        command_simplify_box(command);
    } else if (command->kind != COMMAND_NOTHING) {
        for (size_t i = 0; i < command->access_count; i++)
            TRY(residence_address(command->accesses[i].memory, domain, &command->accesses[i].address));
    }
    return CL_SUCCESS;
}

/* Each step does nothing where it has been done before, and may hold the command back. */
static cl_int admit(struct command *command, struct list *ready)
{
    REQUIRE(!command->device || !device_is_lost(command->device), CL_OUT_OF_RESOURCES, "%s is lost",
            command->device->description.name);
    if (!command->tracking)
        TRY(track(command));
    bool is_move = command->tracking->is_move;
    if (!is_move) {
        TRY(check_inputs(command));
        if (!command->tracking->has_room)
            TRY(find_room(command, ready));
        if (command->tracking->has_room)
            TRY(gather(command, ready));
    }
    if (!command->holding_back && domain_of(command) != HOST_DOMAIN)
        moves_guard_host_bytes(command, domain_of(command));
    return is_move || command->holding_back || command->failure ? CL_SUCCESS : resolve(command);
}

bool coherence_admit(struct command *command, struct list *ready)
{
    cl_int code = admit(command, ready);
    if (code != CL_SUCCESS)
        command_refuse(command, code);
    return !command->failure && !command->holding_back;
}

void coherence_commit(struct command *command)
{
    struct tracking *tracking = command->tracking;
    if (domain_of(command) != HOST_DOMAIN)
        moves_note_download(command, domain_of(command));
    if (tracking->is_move)
        return;
    record_writes(tracking, command);
    tracking->has_committed = true;
    if (is_map(command))
        tracking->uses[0].root->open_maps++;
    else if (command->event.type == CL_COMMAND_UNMAP_MEM_OBJECT && tracking->uses[0].root->open_maps)
        tracking->uses[0].root->open_maps--;
}

/* A command that is still held back is admitted again, which finds another source or finds the bytes lost. That would
 * not end if a transfer fails for reasons of its own. */
void coherence_note_missing_data(struct command *command, const struct command *source, cl_int status)
{
    bool transfer_failed = source->tracking->is_move && !source->lacked_data && !device_is_lost(source->device);
    if (!command->handed_over && !command->tracking->is_move && !transfer_failed)
        return;
    command->lacked_data = !transfer_failed;
    command_refuse(command, transfer_failed ? status : CL_OUT_OF_RESOURCES);
}

static void finish_writes(const struct command *command, cl_int status)
{
    const struct tracking *tracking = command->tracking;
    for (const struct use *use = tracking->uses; use < tracking->uses + tracking->count; use++) {
        if (!(use->mode & ACCESS_WRITE))
            continue;
        FOR_EACH_EXTENT (extent, &use->root->extents, use->start, use->end) {
            if (extent->writer != command)
                continue;
            extent->writer = NULL;
            if (status != CL_COMPLETE)
                extent->valid = 0;
        }
        extents_join(&use->root->extents, use->start, use->end);
    }
}

void coherence_finish(struct command *command, cl_int status)
{
    struct tracking *tracking = command->tracking;
    list_remove(&tracking->download.link);
    if (tracking->is_move)
        moves_finish(tracking, status);
    if (tracking->has_committed)
        finish_writes(command, status);
    if (tracking->has_committed && is_map(command) && status != CL_COMPLETE && tracking->uses[0].root->open_maps)
        tracking->uses[0].root->open_maps--;
    if (status != CL_COMPLETE)
        moves_give_up_after(command, status);
    residence_unclaim(tracking);
}
