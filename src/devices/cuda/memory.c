/* The card's memory. Freed blocks are kept for reuse: array libraries make and drop a temporary per operation, and
 * cuMemFree waits for every running kernel. */
#include "devices/cuda/card.h"
#include "util/pages.h"
#include "util/thread.h"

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
    struct list link; /* in `spares`, `pinned` or `managed`, oldest first */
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

/* Needs the memory_lock. */
static bool has_excess(const struct card *card, uint64_t kept_bytes)
{
    return card->spare_bytes > kept_bytes || card->spare_count > MAX_SPARES;
}

/* The card is entered. On return, what another thread was giving back is free too. */
static void free_spares(struct card *card, uint64_t kept_bytes)
{
    pthread_mutex_lock(&card->freeing_lock);
    for (;;) {
        pthread_mutex_lock(&card->memory_lock);
        cu_address address = has_excess(card, kept_bytes) ? remove_spare(card, card->spares.next) : 0;
        pthread_mutex_unlock(&card->memory_lock);
        if (!address)
            break;
        cuda.cuMemFree(address);
    }
    pthread_mutex_unlock(&card->freeing_lock);
}

static void trim_to_fraction(struct card *card, unsigned fraction)
{
    if (!card_enter(card))
        return;
    free_spares(card, card->facts.memory_bytes / fraction);
    card_leave();
}

void card_trim_spares(struct card *card)
{
    trim_to_fraction(card, IDLE_SPARE_FRACTION);
}

static void *trim_in_background(void *argument)
{
    struct card *card = argument;
    trim_to_fraction(card, BUSY_SPARE_FRACTION);
    card->is_trimming = false;
    return NULL;
}

/* The caller may hold a graph_lock, and the watcher has commands to issue, so neither may wait for kernels. */
static void begin_trimming(struct card *card)
{
    pthread_mutex_lock(&card->memory_lock);
    bool is_due = has_excess(card, card->facts.memory_bytes / BUSY_SPARE_FRACTION);
    pthread_mutex_unlock(&card->memory_lock);
    if (is_due && !atomic_exchange(&card->is_trimming, true) && !thread_start("weft-trim", trim_in_background, card))
        card->is_trimming = false;
}

bool card_makes_room(struct card *card, cu_result result)
{
    if (result == CU_OUT_OF_MEMORY)
        free_spares(card, 0);
    return result == CU_OUT_OF_MEMORY;
}

cu_result card_allocate(struct card *card, size_t size, cu_address *address)
{
    cu_result result = cuda.cuMemAlloc(address, size);
    if (card_makes_room(card, result))
        return cuda.cuMemAlloc(address, size);
    begin_trimming(card);
    return result;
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
    bool needs_watcher = has_excess(card, card->facts.memory_bytes / IDLE_SPARE_FRACTION);
    pthread_mutex_unlock(&card->memory_lock);
    if (needs_watcher) {
        pthread_mutex_lock(&card->lock);
        card_stir(card);
        pthread_mutex_unlock(&card->lock);
    }
}

/* Needs the memory_lock. */
static struct block *find_block(const struct list *blocks, const void *bytes, size_t size)
{
    LIST_FOR_EACH (link, blocks) {
        struct block *block = CONTAINER_OF(link, struct block, link);
        if (size <= block->size && (cu_address)bytes - block->address <= block->size - size)
            return block;
    }
    return NULL;
}

/* False if memory is short. */
static bool add_block(struct card *card, struct list *blocks, cu_address address, size_t size)
{
    struct block *block = duplicate_bytes(&(struct block){.address = address, .size = size}, sizeof *block);
    if (!block)
        return false;
    pthread_mutex_lock(&card->memory_lock);
    list_append(blocks, &block->link);
    pthread_mutex_unlock(&card->memory_lock);
    return true;
}

/* Returns its size. */
static size_t remove_block(struct card *card, struct list *blocks, const void *bytes)
{
    pthread_mutex_lock(&card->memory_lock);
    struct block *block = find_block(blocks, bytes, 1);
    size_t size = block ? block->size : 0;
    if (block)
        list_remove(&block->link);
    pthread_mutex_unlock(&card->memory_lock);
    free(block);
    return size;
}

/* The driver would grant more managed memory than the card has, and kernels would then page without end. It counts
 * such memory as free until a kernel has touched it, so all of it together has to be checked too. */
static bool has_room_for(struct card *card, size_t size)
{
    size_t free_bytes = 0, total_bytes = 0;
    if (card->managed_bytes + card->domain.allocated_bytes > card->facts.memory_bytes)
        return false;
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
    card->managed_bytes += size;
    if (!has_room_for(card, size) || cuda.cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL) != CU_SUCCESS) {
        address = 0;
    } else if ((alignment && address % alignment) || !add_block(card, &card->managed, address, size)) {
        cuda.cuMemFree(address);
        address = 0;
    }
    if (!address)
        card->managed_bytes -= size;
    card_leave();
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void free_shared(cl_device_id device, void *pointer)
{
    struct card *card = device->state;
    card->managed_bytes -= remove_block(card, &card->managed, pointer);
    free_at_once(device, pointer);
}

/* Smaller blocks may share their pages with other data, and gain little. */
static bool pin(cl_device_id device, void *host, size_t size)
{
    struct card *card = device->state;
    if (size < HUGE_PAGE_BYTES || !card_enter(card))
        return false;
    bool is_pinned = cuda.cuMemHostRegister(host, size, 0) == CU_SUCCESS;
    if (is_pinned && !(is_pinned = add_block(card, &card->pinned, (cu_address)host, size)))
        cuda.cuMemHostUnregister(host);
    card_leave();
    return is_pinned;
}

bool card_has_pinned(struct card *card, const char *bytes, size_t size)
{
    pthread_mutex_lock(&card->memory_lock);
    bool is_pinned = find_block(&card->pinned, bytes, size);
    pthread_mutex_unlock(&card->memory_lock);
    return is_pinned;
}

static void unpin(cl_device_id device, void *host)
{
    struct card *card = device->state;
    remove_block(card, &card->pinned, host);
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
    .free_shared = free_shared,
    .shares_pointers_with = shares_pointers_with,
};
