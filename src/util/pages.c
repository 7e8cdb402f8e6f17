/* See pages.h. */
#include "util/pages.h"

#include "util/arithmetic.h"

#include <sys/mman.h>

static void *map(size_t size, int flags)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t slack = size % HUGE_PAGE_BYTES ? 0 : HUGE_PAGE_BYTES;
    char *mapped = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    size_t before = round_up((uintptr_t)mapped, HUGE_PAGE_BYTES) - (uintptr_t)mapped;
    if (before)
        munmap(mapped, before);
    munmap(mapped + before + size, slack - before);
    madvise(mapped + before, size, MADV_HUGEPAGE);
    return mapped + before;
}

void *pages_allocate(size_t size)
{
    return map(size, 0);
}

void *pages_reserve(size_t size)
{
    return map(size, MAP_NORESERVE);
}

void pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}
