/* See driver.h. Both the library and weft-cuda-probe link this. */
#include "devices/cuda/driver.h"

#include "util/arithmetic.h"
#include "util/library.h"
#include "util/settings.h"

#include <dlfcn.h>
#include <string.h>

_Static_assert(sizeof(struct cu_copy_2d) == 128 && sizeof(struct cu_resource) == 144 &&
                   sizeof(struct cu_sampling) == 104,
               "the sizes in cuda.h");

struct cuda_driver cuda;

const char *cuda_load_driver(void)
{
    static const struct {
        const char *symbol;
        void *slot;
    } functions[] = {
#define X(name, suffix, parameters) {#name #suffix, (void *)&cuda.name},
        CUDA_FUNCTIONS(X)
#undef X
    };
    const char *path = setting_text(SETTING_CUDA_DRIVER);
    void *library = library_open(path ? path : "libcuda.so.1");
    if (!library)
        return dlerror();
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = dlsym(library, functions[i].symbol);
        if (!function)
            return "the driver is too old";
        memcpy(functions[i].slot, (void *)&function, sizeof function);
    }
    return NULL;
}

const char *cuda_error_text(cu_result result)
{
    const char *text = NULL;
    return cuda.cuGetErrorString(result, &text) == CU_SUCCESS && text ? text : "unknown error";
}

cu_result cuda_read_facts(int ordinal, struct card_facts *facts)
{
    memset(facts, 0, sizeof *facts);
    int device = 0;
    CU_TRY(cuda.cuDeviceGet(&device, ordinal));
    CU_TRY(cuda.cuDriverGetVersion(&facts->driver_version));
    CU_TRY(cuda.cuDeviceGetName(facts->name, sizeof facts->name - 1, device));
    CU_TRY(cuda.cuDeviceGetUuid(facts->uuid, device));
    CU_TRY(cuda.cuDeviceTotalMem(&facts->memory_bytes, device));
    /* Those that a driver has retired stay 0. */
    for (int i = 1; i < CU_ATTRIBUTE_COUNT; i++)
        if (cuda.cuDeviceGetAttribute(&facts->attributes[i], i, device) != CU_SUCCESS)
            facts->attributes[i] = 0;
    return CU_SUCCESS;
}
