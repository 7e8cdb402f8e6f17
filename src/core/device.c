/* What all devices have in common, and sub-devices. */
#include "core/backend.h"
#include "core/error.h"
#include "formats/answers.h"

#include <stdlib.h>
#include <string.h>

bool device_has(cl_device_id device, const char *capability)
{
    for (size_t i = 0; i < device->description.capability_count; i++)
        if (strcmp(device->description.capabilities[i].name, capability) == 0)
            return true;
    return false;
}

void device_set_answer(cl_device_id device, cl_device_info name, const void *value, size_t size)
{
    answers_add(&device->description.answers, name, (struct span){value, size});
}

cl_device_id device_root(cl_device_id device)
{
    while (device->parent)
        device = device->parent;
    return device;
}

bool device_can_split(cl_device_id device)
{
    return device->backend->split && device->description.compute_units > 1;
}

static void destroy_sub_device(void *object)
{
    cl_device_id device = object;
    if (device->state)
        device->backend->close(device);
    object_release(device->parent);
    free(device->partition);
    free(device);
}

cl_int device_split(cl_device_id parent, cl_uint first, cl_uint count, const cl_device_partition_property *partition,
                    size_t partition_bytes, cl_device_id *result)
{
    cl_device_id device = malloc(sizeof *device);
    if (!device)
        return OUT_OF_MEMORY();
    *device = (struct _cl_device_id){.backend = parent->backend,
                                     .description = parent->description,
                                     .parent = object_retain(parent),
                                     .partition = duplicate_bytes(partition, partition_bytes),
                                     .partition_bytes = partition_bytes};
    object_init(&device->object, OBJECT_DEVICE, destroy_sub_device);
    device->description.compute_units = count;
    cl_int code = device->partition ? parent->backend->split(parent, first, count, device) : OUT_OF_MEMORY();
    if (code == CL_SUCCESS)
        *result = device;
    else
        object_release(device);
    return code;
}
