/* The weft-compile processes: a few for callers who wait, and one for work in the background. Each starts at first
 * need, serves one caller at a time, and may end whenever it is idle. */
#pragma once

#include "util/bytes.h"

#include <sys/types.h>

struct compiler_process {
    pid_t id; /* 0 if it does not run */
    int socket;
    dev_t socket_device; /* these two tell the socket from a later file of that number */
    ino_t socket_inode;
    bool taken;
};

/* Where weft-compile should be: in `bin`, beside the library's folder. */
const char *compiler_path(void);

/* Waits until one is free. It need not be running. */
struct compiler_process *compiler_process_take(bool background);
void compiler_process_return(struct compiler_process *process);
/* How many threads wait to take the one for the background. */
unsigned compiler_process_background_waiters(void);

/* These are for a process that the caller has taken. */

/* Whether it was started, and `socket` still leads to it: an application may close descriptors that are not its own. */
bool compiler_process_is_connected(const struct compiler_process *process);
/* Returns 0 or an error number. */
int compiler_process_start(struct compiler_process *process);
/* Returns how it ended, as `waitpid` tells it, or 0 if that is unknown. */
int compiler_process_stop(struct compiler_process *process);

void compiler_processes_stop_idle(void);
