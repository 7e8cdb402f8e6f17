/* Memory objects at the worker, and the commands that move or fill their bytes. A handle is the object's number. */
#include "devices/remote/remote.h"

#include <stdlib.h>

static uint64_t number_of(const void *handle)
{
    return (uintptr_t)handle;
}

static void describe_image(cl_mem image, const struct remote_device *device, uint64_t number, uint64_t parent,
                           struct wire_message *message)
{
    const struct kernel_image *facts = &image->image.argument;
    bool has_pitch =
        image->type == CL_MEM_OBJECT_IMAGE2D && image->parent && image->parent->type == CL_MEM_OBJECT_BUFFER;
    message->type = WIRE_CREATE_IMAGE;
    message->create_image =
        (struct wire_create_image){.object = number,
                                   .device = device->number,
                                   .parent = parent,
                                   .type = image->type,
                                   .channel_order = facts->channel_order,
                                   .channel_type = facts->channel_type,
                                   .size = {(uint64_t)facts->width, (uint64_t)facts->height, (uint64_t)facts->depth},
                                   .row_pitch = has_pitch ? facts->row_pitch : 0};
}

static cl_int create(cl_device_id device, cl_mem memory, void *parent, void **handle)
{
    const struct remote_device *remote = device->state;
    struct session *session = remote->session;
    pthread_mutex_lock(&session->lock);
    uint64_t number = session_add_object(session);
    struct wire_message message = {.type = WIRE_CREATE_BUFFER, .create_buffer = {number, remote->number, memory->size}};
    if (memory->type != CL_MEM_OBJECT_BUFFER)
        describe_image(memory, remote, number, number_of(parent), &message);
    else if (parent)
        message = (struct wire_message){.type = WIRE_CREATE_PART,
                                        .create_part = {number, number_of(parent), memory->origin, memory->size}};
    if (number)
        link_send_message(session->link, &message);
    pthread_mutex_unlock(&session->lock);
    *handle = (void *)(uintptr_t)number; // NOLINT(performance-no-int-to-ptr): never followed
    return number ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static cl_int allocate(cl_device_id device, cl_mem memory, void **allocation)
{
    return create(device, memory, NULL, allocation);
}

static void free_view(cl_device_id device, void *handle)
{
    struct session *session = session_of(device);
    pthread_mutex_lock(&session->lock);
    session_release_object(session, number_of(handle));
    pthread_mutex_unlock(&session->lock);
}

static void free_allocation(cl_device_id device, cl_mem memory, void *allocation)
{
    (void)memory;
    free_view(device, allocation);
}

const struct domain_functions remote_domain_functions = {.allocate = allocate,
                                                         .free = free_allocation,
                                                         .create_view = create,
                                                         .free_view = free_view,
                                                         .copies_from = remote_copies_from};

struct wire_transfer remote_locate(const struct place *place, struct box box)
{
    struct wire_transfer transfer = {.place = {.object = number_of(place->allocation), .origin = {place->offset}},
                                     .region = {box.row_bytes, box.rows, box.slices},
                                     .size = box_bytes(box)};
    if (place_is_image_object(place)) {
        place_in_texels(place, box, transfer.place.origin, transfer.region);
        return transfer;
    }
    /* OpenCL checks also the pitches that do not matter. */
    transfer.place.slice_pitch = box.slices > 1 ? place->slice_pitch : 0;
    transfer.place.row_pitch = box.rows > 1 ? place->row_pitch : transfer.place.slice_pitch;
    return transfer;
}

static char *host_row(const struct place *place, struct box box, size_t row)
{
    return place->pointer + place_row_offset(place, box, row);
}

static void pack(const struct command *command, char *packed)
{
    struct box box = command->transfer.box;
    for (size_t row = 0; row < box.rows * box.slices; row++)
        memcpy(packed + row * box.row_bytes, host_row(&command->transfer.from, box, row), box.row_bytes);
}

void remote_unpack(const struct command *command, const char *packed)
{
    struct box box = command->transfer.box;
    for (size_t row = 0; row < box.rows * box.slices; row++)
        memcpy(host_row(&command->transfer.to, box, row), packed + row * box.row_bytes, box.row_bytes);
}

size_t remote_inline_size(const struct remote_job *job)
{
    const struct command *command = job->command;
    if (!command || job->parcel || command->kind != COMMAND_COPY || command->transfer.to.domain)
        return 0;
    return box_bytes(command->transfer.box);
}

static void end_parcel(struct bulk *bulk, bool moved)
{
    struct parcel *parcel = CONTAINER_OF(bulk, struct parcel, bulk);
    if (moved && parcel->is_download && parcel->packed)
        remote_unpack(parcel->job->command, parcel->packed);
    job_end_bulk(parcel->job, moved);
}

void parcel_post(struct parcel *parcel, const struct wire_transfer *transfer, void *data)
{
    struct remote_job *job = parcel->job;
    job->parcel = parcel;
    parcel->bulk = (struct bulk){.tag = transfer->tag, .data = data, .size = transfer->size, .done = end_parcel};
    job->awaits_bulk = (parcel->is_download ? link_expect : link_offer)(job->session->link, &parcel->bulk);
    if (!job->awaits_bulk)
        job->status = CL_OUT_OF_RESOURCES;
}

static void send_transfer(struct remote_job *job, const struct remote_device *device,
                          const struct wire_transfer *transfer, struct span data)
{
    struct wire_step step = job_begin(job, device);
    if (job->command->transfer.to.domain)
        LINK_SEND(job->session->link, WIRE_WRITE, .write = {step, *transfer, .peer = 0}, .data = data);
    else
        LINK_SEND(job->session->link, WIRE_READ, .read = {step, *transfer});
}

static cl_int send_inline_upload(struct remote_job *job, const struct remote_device *device,
                                 const struct wire_transfer *transfer)
{
    struct bytes *packed = &job->session->scratch;
    packed->size = 0;
    if (!bytes_extend(packed, transfer->size)) {
        bytes_free(packed);
        return OUT_OF_MEMORY();
    }
    pack(job->command, packed->data);
    send_transfer(job, device, transfer, bytes_span(packed));
    return CL_SUCCESS;
}

static cl_int send_bulk(struct remote_job *job, const struct remote_device *device, struct wire_transfer *transfer,
                        const struct place *host)
{
    bool needs_packing = !place_is_packed(host, job->command->transfer.box);
    struct parcel *parcel = malloc(sizeof *parcel + (needs_packing ? transfer->size : 0));
    if (!parcel)
        return OUT_OF_MEMORY();
    *parcel = (struct parcel){.job = job,
                              .packed = needs_packing ? (char *)(parcel + 1) : NULL,
                              .is_download = host == &job->command->transfer.to};
    if (needs_packing && !parcel->is_download)
        pack(job->command, parcel->packed);
    transfer->tag = ++job->session->tag_count;
    send_transfer(job, device, transfer, (struct span){0});
    parcel_post(parcel, transfer, needs_packing ? parcel->packed : host->pointer + host->offset);
    return CL_SUCCESS;
}

static cl_int send_host_copy(struct remote_job *job, const struct remote_device *device, const struct place *remote,
                             const struct place *host)
{
    struct wire_transfer transfer = remote_locate(remote, job->command->transfer.box);
    bool is_upload = remote == &job->command->transfer.to;
    /* Bulk data stays where it is until the worker wants it, so a backlog holds no copies. */
    if (transfer.size > LINK_BULK_THRESHOLD || (is_upload && !link_has_room(job->session->link)))
        return send_bulk(job, device, &transfer, host);
    if (is_upload)
        return send_inline_upload(job, device, &transfer);
    send_transfer(job, device, &transfer, (struct span){0});
    return CL_SUCCESS;
}

cl_int remote_send_copy(struct remote_job *job, const struct remote_device *device)
{
    const struct place *to = &job->command->transfer.to, *from = &job->command->transfer.from;
    if (!from->domain)
        return send_host_copy(job, device, to, from);
    if (!to->domain)
        return send_host_copy(job, device, from, to);
    if (from->domain != to->domain)
        return remote_send_peer_copy(job, device);
    struct wire_transfer target = remote_locate(to, job->command->transfer.box);
    struct wire_transfer source = remote_locate(from, job->command->transfer.box);
    const uint64_t *region = place_is_image_object(to) ? target.region : source.region;
    LINK_SEND(job->session->link, WIRE_COPY,
              .copy = {job_begin(job, device), target.place, source.place, {region[0], region[1], region[2]}});
    return CL_SUCCESS;
}

cl_int remote_send_fill(struct remote_job *job, const struct remote_device *device)
{
    const struct command *command = job->command;
    struct wire_transfer target = remote_locate(&command->transfer.to, command->transfer.box);
    struct span pattern = {command->payload, command->payload_bytes};
    if (place_is_image_object(&command->transfer.to))
        pattern = (struct span){(const char *)command->transfer.color, sizeof command->transfer.color};
    const uint64_t *region = target.region;
    LINK_SEND(job->session->link, WIRE_FILL,
              .fill = {job_begin(job, device), target.place, {region[0], region[1], region[2]}}, .data = pattern);
    return CL_SUCCESS;
}
