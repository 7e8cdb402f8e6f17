/* What `auto` learns without a plan, from launches whose times are made up. */
#include "core/auto.h"
#include "support.h"

enum { GPU = 1, STEPS = 100 };

struct stage {
    uint64_t items, microseconds[2];
    struct kernel_stages learnt;
    unsigned launches[2], last_member;
};

static struct domain card;
static struct _cl_device_id cpu, gpu = {.domain = &card, .description.type = CL_DEVICE_TYPE_GPU};
static struct _cl_device_id both = {.members = (cl_device_id[]){&cpu, &gpu}, .member_count = 2};
static struct _cl_context context;
static struct _cl_command_queue queue = {.context = &context, .device = &both};

static int tear_down(void **state)
{
    (void)state;
    learner_destroy(context.learner);
    context.learner = NULL;
    return 0;
}

static void pass(struct command *command, cl_device_id device, uint64_t nanoseconds)
{
    command->event.context = &context;
    command->event.queue = &queue;
    command->device = device;
    if (context.learner)
        learner_note_command(command);
    command->event.times[TIME_SUBMITTED] = UINT64_MAX;
    command->event.times[TIME_ENDED] = nanoseconds;
    if (command->is_measured)
        learner_note_times(command, CL_COMPLETE);
}

static void launch(struct stage *stage, cl_mem to, cl_mem from)
{
    static const struct kernel_info info = {.name = "stage"};
    static struct _cl_kernel kernel = {.info = &info};
    stage->learnt.serial = (uintptr_t)stage;
    struct access accesses[] = {{.memory = to, .size = to->size, .mode = ACCESS_READ | ACCESS_WRITE},
                                {.memory = from, .size = from->size, .mode = ACCESS_READ}};
    struct command command = {
        .kind = COMMAND_KERNEL, .launch.kernel = &kernel, .accesses = accesses, .access_count = 2};
    command.launch.stage = learner_choose(&context, &both, &stage->learnt, stage->items, 3, &stage->last_member);
    stage->launches[stage->last_member]++;
    pass(&command, both.members[stage->last_member], 1000 * stage->microseconds[stage->last_member]);
}

static void map(cl_mem memory, unsigned mode)
{
    struct access access = {.memory = memory, .size = memory->size, .mode = mode | ACCESS_ON_HOST};
    pass(&(struct command){.accesses = &access, .access_count = 1}, &cpu, 0);
}

static void test_a_light_stage_stays_with_its_mapped_input(void **state)
{
    (void)state;
    struct _cl_mem samples = {.size = 256 << 20}, levels = {.size = 64 << 10}, result = {.size = 64 << 10};
    struct stage light = {.items = 1 << 20, .microseconds = {3000, 100}};
    struct stage dense = {.items = 1 << 14, .microseconds = {11000, 550}};
    for (int step = 0; step < STEPS; step++) {
        map(&samples, ACCESS_WRITE);
        launch(&light, &levels, &samples);
        launch(&dense, &result, &levels);
        map(&result, ACCESS_READ);
    }
    assert_in_range(light.launches[GPU], 1, STEPS / 8);
    assert_in_range(dense.launches[CPU_MEMBER], 1, STEPS / 8);
}

static void test_stages_move_together_where_none_gains_alone(void **state)
{
    (void)state;
    struct _cl_mem buffers[4] = {{.size = 64}, {.size = 50 << 20}, {.size = 50 << 20}, {.size = 64}};
    struct stage stages[3];
    for (int i = 0; i < 3; i++)
        stages[i] = (struct stage){.items = 1000, .microseconds = {2000, i == 1 ? 2500 : 500}};
    for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < 3; i++)
            launch(&stages[i], &buffers[i + 1], &buffers[i]);
    for (int i = 0; i < 3; i++)
        assert_in_range(stages[i].launches[CPU_MEMBER], 1, STEPS / 4);
}

static void test_brief_work_is_never_tried_elsewhere(void **state)
{
    (void)state;
    struct _cl_mem to = {.size = 64}, from = {.size = 64};
    struct stage stage = {.items = 16, .microseconds = {1, 5}};
    for (int step = 0; step < 1000; step++)
        launch(&stage, &to, &from);
    assert_int_equal(stage.launches[GPU], 0);
}

static void test_a_placement_follows_a_change_of_times(void **state)
{
    (void)state;
    struct _cl_mem to = {.size = 64}, from = {.size = 64};
    struct stage stage = {.items = 1 << 20, .microseconds = {900, 500}};
    for (int step = 0; step < 3000; step++) {
        if (step == 500) {
            assert_int_equal(stage.last_member, GPU);
            stage.microseconds[GPU] = 5000;
        }
        launch(&stage, &to, &from);
    }
    assert_int_equal(stage.last_member, CPU_MEMBER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_a_light_stage_stays_with_its_mapped_input, tear_down),
        cmocka_unit_test_teardown(test_stages_move_together_where_none_gains_alone, tear_down),
        cmocka_unit_test_teardown(test_brief_work_is_never_tried_elsewhere, tear_down),
        cmocka_unit_test_teardown(test_a_placement_follows_a_change_of_times, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
