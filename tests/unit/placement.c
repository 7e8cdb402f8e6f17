/* Following data between stages, and assigning the stages to devices. */
#include "formats/plan.h"
#include "support.h"
#include "util/assignment.h"

#include <math.h>

enum { MEGABYTE = 1 << 20, CPU = 0, GPU = 1 };

static double bytes_between(const struct dataflow *dataflow, uint32_t writer, uint32_t reader, uint32_t second_reader)
{
    for (const struct flow *flow = dataflow->flows; flow < dataflow->flows + dataflow->flow_count; flow++)
        if (flow->writer == writer && flow->readers[0] == reader && flow->readers[1] == second_reader)
            return flow->bytes;
    return 0;
}

static void test_data_counts_once_for_each_time_that_it_is_written(void **state)
{
    (void)state;
    struct dataflow dataflow;
    assert_true(dataflow_init(&dataflow, 64, 1024));
    const struct flow_range table = {1, 0, 500, true}, frame = {2, 0, 100, false}, half = {2, 50, 100, false};
    const struct flow_range copy = {3, 0, 50, false};
    for (int i = 0; i < 10; i++) {
        dataflow_read(&dataflow, 1, table);
        dataflow_write(&dataflow, 1, frame);
        dataflow_read(&dataflow, 3, frame);
        dataflow_read(&dataflow, 2, frame);
        dataflow_write(&dataflow, 4, half);
        dataflow_copy(&dataflow, copy, &half);
        dataflow_read(&dataflow, STAGE_APPLICATION, copy);
    }
    dataflow_gather(&dataflow);
    assert_int_equal(dataflow.flow_count, 3);
    assert_true(bytes_between(&dataflow, STAGE_APPLICATION, 1, 0) == 500);
    assert_true(bytes_between(&dataflow, 1, 2, 3) == 1000);
    assert_true(bytes_between(&dataflow, 4, STAGE_APPLICATION, 0) == 500);
    dataflow_free(&dataflow);
}

static void test_a_light_stage_stays_between_dense_ones_and_one_with_much_input_does_not(void **state)
{
    (void)state;
    const double times[][2] = {{0, 0}, {2e6, 1e5}, {9e7, 1e6}, {1e5, 2e5}, {9e7, 1e6}};
    const struct flow flows[] = {{STAGE_APPLICATION, 1, {1}, 256.0 * MEGABYTE, 1},
                                 {1, 1, {2}, MEGABYTE, 1},
                                 {2, 1, {3}, MEGABYTE, 1},
                                 {3, 1, {4}, MEGABYTE, 1}};
    struct link_samples links[2] = {0};
    link_add_sample(&links[CPU], MEGABYTE, 0, 0);
    link_add_sample(&links[GPU], MEGABYTE, 100000, 110000);
    struct assignment_problem problem = {5, 2, times[0], links, 1 << CPU, flows, 4};
    uint8_t devices[5];
    assert_true(assignment_solve(&problem, 1000000, devices));
    assert_memory_equal(devices + 1, ((uint8_t[]){CPU, GPU, GPU, GPU}), 4);
}

static uint32_t pick(uint32_t count)
{
    static uint64_t random_state;
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(random_state >> 33) % count;
}

enum { STAGES = 7, DEVICES = 3, FLOWS = 10, ASSIGNMENTS = 729 /* DEVICES to the power of STAGES - 1 */ };

static double least_of_all(const struct assignment_problem *problem)
{
    double least = INFINITY;
    for (int number = 0; number < ASSIGNMENTS; number++) {
        uint8_t devices[STAGES] = {0};
        for (int stage = 1, rest = number; stage < STAGES; stage++, rest /= DEVICES)
            devices[stage] = (uint8_t)(rest % DEVICES);
        least = fmin(least, assignment_cost(problem, devices));
    }
    return least;
}

static void test_the_solution_is_the_least_of_all(void **state)
{
    (void)state;
    for (int round = 0; round < 300; round++) {
        double times[STAGES * DEVICES];
        struct flow flows[FLOWS];
        for (int i = 0; i < STAGES * DEVICES; i++)
            times[i] = i % DEVICES && !pick(6) ? INFINITY : 1e3 * pick(1000);
        for (int i = 0; i < FLOWS; i++) {
            uint32_t reader = pick(STAGES - 1);
            flows[i] = (struct flow){pick(STAGES), 1 + pick(2), {reader, reader + 1}, pick(3 * MEGABYTE), 1};
            flows[i].writer += !flows[i].writer && !reader;
        }
        const struct link_samples links[DEVICES] = {0};
        struct assignment_problem problem = {STAGES, DEVICES, times, links, 1 << CPU, flows, FLOWS};
        uint8_t devices[STAGES];
        assert_true(assignment_solve(&problem, 1000000, devices));
        assert_true(assignment_cost(&problem, devices) <= least_of_all(&problem) * 1.000001);
    }
}

static void test_any_kernel_name_survives_a_plan(void **state)
{
    (void)state;
    static const char *const names[] = {"plain_1", "*", "weft-plan", "a \"b\" \\ #c\n", "\xff", ""};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct bytes text = {0}, problem = {0};
        plan_append_name(&text, names[i]);
        bytes_printf(&text, " cuda:2");
        struct plan plan;
        assert_true(plan_parse(bytes_span(&text), &plan, &problem));
        assert_int_equal(plan_find(&plan, names[i])->device.position, 2);
        assert_null(plan_find(&plan, "another"));
        plan_free(&plan);
        bytes_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_data_counts_once_for_each_time_that_it_is_written),
        cmocka_unit_test(test_a_light_stage_stays_between_dense_ones_and_one_with_much_input_does_not),
        cmocka_unit_test(test_the_solution_is_the_least_of_all),
        cmocka_unit_test(test_any_kernel_name_survives_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
