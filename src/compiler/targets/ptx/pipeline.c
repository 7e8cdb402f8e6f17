/* The pipeline from portable IR to PTX. The driver does the rest: scheduling, registers and machine code. */
#include "compiler/shim/module.h"
#include "compiler/targets/ptx.h"
#include "compiler/targets/ptx/tuning.h"

#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <string.h>

#define TRIPLE "nvptx64-nvidia-cuda"

enum { MOST_PARAMETER_BYTES = 4096, LARGE_PARAMETER_VERSION = 81 }; /* which is the first to take more */
enum { LONG_FUNCTION_INSTRUCTIONS = 2500 };

/* Each architecture, with the oldest version of PTX that has it and is no older than PTX_OLDEST_DRIVER's. */
static const struct {
    unsigned architecture, version;
} architectures[] = {{70, 78}, {72, 78}, {75, 78}, {80, 78},  {86, 78},
                     {87, 78}, {89, 78}, {90, 78}, {100, 86}, {120, 87}};

/* PTX runs on every later architecture too. Machines last as long as the process. */
static LLVMTargetMachineRef target_machine(unsigned architecture, bool large_parameter)
{
    static LLVMTargetMachineRef machines[COUNT_OF(architectures)][2];
    unsigned index = COUNT_OF(architectures) - 1;
    while (architectures[index].architecture > architecture)
        index--;
    LLVMTargetMachineRef *machine = &machines[index][large_parameter];
    if (!*machine) {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        char name[16], features[16];
        snprintf(name, sizeof name, "sm_%u", architectures[index].architecture);
        snprintf(features, sizeof features, "+ptx%u",
                 (unsigned)max_u64(architectures[index].version, large_parameter ? LARGE_PARAMETER_VERSION : 0));
        *machine = LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"), TRIPLE, name, features,
                                           LLVMCodeGenLevelDefault, LLVMRelocDefault, LLVMCodeModelDefault);
    }
    return *machine;
}

/* A program may come as a binary that was built for another device. */
static bool requires_other_sub_groups(const struct unit *unit)
{
    return strstr(unit->info->attributes, "reqd_sub_group_size") && unit->info->sub_group_size != PTX_SUB_GROUP_SIZE;
}

static void isolate_for_ptx(struct unit *unit)
{
    if (requires_other_sub_groups(unit))
        unit_fail(unit, "it requires a sub-group size other than %d", PTX_SUB_GROUP_SIZE);
    LLVMStripModuleDebugInfo(unit->module);
    LLVMSetTarget(unit->module, TRIPLE); /* which selects the built-ins' forms for PTX */
    relax_functions(unit);
    isolate_kernel(unit);
}

static void optimize(struct unit *unit)
{
    run_passes(unit, NULL,
               unit->optimize ? "default<O3>,function(infer-address-spaces)"
                              : "globaldce,function(infer-address-spaces)");
}

/* PTX allows fewer letters in a name than OpenCL C does, and reserves some words. */
static void rename_symbols(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    FOR_GLOBALS (variable, unit->module)
        LLVMSetValueName2(variable, "variable", strlen("variable"));
    FOR_FUNCTIONS (function, unit)
        if (!LLVMIsDeclaration(function))
            LLVMSetValueName2(function, "function", strlen("function"));
    LLVMSetValueName2(ptx->entry, PTX_ENTRY, strlen(PTX_ENTRY));
}

static bool has_long_function(const struct unit *unit)
{
    FOR_FUNCTIONS (function, unit)
        if (instructions_of(function).count > LONG_FUNCTION_INSTRUCTIONS)
            return true;
    return false;
}

static void emit(struct ptx_unit *ptx, struct bytes *result)
{
    /* These compare each sum, product and address with all earlier ones, which takes minutes in a long function. */
    static const char *const quadratic_passes[] = {"slsr", "nary-reassociate", NULL};
    struct bytes text = {0};
    rename_symbols(ptx);
    module_skip_passes(ptx->unit.module, has_long_function(&ptx->unit) ? quadratic_passes : NULL);
    unit_emit(&ptx->unit, LLVMAssemblyFile, &text);
    module_skip_passes(ptx->unit.module, NULL);
    bytes_append(result, &ptx->code, sizeof ptx->code);
    append_mended_text(result, text.data);
    result->failed |= text.failed;
    bytes_free(&text);
}

static void compile(struct ptx_unit *ptx, struct bytes *result)
{
    struct unit *unit = &ptx->unit;
    STEP("isolate", isolate_for_ptx(unit));
    STEP("arithmetic", fix_ptx_arithmetic(unit));
    STEP("spaces", move_address_spaces(unit));
    STEP("sub-groups", lower_sub_groups(unit));
    STEP("survey", survey_ptx_kernel(ptx));
    STEP("specialize", specialize_kernel(unit));
    STEP("inline", inline_with_textures(ptx));
    STEP("simplify", simplify_kernel(unit));
    STEP("invariant", tag_invariant_loads(ptx));
    STEP("images", load_images_generically(unit));
    STEP("arrays", place_local_arrays(ptx));
    STEP("primitives", lower_primitives(ptx));
    STEP("entry", build_entry(ptx));
    STEP("lanes", find_active_lanes(unit));
    STEP("merge", merge_groups(ptx));
    STEP("unroll", plan_unrolling(unit));
    STEP("optimize", optimize(unit));
    STEP("hoist", hoist_loads(unit));
    STEP("atomics", finish_atomics(unit));
    STEP("nulls", keep_nulls_null(ptx));
    STEP("bytes", convert_bytes_by_addition(unit));
    emit(ptx, result);
}

static bool is_valid(const struct ptx_variant *variant)
{
    uint64_t items = 1;
    for (unsigned i = 0; i < 3; i++)
        items *= min_u64(variant->local_size[i], PTX_MAX_GROUP_SIZE + 1);
    return variant->architecture >= PTX_OLDEST_ARCHITECTURE && variant->known.count <= KERNEL_MAX_KNOWN_WORDS &&
           items <= PTX_MAX_GROUP_SIZE && variant->max_group_size <= PTX_MAX_GROUP_SIZE;
}

/* The same promises, as the steps that all targets share take them. `distinct` is left to `tag_invariant_loads`. */
static struct kernel_variant common_variant(const struct ptx_variant *variant)
{
    struct kernel_variant common = {.hot = true, .small = variant->plain, .known = variant->known};
    memcpy(common.local_size, variant->local_size, sizeof common.local_size);
    return common;
}

bool ptx_compile_kernel(LLVMModuleRef module, const struct kernel_info *kernel, const struct ptx_variant *variant,
                        struct bytes *result, struct bytes *log)
{
    struct kernel_variant common = common_variant(variant);
    struct ptx_unit ptx = {.unit = {.module = module, .info = kernel, .variant = &common, .cpu.fma = true, .log = log},
                           .variant = variant,
                           .code.groups_per_block = 1};
    bool large_parameter = sizeof(struct ptx_launch) + kernel->argument_bytes > MOST_PARAMETER_BYTES;
    if (unit_begin(&ptx.unit, is_valid(variant) ? target_machine(variant->architecture, large_parameter) : NULL))
        compile(&ptx, result);
    return unit_end(&ptx.unit);
}
