/* Threads that share out jobs: the launches of a CPU device, or the large transfers of a GPU.
 *
 * A job is a range of units. Each seat of the pool has a contiguous share of it, the same from job to job, which it
 * works through from the front; then it steals from the back of the others.
 *
 * Seat 0 is for an application thread that waits. Its own worker, the stand-in, is woken only if none comes, and
 * leaves when one does. So a launch followed by a wait keeps exactly as many threads busy as there are seats. */
#pragma once

#include "util/list.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

struct job;

struct job_functions {
    /* Once, in the first thread that joins. */
    void (*begin)(struct job *job);
    /* Returns false to make the job fail. */
    bool (*run)(struct job *job, uint64_t first, uint64_t count);
    /* Once, after all has run, with no lock held. The pool does not touch the job again. */
    void (*end)(struct job *job);
};

struct job {
    const struct job_functions *functions;
    uint64_t units; /* at least 1 */

    /* For `end`. */
    uint64_t nanoseconds; /* each thread adds its time */
    bool failed;

    /* The pool's, under its lock; all but the constant `width`, `chunk_units` and `shares`. */
    bool begun, closed, has_stand_in;
    atomic_bool relieves_stand_in;
    unsigned width, vacancies, members;
    uint64_t chunk_units;
    struct share *shares;
    struct list link;
};

/* Starts no thread yet. Workers will run on `cores` and call `thread_begins` first. NULL if out of memory. */
struct pool *pool_create(unsigned seats, const cpu_set_t *cores, void (*thread_begins)(void));
/* The pool has no job. One of its own threads may call this. */
void pool_close(struct pool *pool);
/* In a forked child: forgets all threads and jobs. */
void pool_reset(struct pool *pool);

/* False if there is no thread to run the job, and none can be started. */
bool pool_submit(struct pool *pool, struct job *job);

/* Works on the jobs that `is_wanted` accepts until `*status` is 0 or less, or there has been none for a moment.
 * `is_wanted` is called under the pool's lock. */
void pool_help(struct pool *pool, const atomic_int *status, bool (*is_wanted)(struct job *job, void *argument),
               void *argument);
