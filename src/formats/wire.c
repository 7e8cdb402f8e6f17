/* See wire.h. Every field is a 64-bit number, so one loop writes and one reads all messages. */
#include "formats/wire.h"

enum { NUMBER_BYTES = 10, MORE = 0x80, DIGIT = 0x7f, DIGIT_BITS = 7 };
enum { FIELDS_OFFSET = offsetof(struct wire_message, hello) };

_Static_assert(1 + (offsetof(struct wire_message, data) - FIELDS_OFFSET) / sizeof(uint64_t) * NUMBER_BYTES <=
                   WIRE_HEAD_BYTES,
               "the longest head must fit");

static const struct {
    const char *name;
    size_t field_bytes;
} types[WIRE_TYPE_COUNT] = {
#define X(TYPE, name, ...) {#TYPE, sizeof(struct wire_##name)},
    WIRE_MESSAGES(X)
#undef X
};

const char *wire_type_name(enum wire_type type)
{
    return types[type].name;
}

static size_t write_number(char *out, uint64_t number)
{
    size_t size = 0;
    for (; number > DIGIT; number >>= DIGIT_BITS)
        out[size++] = (char)(number | MORE);
    out[size++] = (char)number;
    return size;
}

void bytes_append_number(struct bytes *bytes, uint64_t number)
{
    char digits[NUMBER_BYTES];
    bytes_append(bytes, digits, write_number(digits, number));
}

uint64_t read_number(struct reader *reader)
{
    uint64_t number = 0;
    for (size_t i = 0; !reader->failed && i < reader->rest.size && i < NUMBER_BYTES; i++) {
        uint64_t byte = (unsigned char)reader->rest.data[i];
        if (i == NUMBER_BYTES - 1 && byte > 1)
            break;
        number |= (byte & DIGIT) << DIGIT_BITS * i;
        if (!(byte & MORE)) {
            reader->rest = (struct span){reader->rest.data + i + 1, reader->rest.size - i - 1};
            return number;
        }
    }
    reader->failed = true;
    return 0;
}

struct span wire_write_head(const struct wire_message *message, char head[WIRE_HEAD_BYTES])
{
    size_t size = write_number(head, message->type);
    for (size_t offset = 0; offset < types[message->type].field_bytes; offset += sizeof(uint64_t)) {
        uint64_t field;
        memcpy(&field, (const char *)message + FIELDS_OFFSET + offset, sizeof field);
        size += write_number(head + size, field);
    }
    return (struct span){head, size};
}

bool wire_read(struct span input, struct wire_message *message)
{
    struct reader reader = {.rest = input};
    uint64_t type = read_number(&reader);
    if (type >= WIRE_TYPE_COUNT)
        return false;
    message->type = (enum wire_type)type;
    for (size_t offset = 0; offset < types[type].field_bytes; offset += sizeof(uint64_t)) {
        uint64_t field = read_number(&reader);
        memcpy((char *)message + FIELDS_OFFSET + offset, &field, sizeof field);
    }
    message->data = reader.rest;
    return !reader.failed;
}
