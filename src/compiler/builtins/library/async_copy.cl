/* Copies between global and local memory by a whole group. Each work-item copies its share at once, so waiting for
 * an event is a barrier. */
#include "collective.h"

/* Named like Clang's type, for the mangled symbols; it is passed as a pointer. */
typedef union __attribute__((transparent_union)) ocl_event {
  private
    void *unused;
} event;

/* An element is `parts` units, which go to neighbouring work-items. */
#define COPY_UNITS(unit, to_space, from_space) \
    SHARED_HELPER void copy_units(to_space unit *to, size_t to_stride, const from_space unit *from, \
                                  size_t from_stride, size_t count, size_t parts) \
    { \
        ROLLED_FOR (size_t first = 0; first < count * parts; first += group_item_count()) { \
            size_t i = first + group_item(), element = i / parts * parts; \
            if (i < count * parts) \
                to[i + element * (to_stride - 1)] = from[i + element * (from_stride - 1)]; \
        } \
    }
#define COPY_BOTH_WAYS(unit) \
    COPY_UNITS(unit, local, global); \
    COPY_UNITS(unit, global, local)
COPY_BOTH_WAYS(uchar);
COPY_BOTH_WAYS(ushort);
COPY_BOTH_WAYS(uint);
COPY_BOTH_WAYS(ulong);

/* The stride applies to the global side. The event returned must differ from 0, which means none. */
#define ASYNC_COPY(type, unit, to_space, to_stride, from_space, from_stride) \
    BUILTIN private void *async_work_group_strided_copy(to_space type *to, const from_space type *from, size_t count, \
                                                        size_t stride, UNUSED event event) \
    { \
        copy_units((to_space unit *)to, to_stride, (const from_space unit *)from, from_stride, count, \
                   sizeof(type) / sizeof(unit)); \
        return (private void *)1; \
    } \
    BUILTIN private void *async_work_group_copy(to_space type *to, const from_space type *from, size_t count, \
                                                event event) \
    { \
        return async_work_group_strided_copy(to, from, count, 1, event); \
    }
#define ASYNC_COPIES(type, unit) \
    ASYNC_COPY(type, unit, local, 1, global, stride); \
    ASYNC_COPY(type, unit, global, stride, local, 1)
#define ASYNC_COPIES_OF_ALL_WIDTHS(type, unit, ...) \
    ASYNC_COPIES(type, unit); \
    ASYNC_COPIES(type##2, unit); \
    ASYNC_COPIES(type##3, unit); \
    ASYNC_COPIES(type##4, unit); \
    ASYNC_COPIES(type##8, unit); \
    ASYNC_COPIES(type##16, unit)

COLLECTIVE_TYPES(ASYNC_COPIES_OF_ALL_WIDTHS);

BUILTIN void wait_group_events(UNUSED int count, UNUSED event *events)
{
    __weft_barrier();
}
