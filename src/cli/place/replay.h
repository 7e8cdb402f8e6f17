/* Gives each run of a program the same standard input. A file is wound back. What comes from a pipe is kept in a
 * temporary file as far as a run has taken it. A terminal is left as it is. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct replay {
    off_t start; /* in a file; -1 for anything else */
    int spool;   /* -1 unless the input is a pipe or a socket */
    int feed[2], stop[2];
    int error; /* an errno that cut a run's input short */
    pthread_t feeder;
};

/* Both return an exit status, having complained. */
int replay_open(struct replay *replay);
/* Sets `*input` as `struct child` takes it. */
int replay_begin(struct replay *replay, int *input);
/* After each replay_begin that succeeded. */
int replay_end(struct replay *replay);
void replay_close(struct replay *replay);
