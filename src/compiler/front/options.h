/* The options of clBuildProgram, clCompileProgram and clLinkProgram. */
#pragma once

#include "formats/compile_request.h"

struct options {
    const char **clang; /* arguments for Clang */
    size_t clang_count;
    struct bytes macros;    /* -D and -U, as lines for the preprocessor */
    unsigned language;      /* as in __OPENCL_C_VERSION__ */
    unsigned max_registers; /* 0 for no limit */
    bool for_ptx;           /* the device takes inline PTX and NVIDIA's options */
    bool create_library, enable_link_options, unoptimized, uniform_groups;
};

/* Splits the request's options as a shell would, without expanding anything. The caller frees `macros`, also after a
 * failure; the rest is in scratch memory. */
bool options_parse(const struct build_request *request, struct options *options, struct bytes *log);
