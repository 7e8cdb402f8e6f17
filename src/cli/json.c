/* See json.h. */
#include "cli/json.h"

#include "cli/terminal.h"

#include <string.h>

void json_string(FILE *stream, const char *text)
{
    putc_unlocked('"', stream);
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        int length = printable_bytes(text);
        if (byte == '"' || byte == '\\')
            (void)fprintf(stream, "\\%c", byte);
        else if (!length || byte == '<' || byte == '>' || byte == '&')
            (void)fprintf(stream, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
        else
            for (int i = 0; i < length; i++)
                putc_unlocked(text[i], stream);
        text += length ? length : 1;
    }
    putc_unlocked('"', stream);
}
