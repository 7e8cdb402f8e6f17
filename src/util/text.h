/* Small helpers for reading text. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Of UTF-8. Some editors begin a file with it. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* What to skip at the start of `text`. */
static inline size_t byte_order_mark_bytes(const char *text)
{
    return starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

/* -1 if it is none. */
static inline int hex_digit(char letter)
{
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    const char *found = letter ? strchr(digits, letter) : NULL;
    return found ? (int)(found - digits) % 16 : -1;
}
