/* The pipeline from portable IR to machine code for x86-64 and AArch64. */
#include "compiler/targets/cpu.h"

#include "compiler/check/check.h"
#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

#include <llvm-c/Core.h>
#include <string.h>

/* The instructions in each piece of a huge function, for the optimiser and for the code generator. A call costs about
 * two for each value that crosses it, so hot code gets larger pieces. */
enum { OPTIMIZED_PIECE = 8000, GENERATED_PIECE = 1000, HOT_GENERATED_PIECE = 2500 };

static const struct {
    const char *name, *features;
    struct cpu_traits traits;
} levels[] = {
    [CPU_X86_64] = {"x86-64", "", {.vector_bytes = 16, .vector_registers = 16}},
    [CPU_X86_64_V2] = {"x86-64-v2", "", {.vector_bytes = 16, .vector_registers = 16}},
    [CPU_X86_64_V3] = {"x86-64-v3",
                       "+fast-gather",
                       {.vector_bytes = 32, .vector_registers = 16, .fma = true, .masked_memory = true}},
    [CPU_X86_64_V4] =
        {"x86-64-v4",
         "+fast-gather,-prefer-256-bit",
         {.vector_bytes = 64, .vector_registers = 32, .fma = true, .masked_memory = true, .mask_registers = true}},
    [CPU_AARCH64] = {"generic", "+neon", {.vector_bytes = 16, .vector_registers = 32, .fma = true, .is_arm = true}},
};

static LLVMTargetRef x86_target(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    return LLVMGetTargetFromName("x86-64");
}

static LLVMTargetRef aarch64_target(void)
{
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return LLVMGetTargetFromName("aarch64");
}

/* Machines last as long as the process, since each builds its tables at first use. */
static LLVMTargetMachineRef target_machine(enum cpu_level level, bool optimize)
{
    static LLVMTargetMachineRef machines[COUNT_OF(levels)][2];
    LLVMTargetMachineRef *machine = &machines[level][optimize];
    if (!*machine) {
        bool is_arm = levels[level].traits.is_arm;
        *machine = LLVMCreateTargetMachine(
            is_arm ? aarch64_target() : x86_target(), is_arm ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
            levels[level].name, levels[level].features, optimize ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelLess,
            LLVMRelocPIC, LLVMCodeModelSmall);
    }
    return *machine;
}

/* What is left for the target once the code is in its final shape. */
static void finish_scalar_operations(struct unit *unit)
{
    struct list estimates = primitive_calls(unit, PRIMITIVE_RSQRT_ESTIMATE);
    FOR_LIST (LLVMValueRef, call, estimates) {
        position_before(unit, call);
        replace_instruction(call, build_rsqrt_estimate(unit, LLVMGetOperand(call, 0)));
    }
    FOR_FUNCTIONS (function, unit) {
        struct list all = instructions_of(function);
        /* One thread runs a whole group, so nothing can come between the steps of a local atomic. */
        FOR_LIST (LLVMValueRef, access, all)
            if (address_of(access) && !is_plain_access(access) && space_of(address_of(access)) == SPACE_LOCAL)
                ir_remove_atomicity(access);
    }
}

static void optimize_vector_code(struct unit *unit)
{
    run_passes(unit, NULL, "globaldce");
    FOR_FUNCTIONS (function, unit)
        if (!LLVMIsDeclaration(function))
            ir_promote_variables(function);
    run_passes(unit, NULL, "always-inline,globaldce");
    finish_scalar_operations(unit);
    run_passes(unit, NULL, "function(sroa)");
    outline_huge_functions(unit, OPTIMIZED_PIECE);
    if (unit->variant->hot)
        run_passes(unit, NULL,
                   "function(early-cse<memssa>,simplifycfg," INSTCOMBINE
                   ",jump-threading,correlated-propagation,simplifycfg,"
                   "loop-mssa(licm<allowspeculation>),loop(indvars,loop-deletion),loop-unroll<O2;partial;no-runtime;no-"
                   "peeling>,early-cse<memssa>," INSTCOMBINE ",adce,simplifycfg)");
    else
        run_passes(unit, NULL, "function(early-cse,instsimplify,adce,simplifycfg)");
}

/* The same vector, which the back end cannot see through. Its size is a multiple of four bytes. */
static LLVMValueRef build_pinned(struct unit *unit, LLVMValueRef vector)
{
    LLVMTypeRef type = LLVMTypeOf(vector);
    LLVMTypeRef floats = LLVMVectorType(LLVMFloatTypeInContext(unit->context), (unsigned)size_of(unit, type) / 4);
    vector = LLVMBuildBitCast(unit->builder, vector, floats, "");
    vector = call_intrinsic(unit, "llvm.arithmetic.fence", floats, vector, NULL);
    return LLVMBuildBitCast(unit->builder, vector, type, "");
}

/* LLVM turns a rotation by whole bytes into a shuffle, and then doubles it by moving it across a logical operation. */
static void pin_byte_rotations(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit) {
        struct list all = instructions_of(function);
        FOR_LIST (LLVMValueRef, call, all) {
            LLVMTypeRef type = LLVMTypeOf(call);
            if (!(is_intrinsic(call, "llvm.fshl") || is_intrinsic(call, "llvm.fshr")) || !is_vector(type) ||
                size_of(unit, type) != unit->cpu.vector_bytes || !LLVMIsConstant(LLVMGetOperand(call, 2)))
                continue;
            int64_t bits = 0;
            LLVMValueRef amount = LLVMGetAggregateElement(LLVMGetOperand(call, 2), 0);
            if (!amount || !constant_of(amount, &bits) || bits % 8)
                continue;
            position_before(unit, call);
            replace_instruction(call, build_pinned(unit, build_copy(unit, call, NULL)));
        }
    }
}

/* With AVX-512, LLVM 22 folds a truncation into a masked store. If only one lane then proves active, it stores that
 * lane's wide value, over its neighbours. */
static void pin_masked_stores(struct unit *unit)
{
    struct list all = all_instructions(unit);
    FOR_LIST (LLVMValueRef, call, all) {
        if (!is_intrinsic(call, "llvm.masked.store"))
            continue;
        LLVMValueRef value = LLVMGetOperand(call, 0);
        unsigned bits = integer_bits(LLVMTypeOf(value)), lanes = LLVMGetVectorSize(LLVMTypeOf(value));
        if (bits && bits < 64 && is_power_of_two(lanes) && bits * lanes >= 32) {
            position_before(unit, call);
            LLVMSetOperand(call, 0, build_pinned(unit, value));
        }
    }
}

/* A short loop that straddles two cache lines takes twice as long to fetch. */
static void align_loops(struct unit *unit)
{
    FOR_FUNCTIONS (function, unit)
        if (!LLVMIsDeclaration(function))
            ir_align_inner_loops(function, 32);
}

static void compile(struct unit *unit, struct bytes *object)
{
    struct vectorizer vectorizer = {.unit = unit};
    struct checker checker = {.unit = unit};
    if (unit->variant->checked)
        STEP("check-source", mark_source(unit));
    STEP("isolate", isolate_kernel(unit));
    if (unit->variant->checked)
        STEP("check-prepare", prepare_checks(unit));
    STEP("arithmetic", fix_arithmetic(unit));
    if (!unit->variant->whole_rows)
        STEP("one-row", number_items_in_one_row(unit));
    STEP("specialize", specialize_kernel(unit));
    STEP("inline", inline_calls(unit));
    if (unit->variant->checked)
        STEP("check-accesses", check_accesses(&checker));
    STEP("simplify", simplify_kernel(unit));
    if (unit->variant->checked)
        STEP("check-barriers", check_barriers(&checker));
    STEP("narrow", narrow_integers(unit));
    STEP("plan", vectorizer.plan = plan_kernel(unit));
    if (vectorizer.plan.general.lanes > 1)
        STEP("split-vectors", split_vectors(unit));
    if (unit->variant->streaming && unit->variant->distinct)
        STEP("write-only", tag_write_only_stores(unit));
    STEP("arrays", lower_arrays(&vectorizer));
    STEP("narrow", narrow_integers(unit));
    STEP("regions", cut_regions(&vectorizer));
    STEP("widen", build_driver(&vectorizer));
    STEP("optimize", optimize_vector_code(unit));
    if (unit->cpu.mask_registers) {
        STEP("stores", pin_masked_stores(unit));
    } else {
        STEP("masks", widen_masks(unit));
        STEP("rotations", pin_byte_rotations(unit));
    }
    STEP("chains", order_chains(unit));
    STEP("outline", outline_huge_functions(unit, unit->variant->hot ? HOT_GENERATED_PIECE : GENERATED_PIECE));
    if (unit->variant->hot)
        STEP("align", align_loops(unit));
    if (!unit->cpu.is_arm)
        STEP("half", define_half_conversions(unit));
    unit_emit(unit, LLVMObjectFile, object);
}

static bool is_valid(const struct kernel_variant *variant)
{
    return variant->level < COUNT_OF(levels) && variant->known.count <= KERNEL_MAX_KNOWN_WORDS &&
           (variant->lanes <= 1 ||
            (variant->lanes >= 4 && variant->lanes <= MAX_TILE_LANES && is_power_of_two(variant->lanes)));
}

bool cpu_compile_kernel(LLVMModuleRef module, const struct kernel_info *kernel, const struct kernel_variant *variant,
                        struct bytes *object, struct bytes *log)
{
    struct unit unit = {.module = module, .info = kernel, .variant = variant, .log = log};
    if (unit_begin(&unit, is_valid(variant) ? target_machine(variant->level, variant->hot) : NULL)) {
        unit.cpu = levels[variant->level].traits;
        compile(&unit, object);
    }
    return unit_end(&unit);
}
