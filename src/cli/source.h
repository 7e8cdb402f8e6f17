/* What the commands that compile a file share. */
#pragma once

#include "util/bytes.h"

/* Returns an exit status, having complained if it is not success. */
int read_source(const char *path, struct bytes *text);
/* The given options, and one that has the file's folder searched for headers, as a compiler would. */
void append_build_options(struct bytes *options, const char *given, const char *path);
/* To standard error, with the file's name in its places, so that editors find them. */
void print_build_log(const char *log, const char *path);
