/* The other forms of a C11 atomic function, from the one that takes an order. */
#pragma once

#include "library.h"

#define C11_FORMS(result, name, parameters, arguments) \
    BUILTIN result name##_explicit(UNWRAP parameters, int order, UNUSED int scope) \
    { \
        return name##_explicit(UNWRAP arguments, order); \
    } \
    BUILTIN result name(UNWRAP parameters) \
    { \
        return name##_explicit(UNWRAP arguments, __ATOMIC_SEQ_CST); \
    }
