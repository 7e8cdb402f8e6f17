/* Memory that lasts for one compilation, and containers in it. Running out of it ends the compiler's process, which
 * the library reports as a failed build. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns zeroed memory. */
void *scratch_allocate(size_t count, size_t size);
void scratch_free_all(void);

#define NEW(type, count) ((type *)scratch_allocate(count, sizeof(type)))

/* All zeros is the empty map or list. */
struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* Returns NULL for an absent key. */
void *map_get(const struct map *map, const void *key);
void map_set(struct map *map, const void *key, void *value);

struct list {
    void **items;
    unsigned count, capacity;
};

void list_add(struct list *list, void *item);
bool list_has(const struct list *list, const void *item);
void list_add_once(struct list *list, void *item);

/* Items that the loop's body adds are visited too. */
#define FOR_LIST(type, item, list) \
    for (unsigned item##_index = 0, item##_go = 1; item##_go && item##_index < (list).count; item##_index++) \
        for (type item = (item##_go = 0, (list).items[item##_index]); !item##_go; item##_go = 1)
