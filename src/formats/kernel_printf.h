/* What a kernel's printf leaves for the host. This header is both C and OpenCL C, so its types are the plain ones.
 *
 * Records follow the header without gaps, in the encodings of util/bytes.h. Each has the format as a string, a 32-bit
 * count of arguments, and for each argument its 32-bit type, then either a string or 64 bits per element. */
#pragma once

struct printf_header {
    unsigned long capacity; /* for records */
    unsigned long claimed;  /* grows with every call, also beyond the capacity */
    unsigned long end;      /* the capacity, or the start of the first record that did not fit */
};

enum printf_kind {
    PRINTF_INTEGER, /* extended with zeros */
    PRINTF_REAL,    /* converted to double */
    PRINTF_POINTER,
    PRINTF_STRING,
};

/* An argument's type has three bytes: the kind, the bits of an element, and the number of elements. */
enum { PRINTF_FIELD_MASK = 0xff, PRINTF_BITS_SHIFT = 8, PRINTF_ELEMENTS_SHIFT = 16 };
