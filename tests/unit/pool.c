/* The CPU device's thread pool, with more seats than this machine may have cores. */
#include "util/pool.h"

#include "support.h"
#include "util/thread.h"

#include <stdlib.h>

struct counting_job {
    struct job job;
    atomic_int status, begins, inside, rendezvous;
    atomic_uchar *visits;
    uint64_t failing_unit;
};

static void begin(struct job *job)
{
    ((struct counting_job *)job)->begins++;
}

/* With a rendezvous, no piece ends until that many threads are in one. */
static bool run(struct job *job, uint64_t first, uint64_t count)
{
    struct counting_job *counting = (struct counting_job *)job;
    counting->inside++;
    while (counting->inside < counting->rendezvous)
        sched_yield();
    for (uint64_t unit = first; unit < first + count; unit++)
        counting->visits[unit]++;
    return counting->failing_unit - first >= count;
}

static void end(struct job *job)
{
    ((struct counting_job *)job)->status = job->failed ? -1 : 0;
}

static void nothing(void)
{
}

static bool is_same(struct job *job, void *wanted)
{
    return job == wanted;
}

static struct pool *new_pool(unsigned seats)
{
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    struct pool *pool = pool_create(seats, &cores, nothing);
    assert_non_null(pool);
    return pool;
}

static void submit(struct pool *pool, struct counting_job *job, uint64_t units, int rendezvous, uint64_t failing_unit)
{
    static const struct job_functions functions = {begin, run, end};
    *job = (struct counting_job){.job = {.functions = &functions, .units = units},
                                 .status = 1,
                                 .rendezvous = rendezvous,
                                 .visits = calloc(units, 1),
                                 .failing_unit = failing_unit};
    assert_true(pool_submit(pool, &job->job));
}

static int finish(struct pool *pool, struct counting_job *job, bool helps)
{
    if (helps)
        pool_help(pool, &job->status, is_same, job);
    while (job->status > 0)
        sched_yield();
    assert_int_equal(job->begins, 1);
    for (uint64_t unit = 0; unit < job->job.units; unit++)
        assert_int_equal(job->visits[unit], 1);
    free(job->visits);
    return job->status;
}

static void test_each_unit_runs_once(void **state)
{
    (void)state;
    static const uint64_t sizes[] = {1, 2, 3, 7, 255, 256, 257, 5000, 20011};
    for (unsigned seats = 1; seats <= 9; seats += seats) {
        struct pool *pool = new_pool(seats);
        for (unsigned round = 0; round < 27; round++) {
            struct counting_job jobs[3];
            for (unsigned i = 0; i < 3; i++)
                submit(pool, &jobs[i], sizes[(round + 4 * i) % 9], 0, UINT64_MAX);
            for (unsigned i = 0; i < 3; i++)
                assert_int_equal(finish(pool, &jobs[(i + round) % 3], (round + i) % 2), 0);
        }
        pool_close(pool);
    }
}

static void test_every_seat_is_filled_with_or_without_a_helper(void **state)
{
    (void)state;
    for (unsigned seats = 1; seats <= 6; seats++) {
        struct pool *pool = new_pool(seats);
        for (int round = 0; round < 6; round++) {
            struct counting_job job;
            submit(pool, &job, seats, (int)seats, UINT64_MAX);
            assert_int_equal(finish(pool, &job, round % 2), 0);
        }
        pool_close(pool);
    }
}

static void test_a_job_that_waits_holds_up_no_other(void **state)
{
    (void)state;
    struct pool *pool = new_pool(2);
    struct counting_job stuck, free_to_run;
    submit(pool, &stuck, 1, 2, UINT64_MAX);
    submit(pool, &free_to_run, 100, 0, UINT64_MAX);
    assert_int_equal(finish(pool, &free_to_run, false), 0);
    stuck.inside++;
    assert_int_equal(finish(pool, &stuck, false), 0);
    pool_close(pool);
}

static void test_one_failed_piece_fails_the_job(void **state)
{
    (void)state;
    struct pool *pool = new_pool(3);
    struct counting_job job;
    submit(pool, &job, 1000, 0, 777);
    assert_int_equal(finish(pool, &job, true), -1);
    pool_close(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_unit_runs_once),
        cmocka_unit_test(test_every_seat_is_filled_with_or_without_a_helper),
        cmocka_unit_test(test_a_job_that_waits_holds_up_no_other),
        cmocka_unit_test(test_one_failed_piece_fails_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
