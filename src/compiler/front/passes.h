/* The steps of the front end, in the order in which build.c takes them, and what they share.
 *
 * The portable IR is unoptimised spir64 bitcode. Kernels have the spir_kernel convention and take structs byval.
 * Built-ins are undefined, under Clang's mangled names. Images are ptr addrspace(1), events are ptr, and samplers are
 * ptr addrspace(2) whose integer value is the CLK_ bits. In an executable only the kernels are external, and the only
 * globals that are not constant are local arrays. */
#pragma once

#include "compiler/front/options.h"
#include "compiler/lower/unit.h"
#include "formats/compile_request.h"
#include "util/text.h"

#define PORTABLE_TRIPLE "spir64-unknown-unknown"
#define PORTABLE_LAYOUT "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
/* The hidden kernel that sets the program's variables. */
#define INITIALIZER_NAME "__weft_initialize"
/* Clang's attribute of a kernel whose local size must divide the global size. */
#define UNIFORM_GROUPS_ATTRIBUTE "uniform-work-group-size"

/* Each returns NULL or false after an error, which it explains in `log`. */

LLVMModuleRef compile_source(LLVMContextRef context, const struct build_request *request, const struct options *options,
                             bool *read_clock, struct bytes *log);
LLVMModuleRef translate_spirv(LLVMContextRef context, const struct build_request *request,
                              const struct options *options, struct bytes *log);
/* Removes the differences between what those two make. */
bool make_portable(LLVMModuleRef module, const struct options *options, struct bytes *log);

/* The rest is for executables. */

void internalize(LLVMModuleRef module);
/* Moves the program's variables into one block of `size` bytes, and adds the initializer if there are any. */
bool gather_variables(LLVMModuleRef module, uint64_t *size, struct bytes *log);
/* Also checks that every kernel can run. The result is in scratch memory and in the module's context. */
bool describe_kernels(LLVMModuleRef module, const struct options *options, struct program_info *info,
                      struct bytes *log);
/* Checks that each constant and first value is within the limit on size, or no larger than a variable may be. */
bool check_first_values(LLVMModuleRef module, uint64_t max_variable_bytes, struct bytes *log);
/* Drops pragmas whose unrolling might pass the limit on size. Fails if the copies that inlining must make do. */
bool limit_growth(LLVMModuleRef module, struct bytes *log);

/* False only if no store, atomic or built-in can write through the pointer that is this parameter. */
bool may_write_through(LLVMValueRef parameter);

/* The name that a function or a variable has in the source. */
struct span source_name_of(LLVMValueRef global);

static inline bool is_kernel_definition(LLVMValueRef function)
{
    return LLVMGetFunctionCallConv(function) == LLVMSPIRKERNELCallConv && !LLVMIsDeclaration(function);
}

#define FOR_MODULE_FUNCTIONS(function, module) \
    FOR_CHAIN (LLVMValueRef, function, LLVMGetFirstFunction(module), LLVMGetNextFunction)

/* A set that keeps its order of arrival, so that it also serves as a work list. */
struct value_set {
    struct map members;
    struct list values;
};

/* False if it was there already. */
static inline bool value_set_add(struct value_set *set, LLVMValueRef value)
{
    if (map_get(&set->members, value))
        return false;
    map_set(&set->members, value, value);
    list_add(&set->values, value);
    return true;
}
