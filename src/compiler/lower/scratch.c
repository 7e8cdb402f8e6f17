/* See scratch.h. */
#include "compiler/lower/scratch.h"

#include "util/arithmetic.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 16 };

struct chunk {
    struct chunk *older;
    size_t used, size;
    alignas(max_align_t) char data[];
};

static struct chunk *newest;

void *scratch_allocate(size_t count, size_t size)
{
    size_t bytes = round_up(count * size, alignof(max_align_t));
    if (!newest || newest->size - newest->used < bytes) {
        size_t room = max_u64(bytes, CHUNK_BYTES);
        struct chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk) {
            (void)fputs("out of memory\n", stderr);
            abort();
        }
        chunk->older = newest;
        chunk->size = room;
        newest = chunk;
    }
    newest->used += bytes;
    return newest->data + newest->used - bytes;
}

void scratch_free_all(void)
{
    while (newest) {
        struct chunk *older = newest->older;
        free(newest);
        newest = older;
    }
}

struct map_entry {
    const void *key;
    void *value;
};

static struct map_entry *find_entry(const struct map *map, const void *key)
{
    size_t at = hash_number((uintptr_t)key) >> 32;
    for (;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || entry->key == key)
            return entry;
    }
}

void *map_get(const struct map *map, const void *key)
{
    return map->count ? find_entry(map, key)->value : NULL;
}

void map_set(struct map *map, const void *key, void *value)
{
    if (2 * map->count >= map->capacity) {
        struct map old = *map;
        map->capacity = max_u64(32, 2 * old.capacity);
        map->entries = NEW(struct map_entry, map->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].key)
                *find_entry(map, old.entries[i].key) = old.entries[i];
    }
    struct map_entry *entry = find_entry(map, key);
    map->count += !entry->key;
    *entry = (struct map_entry){key, value};
}

void list_add(struct list *list, void *item)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 4;
        void **items = NEW(void *, list->capacity);
        for (unsigned i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = item;
}

bool list_has(const struct list *list, const void *item)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}

void list_add_once(struct list *list, void *item)
{
    if (!list_has(list, item))
        list_add(list, item);
}
