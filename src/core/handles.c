/* See handles.h. */
#include "core/handles.h"
#include "util/arithmetic.h"

#include <pthread.h>

enum { BUCKET_BITS = 12 };

static atomic_bool is_tracking;

/* Guards the buckets and each object's `next_tracked`. No other lock is taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *buckets[1 << BUCKET_BITS];

/* The child has no use for the parent's objects. */
static void forget_all(void)
{
    pthread_mutex_init(&lock, NULL);
    for (size_t i = 0; i < sizeof buckets / sizeof *buckets; i++)
        buckets[i] = NULL;
}

void handles_start_tracking(void)
{
    if (!atomic_exchange(&is_tracking, true))
        pthread_atfork(NULL, NULL, forget_all);
}

static bool is_tracked(const struct object *object)
{
    return is_tracking && (object_is(object, OBJECT_MEMORY) || object_is(object, OBJECT_SAMPLER));
}

/* The link that points to `handle`, or else the NULL that ends its chain. */
static struct object **find(const void *handle)
{
    struct object **link = &buckets[hash_number((uintptr_t)handle) >> (64 - BUCKET_BITS)];
    while (*link && *link != handle)
        link = &(*link)->next_tracked;
    return link;
}

void handles_add(struct object *object)
{
    if (!is_tracked(object))
        return;
    pthread_mutex_lock(&lock);
    *find(object) = object;
    pthread_mutex_unlock(&lock);
}

void handles_remove(struct object *object)
{
    if (!is_tracked(object))
        return;
    pthread_mutex_lock(&lock);
    struct object **link = find(object);
    if (*link)
        *link = object->next_tracked;
    pthread_mutex_unlock(&lock);
}

bool handle_is_live(const void *candidate, enum object_type type)
{
    pthread_mutex_lock(&lock);
    bool found = *find(candidate) && object_is(candidate, type);
    pthread_mutex_unlock(&lock);
    return found;
}
