/* Running the user's program. */
#pragma once

#include <stdbool.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

struct child {
    char *const *arguments; /* ends with NULL; the first is looked for on the PATH */
    /* Optional; ends with NULL. "NAME=VALUE" sets a variable, and "NAME" removes one. Unless OCL_ICD_VENDORS is then
     * set, the program is offered this Weft alone, installed or not. */
    const char *const *environment;
    int input, output, errors; /* descriptors for its standard streams; 0 leaves it ours */
    /* Optional. Called every `tick_milliseconds` while the program runs. */
    void (*tick)(void *data);
    void *data;
    int tick_milliseconds;

    /* Results. */
    int wait_status;
    bool was_interrupted; /* this command was asked to stop meanwhile, so it should start nothing more */
};

/* Runs the program to its end. Signals that ask this process to stop go to the program instead. Returns
 * STATUS_SUCCESS if it ran, however it ended, and else an exit status, having complained. */
int child_run(struct child *child);

bool child_succeeded(const struct child *child);
/* Such as "exited with status 3" or "was ended by SIGSEGV". Lasts until the next call. */
const char *child_describe_end(const struct child *child);
/* Returns the program's exit status. If a signal ended it, this process flushes its output and ends by the same. */
int child_pass_on_status(const struct child *child);

/* An absolute path: TMPDIR if that is usable, else /tmp. */
const char *temporary_folder(void);
