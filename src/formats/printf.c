/* Turns the records of a printf buffer into text. The C library formats each element, from a conversion that is
 * rebuilt here, so no format of the user's reaches it. A conversion that is malformed or does not suit its argument is
 * printed as it stands. */
#include "formats/printf.h"

#include "util/arithmetic.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FIELD = 1 << 16 };

struct conversion {
    char flags[sizeof "-+ #0"];
    int width, precision; /* a precision of -1 is none */
    int bits;             /* that the length modifier asks for */
    char letter;
};

struct argument {
    enum printf_kind kind;
    unsigned bits, elements;
    const char *data; /* the string, or the elements */
};

void printf_buffer_init(void *buffer, size_t size)
{
    size_t capacity = size - sizeof(struct printf_header);
    *(struct printf_header *)buffer = (struct printf_header){.capacity = capacity, .end = capacity};
}

static int parse_number(const char **cursor)
{
    int value = 0;
    for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        if (value <= MAX_FIELD)
            value = value * 10 + (**cursor - '0');
    return value;
}

static int parse_length(const char **cursor)
{
    static const struct {
        char text[3];
        int bits;
    } lengths[] = {{"hh", 8}, {"hl", 32}, {"h", 16}, {"ll", 64}, {"l", 64}, {"z", 64}, {"t", 64}};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        size_t length = strlen(lengths[i].text);
        if (strncmp(*cursor, lengths[i].text, length) == 0) {
            *cursor += length;
            return lengths[i].bits;
        }
    }
    return 32;
}

/* `cursor` starts after the percent sign and ends after the conversion. */
static struct conversion parse_conversion(const char **cursor)
{
    struct conversion conversion = {.precision = -1};
    for (size_t count = 0; **cursor && strchr("-+ #0", **cursor); ++*cursor)
        if (!strchr(conversion.flags, **cursor))
            conversion.flags[count++] = **cursor;
    conversion.width = parse_number(cursor);
    if (**cursor == '.') {
        ++*cursor;
        conversion.precision = parse_number(cursor);
    }
    if (**cursor == 'v') { /* The argument knows its own number of elements. */
        ++*cursor;
        parse_number(cursor);
    }
    conversion.bits = parse_length(cursor);
    conversion.letter = **cursor;
    *cursor += **cursor != '\0';
    return conversion;
}

static struct argument read_argument(struct reader *reader)
{
    uint32_t type = read_u32(reader);
    struct argument argument = {
        .kind = type & PRINTF_FIELD_MASK,
        .bits = type >> PRINTF_BITS_SHIFT & PRINTF_FIELD_MASK,
        .elements = type >> PRINTF_ELEMENTS_SHIFT & PRINTF_FIELD_MASK,
    };
    if (argument.kind > PRINTF_STRING || argument.bits < 1 || argument.bits > 64)
        reader->failed = true;
    else if (argument.kind == PRINTF_STRING)
        argument.data = read_string(reader);
    else
        argument.data = read_bytes(reader, argument.elements * sizeof(uint64_t));
    return argument;
}

static bool suits(const struct conversion *conversion, const struct argument *argument)
{
    static const char *const letters[] = {
        [PRINTF_INTEGER] = "diouxXcp",
        [PRINTF_REAL] = "fFeEgGaA",
        [PRINTF_POINTER] = "diouxXp",
        [PRINTF_STRING] = "s",
    };
    return conversion->letter && strchr(letters[argument->kind], conversion->letter) &&
           conversion->width <= MAX_FIELD && conversion->precision <= MAX_FIELD;
}

static void format_element(struct bytes *text, const struct conversion *conversion, const struct argument *argument,
                           const char *element)
{
    char format[sizeof "%-+ #0*.*lld"];
    int width = conversion->width, precision = conversion->precision;
    bool is_integer = strchr("diouxX", conversion->letter);
    (void)snprintf(format, sizeof format, "%%%s*.*%s%c", conversion->flags, is_integer ? "ll" : "", conversion->letter);

    union {
        uint64_t integer;
        double real;
    } value;
    if (argument->kind == PRINTF_STRING) {
        bytes_printf(text, format, width, precision, element);
        return;
    }
    memcpy(&value, element, sizeof value);
    if (is_integer) {
        unsigned unused = 64 - (unsigned)min_u64(argument->bits, (uint64_t)conversion->bits);
        uint64_t top = value.integer << unused;
        bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';
        bytes_printf(text, format, width, precision, is_signed ? (long long)top >> unused : (long long)(top >> unused));
    } else if (conversion->letter == 'c') {
        bytes_printf(text, format, width, -1, (int)(unsigned char)value.integer);
    } else if (conversion->letter == 'p') {
        char address[sizeof "0x0123456789abcdef"];
        (void)snprintf(address, sizeof address, "0x%llx", (unsigned long long)value.integer);
        bytes_printf(text, "%*s", strchr(conversion->flags, '-') ? -width : width, address);
    } else {
        bytes_printf(text, format, width, precision, value.real);
    }
}

static void format_argument(struct bytes *text, const struct conversion *conversion, const struct argument *argument)
{
    size_t elements = argument->kind == PRINTF_STRING ? 1 : argument->elements;
    for (size_t i = 0; i < elements; i++) {
        if (i)
            bytes_append(text, ",", 1);
        format_element(text, conversion, argument, argument->data + i * sizeof(uint64_t));
    }
}

static void format_record(struct reader *reader, struct bytes *text)
{
    const char *cursor = read_string(reader);
    uint32_t remaining = read_u32(reader);
    while (*cursor && !reader->failed) {
        const char *start = strchrnul(cursor, '%');
        bytes_append(text, cursor, (size_t)(start - cursor));
        if (!*start)
            break;
        cursor = start + 1;
        struct conversion conversion = parse_conversion(&cursor);
        if (conversion.letter == '%') {
            bytes_append(text, "%", 1);
            continue;
        }
        if (remaining) {
            remaining--;
            struct argument argument = read_argument(reader);
            if (!reader->failed && suits(&conversion, &argument)) {
                format_argument(text, &conversion, &argument);
                continue;
            }
        }
        bytes_append(text, start, (size_t)(cursor - start));
    }
    for (; remaining && !reader->failed; remaining--)
        read_argument(reader);
}

bool printf_buffer_format(const void *buffer, size_t size, struct bytes *text)
{
    struct reader reader = {.rest = {buffer, size}};
    const struct printf_header *header = read_bytes(&reader, sizeof *header);
    if (!header || min_u64(header->claimed, header->end) > reader.rest.size)
        return false;
    reader.rest.size = min_u64(header->claimed, header->end);

    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        text->failed = true;
        return false;
    }
    locale_t previous = uselocale(plain);
    while (reader.rest.size && !reader.failed && !text->failed)
        format_record(&reader, text);
    uselocale(previous);
    freelocale(plain);
    return !reader.failed;
}

bool printf_buffer_print(const void *buffer, size_t size)
{
    struct bytes text = {0};
    printf_buffer_format(buffer, size, &text);
    if (text.size) {
        /* Through the stream, so that it keeps its place among the application's own output. */
        (void)fwrite(text.data, 1, text.size, stdout);
        (void)fflush(stdout);
    }
    bool is_whole = !text.failed;
    bytes_free(&text);
    return is_whole;
}
