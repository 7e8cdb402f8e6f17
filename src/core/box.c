/* Boxes of bytes, and transfers of them in the host's memory for contexts that have no device there. */
#include "core/domain.h"
#include "formats/image.h"

#include <string.h>

bool place_is_packed(const struct place *place, struct box box)
{
    return box_extent(box, place) == box.row_bytes * box.rows * box.slices;
}

struct box image_box(cl_mem image, struct place *place)
{
    const struct kernel_image *facts = &image->image.argument;
    size_t row_bytes = (size_t)facts->width * texel_size(facts->layout);
    bool layers_are_rows = image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    place->row_pitch = layers_are_rows ? facts->slice_pitch : facts->row_pitch;
    place->slice_pitch = facts->slice_pitch;
    return layers_are_rows ? (struct box){row_bytes, facts->depth, 1}
                           : (struct box){row_bytes, facts->height, facts->depth};
}

void place_in_texels(const struct place *place, struct box box, size_t origin[3], size_t region[3])
{
    const struct kernel_image *image = &place->memory->image.argument;
    size_t texel = texel_size(image->layout), in_slice = place->offset % image->slice_pitch;
    size_t slice = place->offset / image->slice_pitch;
    bool layers_are_rows = place->memory->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    origin[0] = in_slice % image->row_pitch / texel;
    origin[1] = layers_are_rows ? slice : in_slice / image->row_pitch;
    origin[2] = layers_are_rows ? 0 : slice;
    region[0] = box.row_bytes / texel;
    region[1] = box.rows;
    region[2] = box.slices;
}

static void tidy_pitches(struct place *place, struct box box)
{
    if (box.rows == 1 && box.slices == 1)
        place->row_pitch = box.row_bytes;
    if (box.slices == 1)
        place->slice_pitch = place->row_pitch * box.rows;
}

void command_simplify_box(struct command *command)
{
    struct place *to = &command->transfer.to, *from = &command->transfer.from;
    struct box *box = &command->transfer.box;
    if (!place_is_image_object(to) && !place_is_image_object(from) && place_is_packed(to, *box) &&
        (command->kind == COMMAND_FILL || place_is_packed(from, *box)))
        *box = box_of_bytes(box->row_bytes * box->rows * box->slices);
    tidy_pitches(to, *box);
    tidy_pitches(from, *box);
}

static char *row_address(const struct place *place, size_t row, size_t slice)
{
    char *base = place->memory ? place->memory->host : place->pointer;
    return base + place->offset + slice * place->slice_pitch + row * place->row_pitch;
}

static void fill_row(char *to, size_t size, const char *pattern, size_t pattern_bytes)
{
    memcpy(to, pattern, pattern_bytes);
    for (size_t done = pattern_bytes; done < size; done *= 2)
        memcpy(to + done, to, min_u64(done, size - done));
}

void command_run_transfer(const struct command *command)
{
    struct box box = command->transfer.box;
    for (size_t slice = 0; slice < box.slices; slice++) {
        for (size_t row = 0; row < box.rows; row++) {
            char *to = row_address(&command->transfer.to, row, slice);
            if (command->kind == COMMAND_FILL)
                fill_row(to, box.row_bytes, command->payload, command->payload_bytes);
            else
                memmove(to, row_address(&command->transfer.from, row, slice), box.row_bytes);
        }
    }
}
