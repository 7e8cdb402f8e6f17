/* The mock driver's cards, contexts and memory. See mock.h. */
#include "mock.h"

#include "util/arithmetic.h"
#include "util/list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CARD_TAG ((cu_address)1 << 60)

enum { MAX_CONTEXT_DEPTH = 8, ALIGNMENT = 512, DEFAULT_MIB = 1024, POISON = 0xa5, CODE_BYTES = 1 << 20 };

struct allocation {
    struct list link;
    cu_address address;
    const void *bytes; /* without the card's tag, so that a leak checker can follow it */
    size_t size;
    size_t *total; /* which it counts towards, or NULL */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list allocations = {&allocations, &allocations};
static size_t allocated_bytes, managed_bytes;
static cu_result fault;
static bool is_initialised;

static _Thread_local cu_context contexts[MAX_CONTEXT_DEPTH];
static _Thread_local int context_depth, capture_mode;

atomic_bool mock_is_capturing;

void mock_require(bool condition, const char *what)
{
    if (condition)
        return;
    (void)fprintf(stderr, "mock driver: %s\n", what);
    abort();
}

static bool is_told_to_fail(const char *function)
{
    static long calls;
    const char *order = getenv("MOCK_CUDA_FAIL");
    size_t length = strlen(function);
    return order && strncmp(order, function, length) == 0 && order[length] == ':' &&
           ++calls >= strtol(order + length + 1, NULL, 10);
}

cu_result mock_begin_call(const char *function, bool needs_context)
{
    pthread_mutex_lock(&lock);
    mock_require(!needs_context || (is_initialised && context_depth), "no context is current");
    if (is_told_to_fail(function))
        return MOCK_INJECTED;
    if (needs_context && mock_is_capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        return MOCK_CAPTURE_UNSUPPORTED;
    return needs_context ? fault : CU_SUCCESS;
}

void mock_end_call(const cu_result *result)
{
    (void)result;
    pthread_mutex_unlock(&lock);
}

void mock_pause(void)
{
    pthread_mutex_unlock(&lock);
    usleep(100);
    pthread_mutex_lock(&lock);
}

static struct allocation *find(cu_address address)
{
    LIST_FOR_EACH (link, &allocations) {
        struct allocation *allocation = CONTAINER_OF(link, struct allocation, link);
        if (address - allocation->address < allocation->size)
            return allocation;
    }
    return NULL;
}

static char *untagged(cu_address address)
{
    return (char *)(address & ~CARD_TAG); /* NOLINT(performance-no-int-to-ptr) */
}

char *mock_reach(cu_address address, size_t size)
{
    const struct allocation *allocation = find(address);
    if (allocation && size <= allocation->address + allocation->size - address)
        return untagged(address);
    fault = MOCK_ILLEGAL_ADDRESS;
    return NULL;
}

static int card_count(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible ? (int)(strlen(visible) + 1) / 2 : 2;
}

static size_t memory_bytes(void)
{
    const char *mib = getenv("MOCK_CUDA_MIB");
    return (mib ? strtoul(mib, NULL, 10) : DEFAULT_MIB) << 20;
}

cu_result cuInit(unsigned flags)
{
    BEGIN_CALL_WITH(false);
    is_initialised = !flags && card_count();
    return is_initialised ? CU_SUCCESS : CU_NO_DEVICE;
}

cu_result cuDriverGetVersion(int *version)
{
    *version = 13000;
    return CU_SUCCESS;
}

cu_result cuGetErrorString(cu_result result, const char **text)
{
    *text = result == MOCK_ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "the mock driver refuses";
    return CU_SUCCESS;
}

cu_result cuDeviceGetCount(int *count)
{
    *count = card_count();
    return CU_SUCCESS;
}

cu_result cuDeviceGet(int *device, int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *device = visible ? visible[2 * (size_t)ordinal] - '0' : ordinal;
    return CU_SUCCESS;
}

cu_result cuDeviceGetName(char *name, int capacity, int device)
{
    snprintf(name, (size_t)capacity, "Mock card %d", device);
    return CU_SUCCESS;
}

cu_result cuDeviceGetUuid_v2(void *uuid, int device)
{
    memset(uuid, device + 1, sizeof((struct card_facts *)0)->uuid);
    return CU_SUCCESS;
}

cu_result cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    (void)device;
    *bytes = memory_bytes();
    return CU_SUCCESS;
}

cu_result cuDeviceGetAttribute(int *value, int attribute, int device)
{
    static const int values[CU_ATTRIBUTE_COUNT] = {
        [CU_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_MAX_BLOCK_DIM_X] = 1024,
        [CU_MAX_BLOCK_DIM_X + 1] = 1024,
        [CU_MAX_BLOCK_DIM_X + 2] = 64,
        [CU_MAX_GRID_DIM_X] = INT32_MAX,
        [CU_MAX_GRID_DIM_X + 1] = UINT16_MAX,
        [CU_MAX_GRID_DIM_X + 2] = UINT16_MAX,
        [CU_TOTAL_CONSTANT_MEMORY] = 65536,
        [CU_WARP_SIZE] = 32,
        [CU_MAX_PITCH] = 4096,
        [CU_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_TEXTURE_ALIGNMENT] = ALIGNMENT,
        [CU_MULTIPROCESSOR_COUNT] = 132,
        [CU_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_UNIFIED_ADDRESSING] = 1,
        [CU_TEXTURE_PITCH_ALIGNMENT] = 32,
        [CU_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_CONCURRENT_MANAGED_ACCESS] = 1,
        [CU_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 227 << 10,
    };
    *value = attribute == CU_PCI_BUS_ID ? device : values[attribute];
    return CU_SUCCESS;
}

cu_result cuCtxPushCurrent_v2(cu_context context)
{
    mock_require(context && context_depth < MAX_CONTEXT_DEPTH, "a bad context was pushed, or one was never popped");
    contexts[context_depth++] = context;
    return CU_SUCCESS;
}

cu_result cuCtxPopCurrent_v2(cu_context *context)
{
    mock_require(context_depth, "there is no context to pop");
    *context = contexts[--context_depth];
    return CU_SUCCESS;
}

cu_result cuThreadExchangeStreamCaptureMode(int *mode)
{
    int wanted = *mode;
    *mode = capture_mode;
    capture_mode = wanted;
    return CU_SUCCESS;
}

cu_result cuCtxCreate_v2(cu_context *context, unsigned flags, int device)
{
    static char handles[256];
    static unsigned char count;
    BEGIN_CALL_WITH(false);
    (void)flags, (void)device;
    mock_require(is_initialised, "cuInit has not been called");
    *context = (cu_context)&handles[count++];
    return cuCtxPushCurrent_v2(*context);
}

cu_result cuCtxDestroy_v2(cu_context context)
{
    return context ? CU_SUCCESS : CU_INVALID_VALUE;
}

cu_result mock_check_room_for_code(void)
{
    return memory_bytes() - allocated_bytes < CODE_BYTES ? CU_OUT_OF_MEMORY : CU_SUCCESS;
}

/* Managed memory that no kernel has touched counts as free. */
cu_result cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    BEGIN_CALL();
    *total_bytes = memory_bytes();
    *free_bytes = *total_bytes - allocated_bytes;
    return CU_SUCCESS;
}

size_t mock_allocated_bytes(void)
{
    pthread_mutex_lock(&lock);
    size_t bytes = allocated_bytes;
    pthread_mutex_unlock(&lock);
    return bytes;
}

static cu_result add_allocation(cu_address address, size_t size, size_t *total)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    mock_require(allocation, "cannot allocate");
    *allocation = (struct allocation){.address = address, .bytes = untagged(address), .size = size, .total = total};
    list_append(&allocations, &allocation->link);
    if (total)
        *total += size;
    return CU_SUCCESS;
}

static cu_result remove_allocation(cu_address address)
{
    CU_TRY(mock_drain_streams());
    struct allocation *allocation = find(address);
    mock_require(allocation && allocation->address == address, "what was freed is no allocation");
    if (allocation->total)
        *allocation->total -= allocation->size;
    list_remove(&allocation->link);
    free(allocation);
    return CU_SUCCESS;
}

cu_result cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    BEGIN_CALL();
    return flags || find((cu_address)pointer) ? CU_INVALID_VALUE : add_allocation((cu_address)pointer, size, NULL);
}

cu_result cuMemHostUnregister(void *pointer)
{
    BEGIN_CALL();
    return remove_allocation((cu_address)pointer);
}

static cu_result allocate(cu_address *address, size_t size, size_t *total)
{
    void *bytes = aligned_alloc(ALIGNMENT, round_up(size, ALIGNMENT));
    mock_require(bytes && size, "cannot allocate");
    memset(bytes, POISON, size);
    *address = (cu_address)bytes | (total == &allocated_bytes ? CARD_TAG : 0);
    return add_allocation(*address, size, total);
}

cu_result cuMemAlloc_v2(cu_address *address, size_t size)
{
    BEGIN_CALL();
    return size > memory_bytes() - allocated_bytes ? CU_OUT_OF_MEMORY : allocate(address, size, &allocated_bytes);
}

cu_result cuMemAllocManaged(cu_address *address, size_t size, unsigned flags)
{
    BEGIN_CALL();
    mock_require(flags == CU_MEM_ATTACH_GLOBAL && managed_bytes + size <= memory_bytes() &&
                     size <= memory_bytes() - allocated_bytes,
                 "too much managed memory");
    return allocate(address, size, &managed_bytes);
}

cu_result cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    BEGIN_CALL();
    (void)flags;
    cu_address address = 0;
    CU_TRY(allocate(&address, size, NULL));
    *pointer = untagged(address);
    return CU_SUCCESS;
}

cu_result cuMemFree_v2(cu_address address)
{
    BEGIN_CALL();
    CU_TRY(remove_allocation(address));
    free(untagged(address));
    return CU_SUCCESS;
}

/* Its cards' textures have a greatest width of 0. */
cu_result cuTexObjectCreate(uint64_t *texture, const struct cu_resource *resource, const struct cu_sampling *sampling,
                            const void *view)
{
    (void)resource, (void)sampling, (void)view;
    *texture = 0;
    return CU_INVALID_VALUE;
}

cu_result cuTexObjectDestroy(uint64_t texture)
{
    (void)texture;
    return CU_INVALID_VALUE;
}

cu_result mock_fault(void)
{
    return fault;
}
