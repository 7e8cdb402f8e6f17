/* See log.h. */
#include "util/log.h"

#include "util/bytes.h"
#include "util/settings.h"

#include <stdatomic.h>
#include <stdio.h>

bool log_enabled(enum log_level level)
{
    static atomic_int threshold = -1;
    if (level == LOG_ALWAYS)
        return true;
    if (threshold < 0)
        threshold = (int)setting_number(SETTING_LOG, LOG_ALWAYS);
    return (int)level <= threshold;
}

void log_message(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    struct bytes text = {0};
    va_list arguments;
    va_start(arguments, format);
    bytes_vprintf(&text, format, arguments);
    va_end(arguments);
    /* A message may well be about the lack of memory. */
    char beginning[256] = "";
    va_start(arguments, format);
    if (text.failed)
        (void)vsnprintf(beginning, sizeof beginning, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "weft: %s\n", text.failed ? beginning : text.data);
    bytes_free(&text);
}
