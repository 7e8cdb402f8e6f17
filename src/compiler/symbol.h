/* The name of a function or a variable in IR. */
#pragma once

#include <llvm-c/Core.h>

static inline const char *symbol_of(LLVMValueRef global)
{
    size_t length = 0;
    return LLVMGetValueName2(global, &length);
}
