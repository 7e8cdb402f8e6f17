/* What every file of the library starts with. The library holds scalar forms with generic pointers; derive.c makes
 * the other forms from them. */
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#include "../primitives.h"

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline, unused))
/* For rare arguments. The vectoriser calls such a function lane by lane. */
#define SLOW_PATH static __attribute__((overloadable, cold, noinline))
