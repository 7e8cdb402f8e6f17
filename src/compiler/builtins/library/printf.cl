/* Writes the record of one call of printf. builtins/printf.c turns each call into one of `__weft_printf`. */
#include "formats/kernel_printf.h"
#include "library.h"

/* Counts bytes, and stores them too if it has somewhere to. */
struct writer {
    global uchar *start;
    ulong size;
};

HELPER void put(private struct writer *writer, ulong value, uint bytes)
{
    if (writer->start) {
        ROLLED_FOR (uint i = 0; i < bytes; i++)
            writer->start[writer->size + i] = (uchar)(value >> 8 * i);
    }
    writer->size += bytes;
}

HELPER void put_string(private struct writer *writer, const char *text, ulong limit)
{
    ulong length = 0;
    while (text && length < limit && text[length])
        length++;
    put(writer, length, sizeof(ulong));
    ROLLED_FOR (ulong i = 0; i < length; i++)
        put(writer, text[i], 1);
    put(writer, 0, 1);
}

HELPER bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

HELPER bool is_modifier(char c)
{
    return is_digit(c) || c == '-' || c == '+' || c == ' ' || c == '#' || c == '.' || c == 'v' || c == 'h' ||
           c == 'l' || c == 'z' || c == 't';
}

/* Steps past the next conversion that takes an argument. Returns how many bytes of a string it prints, or -1 if it
 * prints none: only the format tells whether a pointer may be followed, and how far. */
HELPER long next_string_limit(const char *private *format)
{
    const char *cursor = *format;
    while (*cursor) {
        if (*cursor++ != '%')
            continue;
        long limit = INT_MAX;
        bool in_precision = false;
        for (; is_modifier(*cursor); cursor++) {
            if (in_precision && is_digit(*cursor) && limit < INT_MAX)
                limit = limit * 10 + (*cursor - '0');
            if (*cursor == '.') {
                in_precision = true;
                limit = 0;
            }
        }
        char letter = *cursor;
        cursor += letter != 0;
        if (letter != '%') {
            *format = cursor;
            return letter == 's' ? limit : -1;
        }
    }
    *format = cursor;
    return -1;
}

/* Each argument is a word with its type, then a word per element. Pointers are generic. */
HELPER void put_record(private struct writer *writer, const char *format, const private ulong *words, uint count)
{
    put_string(writer, format, ULONG_MAX);
    put(writer, count, sizeof(uint));
    for (; count; count--) {
        uint type = (uint)*words++, elements = type >> PRINTF_ELEMENTS_SHIFT;
        long limit = next_string_limit(&format);
        if (limit >= 0 && (type & PRINTF_FIELD_MASK) == PRINTF_POINTER) {
            put(writer, type - PRINTF_POINTER + PRINTF_STRING, sizeof(uint));
            put_string(writer, (const char *)*words, limit);
        } else {
            put(writer, type, sizeof(uint));
            ROLLED_FOR (uint i = 0; i < elements; i++)
                put(writer, words[i], sizeof(ulong));
        }
        words += elements;
    }
}

/* The first pass measures the record, and the second writes it. */
SLOW_PATH int append_record(global struct printf_header *header, ulong format, const private ulong *words, uint count)
{
    struct writer writer = {0};
    ROLLED_FOR (;;) {
        put_record(&writer, (const char *)format, words, count);
        if (writer.start)
            return 0;
        ulong offset = __atomic_fetch_add(&header->claimed, writer.size, __ATOMIC_RELAXED);
        if (offset + writer.size > header->capacity) {
            if (offset <= header->capacity)
                header->end = offset;
            return -1;
        }
        writer = (struct writer){(global uchar *)(header + 1) + offset, 0};
    }
}

int __weft_printf(ulong format, const private ulong *words, uint count)
{
    global struct printf_header *header = __weft_printf_buffer();
    return header && format ? append_record(header, format, words, count) : -1;
}
