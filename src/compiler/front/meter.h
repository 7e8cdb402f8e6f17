/* Holds Clang to the limits on the source: its depth, and its size with all that includes and macros expand to. */
#pragma once

#include "compiler/shim/clang.h"

/* As `clang_compile`, for a job without the functions that count. Past a limit it ends the process. */
LLVMModuleRef compile_within_limits(LLVMContextRef context, const struct clang_job *job, bool *read_clock,
                                    struct bytes *log);
