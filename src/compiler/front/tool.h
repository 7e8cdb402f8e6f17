/* Other programs, run on bytes in memory and without a shell. */
#pragma once

#include "util/bytes.h"

/* Sets `path` to the program of that name on the PATH, or else in the system's folders. */
bool tool_find(const char *name, struct bytes *path);
/* `arguments` begins with the path and ends with NULL. The program's standard output is appended to `output`, and
 * after a failure its standard error to `log`. */
bool tool_run(const char *const *arguments, struct span input, struct bytes *output, struct bytes *log);
