/* Whole reads and writes on file descriptors. */
#pragma once

#include "util/bytes.h"

/* Appends all from the file's start to its end. False after an error, or if that is more than `limit` bytes. */
bool file_read(int file, size_t limit, struct bytes *contents);
/* Fails rather than pass the process's limit on file sizes, which would raise a signal. */
bool file_write(int file, struct span contents);
/* A close-on-exec file in memory that holds `contents`, or -1. */
int file_in_memory(struct span contents);
