/* See words.h. */
#include "util/words.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/* Copies one word to `*out`, with a NUL and without its quotes. Returns the rest, or NULL if a quote is left open. */
static const char *copy_word(const char *text, char **out)
{
    char quote = 0;
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        bool escapes = *text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\$`\n", text[1])));
        if (escapes && *++text == '\n')
            continue;
        if (!escapes && *text == quote)
            quote = 0;
        else if (!escapes && !quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *(*out)++ = *text;
    }
    *(*out)++ = 0;
    return quote ? NULL : text;
}

const char *split_words(const char *text, char *out)
{
    while (text && *text)
        text = isspace((unsigned char)*text) ? text + 1 : copy_word(text, &out);
    return text ? out : NULL;
}

void bytes_append_word(struct bytes *line, struct span text)
{
    bytes_printf(line, "'");
    for (size_t i = 0; i < text.size; i++)
        bytes_printf(line, text.data[i] == '\'' ? "'\\''" : "%c", text.data[i]);
    bytes_printf(line, "'");
}
