/* Samplers. A kernel gets only their three settings, as bits. */
#include "api/api.h"

#include <stdlib.h>

static void destroy_sampler(void *object)
{
    cl_sampler sampler = object;
    object_release(sampler->context);
    free(sampler->properties);
    free(sampler);
}

static cl_int create_sampler(cl_context context, cl_properties normalized, cl_properties addressing,
                             cl_properties filter, const cl_sampler_properties *properties, cl_sampler *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(normalized == CL_FALSE || normalized == CL_TRUE, CL_INVALID_VALUE,
            "normalised coordinates must be CL_TRUE or CL_FALSE");
    REQUIRE(addressing >= CL_ADDRESS_NONE && addressing <= CL_ADDRESS_MIRRORED_REPEAT, CL_INVALID_VALUE,
            "unknown addressing mode");
    REQUIRE(filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR, CL_INVALID_VALUE, "unknown filter mode");

    cl_sampler sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return OUT_OF_MEMORY();
    object_init(&sampler->object, OBJECT_SAMPLER, destroy_sampler);
    sampler->context = object_retain(context);
    sampler->normalized = (cl_bool)normalized;
    sampler->addressing_mode = (cl_addressing_mode)addressing;
    sampler->filter_mode = (cl_filter_mode)filter;
    TRY(keep_properties(sampler, properties, &sampler->properties, &sampler->property_bytes));
    *result = sampler;
    return CL_SUCCESS;
}

static cl_int create_from_properties(cl_context context, const cl_sampler_properties *properties, cl_sampler *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(property_names_differ(properties), CL_INVALID_VALUE, "a property is given twice");
    cl_properties normalized = CL_TRUE, addressing = CL_ADDRESS_CLAMP, filter = CL_FILTER_NEAREST;
    for (const cl_sampler_properties *property = properties; property && property[0]; property += 2) {
        if (property[0] == CL_SAMPLER_NORMALIZED_COORDS)
            normalized = property[1];
        else if (property[0] == CL_SAMPLER_ADDRESSING_MODE)
            addressing = property[1];
        else if (property[0] == CL_SAMPLER_FILTER_MODE)
            filter = property[1];
        else
            return FAIL(CL_INVALID_VALUE, "unknown property 0x%llX", (unsigned long long)property[0]);
    }
    return create_sampler(context, normalized, addressing, filter, properties, result);
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties *properties,
                                         cl_int *errcode_ret)
{
    cl_sampler sampler = NULL;
    set_error(errcode_ret, create_from_properties(context, properties, &sampler));
    return sampler;
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized_coords, cl_addressing_mode addressing_mode,
                           cl_filter_mode filter_mode, cl_int *errcode_ret)
{
    cl_sampler sampler = NULL;
    set_error(errcode_ret, create_sampler(context, normalized_coords, addressing_mode, filter_mode, NULL, &sampler));
    return sampler;
}

cl_int clRetainSampler(cl_sampler sampler)
{
    return retain_handle(sampler, OBJECT_SAMPLER);
}

cl_int clReleaseSampler(cl_sampler sampler)
{
    return release_handle(sampler, OBJECT_SAMPLER);
}

cl_int clGetSamplerInfo(cl_sampler sampler, cl_sampler_info param_name, size_t param_value_size, void *param_value,
                        size_t *param_value_size_ret)
{
    TRY(check_handle(sampler, OBJECT_SAMPLER));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    switch (param_name) {
    case CL_SAMPLER_REFERENCE_COUNT:
        return answer_references(query, sampler);
    case CL_SAMPLER_CONTEXT:
        return ANSWER(query, cl_context, sampler->context);
    case CL_SAMPLER_NORMALIZED_COORDS:
        return ANSWER(query, cl_bool, sampler->normalized);
    case CL_SAMPLER_ADDRESSING_MODE:
        return ANSWER(query, cl_addressing_mode, sampler->addressing_mode);
    case CL_SAMPLER_FILTER_MODE:
        return ANSWER(query, cl_filter_mode, sampler->filter_mode);
    case CL_SAMPLER_PROPERTIES:
        return answer_bytes(query, sampler->properties, sampler->property_bytes);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
