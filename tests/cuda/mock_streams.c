/* The mock driver's streams, events and kernels. See mock.h.
 *
 * It runs no PTX. Every kernel does what `advance` in test_cuda.py does, and must have its arguments. */
#include "mock.h"

#include "formats/ptx_abi.h"
#include "util/list.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STREAMS = 64, MAX_OPERATIONS_PER_QUERY = 8 };

struct cu_stream {
    struct list operations;
    uint64_t queued, done;
};

struct cu_event {
    cu_stream stream;
    uint64_t position, time;
    bool is_timed;
};

struct step_parameters {
    struct ptx_launch launch;
    cu_address to, from;
    uint32_t value;
};

struct operation {
    struct list link;
    enum { COPY, FILL, RECORD, WAIT, LAUNCH } kind;
    union {
        struct cu_copy_2d copy;
        struct {
            cu_address to;
            size_t size, value_bytes;
            uint32_t value;
        } fill;
        cu_event recorded;
        struct cu_event awaited;
        struct {
            struct step_parameters parameters;
            unsigned grid[3], block[3];
        } launch;
    };
};

static struct cu_stream streams[MAX_STREAMS];
static unsigned stream_count;

atomic_bool mock_is_held;
atomic_int mock_waiting_threads;

static unsigned random_below(unsigned limit)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static void run_copy(const struct cu_copy_2d *copy)
{
    for (size_t row = 0; row < copy->rows; row++) {
        char *to = mock_reach(copy->to.address + row * copy->to.pitch, copy->row_bytes);
        const char *from = mock_reach(copy->from.address + row * copy->from.pitch, copy->row_bytes);
        if (!to || !from)
            return;
        mock_require(to + copy->row_bytes <= from || from + copy->row_bytes <= to, "the ends of a copy overlap");
        memcpy(to, from, copy->row_bytes);
    }
}

static void run_launch(const struct step_parameters *parameters, const unsigned *grid, const unsigned *block)
{
    const struct ptx_launch *launch = &parameters->launch;
    uint64_t items = 1, all_items = launch->global_size[0] * launch->global_size[1] * launch->global_size[2];
    uint32_t *to = (uint32_t *)mock_reach(parameters->to, all_items * sizeof *to);
    const uint32_t *from = (uint32_t *)mock_reach(parameters->from, all_items * sizeof *from);
    for (int i = 0; i < 3; i++)
        items *= (uint64_t)grid[i] * block[i];
    for (uint64_t item = 0; to && from && item < items; item++) {
        uint64_t rest = item, index = 0, stride = 1, offsets = 0;
        for (int i = 0; i < 3; i++) {
            uint64_t local = rest % block[i], group = launch->first_group[i] + rest / block[i] % grid[i];
            rest /= (uint64_t)block[i] * grid[i];
            index += stride * (group * launch->local_size[i] + local);
            stride *= launch->global_size[i];
            offsets += launch->global_offset[i];
        }
        mock_require(index < all_items, "a grid passes the end of its launch");
        to[index] = 3 * from[index] + parameters->value + (uint32_t)offsets;
    }
}

static void run(const struct operation *operation)
{
    char *to = operation->kind == FILL ? mock_reach(operation->fill.to, operation->fill.size) : NULL;
    for (size_t i = 0; to && i < operation->fill.size; i += operation->fill.value_bytes)
        memcpy(to + i, &operation->fill.value, operation->fill.value_bytes);
    if (operation->kind == COPY)
        run_copy(&operation->copy);
    else if (operation->kind == RECORD)
        operation->recorded->time = clock_nanoseconds();
    else if (operation->kind == LAUNCH)
        run_launch(&operation->launch.parameters, operation->launch.grid, operation->launch.block);
}

static bool has_happened(const struct cu_event *event)
{
    return !event->stream || event->stream->done >= event->position;
}

/* Runs a few operations of some stream, and says whether the event has happened. */
static cu_result query(struct cu_event event)
{
    cu_stream stream = &streams[random_below(stream_count)];
    unsigned left = mock_is_held ? 0 : random_below(MAX_OPERATIONS_PER_QUERY);
    for (; left && stream->done < stream->queued; left--) {
        struct operation *operation = CONTAINER_OF(stream->operations.next, struct operation, link);
        if (operation->kind == WAIT && !has_happened(&operation->awaited))
            break;
        run(operation);
        CU_TRY(mock_fault());
        list_pop(&stream->operations);
        free(operation);
        stream->done++;
    }
    return has_happened(&event) ? CU_SUCCESS : CU_NOT_READY;
}

static cu_result synchronize(struct cu_event event)
{
    cu_result result;
    while ((result = query(event)) == CU_NOT_READY)
        if (mock_is_held)
            mock_pause();
    return result;
}

static struct cu_event end_of(cu_stream stream)
{
    return (struct cu_event){.stream = stream, .position = stream->queued};
}

cu_result mock_drain_streams(void)
{
    cu_result result = CU_SUCCESS;
    mock_waiting_threads++;
    for (unsigned i = 0; i < stream_count && result == CU_SUCCESS; i++)
        result = synchronize(end_of(&streams[i]));
    mock_waiting_threads--;
    return result;
}

static cu_result enqueue(cu_stream stream, struct operation operation)
{
    struct operation *copy = malloc(sizeof *copy);
    mock_require(copy && stream, "no memory, or the null stream");
    *copy = operation;
    list_append(&stream->operations, &copy->link);
    stream->queued++;
    return CU_SUCCESS;
}

cu_result cuStreamCreate(cu_stream *stream, unsigned flags)
{
    BEGIN_CALL();
    mock_require(stream_count < MAX_STREAMS && flags == CU_STREAM_NON_BLOCKING, "too many streams, or a blocking one");
    *stream = &streams[stream_count++];
    list_init(&(*stream)->operations);
    return CU_SUCCESS;
}

cu_result cuStreamQuery(cu_stream stream)
{
    BEGIN_CALL();
    return query(end_of(stream));
}

cu_result cuStreamSynchronize(cu_stream stream)
{
    BEGIN_CALL();
    return synchronize(end_of(stream));
}

cu_result cuStreamWaitEvent(cu_stream stream, cu_event event, unsigned flags)
{
    BEGIN_CALL();
    (void)flags;
    return enqueue(stream, (struct operation){.kind = WAIT, .awaited = *event});
}

cu_result cuEventCreate(cu_event *event, unsigned flags)
{
    BEGIN_CALL();
    if (!(*event = calloc(1, sizeof **event)))
        return CU_OUT_OF_MEMORY;
    (*event)->is_timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CU_SUCCESS;
}

cu_result cuEventRecord(cu_event event, cu_stream stream)
{
    BEGIN_CALL();
    event->stream = stream;
    event->position = stream->queued + 1;
    return enqueue(stream, (struct operation){.kind = RECORD, .recorded = event});
}

cu_result cuEventQuery(cu_event event)
{
    BEGIN_CALL();
    return query(*event);
}

cu_result cuEventSynchronize(cu_event event)
{
    BEGIN_CALL();
    return synchronize(*event);
}

cu_result cuEventElapsedTime(float *milliseconds, cu_event start, cu_event end)
{
    BEGIN_CALL();
    mock_require(start->is_timed && end->is_timed && has_happened(start) && has_happened(end), "an event has no time");
    *milliseconds = (float)(int64_t)(end->time - start->time) / 1e6F;
    return CU_SUCCESS;
}

cu_result cuMemcpyAsync(cu_address to, cu_address from, size_t size, cu_stream stream)
{
    BEGIN_CALL();
    struct cu_copy_2d copy = {.to.address = to, .from.address = from, .row_bytes = size, .rows = 1};
    return enqueue(stream, (struct operation){.kind = COPY, .copy = copy});
}

/* It takes only even pitches. */
cu_result cuMemcpy2DAsync_v2(const struct cu_copy_2d *copy, cu_stream stream)
{
    BEGIN_CALL();
    mock_require(min_u64(copy->to.pitch, copy->from.pitch) >= copy->row_bytes, "a pitch is shorter than a row");
    if ((copy->to.pitch | copy->from.pitch) % 2)
        return CU_INVALID_VALUE;
    return enqueue(stream, (struct operation){.kind = COPY, .copy = *copy});
}

cu_result cuMemsetD8Async(cu_address to, unsigned char value, size_t count, cu_stream stream)
{
    BEGIN_CALL();
    return enqueue(stream, (struct operation){.kind = FILL, .fill = {to, count, sizeof value, value}});
}

cu_result cuMemsetD32Async(cu_address to, unsigned value, size_t count, cu_stream stream)
{
    BEGIN_CALL();
    mock_require(to % sizeof value == 0, "a fill of words is not aligned");
    return enqueue(stream, (struct operation){.kind = FILL, .fill = {to, count * sizeof value, sizeof value, value}});
}

cu_result cuModuleLoadDataEx(cu_module *module, const void *image, unsigned count, int *options, void **values)
{
    BEGIN_CALL();
    (void)count, (void)options, (void)values;
    CU_TRY(mock_check_room_for_code());
    mock_require(strstr(image, ".entry " PTX_ENTRY), "the module is not PTX with Weft's entry");
    return (*module = malloc(1)) ? CU_SUCCESS : CU_OUT_OF_MEMORY;
}

cu_result cuModuleGetFunction(cu_function *function, cu_module module, const char *name)
{
    BEGIN_CALL();
    *function = (cu_function)module;
    return strcmp(name, PTX_ENTRY) == 0 ? CU_SUCCESS : CU_INVALID_VALUE;
}

cu_result cuModuleUnload(cu_module module)
{
    BEGIN_CALL();
    free(module);
    return CU_SUCCESS;
}

cu_result cuFuncGetAttribute(int *value, int attribute, cu_function function)
{
    (void)attribute, (void)function;
    *value = 0;
    return CU_SUCCESS;
}

cu_result cuFuncSetAttribute(cu_function function, int attribute, int value)
{
    (void)attribute, (void)value;
    return function ? CU_SUCCESS : CU_INVALID_VALUE;
}

cu_result cuLaunchKernel(cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                         unsigned block_y, unsigned block_z, unsigned shared_bytes, cu_stream stream, void **parameters,
                         void **extra)
{
    BEGIN_CALL();
    (void)shared_bytes;
    CU_TRY(mock_check_room_for_code());
    struct operation operation = {.kind = LAUNCH,
                                  .launch = {.grid = {grid_x, grid_y, grid_z}, .block = {block_x, block_y, block_z}}};
    for (int i = 0, most = 0; i < 3; i++) {
        cuDeviceGetAttribute(&most, CU_MAX_GRID_DIM_X + i, 0);
        mock_require(operation.launch.grid[i] - 1 < (unsigned)most, "a grid is empty or too large");
        cuDeviceGetAttribute(&most, CU_MAX_BLOCK_DIM_X + i, 0);
        mock_require(operation.launch.block[i] - 1 < (unsigned)most, "a block is empty or too large");
    }
    mock_require(function && !extra && block_x * block_y * block_z <= PTX_MAX_GROUP_SIZE, "a bad launch");
    memcpy(&operation.launch.parameters, parameters[0], sizeof operation.launch.parameters);
    return enqueue(stream, operation);
}
