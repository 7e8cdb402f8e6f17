/* PTX for NVIDIA's GPUs. */
#pragma once

#include "formats/kernel_info.h"
#include "formats/ptx_abi.h"
#include "util/bytes.h"

#include <llvm-c/Types.h>

/* Turns one kernel of the linked portable IR in `module` into what formats/ptx_abi.h describes. The module is changed
 * beyond further use. */
bool ptx_compile_kernel(LLVMModuleRef module, const struct kernel_info *kernel, const struct ptx_variant *variant,
                        struct bytes *result, struct bytes *log);
