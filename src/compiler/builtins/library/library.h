/* What every file of the library starts with. The library holds scalar forms with generic pointers; derive.c makes
 * the other forms from them. */
#pragma once

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#include "../primitives.h"

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline, unused))
/* For rare arguments. The vectoriser calls such a function lane by lane. */
#define SLOW_PATH static __attribute__((overloadable, cold, noinline))
/* A large helper of many overloads. It is inlined into kernels like any other, but not already in the library. */
#define SHARED_HELPER static __attribute__((overloadable, noinline, unused))
#define ROLLED_FOR(...) _Pragma("nounroll") for (__VA_ARGS__)
/* Unrolled once its count is a constant, which may be only in the kernel. */
#define UNROLLED_FOR(...) _Pragma("clang loop unroll(full)") for (__VA_ARGS__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNUSED __attribute__((unused))
#define UNWRAP(...) __VA_ARGS__
