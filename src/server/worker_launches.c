/* Launching kernels, and passing on what they print. */
#include "server/worker_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OUTPUT_PIECE_BYTES = 64 << 10, SAMPLER_FIELD = 0xffff };

/* Weft's devices and vendors' drivers all print to standard output. A file takes any amount, where a full pipe would
 * stop a kernel that runs on the thread that should empty it. */
void worker_capture_output(struct worker *worker)
{
    int file = memfd_create("weft-printf", MFD_CLOEXEC);
    if (file >= 0 && fcntl(file, F_SETFL, O_APPEND) == 0 && dup2(file, STDOUT_FILENO) >= 0)
        worker->output = file;
    else if (file >= 0)
        close(file);
}

void worker_forward_output(struct worker *worker, uint64_t stream)
{
    if (worker->output < 0)
        return;
    (void)fflush(stdout);
    char piece[OUTPUT_PIECE_BYTES];
    uint64_t start = worker->output_start;
    for (ssize_t size; (size = pread(worker->output, piece, sizeof piece, (off_t)worker->output_start)) > 0;) {
        LINK_SEND(worker->client, WIRE_PRINT, .print = {stream}, .data = {piece, (size_t)size});
        link_wait_for_room(worker->client);
        worker->output_start += (uint64_t)size;
    }
    if (worker->output_start / sizeof piece != start / sizeof piece)
        (void)fallocate(worker->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)worker->output_start);
}

cl_int worker_find_kernel(struct worker *worker, struct served_object *program, uint64_t index, cl_kernel *kernel)
{
    if (index >= program->kernel_count)
        return CL_INVALID_KERNEL;
    struct served_kernel *served = &program->kernels[index];
    cl_int code = CL_SUCCESS;
    if (!served->kernel)
        served->kernel = worker->call->clCreateKernel(program->program, served->name, &code);
    *kernel = served->kernel;
    return code;
}

/* There are only twenty kinds, so they are kept for good. */
static cl_int set_sampler(struct worker *worker, cl_kernel kernel, cl_uint index, uint64_t bits)
{
    size_t found = 0;
    while (found < worker->sampler_count && worker->samplers[found].bits != bits)
        found++;
    if (found == WORKER_MAX_SAMPLERS)
        return CL_INVALID_SAMPLER;
    if (found == worker->sampler_count) {
        cl_int code = CL_SUCCESS;
        worker->samplers[found].bits = bits;
        worker->samplers[found].sampler = worker->call->clCreateSampler(
            worker->context, bits & SAMPLER_FIELD, bits >> 16 & SAMPLER_FIELD, bits >> 32 & SAMPLER_FIELD, &code);
        if (code != CL_SUCCESS)
            return code;
        worker->sampler_count++;
    }
    return worker->call->clSetKernelArg(kernel, index, sizeof(cl_sampler), (void *)&worker->samplers[found].sampler);
}

/* Marks the reader as failed if the argument makes no sense. */
static cl_int set_argument(struct worker *worker, const struct served_kernel *served, cl_uint index,
                           struct reader *reader)
{
    cl_kernel kernel = served->kernel;
    uint64_t kind = read_number(reader), number = read_number(reader);
    if (kind == WIRE_ARGUMENT_SAMPLER)
        return set_sampler(worker, kernel, index, number);
    if (kind == WIRE_ARGUMENT_NULL)
        return worker->call->clSetKernelArg(kernel, index, number, NULL);
    if (kind == WIRE_ARGUMENT_VALUE) {
        const void *value = read_bytes(reader, number);
        /* The platform would take the client's bytes for a handle, and follow it. */
        if (!value || served->takes_handle[index])
            return CL_INVALID_ARG_VALUE;
        return worker->call->clSetKernelArg(kernel, index, number, value);
    }
    cl_int code = CL_SUCCESS;
    const struct served_object *object = kind == WIRE_ARGUMENT_MEMORY ? worker_use_memory(worker, number, &code) : NULL;
    reader->failed |= !object;
    if (!object || code != CL_SUCCESS)
        return code;
    return worker->call->clSetKernelArg(kernel, index, sizeof(cl_mem), (const void *)&object->memory);
}

bool worker_on_launch(struct worker *worker, const struct wire_launch *launch, struct span data)
{
    struct served_object *program = worker_find_object(worker, launch->program, SERVED_PROGRAM);
    if (!program || launch->kernel >= program->kernel_count || launch->dimensions > 3)
        return false;
    struct stream *stream = worker_find_stream(worker, launch->step.stream);
    struct operation *operation = worker_begin(worker, stream, launch->step.flags);
    if (!operation)
        return false;
    cl_kernel kernel = NULL;
    cl_int code = operation->error ? operation->error : worker_find_kernel(worker, program, launch->kernel, &kernel);
    const struct served_kernel *served = &program->kernels[launch->kernel];
    struct reader reader = {.rest = data};
    for (cl_uint i = 0; i < served->argument_count && code == CL_SUCCESS && !reader.failed; i++)
        code = set_argument(worker, served, i, &reader);
    if (reader.failed)
        code = CL_INVALID_KERNEL_ARGS;
    if (code == CL_SUCCESS)
        code = worker->call->clEnqueueNDRangeKernel(stream->queue, kernel, (cl_uint)launch->dimensions, launch->offset,
                                                    launch->global, launch->local[0] ? launch->local : NULL,
                                                    WORKER_WAITS(worker), &operation->event);
    operation->error = code;
    worker_end(worker, stream, operation);
    return !reader.failed;
}
