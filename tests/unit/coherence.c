/* Coherence, eviction and faults, on three devices with memory of their own and none in the host's. */
#include "stream_device.h"

enum { DEVICES = 3, SIZE = 1024, BUFFERS = 5, PARTS = 4, PART = SIZE / PARTS };

static struct stream_device streams[DEVICES], *const a = &streams[0], *const b = &streams[1];
static cl_context context;
static cl_command_queue queues[DEVICES];
static cl_mem buffers[BUFFERS], parts[BUFFERS][PARTS];
static char model[BUFFERS][SIZE];

/* Only malloc fails, which the devices do not use. */
static long allocations_until_failure = -1;

/* The linker sends the runtime's calls here. */
void *__real_malloc(size_t size);

void *__wrap_malloc(size_t size)
{
    return allocations_until_failure-- == 0 ? NULL : __real_malloc(size);
}

static int set_up(void **state)
{
    (void)state;
    cl_device_id devices[DEVICES];
    for (int i = 0; i < DEVICES; i++) {
        stream_init(&streams[i]);
        devices[i] = &streams[i].device;
    }
    assert_int_equal(context_create(devices, DEVICES, NULL, 0, &context), CL_SUCCESS);
    for (int i = 0; i < DEVICES; i++)
        assert_int_equal(queue_create(context, devices[i], 0, &queues[i]), CL_SUCCESS);
    for (int i = 0; i < BUFFERS; i++) {
        for (int byte = 0; byte < SIZE; byte++)
            model[i][byte] = (char)(byte * 7 + byte / PART + i);
        assert_int_equal(memory_create(context, CL_MEM_COPY_HOST_PTR, SIZE, model[i], &buffers[i]), CL_SUCCESS);
        for (size_t part = 0; part < PARTS; part++)
            assert_int_equal(memory_create_view(buffers[i], 0, part * PART, PART, &parts[i][part]), CL_SUCCESS);
    }
    return 0;
}

static void drain(void)
{
    while (stream_step(&streams[0], 0) || stream_step(&streams[1], 0) || stream_step(&streams[2], 0))
        continue;
}

static int tear_down(void **state)
{
    (void)state;
    drain();
    for (int i = 0; i < BUFFERS; i++) {
        object_release(buffers[i]);
        for (int part = 0; part < PARTS; part++)
            object_release(parts[i][part]);
    }
    for (int i = 0; i < DEVICES; i++) {
        assert_true(list_is_empty(&queues[i]->unfinished));
        assert_int_equal(streams[i].allocations + streams[i].views + streams[i].domain.allocated_bytes, 0);
        object_release(queues[i]);
    }
    assert_int_equal(context->object.references, 1);
    object_release(context);
    return 0;
}

static char *model_of(cl_mem memory)
{
    size_t offset = 0, index = 0;
    for (cl_mem root = memory_root(memory, &offset); buffers[index] != root;)
        index++;
    return model[index] + offset;
}

static struct command *kernel(cl_mem to, cl_mem from)
{
    struct command *command = command_create(CL_COMMAND_NDRANGE_KERNEL, COMMAND_KERNEL, 2, 0);
    if (command) {
        command_add_access(command, to, 0, to->size, ACCESS_READ | ACCESS_WRITE);
        command_add_access(command, from, 0, from->size, ACCESS_READ);
    }
    return command;
}

static struct command *transfer(cl_mem memory, char *host, bool writes)
{
    struct place places[2] = {{.pointer = host}, {.memory = memory}};
    return command_copy(CL_COMMAND_COPY_BUFFER, places[writes], places[!writes], box_of_bytes(memory->size));
}

static void enqueue(int device, struct command *command)
{
    assert_int_equal(queue_submit(queues[device], command, (struct waits){0}, NULL), CL_SUCCESS);
}

static void launch(int device, cl_mem to, cl_mem from)
{
    enqueue(device, kernel(to, from));
    mix_bytes(model_of(to), to->size, model_of(from), from->size);
}

static cl_int run(int device, struct command *command)
{
    cl_event event = NULL;
    assert_int_equal(queue_submit(queues[device], command, (struct waits){0}, &event), CL_SUCCESS);
    drain();
    cl_int status = event->status;
    object_release(event);
    return status;
}

static void expect_contents(int device, cl_mem memory)
{
    char found[SIZE];
    assert_int_equal(run(device, transfer(memory, found, false)), CL_COMPLETE);
    assert_memory_equal(found, model_of(memory), memory->size);
}

static void expect_lost(int device, cl_mem memory)
{
    char found[SIZE];
    assert_int_equal(run(device, transfer(memory, found, false)), CL_OUT_OF_RESOURCES);
}

static void test_a_thousand_launches_and_their_transfers_need_no_round_trip(void **state)
{
    (void)state;
    static char input[SIZE], results[1000][SIZE];
    for (int i = 0; i < 1000; i++) {
        enqueue(0, transfer(buffers[1], input, true));
        memcpy(model[1], input, SIZE);
        launch(0, buffers[0], buffers[1]);
        enqueue(0, transfer(buffers[0], results[i], false));
    }
    assert_int_equal(a->held_count, 3001);
    drain();
    assert_memory_equal(results[999], model[0], SIZE);
}

static void test_an_upload_waits_for_a_download_into_its_source(void **state)
{
    (void)state;
    char between[SIZE] = {0};
    launch(0, buffers[0], buffers[1]);
    enqueue(0, transfer(buffers[0], between, false));
    enqueue(0, transfer(buffers[2], between, true));
    memcpy(model[2], model[0], SIZE);
    expect_contents(0, buffers[2]);
}

static void test_what_is_only_read_is_sent_once(void **state)
{
    (void)state;
    for (int i = 0; i < 5; i++) {
        launch(0, buffers[0], buffers[2]);
        launch(1, buffers[1], buffers[2]);
        drain();
    }
    assert_int_equal(a->uploaded, 2 * SIZE);
    assert_int_equal(b->uploaded, 2 * SIZE);
    assert_int_equal(a->downloaded + b->downloaded, 0);
}

static void test_parts_written_on_two_devices_at_once_move_alone(void **state)
{
    (void)state;
    launch(0, parts[0][0], parts[1][0]);
    launch(1, parts[0][1], parts[1][0]);
    assert_true(a->held_count == 3 && b->held_count == 3);
    drain();
    expect_contents(2, buffers[0]);
    assert_true(a->uploaded == 2 * PART && b->uploaded == 2 * PART);
    assert_true(a->downloaded == PART && b->downloaded == PART);
}

static void test_peers_copy_without_the_host(void **state)
{
    (void)state;
    b->takes_from_peers = true;
    launch(0, buffers[0], buffers[1]);
    launch(1, buffers[2], buffers[0]);
    expect_contents(1, buffers[2]);
    assert_true(b->from_peers == SIZE && a->downloaded == 0);
}

static void test_a_full_device_moves_idle_buffers_out(void **state)
{
    (void)state;
    a->domain.capacity_bytes = 2 * SIZE;
    for (int i = 0; i < 20; i++)
        launch(0, parts[i % BUFFERS][i % PARTS], buffers[(i + 1) % BUFFERS]);
    while (stream_step(a, 0))
        assert_true(a->allocations <= 2);
    for (int i = 0; i < BUFFERS; i++)
        expect_contents(0, buffers[i]);
    assert_int_equal(queue_report_failure(queues[0]), CL_SUCCESS);
}

static void test_a_command_that_can_never_fit_fails_and_loses_nothing(void **state)
{
    (void)state;
    a->domain.capacity_bytes = SIZE;
    assert_int_equal(run(0, kernel(buffers[0], buffers[1])), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    /* Nobody has looked at that event, so the next blocking command says so. */
    char found[SIZE];
    for (int i = 0; i < 2; i++)
        assert_int_equal(
            queue_submit_blocking(queues[0], transfer(buffers[0], found, false), true, (struct waits){0}, NULL),
            i ? CL_SUCCESS : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_memory_equal(found, model[0], SIZE);
}

static void test_what_a_failed_kernel_wrote_is_lost_until_overwritten(void **state)
{
    (void)state;
    launch(0, parts[0][1], buffers[1]);
    drain();
    a->faults = 1;
    launch(0, parts[0][1], buffers[1]);
    launch(0, buffers[2], parts[0][1]);
    launch(1, buffers[3], parts[0][1]);
    drain();
    assert_int_equal(queue_report_failure(queues[0]), CL_OUT_OF_RESOURCES);
    expect_lost(0, buffers[0]);
    expect_lost(1, buffers[2]);
    expect_lost(1, buffers[3]);
    expect_contents(0, parts[0][0]);
    expect_contents(0, buffers[1]);
    enqueue(1, transfer(parts[0][1], model_of(parts[0][1]), true));
    expect_contents(1, buffers[0]);
}

static void test_a_failed_transfer_leaves_its_source(void **state)
{
    (void)state;
    a->refusals = 1;
    assert_int_equal(run(0, kernel(buffers[0], buffers[1])), CL_OUT_OF_RESOURCES);
    launch(0, buffers[0], buffers[1]);
    drain();
    a->faults = 1;
    assert_int_equal(run(1, kernel(buffers[2], buffers[0])), CL_OUT_OF_RESOURCES);
    launch(1, buffers[2], buffers[0]);
    expect_contents(1, buffers[2]);
}

static void test_a_lost_device_takes_only_its_own_bytes_with_it(void **state)
{
    (void)state;
    launch(0, buffers[0], buffers[1]);
    launch(0, buffers[2], buffers[1]);
    expect_contents(1, buffers[2]);
    domain_lose(&a->domain);
    expect_lost(1, buffers[0]);
    assert_int_equal(run(0, kernel(buffers[3], buffers[1])), CL_OUT_OF_RESOURCES);
    assert_int_equal(a->held_count, 0);
    launch(1, buffers[3], buffers[2]);
    expect_contents(1, buffers[3]);
    expect_contents(1, buffers[1]);
}

static char *map_for_writing(int device, cl_mem memory, cl_event gate)
{
    char *pointer = clEnqueueMapBuffer(queues[device], memory, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0, memory->size,
                                       gate != NULL, gate ? &gate : NULL, NULL, NULL);
    assert_non_null(pointer);
    return pointer;
}

static void unmap(int device, cl_mem memory, char *pointer)
{
    assert_int_equal(clEnqueueUnmapMemObject(queues[device], memory, pointer, 0, NULL, NULL), CL_SUCCESS);
}

static void test_an_unmap_does_not_hide_a_failed_kernel(void **state)
{
    (void)state;
    launch(0, buffers[0], buffers[1]);
    drain();
    a->faults = 1;
    launch(0, buffers[0], buffers[1]);
    unmap(0, buffers[0], map_for_writing(0, buffers[0], NULL));
    drain();
    expect_lost(1, buffers[0]);
}

static void test_the_unmap_of_a_failed_map_changes_nothing(void **state)
{
    (void)state;
    cl_event gate = NULL;
    assert_int_equal(event_create_user(context, &gate), CL_SUCCESS);
    launch(0, buffers[0], buffers[1]);
    char *good = map_for_writing(0, parts[0][0], NULL), *failed = map_for_writing(0, parts[0][1], gate);
    queue_finish_user_event(gate, CL_INVALID_VALUE);
    drain();
    unmap(0, parts[0][1], failed);
    unmap(0, parts[0][0], good);
    expect_contents(0, buffers[0]);
    object_release(gate);
}

/* OpenCL leaves this undefined, but programs fill one part of a buffer while a kernel works on another. */
static void test_what_is_written_to_a_map_outlasts_a_kernel(void **state)
{
    (void)state;
    char *mapped = map_for_writing(0, parts[0][0], NULL);
    drain();
    launch(0, buffers[0], buffers[1]);
    drain();
    memcpy(model[0], memset(mapped, 5, PART), PART);
    unmap(0, parts[0][0], mapped);
    expect_contents(0, buffers[0]);
}

static void test_a_failed_transfer_does_not_keep_a_buffer_on_its_device(void **state)
{
    (void)state;
    a->domain.capacity_bytes = 2 * SIZE;
    launch(0, buffers[0], buffers[1]);
    drain();
    a->faults = 1;
    assert_int_equal(run(0, kernel(buffers[2], buffers[3])), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    launch(0, buffers[2], buffers[3]);
    expect_contents(0, buffers[2]);

    /* The transfer of what a failed kernel wrote fails too. */
    a->faults = 1;
    launch(0, buffers[2], buffers[3]);
    map_for_writing(0, buffers[2], NULL);
    drain();
    launch(0, buffers[0], buffers[1]);
    expect_contents(0, buffers[0]);
}

/* Leaves the buffer's bytes on their way from the first device to `host`. */
static cl_mem begin_eviction(char *host)
{
    cl_mem buffer = NULL;
    assert_int_equal(memory_create(context, CL_MEM_USE_HOST_PTR, SIZE, host, &buffer), CL_SUCCESS);
    a->domain.capacity_bytes = 2 * SIZE;
    assert_int_equal(run(0, kernel(buffer, buffers[1])), CL_COMPLETE);
    launch(0, buffers[0], buffers[1]);
    assert_int_equal(a->held_count, 1);
    return buffer;
}

static void help_by_draining(cl_device_id device, struct command *command)
{
    (void)device, (void)command;
    drain();
}

static void test_the_application_has_its_memory_back_after_the_release(void **state)
{
    (void)state;
    static struct backend helped;
    helped = *a->device.backend;
    helped.help = help_by_draining;
    a->device.backend = &helped;
    char host[SIZE] = {0}, zeros[SIZE] = {0};
    assert_int_equal(clReleaseMemObject(begin_eviction(host)), CL_SUCCESS);
    memset(host, 0, SIZE);
    drain();
    assert_memory_equal(host, zeros, SIZE);
}

/* A bridged CPU works in that memory, where the eviction would land on top of its result. */
static void test_a_write_to_the_application_s_memory_waits_for_an_eviction(void **state)
{
    (void)state;
    char host[SIZE] = {0};
    cl_mem buffer = begin_eviction(host);
    enqueue(1, transfer(buffer, model[2], true));
    assert_int_equal(b->held_count, 0);
    drain();
    assert_int_equal(b->uploaded, SIZE);
    object_release(buffer);
}

/* Each of the two readers could take the other's copy, which will never arrive, for a source. */
static void test_readers_in_two_domains_give_up_on_a_lost_download(void **state)
{
    (void)state;
    launch(0, buffers[0], buffers[1]);
    drain();
    char found[SIZE];
    enqueue(2, transfer(buffers[0], found, false));
    enqueue(1, kernel(buffers[2], buffers[0]));
    domain_lose(&a->domain);
    drain();
    assert_int_equal(queue_report_failure(queues[1]), CL_OUT_OF_RESOURCES);
    assert_int_equal(queue_report_failure(queues[2]), CL_OUT_OF_RESOURCES);
}

static void test_a_device_s_times_are_kept(void **state)
{
    (void)state;
    cl_event event = NULL;
    queues[0]->flags |= CL_QUEUE_PROFILING_ENABLE;
    assert_int_equal(queue_submit(queues[0], command_marker(CL_COMMAND_MARKER), (struct waits){0}, &event), CL_SUCCESS);
    command_set_times(command_of_event(event), 1, 43);
    drain();
    assert_int_equal(event->times[TIME_STARTED], event->times[TIME_SUBMITTED]);
    assert_int_equal(event->times[TIME_ENDED], event->times[TIME_STARTED] + 42);
    object_release(event);
}

/* Random graphs, run in random orders. A command waits only for the unfinished ones that it conflicts with, so it may
 * follow one that has failed. Whatever succeeds must be right all the same. */

enum { STEPS = 120, SEEDS = 300 };

static uint64_t random_state;

static size_t pick(size_t count)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 33) % count;
}

struct step {
    cl_event event;
    cl_mem to, from;
    char bytes[SIZE];
};

static bool conflict(cl_mem written, cl_mem other)
{
    return written && other && model_of(written) < model_of(other) + other->size &&
           model_of(other) < model_of(written) + written->size;
}

static cl_mem pick_view(size_t buffer)
{
    return pick(3) ? parts[buffer][pick(PARTS)] : buffers[buffer];
}

static struct command *make_step(struct step *step)
{
    size_t target = pick(BUFFERS), kind = pick(4);
    step->to = kind == 0 ? NULL : pick_view(target);
    step->from = kind == 1 ? NULL : pick_view((target + 1 + pick(BUFFERS - 1)) % BUFFERS);
    memset(step->bytes, (int)pick(256), SIZE);
    return kind < 2 ? transfer(kind ? step->to : step->from, step->bytes, kind) : kernel(step->to, step->from);
}

static void enqueue_step(struct step *steps, size_t index)
{
    struct step *step = &steps[index];
    struct command *command = make_step(step);
    cl_event waits[STEPS];
    cl_uint count = 0;
    for (const struct step *earlier = steps; earlier < step; earlier++)
        if (earlier->event && !event_is_finished(earlier->event) &&
            (conflict(step->to, earlier->to) || conflict(step->to, earlier->from) || conflict(earlier->to, step->from)))
            waits[count++] = earlier->event;
    step->event = NULL;
    queue_submit(queues[pick(DEVICES)], command, (struct waits){count, waits}, &step->event);
}

static void misbehave(void)
{
    struct stream_device *stream = &streams[pick(DEVICES)];
    stream->faults += pick(60) == 0;
    stream->refusals += pick(60) == 0;
    if (pick(400) == 0)
        domain_lose(&stream->domain);
    if (pick(30) == 0)
        allocations_until_failure = (long)pick(5);
}

/* Returns how many steps failed. Those change nothing, or else nothing may read what they changed. */
static size_t check_steps(const struct step *steps)
{
    size_t failures = 0;
    for (const struct step *step = steps; step < steps + STEPS; step++) {
        assert_true(!step->event || event_is_finished(step->event));
        if (!step->event || step->event->status != CL_COMPLETE)
            failures++;
        else if (!step->to)
            assert_memory_equal(step->bytes, model_of(step->from), step->from->size);
        else if (!step->from)
            memcpy(model_of(step->to), step->bytes, step->to->size);
        else
            mix_bytes(model_of(step->to), step->to->size, model_of(step->from), step->from->size);
        object_release(step->event);
    }
    return failures;
}

static size_t run_graph(uint64_t seed, bool has_faults)
{
    static struct step steps[STEPS];
    random_state = seed;
    set_up(NULL);
    for (int i = 0; i < DEVICES; i++) {
        streams[i].takes_from_peers = pick(2);
        streams[i].domain.capacity_bytes = pick(2) ? 0 : (2 + pick(2)) * SIZE;
        queues[i]->flags = pick(2) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    }
    for (size_t i = 0, pace = 1 + pick(12); i < STEPS; i++) {
        if (has_faults)
            misbehave();
        enqueue_step(steps, i);
        for (size_t count = pick(pace); count--;)
            stream_step(&streams[pick(DEVICES)], pick(MAX_HELD));
    }
    while (streams[0].held_count + streams[1].held_count + streams[2].held_count)
        stream_step(&streams[pick(DEVICES)], pick(MAX_HELD));
    allocations_until_failure = -1;
    size_t failures = check_steps(steps);
    tear_down(NULL);
    return failures;
}

static void test_random_graphs_match_the_model(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        assert_int_equal(run_graph(seed, false), 0);
}

static void test_faults_in_random_graphs_never_give_wrong_bytes(void **state)
{
    (void)state;
    size_t failures = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        failures += run_graph(seed, true);
    assert_in_range(failures, SEEDS, SEEDS * STEPS * 3 / 4);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_thousand_launches_and_their_transfers_need_no_round_trip),
        TEST(test_an_upload_waits_for_a_download_into_its_source),
        TEST(test_what_is_only_read_is_sent_once),
        TEST(test_parts_written_on_two_devices_at_once_move_alone),
        TEST(test_peers_copy_without_the_host),
        TEST(test_a_full_device_moves_idle_buffers_out),
        TEST(test_a_command_that_can_never_fit_fails_and_loses_nothing),
        TEST(test_what_a_failed_kernel_wrote_is_lost_until_overwritten),
        TEST(test_a_failed_transfer_leaves_its_source),
        TEST(test_a_lost_device_takes_only_its_own_bytes_with_it),
        TEST(test_an_unmap_does_not_hide_a_failed_kernel),
        TEST(test_the_unmap_of_a_failed_map_changes_nothing),
        TEST(test_what_is_written_to_a_map_outlasts_a_kernel),
        TEST(test_a_failed_transfer_does_not_keep_a_buffer_on_its_device),
        TEST(test_the_application_has_its_memory_back_after_the_release),
        TEST(test_a_write_to_the_application_s_memory_waits_for_an_eviction),
        TEST(test_readers_in_two_domains_give_up_on_a_lost_download),
        TEST(test_a_device_s_times_are_kept),
        cmocka_unit_test(test_random_graphs_match_the_model),
        cmocka_unit_test(test_faults_in_random_graphs_never_give_wrong_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
