/* Splitting a device. Every kind of partition comes down to a list of sizes, in compute units. */
#include "api/api.h"
#include "core/backend.h"

#include <stdlib.h>

struct plan {
    cl_uint *sizes, count; /* there is room for one size per compute unit */
    const cl_device_partition_property *properties;
    size_t property_count;
    cl_device_partition_property by_domain[3]; /* names the domain that was really used */
};

static cl_int plan_equally(cl_uint units, cl_device_partition_property size, struct plan *plan)
{
    REQUIRE(size > 0, CL_INVALID_VALUE, "a sub-device needs at least one compute unit");
    REQUIRE(size <= units, CL_INVALID_DEVICE_PARTITION_COUNT, "the device has only %u compute units", units);
    REQUIRE(size < units, CL_DEVICE_PARTITION_FAILED, "a part with all %u compute units is no partition", units);
    while (plan->count < units / size)
        plan->sizes[plan->count++] = (cl_uint)size;
    plan->property_count = 3;
    return CL_SUCCESS;
}

static cl_int plan_by_counts(cl_uint units, const cl_device_partition_property *sizes, struct plan *plan)
{
    for (cl_uint left = units; *sizes != CL_DEVICE_PARTITION_BY_COUNTS_LIST_END; sizes++) {
        REQUIRE(*sizes > 0 && *sizes <= left, CL_INVALID_DEVICE_PARTITION_COUNT,
                "the counts must be positive, and add up to at most %u", units);
        left -= plan->sizes[plan->count++] = (cl_uint)*sizes;
    }
    REQUIRE(plan->count, CL_INVALID_DEVICE_PARTITION_COUNT, "the list of counts is empty");
    plan->property_count = plan->count + 3;
    return CL_SUCCESS;
}

static cl_int plan_by_domain(cl_device_id device, cl_device_affinity_domain wanted, struct plan *plan)
{
    const cl_device_affinity_domain next = CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE;
    cl_device_affinity_domain offered = device->description.affinity_domains;
    REQUIRE(is_power_of_two(wanted) && wanted & offered, CL_INVALID_VALUE, "0x%lX is not a domain of the device",
            wanted);
    /* The bits go from the widest domain to the narrowest. */
    for (cl_device_affinity_domain domain = 1; domain < next; domain *= 2) {
        if (!(domain & offered) || (wanted != next && wanted != domain))
            continue;
        plan->count = 0;
        for (cl_uint first = 0; first < device->description.compute_units;)
            first += plan->sizes[plan->count++] = device->backend->domain_units(device, domain, first);
        /* Programs ask for one device per NUMA node on any machine, so a root may yield one part. Splitting that
         * again must fail, or those that split until they cannot would never end. */
        if (plan->count > 1 || (wanted != next && !device->parent)) {
            plan->by_domain[0] = CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;
            plan->by_domain[1] = (cl_device_partition_property)domain;
            plan->properties = plan->by_domain;
            plan->property_count = COUNT_OF(plan->by_domain);
            return CL_SUCCESS;
        }
    }
    return FAIL(CL_DEVICE_PARTITION_FAILED, "all compute units share the domain");
}

static cl_int make_plan(cl_device_id device, const cl_device_partition_property *properties, struct plan *plan)
{
    switch (properties[0]) {
    case CL_DEVICE_PARTITION_EQUALLY:
        TRY(plan_equally(device->description.compute_units, properties[1], plan));
        break;
    case CL_DEVICE_PARTITION_BY_COUNTS:
        TRY(plan_by_counts(device->description.compute_units, properties + 1, plan));
        break;
    case CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN:
        TRY(plan_by_domain(device, (cl_device_affinity_domain)properties[1], plan));
        break;
    default:
        return FAIL(CL_INVALID_VALUE, "0x%lX is not a kind of partition", properties[0]);
    }
    REQUIRE(properties[plan->property_count - 1] == 0, CL_INVALID_VALUE, "only one kind of partition may be given");
    return CL_SUCCESS;
}

static cl_int carry_out(cl_device_id device, const struct plan *plan, cl_uint room, cl_device_id *parts)
{
    REQUIRE(room >= plan->count, CL_INVALID_VALUE, "there are %u sub-devices, but room for %u", plan->count, room);
    for (cl_uint i = 0, first = 0; i < plan->count; first += plan->sizes[i++]) {
        cl_int code = device_split(device, first, plan->sizes[i], plan->properties,
                                   plan->property_count * sizeof *plan->properties, &parts[i]);
        if (code != CL_SUCCESS) {
            while (i--)
                object_release(parts[i]);
            return code;
        }
    }
    return CL_SUCCESS;
}

cl_int clCreateSubDevices(cl_device_id in_device, const cl_device_partition_property *properties, cl_uint num_devices,
                          cl_device_id *out_devices, cl_uint *num_devices_ret)
{
    TRY(check_handle(in_device, OBJECT_DEVICE));
    REQUIRE(properties, CL_INVALID_VALUE, "the properties are NULL");
    REQUIRE(device_can_split(in_device), CL_INVALID_VALUE, "the device cannot be split");
    struct plan plan = {.sizes = calloc(in_device->description.compute_units, sizeof(cl_uint)),
                        .properties = properties};
    if (!plan.sizes)
        return OUT_OF_MEMORY();
    cl_int code = make_plan(in_device, properties, &plan);
    if (code == CL_SUCCESS && out_devices)
        code = carry_out(in_device, &plan, num_devices, out_devices);
    if (code == CL_SUCCESS && num_devices_ret)
        *num_devices_ret = plan.count;
    free(plan.sizes);
    return code;
}

cl_int clRetainDevice(cl_device_id device)
{
    return retain_handle(device, OBJECT_DEVICE);
}

cl_int clReleaseDevice(cl_device_id device)
{
    return release_handle(device, OBJECT_DEVICE);
}
