/* One kernel on its way to machine code, and short ways to read and write its IR. */
#pragma once

#include "compiler/lower/scratch.h"
#include "compiler/shim/ir.h"
#include "compiler/spaces.h"
#include "compiler/symbol.h"
#include "formats/kernel_abi.h"
#include "formats/kernel_info.h"
#include "util/bytes.h"

#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

/* What the passes need to know about an instruction set. */
struct cpu_traits {
    unsigned vector_bytes, vector_registers;
    bool is_arm; /* else x86-64 */
    bool fma;
    bool masked_memory;  /* masked loads and stores, and gathers, of 32- and 64-bit elements */
    bool mask_registers; /* also of smaller elements, scatters too, and all as cheap as unmasked ones */
};

struct unit {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMTargetDataRef layout;
    LLVMTargetMachineRef machine;
    LLVMBuilderRef builder;
    LLVMTypeRef i1, i8, i32, i64, pointer;
    LLVMValueRef kernel;
    const struct kernel_info *info;
    const struct kernel_variant *variant;
    struct cpu_traits cpu;
    bool optimize; /* false under -cl-opt-disable */
    struct bytes *log;
    bool failed;
};

/* Completes a unit that has its module, info, variant and log. Fails if `machine` is NULL, which stands for a variant
 * that is not valid. */
bool unit_begin(struct unit *unit, LLVMTargetMachineRef machine);
/* Appends the module's code. */
void unit_emit(struct unit *unit, LLVMCodeGenFileType form, struct bytes *code);
/* Frees what the compilation used, also if it never began. Returns whether it succeeded. */
bool unit_end(struct unit *unit);

/* The module flags by which build options reach code generation. */
#define OPT_DISABLE_FLAG "weft.opt_disable"
#define MAX_REGISTERS_FLAG "weft.max_registers"

/* 0 if it is absent. */
uint64_t module_flag(const struct unit *unit, const char *name);

/* These loops let their body erase the current item. */
#define FOR_CHAIN(type, item, first, next) \
    for (type item = (first), item##_after = NULL; item && (item##_after = next(item), true); item = item##_after)
#define FOR_FUNCTIONS(function, unit) \
    FOR_CHAIN (LLVMValueRef, function, LLVMGetFirstFunction((unit)->module), LLVMGetNextFunction)
#define FOR_GLOBALS(global, module) FOR_CHAIN (LLVMValueRef, global, LLVMGetFirstGlobal(module), LLVMGetNextGlobal)
#define FOR_BLOCKS(block, function) \
    FOR_CHAIN (LLVMBasicBlockRef, block, LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock)
#define FOR_INSTRUCTIONS(instruction, block) \
    FOR_CHAIN (LLVMValueRef, instruction, LLVMGetFirstInstruction(block), LLVMGetNextInstruction)
#define FOR_USES(use, value) FOR_CHAIN (LLVMUseRef, use, LLVMGetFirstUse(value), LLVMGetNextUse)

/* Snapshots, for loops that change the IR freely. */
struct list instructions_of(LLVMValueRef function);
struct list all_instructions(const struct unit *unit);
struct list users_of(LLVMValueRef value);

__attribute__((format(printf, 2, 3))) void unit_fail(struct unit *unit, const char *format, ...);
/* Runs a pipeline in the syntax of `opt -passes` on one function, or on the module if that is NULL. */
void run_passes(struct unit *unit, LLVMValueRef function, const char *passes);
/* Ends a step: verifies and prints the module where the settings ask for it. Returns whether to go on. */
bool finish_step(struct unit *unit, const char *step);
/* For a pipeline: a function that returns nothing and has `unit`. */
#define STEP(name, action) \
    do { \
        action; \
        if (!finish_step(unit, name)) \
            return; \
    } while (0)

#define INSTCOMBINE "instcombine<no-verify-fixpoint>"

/* 0 for what is no instruction. */
LLVMOpcode opcode_of(LLVMValueRef value);
LLVMValueRef function_of(LLVMValueRef instruction);
/* The function that `value` calls, or NULL. */
LLVMValueRef callee_of(LLVMValueRef value);
/* Whether `value` calls the intrinsic with this name, in any of its forms. */
bool is_intrinsic(LLVMValueRef value, const char *name);
/* The operands, without a call's callee. */
unsigned input_count(LLVMValueRef instruction);
bool constant_of(LLVMValueRef value, int64_t *constant);
/* The pointer operand of a load, a store or an atomic operation, or NULL. */
LLVMValueRef address_of(LLVMValueRef instruction);
void set_address(LLVMValueRef access, LLVMValueRef address);
/* What a load or a store moves. */
LLVMTypeRef accessed_type(LLVMValueRef access);
/* A load or a store that is neither atomic nor volatile. */
bool is_plain_access(LLVMValueRef instruction);
/* An atomic exchange, with or without a comparison, as locks are made of. */
bool is_exchange(LLVMValueRef instruction);
bool is_division(LLVMValueRef value);
bool is_vector(LLVMTypeRef type);
bool is_pointer(LLVMTypeRef type);
/* A struct or an array. */
bool is_aggregate(LLVMTypeRef type);
/* The element type of a vector; any other type itself. */
LLVMTypeRef scalar_type(LLVMTypeRef type);
/* The width of an integer or of a vector's integers; else 0. */
unsigned integer_bits(LLVMTypeRef type);
uint64_t size_of(const struct unit *unit, LLVMTypeRef type);
unsigned space_of(LLVMValueRef pointer);

bool has_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name);
/* This and the next take a function or a call. */
void add_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name, uint64_t value);
void remove_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name);
void set_metadata(const struct unit *unit, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items,
                  unsigned count);
/* Tags are facts that one pass notes on an instruction for a later one. */
void add_tag(const struct unit *unit, LLVMValueRef instruction, const char *tag);
bool has_tag(const struct unit *unit, LLVMValueRef value, const char *tag);

/* An integer of `type`, or a vector of equal ones. */
LLVMValueRef integer(LLVMTypeRef type, int64_t value);
/* A private global without a name. */
LLVMValueRef new_global(struct unit *unit, LLVMValueRef value, bool is_constant);
/* Replaces all uses of `instruction` and erases it. */
void replace_instruction(LLVMValueRef instruction, LLVMValueRef value);

/* The rest builds at the position of the unit's builder. */
void position_before(struct unit *unit, LLVMValueRef instruction);
void position_at_start(struct unit *unit, LLVMValueRef function);
/* The first place where `instruction`'s result can be used. */
void position_after(struct unit *unit, LLVMValueRef instruction);
LLVMBasicBlockRef new_block(struct unit *unit, const char *name);
/* An alloca in the entry block. */
LLVMValueRef new_variable(struct unit *unit, LLVMTypeRef type);
LLVMValueRef load_variable(struct unit *unit, LLVMValueRef variable);
/* What a parameter that is passed by value points to; NULL for other parameters. */
LLVMTypeRef by_value_type(LLVMValueRef function, unsigned index);
/* Makes such a parameter a plain pointer, from which the function makes its own copy. */
void copy_parameter_at_start(struct unit *unit, LLVMValueRef function, unsigned index, unsigned alignment);
LLVMValueRef build_binary(struct unit *unit, LLVMOpcode opcode, LLVMValueRef left, LLVMValueRef right);
LLVMValueRef build_with_constant(struct unit *unit, LLVMOpcode opcode, LLVMValueRef left, int64_t right);
LLVMValueRef build_compare(struct unit *unit, LLVMIntPredicate predicate, LLVMValueRef left, LLVMValueRef right);
LLVMValueRef build_select(struct unit *unit, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no);
/* Truncates, or extends with the sign. */
LLVMValueRef build_resize(struct unit *unit, LLVMValueRef value, LLVMTypeRef type);
LLVMValueRef build_offset(struct unit *unit, LLVMValueRef pointer, LLVMValueRef bytes);
LLVMValueRef build_constant_offset(struct unit *unit, LLVMValueRef pointer, int64_t bytes);
/* The arguments end with NULL. */
__attribute__((sentinel)) LLVMValueRef call_intrinsic(struct unit *unit, const char *name, LLVMTypeRef result, ...);
LLVMValueRef build_function_call(struct unit *unit, LLVMValueRef function, LLVMValueRef *arguments);
/* A copy of `instruction` with other inputs. */
LLVMValueRef build_copy(struct unit *unit, LLVMValueRef instruction, const LLVMValueRef *inputs);

/* A loop whose body runs at least once, with `counter` going up from `first`. */
struct counted_loop {
    LLVMValueRef counter;
    LLVMBasicBlockRef header;
};

struct counted_loop begin_loop(struct unit *unit, LLVMValueRef first);
/* Goes round again while the counter, after `step`, is below `end`. Returns the branch. */
LLVMValueRef end_loop(struct unit *unit, struct counted_loop loop, int64_t step, LLVMValueRef end);

/* An if and an else. Both arms may give a value, which `end_choice` joins. */
struct choice {
    LLVMBasicBlockRef other, join, first_end;
    LLVMValueRef first_value;
};

struct choice begin_choice(struct unit *unit, LLVMValueRef condition, bool likely);
void otherwise(struct unit *unit, struct choice *choice, LLVMValueRef first_value);
LLVMValueRef end_choice(struct unit *unit, struct choice *choice, LLVMValueRef second_value);
/* Tells the code generator which way a conditional branch mostly goes. */
void expect_branch(struct unit *unit, LLVMValueRef branch, bool taken);
