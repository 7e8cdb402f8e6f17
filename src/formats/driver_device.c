/* Asking an implementation about a device. See driver.h. */
#include "formats/answers.h"
#include "formats/driver.h"
#include "util/arithmetic.h"

#include <stdlib.h>

enum { MAX_IMAGE_FORMATS = 1024 };
enum { NVIDIA_VENDOR_ID = 0x10de };

/* From "OpenCL 1.2 ...". 0 if it is something else. */
static cl_version parse_version(const char *text)
{
    static const char prefix[] = "OpenCL ";
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return 0;
    char *end = NULL;
    unsigned long major = strtoul(text + strlen(prefix), &end, 10);
    return *end == '.' ? (cl_version)CL_MAKE_VERSION(major, strtoul(end + 1, NULL, 10), 0) : 0;
}

bool driver_init(struct driver *driver, cl_device_id device)
{
    const cl_icd_dispatch *call = *(const cl_icd_dispatch *const *)device;
    *driver = (struct driver){.call = call, .device = device};
    char name[1024] = "", of_platform[1024] = "", of_device[1024] = "";
    if (!call || !call->clGetDeviceInfo || !call->clGetPlatformInfo ||
        call->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof driver->platform, &driver->platform, NULL) ||
        call->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof of_device - 1, of_device, NULL) ||
        call->clGetPlatformInfo(driver->platform, CL_PLATFORM_VERSION, sizeof of_platform - 1, of_platform, NULL) ||
        call->clGetPlatformInfo(driver->platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL))
        return false;
    driver->is_weft = strcmp(name, "Weft") == 0;
    cl_uint vendor = 0;
    call->clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    driver->is_nvidia = !driver->is_weft && vendor == NVIDIA_VENDOR_ID;
    driver->version = (cl_version)min_u64(parse_version(of_platform), parse_version(of_device));
    return driver->version != 0;
}

static void add_answer(const struct driver *driver, cl_device_info name, struct bytes *answers)
{
    size_t size = 0;
    if (driver->call->clGetDeviceInfo(driver->device, name, 0, NULL, &size) != CL_SUCCESS)
        return;
    char *value = calloc(size + 1, 1);
    answers->failed |= !value;
    if (value && (!size || driver->call->clGetDeviceInfo(driver->device, name, size, value, NULL) == CL_SUCCESS))
        answers_add(answers, name, (struct span){value, size});
    free(value);
}

bool driver_has_name(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at += length)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

void driver_describe(const struct driver *driver, struct bytes *answers)
{
    /* Ranges of queries whose answers are plain data, by their numbers in Khronos' registry. */
    static const struct {
        const char *extension;
        cl_device_info first, last;
    } ranges[] = {
        {NULL, CL_DEVICE_TYPE, CL_DEVICE_EXTENSIONS},
        {NULL, CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE},
        {NULL, CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, CL_DEVICE_NUMERIC_VERSION},
        {NULL, CL_DEVICE_EXTENSIONS_WITH_VERSION, CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT},
        {NULL, CL_DEVICE_OPENCL_C_FEATURES, CL_DEVICE_OPENCL_C_FEATURES},
        {"cl_khr_device_uuid", 0x106A, 0x106E},
        {"cl_khr_integer_dot_product", 0x1073, 0x1075},
        {"cl_khr_kernel_clock", 0x1076, 0x1076},
        {"cl_khr_pci_bus_info", 0x410F, 0x410F},
        {"cl_ext_float_atomics", 0x4231, 0x4233},
        {"cl_amd_device_attribute_query", 0x4030, 0x404C},
        {"cl_intel_device_attribute_query", 0x4250, 0x4256},
        {"cl_intel_required_subgroup_size", 0x4108, 0x4108},
        {"cl_nv_device_attribute_query", 0x4000, 0x400A},
    };
    size_t start = answers->size;
    answers_add(answers, CL_DEVICE_NUMERIC_VERSION,
                (struct span){(const char *)&driver->version, sizeof driver->version});
    for (size_t i = 0; i < COUNT_OF(ranges) && !answers->failed; i++) {
        struct span so_far = {answers->data + start, answers->size - start};
        if (!ranges[i].extension || driver_has_name(answers_text(so_far, CL_DEVICE_EXTENSIONS), ranges[i].extension))
            for (cl_device_info name = ranges[i].first; name <= ranges[i].last; name++)
                add_answer(driver, name, answers);
    }
}

static void list_formats(const struct driver *driver, cl_mem_object_type type, cl_mem_flags use, struct bytes *formats)
{
    cl_image_format list[MAX_IMAGE_FORMATS];
    cl_uint count = 0;
    if (driver->call->clGetSupportedImageFormats(driver->context, use, type, MAX_IMAGE_FORMATS, list, &count))
        return;
    for (cl_uint i = 0; i < count && i < MAX_IMAGE_FORMATS; i++) {
        struct driver_image_format format = {type, (uint32_t)use, list[i]};
        bytes_append(formats, &format, sizeof format);
    }
}

void driver_list_image_formats(const struct driver *driver, struct bytes *formats)
{
    static const cl_mem_flags uses[] = {CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY,
                                        CL_MEM_KERNEL_READ_AND_WRITE};
    cl_bool has_images = CL_FALSE;
    driver->call->clGetDeviceInfo(driver->device, CL_DEVICE_IMAGE_SUPPORT, sizeof has_images, &has_images, NULL);
    cl_mem_object_type last = driver_is_at_least(driver, 1, 2) ? CL_MEM_OBJECT_IMAGE1D_BUFFER : CL_MEM_OBJECT_IMAGE3D;
    for (cl_mem_object_type type = CL_MEM_OBJECT_IMAGE2D; has_images && type <= last; type++)
        for (size_t i = 0; i < COUNT_OF(uses) - !driver_is_at_least(driver, 2, 0); i++)
            list_formats(driver, type, uses[i], formats);
}

void *driver_extension(const struct driver *driver, const char *name)
{
    if (!driver_is_at_least(driver, 1, 2) || !driver->call->clGetExtensionFunctionAddressForPlatform)
        return NULL;
    return driver->call->clGetExtensionFunctionAddressForPlatform(driver->platform, name);
}
