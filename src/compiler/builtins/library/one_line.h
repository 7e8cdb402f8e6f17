/* A short way to define a built-in that is one expression, and integers for the full product of two longs. */
#pragma once

#include "library.h"

typedef _BitInt(128) int128;
typedef unsigned _BitInt(128) uint128;

#define ONE_LINE(result, name, parameters, value) \
    BUILTIN result name parameters \
    { \
        return value; \
    }
