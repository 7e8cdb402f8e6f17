/* Starting Weft's own programs from within an application. */
#pragma once

#include <limits.h>
#include <sys/types.h>

enum { PROGRAM_PATH_BYTES = PATH_MAX + 32 };

/* Where the program should be: in `bin`, beside the library's folder. Call it from a constructor, since the library's
 * name may be relative to the working directory. */
void process_find_program(const char *name, char path[PROGRAM_PATH_BYTES]);
/* The program's standard input is the other end of `socket`. Returns 0 or an error number. */
int process_start(const char *path, pid_t *id, int *socket);
/* Returns how it ended, as `waitpid` tells it. That is 0 where the application ignores SIGCHLD or collects every child
 * itself. */
int process_wait(pid_t id);
