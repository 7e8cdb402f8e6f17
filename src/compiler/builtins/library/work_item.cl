/* Work-item functions, barriers, fences, and address spaces. */
#include "library.h"

/* The primitives take a literal. Once this is inlined, a literal `dimension` leaves just one of them. */
#define BY_DIMENSION(name, primitive, beyond) \
    BUILTIN size_t name(uint dimension) \
    { \
        size_t x = primitive(0), y = primitive(1), z = primitive(2); \
        return dimension == 0 ? x : dimension == 1 ? y : dimension == 2 ? z : (beyond); \
    }

BY_DIMENSION(get_global_id, __weft_global_id, 0)
BY_DIMENSION(get_local_id, __weft_local_id, 0)
BY_DIMENSION(get_group_id, __weft_group_id, 0)
BY_DIMENSION(get_global_offset, __weft_global_offset, 0)
BY_DIMENSION(get_global_size, __weft_global_size, 1)
BY_DIMENSION(get_local_size, __weft_local_size, 1)
BY_DIMENSION(get_enqueued_local_size, __weft_enqueued_local_size, 1)
BY_DIMENSION(get_num_groups, __weft_group_count, 1)

BUILTIN uint get_work_dim(void)
{
    return __weft_work_dim();
}

BUILTIN size_t get_global_linear_id(void)
{
    size_t x = __weft_global_id(0) - __weft_global_offset(0), y = __weft_global_id(1) - __weft_global_offset(1),
           z = __weft_global_id(2) - __weft_global_offset(2);
    return (z * __weft_global_size(1) + y) * __weft_global_size(0) + x;
}

BUILTIN size_t get_local_linear_id(void)
{
    return (__weft_local_id(2) * __weft_local_size(1) + __weft_local_id(1)) * __weft_local_size(0) + __weft_local_id(0);
}

/* Another group sees global memory in order only after a real fence. */
HELPER void fence_global(cl_mem_fence_flags flags)
{
    if (flags & ~CLK_LOCAL_MEM_FENCE)
        __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

BUILTIN void barrier(cl_mem_fence_flags flags)
{
    (void)flags;
    __weft_barrier();
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags)
{
    barrier(flags);
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope)
{
    bool beyond_group = scope == memory_scope_device || scope == memory_scope_all_devices;
    if (beyond_group)
        fence_global(flags);
    __weft_barrier();
    if (beyond_group)
        fence_global(flags);
}

#define FENCE(name, order) \
    BUILTIN void name(cl_mem_fence_flags flags) \
    { \
        (void)flags; \
        __atomic_thread_fence(order); \
    }

FENCE(mem_fence, __ATOMIC_ACQ_REL)
FENCE(read_mem_fence, __ATOMIC_ACQUIRE)
FENCE(write_mem_fence, __ATOMIC_RELEASE)

enum { SPACE_PRIVATE = 0, SPACE_GLOBAL = 1, SPACE_LOCAL = 3 };

/* Clang calls these for to_global, to_local and to_private. */
#define NARROW_POINTER(name, space, number) \
    space void *name(void *pointer) \
    { \
        return __weft_address_space((size_t)pointer) == (number) ? (space void *)pointer : (space void *)0; \
    }

NARROW_POINTER(__to_global, global, SPACE_GLOBAL)
NARROW_POINTER(__to_local, local, SPACE_LOCAL)
NARROW_POINTER(__to_private, private, SPACE_PRIVATE)

BUILTIN cl_mem_fence_flags get_fence(const void *pointer)
{
    return __weft_address_space((size_t)pointer) == SPACE_LOCAL ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
