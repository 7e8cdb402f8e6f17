/* Makes the function that the driver launches, whose one parameter holds the launch and the arguments. */
#include "compiler/targets/ptx/steps.h"

#include <stdio.h>
#include <string.h>

/* Stands for the address of the launch until there is an entry. */
#define LAUNCH_NAME "weft.launch"

enum { PARAMETER_ALIGNMENT = 16, FEWEST_REGISTERS = 16, MOST_REGISTERS = 255 };

_Static_assert(sizeof(struct ptx_launch) % PARAMETER_ALIGNMENT == 0, "the arguments follow the launch");

static LLVMValueRef load_parameter(struct unit *unit, LLVMTypeRef type, LLVMValueRef block, size_t offset)
{
    LLVMValueRef load = LLVMBuildLoad2(unit->builder, type, build_constant_offset(unit, block, (int64_t)offset), "");
    LLVMSetAlignment(load, 1U << __builtin_ctzl(offset | PARAMETER_ALIGNMENT));
    add_tag(unit, load, INVARIANT_TAG);
    return load;
}

LLVMValueRef load_launch_field(struct unit *unit, LLVMTypeRef type, size_t offset)
{
    LLVMValueRef launch = LLVMGetOrInsertFunction(unit->module, LAUNCH_NAME, strlen(LAUNCH_NAME),
                                                  LLVMFunctionType(unit->pointer, NULL, 0, false));
    add_attribute(launch, LLVMAttributeFunctionIndex, "memory", 0);
    add_attribute(launch, LLVMAttributeFunctionIndex, "nounwind", 0);
    add_attribute(launch, LLVMAttributeFunctionIndex, "willreturn", 0);
    return load_parameter(unit, type, build_function_call(unit, launch, NULL), offset);
}

static void promise_alignment(struct unit *unit, LLVMValueRef load)
{
    LLVMMetadataRef bytes = LLVMValueAsMetadata(integer(unit->i64, KERNEL_ALIGNMENT));
    set_metadata(unit, load, "align", &bytes, 1);
}

static LLVMValueRef build_argument(struct ptx_unit *ptx, unsigned index)
{
    struct unit *unit = &ptx->unit;
    const struct argument_info *argument = &unit->info->arguments[index];
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(unit->kernel, index));
    LLVMValueRef block = LLVMGetParam(ptx->entry, 0);
    size_t offset = sizeof(struct ptx_launch) + argument->offset;
    if (argument->kind == ARGUMENT_LOCAL) {
        LLVMValueRef place =
            build_with_constant(unit, LLVMAnd, load_parameter(unit, unit->i64, block, offset), -KERNEL_ALIGNMENT);
        return build_offset(unit, build_constant_offset(unit, dynamic_shared_memory(unit), ptx->code.shared_bytes),
                            place);
    }
    if (argument->kind == ARGUMENT_IMAGE) {
        LLVMValueRef address = build_constant_offset(unit, block, (int64_t)offset);
        return LLVMBuildIntToPtr(unit->builder, LLVMBuildPtrToInt(unit->builder, address, unit->i64, ""), type, "");
    }
    if (argument->kind == ARGUMENT_VALUE && is_pointer(type))
        return build_constant_offset(unit, block, (int64_t)offset);
    LLVMValueRef value = load_parameter(unit, type, block, offset);
    if (ptx->variant->small && (argument->kind == ARGUMENT_GLOBAL || argument->kind == ARGUMENT_CONSTANT))
        promise_alignment(unit, value);
    return value;
}

static void add_text_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name, const char *value)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    LLVMAddAttributeAtIndex(function, index,
                            LLVMCreateStringAttribute(context, name, strlen(name), value, strlen(value)));
}

static void add_limit(LLVMValueRef entry, const char *name, uint64_t limit)
{
    char text[16];
    snprintf(text, sizeof text, "%u", (unsigned)limit);
    add_text_attribute(entry, LLVMAttributeFunctionIndex, name, text);
}

/* Either limit makes sure that the registers suffice for a block, and PTX lets `maxntid` overrule the other. */
static void limit_registers(struct ptx_unit *ptx)
{
    enum { REGISTERS_PER_BLOCK = 65536, WARP_GROUP = 4 * PTX_SUB_GROUP_SIZE, REGISTER_STEP = 8 };
    const uint32_t *known = ptx->variant->local_size, *required = ptx->unit.info->required_local_size;
    uint64_t items = ptx->variant->max_group_size ? ptx->variant->max_group_size : PTX_MAX_GROUP_SIZE;
    if (known[0] && known[1] && known[2])
        items = (uint64_t)known[0] * known[1] * known[2];
    else if (required[0])
        items = min_u64(items, max_u64((uint64_t)required[0] * required[1] * required[2], 1));

    uint64_t wish = module_flag(&ptx->unit, MAX_REGISTERS_FLAG);
    uint64_t most =
        min_u64(REGISTERS_PER_BLOCK / round_up(items, WARP_GROUP) / REGISTER_STEP * REGISTER_STEP, MOST_REGISTERS);
    if (wish)
        add_limit(ptx->entry, "nvvm.maxnreg", min_u64(max_u64(wish, FEWEST_REGISTERS), most));
    else
        add_limit(ptx->entry, "nvvm.maxntid", items);
}

static void declare_entry(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    LLVMTypeRef block = LLVMArrayType2(unit->i8, sizeof(struct ptx_launch) + unit->info->argument_bytes);
    ptx->entry = LLVMAddFunction(unit->module, "weft.entry",
                                 LLVMFunctionType(LLVMVoidTypeInContext(unit->context), &unit->pointer, 1, false));
    LLVMSetFunctionCallConv(ptx->entry, LLVMPTXKernelCallConv);
    unsigned by_value = LLVMGetEnumAttributeKindForName("byval", strlen("byval"));
    LLVMAddAttributeAtIndex(ptx->entry, 1, LLVMCreateTypeAttribute(unit->context, by_value, block));
    add_attribute(ptx->entry, 1, "align", PARAMETER_ALIGNMENT);
    add_attribute(ptx->entry, 1, "readonly", 0);
    add_text_attribute(ptx->entry, 1, "nvvm.grid_constant", "");
    add_attribute(ptx->entry, LLVMAttributeFunctionIndex, "convergent", 0);
    add_attribute(ptx->entry, LLVMAttributeFunctionIndex, "nounwind", 0);
    limit_registers(ptx);
}

/* Only the entry has the launch and knows the active lanes, so whatever asks for either is inlined, and then its
 * callers. */
static void inline_into_entry(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    struct list inlined = {0};
    LLVMValueRef launch = LLVMGetNamedFunction(unit->module, LAUNCH_NAME);
    list_add(&inlined, unit->kernel);
    if (launch)
        list_add(&inlined, launch);
    LLVMValueRef lanes = LLVMGetNamedFunction(unit->module, ACTIVE_LANES);
    if (lanes)
        list_add(&inlined, lanes);
    FOR_LIST (LLVMValueRef, function, inlined) {
        struct list calls = users_of(function);
        FOR_LIST (LLVMValueRef, call, calls)
            if (function_of(call) != ptx->entry)
                list_add_once(&inlined, function_of(call));
        if (LLVMIsDeclaration(function))
            continue;
        remove_attribute(function, LLVMAttributeFunctionIndex, "noinline");
        add_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    }
    LLVMSetLinkage(unit->kernel, LLVMInternalLinkage);
    run_passes(unit, NULL, "always-inline,globaldce");
    unit->kernel = ptx->entry;

    launch = LLVMGetNamedFunction(unit->module, LAUNCH_NAME);
    struct list calls = launch ? users_of(launch) : (struct list){0};
    FOR_LIST (LLVMValueRef, call, calls)
        replace_instruction(call, LLVMGetParam(ptx->entry, 0));
}

void build_entry(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    declare_entry(ptx);
    LLVMPositionBuilderAtEnd(unit->builder, LLVMAppendBasicBlockInContext(unit->context, ptx->entry, ""));
    LLVMValueRef *arguments = NEW(LLVMValueRef, unit->info->argument_count);
    for (unsigned i = 0; i < unit->info->argument_count; i++)
        arguments[i] = build_argument(ptx, i);
    build_function_call(unit, unit->kernel, arguments);
    LLVMBuildRetVoid(unit->builder);
    inline_into_entry(ptx);

    FOR_FUNCTIONS (function, unit)
        if (unit->info->flushes_denormals && !LLVMIsDeclaration(function))
            add_text_attribute(function, LLVMAttributeFunctionIndex, "denormal-fp-math-f32",
                               "preserve-sign,preserve-sign");
}
