/* The front end: from source, SPIR-V or compiled objects to a program binary that holds the portable IR. */
#pragma once

#include "formats/compile_request.h"

#include <llvm-c/Types.h>

struct outcome {
    enum compile_status status;
    bool read_clock; /* the result depends on the time of day */
    struct bytes log, result;
};

/* False after any failure; it need not set the status for a plain one. */
bool build_program(LLVMContextRef context, const struct build_request *request, struct outcome *outcome);
