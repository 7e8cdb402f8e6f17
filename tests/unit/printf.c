/* The host's formatter takes bytes that a faulty kernel may have overwritten. */
#include "support.h"

#include "formats/printf.h"

#include <stdlib.h>
#include <string.h>

static struct bytes sample_buffer(void)
{
    struct bytes buffer = {0};
    struct printf_header header = {0};
    bytes_append(&buffer, &header, sizeof header);
    bytes_append_string(&buffer, "%s=%v2hhd;");
    bytes_append_u32(&buffer, 2);
    bytes_append_u32(&buffer, PRINTF_STRING | 64 << PRINTF_BITS_SHIFT | 1 << PRINTF_ELEMENTS_SHIFT);
    bytes_append_string(&buffer, "pair");
    bytes_append_u32(&buffer, PRINTF_INTEGER | 8 << PRINTF_BITS_SHIFT | 2 << PRINTF_ELEMENTS_SHIFT);
    bytes_append_u64(&buffer, 0xff);
    bytes_append_u64(&buffer, 7);
    assert_false(buffer.failed);
    printf_buffer_init(buffer.data, buffer.size);
    ((struct printf_header *)buffer.data)->claimed = buffer.size - sizeof header;
    return buffer;
}

static void test_a_record_cut_short_is_reported(void **state)
{
    (void)state;
    struct bytes buffer = sample_buffer(), text = {0};
    assert_true(printf_buffer_format(buffer.data, buffer.size, &text));
    assert_string_equal(text.data, "pair=-1,7;");
    for (size_t size = 0; size < buffer.size; size++)
        assert_false(printf_buffer_format(buffer.data, size, &text));
    for (struct printf_header *header = (struct printf_header *)buffer.data; --header->claimed;)
        assert_false(printf_buffer_format(buffer.data, buffer.size, &text));
    bytes_free(&text);
    bytes_free(&buffer);
}

static void test_a_damaged_byte_gives_bounded_text(void **state)
{
    (void)state;
    struct bytes buffer = sample_buffer();
    char *copy = malloc(buffer.size);
    assert_non_null(copy);
    for (size_t position = 0; position < buffer.size; position++) {
        for (int value = 0; value < 256; value++) {
            struct bytes text = {0};
            memcpy(copy, buffer.data, buffer.size);
            copy[position] = (char)value;
            printf_buffer_format(copy, buffer.size, &text);
            /* One byte can make a width of two digits, for each of two elements. */
            assert_in_range(text.size, 0, 2 * 99 + buffer.size);
            bytes_free(&text);
        }
    }
    free(copy);
    bytes_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_record_cut_short_is_reported),
        cmocka_unit_test(test_a_damaged_byte_gives_bounded_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
