/* Launches on the vendor's device. */
#include "devices/bridge/bridge.h"
#include "formats/answers.h"

#include <inttypes.h>

static cl_int find_sampler(struct bridge *bridge, uint64_t settings, cl_sampler *sampler)
{
    cl_bool normalized = settings & 0xFFFF;
    cl_addressing_mode addressing = settings >> 16 & 0xFFFF;
    cl_filter_mode filter = (cl_filter_mode)(settings >> 32);
    cl_sampler *kept =
        &bridge->samplers[(addressing - CL_ADDRESS_NONE) * 4 + (filter - CL_FILTER_NEAREST) * 2 + normalized];
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&bridge->setup_lock);
    if (!*kept)
        *kept = bridge->driver.call->clCreateSampler(bridge->driver.context, normalized, addressing, filter, &code);
    *sampler = *kept;
    pthread_mutex_unlock(&bridge->setup_lock);
    return bridge_check(bridge, code, "clCreateSampler");
}

/* Under the kernel's lock. */
static cl_int set_argument(struct bridge_kernel *kernel, const struct command *command, cl_uint index)
{
    struct bridge *bridge = kernel->bridge;
    const struct foreign_argument *argument = &foreign_arguments(command)[index];
    cl_mem memory = NULL;
    cl_sampler sampler = NULL;
    const void *value = NULL;
    switch (argument->kind) {
    case FOREIGN_VALUE:
        value = command->payload + argument->value;
        break;
    case FOREIGN_NULL:
        break;
    case FOREIGN_MEMORY:
        memory = bridge_object(command->accesses[argument->value].address);
        value = &memory;
        break;
    case FOREIGN_SAMPLER:
        TRY(find_sampler(bridge, argument->value, &sampler));
        value = &sampler;
        break;
    case FOREIGN_POINTER:
        return CALL_VENDOR(bridge, clSetKernelArgSVMPointer, kernel->kernel, index, (void *)(uintptr_t)argument->value);
    }
    return CALL_VENDOR(bridge, clSetKernelArg, kernel->kernel, index, argument->size, value);
}

/* What the vendor would refuse later is refused at the enqueue, as far as that can be known. */
static cl_int check_argument(struct bridge_kernel *kernel, const struct command *command, cl_uint index)
{
    const struct device_description *description = &kernel->bridge->device->description;
    const struct foreign_argument *argument = &foreign_arguments(command)[index];
    REQUIRE(argument->kind != FOREIGN_POINTER || description->svm, CL_INVALID_OPERATION,
            "argument %u is a pointer, but %s has no SVM", index, description->name);
    if (argument->kind == FOREIGN_MEMORY && command->accesses[argument->value].memory->origin) {
        uint64_t alignment = answers_number(bytes_span(&description->answers), CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
        REQUIRE(command->accesses[argument->value].memory->origin % alignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET,
                "%s needs the sub-buffer of argument %u to begin at a multiple of %" PRIu64, description->name, index,
                alignment);
    }
    const struct argument_info *declared = &kernel->info->arguments[index];
    bool is_plain = argument->kind == FOREIGN_VALUE || argument->kind == FOREIGN_NULL;
    if (!is_plain || declared->kind != ARGUMENT_VALUE || declared->size)
        return CL_SUCCESS;
    pthread_mutex_lock(&kernel->lock);
    cl_int code = set_argument(kernel, command, index);
    pthread_mutex_unlock(&kernel->lock);
    REQUIRE(code == CL_SUCCESS, CL_INVALID_KERNEL_ARGS, "%s refuses argument %u of kernel %s", description->name, index,
            kernel->info->name);
    return CL_SUCCESS;
}

cl_int bridge_prepare_launch(cl_device_id device, void *loaded_kernel, struct command *command)
{
    (void)device;
    bridge_watch_exit();
    struct bridge_kernel *kernel = loaded_kernel;
    for (cl_uint i = 0; i < kernel->info->argument_count; i++)
        TRY(check_argument(kernel, command, i));
    return CL_SUCCESS;
}

/* A pointer may lead to any allocation, and some drivers map only those that they are told of. */
static cl_int declare_shared_pointers(struct bridge_kernel *kernel)
{
    struct bridge *bridge = kernel->bridge;
    cl_device_svm_capabilities svm = bridge->device->description.svm;
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&bridge->setup_lock);
    if (bridge->shared_pointers.size && !(svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM))
        code = CALL_VENDOR(bridge, clSetKernelExecInfo, kernel->kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                           bridge->shared_pointers.size, bridge->shared_pointers.data);
    pthread_mutex_unlock(&bridge->setup_lock);
    return code;
}

static cl_int enqueue(struct stream *stream, struct bridge_kernel *kernel, struct command *command)
{
    const struct launch *launch = &command->launch;
    const struct kernel_launch *geometry = &launch->geometry;
    for (cl_uint i = 0; i < kernel->info->argument_count; i++)
        TRY(set_argument(kernel, command, i));
    if (launch->has_raw_pointers)
        TRY(declare_shared_pointers(kernel));
    /* OpenCL 1.0 takes no offset, not even zeros. */
    bool has_offset = geometry->global_offset[0] || geometry->global_offset[1] || geometry->global_offset[2];
    return CALL_VENDOR(stream->bridge, clEnqueueNDRangeKernel, stream->queue, kernel->kernel,
                       (cl_uint)geometry->work_dim, has_offset ? geometry->global_offset : NULL, geometry->global_size,
                       launch->local_size_is_open ? NULL : geometry->local_size, 0, NULL,
                       &bridge_work_of(command)->event);
}

cl_int bridge_enqueue_launch(struct stream *stream, struct command *command)
{
    struct bridge_kernel *kernel = command->launch.code;
    pthread_mutex_lock(&kernel->lock);
    cl_int code = enqueue(stream, kernel, command);
    pthread_mutex_unlock(&kernel->lock);
    return code;
}
