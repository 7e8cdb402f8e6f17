/* See bytes.h. */
#include "util/bytes.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `size` more bytes and the NUL. */
static bool reserve(struct bytes *bytes, size_t size)
{
    if (size >= SIZE_MAX / 4 - bytes->size)
        bytes->failed = true;
    if (bytes->failed)
        return false;
    size_t needed = bytes->size + size + 1;
    if (needed <= bytes->capacity)
        return true;
    size_t capacity = needed > 2 * bytes->capacity ? needed + 64 : 2 * bytes->capacity;
    char *data = realloc(bytes->data, capacity);
    if (!data) {
        bytes->failed = true;
        return false;
    }
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

void *bytes_extend(struct bytes *bytes, size_t size)
{
    if (!reserve(bytes, size))
        return NULL;
    bytes->size += size;
    bytes->data[bytes->size] = 0;
    return bytes->data + bytes->size - size;
}

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    void *end = bytes_extend(bytes, size);
    if (end && size)
        memcpy(end, data, size);
}

void bytes_append_u32(struct bytes *bytes, uint32_t value)
{
    value = htole32(value);
    bytes_append(bytes, &value, sizeof value);
}

void bytes_append_u64(struct bytes *bytes, uint64_t value)
{
    value = htole64(value);
    bytes_append(bytes, &value, sizeof value);
}

void bytes_append_block(struct bytes *bytes, const void *data, size_t size)
{
    bytes_append_u64(bytes, size);
    bytes_append(bytes, data, size);
    bytes_append(bytes, "", 1);
}

void bytes_append_string(struct bytes *bytes, const char *text)
{
    bytes_append_block(bytes, text, strlen(text));
}

void bytes_vprintf(struct bytes *bytes, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        bytes->failed = true;
    else if (reserve(bytes, (size_t)length))
        bytes->size += (size_t)vsnprintf(bytes->data + bytes->size, (size_t)length + 1, format, arguments);
}

void bytes_printf(struct bytes *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bytes_vprintf(bytes, format, arguments);
    va_end(arguments);
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}

void *duplicate_bytes(const void *data, size_t size)
{
    void *copy = size ? malloc(size) : NULL;
    return copy ? memcpy(copy, data, size) : NULL;
}

const void *read_bytes(struct reader *reader, size_t size)
{
    if (size > reader->rest.size)
        reader->failed = true;
    if (reader->failed)
        return NULL;
    const char *data = reader->rest.data;
    if (size)
        reader->rest = (struct span){data + size, reader->rest.size - size};
    return data;
}

uint32_t read_u32(struct reader *reader)
{
    uint32_t value = 0;
    const void *data = read_bytes(reader, sizeof value);
    if (data)
        memcpy(&value, data, sizeof value);
    return le32toh(value);
}

uint64_t read_u64(struct reader *reader)
{
    uint64_t low = read_u32(reader);
    return low | (uint64_t)read_u32(reader) << 32;
}

struct span read_block(struct reader *reader)
{
    uint64_t size = read_u64(reader);
    const char *data = read_bytes(reader, size);
    const char *end = read_bytes(reader, 1);
    if (!end || *end) {
        reader->failed = true;
        return (struct span){"", 0};
    }
    return (struct span){data, size};
}

const char *read_string(struct reader *reader)
{
    return read_block(reader).data;
}
