/* What every OpenCL handle begins with: the loader's two words, a type tag and a reference count. */
#pragma once

#include "core/opencl.h"

#include <stdatomic.h>
#include <stdbool.h>

enum object_type {
    OBJECT_PLATFORM,
    OBJECT_DEVICE,
    OBJECT_CONTEXT,
    OBJECT_QUEUE,
    OBJECT_MEMORY,
    OBJECT_SAMPLER,
    OBJECT_PROGRAM,
    OBJECT_KERNEL,
    OBJECT_EVENT,
    OBJECT_COMMAND_BUFFER,
};

struct object {
    const void *dispatch;
    void *dispatch_data; /* the loader's, under cl_khr_icd 2.0 */
    uint32_t tag;        /* object_tag_base plus the type; 0 once destroyed */
    atomic_uint references;
    void (*destroy)(void *object);
    _Atomic(struct destructor *) destructors; /* the application's, newest first */
    struct object *next_tracked;              /* see handles.h */
};

/* What new objects get as their first two words. */
extern const void *object_dispatch;
extern void *object_dispatch_data;
/* Changes in a forked child, which makes every inherited handle but the platform and its devices invalid. */
extern uint32_t object_tag_base;

/* Gives the object one reference. `destroy` frees it after the last, on any thread, with no lock held. An
 * object without `destroy` lives for ever, and its count stays 1. */
void object_init(struct object *object, enum object_type type, void (*destroy)(void *object));

static inline bool object_is(const void *handle, enum object_type type)
{
    return handle && ((const struct object *)handle)->tag == object_tag_base + type;
}

/* Returns `handle`. Both take any handle, and do nothing with NULL. */
static inline void *object_retain(void *handle)
{
    if (handle && ((struct object *)handle)->destroy)
        atomic_fetch_add_explicit(&((struct object *)handle)->references, 1, memory_order_relaxed);
    return handle;
}

void object_release(void *handle);

/* For an object that is only known from a list which its `destroy` takes it out of. */
bool object_retain_if_alive(void *handle);
void object_release_unless_last(void *handle);

/* `notify` is really a `void (*)(HANDLE, void *user_data)`. It is called before the object is destroyed. */
cl_int object_add_destructor(void *handle, void (*notify)(void), void *user_data);
