/* A growable byte string, and a bounded reader for one. Both remember a failure, so that a caller can make a
 * series of calls and check once. Integers are little-endian. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeros is the empty string. Once anything was appended, `data` has a NUL after its `size` bytes. */
struct bytes {
    char *data;
    size_t size, capacity;
    bool failed; /* out of memory; later appends do nothing */
};

/* Adds `size` bytes for the caller to fill, and returns the first, or NULL. */
void *bytes_extend(struct bytes *bytes, size_t size);
void bytes_append(struct bytes *bytes, const void *data, size_t size);
void bytes_append_u32(struct bytes *bytes, uint32_t value);
void bytes_append_u64(struct bytes *bytes, uint64_t value);
/* A 64-bit length, the bytes and a NUL: what `read_block` and `read_string` take. */
void bytes_append_block(struct bytes *bytes, const void *data, size_t size);
void bytes_append_string(struct bytes *bytes, const char *text);
__attribute__((format(printf, 2, 3))) void bytes_printf(struct bytes *bytes, const char *format, ...);
__attribute__((format(printf, 2, 0))) void bytes_vprintf(struct bytes *bytes, const char *format, va_list arguments);
void bytes_free(struct bytes *bytes);

/* A copy for `free`. NULL if `size` is 0 or memory is short. */
void *duplicate_bytes(const void *data, size_t size);

/* Bytes that belong to someone else. */
struct span {
    const char *data;
    size_t size;
};

static inline struct span bytes_span(const struct bytes *bytes)
{
    return (struct span){bytes->data, bytes->size};
}

static inline struct span string_span(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

struct reader {
    struct span rest;
    bool failed; /* read past the end; later reads give zeros and empty strings */
};

/* Returns NULL if fewer than `size` bytes are left. */
const void *read_bytes(struct reader *reader, size_t size);
uint32_t read_u32(struct reader *reader);
uint64_t read_u64(struct reader *reader);
/* The results point into the reader's input and are followed by a NUL. */
struct span read_block(struct reader *reader);
const char *read_string(struct reader *reader);
