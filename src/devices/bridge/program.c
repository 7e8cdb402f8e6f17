/* The vendor's programs and kernels. */
#include "devices/bridge/bridge.h"

#include <stdlib.h>

struct bridge_program {
    struct bridge *bridge;
    cl_program program;
    struct bytes report_bytes;
    struct driver_report report;
    struct bridge_kernel *kernels;
};

static void release(void *handle)
{
    struct bridge_program *program = handle;
    const cl_icd_dispatch *call = program->bridge->driver.call;
    for (uint32_t i = 0; program->kernels && i < program->report.info.kernel_count; i++) {
        if (program->kernels[i].kernel)
            call->clReleaseKernel(program->kernels[i].kernel);
        pthread_mutex_destroy(&program->kernels[i].lock);
    }
    if (program->program)
        call->clReleaseProgram(program->program);
    free(program->kernels);
    program_info_free(&program->report.info);
    bytes_free(&program->report_bytes);
    free(program);
}

static cl_int list_kernels(struct bridge_program *program)
{
    if (program->report_bytes.failed || !driver_report_read(bytes_span(&program->report_bytes), &program->report))
        return OUT_OF_MEMORY();
    const struct program_info *info = &program->report.info;
    program->kernels = calloc(info->kernel_count + 1, sizeof *program->kernels);
    if (!program->kernels)
        return OUT_OF_MEMORY();
    for (uint32_t i = 0; i < info->kernel_count; i++) {
        program->kernels[i] = (struct bridge_kernel){.bridge = program->bridge, .info = &info->kernels[i]};
        pthread_mutex_init(&program->kernels[i].lock, NULL);
    }
    return CL_SUCCESS;
}

static cl_int build(cl_device_id device, const struct driver_order *order, void *const *inputs, cl_uint input_count,
                    void **result, struct bytes *report)
{
    struct bridge *bridge = device->state;
    struct bridge_program *program = *result = calloc(1, sizeof *program);
    if (!program)
        return OUT_OF_MEMORY();
    program->bridge = bridge;
    cl_program *vendors_inputs = calloc(input_count + 1, sizeof *vendors_inputs);
    if (!vendors_inputs)
        return OUT_OF_MEMORY();
    for (cl_uint i = 0; i < input_count; i++)
        vendors_inputs[i] = ((const struct bridge_program *)inputs[i])->program;
    program->program = driver_build(&bridge->driver, order, vendors_inputs, input_count, &program->report_bytes);
    free(vendors_inputs);
    bytes_append(report, program->report_bytes.data, program->report_bytes.size);
    return list_kernels(program);
}

static cl_int fetch_binary(void *handle, struct bytes *binary)
{
    const struct bridge_program *program = handle;
    return bridge_check(program->bridge, driver_binary(&program->bridge->driver, program->program, binary),
                        "clGetProgramInfo");
}

void *bridge_find_kernel(void *handle, size_t index)
{
    const struct bridge_program *program = handle;
    struct bridge_kernel *kernel = &program->kernels[index];
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&kernel->lock);
    if (!kernel->kernel)
        kernel->kernel = program->bridge->driver.call->clCreateKernel(program->program, kernel->info->name, &code);
    pthread_mutex_unlock(&kernel->lock);
    return bridge_check(program->bridge, code, "clCreateKernel") == CL_SUCCESS ? kernel : NULL;
}

static cl_int ask_sub_groups(void *loaded_kernel, const struct sub_group_question *question, uint64_t answer[3])
{
    const struct bridge_kernel *kernel = loaded_kernel;
    return driver_ask_sub_groups(&kernel->bridge->driver, kernel->kernel, question, answer);
}

static struct span image_formats(cl_device_id device)
{
    struct bridge *bridge = device->state;
    pthread_mutex_lock(&bridge->setup_lock);
    if (!bridge->has_listed_formats)
        driver_list_image_formats(&bridge->driver, &bridge->image_formats);
    bridge->has_listed_formats = true;
    pthread_mutex_unlock(&bridge->setup_lock);
    return bytes_span(&bridge->image_formats);
}

const struct foreign_functions bridge_programs = {build, release, fetch_binary, ask_sub_groups, image_formats};
