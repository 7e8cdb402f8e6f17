/* The dispatch table against the system's header, and cl_khr_icd 2.0, which the system's loader may not speak. */
#include "api/entry_points.h"

#include "core/object.h"
#include "support.h"

#include <CL/cl_icd.h>

static cl_platform_id get_platform(void)
{
    cl_platform_id platform = NULL;
    assert_int_equal(clIcdGetPlatformIDsKHR(1, &platform, NULL), CL_SUCCESS);
    return platform;
}

static void test_slots_are_in_the_order_of_the_loader(void **state)
{
    (void)state;
    void *const *slots = *(void *const **)get_platform();
    size_t index = 0;
#ifndef CL_API_SUFFIX__VERSION_3_1
/* The header is too old for the last slot. */
#define clGetKernelSuggestedLocalWorkSize clSetContextDestructorCallback
#endif
#define OWN(name) \
    assert_non_null(slots[index]); \
    if (index < sizeof(cl_icd_dispatch) / sizeof *slots) \
        assert_int_equal(offsetof(cl_icd_dispatch, name) / sizeof *slots, index); \
    index++;
#define TAGGED(name) \
    assert_ptr_equal(slots[index], CL_ICD2_TAG_KHR); \
    OWN(name)
#define ALIAS(name, function) OWN(name)
#define ABSENT ALIAS
    DISPATCHED_ENTRY_POINTS
    assert_true(index * sizeof *slots >= sizeof(cl_icd_dispatch));
}

static void test_objects_carry_the_dispatch_data(void **state)
{
    (void)state;
    static int data;
    cl_platform_id platform = get_platform();
    cl_device_id device = NULL;
    assert_int_equal(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), CL_SUCCESS);
    assert_int_equal(clIcdSetPlatformDispatchDataKHR(platform, &data), CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    assert_ptr_equal(((void **)platform)[1], &data);
    assert_ptr_equal(((void **)device)[1], &data);
    assert_ptr_equal(((void **)context)[1], &data);
    assert_int_equal(clReleaseContext(context), CL_SUCCESS);
}

static void test_only_the_loader_finds_core_functions_by_name(void **state)
{
    (void)state;
    cl_platform_id platform = get_platform();
    assert_ptr_equal(clIcdGetFunctionAddressForPlatformKHR(platform, "clFinish"), clFinish);
    assert_null(clGetExtensionFunctionAddressForPlatform(platform, "clFinish"));
    assert_non_null(clGetExtensionFunctionAddressForPlatform(platform, "clMemFreeINTEL"));
    assert_non_null(clGetExtensionFunctionAddressForPlatform(platform, "clCreateFromGLBuffer"));
    assert_null(clGetExtensionFunctionAddressForPlatform(platform, "clGetDeviceIDsFromD3D10KHR"));
    assert_null(clGetExtensionFunctionAddressForPlatform(platform, ""));
    assert_null(clGetExtensionFunctionAddressForPlatform(platform, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slots_are_in_the_order_of_the_loader),
        cmocka_unit_test(test_objects_carry_the_dispatch_data),
        cmocka_unit_test(test_only_the_loader_finds_core_functions_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
