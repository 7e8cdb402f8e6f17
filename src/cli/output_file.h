/* A file for a result that comes later. It is opened first, so that a bad path is refused before the work. An existing
 * file is replaced only by a whole result, which is written to a draft beside it. What a draft cannot replace, such as
 * a device, a pipe or another user's file, is written in place, and keeps its contents until the result begins. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

struct output_file {
    const char *path; /* NULL if none was asked for */
    FILE *stream;
    char target[PATH_MAX], draft[PATH_MAX + 32]; /* the path without links; the draft is "" if there is none */
    bool was_created, has_begun;
    int error; /* the cause of a failure, where it is known */
};

/* "-" is standard output, and NULL is no file. Returns an exit status, having complained. */
int output_open(struct output_file *file, const char *path);
/* The same, for a file that is read while it grows, and so is written in place. */
int output_open_log(struct output_file *file, const char *path);
/* Whether both are open on one stream or one plain file. */
bool output_is_same(const struct output_file *first, const struct output_file *second);
/* Call it before the first write. */
FILE *output_begin(struct output_file *file);
/* Begins, writes all of `size` bytes and closes. Returns an exit status, having complained. */
int output_finish(struct output_file *file, const void *data, size_t size);
/* A file that was never begun stays as it was. Returns an exit status, having complained of any failed write. */
int output_close(struct output_file *file);
