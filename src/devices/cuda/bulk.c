/* Large uploads and downloads. The bus is several times faster than one core's memcpy, so several threads each take
 * pieces through pinned memory of their own, copying one piece while the card moves another. */
#include "devices/cuda/card.h"
#include "util/thread.h"

#include <stdlib.h>

/* A unit of the pool's is one piece for each slot. */
enum { MAX_THREADS = 16, PIECE_BYTES = 512 << 10, SLOTS = 2 };

struct stager {
    atomic_bool is_taken;
    struct slot {
        char *pinned;
        cu_event moved;
        uint64_t position;
        size_t size; /* 0 while the card has nothing to do with the slot */
    } slots[SLOTS];
};

struct bulk {
    struct pool *pool;
    size_t stager_count;
    cu_stream streams[2];                   /* down and up; made by the engine */
    struct stager stagers[MAX_THREADS + 1]; /* a waiting thread may join before the one that it relieves has left */
};

struct bulk *bulk_create(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        memset(&cores, 0xff, sizeof cores);
    struct bulk *bulk = calloc(1, sizeof *bulk);
    unsigned threads = (unsigned)min_u64((uint64_t)CPU_COUNT(&cores), MAX_THREADS);
    if (bulk && !(bulk->pool = pool_create(threads, &cores, callbacks_avoid_this_thread))) {
        free(bulk);
        return NULL;
    }
    if (bulk)
        bulk->stager_count = threads + 1;
    return bulk;
}

static struct lane *lane_of(struct job *job)
{
    return CONTAINER_OF(job, struct lane, job);
}

static uint64_t piece_count(const struct command *command)
{
    return divide_up(box_bytes(command->transfer.box), PIECE_BYTES);
}

static struct stager *take_stager(struct bulk *bulk)
{
    size_t i = 0;
    while (atomic_exchange(&bulk->stagers[i].is_taken, true))
        i = (i + 1) % bulk->stager_count;
    return &bulk->stagers[i];
}

static cu_result begin_piece(const struct lane *lane, struct slot *slot, uint64_t piece)
{
    const struct command *command = lane->bulk;
    if (!slot->moved)
        CU_TRY(cuda.cuEventCreate(&slot->moved, CU_EVENT_DISABLE_TIMING));
    cu_stream stream = lane->card->bulk->streams[cuda_is_upload(command)];
    slot->position = piece * PIECE_BYTES;
    slot->size = min_u64(PIECE_BYTES, box_bytes(command->transfer.box) - slot->position);
    if (cuda_is_upload(command))
        cuda_stage_on_host(command, slot->pinned, slot->position, slot->size);
    CU_TRY(cuda_stage_on_card(lane->card, command, slot->pinned, slot->position, slot->size, stream));
    return cuda.cuEventRecord(slot->moved, stream);
}

static cu_result end_piece(const struct lane *lane, struct slot *slot)
{
    if (!slot->size)
        return CU_SUCCESS;
    CU_TRY(cuda.cuEventSynchronize(slot->moved));
    if (!cuda_is_upload(lane->bulk))
        cuda_stage_on_host(lane->bulk, slot->pinned, slot->position, slot->size);
    slot->size = 0;
    return CU_SUCCESS;
}

static cu_result move_pieces(const struct lane *lane, struct stager *stager, uint64_t first, uint64_t count)
{
    for (uint64_t i = 0; i < count + SLOTS; i++) {
        CU_TRY(end_piece(lane, &stager->slots[i % SLOTS]));
        if (i < count)
            CU_TRY(begin_piece(lane, &stager->slots[i % SLOTS], first + i));
    }
    return CU_SUCCESS;
}

static bool run_job(struct job *job, uint64_t first, uint64_t count)
{
    const struct lane *lane = lane_of(job);
    struct card *card = lane->card;
    if (!card_enter(card))
        return false;
    struct stager *stager = take_stager(card->bulk);
    uint64_t pieces = min_u64(count * SLOTS, piece_count(lane->bulk) - first * SLOTS);
    cl_int code = card_check(card, move_pieces(lane, stager, first * SLOTS, pieces), "transfer");
    if (code != CL_SUCCESS) {
        cuda.cuStreamSynchronize(card->bulk->streams[cuda_is_upload(lane->bulk)]);
        for (int i = 0; i < SLOTS; i++)
            stager->slots[i].size = 0;
    }
    stager->is_taken = false;
    card_leave();
    return code == CL_SUCCESS;
}

static void begin_job(struct job *job)
{
    command_mark_running(lane_of(job)->bulk);
}

static void end_job(struct job *job)
{
    struct lane *lane = lane_of(job);
    struct work *work = work_of(lane->bulk);
    work->status = job->failed ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
    command_set_times(lane->bulk, work->issued_at, clock_nanoseconds());
    lane->is_copying = false;
    /* Once to retire it, and once to issue what follows. */
    if (card_advance(lane->card))
        card_advance(lane->card);
}

/* In one call, since each takes over a millisecond. */
static cu_result pin_stagers(struct bulk *bulk)
{
    char *pinned = NULL;
    CU_TRY(cuda.cuMemHostAlloc((void **)&pinned, bulk->stager_count * SLOTS * PIECE_BYTES, 0));
    for (size_t i = 0; i < bulk->stager_count * SLOTS; i++)
        bulk->stagers[i / SLOTS].slots[i % SLOTS].pinned = pinned + i * PIECE_BYTES;
    return CU_SUCCESS;
}

cu_result lane_begin_bulk(struct lane *lane, struct command *command)
{
    static const struct job_functions functions = {begin_job, run_job, end_job};
    struct bulk *bulk = lane->card->bulk;
    cu_stream *stream = &bulk->streams[cuda_is_upload(command)];
    if (!*stream)
        CU_TRY(cuda.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
    if (!bulk->stagers->slots->pinned)
        CU_TRY(pin_stagers(bulk));
    lane->job = (struct job){.functions = &functions, .units = divide_up(piece_count(command), SLOTS)};
    lane->bulk = command;
    lane->is_copying = true;
    if (pool_submit(bulk->pool, &lane->job))
        return CU_SUCCESS;
    lane->is_copying = false;
    return CU_OUT_OF_MEMORY;
}

static bool is_of_queue(struct job *job, void *queue)
{
    return lane_of(job)->bulk->event.queue == queue;
}

void lane_help_bulk(struct lane *lane, struct command *awaited)
{
    pool_help(lane->card->bulk->pool, &lane->is_copying, is_of_queue, awaited->event.queue);
}
