/* See fault.h. */
#include "net/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool fault_set(struct fault *fault, const char *format, ...)
{
    struct fault fresh;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    /* Parts of it come from the other end, and it goes to terminals and logs. */
    for (char *letter = fresh.text; *letter; letter++)
        if ((unsigned char)*letter < ' ' || *letter == 0x7f)
            *letter = '?';
    *fault = fresh;
    return false;
}
