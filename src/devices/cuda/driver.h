/* The part of NVIDIA's driver API that Weft uses, declared here so that building needs no CUDA toolkit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int cu_result;
typedef uint64_t cu_address; /* one address space holds the cards' memory and the host's */
typedef struct cu_context *cu_context;
typedef struct cu_stream *cu_stream;
typedef struct cu_event *cu_event;
typedef struct cu_module *cu_module;
typedef struct cu_function *cu_function;

enum { CU_SUCCESS = 0, CU_INVALID_VALUE = 1, CU_OUT_OF_MEMORY = 2, CU_NO_DEVICE = 100, CU_NOT_READY = 600 };

enum {
    CU_STREAM_NON_BLOCKING = 1,
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_MEMHOSTALLOC_DEVICEMAP = 2,
    CU_MEMORYTYPE_UNIFIED = 4,
    CU_JIT_ERROR_LOG_BUFFER = 5,
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_RESOURCE_TYPE_PITCH2D = 3,
    CU_TRSF_NORMALIZED_COORDINATES = 2,
};

enum cu_address_mode { CU_ADDRESS_WRAP, CU_ADDRESS_CLAMP, CU_ADDRESS_MIRROR, CU_ADDRESS_BORDER };

enum cu_format {
    CU_FORMAT_UNSIGNED_INT8 = 0x01,
    CU_FORMAT_UNSIGNED_INT16 = 0x02,
    CU_FORMAT_SIGNED_INT8 = 0x08,
    CU_FORMAT_SIGNED_INT16 = 0x09,
    CU_FORMAT_HALF = 0x10,
    CU_FORMAT_FLOAT = 0x20,
};

/* Each is CU_DEVICE_ATTRIBUTE_ and the rest of its name in cuda.h. */
enum cu_attribute {
    CU_MAX_THREADS_PER_BLOCK = 1,
    CU_MAX_BLOCK_DIM_X = 2, /* Y and Z follow */
    CU_MAX_GRID_DIM_X = 5,  /* likewise */
    CU_TOTAL_CONSTANT_MEMORY = 9,
    CU_WARP_SIZE = 10,
    CU_MAX_PITCH = 11,
    CU_MAX_REGISTERS_PER_BLOCK = 12,
    CU_CLOCK_RATE = 13,
    CU_TEXTURE_ALIGNMENT = 14,
    CU_GPU_OVERLAP = 15,
    CU_MULTIPROCESSOR_COUNT = 16,
    CU_KERNEL_EXEC_TIMEOUT = 17,
    CU_INTEGRATED = 18,
    CU_ECC_ENABLED = 32,
    CU_PCI_BUS_ID = 33,
    CU_PCI_DEVICE_ID = 34,
    CU_L2_CACHE_SIZE = 38,
    CU_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_ASYNC_ENGINE_COUNT = 40,
    CU_UNIFIED_ADDRESSING = 41,
    CU_PCI_DOMAIN_ID = 50,
    CU_TEXTURE_PITCH_ALIGNMENT = 51,
    CU_MAXIMUM_TEXTURE2D_LINEAR_WIDTH = 70,
    CU_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT = 71,
    CU_MAXIMUM_TEXTURE2D_LINEAR_PITCH = 72,
    CU_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_COMPUTE_CAPABILITY_MINOR = 76,
    CU_CONCURRENT_MANAGED_ACCESS = 89,
    CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_ATTRIBUTE_COUNT
};

/* CUDA_MEMCPY2D */
struct cu_copy_2d {
    struct cu_copy_end {
        size_t x, y;
        unsigned memory_type;
        const void *host;
        cu_address address;
        void *array;
        size_t pitch;
    } from, to;
    size_t row_bytes, rows;
};

/* CUDA_RESOURCE_DESC */
struct cu_resource {
    unsigned type;
    union {
        struct {
            cu_address address;
            unsigned format, channels;
            size_t width, height, pitch;
        } pitch_2d;
        int reserved[32];
    };
    unsigned flags;
};

/* CUDA_TEXTURE_DESC */
struct cu_sampling {
    unsigned address_modes[3];
    unsigned is_linear, flags;
    int unused[21];
};

/* X(name, suffix of the symbol, parameters). Each returns a cu_result. */
#define CUDA_FUNCTIONS(X) \
    X(cuInit, , (unsigned flags)) \
    X(cuDriverGetVersion, , (int *version)) \
    X(cuGetErrorString, , (cu_result result, const char **text)) \
    X(cuDeviceGetCount, , (int *count)) \
    X(cuDeviceGet, , (int *device, int ordinal)) \
    X(cuDeviceGetName, , (char *name, int capacity, int device)) \
    X(cuDeviceGetUuid, _v2, (void *uuid, int device)) \
    X(cuDeviceTotalMem, _v2, (size_t *bytes, int device)) \
    X(cuDeviceGetAttribute, , (int *value, int attribute, int device)) \
    X(cuCtxCreate, _v2, (cu_context * context, unsigned flags, int device)) \
    X(cuCtxDestroy, _v2, (cu_context context)) \
    X(cuCtxPushCurrent, _v2, (cu_context context)) \
    X(cuCtxPopCurrent, _v2, (cu_context * context)) \
    X(cuThreadExchangeStreamCaptureMode, , (int *mode)) \
    X(cuMemGetInfo, _v2, (size_t *free_bytes, size_t *total_bytes)) \
    X(cuMemAlloc, _v2, (cu_address * address, size_t size)) \
    X(cuMemAllocManaged, , (cu_address * address, size_t size, unsigned flags)) \
    X(cuMemFree, _v2, (cu_address address)) \
    X(cuMemHostAlloc, , (void **pointer, size_t size, unsigned flags)) \
    X(cuMemHostRegister, _v2, (void *pointer, size_t size, unsigned flags)) \
    X(cuMemHostUnregister, , (void *pointer)) \
    X(cuMemcpyAsync, , (cu_address to, cu_address from, size_t size, cu_stream stream)) \
    X(cuMemcpy2DAsync, _v2, (const struct cu_copy_2d *copy, cu_stream stream)) \
    X(cuMemsetD8Async, , (cu_address to, unsigned char value, size_t count, cu_stream stream)) \
    X(cuMemsetD32Async, , (cu_address to, unsigned value, size_t count, cu_stream stream)) \
    X(cuStreamCreate, , (cu_stream * stream, unsigned flags)) \
    X(cuStreamQuery, , (cu_stream stream)) \
    X(cuStreamSynchronize, , (cu_stream stream)) \
    X(cuStreamWaitEvent, , (cu_stream stream, cu_event event, unsigned flags)) \
    X(cuEventCreate, , (cu_event * event, unsigned flags)) \
    X(cuEventRecord, , (cu_event event, cu_stream stream)) \
    X(cuEventQuery, , (cu_event event)) \
    X(cuEventSynchronize, , (cu_event event)) \
    X(cuEventElapsedTime, , (float *milliseconds, cu_event start, cu_event end)) \
    X(cuModuleLoadDataEx, , (cu_module * module, const void *image, unsigned count, int *options, void **values)) \
    X(cuModuleGetFunction, , (cu_function * function, cu_module module, const char *name)) \
    X(cuModuleUnload, , (cu_module module)) \
    X(cuFuncGetAttribute, , (int *value, int attribute, cu_function function)) \
    X(cuFuncSetAttribute, , (cu_function function, int attribute, int value)) \
    X(cuLaunchKernel, , \
      (cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
       unsigned block_z, unsigned shared_bytes, cu_stream stream, void **parameters, void **extra)) \
    X(cuTexObjectCreate, , \
      (uint64_t *texture, const struct cu_resource *resource, const struct cu_sampling *sampling, const void *view)) \
    X(cuTexObjectDestroy, , (uint64_t texture))

struct cuda_driver {
#define X(name, suffix, parameters) cu_result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    CUDA_FUNCTIONS(X)
#undef X
};

extern struct cuda_driver cuda;

/* Returns from the calling function unless the driver's call succeeds. */
#define CU_TRY(call) \
    do { \
        cu_result try_result = (call); \
        if (try_result != CU_SUCCESS) \
            return try_result; \
    } while (0)

/* Fills in `cuda`. Returns NULL, or what is wrong. */
const char *cuda_load_driver(void);
const char *cuda_error_text(cu_result result);

/* What weft-cuda-probe says about one card. It is cached as it is, under a key that includes its size. */
struct card_facts {
    char name[128];
    uint8_t uuid[16];
    uint64_t memory_bytes;
    int32_t driver_version;
    int32_t attributes[CU_ATTRIBUTE_COUNT];
};

/* After cuInit. */
cu_result cuda_read_facts(int ordinal, struct card_facts *facts);
