/* The library of OpenCL's built-in functions, which is embedded in the compiler. */
#pragma once

#include "util/bytes.h"

#include <llvm-c/Types.h>

/* Whether `builtins_link` resolves this symbol, or it is one of primitives.h. */
bool builtins_define(const char *symbol);

/* Defines every built-in that the portable IR in `module` calls, printf included, as an internal function. Nothing
 * is then undefined but LLVM's intrinsics and primitives.h. Functions that are `cold` and `noinline` are rare slow
 * paths, which the vectoriser calls lane by lane: they use no primitive that tells of the launch or the work-item. A
 * module whose target is NVPTX gets the forms in library/ptx, which also use that target's intrinsics. */
bool builtins_link(LLVMModuleRef module, struct bytes *log);
