/* Finds small programs whose machine code would be enormous. Huge constants, and calls that reach a barrier and must
 * all be inlined, fail at the build and at once. Pragmas that ask for too much unrolling are hints, and are dropped. */
#include "compiler/front/passes.h"
#include "compiler/lower/flow.h"
#include "util/arithmetic.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <math.h>

enum {
    BYTES_PER_INSTRUCTION = 64,
    LONGEST_FULLY_UNROLLED = 1000000, /* LLVM leaves a loop of more trips as it is */
};

/* Of a function, in instructions. */
struct size {
    double written, grown;
    bool synchronizes;
};

struct growth {
    struct map sizes;
    double most_copies; /* instructions */
    unsigned loop_kind; /* of metadata */
    LLVMValueRef culprit;
    struct bytes *log;
};

/* The copies of its body that the pragma of the loop with this latch asks for; INFINITY for one per trip. */
static double copies_wished(const struct growth *growth, LLVMBasicBlockRef latch)
{
    LLVMValueRef loop = LLVMGetMetadata(LLVMGetBasicBlockTerminator(latch), growth->loop_kind);
    for (int i = 1; loop && i < LLVMGetNumOperands(loop); i++) {
        LLVMValueRef wish = LLVMGetOperand(loop, i);
        int count = LLVMIsAMDNode(wish) ? LLVMGetNumOperands(wish) : 0;
        unsigned length;
        const char *name = count && LLVMGetOperand(wish, 0) ? LLVMGetMDString(LLVMGetOperand(wish, 0), &length) : NULL;
        if (name && strcmp(name, "llvm.loop.unroll.full") == 0)
            return INFINITY;
        if (name && strcmp(name, "llvm.loop.unroll.count") == 0 && count == 2 &&
            LLVMIsAConstantInt(LLVMGetOperand(wish, 1)))
            return fmax(1, (double)LLVMConstIntGetZExtValue(LLVMGetOperand(wish, 1)));
    }
    return 1;
}

static double copies_of(const struct growth *growth, const struct flow *flow, const struct loop *loop)
{
    double copies = 1;
    for (; loop; loop = loop->outer) {
        double wished = copies_wished(growth, flow->blocks[loop->last].ir);
        bool is_known = loop->trips && (isfinite(wished) || loop->trips <= LONGEST_FULLY_UNROLLED);
        copies *= is_known ? fmin(wished, loop->trips) : isfinite(wished) ? wished : 1;
    }
    return copies;
}

static const struct size *measure(struct growth *growth, LLVMValueRef function);

static void add_block(struct growth *growth, LLVMBasicBlockRef block, double copies, struct size *size)
{
    FOR_INSTRUCTIONS (step, block) {
        const struct size *callee = callee_of(step) ? measure(growth, callee_of(step)) : NULL;
        bool is_inlined = callee && callee->synchronizes;
        size->synchronizes |= is_inlined;
        size->written++;
        size->grown += copies * (1 + (is_inlined ? callee->grown : 0));
    }
}

/* Trips can be counted only once variables are in registers, which the portable IR must not be. So that is a copy. */
static double measure_unrolled(struct growth *growth, LLVMValueRef function)
{
    struct size size = {0};
    LLVMValueRef copy = ir_clone_from(LLVMGetEntryBasicBlock(function));
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMConsumeError(LLVMRunPassesOnFunction(copy, "mem2reg", NULL, options));
    LLVMDisposePassBuilderOptions(options);
    struct flow flow = flow_describe(copy, true);
    for (const struct block *block = flow.blocks; block < flow.blocks + flow.count; block++)
        add_block(growth, block->ir, copies_of(growth, &flow, block->loop), &size);
    LLVMDeleteFunction(copy);
    return size.grown;
}

static void report(const char *start, LLVMValueRef global, const char *problem, struct bytes *log)
{
    struct span name = source_name_of(global);
    bytes_printf(log, "%s '%.*s'", start, (int)name.size, name.data);
    source_size_explain(log, problem);
    bytes_printf(log, "\n");
}

/* The estimate is high where trips are known only after inlining or folding, so it must not fail the build. */
static void follow_or_drop_pragmas(struct growth *growth, LLVMValueRef function, struct size *size)
{
    double unrolled = measure_unrolled(growth, function);
    if (unrolled - size->written <= growth->most_copies) {
        size->grown = unrolled;
        return;
    }
    FOR_BLOCKS (block, function)
        if (copies_wished(growth, block) > 1)
            LLVMSetMetadata(LLVMGetBasicBlockTerminator(block), growth->loop_kind, NULL);
    report("note: counts of unrolling are ignored in function", function, ", which with them might pass", growth->log);
}

static bool is_synchronizing_builtin(LLVMValueRef function)
{
    static const char *const parts[] = {"barrier", "work_group_", "wait_group_events", "xchg", "exchange"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(symbol_of(function), parts[i]))
            return true;
    return false;
}

/* The program has no recursion. */
static const struct size *measure(struct growth *growth, LLVMValueRef function)
{
    struct size *size = map_get(&growth->sizes, function);
    if (size)
        return size;
    size = NEW(struct size, 1);
    map_set(&growth->sizes, function, size);
    size->synchronizes = LLVMIsDeclaration(function) && is_synchronizing_builtin(function);
    double most_unrolled = 1; /* if each loop were inside the one before it */
    FOR_BLOCKS (block, function) {
        add_block(growth, block, 1, size);
        most_unrolled *= copies_wished(growth, block);
    }
    if (most_unrolled > 1 && size->grown * most_unrolled > growth->most_copies && !growth->culprit)
        follow_or_drop_pragmas(growth, function, size);
    if (size->grown - size->written > growth->most_copies && !growth->culprit)
        growth->culprit = function;
    return size;
}

/* A variable that starts as zeros is not stored in the program. */
static bool has_stored_value(LLVMValueRef global)
{
    LLVMValueRef value = LLVMGetInitializer(global);
    return value &&
           (LLVMIsGlobalConstant(global) ? LLVMGetFirstUse(global) != NULL : !LLVMIsNull(value) && !LLVMIsUndef(value));
}

bool check_first_values(LLVMModuleRef module, uint64_t max_variable_bytes, struct bytes *log)
{
    uint64_t limit = max_u64(source_size_limit(), max_variable_bytes);
    FOR_GLOBALS (global, module)
        if (has_stored_value(global) &&
            LLVMABISizeOfType(LLVMGetModuleDataLayout(module), LLVMGlobalGetValueType(global)) > limit) {
            report("error: the first value of", global, " passes CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE and", log);
            return false;
        }
    return true;
}

bool limit_growth(LLVMModuleRef module, struct bytes *log)
{
    static const char loop[] = "llvm.loop";
    struct growth growth = {.most_copies = (double)source_size_limit() / BYTES_PER_INSTRUCTION,
                            .loop_kind = LLVMGetMDKindIDInContext(LLVMGetModuleContext(module), loop, sizeof loop - 1),
                            .log = log};
    FOR_MODULE_FUNCTIONS (function, module)
        if (is_kernel_definition(function))
            measure(&growth, function);
    if (growth.culprit)
        report("error: function", growth.culprit, ", with the calls that synchronise inlined, passes", log);
    return !growth.culprit;
}
