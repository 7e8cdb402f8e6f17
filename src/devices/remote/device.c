/* The remote back end: handing commands to a worker, and waiting for them. */
#include "devices/remote/remote.h"

#include <stdlib.h>

_Static_assert(sizeof(struct remote_job) <= sizeof((struct command *)0)->device_state, "the job must fit the command");

static void end_command(struct remote_job *job)
{
    free(job->parcel);
    job->parcel = NULL;
    if (job->ended)
        command_set_times(job->command, job->started, job->ended);
    command_finish(job->command, job->status);
}

static cl_int send_command(struct remote_job *job, const struct remote_device *device)
{
    REQUIRE(!device->session->has_ended, CL_OUT_OF_RESOURCES, "%s", device->session->cause.text);
    switch (job->command->kind) {
    case COMMAND_KERNEL:
        return remote_send_launch(job, device);
    case COMMAND_COPY:
        return remote_send_copy(job, device);
    case COMMAND_FILL:
        return remote_send_fill(job, device);
    case COMMAND_NOTHING:
        LINK_SEND(device->session->link, WIRE_MARK, .mark = {job_begin(job, device)});
        return CL_SUCCESS;
    default:
        return FAIL(CL_INVALID_OPERATION, "a remote device cannot run a function of this process");
    }
}

static void submit(cl_device_id device, struct command *command)
{
    struct session *session = session_of(device);
    struct remote_job *job = (struct remote_job *)command->device_state;
    *job = (struct remote_job){.session = session, .command = command, .end = end_command};
    pthread_mutex_lock(&session->lock);
    cl_int code = send_command(job, device->state);
    pthread_mutex_unlock(&session->lock);
    if (code != CL_SUCCESS)
        command_refuse(command, code);
}

static void wait_for_room(cl_device_id device)
{
    link_wait_for_room(session_of(device)->link);
}

static void flush(cl_device_id device)
{
    (void)device;
    sessions_flush();
}

static bool has_finished(void *event)
{
    return event_is_finished(event);
}

static void help(cl_device_id device, struct command *command)
{
    link_help(session_of(device)->link, has_finished, &command->event);
}

const struct backend remote_backend = {
    .name = "remote",
    .discover = remote_discover,
    .foreign = &remote_foreign_functions,
    .find_kernel = remote_find_kernel,
    .wait_for_room = wait_for_room,
    .submit = submit,
    .flush = flush,
    .help = help,
};
