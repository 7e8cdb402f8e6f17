/* A short way to define a built-in that is one expression. */
#pragma once

#include "library.h"

#define ONE_LINE(result, name, parameters, value) \
    BUILTIN result name parameters \
    { \
        return value; \
    }
