/* The log of `weft serve`, which the listener and its workers share. */
#pragma once

/* One line, on standard error. */
__attribute__((format(printf, 1, 2))) void server_log(const char *format, ...);
