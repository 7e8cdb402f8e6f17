/* See log.h. */
#include "server/log.h"

#include "net/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void server_log(const char *format, ...)
{
    struct fault line;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    fault_set(&line, "%s", line.text);
    char stamp[32] = "";
    struct tm local;
    /* The journal adds the time itself. */
    if (!getenv("JOURNAL_STREAM") && localtime_r(&(time_t){time(NULL)}, &local))
        (void)strftime(stamp, sizeof stamp, "%F %T ", &local);
    (void)fprintf(stderr, "%sweft: %s\n", stamp, line.text);
}
