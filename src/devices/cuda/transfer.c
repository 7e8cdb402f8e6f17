/* Copies and fills. A box counts as one run of bytes, row after row. The card reaches memory that is not pinned
 * through staging: a small transfer through the lane's ring, a large one as bulk.c arranges. */
#include "devices/cuda/card.h"

enum {
    STAGED_BYTES = 256 << 10,
    STAGED_SLICES = 64,
    RING_BYTES = 4 * STAGED_BYTES,
    RING_ALIGNMENT = 256,
};

static bool is_on_card(const struct place *place)
{
    return place->domain || place->is_shared;
}

bool cuda_is_upload(const struct command *command)
{
    return !is_on_card(&command->transfer.from);
}

static bool is_in_shared_memory(const struct place *place)
{
    return place->is_shared || (place->domain && place->memory->is_shared);
}

void cuda_plan_transfer(struct card *card, struct command *command)
{
    struct box box = command->transfer.box;
    const struct place *to = &command->transfer.to,
                       *from = command->kind == COMMAND_FILL ? to : &command->transfer.from;
    const struct place *near = is_on_card(to) ? from : to;
    bool is_large = box_bytes(box) > STAGED_BYTES || box.slices > STAGED_SLICES;
    bool is_pinned =
        is_large && !is_on_card(near) && card_has_pinned(card, near->pointer + near->offset, box_extent(box, near));
    bool is_in_place = box.rows * box.slices == 1 && to->pointer + to->offset == from->pointer + from->offset;
    struct work *work = work_of(command);
    work->uses_shared = is_pinned || is_in_shared_memory(to) || is_in_shared_memory(from);
    if (is_on_card(near) || is_pinned || is_in_place)
        work->route = ROUTE_STREAM;
    else if (is_large)
        work->route = ROUTE_BULK;
    else
        work->route = near == from ? ROUTE_UPLOAD : ROUTE_DOWNLOAD;
}

/* The longest rectangle that begins at a position of a box: a part of one row, or whole rows of one slice. */
static struct box rectangle_at(struct box box, uint64_t position, uint64_t end)
{
    uint64_t column = position % box.row_bytes, row = position / box.row_bytes % box.rows;
    if (column || end - position < box.row_bytes)
        return box_of_bytes(min_u64(box.row_bytes - column, end - position));
    return (struct box){box.row_bytes, min_u64(box.rows - row, (end - position) / box.row_bytes), 1};
}

/* Where rows lie. The host must not follow a pointer into the card's memory. */
struct rows {
    char *first;
    size_t pitch;
};

static struct rows rows_at(const struct place *place, struct box box, uint64_t position)
{
    uint64_t row = position / box.row_bytes;
    return (struct rows){place->pointer + place->offset + row / box.rows * place->slice_pitch +
                             row % box.rows * place->row_pitch + position % box.row_bytes,
                         place->row_pitch};
}

static cu_result copy_rectangle(const struct card *card, struct rows to, struct rows from, struct box rectangle,
                                cu_stream stream)
{
    if (rectangle.rows > 1 && max_u64(to.pitch, from.pitch) <= card_attribute(card, CU_MAX_PITCH)) {
        struct cu_copy_2d copy = {
            .from = {.memory_type = CU_MEMORYTYPE_UNIFIED, .address = (cu_address)from.first, .pitch = from.pitch},
            .to = {.memory_type = CU_MEMORYTYPE_UNIFIED, .address = (cu_address)to.first, .pitch = to.pitch},
            .row_bytes = rectangle.row_bytes,
            .rows = rectangle.rows};
        /* The driver is free to refuse pitches that it did not choose. */
        cu_result result = cuda.cuMemcpy2DAsync(&copy, stream);
        if (result != CU_INVALID_VALUE)
            return result;
    }
    for (size_t row = 0; row < rectangle.rows; row++)
        CU_TRY(cuda.cuMemcpyAsync((cu_address)to.first + row * to.pitch, (cu_address)from.first + row * from.pitch,
                                  rectangle.row_bytes, stream));
    return CU_SUCCESS;
}

void cuda_stage_on_host(const struct command *command, char *staging, uint64_t position, size_t size)
{
    bool is_upload = cuda_is_upload(command);
    struct box box = command->transfer.box;
    for (size_t done = 0, part; done < size; done += part) {
        char *host = rows_at(is_upload ? &command->transfer.from : &command->transfer.to, box, position + done).first;
        part = min_u64(box.row_bytes - (position + done) % box.row_bytes, size - done);
        memcpy(is_upload ? staging + done : host, is_upload ? host : staging + done, part);
    }
}

cu_result cuda_stage_on_card(const struct card *card, const struct command *command, char *staging, uint64_t position,
                             size_t size, cu_stream stream)
{
    bool is_upload = cuda_is_upload(command);
    struct box box = command->transfer.box;
    struct place place = is_upload ? command->transfer.to : command->transfer.from;
    if (box.rows == 1) {
        box = (struct box){box.row_bytes, box.slices, 1};
        place.row_pitch = place.slice_pitch;
    }
    for (size_t done = 0; done < size;) {
        struct box rectangle = rectangle_at(box, position + done, position + size);
        struct rows far = rows_at(&place, box, position + done);
        struct rows near = {staging + done, rectangle.row_bytes};
        CU_TRY(copy_rectangle(card, is_upload ? far : near, is_upload ? near : far, rectangle, stream));
        done += box_bytes(rectangle);
    }
    return CU_SUCCESS;
}

/* Each call takes the longer of the box's two outer dimensions. */
static cu_result copy_on_card(const struct lane *lane, const struct place *to, const struct place *from, struct box box)
{
    bool by_slices = box.rows >= box.slices;
    struct box rectangle = {box.row_bytes, by_slices ? box.rows : box.slices, 1};
    for (size_t i = 0; i < (by_slices ? box.slices : box.rows); i++) {
        uint64_t position = i * box.row_bytes * (by_slices ? box.rows : 1);
        struct rows target = rows_at(to, box, position), source = rows_at(from, box, position);
        if (!by_slices) {
            target.pitch = to->slice_pitch;
            source.pitch = from->slice_pitch;
        }
        if (target.first != source.first || rectangle.rows > 1)
            CU_TRY(copy_rectangle(lane->card, target, source, rectangle, lane->stream));
    }
    return CU_SUCCESS;
}

/* Copies the first `done` of `*count` parts over the others, twice as many each time. `count` is a side of `box`. */
static cu_result repeat(const struct lane *lane, const struct place *place, struct box *box, size_t *count,
                        size_t stride, size_t done)
{
    size_t total = *count;
    for (struct place rest = *place; done < total; done += *count) {
        *count = min_u64(done, total - done);
        rest.offset = place->offset + done * stride;
        CU_TRY(copy_on_card(lane, &rest, place, *box));
    }
    *count = total;
    return CU_SUCCESS;
}

static bool has_period(const struct command *fill, size_t period)
{
    return fill->payload_bytes <= period ||
           memcmp(fill->payload, fill->payload + period, fill->payload_bytes - period) == 0;
}

/* Fills as much of the first row as the driver can by itself, and at least one pattern. Sets `done` to those bytes. */
static cu_result begin_fill(const struct lane *lane, const struct command *command, size_t *done)
{
    cu_address first = (cu_address)command->transfer.to.pointer + command->transfer.to.offset;
    const unsigned char *pattern = (const unsigned char *)command->payload;
    size_t size = command->payload_bytes;
    *done = command->transfer.box.row_bytes;
    if (has_period(command, 1))
        return cuda.cuMemsetD8Async(first, pattern[0], *done, lane->stream);
    uint32_t word = 0;
    bool in_words = (first | *done) % sizeof word == 0;
    for (size_t i = 0; i < sizeof word; i++)
        word |= (uint32_t)pattern[i % size] << 8 * i;
    if (in_words && has_period(command, sizeof word))
        return cuda.cuMemsetD32Async(first, word, *done / sizeof word, lane->stream);
    *done = size;
    for (size_t i = 0; i < size && !in_words; i++)
        CU_TRY(cuda.cuMemsetD8Async(first + i, pattern[i], 1, lane->stream));
    for (size_t i = 0; i < size && in_words; i += sizeof word) {
        memcpy(&word, pattern + i, sizeof word);
        CU_TRY(cuda.cuMemsetD32Async(first + i, word, 1, lane->stream));
    }
    return CU_SUCCESS;
}

static cu_result fill(const struct lane *lane, const struct command *command)
{
    const struct place *place = &command->transfer.to;
    struct box whole = command->transfer.box, box = box_of_bytes(whole.row_bytes);
    size_t done = 0;
    CU_TRY(begin_fill(lane, command, &done));
    CU_TRY(repeat(lane, place, &box, &box.row_bytes, 1, done));
    box.rows = whole.rows;
    CU_TRY(repeat(lane, place, &box, &box.rows, place->row_pitch, 1));
    box.slices = whole.slices;
    return repeat(lane, place, &box, &box.slices, place->slice_pitch, 1);
}

/* A transfer does not wrap around the end of the ring. */
static uint64_t next_staging_start(const struct lane *lane, uint64_t size)
{
    uint64_t start = round_up(lane->staging_taken, RING_ALIGNMENT);
    return start % RING_BYTES + size <= RING_BYTES ? start : round_up(start, RING_BYTES);
}

bool lane_can_stage(const struct lane *lane, const struct command *command)
{
    uint64_t size = box_bytes(command->transfer.box);
    return next_staging_start(lane, size) + size - lane->staging_returned <= RING_BYTES;
}

cu_result lane_issue_transfer(struct lane *lane, struct command *command)
{
    struct work *work = work_of(command);
    if (command->kind == COMMAND_FILL)
        return fill(lane, command);
    if (work->route == ROUTE_STREAM)
        return copy_on_card(lane, &command->transfer.to, &command->transfer.from, command->transfer.box);
    if (!lane->staging)
        CU_TRY(cuda.cuMemHostAlloc((void **)&lane->staging, RING_BYTES, 0));
    uint64_t size = box_bytes(command->transfer.box), start = next_staging_start(lane, size);
    work->staging_end = lane->staging_taken = start + size;
    char *staging = lane->staging + start % RING_BYTES;
    if (work->route == ROUTE_UPLOAD)
        cuda_stage_on_host(command, staging, 0, size);
    return cuda_stage_on_card(lane->card, command, staging, 0, size, lane->stream);
}

void lane_end_transfer(struct lane *lane, struct command *command)
{
    const struct work *work = work_of(command);
    uint64_t size = box_bytes(command->transfer.box);
    if (work->route == ROUTE_DOWNLOAD && work->status == CL_COMPLETE)
        cuda_stage_on_host(command, lane->staging + (work->staging_end - size) % RING_BYTES, 0, size);
    lane->staging_returned = max_u64(lane->staging_returned, work->staging_end);
}
