/* The thread that calls the application back. No device needs it, so a slow callback stalls no command. */
#pragma once

#include "core/opencl.h"
#include "util/list.h"

struct callback {
    struct list link;
    void (*run)(struct callback *callback);
};

/* Starts the thread if need be. It must have succeeded before a callback is posted. */
cl_int callbacks_start(void);
/* Callbacks run in the order of posting, with no lock held. Any lock may be held while posting. */
void callbacks_post(struct callback *callback);

/* Says that commands depend on the calling thread, so that no callback may run on it. Calls nest. */
void callbacks_avoid_this_thread(void);
void callbacks_stop_avoiding_this_thread(void);
bool callbacks_may_run_here(void);
