/* See pool.h. */
#include "util/pool.h"

#include "util/arithmetic.h"
#include "util/thread.h"

#include <stdlib.h>

enum {
    CACHE_LINE_PAIR = 128, /* neighbouring lines are prefetched together */
    CHUNKS_PER_SHARE = 256,
    /* A thread takes this fraction of what is left of a share, so that pieces shrink towards the end. */
    TAKEN_FRACTION = 8,
    /* Each thread wakes this many more, so no one thread pays for all the system calls. */
    WAKES_PER_THREAD = 2,
    JOBS_SEARCHED_BY_HELPER = 32,
    /* An idle thread polls for a fraction of the time that it has just worked, within these bounds. That covers the
     * end of a job, while others still run their last pieces, so that the next job need not wake it. */
    LEAST_PATIENCE_NANOSECONDS = 100000,
    MOST_PATIENCE_NANOSECONDS = 2000000,
    PATIENCE_FRACTION = 4,
    /* About the time from an enqueue to the wait that follows it in an interpreted program. */
    HELPER_GRACE_NANOSECONDS = 8000,
};

/* The chunks that are left: the first in the low half, the end in the high half. */
struct share {
    _Alignas(CACHE_LINE_PAIR) _Atomic uint64_t bounds;
};

enum worker_state { WORKER_UNBORN, WORKER_ASLEEP, WORKER_AWAKE };

struct worker {
    struct pool *pool;
    atomic_int state; /* changed under the pool's lock */
};

struct pool {
    /* What idle threads poll. Changed under the lock. */
    _Alignas(CACHE_LINE_PAIR) atomic_uint submissions;
    atomic_bool has_helper;

    _Alignas(CACHE_LINE_PAIR) pthread_mutex_t lock; /* guards what follows */
    struct list jobs;                               /* those that may have chunks left, oldest first */
    size_t vacancies;                               /* of all jobs */
    unsigned searchers;                             /* workers that are awake and have no job */
    unsigned threads;
    bool closing;

    /* Constant. */
    unsigned seats;
    cpu_set_t cores;
    void (*thread_begins)(void);
    struct worker workers[];
};

static void *run_worker(void *argument);

static bool is_awake(const struct worker *worker)
{
    return atomic_load_explicit(&worker->state, memory_order_relaxed) == WORKER_AWAKE;
}

/* Workers to wake once the lock is dropped. */
struct wakes {
    unsigned count;
    atomic_int *words[WAKES_PER_THREAD];
};

static void rouse(struct pool *pool, struct worker *worker, struct wakes *wakes)
{
    if (is_awake(worker))
        return;
    if (worker->state == WORKER_UNBORN) {
        if (!thread_start("weft-pool", run_worker, worker))
            return;
        pool->threads++;
    }
    worker->state = WORKER_AWAKE;
    pool->searchers++;
    wakes->words[wakes->count++] = &worker->state;
}

/* Whoever is still searching calls this again when it joins a job, so the stand-in can wait until then. */
static bool needs_stand_in(const struct pool *pool)
{
    return pool->vacancies && !pool->searchers && !pool->has_helper && !is_awake(&pool->workers[0]);
}

static struct wakes recruit(struct pool *pool, bool with_stand_in)
{
    struct wakes wakes = {0};
    for (unsigned seat = 1; seat < pool->seats && pool->searchers < pool->vacancies && wakes.count < WAKES_PER_THREAD;
         seat++)
        rouse(pool, &pool->workers[seat], &wakes);
    if (with_stand_in && needs_stand_in(pool))
        rouse(pool, &pool->workers[0], &wakes);
    return wakes;
}

/* The pool may be gone after the unlock. Waking needs only addresses. */
static void unlock_and_wake(struct pool *pool, struct wakes wakes)
{
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < wakes.count; i++)
        futex_wake_all(wakes.words[i]);
}

/* Without memory for shares, the job runs on one thread. */
static void divide(struct job *job, unsigned seats)
{
    job->chunk_units = divide_up(job->units, (uint64_t)seats * CHUNKS_PER_SHARE);
    uint64_t chunks = divide_up(job->units, job->chunk_units);
    job->width = (unsigned)min_u64(seats, chunks);
    job->shares = job->width > 1 ? aligned_alloc(CACHE_LINE_PAIR, job->width * sizeof *job->shares) : NULL;
    if (!job->shares) {
        job->width = 1;
        return;
    }
    for (uint64_t i = 0; i < job->width; i++)
        atomic_init(&job->shares[i].bounds, chunks * i / job->width | (chunks * (i + 1) / job->width) << 32);
}

static void close_job(struct pool *pool, struct job *job)
{
    job->closed = true;
    pool->vacancies -= job->vacancies;
    job->vacancies = 0;
    list_remove(&job->link);
}

bool pool_submit(struct pool *pool, struct job *job)
{
    *job = (struct job){.functions = job->functions, .units = job->units, .nanoseconds = job->nanoseconds};
    divide(job, pool->seats);
    job->vacancies = job->width;
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->jobs, &job->link);
    pool->vacancies += job->vacancies;
    struct wakes wakes = recruit(pool, true);
    /* A helper may leave at any time, so there has to be a thread behind it. */
    if (!pool->threads)
        rouse(pool, &pool->workers[0], &wakes);
    bool accepted = pool->threads;
    if (accepted) {
        atomic_fetch_add_explicit(&pool->submissions, 1, memory_order_relaxed);
    } else {
        close_job(pool, job);
        free(job->shares);
    }
    unlock_and_wake(pool, wakes);
    return accepted;
}

/* Takes and runs a piece of a share. False if it is empty. */
static bool run_piece(struct job *job, struct share *share, bool from_back, bool *failed)
{
    uint64_t bounds = atomic_load_explicit(&share->bounds, memory_order_relaxed), first, count, rest;
    do {
        uint64_t start = (uint32_t)bounds, end = bounds >> 32;
        if (start == end)
            return false;
        count = divide_up(end - start, TAKEN_FRACTION);
        first = from_back ? end - count : start;
        rest = from_back ? bounds - (count << 32) : bounds + count;
    } while (!atomic_compare_exchange_weak_explicit(&share->bounds, &bounds, rest, memory_order_relaxed,
                                                    memory_order_relaxed));
    first *= job->chunk_units;
    *failed |= !job->functions->run(job, first, min_u64(count * job->chunk_units, job->units - first));
    return true;
}

/* Returns false if the stand-in was relieved, and left chunks behind. */
static bool run_shares(struct job *job, unsigned seat, bool is_stand_in, bool *failed)
{
    if (job->width == 1) {
        *failed = !job->functions->run(job, 0, job->units);
        return true;
    }
    for (unsigned i = 0; i < job->width; i++)
        while (run_piece(job, &job->shares[(seat + i) % job->width], i > 0, failed))
            if (is_stand_in && atomic_load_explicit(&job->relieves_stand_in, memory_order_relaxed))
                return false;
    return true;
}

/* Drops the lock. */
static void await_helper_or_wake_stand_in(struct pool *pool)
{
    pthread_mutex_unlock(&pool->lock);
    for (struct spin spin = {0}; !pool->has_helper && spin_again(&spin, HELPER_GRACE_NANOSECONDS);)
        ;
    if (pool->has_helper)
        return;
    pthread_mutex_lock(&pool->lock);
    unlock_and_wake(pool, recruit(pool, true));
}

/* Joins a job and does all that it can of it. Is called, and returns, with the lock. `worker` is NULL for a helper.
 * Returns how long the thread should poll for the next job. */
static uint64_t work_on(struct pool *pool, struct job *job, const struct worker *worker)
{
    unsigned seat = worker ? (unsigned)(worker - pool->workers) : 0;
    bool is_stand_in = worker && seat == 0, is_first = !job->begun;
    job->begun = true;
    job->members++;
    job->has_stand_in |= is_stand_in;
    if (!worker && job->has_stand_in)
        job->relieves_stand_in = true;
    if (job->vacancies) {
        job->vacancies--;
        pool->vacancies--;
    }
    pool->searchers -= worker != NULL;
    struct wakes wakes = recruit(pool, false);
    if (needs_stand_in(pool))
        await_helper_or_wake_stand_in(pool);
    else
        unlock_and_wake(pool, wakes);

    if (is_first)
        job->functions->begin(job);
    bool failed = false;
    uint64_t start = clock_nanoseconds();
    bool exhausted = run_shares(job, seat, is_stand_in, &failed);
    uint64_t spent = clock_nanoseconds() - start;

    pthread_mutex_lock(&pool->lock);
    /* A worker counts as a searcher while it ends the job, so that the job's successor wakes nobody in its place. */
    pool->searchers += worker != NULL;
    job->nanoseconds += spent;
    job->failed |= failed;
    if (exhausted)
        close_job(pool, job);
    if (!--job->members && job->closed) {
        pthread_mutex_unlock(&pool->lock);
        free(job->shares);
        job->functions->end(job);
        pthread_mutex_lock(&pool->lock);
    }
    return min_u64(max_u64(spent / PATIENCE_FRACTION, LEAST_PATIENCE_NANOSECONDS), MOST_PATIENCE_NANOSECONDS);
}

static struct job *first_vacant_job(struct pool *pool)
{
    LIST_FOR_EACH (link, &pool->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (job->vacancies)
            return job;
    }
    return NULL;
}

/* Polls for a new job without the lock, while `*status` is positive. False if it gave up. */
static bool await_submission(struct pool *pool, const atomic_int *status, bool is_stand_in, uint64_t patience)
{
    unsigned seen = atomic_load_explicit(&pool->submissions, memory_order_relaxed);
    pthread_mutex_unlock(&pool->lock);
    bool arrived = false;
    for (struct spin spin = {0}; !arrived && *status > 0 && !(is_stand_in && pool->has_helper);) {
        arrived = atomic_load_explicit(&pool->submissions, memory_order_relaxed) != seen;
        if (!arrived && !spin_again(&spin, patience))
            break;
    }
    pthread_mutex_lock(&pool->lock);
    return arrived;
}

static void sleep_until_roused(struct pool *pool, struct worker *worker)
{
    worker->state = WORKER_ASLEEP;
    pool->searchers--;
    /* The stand-in may leave vacancies behind, for which it was counted on. */
    unlock_and_wake(pool, recruit(pool, false));
    while (worker->state == WORKER_ASLEEP)
        futex_wait(&worker->state, WORKER_ASLEEP);
    pthread_mutex_lock(&pool->lock);
}

/* Drops the lock; the last to leave a closing pool frees it. */
static void leave(struct pool *pool)
{
    bool is_last = !pool->threads;
    pthread_mutex_unlock(&pool->lock);
    if (is_last) {
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    /* The thread that started this one may be pinned to a single core. */
    sched_setaffinity(0, sizeof pool->cores, &pool->cores);
    pool->thread_begins();
    bool is_stand_in = worker == pool->workers;
    uint64_t patience = LEAST_PATIENCE_NANOSECONDS;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        bool is_displaced = is_stand_in && pool->has_helper;
        struct job *job = is_displaced ? NULL : first_vacant_job(pool);
        if (job) {
            patience = work_on(pool, job, worker);
        } else if (patience && !is_displaced) {
            patience = await_submission(pool, &worker->state, is_stand_in, patience) ? LEAST_PATIENCE_NANOSECONDS : 0;
        } else {
            sleep_until_roused(pool, worker);
            patience = LEAST_PATIENCE_NANOSECONDS;
        }
    }
    pool->threads--;
    leave(pool);
    return NULL;
}

static struct job *first_wanted_job(struct pool *pool, bool (*is_wanted)(struct job *, void *), void *argument)
{
    struct list *link = pool->jobs.next;
    for (unsigned i = 0; i < JOBS_SEARCHED_BY_HELPER && link != &pool->jobs; i++, link = link->next) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if ((job->vacancies || (job->has_stand_in && job->width > 1)) && is_wanted(job, argument))
            return job;
    }
    return NULL;
}

void pool_help(struct pool *pool, const atomic_int *status, bool (*is_wanted)(struct job *job, void *argument),
               void *argument)
{
    pthread_mutex_lock(&pool->lock);
    if (pool->has_helper) {
        pthread_mutex_unlock(&pool->lock);
        return;
    }
    pool->has_helper = true;
    for (uint64_t patience = LEAST_PATIENCE_NANOSECONDS; *status > 0;) {
        struct job *job = first_wanted_job(pool, is_wanted, argument);
        if (job)
            patience = work_on(pool, job, NULL);
        else if (pool->vacancies > pool->searchers || !await_submission(pool, status, false, patience))
            break; /* other work needs the seat, or there is nothing to do */
    }
    pool->has_helper = false;
    unlock_and_wake(pool, recruit(pool, true));
}

void pool_reset(struct pool *pool)
{
    mutex_init(&pool->lock);
    list_init(&pool->jobs);
    pool->submissions = 0;
    pool->vacancies = pool->searchers = pool->threads = 0;
    pool->has_helper = pool->closing = false;
    for (unsigned seat = 0; seat < pool->seats; seat++)
        pool->workers[seat] = (struct worker){pool, WORKER_UNBORN};
}

struct pool *pool_create(unsigned seats, const cpu_set_t *cores, void (*thread_begins)(void))
{
    struct pool *pool =
        aligned_alloc(CACHE_LINE_PAIR, round_up(sizeof *pool + seats * sizeof(struct worker), CACHE_LINE_PAIR));
    if (!pool)
        return NULL;
    pool->seats = seats;
    pool->cores = *cores;
    pool->thread_begins = thread_begins;
    pool_reset(pool);
    return pool;
}

void pool_close(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    for (unsigned seat = 0; seat < pool->seats; seat++) {
        pool->workers[seat].state = WORKER_AWAKE;
        futex_wake_all(&pool->workers[seat].state);
    }
    leave(pool);
}
