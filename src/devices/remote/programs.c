/* Programs, which the server's compiler builds, and launches of their kernels. */
#include "devices/remote/remote.h"

#include <stdlib.h>

static void release_number(struct session *session, uint64_t number)
{
    pthread_mutex_lock(&session->lock);
    session_release_object(session, number);
    pthread_mutex_unlock(&session->lock);
}

static void release(void *handle)
{
    struct remote_program *program = handle;
    release_number(program->session, program->number);
    free(program);
}

static cl_int adopt(struct session *session, uint64_t number, const struct bytes *text, void **result)
{
    struct driver_report report = {.type = BINARY_OBJECT};
    bool is_readable = driver_report_read(bytes_span(text), &report);
    uint32_t count = report.info.kernel_count;
    struct remote_program *program = is_readable ? malloc(sizeof *program + count * sizeof *program->kernels) : NULL;
    if (program)
        *program = (struct remote_program){session, number, count};
    for (uint32_t i = 0; program && i < count; i++) {
        const struct kernel_info *kernel = &report.info.kernels[i];
        program->kernels[i] = (struct remote_kernel){program, i, kernel->argument_count, kernel->uses_printf};
    }
    program_info_free(&report.info);
    *result = program;
    REQUIRE(is_readable, CL_OUT_OF_RESOURCES, "the report from %s is damaged", session->address.text);
    return program ? CL_SUCCESS : OUT_OF_MEMORY();
}

static cl_int order_build(const struct remote_device *device, const struct bytes *order, cl_uint input_count,
                          struct file_rights *rights, void **program, struct bytes *report)
{
    struct session *session = device->session;
    REQUIRE(order->size <= WIRE_MAX_DATA_BYTES, CL_OUT_OF_RESOURCES,
            "the program has %zu bytes, but a server takes at most %d", order->size, WIRE_MAX_DATA_BYTES);
    struct remote_request request = {.reply = report, .rights = rights};
    pthread_mutex_lock(&session->lock);
    uint64_t number = session_add_object(session);
    if (number)
        LINK_SEND(session->link, WIRE_BUILD,
                  .build = {request_begin(session, &request), number, device->number, input_count},
                  .data = bytes_span(order));
    pthread_mutex_unlock(&session->lock);
    REQUIRE(number, CL_OUT_OF_RESOURCES, "%s holds too many objects", session->address.text);
    cl_int code = request_wait(session, &request, 0);
    if (code == CL_SUCCESS)
        code = adopt(session, number, report, program);
    if (code != CL_SUCCESS)
        release_number(session, number);
    return code;
}

/* Kernels must not see a later version than the device reports here. */
static void write_order(struct bytes *out, cl_device_id device, struct driver_order order)
{
    const struct remote_device *remote = device->state;
    cl_version version = device->description.version;
    struct bytes options = {0};
    if (order.kind == DRIVER_SOURCE && remote->served_version > version)
        bytes_printf(&options, "-D__OPENCL_VERSION__=%u%u0 %s", CL_VERSION_MAJOR(version), CL_VERSION_MINOR(version),
                     order.options);
    order.options = options.data ? options.data : order.options;
    out->failed |= options.failed;
    driver_order_write(out, &order);
    bytes_free(&options);
}

static cl_int build(cl_device_id device, const struct driver_order *order, void *const *inputs, cl_uint input_count,
                    void **program, struct bytes *report)
{
    struct bytes data = {0};
    for (cl_uint i = 0; i < input_count; i++)
        bytes_append_number(&data, ((const struct remote_program *)inputs[i])->number);
    write_order(&data, device, *order);
    struct file_rights rights;
    cl_int code = file_rights_init(&rights, order) && !data.failed
                      ? order_build(device->state, &data, input_count, &rights, program, report)
                      : OUT_OF_MEMORY();
    /* The server was told of no file where there may be one, and may have taken another of that name. */
    if (rights.names.failed || rights.folders.failed)
        code = FAIL(CL_OUT_OF_RESOURCES, "an included file cannot be read");
    file_rights_free(&rights);
    bytes_free(&data);
    return code;
}

static cl_int ask_binary(void *handle, struct bytes *binary)
{
    const struct remote_program *program = handle;
    struct session *session = program->session;
    struct remote_request request = {.reply = binary};
    pthread_mutex_lock(&session->lock);
    LINK_SEND(session->link, WIRE_ASK_BINARY, .ask_binary = {request_begin(session, &request), program->number});
    pthread_mutex_unlock(&session->lock);
    return request_wait(session, &request, 0);
}

static cl_int ask_sub_groups(void *loaded_kernel, const struct sub_group_question *question, uint64_t answer[3])
{
    const struct remote_kernel *kernel = loaded_kernel;
    struct session *session = kernel->program->session;
    struct bytes reply = {0};
    struct remote_request request = {.reply = &reply};
    const uint64_t *input = question->input;
    pthread_mutex_lock(&session->lock);
    LINK_SEND(session->link, WIRE_ASK_SUB_GROUPS,
              .ask_sub_groups = {request_begin(session, &request),
                                 kernel->program->number,
                                 kernel->index,
                                 question->name,
                                 question->input_count,
                                 question->answer_count,
                                 {input[0], input[1], input[2]}});
    pthread_mutex_unlock(&session->lock);
    cl_int code = request_wait(session, &request, 0);
    struct reader reader = {.rest = bytes_span(&reply)};
    for (int i = 0; i < 3; i++)
        answer[i] = read_number(&reader);
    bytes_free(&reply);
    return code;
}

static struct span image_formats(cl_device_id device)
{
    return ((const struct remote_device *)device->state)->image_formats;
}

const struct foreign_functions remote_foreign_functions = {.build = build,
                                                           .release = release,
                                                           .binary = ask_binary,
                                                           .ask_sub_groups = ask_sub_groups,
                                                           .image_formats = image_formats};

void *remote_find_kernel(void *loaded_program, size_t index)
{
    struct remote_program *program = loaded_program;
    return index < program->kernel_count ? &program->kernels[index] : NULL;
}

static cl_int write_argument(struct bytes *out, const struct command *command, const struct foreign_argument *argument)
{
    switch (argument->kind) {
    case FOREIGN_VALUE:
        bytes_append_number(out, WIRE_ARGUMENT_VALUE);
        bytes_append_number(out, argument->size);
        bytes_append(out, command->payload + argument->value, argument->size);
        return CL_SUCCESS;
    case FOREIGN_NULL:
        bytes_append_number(out, WIRE_ARGUMENT_NULL);
        bytes_append_number(out, argument->size);
        return CL_SUCCESS;
    case FOREIGN_MEMORY:
        bytes_append_number(out, WIRE_ARGUMENT_MEMORY);
        bytes_append_number(out, (uintptr_t)command->accesses[argument->value].address);
        return CL_SUCCESS;
    case FOREIGN_SAMPLER:
        bytes_append_number(out, WIRE_ARGUMENT_SAMPLER);
        bytes_append_number(out, argument->value);
        return CL_SUCCESS;
    default:
        return FAIL(CL_INVALID_OPERATION, "a remote device cannot follow a pointer of this process");
    }
}

cl_int remote_send_launch(struct remote_job *job, const struct remote_device *device)
{
    const struct command *command = job->command;
    const struct remote_kernel *kernel = command->launch.code;
    const struct kernel_launch *geometry = &command->launch.geometry;
    struct bytes *arguments = &device->session->scratch;
    arguments->size = 0;
    for (uint32_t i = 0; i < kernel->argument_count; i++)
        TRY(write_argument(arguments, command, &foreign_arguments(command)[i]));
    if (arguments->failed) {
        bytes_free(arguments);
        return OUT_OF_MEMORY();
    }
    struct wire_message message = {
        .type = WIRE_LAUNCH,
        .launch = {job_begin(job, device), kernel->program->number, kernel->index, .dimensions = geometry->work_dim},
        .data = bytes_span(arguments)};
    message.launch.step.flags |= kernel->prints ? WIRE_PRINTS : 0;
    memcpy(message.launch.offset, geometry->global_offset, sizeof message.launch.offset);
    memcpy(message.launch.global, geometry->global_size, sizeof message.launch.global);
    memcpy(message.launch.local, geometry->local_size, sizeof message.launch.local);
    link_send_message(device->session->link, &message);
    return CL_SUCCESS;
}
