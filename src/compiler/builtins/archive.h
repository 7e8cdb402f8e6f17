/* The compiled library: one small bitcode module per function, so that a program parses only what it calls. A module
 * has no target. It names its function by its key, and those that it needs from other modules by their symbols. */
#pragma once

#include "util/bytes.h"

/* A function of library/ptx has this before its key in the index. For NVPTX it takes the place of its namesake. */
#define PTX_FORM_PREFIX "ptx:"

/* Offsets are from the start of the archive. */
struct archive_member {
    uint32_t key_offset, bitcode_offset, bitcode_size;
};

struct archive {
    uint32_t count;
    struct archive_member members[]; /* sorted by key */
};

/* Empty if there is no such member. */
struct span archive_find(const char *key);
