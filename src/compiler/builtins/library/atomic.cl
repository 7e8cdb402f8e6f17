/* Atomic functions, as LLVM's atomic instructions. Every scope is treated as the widest. */
#include "atomic.h"

#define ATOMIC_INTEGERS(X, ...) \
    X(int, __VA_ARGS__); \
    X(uint, __VA_ARGS__); \
    X(long, __VA_ARGS__); \
    X(ulong, __VA_ARGS__)
#define ATOMIC_REALS(X, ...) \
    X(half, __VA_ARGS__); \
    X(float, __VA_ARGS__); \
    X(double, __VA_ARGS__)

/* OpenCL 1.x, whose atomics order nothing. */

#define OLD_UPDATE(type, space, name, operation) \
    BUILTIN type name(space type *object, type operand) \
    { \
        return operation(object, operand, __ATOMIC_RELAXED); \
    }
#define OLD_STEP(type, space, name, operation) \
    BUILTIN type name(space type *object) \
    { \
        return operation(object, 1, __ATOMIC_RELAXED); \
    }
#define OLD_ATOMICS(type, space, prefix) \
    OLD_UPDATE(type, space, prefix##add, __atomic_fetch_add); \
    OLD_UPDATE(type, space, prefix##sub, __atomic_fetch_sub); \
    OLD_UPDATE(type, space, prefix##min, __atomic_fetch_min); \
    OLD_UPDATE(type, space, prefix##max, __atomic_fetch_max); \
    OLD_UPDATE(type, space, prefix##and, __atomic_fetch_and); \
    OLD_UPDATE(type, space, prefix## or, __atomic_fetch_or); \
    OLD_UPDATE(type, space, prefix## xor, __atomic_fetch_xor); \
    OLD_UPDATE(type, space, prefix##xchg, __atomic_exchange_n); \
    OLD_STEP(type, space, prefix##inc, __atomic_fetch_add); \
    OLD_STEP(type, space, prefix##dec, __atomic_fetch_sub); \
    BUILTIN type prefix##cmpxchg(space type *object, type expected, type desired) \
    { \
        __atomic_compare_exchange_n(object, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
        return expected; \
    }
#define OLD_FAMILY(space, prefix) \
    ATOMIC_INTEGERS(OLD_ATOMICS, space, prefix); \
    BUILTIN float prefix##xchg(space float *object, float operand) \
    { \
        return as_float(__atomic_exchange_n((space uint *)object, as_uint(operand), __ATOMIC_RELAXED)); \
    }

OLD_FAMILY(global, atomic_);
OLD_FAMILY(global, atom_);
OLD_FAMILY(local, atomic_);
OLD_FAMILY(local, atom_);
OLD_FAMILY(generic, atomic_);

/* C11. Each function has a form with an order, one with a scope as well, and one with neither. */

#define C11_UPDATE(type, operand_type, name, operation) \
    BUILTIN type name##_explicit(type *object, operand_type operand, int order) \
    { \
        return operation(object, (type)operand, order); \
    } \
    C11_FORMS(type, name, (type * object, operand_type operand), (object, operand))

/* An exchange that never fails spuriously serves as the weak one too. */
#define C11_COMPARE_EXCHANGE(type, name) \
    BUILTIN bool name##_explicit(type *object, type *expected, type desired, int success, int failure) \
    { \
        return __atomic_compare_exchange(object, expected, &desired, false, success, failure); \
    } \
    BUILTIN bool name##_explicit(type *object, type *expected, type desired, int success, int failure, \
                                 UNUSED int scope) \
    { \
        return name##_explicit(object, expected, desired, success, failure); \
    } \
    BUILTIN bool name(type *object, type *expected, type desired) \
    { \
        return name##_explicit(object, expected, desired, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    }

#define C11_COMMON(type, ...) \
    BUILTIN void atomic_init(type *object, type value) \
    { \
        *object = value; \
    } \
    BUILTIN type atomic_load_explicit(type *object, int order) \
    { \
        type value; \
        __atomic_load(object, &value, order); \
        return value; \
    } \
    BUILTIN void atomic_store_explicit(type *object, type desired, int order) \
    { \
        __atomic_store(object, &desired, order); \
    } \
    BUILTIN type atomic_exchange_explicit(type *object, type desired, int order) \
    { \
        type previous; \
        __atomic_exchange(object, &desired, &previous, order); \
        return previous; \
    } \
    C11_FORMS(type, atomic_load, (type * object), (object)); \
    C11_FORMS(void, atomic_store, (type * object, type desired), (object, desired)); \
    C11_FORMS(type, atomic_exchange, (type * object, type desired), (object, desired)); \
    C11_COMPARE_EXCHANGE(type, atomic_compare_exchange_strong); \
    C11_COMPARE_EXCHANGE(type, atomic_compare_exchange_weak); \
    C11_ARITHMETIC(type, type)

#define C11_ARITHMETIC(type, operand_type) \
    C11_UPDATE(type, operand_type, atomic_fetch_add, __atomic_fetch_add); \
    C11_UPDATE(type, operand_type, atomic_fetch_sub, __atomic_fetch_sub); \
    C11_UPDATE(type, operand_type, atomic_fetch_min, __atomic_fetch_min); \
    C11_UPDATE(type, operand_type, atomic_fetch_max, __atomic_fetch_max)

#define C11_BITWISE(type, ...) \
    C11_UPDATE(type, type, atomic_fetch_and, __atomic_fetch_and); \
    C11_UPDATE(type, type, atomic_fetch_or, __atomic_fetch_or); \
    C11_UPDATE(type, type, atomic_fetch_xor, __atomic_fetch_xor)

ATOMIC_INTEGERS(C11_COMMON, );
ATOMIC_INTEGERS(C11_BITWISE, );
ATOMIC_REALS(C11_COMMON, );
/* An `atomic_uintptr_t` takes a `ptrdiff_t`. */
C11_ARITHMETIC(ulong, long);

BUILTIN bool atomic_flag_test_and_set_explicit(int *flag, int order)
{
    return __atomic_exchange_n(flag, 1, order);
}

BUILTIN void atomic_flag_clear_explicit(int *flag, int order)
{
    __atomic_store_n(flag, 0, order);
}

C11_FORMS(bool, atomic_flag_test_and_set, (int *flag), (flag));
C11_FORMS(void, atomic_flag_clear, (int *flag), (flag));

BUILTIN void atomic_work_item_fence(UNUSED cl_mem_fence_flags flags, int order, int scope)
{
    /* That scope orders a work-item's own image accesses, which are plain loads and stores here. */
    if (scope != memory_scope_work_item)
        __atomic_thread_fence(order);
}
