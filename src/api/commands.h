/* Checks the arguments of a command and makes it, for an enqueue or for a command buffer. The queue is valid. */
#pragma once

#include "api/api.h"

/* One side of a rectangular transfer, as the application gives it. */
struct rectangle {
    const size_t *origin;
    size_t row_pitch, slice_pitch;
};

cl_int make_copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                        size_t size, struct command **command);
cl_int make_copy_rectangle(cl_command_queue queue, cl_mem from, cl_mem to, struct rectangle source,
                           struct rectangle target, const size_t *region, struct command **command);
cl_int make_fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_bytes, size_t offset,
                        size_t size, struct command **command);
cl_int make_copy_pointers(cl_command_queue queue, cl_command_type type, void *to, const void *from, size_t size,
                          struct command **command);
cl_int make_fill_pointer(cl_command_queue queue, cl_command_type type, void *to, const void *pattern,
                         size_t pattern_bytes, size_t size, struct command **command);

struct range {
    cl_uint dimensions;
    const size_t *offset, *global_size, *local_size;
};

cl_int make_launch(cl_command_queue queue, cl_kernel kernel, struct range range, struct command **command);

cl_int check_pattern(const void *pattern, size_t pattern_bytes, size_t offset, size_t size);
cl_int check_map_flags(cl_map_flags flags);
cl_int check_migration_flags(cl_mem_migration_flags flags);
cl_int check_shared_size(cl_context context, size_t size, cl_uint alignment);

/* Whole entry points, which SVM and unified shared memory have in common. */
cl_int enqueue_copy_pointers(cl_command_queue queue, cl_command_type type, bool blocking, void *to, const void *from,
                             size_t size, struct waits waits, cl_event *event);
cl_int enqueue_fill_pointer(cl_command_queue queue, cl_command_type type, void *to, const void *pattern,
                            size_t pattern_bytes, size_t size, struct waits waits, cl_event *event);

/* Passes on what a constructor of command.h returned. */
static inline cl_int give_command(struct command *made, struct command **command)
{
    *command = made;
    return made ? CL_SUCCESS : OUT_OF_MEMORY();
}
