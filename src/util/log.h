/* Messages on standard error, as far as WEFT_LOG asks for them. */
#pragma once

#include <stdbool.h>

enum log_level { LOG_ALWAYS, LOG_ERROR, LOG_INFO, LOG_DEBUG };

bool log_enabled(enum log_level level);
/* Writes "weft: ", the text and a newline at once. LOG_ALWAYS is only for what no error code can tell. */
__attribute__((format(printf, 2, 3))) void log_message(enum log_level level, const char *format, ...);
