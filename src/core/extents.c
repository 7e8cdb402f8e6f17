/* See extents.h. */
#include "core/extents.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4 };

bool extents_init(struct extents *extents, struct extent whole)
{
    *extents = (struct extents){malloc(FIRST_CAPACITY * sizeof whole), 1, FIRST_CAPACITY};
    if (extents->items)
        extents->items[0] = whole;
    return extents->items;
}

struct extent *extents_find(const struct extents *extents, size_t offset)
{
    size_t low = 0, high = extents->count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &extents->items[low];
}

static void split_at(struct extents *extents, size_t offset)
{
    struct extent *extent = extents_find(extents, offset);
    if (offset <= extent->start || offset >= extent->end)
        return;
    memmove(extent + 1, extent, (size_t)(extents->items + extents->count - extent) * sizeof *extent);
    extents->count++;
    extent[0].end = extent[1].start = offset;
}

bool extents_split(struct extents *extents, size_t start, size_t end)
{
    if (extents->count + 2 > extents->capacity) {
        struct extent *items = reallocarray(extents->items, 2 * extents->capacity, sizeof *items);
        if (!items)
            return false;
        extents->items = items;
        extents->capacity *= 2;
    }
    split_at(extents, start);
    split_at(extents, end);
    return true;
}

static bool are_alike(const struct extent *a, const struct extent *b)
{
    return a->valid == b->valid && a->writer == b->writer && a->is_defined == b->is_defined;
}

void extents_join(struct extents *extents, size_t start, size_t end)
{
    struct extent *kept = extents_find(extents, start ? start - 1 : 0), *next = kept + 1;
    const struct extent *past = extents->items + extents->count;
    for (; next < past && next->start <= end; next++) {
        if (are_alike(kept, next))
            kept->end = next->end;
        else
            *++kept = *next;
    }
    if (next == kept + 1)
        return;
    memmove(kept + 1, next, (size_t)(past - next) * sizeof *next);
    extents->count -= (size_t)(next - kept - 1);
}
