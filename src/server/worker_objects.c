/* The objects that the client has numbered, and the making of memory objects. The client waits for no reply, so a
 * failure stays in the object, and shows when a command uses that. */
#include "server/worker_state.h"

#include <stdlib.h>

static struct served_object *object_at(struct worker *worker, uint64_t number)
{
    struct served_object *objects = (struct served_object *)(void *)worker->objects.data;
    return number && number <= worker->objects.size / sizeof *objects ? &objects[number - 1] : NULL;
}

/* The client reuses numbers and skips none, so the table grows by one object at most. */
struct served_object *worker_add_object(struct worker *worker, uint64_t number, enum served_kind kind)
{
    struct served_object *object = object_at(worker, number);
    if (object && object->kind != SERVED_NOTHING)
        return NULL;
    if (!object && (number != worker->objects.size / sizeof *object + 1 || number > WIRE_MAX_OBJECTS))
        return NULL;
    if (!object && !(object = bytes_extend(&worker->objects, sizeof *object)))
        return worker_out_of_memory(worker);
    *object = (struct served_object){.kind = kind};
    return object;
}

struct served_object *worker_find_object(struct worker *worker, uint64_t number, enum served_kind kind)
{
    struct served_object *object = object_at(worker, number);
    return object && object->kind == kind ? object : NULL;
}

const struct served_object *worker_use_memory(struct worker *worker, uint64_t number, cl_int *error)
{
    struct served_object *object = worker_find_object(worker, number, SERVED_MEMORY);
    if (!object)
        return NULL;
    if (object->cleared && worker_event_status(worker, object->cleared) == CL_COMPLETE) {
        worker->call->clReleaseEvent(object->cleared);
        object->cleared = NULL;
    }
    worker_add_wait(worker, object->cleared);
    if (object->error)
        *error = object->error;
    return object;
}

cl_int worker_side_queue(struct worker *worker, cl_uint device, cl_command_queue *queue)
{
    cl_int code = CL_SUCCESS;
    if (!worker->side_queues[device])
        worker->side_queues[device] = worker->call->clCreateCommandQueue(
            worker->context, worker->drivers[device].device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &code);
    *queue = worker->side_queues[device];
    return code;
}

/* A card's memory may hold what another process left there. Once cleared, every byte is valid somewhere, so the
 * platform also overwrites all that it allocates for the object on other devices. */
static void clear(struct worker *worker, struct served_object *object, uint64_t device, const size_t region[3])
{
    static const cl_uint zeros[4];
    cl_command_queue queue = NULL;
    if (!worker->clears_memory || object->error || (object->error = worker_side_queue(worker, device, &queue)))
        return;
    if (object->texel_bytes)
        object->error = worker->call->clEnqueueFillImage(queue, object->memory, zeros, (size_t[3]){0}, region, 0, NULL,
                                                         &object->cleared);
    else
        object->error = worker->call->clEnqueueFillBuffer(queue, object->memory, zeros, region[0] % 4 ? 1 : 4, 0,
                                                          region[0], 0, NULL, &object->cleared);
}

bool worker_on_create_buffer(struct worker *worker, const struct wire_create_buffer *create_buffer, struct span data)
{
    (void)data;
    struct served_object *object = worker_add_object(worker, create_buffer->object, SERVED_MEMORY);
    if (!object || create_buffer->device >= worker->device_count)
        return false;
    object->size = create_buffer->size;
    object->memory =
        worker->call->clCreateBuffer(worker->context, CL_MEM_READ_WRITE, create_buffer->size, NULL, &object->error);
    clear(worker, object, create_buffer->device, (size_t[3]){create_buffer->size, 1, 1});
    return true;
}

static struct served_object *add_view(struct worker *worker, uint64_t number, uint64_t parent_number, cl_mem *of)
{
    struct served_object *view = worker_add_object(worker, number, SERVED_MEMORY);
    const struct served_object *parent = worker_find_object(worker, parent_number, SERVED_MEMORY);
    if (!view || !parent || view == parent)
        return NULL;
    view->error = parent->error;
    view->cleared = parent->cleared;
    if (view->cleared)
        worker->call->clRetainEvent(view->cleared);
    *of = parent->memory;
    return view;
}

bool worker_on_create_part(struct worker *worker, const struct wire_create_part *create_part, struct span data)
{
    (void)data;
    cl_mem parent = NULL;
    struct served_object *part = add_view(worker, create_part->object, create_part->parent, &parent);
    if (part && !part->error)
        part->memory =
            worker->call->clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                            &(cl_buffer_region){create_part->origin, create_part->size}, &part->error);
    return part;
}

bool worker_on_create_image(struct worker *worker, const struct wire_create_image *create_image, struct span data)
{
    (void)data;
    const struct wire_create_image *order = create_image;
    cl_image_desc shape = {.image_type = (cl_mem_object_type)order->type,
                           .image_width = order->size[0],
                           .image_height = order->size[1],
                           .image_depth = order->size[2],
                           .image_array_size = order->size[2],
                           .image_row_pitch = order->row_pitch};
    struct served_object *image = order->parent ? add_view(worker, order->object, order->parent, &shape.buffer)
                                                : worker_add_object(worker, order->object, SERVED_MEMORY);
    if (!image || order->device >= worker->device_count)
        return false;
    cl_image_format format = {(cl_channel_order)order->channel_order, (cl_channel_type)order->channel_type};
    if (!image->error)
        image->memory = worker->call->clCreateImage(worker->context, 0, &format, &shape, NULL, &image->error);
    if (!image->error)
        image->error = worker->call->clGetImageInfo(image->memory, CL_IMAGE_ELEMENT_SIZE, sizeof image->texel_bytes,
                                                    &image->texel_bytes, NULL);
    image->size = image->texel_bytes * order->size[0] * order->size[1] * order->size[2];
    bool has_rows_of_layers = order->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    size_t region[3] = {order->size[0], order->size[has_rows_of_layers ? 2 : 1],
                        order->size[has_rows_of_layers ? 1 : 2]};
    if (!order->parent)
        clear(worker, image, order->device, region);
    return true;
}

bool worker_on_release(struct worker *worker, const struct wire_release *release, struct span data)
{
    (void)data;
    const cl_icd_dispatch *call = worker->call;
    struct served_object *object = object_at(worker, release->object);
    if (!object || (object->kind != SERVED_MEMORY && object->kind != SERVED_PROGRAM))
        return false;
    if (object->memory)
        call->clReleaseMemObject(object->memory);
    if (object->cleared)
        call->clReleaseEvent(object->cleared);
    for (size_t i = 0; i < object->kernel_count; i++) {
        if (object->kernels[i].kernel)
            call->clReleaseKernel(object->kernels[i].kernel);
        free(object->kernels[i].name);
        free(object->kernels[i].takes_handle);
    }
    free(object->kernels);
    if (object->program)
        call->clReleaseProgram(object->program);
    *object = (struct served_object){0};
    return true;
}
