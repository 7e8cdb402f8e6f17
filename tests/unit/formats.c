/* Unusual input for the readers of binaries, SPIR-V and includes. */
#include "core/includes.h"
#include "formats/kernel_image.h"
#include "formats/program_binary.h"
#include "formats/spirv.h"
#include "support.h"

#include <stdlib.h>

static bool is_read(struct kernel_info kernel, uint64_t variable_bytes)
{
    struct bytes written = {0};
    struct program_info info;
    kernel.name = kernel.attributes = "";
    program_info_write(&written, &(struct program_info){&kernel, 1, variable_bytes, NULL});
    bool is_valid = program_info_read(bytes_span(&written), &info);
    program_info_free(&info);
    bytes_free(&written);
    return is_valid;
}

static bool is_argument_read(enum argument_kind kind, uint32_t offset, uint32_t size, uint32_t block_bytes)
{
    struct argument_info arguments[] = {{.size = 1, .name = "", .type_name = ""},
                                        {.kind = kind, .offset = offset, .size = size, .name = "", .type_name = ""}};
    return is_read((struct kernel_info){.arguments = arguments, .argument_count = 2, .argument_bytes = block_bytes}, 0);
}

static void arguments_of_a_binary_must_fit_their_kinds_and_their_block(void **state)
{
    (void)state;
    assert_true(is_argument_read(ARGUMENT_VALUE, 128, 3, 131));
    assert_true(is_argument_read(ARGUMENT_GLOBAL, 8, 8, 16));
    assert_true(is_argument_read(ARGUMENT_IMAGE, 8, sizeof(struct kernel_image), 8 + sizeof(struct kernel_image)));
    for (enum argument_kind kind = ARGUMENT_GLOBAL; kind <= ARGUMENT_SAMPLER; kind++) {
        assert_false(is_argument_read(kind, 8, 0, 8));
        assert_false(is_argument_read(kind, 8, 256, 264));
    }
    assert_false(is_argument_read(ARGUMENT_GLOBAL, 4, 8, 12));
    assert_false(is_argument_read(ARGUMENT_GLOBAL, 0, 8, 8));
    assert_false(is_argument_read(ARGUMENT_VALUE, 1, 1, UINT32_MAX));
    assert_false(is_argument_read(ARGUMENT_VALUE, 1, UINT32_MAX - 1, UINT32_MAX));
}

static void kernels_of_a_binary_must_be_such_as_weft_makes(void **state)
{
    (void)state;
    assert_true(is_read((struct kernel_info){.sub_group_size = 16}, 1 << 30));
    assert_false(is_read((struct kernel_info){.sub_group_size = 3}, 0));
    assert_false(is_read((struct kernel_info){.lacks_argument_info = true}, 0));
    assert_false(is_read((struct kernel_info){0}, UINT64_MAX));
}

static void spirv_with_missing_operands_is_copied_as_it_is(void **state)
{
    (void)state;
    /* A memory model, a null of type 1, that integer type without its width, and a null without operands. */
    const uint32_t words[] = {0x07230203, 0x10000,      0, 9,           0, 1 << 16 | 14, 3 << 16 | 46, 1,
                              2,          2 << 16 | 21, 1, 1 << 16 | 46};
    struct bytes module = {.data = duplicate_bytes(words, sizeof words), .size = sizeof words}, simpler = {0};
    assert_null(spirv_prepare(&module));
    spirv_simplify(&module, &simpler);
    assert_true(span_equal(bytes_span(&module), bytes_span(&simpler)));
    bytes_free(&module);
    bytes_free(&simpler);
}

/* Each file but "0" includes the one before it twice, with the line ends of the old Macintosh. */
static bool read_numbered_file(const char *path, struct bytes *answer)
{
    int number = (int)strtol(strrchr(path, '/') + 1, NULL, 10);
    bytes_append_hash(answer, (struct hash){{(uint8_t)number}});
    bytes_printf(answer, number ? "// twice\r#include <%d>\r#include <%d>\r" : "leaf", number - 1, number - 1);
    return true;
}

static void includes_are_put_in_after_any_line_end_and_up_to_the_limit(void **state)
{
    (void)state;
    setenv("WEFT_SOURCE_MIB", "1", 1);
    includes_redirect(read_numbered_file);
    struct bytes small = {0}, huge = {0};
    includes_expand(string_span("\r\n\r#include <1>"), "", (struct span){0}, &small);
    assert_true(strstr(small.data, "leaf") && strstr(small.data, "#line 3 \"<source>\"") &&
                !strstr(small.data, "#inc"));
    assert_false(includes_expand(string_span("#include <60>"), "", (struct span){0}, &huge));
    assert_true(!huge.failed && huge.data[0] == '#' && strstr(huge.data, "1 MiB, which WEFT_SOURCE_MIB sets"));
    bytes_free(&small);
    bytes_free(&huge);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_of_a_binary_must_fit_their_kinds_and_their_block),
        cmocka_unit_test(kernels_of_a_binary_must_be_such_as_weft_makes),
        cmocka_unit_test(spirv_with_missing_operands_is_copied_as_it_is),
        cmocka_unit_test(includes_are_put_in_after_any_line_end_and_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
