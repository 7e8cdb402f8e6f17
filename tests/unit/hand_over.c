/* The hand-over rule, seen from two devices that only write down what the core asks of them. */
#include "core/backend.h"
#include "support.h"

#include <string.h>

/* A command is named by its type, a small letter. That letter is noted when it is submitted, its capital when it is
 * started. */
static char history[64];

static void note(char letter)
{
    history[strlen(history)] = letter;
}

static void submit(cl_device_id device, struct command *command)
{
    (void)device;
    note((char)command->event.type);
}

static cl_int start(cl_device_id device, struct command *command, bool may_run)
{
    (void)device, (void)may_run;
    note((char)(command->event.type - 'a' + 'A'));
    return command->failure ? command->failure : CL_SUBMITTED;
}

static void expect(const char *letters)
{
    assert_string_equal(history, letters);
    memset(history, 0, sizeof history);
}

static cl_context context;
static cl_command_queue first, second, other_device;

static int set_up(void **state)
{
    (void)state;
    static const struct backend backend = {.submit = submit, .start = start};
    static struct _cl_device_id devices[2] = {{.backend = &backend}, {.backend = &backend}};
    return context_create((cl_device_id[]){&devices[0], &devices[1]}, 2, NULL, 0, &context) ||
           queue_create(context, &devices[0], 0, &first) || queue_create(context, &devices[0], 0, &second) ||
           queue_create(context, &devices[1], 0, &other_device);
}

static int tear_down(void **state)
{
    (void)state;
    object_release(first);
    object_release(second);
    object_release(other_device);
    bool is_last = context->object.references == 1;
    object_release(context);
    return is_last ? 0 : -1;
}

/* Valid until the command has finished. */
static struct command *enqueue(cl_command_queue queue, char name, void *awaited)
{
    struct command *command = command_marker((cl_command_type)name);
    cl_event event = awaited;
    assert_int_equal(queue_submit(queue, command, (struct waits){awaited != NULL, &event}, NULL), CL_SUCCESS);
    return command;
}

static void test_one_device_gets_a_whole_chain_at_once(void **state)
{
    (void)state;
    struct command *a = enqueue(first, 'a', NULL), *b = enqueue(first, 'b', NULL), *c = enqueue(second, 'c', b);
    expect("aAbc");
    command_finish(a, CL_COMPLETE);
    expect("B");
    command_finish(b, CL_COMPLETE);
    expect("C");
    command_finish(c, CL_COMPLETE);
}

static void test_another_device_gets_a_command_only_after_completion(void **state)
{
    (void)state;
    struct command *a = enqueue(first, 'a', NULL), *b = enqueue(other_device, 'b', a);
    struct command *c = enqueue(other_device, 'c', NULL);
    expect("aA");
    command_finish(a, CL_COMPLETE);
    expect("bcB");
    command_finish(b, CL_COMPLETE);
    expect("C");
    command_finish(c, CL_COMPLETE);
}

static void test_a_user_event_holds_back_all_behind_it(void **state)
{
    (void)state;
    cl_event gate = NULL;
    assert_int_equal(event_create_user(context, &gate), CL_SUCCESS);
    struct command *a = enqueue(first, 'a', gate), *b = enqueue(first, 'b', NULL);
    expect("");
    assert_int_equal(b->event.status, CL_QUEUED);
    /* The commands keep it alive. */
    object_release(gate);
    assert_true(queue_finish_user_event(gate, CL_COMPLETE));
    expect("abA");
    command_finish(a, CL_COMPLETE);
    command_finish(b, CL_COMPLETE);
    expect("B");
}

static void test_failure_follows_wait_lists_and_spares_the_queue(void **state)
{
    (void)state;
    struct command *a = enqueue(first, 'a', NULL), *held = object_retain(enqueue(second, 'b', a));
    struct command *unsent = object_retain(enqueue(other_device, 'c', held)), *next = enqueue(first, 'd', NULL);
    expect("aAbd");
    command_finish(a, CL_OUT_OF_RESOURCES);
    expect("BD");
    assert_int_equal(held->event.status, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(unsent->event.status, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_int_equal(next->event.status, CL_SUBMITTED);
    command_finish(next, CL_COMPLETE);
    object_release(held);
    object_release(unsent);
}

static void test_a_failure_that_no_event_shows_is_reported_once(void **state)
{
    (void)state;
    cl_command_queue queue = other_device;
    cl_event event = NULL;
    struct command *watched = command_marker('a');
    assert_int_equal(queue_submit(queue, watched, (struct waits){0}, &event), CL_SUCCESS);
    command_finish(watched, CL_OUT_OF_RESOURCES);
    object_release(event);
    assert_int_equal(clFinish(queue), CL_SUCCESS);

    command_finish(enqueue(queue, 'b', NULL), CL_OUT_OF_RESOURCES);
    assert_int_equal(clFinish(queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(clFinish(queue), CL_SUCCESS);
    expect("aAbB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_device_gets_a_whole_chain_at_once),
        cmocka_unit_test(test_another_device_gets_a_command_only_after_completion),
        cmocka_unit_test(test_a_user_event_holds_back_all_behind_it),
        cmocka_unit_test(test_failure_follows_wait_lists_and_spares_the_queue),
        cmocka_unit_test(test_a_failure_that_no_event_shows_is_reported_once),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
