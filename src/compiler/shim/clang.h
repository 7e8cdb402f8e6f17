/* Clang as a function from OpenCL C to an LLVM module. It opens no file. */
#pragma once

#include "util/hash.h"

#include <llvm-c/Types.h>

/* A folder of embedded headers, for -I. */
#define CLANG_HEADER_FOLDER "<headers>"

struct clang_file {
    struct hash identity; /* the same under every path to one file */
    struct span contents;
};

struct clang_header {
    const char *name;
    struct span contents;
};

struct clang_job {
    const char *const *arguments; /* as for `clang -cc1` */
    size_t argument_count;
    const char *prelude; /* comes after the predefined macros */
    struct span source;  /* followed by a NUL */
    const struct clang_header *headers;
    size_t header_count;
    bool takes_ptx; /* in `asm` statements */
    /* The contents need only last until the next call. */
    bool (*open_file)(void *context, const char *path, struct clang_file *file);
    void *context;
};

/* Returns NULL after an error. Sets `read_clock` if the source expands __TIME__ or the like. */
LLVMModuleRef clang_compile(LLVMContextRef context, const struct clang_job *job, bool *read_clock, struct bytes *log);
