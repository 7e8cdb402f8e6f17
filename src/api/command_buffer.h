/* The recording functions of cl_khr_command_buffer 0.9.8. Older headers declare their names with other parameters. */
#pragma once

#include "core/opencl.h"

/* What each of them takes before and after the arguments of the command itself. */
#define RECORD_INTO cl_command_buffer_khr buffer, cl_command_queue queue, const cl_properties *properties
#define RECORD_ORDER \
    cl_uint wait_count, const cl_sync_point_khr *wait_points, cl_sync_point_khr *point, \
        cl_mutable_command_khr *mutable_handle

cl_int record_barrier(RECORD_INTO, RECORD_ORDER);
cl_int record_copy_buffer(RECORD_INTO, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size,
                          RECORD_ORDER);
cl_int record_copy_rectangle(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
                             const size_t *region, size_t from_row_pitch, size_t from_slice_pitch, size_t to_row_pitch,
                             size_t to_slice_pitch, RECORD_ORDER);
cl_int record_copy_buffer_to_image(RECORD_INTO, cl_mem from, cl_mem to, size_t from_offset, const size_t *to_origin,
                                   const size_t *region, RECORD_ORDER);
cl_int record_copy_image(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *to_origin,
                         const size_t *region, RECORD_ORDER);
cl_int record_copy_image_to_buffer(RECORD_INTO, cl_mem from, cl_mem to, const size_t *from_origin, const size_t *region,
                                   size_t to_offset, RECORD_ORDER);
cl_int record_fill_buffer(RECORD_INTO, cl_mem to, const void *pattern, size_t pattern_bytes, size_t offset, size_t size,
                          RECORD_ORDER);
cl_int record_fill_image(RECORD_INTO, cl_mem to, const void *color, const size_t *origin, const size_t *region,
                         RECORD_ORDER);
cl_int record_launch(RECORD_INTO, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global_size,
                     const size_t *local_size, RECORD_ORDER);
cl_int record_copy_pointers(RECORD_INTO, void *to, const void *from, size_t size, RECORD_ORDER);
cl_int record_fill_pointer(RECORD_INTO, void *to, const void *pattern, size_t pattern_bytes, size_t size, RECORD_ORDER);
