/* Whole reads and writes on file descriptors. */
#pragma once

#include "util/bytes.h"

/* Appends all from the file's start to its end. False after an error, or if that is more than `limit` bytes. */
bool file_read(int file, size_t limit, struct bytes *contents);
/* Fails rather than pass the process's limit on file sizes, which would raise a signal. */
bool file_write(int file, struct span contents);
/* Whether this error of `open` or `stat` is about the path, and not a lack of resources or a failing disk. */
bool file_is_out_of_reach(int error);
/* An application that closed a standard stream may still print to it, so no file of ours keeps such a number. Takes a
 * close-on-exec file or -1, and returns it, or a copy in its place, or -1. */
int file_above_standard_streams(int file);
/* A close-on-exec file in memory that holds `contents`, or -1. */
int file_in_memory(struct span contents);
/* Makes the missing folders that lead to `path`, for this user alone. `path` is not empty, and ends up as it was. */
void file_make_folders_above(char *path);
