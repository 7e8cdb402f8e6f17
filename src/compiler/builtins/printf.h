/* Lowers calls of printf, whose variable arguments no target supports. */
#pragma once

#include <llvm-c/Types.h>

/* Replaces each call with one of the library's `__weft_printf`, which gets the arguments as an array of words. */
void lower_printf(LLVMModuleRef module);
