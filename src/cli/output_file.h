/* A file for a result that comes later. It is opened first, so that a bad path is refused before the work, and an
 * existing file keeps its contents until the result begins. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct output_file {
    const char *path; /* NULL if none was asked for */
    FILE *stream;
    bool was_created, has_begun;
};

/* "-" is standard output, and NULL is no file. Returns an exit status, having complained. */
int output_open(struct output_file *file, const char *path);
/* Whether both are open on one stream or one plain file. */
bool output_is_same(const struct output_file *first, const struct output_file *second);
/* Empties the file at the first call. */
FILE *output_begin(struct output_file *file);
/* Removes a new file that was never begun. Returns an exit status, having complained of any failed write. */
int output_close(struct output_file *file);
