/* What a function needs, with all that it calls. Looking at it also finds what no device can run. */
#pragma once

#include "compiler/front/passes.h"

struct needs {
    struct value_set local_arrays;
    uint64_t private_bytes; /* of arrays and structs, along the deepest chain of calls */
    bool uses_printf, uses_sub_groups;
    bool complete; /* false while its callees are being looked at */
};

/* Start it as all zeros but for the first two members. */
struct reach {
    struct bytes *log;
    bool allows_assembly;
    bool failed;      /* found recursion, an undefined symbol, an indirect call or assembly */
    struct map needs; /* of each value seen */
};

/* `value` is a function or any other constant. */
const struct needs *reach_needs(struct reach *reach, LLVMValueRef value);
