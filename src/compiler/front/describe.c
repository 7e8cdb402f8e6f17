/* Reads each kernel's `kernel_info` from its signature, its metadata and its code. */
#include "compiler/front/passes.h"
#include "compiler/front/reach.h"
#include "compiler/guard.h"
#include "formats/kernel_abi.h"
#include "formats/kernel_image.h"
#include "formats/ptx_abi.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <inttypes.h>
#include <llvm-c/Target.h>

/* The operands of one named node of a kernel's metadata. */
struct node {
    LLVMValueRef *operands;
    unsigned count;
};

enum node_name {
    NODE_SPACE,
    NODE_ACCESS,
    NODE_TYPE,
    NODE_QUALIFIERS,
    NODE_NAME,
    NODE_VECTOR_HINT,
    NODE_SIZE_HINT,
    NODE_REQUIRED_SIZE,
    NODE_SUB_GROUP_SIZE,
    NODE_COUNT,
};

static const char *const node_names[NODE_COUNT] = {
    "kernel_arg_addr_space", "kernel_arg_access_qual", "kernel_arg_type",
    "kernel_arg_type_qual",  "kernel_arg_name",        "vec_type_hint",
    "work_group_size_hint",  "reqd_work_group_size",   "intel_reqd_sub_group_size",
};

struct description {
    LLVMValueRef function;
    LLVMContextRef context;
    LLVMTargetDataRef layout;
    struct node nodes[NODE_COUNT];
    bool for_ptx;
    struct bytes *log;
};

static void read_nodes(struct description *description)
{
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(description->function, &count);
    for (int name = 0; name < NODE_COUNT; name++) {
        unsigned kind = LLVMGetMDKindIDInContext(description->context, node_names[name], strlen(node_names[name]));
        for (unsigned i = 0; i < count; i++) {
            if (LLVMValueMetadataEntriesGetKind(entries, i) != kind)
                continue;
            LLVMValueRef list =
                LLVMMetadataAsValue(description->context, LLVMValueMetadataEntriesGetMetadata(entries, i));
            struct node *node = &description->nodes[name];
            node->count = LLVMGetMDNodeNumOperands(list);
            node->operands = NEW(LLVMValueRef, node->count);
            LLVMGetMDNodeOperands(list, node->operands);
            break;
        }
    }
    LLVMDisposeValueMetadataEntries(entries);
}

static const char *node_text(struct node node, unsigned index)
{
    unsigned length;
    const char *text =
        index < node.count && node.operands[index] ? LLVMGetMDString(node.operands[index], &length) : NULL;
    return text ? text : "";
}

static uint32_t node_number(struct node node, unsigned index)
{
    bool present = index < node.count && LLVMIsAConstantInt(node.operands[index]);
    return present ? (uint32_t)LLVMConstIntGetZExtValue(node.operands[index]) : 0;
}

static bool refuse(const struct description *description, const char *problem)
{
    bytes_printf(description->log, "error: kernel '%s' %s\n", symbol_of(description->function), problem);
    return false;
}

static uint32_t access_qualifier(const char *text)
{
    return strcmp(text, "read_only") == 0    ? CL_KERNEL_ARG_ACCESS_READ_ONLY
           : strcmp(text, "write_only") == 0 ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY
           : strcmp(text, "read_write") == 0 ? CL_KERNEL_ARG_ACCESS_READ_WRITE
                                             : CL_KERNEL_ARG_ACCESS_NONE;
}

static uint32_t type_qualifier(const char *text)
{
    return (strstr(text, "const") ? CL_KERNEL_ARG_TYPE_CONST : 0) |
           (strstr(text, "restrict") ? CL_KERNEL_ARG_TYPE_RESTRICT : 0) |
           (strstr(text, "volatile") ? CL_KERNEL_ARG_TYPE_VOLATILE : 0) |
           (strstr(text, "pipe") ? CL_KERNEL_ARG_TYPE_PIPE : 0);
}

static LLVMAttributeRef parameter_attribute(LLVMValueRef function, unsigned index, const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index + 1, LLVMGetEnumAttributeKindForName(name, strlen(name)));
}

/* False if the argument is no pointer that a kernel can take. */
static bool classify_pointer(const struct description *description, unsigned index, struct argument_info *argument)
{
    LLVMValueRef parameter = LLVMGetParam(description->function, index);
    unsigned space = space_of(parameter);
    if (space == SPACE_GLOBAL && argument->access_qualifier != CL_KERNEL_ARG_ACCESS_NONE) {
        argument->kind = ARGUMENT_IMAGE;
        argument->may_write = argument->access_qualifier != CL_KERNEL_ARG_ACCESS_READ_ONLY;
    } else if (space == SPACE_GLOBAL) {
        argument->kind = ARGUMENT_GLOBAL;
        argument->may_write = may_write_through(parameter);
    } else if (space == SPACE_CONSTANT) {
        bool declared_constant = node_number(description->nodes[NODE_SPACE], index) == SPACE_CONSTANT;
        argument->kind = declared_constant ? ARGUMENT_CONSTANT : ARGUMENT_SAMPLER;
        argument->type_qualifier |= declared_constant ? CL_KERNEL_ARG_TYPE_CONST : 0;
    } else {
        argument->kind = ARGUMENT_LOCAL;
        argument->may_write = true;
        return space == SPACE_LOCAL;
    }
    return !(argument->type_qualifier & CL_KERNEL_ARG_TYPE_PIPE);
}

static bool describe_argument(const struct description *description, unsigned index, struct kernel_info *kernel)
{
    const struct node *nodes = description->nodes;
    struct argument_info *argument = &kernel->arguments[index];
    argument->name = node_text(nodes[NODE_NAME], index);
    argument->type_name = node_text(nodes[NODE_TYPE], index);
    argument->access_qualifier = access_qualifier(node_text(nodes[NODE_ACCESS], index));
    argument->type_qualifier = type_qualifier(node_text(nodes[NODE_QUALIFIERS], index));

    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(description->function, index));
    LLVMAttributeRef by_value = parameter_attribute(description->function, index, "byval");
    uint64_t alignment = 1;
    if (by_value) {
        type = LLVMGetTypeAttributeValue(by_value);
        LLVMAttributeRef aligned = parameter_attribute(description->function, index, "align");
        alignment = aligned ? LLVMGetEnumAttributeValue(aligned) : 1;
    } else if (LLVMGetTypeKind(type) == LLVMPointerTypeKind && !classify_pointer(description, index, argument)) {
        return refuse(description, "has an argument of a type that the device does not support");
    }
    alignment = max_u64(alignment, LLVMABIAlignmentOfType(description->layout, type));
    uint64_t size = LLVMABISizeOfType(description->layout, type), offset = round_up(kernel->argument_bytes, alignment);
    if (argument->kind == ARGUMENT_IMAGE)
        size = sizeof(struct kernel_image);
    if (alignment > KERNEL_ALIGNMENT || offset + size > INT32_MAX)
        return refuse(description, "has an argument that is too large or too strictly aligned");
    argument->offset = (uint32_t)offset;
    argument->size = (uint32_t)size;
    kernel->argument_bytes = (uint32_t)(offset + size);
    return true;
}

static void append_vector_hint(const struct description *description, struct bytes *text)
{
    struct node hint = description->nodes[NODE_VECTOR_HINT];
    LLVMTypeRef type = LLVMTypeOf(hint.operands[0]);
    unsigned length = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
    type = length ? LLVMGetElementType(type) : type;
    uint64_t size = LLVMABISizeOfType(description->layout, type);
    bool is_integer = LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
    const char *integer = size == 1 ? "char" : size == 2 ? "short" : size == 4 ? "int" : "long";
    const char *real = size == 2 ? "half" : size == 4 ? "float" : "double";
    /* A precision of 0 prints no length for a scalar. */
    bytes_printf(text, " vec_type_hint(%s%s%.0u)", is_integer && !node_number(hint, 1) ? "u" : "",
                 is_integer ? integer : real, length);
}

static const char *describe_attributes(const struct description *description)
{
    struct bytes text = {0};
    if (description->nodes[NODE_VECTOR_HINT].count)
        append_vector_hint(description, &text);
    for (int name = NODE_SIZE_HINT; name < NODE_COUNT; name++) {
        struct node node = description->nodes[name];
        for (unsigned i = 0; i < node.count; i++) {
            if (i == 0)
                bytes_printf(&text, " %s(", node_names[name]);
            bytes_printf(&text, "%" PRIu32 "%c", node_number(node, i), i + 1 < node.count ? ',' : ')');
        }
    }
    const char *start = guard_bytes(&text).data + (text.size != 0);
    const char *kept = memcpy(NEW(char, text.size + 1), start, strlen(start));
    bytes_free(&text);
    return kept;
}

/* Whether the function has the attribute, with any value but the one that turns it off. */
static bool is_set(LLVMValueRef function, const char *name, const char *off)
{
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, name, strlen(name));
    unsigned length;
    return attribute && !starts_with(LLVMGetStringAttributeValue(attribute, &length), off);
}

static bool describe_kernel(const struct description *description, const struct needs *needs,
                            struct kernel_info *kernel)
{
    *kernel = (struct kernel_info){
        .name = symbol_of(description->function),
        .attributes = describe_attributes(description),
        .argument_count = LLVMCountParams(description->function),
        .sub_group_size = node_number(description->nodes[NODE_SUB_GROUP_SIZE], 0),
        .private_bytes = needs->private_bytes,
        .needs_uniform_groups = is_set(description->function, UNIFORM_GROUPS_ATTRIBUTE, "false"),
        .flushes_denormals = is_set(description->function, "denormal-fp-math-f32", "ieee"),
        .uses_printf = needs->uses_printf,
    };
    kernel->arguments = NEW(struct argument_info, kernel->argument_count);
    for (unsigned i = 0; i < 3; i++)
        kernel->required_local_size[i] = node_number(description->nodes[NODE_REQUIRED_SIZE], i);
    FOR_LIST (LLVMValueRef, array, needs->local_arrays.values) {
        uint64_t size = LLVMABISizeOfType(description->layout, LLVMGlobalGetValueType(array));
        kernel->local_bytes = min_u64(kernel->local_bytes + size, INT64_MAX);
    }

    uint32_t size = kernel->sub_group_size;
    if (size && description->for_ptx && size != PTX_SUB_GROUP_SIZE)
        return refuse(description, "requires a sub-group size other than 32, which is the size of a warp");
    if (size && size != 8 && size != 16 && size != 32)
        return refuse(description, "requires a sub-group size other than 8, 16 or 32");
    if (!size && needs->uses_sub_groups)
        kernel->sub_group_size = description->for_ptx ? PTX_SUB_GROUP_SIZE : KERNEL_DEFAULT_SUB_GROUP_SIZE;
    for (unsigned i = 0; i < kernel->argument_count; i++)
        if (!describe_argument(description, i, kernel))
            return false;
    return true;
}

bool describe_kernels(LLVMModuleRef module, const struct options *options, struct program_info *info, struct bytes *log)
{
    size_t count = 0;
    FOR_MODULE_FUNCTIONS (function, module)
        count += is_kernel_definition(function);
    info->kernels = NEW(struct kernel_info, count);

    struct reach reach = {.log = log, .allows_assembly = options->for_ptx};
    bool valid = true;
    FOR_MODULE_FUNCTIONS (function, module) {
        if (!is_kernel_definition(function))
            continue;
        struct kernel_info *kernel;
        if (strcmp(symbol_of(function), INITIALIZER_NAME) == 0)
            kernel = info->initializer = NEW(struct kernel_info, 1);
        else
            kernel = &info->kernels[info->kernel_count++];
        struct description description = {function, LLVMGetModuleContext(module), LLVMGetModuleDataLayout(module),
                                          .for_ptx = options->for_ptx, .log = log};
        read_nodes(&description);
        valid &= describe_kernel(&description, reach_needs(&reach, function), kernel);
    }
    return valid && !reach.failed;
}
