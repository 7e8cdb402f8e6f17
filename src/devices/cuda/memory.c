/* The card's memory. Freed blocks are kept for reuse: array libraries make and drop a temporary per operation, and
 * cuMemFree waits for every running kernel. */
#include "devices/cuda/card.h"
#include "util/pages.h"

#include <stdlib.h>

enum {
    SMALLEST_BLOCK_BYTES = 512,
    SIZES_PER_DOUBLING = 16,
    LARGE_PAGE_BYTES = 2 << 20,
    MAX_SPARES = 256,
    BUSY_SPARE_FRACTION = 8, /* of the card's memory */
    IDLE_SPARE_FRACTION = 128,
};

struct block {
    struct list link; /* in `spares` or `pinned`, oldest first */
    cu_address address;
    size_t size;
};

/* So that sizes which differ a little share their blocks. */
static size_t block_size(size_t size)
{
    uint64_t step = ((uint64_t)1 << (63 - __builtin_clzll(size | 1))) / SIZES_PER_DOUBLING;
    return round_up(size, min_u64(max_u64(step, SMALLEST_BLOCK_BYTES), LARGE_PAGE_BYTES));
}

/* Needs the memory_lock. */
static cu_address remove_spare(struct card *card, struct list *link)
{
    struct block *spare = CONTAINER_OF(link, struct block, link);
    cu_address address = spare->address;
    list_remove(link);
    card->spare_count--;
    card->spare_bytes -= spare->size;
    free(spare);
    return address;
}

static cu_address take_spare(struct card *card, size_t size)
{
    pthread_mutex_lock(&card->memory_lock);
    struct list *link = card->spares.previous;
    while (link != &card->spares && CONTAINER_OF(link, struct block, link)->size != size)
        link = link->previous;
    cu_address address = link != &card->spares ? remove_spare(card, link) : 0;
    pthread_mutex_unlock(&card->memory_lock);
    return address;
}

/* The card is entered. */
static void free_spares(struct card *card, uint64_t kept_bytes)
{
    for (;;) {
        pthread_mutex_lock(&card->memory_lock);
        bool has_excess = card->spare_bytes > kept_bytes || card->spare_count > MAX_SPARES;
        cu_address address = has_excess ? remove_spare(card, card->spares.next) : 0;
        pthread_mutex_unlock(&card->memory_lock);
        if (!address)
            return;
        cuda.cuMemFree(address);
    }
}

void card_trim_spares(struct card *card)
{
    if (!card_enter(card))
        return;
    free_spares(card, card->facts.memory_bytes / IDLE_SPARE_FRACTION);
    card_leave();
}

cu_result card_allocate(struct card *card, size_t size, cu_address *address)
{
    free_spares(card, card->facts.memory_bytes / BUSY_SPARE_FRACTION);
    cu_result result = cuda.cuMemAlloc(address, size);
    if (result != CU_OUT_OF_MEMORY)
        return result;
    free_spares(card, 0);
    return cuda.cuMemAlloc(address, size);
}

static cl_int allocate(cl_device_id device, cl_mem memory, void **allocation)
{
    struct card *card = device->state;
    size_t size = block_size(memory->size);
    cu_address address = memory->is_shared ? (cu_address)memory->host : take_spare(card, size);
    if (!address) {
        REQUIRE(card_enter(card), CL_OUT_OF_RESOURCES, "%s is lost", card->facts.name);
        cu_result result = card_allocate(card, size, &address);
        cl_int code =
            result == CU_OUT_OF_MEMORY ? CL_MEM_OBJECT_ALLOCATION_FAILURE : card_check(card, result, "allocate memory");
        card_leave();
        TRY(code);
    }
    *allocation = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    return CL_SUCCESS;
}

static void free_at_once(cl_device_id device, void *allocation)
{
    if (!card_enter(device->state))
        return;
    cuda.cuMemFree((cu_address)allocation);
    card_leave();
}

static void free_allocation(cl_device_id device, cl_mem memory, void *allocation)
{
    struct card *card = device->state;
    card_forget_textures(card, (cu_address)allocation, memory->size);
    if (memory->is_shared)
        return;
    struct block *spare = malloc(sizeof *spare);
    if (!spare) {
        free_at_once(device, allocation);
        return;
    }
    *spare = (struct block){.address = (cu_address)allocation, .size = block_size(memory->size)};
    pthread_mutex_lock(&card->memory_lock);
    list_append(&card->spares, &spare->link);
    card->spare_count++;
    card->spare_bytes += spare->size;
    bool has_excess = card->spare_bytes > card->facts.memory_bytes / IDLE_SPARE_FRACTION;
    pthread_mutex_unlock(&card->memory_lock);
    if (has_excess) {
        pthread_mutex_lock(&card->lock);
        card_stir(card);
        pthread_mutex_unlock(&card->lock);
    }
}

/* The driver would grant more managed memory than the card has, and kernels would then page without end. */
static bool has_room_for(struct card *card, size_t size)
{
    size_t free_bytes = 0, total_bytes = 0;
    if (cuda.cuMemGetInfo(&free_bytes, &total_bytes) == CU_SUCCESS && free_bytes >= size)
        return true;
    free_spares(card, 0);
    return cuda.cuMemGetInfo(&free_bytes, &total_bytes) == CU_SUCCESS && free_bytes >= size;
}

static void *allocate_shared(cl_device_id device, size_t size, size_t alignment)
{
    struct card *card = device->state;
    cu_address address = 0;
    if (!card_enter(card))
        return NULL;
    if (!has_room_for(card, size) || cuda.cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL) != CU_SUCCESS) {
        address = 0;
    } else if (alignment && address % alignment) {
        cuda.cuMemFree(address);
        address = 0;
    }
    card_leave();
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Smaller blocks may share their pages with other data, and gain little. */
static bool pin(cl_device_id device, void *host, size_t size)
{
    struct card *card = device->state;
    if (size < HUGE_PAGE_BYTES || !card_enter(card))
        return false;
    struct block *block = duplicate_bytes(&(struct block){.address = (cu_address)host, .size = size}, sizeof *block);
    bool is_pinned = block && cuda.cuMemHostRegister(host, size, 0) == CU_SUCCESS;
    card_leave();
    if (!is_pinned) {
        free(block);
        return false;
    }
    pthread_mutex_lock(&card->memory_lock);
    list_append(&card->pinned, &block->link);
    pthread_mutex_unlock(&card->memory_lock);
    return true;
}

/* Needs the memory_lock. */
static struct block *find_pinned(struct card *card, const void *bytes, size_t size)
{
    LIST_FOR_EACH (link, &card->pinned) {
        struct block *block = CONTAINER_OF(link, struct block, link);
        if (size <= block->size && (cu_address)bytes - block->address <= block->size - size)
            return block;
    }
    return NULL;
}

bool card_has_pinned(struct card *card, const char *bytes, size_t size)
{
    pthread_mutex_lock(&card->memory_lock);
    bool is_pinned = find_pinned(card, bytes, size);
    pthread_mutex_unlock(&card->memory_lock);
    return is_pinned;
}

static void unpin(cl_device_id device, void *host)
{
    struct card *card = device->state;
    pthread_mutex_lock(&card->memory_lock);
    struct block *block = find_pinned(card, host, 1);
    if (block)
        list_remove(&block->link);
    pthread_mutex_unlock(&card->memory_lock);
    free(block);
    if (!card_enter(card))
        return;
    cuda.cuMemHostUnregister(host);
    card_leave();
}

/* Every card of the process reaches managed memory. */
static bool shares_pointers_with(cl_device_id device, cl_device_id other)
{
    return device->backend == other->backend && other->description.svm;
}

const struct domain_functions cuda_memory_functions = {
    .allocate = allocate,
    .free = free_allocation,
    .pin = pin,
    .unpin = unpin,
    .allocate_shared = allocate_shared,
    .free_shared = free_at_once,
    .shares_pointers_with = shares_pointers_with,
};
