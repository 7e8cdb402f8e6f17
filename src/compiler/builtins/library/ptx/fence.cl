/* Fences, which cost far less on a GPU if they need reach no further than the group. */
#include "../library.h"

HELPER void fence(cl_mem_fence_flags flags, int order, int scope)
{
    bool beyond_group =
        (flags & ~CLK_LOCAL_MEM_FENCE) && (scope == memory_scope_device || scope == memory_scope_all_devices);
    if (beyond_group)
        __atomic_thread_fence(order);
    else if (order == __ATOMIC_SEQ_CST)
        __asm__ volatile("fence.sc.cta;" ::: "memory");
    else if (order != __ATOMIC_RELAXED)
        __asm__ volatile("fence.acq_rel.cta;" ::: "memory");
}

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, int order, int scope)
{
    if (scope != memory_scope_work_item)
        fence(flags, order, scope);
}

/* Programs of OpenCL 1.x, which has no scopes, rely on these between groups too. */
#define FENCE(name) \
    BUILTIN void name(cl_mem_fence_flags flags) \
    { \
        fence(flags, __ATOMIC_ACQ_REL, memory_scope_device); \
    }

FENCE(mem_fence)
FENCE(read_mem_fence)
FENCE(write_mem_fence)
