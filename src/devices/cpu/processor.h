/* All that differs between x86-64 and AArch64 on the host's side. */
#pragma once

#include "core/backend.h"

/* The best that this processor runs and the settings allow. */
enum cpu_level processor_level(void);
/* Sets the name, the vendor and the UUID. */
void processor_describe(struct device_description *description);

#if defined(__x86_64__)
#include <emmintrin.h>

/* Round to nearest, keep denormals, mask all exceptions. The low bits are only sticky flags. */
enum { KERNEL_FLOAT_MODE = 0x1f80, FLOAT_FLAGS = 0x3f, FLUSH_DENORMALS = 0x8040 /* results and operands */ };

static inline unsigned float_mode(void)
{
    return _mm_getcsr();
}

static inline void set_float_mode(unsigned mode)
{
    _mm_setcsr(mode);
}

/* Copies 16 bytes to an aligned address, past the caches. */
static inline void stream_16_bytes(char *to, const char *from)
{
    _mm_stream_si128((__m128i *)to, _mm_loadu_si128((const __m128i *)from));
}

/* Orders such copies before later stores. */
static inline void end_streaming(void)
{
    _mm_sfence();
}

#elif defined(__aarch64__)
#include <string.h>

enum { KERNEL_FLOAT_MODE = 0, FLOAT_FLAGS = 0, FLUSH_DENORMALS = 1 << 24 };

static inline unsigned float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}

static inline void set_float_mode(unsigned mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode));
}

/* These processors notice by themselves that whole lines are being replaced. */
static inline void stream_16_bytes(char *to, const char *from)
{
    memcpy(to, from, 16);
}

static inline void end_streaming(void)
{
}

#else
#error "Weft's CPU device needs x86-64 or AArch64"
#endif
