/* What is known about each byte range of a root memory object. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A bit for each memory domain of a context. */
__extension__ typedef unsigned __int128 domain_set;

enum { HOST_DOMAIN = 0, MAX_DOMAINS = 8 * sizeof(domain_set) };

static inline domain_set domain_bit(unsigned domain)
{
    return (domain_set)1 << domain;
}

struct extent {
    domain_set valid; /* where the bytes are, or will be once `writer` and the moves under way have finished */
    size_t start, end;
    struct command *writer; /* unfinished, or NULL; it waits for all earlier writers of these bytes */
    bool is_defined;        /* it has been written; then it is lost if it is valid nowhere */
};

/* Covers the whole object, in order and without gaps. */
struct extents {
    struct extent *items;
    size_t count, capacity;
};

bool extents_init(struct extents *extents, struct extent whole);
/* The one that holds the byte at `offset`. */
struct extent *extents_find(const struct extents *extents, size_t offset);
/* Makes `start` and `end` boundaries. False when out of memory. */
bool extents_split(struct extents *extents, size_t start, size_t end);
/* Joins equal neighbours, within the range and at both its ends. */
void extents_join(struct extents *extents, size_t start, size_t end);

/* Each extent that overlaps the range, which is not empty. The body must not split or join. */
#define FOR_EACH_EXTENT(extent, extents, first, past) \
    for (struct extent * (extent) = extents_find(extents, first); \
         (extent) < (extents)->items + (extents)->count && (extent)->start < (past); (extent)++)
