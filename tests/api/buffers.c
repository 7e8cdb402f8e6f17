/* Transfers against a plain model, and the lives of memory objects. */
#include "support.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

static unsigned seed = 1;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static unsigned char *random_bytes(size_t size)
{
    unsigned char *bytes = malloc(size);
    assert_non_null(bytes);
    unsigned state = (unsigned)below(1000);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)((state = state * 1664525 + 1013904223) >> 24);
    return bytes;
}

static void assert_holds(const struct session *session, cl_mem buffer, const unsigned char *expected, size_t size)
{
    unsigned char *actual = malloc(size);
    read_buffer(session, buffer, size, actual);
    assert_true(memcmp(actual, expected, size) == 0);
    free(actual);
}

/* The sizes take each path: on the spot, across threads, and past the caches. */
static void test_fills_and_copies_at_odd_addresses_touch_only_their_range(void **state)
{
    struct session *session = *state;
    cl_ulong cache = 0;
    assert_success(clGetDeviceInfo(session->device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, sizeof cache, &cache, NULL));
    const size_t sizes[] = {128, 4224, 70016, 1000064, cache < 128 << 20 ? cache / 256 * 128 + 128 : 2 << 20};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i], total = size + 512;
        unsigned char *model = random_bytes(total), *host = malloc(total + 1), *pattern = random_bytes(128);
        memcpy(host + 1, model, total);
        cl_mem buffer = clCreateBuffer(session->context, CL_MEM_USE_HOST_PTR, total, host + 1, NULL);
        cl_mem copy = new_buffer(session, size, NULL);
        assert_success(clEnqueueCopyBuffer(session->queue, buffer, copy, 77, 0, size, 0, NULL, NULL));
        assert_holds(session, copy, model + 77, size);
        for (size_t width = i < 4 ? 1 : 128; width <= 128; width *= 2) {
            assert_success(clEnqueueFillBuffer(session->queue, buffer, pattern, width, 3 * width, size, 0, NULL, NULL));
            for (size_t j = 0; j < size; j += width)
                memcpy(model + 3 * width + j, pattern, width);
            assert_holds(session, buffer, model, total);
        }
        assert_success(clReleaseMemObject(buffer));
        assert_success(clReleaseMemObject(copy));
        free(model), free(host), free(pattern);
    }
}

struct side {
    size_t origin[3], row, slice;
};

static struct side random_side(const size_t region[3])
{
    struct side side = {{below(40), below(3), below(2)}, region[0] + below(30), 0};
    side.slice = side.row * (region[1] + below(3));
    return side;
}

static size_t position(const struct side *side, size_t row, const size_t region[3])
{
    return side->origin[0] + (side->origin[1] + row % region[1]) * side->row +
           (side->origin[2] + row / region[1]) * side->slice;
}

static void test_rectangles_in_one_buffer_are_refused_exactly_when_they_overlap(void **state)
{
    struct session *session = *state;
    enum { SIZE = 4096 };
    int refused = 0;
    for (int round = 0; round < 1000; round++) {
        unsigned char *model = random_bytes(SIZE), is_source[SIZE] = {0};
        cl_mem buffer = new_buffer(session, SIZE, model);
        size_t region[3] = {1 + below(12), 1 + below(4), 1 + below(3)}, rows = region[1] * region[2];
        struct side from = random_side(region), to = random_side(region);
        to.row = from.row;
        to.slice = to.row * (region[1] + below(3));
        bool overlaps = false;
        for (size_t row = 0; row < rows; row++)
            memset(is_source + position(&from, row, region), 1, region[0]);
        for (size_t row = 0; row < rows; row++)
            overlaps |= memchr(is_source + position(&to, row, region), 1, region[0]) != NULL;
        assert_int_equal(clEnqueueCopyBufferRect(session->queue, buffer, buffer, from.origin, to.origin, region,
                                                 from.row, from.slice, to.row, to.slice, 0, NULL, NULL),
                         overlaps ? CL_MEM_COPY_OVERLAP : CL_SUCCESS);
        for (size_t row = 0; row < rows && !overlaps; row++)
            memcpy(model + position(&to, row, region), model + position(&from, row, region), region[0]);
        refused += overlaps;
        assert_holds(session, buffer, model, SIZE);
        assert_success(clReleaseMemObject(buffer));
        free(model);
    }
    assert_in_range(refused, 100, 900);
}

static void test_a_large_rectangle_is_split_in_the_middle_of_rows(void **state)
{
    struct session *session = *state;
    enum { SIZE = 6 << 20 };
    const size_t region[3] = {1001, 301, 7};
    unsigned char *model = random_bytes(SIZE), *host = random_bytes(SIZE);
    cl_mem buffer = new_buffer(session, SIZE, model);
    struct side from = random_side(region), to = random_side(region);
    assert_success(clEnqueueWriteBufferRect(session->queue, buffer, CL_FALSE, to.origin, from.origin, region, to.row,
                                            to.slice, from.row, from.slice, host, 0, NULL, NULL));
    for (size_t row = 0; row < region[1] * region[2]; row++)
        memcpy(model + position(&to, row, region), host + position(&from, row, region), region[0]);
    assert_holds(session, buffer, model, SIZE);
    assert_success(clReleaseMemObject(buffer));
    free(model), free(host);
}

static void test_a_write_takes_its_bytes_only_after_the_read_before_it(void **state)
{
    struct session *session = *state;
    unsigned char *model = random_bytes(64), relay[64] = {0};
    cl_mem from = new_buffer(session, 64, model), to = new_buffer(session, 64, NULL);
    cl_event gate = clCreateUserEvent(session->context, NULL);
    assert_success(clEnqueueReadBuffer(session->queue, from, CL_FALSE, 0, 64, relay, 1, &gate, NULL));
    assert_success(clEnqueueWriteBuffer(session->queue, to, CL_FALSE, 0, 64, relay, 0, NULL, NULL));
    assert_success(clReleaseMemObject(from));
    assert_success(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_holds(session, to, model, 64);
    assert_success(clReleaseEvent(gate));
    assert_success(clReleaseMemObject(to));
    free(model);
}

static void test_empty_transfers_succeed_and_move_nothing(void **state)
{
    struct session *session = *state;
    cl_mem buffer = new_buffer(session, 4, "abc");
    char host = 'x';
    assert_success(clEnqueueWriteBuffer(session->queue, buffer, CL_TRUE, 1, 0, &host, 0, NULL, NULL));
    assert_success(clEnqueueReadBuffer(session->queue, buffer, CL_TRUE, 4, 0, &host, 0, NULL, NULL));
    assert_success(clEnqueueCopyBuffer(session->queue, buffer, buffer, 0, 1, 0, 0, NULL, NULL));
    assert_holds(session, buffer, (const unsigned char *)"abc", 4);
    assert_int_equal(host, 'x');
    assert_success(clReleaseMemObject(buffer));
}

static atomic_int destroyed;

static void note_destruction(cl_mem memory, void *digit)
{
    (void)memory;
    destroyed = 10 * destroyed + (int)(intptr_t)digit;
}

static void test_destructors_run_newest_first_once_commands_and_parts_are_gone(void **state)
{
    struct session *session = *state;
    cl_mem parent = new_buffer(session, 2 << 20, NULL);
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 1 << 20}, NULL);
    assert_success(clSetMemObjectDestructorCallback(parent, note_destruction, (void *)3));
    assert_success(clSetMemObjectDestructorCallback(parent, note_destruction, (void *)2));
    assert_success(clSetMemObjectDestructorCallback(part, note_destruction, (void *)1));
    cl_event gate = clCreateUserEvent(session->context, NULL);
    assert_success(clEnqueueFillBuffer(session->queue, part, "x", 1, 0, 1 << 20, 1, &gate, NULL));
    assert_success(clReleaseMemObject(parent));
    assert_success(clReleaseMemObject(part));
    assert_int_equal(destroyed, 0);
    assert_success(clSetUserEventStatus(gate, CL_COMPLETE));
    while (destroyed < 100)
        sched_yield();
    assert_int_equal(destroyed, 123);
    assert_success(clReleaseEvent(gate));
}

static void test_large_buffers_that_reuse_freed_storage_stay_apart(void **state)
{
    struct session *session = *state;
    enum { COUNT = 12, SIZE = (2 << 20) + 5 };
    cl_mem buffers[COUNT] = {0};
    for (int round = 0; round < 5 * COUNT; round++) {
        cl_mem *buffer = &buffers[round % COUNT];
        if (*buffer) {
            unsigned char ends[2];
            assert_success(clEnqueueReadBuffer(session->queue, *buffer, CL_FALSE, 0, 1, ends, 0, NULL, NULL));
            assert_success(clEnqueueReadBuffer(session->queue, *buffer, CL_TRUE, SIZE - 1, 1, ends + 1, 0, NULL, NULL));
            assert_true(ends[0] == round - COUNT && ends[1] == round - COUNT);
            assert_success(clReleaseMemObject(*buffer));
        }
        if (round < 4 * COUNT) {
            *buffer = new_buffer(session, SIZE, NULL);
            assert_success(clEnqueueFillBuffer(session->queue, *buffer, &round, 1, 0, SIZE, 0, NULL, NULL));
        }
    }
}

static void test_many_maps_are_counted_and_undone_in_any_order(void **state)
{
    enum { PLACES = 50000 };
    struct session *session = *state;
    cl_mem buffer = new_buffer(session, PLACES, NULL);
    char *last = NULL;
    for (size_t i = 0; i < 2 * PLACES; i++)
        last = clEnqueueMapBuffer(session->queue, buffer, CL_FALSE, CL_MAP_READ, i % PLACES, 1, 0, NULL, NULL, NULL);
    for (size_t i = 0; i < 2 * PLACES; i++) {
        cl_uint count = 0;
        assert_success(clGetMemObjectInfo(buffer, CL_MEM_MAP_COUNT, sizeof count, &count, NULL));
        assert_int_equal(count, 2 * PLACES - i);
        assert_success(clEnqueueUnmapMemObject(session->queue, buffer, last - i / 2, 0, NULL, NULL));
    }
    assert_int_equal(clEnqueueUnmapMemObject(session->queue, buffer, last, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_success(clReleaseMemObject(buffer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_fills_and_copies_at_odd_addresses_touch_only_their_range),
        session_test(test_rectangles_in_one_buffer_are_refused_exactly_when_they_overlap),
        session_test(test_a_large_rectangle_is_split_in_the_middle_of_rows),
        session_test(test_a_write_takes_its_bytes_only_after_the_read_before_it),
        session_test(test_empty_transfers_succeed_and_move_nothing),
        session_test(test_destructors_run_newest_first_once_commands_and_parts_are_gone),
        session_test(test_many_maps_are_counted_and_undone_in_any_order),
        session_test(test_large_buffers_that_reuse_freed_storage_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
