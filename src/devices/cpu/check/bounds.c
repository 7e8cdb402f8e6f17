/* Accesses that fail the kernel's own test, and the origins of pointers that it cannot follow by itself. */
#include "core/shared_memory.h"
#include "devices/cpu/check/run.h"
#include "util/arithmetic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_POINTER_CAPACITY = 256,
    MOST_POINTERS = 1 << 18, /* of one group; further ones are looked up by their address alone */
    /* A loop that looks for a value may never find it among the zeros that faulty reads give. */
    MOST_FAULTS_IN_GROUP = 1 << 20,
};

struct known_pointer {
    uint64_t pointer;
    uint64_t stamp; /* one more than the group that it is known in */
    struct check_origin origin;
};

static bool holds(struct check_origin origin, uint64_t address, uint64_t bytes)
{
    return address - origin.start <= origin.size && bytes <= origin.size - (address - origin.start);
}

/* The end of one object may be the start of the next. Such a pointer gets the benefit of the doubt. */
static struct check_origin join(struct check_origin first, struct check_origin second)
{
    if (!first.size || !second.size)
        return (struct check_origin){0};
    uint64_t start = min_u64(first.start, second.start);
    uint64_t end = max_u64(first.start + first.size, second.start + second.size);
    return (struct check_origin){start, end - start, first.start == start ? first.object : second.object};
}

static uint64_t object_of_access(const struct command *command, const struct access *access)
{
    const struct kernel_info *info = ((const struct kernel_version *)command->launch.code)->kernel->info;
    for (uint32_t i = 0; i < info->argument_count; i++)
        if (info->arguments[i].offset == access->slot)
            return object_of_argument(i);
    return OBJECT_UNKNOWN;
}

struct check_origin find_allocation(const struct command *command, uint64_t pointer)
{
    struct shared_allocation allocation;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (shared_find(command->launch.kernel->context, (const void *)pointer, &allocation))
        return (struct check_origin){.start = (uintptr_t)allocation.storage.data, .size = allocation.size};
    /* With raw pointers about, a buffer over the host's memory may be just a part of what the pointer is for. */
    struct check_origin found = {0};
    for (const struct access *access = command->accesses; access < command->accesses + command->access_count;
         access++) {
        struct check_origin buffer = {(uintptr_t)access->address, access->memory->size, OBJECT_UNKNOWN};
        if (!holds(buffer, pointer, 0) ||
            (command->launch.has_raw_pointers && access->memory->flags & CL_MEM_USE_HOST_PTR))
            continue;
        buffer.object = object_of_access(command, access);
        found = found.size ? join(found, buffer) : buffer;
    }
    return found;
}

/* The entry of `pointer`, or the free one where it belongs. */
static struct known_pointer *find_entry(const struct check_run *run, uint64_t pointer)
{
    const struct bounds *bounds = &run->bounds;
    for (uint64_t place = hash_number(pointer) >> 32;; place++) {
        struct known_pointer *entry = &bounds->pointers[place & (bounds->pointer_capacity - 1)];
        if (entry->stamp != run->group + 1 || entry->pointer == pointer)
            return entry;
    }
}

static void grow_table(struct check_run *run)
{
    struct bounds *bounds = &run->bounds;
    struct known_pointer *old = bounds->pointers;
    size_t old_capacity = bounds->pointer_capacity, capacity = max_u64(2 * old_capacity, FIRST_POINTER_CAPACITY);
    struct known_pointer *pointers = calloc(capacity, sizeof *pointers);
    if (!pointers) {
        run->lacks_memory = true;
        abandon_group(run);
    }
    bounds->pointers = pointers;
    bounds->pointer_capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].stamp == run->group + 1)
            *find_entry(run, old[i].pointer) = old[i];
    free(old);
}

static void remember(struct check_context *context, uint64_t pointer, uint64_t start, uint64_t size, uint64_t object)
{
    struct check_run *run = run_of(context);
    struct bounds *bounds = &run->bounds;
    if (2 * bounds->pointer_count >= bounds->pointer_capacity && bounds->pointer_count < MOST_POINTERS)
        grow_table(run);
    struct check_origin origin = {start, size, object};
    struct known_pointer *entry = find_entry(run, pointer);
    if (entry->stamp == run->group + 1) {
        entry->origin = join(entry->origin, origin);
    } else if (bounds->pointer_count < MOST_POINTERS) {
        *entry = (struct known_pointer){pointer, run->group + 1, origin};
        bounds->pointer_count++;
    }
}

static const struct check_origin *recall(struct check_context *context, uint64_t pointer)
{
    struct check_run *run = run_of(context);
    const struct known_pointer *entry = run->bounds.pointers ? find_entry(run, pointer) : NULL;
    if (entry && entry->stamp == run->group + 1)
        return &entry->origin;
    run->bounds.recalled = find_allocation(run->command, pointer);
    return &run->bounds.recalled;
}

/* Linux before 5.14 tells only whether a page is mapped. */
static bool is_usable_page(void *page, size_t size, bool writes)
{
    if (madvise(page, 0, MADV_POPULATE_READ) != 0)
        return msync(page, size, MS_ASYNC) == 0;
    return madvise(page, size, writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

/* Kernels may use all of the process's memory, so a pointer from nowhere is wrong only if using it would crash. */
static bool is_usable(struct bounds *bounds, uint64_t address, uint64_t bytes, bool writes)
{
    uint64_t page_size = (uint64_t)getpagesize();
    if (address + bytes < address)
        return false;
    for (uint64_t page = address / page_size; page <= (address + bytes - 1) / page_size; page++) {
        uint64_t *usable = &bounds->usable_pages[writes][page % PROBED_PAGES];
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (*usable != page + 1 && !is_usable_page((void *)(page * page_size), page_size, writes))
            return false;
        *usable = page + 1;
    }
    return true;
}

static void report_stray(const struct check_run *run, struct deed deed, bool writes, uint64_t address, uint64_t bytes,
                         struct check_origin origin)
{
    struct fault fault = {.kind = FINDING_BOUNDS, .object = origin.object, .deeds = {deed}, .deed_count = 1};
    const char *verb = writes ? "write" : "read", *unit = bytes == 1 ? "byte" : "bytes";
    if (!origin.size)
        report_fault(run, &fault, "%s outside %s: %" PRIu64 " %s at the address 0x%" PRIx64, verb,
                     name_object(run, origin.object), bytes, unit, address);
    else
        report_fault(run, &fault, "%s outside %s%s: %" PRIu64 " %s at offset %" PRId64 ", but its size is %" PRIu64,
                     verb, origin.object & OBJECT_PART ? "an array within " : "",
                     origin.object & ~(uint64_t)OBJECT_PART ? name_object(run, origin.object) : "an SVM allocation",
                     bytes, unit, (int64_t)(address - origin.start), origin.size);
}

static uint64_t stray(struct check_context *context, uint64_t item, uint64_t site, uint64_t address, uint64_t bytes,
                      uint64_t start, uint64_t size, uint64_t object)
{
    struct check_run *run = run_of(context);
    bool writes = site_of(run, site)->mode == MODE_WRITE || site_of(run, site)->mode == MODE_ATOMIC_WRITE;
    if (!bytes || (!size && is_usable(&run->bounds, address, bytes, writes)))
        return true;
    if (is_first_fault_at(run, site, FINDING_BOUNDS))
        report_stray(run, (struct deed){NULL, (uint32_t)item, (uint32_t)site}, writes, address, bytes,
                     (struct check_origin){start, size, object});
    if (++run->bounds.faults > MOST_FAULTS_IN_GROUP)
        abandon_group(run);
    return false;
}

void bounds_begin_run(struct check_run *run)
{
    run->context.stray = stray;
    run->context.remember = remember;
    run->context.recall = recall;
}

void bounds_begin_group(struct check_run *run)
{
    run->bounds.pointer_count = run->bounds.faults = 0;
}

void bounds_end_run(struct check_run *run)
{
    free(run->bounds.pointers);
}
