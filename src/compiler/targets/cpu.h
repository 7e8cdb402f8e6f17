/* Machine code for CPUs. */
#pragma once

#include "formats/kernel_abi.h"
#include "formats/kernel_info.h"
#include "util/bytes.h"

#include <llvm-c/Types.h>

/* Turns one kernel of the linked portable IR in `module` into a relocatable ELF object, which follows
 * formats/kernel_abi.h and may call the C library. The module is changed beyond further use. */
bool cpu_compile_kernel(LLVMModuleRef module, const struct kernel_info *kernel, const struct kernel_variant *variant,
                        struct bytes *object, struct bytes *log);
