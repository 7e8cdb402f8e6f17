/* What the commands of `weft` share. */
#pragma once

enum { STATUS_SUCCESS, STATUS_FAILURE, STATUS_USAGE };

/* Prints one line on standard error, and returns `status`. */
__attribute__((format(printf, 2, 3))) int complain(int status, const char *format, ...);

/* Each command gets the arguments after its name, and returns the exit status. */
int list_devices(int count, char **arguments);
int explain(int count, char **arguments);
