/* The order of commands, their failure, and callbacks. Native kernels stand in for work, so the sanitizers see it. */
#include "support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

static cl_command_queue new_queue(const struct session *session, cl_command_queue_properties flags)
{
    cl_int status;
    cl_command_queue queue = clCreateCommandQueue(session->context, session->device, flags, &status);
    assert_success(status);
    return queue;
}

static cl_int status_of(cl_event event)
{
    cl_int status;
    assert_success(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

enum { NODES = 400, QUEUES = 3, MAX_WAITS = 4 };

/* The fields are plain on purpose: only the graph orders their uses. */
struct node {
    cl_event event;
    int queue;
    bool is_barrier, follows_all, should_fail, ran, saw_all;
    int wait_count;
    struct node *waits[MAX_WAITS], *first;
};

static void run_node(void *argument)
{
    struct node *node = *(struct node **)argument;
    node->saw_all = true;
    for (int i = 0; i < node->wait_count; i++)
        node->saw_all &= node->waits[i]->ran || node->waits[i]->is_barrier;
    /* Queue 0 is in order. In the others, a barrier without a list follows everything. */
    bool is_ordered = node->queue == 0;
    for (struct node *earlier = node; earlier-- != node->first;) {
        if (earlier->queue != node->queue)
            continue;
        is_ordered |= earlier->follows_all;
        if (is_ordered && !earlier->is_barrier)
            node->saw_all &= earlier->ran != earlier->should_fail;
    }
    node->ran = true;
}

struct graph {
    const struct session *session;
    unsigned seed;
    int faults;
};

static void enqueue_node(struct graph *graph, struct node *node, cl_command_queue queue, cl_event gates[2])
{
    cl_event waits[MAX_WAITS + 1];
    node->wait_count = node == node->first ? 0 : rand_r(&graph->seed) % MAX_WAITS;
    for (int i = 0; i < node->wait_count; i++) {
        node->waits[i] = node->first + rand_r(&graph->seed) % (node - node->first);
        node->should_fail |= node->waits[i]->should_fail;
        waits[i] = node->waits[i]->event;
    }
    cl_uint count = (cl_uint)node->wait_count;
    int gate = rand_r(&graph->seed) % 60;
    if (gate < 2) {
        waits[count++] = gates[gate];
        node->should_fail |= gate == 1;
    }
    node->is_barrier = rand_r(&graph->seed) % 8 == 0;
    node->follows_all = node->is_barrier && !count;
    const cl_event *list = count ? waits : NULL;
    graph->faults += CL_SUCCESS != (node->is_barrier ? clEnqueueBarrierWithWaitList(queue, count, list, &node->event)
                                                     : clEnqueueNativeKernel(queue, run_node, &node, sizeof node, 0,
                                                                             NULL, NULL, count, list, &node->event));
}

static void *run_graph(void *argument)
{
    struct graph *graph = argument;
    struct node nodes[NODES];
    cl_command_queue queues[QUEUES];
    for (int i = 0; i < QUEUES; i++)
        queues[i] = new_queue(graph->session, i ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    cl_event gates[2] = {clCreateUserEvent(graph->session->context, NULL),
                         clCreateUserEvent(graph->session->context, NULL)};
    for (int i = 0; i < NODES; i++) {
        nodes[i] = (struct node){.first = nodes, .queue = rand_r(&graph->seed) % QUEUES};
        enqueue_node(graph, &nodes[i], queues[nodes[i].queue], gates);
        if (i == NODES / 3 || i == NODES / 2)
            clSetUserEventStatus(gates[i == NODES / 2], i == NODES / 2 ? -1 : CL_COMPLETE);
    }
    for (int i = 0; i < QUEUES; i++)
        graph->faults += clFinish(queues[i]) || clReleaseCommandQueue(queues[i]);
    for (const struct node *node = nodes; node < nodes + NODES; node++) {
        graph->faults += node->should_fail
                             ? status_of(node->event) >= 0 || node->ran
                             : status_of(node->event) != CL_COMPLETE || !(node->is_barrier || node->saw_all);
        clReleaseEvent(node->event);
    }
    clReleaseEvent(gates[0]);
    clReleaseEvent(gates[1]);
    return NULL;
}

static void test_random_graphs_from_several_threads_keep_their_order(void **state)
{
    for (unsigned round = 0; round < 10; round++) {
        struct graph graphs[4];
        pthread_t threads[4];
        for (unsigned i = 0; i < 4; i++) {
            graphs[i] = (struct graph){*state, 4 * round + i, 0};
            assert_int_equal(pthread_create(&threads[i], NULL, run_graph, &graphs[i]), 0);
        }
        for (unsigned i = 0; i < 4; i++) {
            pthread_join(threads[i], NULL);
            assert_int_equal(graphs[i].faults, 0);
        }
    }
}

static void test_a_long_chain_completes_or_fails_without_recursion(void **state)
{
    struct session *session = *state;
    for (cl_int outcome = CL_COMPLETE; outcome >= -1; outcome--) {
        cl_event gate = clCreateUserEvent(session->context, NULL), last = gate;
        assert_success(clRetainEvent(gate));
        for (int i = 0; i < 200000; i++) {
            cl_event previous = last;
            assert_success(clEnqueueMarkerWithWaitList(session->queue, 1, &previous, &last));
            assert_success(clReleaseEvent(previous));
        }
        assert_success(clSetUserEventStatus(gate, outcome));
        assert_int_equal(clWaitForEvents(1, &last),
                         outcome ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS);
        assert_success(clReleaseEvent(last));
        assert_success(clReleaseEvent(gate));
    }
}

static void test_work_starts_without_a_flush(void **state)
{
    struct session *session = *state;
    cl_mem buffer = new_buffer(session, 8 << 20, NULL);
    cl_event event;
    assert_success(clEnqueueFillBuffer(session->queue, buffer, "x", 1, 0, 8 << 20, 0, NULL, &event));
    while (status_of(event) > CL_COMPLETE)
        sched_yield();
    assert_int_equal(status_of(event), CL_COMPLETE);
    assert_success(clReleaseEvent(event));
    assert_success(clReleaseMemObject(buffer));
}

struct relay {
    cl_command_queue queue;
    atomic_int left;
};

static void pass_on(cl_event event, cl_int status, void *argument)
{
    struct relay *relay = argument;
    cl_event next;
    clReleaseEvent(event);
    if (status == CL_COMPLETE && --relay->left && clEnqueueMarker(relay->queue, &next) == CL_SUCCESS)
        clSetEventCallback(next, CL_COMPLETE, pass_on, relay);
}

static void test_callbacks_may_enqueue_and_register_for_ever(void **state)
{
    struct relay relay = {((struct session *)*state)->queue, 100000};
    cl_event first;
    assert_success(clEnqueueMarker(relay.queue, &first));
    assert_success(clSetEventCallback(first, CL_COMPLETE, pass_on, &relay));
    while (relay.left)
        sched_yield();
}

static void block_until_zero(cl_event event, cl_int status, void *flag)
{
    (void)event, (void)status;
    while (*(atomic_int *)flag)
        sched_yield();
    *(atomic_int *)flag = 2;
}

static void test_a_blocked_callback_stalls_no_command(void **state)
{
    struct session *session = *state;
    atomic_int flag = 1;
    cl_mem buffer = new_buffer(session, 4 << 20, NULL);
    for (int i = 0; i < 4; i++) {
        cl_event event;
        assert_success(clEnqueueFillBuffer(session->queue, buffer, "x", 1, 0, 4 << 20, 0, NULL, &event));
        if (i == 0)
            assert_success(clSetEventCallback(event, CL_COMPLETE, block_until_zero, &flag));
        assert_success(clWaitForEvents(1, &event));
        assert_success(clReleaseEvent(event));
    }
    void *shared = clSVMAlloc(session->context, 0, 4, 0);
    assert_success(clEnqueueSVMFree(session->queue, 1, &shared, NULL, NULL, 0, NULL, NULL));
    assert_success(clFinish(session->queue));
    flag = 0;
    while (flag != 2)
        sched_yield();
    assert_success(clReleaseMemObject(buffer));
}

static void block_destruction(cl_mem memory, void *flag)
{
    (void)memory;
    block_until_zero(NULL, CL_COMPLETE, flag);
}

static void test_a_blocked_destructor_stalls_no_command(void **state)
{
    struct session *session = *state;
    atomic_int flag = 1;
    cl_mem buffer = new_buffer(session, 4, NULL);
    cl_event gate = clCreateUserEvent(session->context, NULL);
    assert_success(clSetMemObjectDestructorCallback(buffer, block_destruction, &flag));
    assert_success(clEnqueueFillBuffer(session->queue, buffer, "x", 1, 0, 4, 1, &gate, NULL));
    assert_success(clReleaseMemObject(buffer));
    assert_success(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_success(clFinish(session->queue));
    flag = 0;
    while (flag != 2)
        sched_yield();
    assert_success(clReleaseEvent(gate));
}

static void note_status(cl_event event, cl_int status, void *place)
{
    (void)event;
    *(atomic_int *)place = status;
}

static void test_callbacks_get_the_awaited_status_or_the_error(void **state)
{
    struct session *session = *state;
    for (cl_int outcome = CL_COMPLETE; outcome >= -7; outcome -= 7) {
        cl_event event = clCreateUserEvent(session->context, NULL);
        atomic_int seen[2] = {CL_QUEUED, CL_QUEUED};
        assert_success(clSetEventCallback(event, CL_RUNNING, note_status, &seen[0]));
        assert_success(clSetEventCallback(event, CL_COMPLETE, note_status, &seen[1]));
        assert_success(clSetUserEventStatus(event, outcome));
        assert_success(clReleaseEvent(event));
        while (seen[1] == CL_QUEUED)
            sched_yield();
        assert_int_equal(seen[0], outcome ? outcome : CL_RUNNING);
        assert_int_equal(seen[1], outcome);
    }
}

static void test_profiled_times_rise_on_the_host_clock(void **state)
{
    struct session *session = *state;
    cl_command_queue queue = new_queue(session, CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = new_buffer(session, 1 << 20, NULL);
    for (size_t size = 0; size <= 1 << 20; size = size ? size << 10 : 1) {
        cl_ulong times[7];
        cl_event event;
        assert_success(clGetHostTimer(session->device, &times[0]));
        assert_success(clEnqueueFillBuffer(queue, buffer, "x", 1, 0, size, 0, NULL, &event));
        assert_success(clFinish(queue));
        assert_success(clGetHostTimer(session->device, &times[6]));
        for (cl_uint i = 0; i < 5; i++)
            assert_success(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, 8, &times[i + 1], NULL));
        for (int i = 0; i < 6; i++)
            assert_true(times[i] <= times[i + 1]);
        assert_success(clReleaseEvent(event));
    }
    assert_success(clReleaseMemObject(buffer));
    assert_success(clReleaseCommandQueue(queue));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_random_graphs_from_several_threads_keep_their_order),
        session_test(test_a_long_chain_completes_or_fails_without_recursion),
        session_test(test_work_starts_without_a_flush),
        session_test(test_callbacks_may_enqueue_and_register_for_ever),
        session_test(test_a_blocked_callback_stalls_no_command),
        session_test(test_a_blocked_destructor_stalls_no_command),
        session_test(test_callbacks_get_the_awaited_status_or_the_error),
        session_test(test_profiled_times_rise_on_the_host_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
