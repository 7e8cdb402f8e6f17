/* Images, as other entry points need them. */
#pragma once

#include "api/api.h"

/* What sets the types of image apart. Inside Weft, every image has a width, a height and slices. */
struct image_shape {
    cl_mem_object_type type;
    bool has_height, has_depth, has_layers;
};

/* NULL if `type` is no type of image. */
const struct image_shape *image_shape(cl_mem_object_type type);

static inline bool shape_has_slices(const struct image_shape *shape)
{
    return shape->has_depth || shape->has_layers;
}

/* An image of any type and context. */
cl_int check_image_handle(cl_mem image);

/* Each checks the arguments of the clEnqueue function of its name, given a valid queue, and makes its command. */
cl_int make_copy_image(cl_command_queue queue, cl_mem source, cl_mem target, const size_t *source_origin,
                       const size_t *target_origin, const size_t *region, struct command **command);
cl_int make_copy_image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer, const size_t *origin,
                                 const size_t *region, size_t offset, struct command **command);
cl_int make_copy_buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                                 const size_t *origin, const size_t *region, struct command **command);
cl_int make_fill_image(cl_command_queue queue, cl_mem image, const void *color, const size_t *origin,
                       const size_t *region, struct command **command);
