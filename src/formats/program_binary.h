/* The container that CL_PROGRAM_BINARIES gives out. docs/programs.md has its layout. Every later release must read
 * every version that was ever released. */
#pragma once

#include "formats/kernel_info.h"
#include "util/hash.h"

/* The values are stored, and equal OpenCL's CL_PROGRAM_BINARY_TYPE_ ones. */
enum binary_type { BINARY_OBJECT = 1, BINARY_LIBRARY = 2, BINARY_EXECUTABLE = 4 };

struct program_binary {
    enum binary_type type;
    struct span ir;    /* LLVM bitcode */
    struct span info;  /* from `program_info_write`; without kernels but in an executable */
    struct span codes; /* any number of records from `machine_code_write` */
};

/* `out` must be empty. */
void program_binary_write(struct bytes *out, const struct program_binary *binary);
/* The result points into `data`. Returns NULL, or what is wrong with the binary. */
const char *program_binary_read(struct span data, struct program_binary *binary);

struct machine_code {
    const char *release;  /* the version of Weft, which fixes the kernels' ABI */
    struct hash compiler; /* the build of weft-compile */
    const char *kernel;
    struct span variant, code;
};

void machine_code_write(struct bytes *out, const struct machine_code *code);
/* False at the end of the records, or if `reader` failed. */
bool machine_code_read(struct reader *reader, struct machine_code *code);

void kernel_info_write(struct bytes *out, const struct kernel_info *kernel);
/* The strings point into the reader's input. The caller frees `kernel->arguments`, also after a failure. */
bool kernel_info_read(struct reader *reader, struct kernel_info *kernel);

void program_info_write(struct bytes *out, const struct program_info *info);
/* The strings point into `data`. The caller frees the result, also after a failure. */
bool program_info_read(struct span data, struct program_info *info);
/* NULL if there is no such kernel. */
const struct kernel_info *program_info_find(const struct program_info *info, const char *name);
void program_info_free(struct program_info *info);
