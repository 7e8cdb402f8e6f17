/* Fuzzes the records that kernels leave for printf. The first byte says what the rest is: a buffer with its header, or
 * a format and its arguments. */
#include "formats/printf.h"
#include "input.h"

enum { BUFFER, ONE_CALL, CHOICES };

static void append_argument(struct bytes *out, enum printf_kind kind, unsigned bits, unsigned elements)
{
    bytes_append_u32(out, kind | bits << PRINTF_BITS_SHIFT | elements << PRINTF_ELEMENTS_SHIFT);
    if (kind == PRINTF_STRING)
        bytes_append_string(out, "text");
    for (unsigned i = 0; kind != PRINTF_STRING && i < elements; i++)
        bytes_append_u64(out, 0xc008000000000041);
}

static void append_call(struct bytes *buffer, const char *format, struct span arguments)
{
    bytes_extend(buffer, sizeof(struct printf_header));
    bytes_append_string(buffer, format);
    bytes_append(buffer, arguments.data, arguments.size);
    printf_buffer_init(buffer->data, buffer->size);
    ((struct printf_header *)buffer->data)->claimed = buffer->size - sizeof(struct printf_header);
}

static void set_up(void)
{
    static const char format[] = "%-+8.3hhd %#v2hlf %c%% %.2s %p";
    struct bytes arguments = {0}, seed = {0}, text = {0};
    bytes_append_u32(&arguments, 5);
    append_argument(&arguments, PRINTF_INTEGER, 32, 1);
    append_argument(&arguments, PRINTF_REAL, 32, 2);
    append_argument(&arguments, PRINTF_INTEGER, 8, 1);
    append_argument(&arguments, PRINTF_STRING, 64, 1);
    append_argument(&arguments, PRINTF_POINTER, 64, 1);
    append_call(&seed, format, bytes_span(&arguments));
    require(printf_buffer_format(seed.data, seed.size, &text) && strstr(text.data, " A% te 0x"));
    save_written_seed(BUFFER, &seed);
    bytes_append(&seed, format, sizeof format);
    bytes_append(&seed, arguments.data, arguments.size);
    save_written_seed(ONE_CALL, &seed);
    bytes_free(&arguments);
    bytes_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    struct bytes buffer = {0}, text = {0};
    if (next_byte() % CHOICES == ONE_CALL) {
        const char *format = next_text();
        append_call(&buffer, format, input.rest);
    } else {
        bytes_append(&buffer, input.rest.data, input.rest.size);
    }
    void *exact = duplicate_bytes(buffer.data, buffer.size);
    printf_buffer_format(exact, buffer.size, &text);
    free(exact);
    bytes_free(&buffer);
    bytes_free(&text);
    return 0;
}
