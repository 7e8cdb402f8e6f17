/* Queues, and waiting for their commands. graph.c adds the commands. */
#include "core/backend.h"

#include <stdlib.h>

static void destroy_queue(void *object)
{
    cl_command_queue queue = object;
    pthread_mutex_lock(&queue->context->graph_lock);
    list_remove(&queue->context_link);
    pthread_mutex_unlock(&queue->context->graph_lock);
    object_release(queue->device);
    object_release(queue->context);
    free(queue->properties);
    free(queue);
}

cl_int queue_create(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                    cl_command_queue *result)
{
    cl_command_queue queue = malloc(sizeof *queue);
    if (!queue)
        return OUT_OF_MEMORY();
    *queue =
        (struct _cl_command_queue){.context = object_retain(context), .device = object_retain(device), .flags = flags};
    object_init(&queue->object, OBJECT_QUEUE, destroy_queue);
    list_init(&queue->unfinished);
    pthread_mutex_lock(&context->graph_lock);
    list_append(&context->queues, &queue->context_link);
    pthread_mutex_unlock(&context->graph_lock);
    *result = queue;
    return CL_SUCCESS;
}

static cl_int report_once(atomic_int *noted)
{
    cl_int failure = *noted ? atomic_exchange(noted, CL_SUCCESS) : CL_SUCCESS;
    REQUIRE(failure == CL_SUCCESS, failure, "an earlier command of the queue could not run");
    return CL_SUCCESS;
}

cl_int queue_submit_blocking(cl_command_queue queue, struct command *command, bool blocking, struct waits waits,
                             cl_event *event)
{
    if (!blocking)
        return queue_submit(queue, command, waits, event);
    cl_event own = NULL;
    TRY(queue_submit(queue, command, waits, &own));
    event_wait(own);
    cl_int status = event_observe(own);
    cl_int code = status == CL_COMPLETE ? report_once(&queue->unheeded_failure)
                                        : FAIL(status, "the command, or an event that it waits for, failed");
    if (code == CL_SUCCESS)
        code = queue_report_failure(queue);
    if (event && code == CL_SUCCESS)
        *event = own;
    else
        object_release(own);
    return code;
}

cl_int queue_report_failure(cl_command_queue queue)
{
    return report_once(&queue->unseen_failure);
}

void queue_flush(cl_command_queue queue)
{
    context_flush(queue->context);
}

/* The newest unfinished command up to `*last_number`, retained. That is first lowered to the newest number given out.
 */
static struct command *newest_unfinished(cl_command_queue queue, uint64_t *last_number)
{
    struct command *newest = NULL;
    pthread_mutex_lock(&queue->context->graph_lock);
    *last_number = min_u64(*last_number, queue->context->enqueued_count);
    for (struct list *link = queue->unfinished.previous; link != &queue->unfinished && !newest; link = link->previous) {
        struct command *command = CONTAINER_OF(link, struct command, queue_link);
        if (command->number <= *last_number)
            newest = object_retain(command);
    }
    pthread_mutex_unlock(&queue->context->graph_lock);
    return newest;
}

void queue_finish(cl_command_queue queue)
{
    uint64_t last_number = UINT64_MAX;
    for (struct command *command; (command = newest_unfinished(queue, &last_number));) {
        bool stands_for_all = command->follows_all;
        event_wait(&command->event);
        object_release(command);
        if (stands_for_all)
            return;
    }
}
