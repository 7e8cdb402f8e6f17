/* See object.h. */
#include "core/object.h"

#include "core/callbacks.h"
#include "core/error.h"
#include "core/handles.h"

#include <stdlib.h>

struct destructor {
    struct callback callback;
    struct destructor *next;
    struct object *object;
    void (*notify)(void);
    void *user_data;
};

const void *object_dispatch;
void *object_dispatch_data;
uint32_t object_tag_base = 0x77656600;

void object_init(struct object *object, enum object_type type, void (*destroy)(void *object))
{
    *object = (struct object){.dispatch = object_dispatch,
                              .dispatch_data = object_dispatch_data,
                              .tag = object_tag_base + type,
                              .references = 1,
                              .destroy = destroy};
    handles_add(object);
}

/* A function must be called with its own type. */
static void call_destructor(const struct destructor *destructor)
{
    if (object_is(destructor->object, OBJECT_CONTEXT))
        ((void (*)(cl_context, void *))destructor->notify)((cl_context)destructor->object, destructor->user_data);
    else
        ((void (*)(cl_mem, void *))destructor->notify)((cl_mem)destructor->object, destructor->user_data);
}

static void destroy(struct object *object)
{
    for (struct destructor *destructor = object->destructors, *next; destructor; destructor = next) {
        next = destructor->next;
        call_destructor(destructor);
        free(destructor);
    }
    handles_remove(object);
    /* Volatile, so that the store survives the `free`: a stale handle is then refused while its memory is not reused.
     */
    *(volatile uint32_t *)&object->tag = 0;
    object->destroy(object);
}

static void destroy_posted(struct callback *callback)
{
    destroy(CONTAINER_OF(callback, struct destructor, callback)->object);
}

void object_release(void *handle)
{
    struct object *object = handle;
    if (!object || !object->destroy || atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) != 1)
        return;
    struct destructor *newest = object->destructors;
    if (newest && !callbacks_may_run_here())
        callbacks_post(&newest->callback);
    else
        destroy(object);
}

static bool change_count_above(struct object *object, unsigned floor, int change)
{
    unsigned count = object->references;
    while (count > floor && !atomic_compare_exchange_weak(&object->references, &count, count + change))
        continue;
    return count > floor;
}

bool object_retain_if_alive(void *handle)
{
    return change_count_above(handle, 0, 1);
}

void object_release_unless_last(void *handle)
{
    change_count_above(handle, 1, -1);
}

cl_int object_add_destructor(void *handle, void (*notify)(void), void *user_data)
{
    struct object *object = handle;
    TRY(callbacks_start());
    struct destructor *destructor = malloc(sizeof *destructor);
    if (!destructor)
        return OUT_OF_MEMORY();
    *destructor = (struct destructor){.callback.run = destroy_posted,
                                      .next = object->destructors,
                                      .object = object,
                                      .notify = notify,
                                      .user_data = user_data};
    while (!atomic_compare_exchange_weak(&object->destructors, &destructor->next, destructor))
        ;
    return CL_SUCCESS;
}
