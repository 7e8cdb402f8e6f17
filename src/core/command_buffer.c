/* See command_buffer.h. */
#include "core/command_buffer.h"

#include "core/error.h"

#include <stdlib.h>

static void release_commands(struct command **commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        object_release(commands[i]);
    free(commands);
}

static void destroy_command_buffer(void *object)
{
    cl_command_buffer_khr buffer = object;
    release_commands(buffer->commands, buffer->count);
    object_release(buffer->queue);
    pthread_mutex_destroy(&buffer->lock);
    free(buffer->properties);
    free(buffer);
}

cl_int command_buffer_create(cl_command_queue queue, cl_command_buffer_khr *result)
{
    cl_command_buffer_khr buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return OUT_OF_MEMORY();
    object_init(&buffer->object, OBJECT_COMMAND_BUFFER, destroy_command_buffer);
    pthread_mutex_init(&buffer->lock, NULL);
    buffer->queue = object_retain(queue);
    *result = buffer;
    return CL_SUCCESS;
}

static cl_int append(cl_command_buffer_khr buffer, struct command *command, cl_sync_point_khr *point)
{
    REQUIRE(!buffer->is_final, CL_INVALID_OPERATION, "the command buffer is finalized");
    if (buffer->count == buffer->capacity) {
        size_t capacity = 2 * buffer->capacity + 8;
        struct command **commands = reallocarray(buffer->commands, capacity, sizeof *commands);
        if (!commands)
            return OUT_OF_MEMORY();
        buffer->commands = commands;
        buffer->capacity = capacity;
    }
    buffer->commands[buffer->count++] = command;
    if (point)
        *point = (cl_sync_point_khr)buffer->count;
    return CL_SUCCESS;
}

cl_int command_buffer_record(cl_command_buffer_khr buffer, struct command *command, cl_sync_point_khr *point)
{
    pthread_mutex_lock(&buffer->lock);
    cl_int code = append(buffer, command, point);
    pthread_mutex_unlock(&buffer->lock);
    if (code != CL_SUCCESS)
        object_release(command);
    return code;
}

bool command_buffer_finalize(cl_command_buffer_khr buffer)
{
    pthread_mutex_lock(&buffer->lock);
    bool was_final = atomic_exchange(&buffer->is_final, true);
    pthread_mutex_unlock(&buffer->lock);
    return !was_final;
}

/* A marker on each side gives the run one start and one end. */
cl_int command_buffer_submit(cl_command_buffer_khr buffer, cl_command_queue queue, struct waits waits, cl_event *event)
{
    size_t count = buffer->count + 2;
    struct command **run = calloc(count, sizeof *run);
    if (!run)
        return OUT_OF_MEMORY();
    for (size_t i = 0; i < count; i++) {
        bool is_marker = i == 0 || i == count - 1;
        run[i] = is_marker ? command_marker(CL_COMMAND_COMMAND_BUFFER_KHR) : command_clone(buffer->commands[i - 1]);
        if (!run[i]) {
            release_commands(run, i);
            return OUT_OF_MEMORY();
        }
    }
    cl_int code = queue_submit_chain(queue, run, count, waits, event);
    free(run);
    return code;
}
