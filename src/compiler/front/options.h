/* The options of clBuildProgram, clCompileProgram and clLinkProgram. */
#pragma once

#include "util/bytes.h"

struct options {
    const char **clang; /* arguments for Clang */
    size_t clang_count;
    struct bytes macros; /* -D and -U, as lines for the preprocessor */
    unsigned language;   /* as in __OPENCL_C_VERSION__ */
    bool create_library, enable_link_options, unoptimized, uniform_groups;
};

/* Splits `text` as a shell would, without expanding anything. The caller frees `macros`, also after a failure; the
 * rest is in scratch memory. */
bool options_parse(const char *text, bool for_linker, struct options *options, struct bytes *log);
