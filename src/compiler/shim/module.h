/* Changes to whole modules that LLVM's C API cannot make. */
#pragma once

#include "util/bytes.h"

#include <llvm-c/Types.h>

/* Reads bitcode. With a `root`, that is only the function of that name and what it reaches. NULL after an error. */
LLVMModuleRef module_read(LLVMContextRef context, struct span bitcode, const char *root, struct bytes *log);

/* Turns images into ptr addrspace(1), samplers into ptr addrspace(2) and events into ptr. */
void module_replace_opaque_types(LLVMModuleRef handle);

/* Moves all that is in address space N to `spaces[N]`, for each N below `count`. Functions and variables may be
 * replaced by others of the same names. */
void module_move_address_spaces(LLVMModuleRef handle, const unsigned *spaces, unsigned count);

/* Leaves out the optional passes with these names until the next call. `names` ends with NULL, or is NULL for none. */
void module_skip_passes(LLVMModuleRef handle, const char *const *names);
