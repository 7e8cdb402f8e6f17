/* See text.h. */
#include "compiler/front/text.h"

#include "util/text.h"

enum { DOS_END_OF_FILE = 0x1A };

static bool is_wide(struct span text)
{
    const unsigned char *start = (const unsigned char *)text.data;
    if (text.size >= 2 && ((start[0] == 0xFF && start[1] == 0xFE) || (start[0] == 0xFE && start[1] == 0xFF)))
        return true;
    if (text.size >= 4 && memcmp(start, "\0\0\xFE\xFF", 4) == 0)
        return true;
    /* Without a mark, ASCII shows as a NUL in every other byte. */
    bool alternates = text.size >= 16;
    for (size_t i = 1; alternates && i < 16; i++)
        alternates = !start[i] != !start[i - 1];
    return alternates;
}

void text_append_clean(struct bytes *out, struct span text)
{
    if (is_wide(text)) {
        bytes_printf(out, "#error this text is encoded as UTF-16 or UTF-32; save it as UTF-8\n");
        return;
    }
    while (text.size && (!text.data[text.size - 1] || text.data[text.size - 1] == DOS_END_OF_FILE))
        text.size--;

    /* Programs join files, so a mark may come anywhere. Only within a string can it be meant. */
    bool in_string = false;
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        char letter = text.data[i];
        in_string = letter != '\n' && in_string != (letter == '"');
        bool is_mark = !in_string && text.size - i >= 3 && memcmp(text.data + i, BYTE_ORDER_MARK, 3) == 0;
        if (letter && !is_mark)
            continue;
        bytes_append(out, text.data + start, i - start);
        i += is_mark ? 2 : 0;
        start = i + 1;
    }
    bytes_append(out, text.data + start, text.size - start);
}
