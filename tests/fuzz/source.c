/* Fuzzes what Weft itself does to source text: cleaning it for Clang, and for a vendor's compiler putting in the
 * includes and outlining the conditions. The input is the options, two files and the source, separated by NULs. */
#include "compiler/front/text.h"
#include "core/includes.h"
#include "core/source_outline.h"
#include "formats/compile_request.h"
#include "input.h"

static const char *files[2];
static struct bytes headers;

/* The last letter of a path says which file it is. */
static bool read_file(const char *path, struct bytes *answer)
{
    unsigned index = *path ? (unsigned)(path[strlen(path) - 1] - 'a') : UINT_MAX;
    if (index >= COUNT_OF(files))
        return false;
    bytes_append_hash(answer, (struct hash){{(uint8_t)index}});
    bytes_append(answer, files[index], strlen(files[index]));
    return true;
}

static void set_up(void)
{
    includes_redirect(read_file);
    build_input_write(&headers, "embedded", string_span(""));
    save_seed(NO_CHOICE, LITERAL("-I one -I'/t\"o'\0"
                                 "\xef\xbb\xbf#pragma once\n#include \"b\" // \"\r\n\0"
                                 " # include <a>\n/*\n#include \"a\" */ '\\''\0"
                                 "#if A /* b */ \\\n#define C\n#else\nx\n#endif\n#include \"x/a\"\n#include "
                                 "</b>\n#include \"embedded\"\n\"\xef\xbb\xbf\"\x1a"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    struct bytes clean = {0}, expanded = {0}, outline = {0};
    text_append_clean(&clean, input.rest);
    require(strlen(clean.data) == clean.size);
    const char *options = next_text();
    files[0] = next_text();
    files[1] = next_text();
    struct span source = next_span(size);
    includes_expand(source, options, bytes_span(&headers), &expanded);
    require(memchr(source.data, '#', source.size) || expanded.size <= source.size);
    source_outline(source, &outline);
    bytes_free(&outline);
    bytes_free(&clean);
    bytes_free(&expanded);
    return 0;
}
