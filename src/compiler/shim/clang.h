/* Clang as a function from OpenCL C to an LLVM module. It opens no file. */
#pragma once

#include "util/hash.h"

#include <llvm-c/Types.h>

/* A folder of embedded headers, for -I. */
#define CLANG_HEADER_FOLDER "<headers>"

/* A log takes no more warnings and notes once it has that many, or is that long. */
enum { CLANG_MOST_WARNINGS = 1000, CLANG_WARNING_BYTES = 512 << 10 };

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
    /* Called for each token that the preprocessor reads, also within a directive or a macro, with the size of all text
     * so far, from files and from macros. Returns NULL, or why the process must end. */
    const char *(*count_token)(void *context, size_t text_bytes);
    void (*count_include)(void *context);
    void *context;
};

/* Returns NULL after an error. Sets `read_clock` if the source expands __TIME__ or the like. */
LLVMModuleRef clang_compile(LLVMContextRef context, const struct clang_job *job, bool *read_clock, struct bytes *log);
/* Does nothing but call the job's functions. One of those may call it. */
void clang_preprocess(const struct clang_job *job);
