/* Images: their descriptions among the parameters, and filtering by the texture units. */
#include "compiler/targets/ptx/steps.h"
#include "formats/image.h"

#include <stddef.h>
#include <string.h>

#define FILTERED_READ "read_imagef.ocl_image2d_ro.ocl_sampler.f2"

static LLVMValueRef build_texture_read(struct unit *unit, unsigned texture, LLVMValueRef place)
{
    static const char text[] = "tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];", operands[] = "=f,=f,=f,=f,l,f,f";
    LLVMBuilderRef builder = unit->builder;
    LLVMTypeRef real = LLVMFloatTypeInContext(unit->context);
    LLVMTypeRef channels = LLVMStructTypeInContext(unit->context, (LLVMTypeRef[]){real, real, real, real}, 4, false);
    LLVMTypeRef type = LLVMFunctionType(channels, (LLVMTypeRef[]){unit->i64, real, real}, 3, false);
    LLVMValueRef assembly = LLVMGetInlineAsm(type, text, strlen(text), operands, strlen(operands), false, false,
                                             LLVMInlineAsmDialectATT, false);
    LLVMValueRef arguments[] = {
        load_launch_field(unit, unit->i64, offsetof(struct ptx_launch, textures) + texture * sizeof(uint64_t)),
        LLVMBuildExtractElement(builder, place, integer(unit->i32, 0), ""),
        LLVMBuildExtractElement(builder, place, integer(unit->i32, 1), "")};
    LLVMValueRef read = LLVMBuildCall2(builder, type, assembly, arguments, COUNT_OF(arguments), "");
    add_attribute(read, LLVMAttributeFunctionIndex, "memory", 0);
    add_attribute(read, LLVMAttributeFunctionIndex, "nounwind", 0);
    add_attribute(read, LLVMAttributeFunctionIndex, "willreturn", 0);
    add_tag(unit, read, TEXTURE_TAG);

    LLVMValueRef color = LLVMGetPoison(LLVMVectorType(real, 4));
    for (unsigned i = 0; i < 4; i++)
        color = LLVMBuildInsertElement(builder, color, LLVMBuildExtractValue(builder, read, i, ""),
                                       integer(unit->i32, i), "");
    return color;
}

/* Finds or adds the code's texture for this read. Returns PTX_MAX_TEXTURES if it can have none. */
static unsigned texture_for(struct ptx_unit *ptx, LLVMValueRef read)
{
    unsigned argument = parameter_index(&ptx->unit, LLVMGetOperand(read, 0));
    LLVMValueRef sampler = LLVMGetOperand(read, 1);
    int64_t bits = 0;
    if (argument >= min_u64(ptx->unit.info->argument_count, 32) || !(ptx->variant->texture_arguments >> argument & 1) ||
        !LLVMIsAConstantExpr(sampler) || LLVMGetConstOpcode(sampler) != LLVMIntToPtr ||
        !constant_of(LLVMGetOperand(sampler, 0), &bits) || !(bits & SAMPLER_LINEAR))
        return PTX_MAX_TEXTURES;

    struct ptx_code *code = &ptx->code;
    unsigned index = 0;
    while (index < code->texture_count &&
           (code->textures[index].argument != argument || code->textures[index].sampler != bits))
        index++;
    if (index == code->texture_count && index < PTX_MAX_TEXTURES) {
        code->textures[index].argument = argument;
        code->textures[index].sampler = (uint32_t)bits;
        code->texture_count++;
    }
    return index;
}

/* The built-in stays a call, as a cold function does, until its callers are inlined and its arguments are plain. */
void inline_with_textures(struct ptx_unit *ptx)
{
    struct unit *unit = &ptx->unit;
    LLVMValueRef filter = ptx->variant->texture_arguments ? LLVMGetNamedFunction(unit->module, FILTERED_READ) : NULL;
    if (filter) {
        add_attribute(filter, LLVMAttributeFunctionIndex, "cold", 0);
        add_attribute(filter, LLVMAttributeFunctionIndex, "noinline", 0);
        inline_calls(unit);
        run_passes(unit, unit->kernel, "sroa,early-cse");
        filter = LLVMGetNamedFunction(unit->module, FILTERED_READ);
    }
    if (filter) {
        struct list reads = users_of(filter);
        FOR_LIST (LLVMValueRef, read, reads) {
            unsigned texture = texture_for(ptx, read);
            position_before(unit, read);
            if (texture < PTX_MAX_TEXTURES)
                replace_instruction(read, build_texture_read(unit, texture, LLVMGetOperand(read, 2)));
        }
        remove_attribute(filter, LLVMAttributeFunctionIndex, "cold");
    }
    inline_calls(unit);
}

/* A cast would tell LLVM that the address is a global one. */
static LLVMValueRef build_generic_address(struct unit *unit, LLVMValueRef address)
{
    struct ir_offset offset;
    if (opcode_of(address) == LLVMGetElementPtr && ir_describe_offset(address, &offset) && !offset.count)
        return build_constant_offset(unit, build_generic_address(unit, LLVMGetOperand(address, 0)), offset.constant);
    return LLVMBuildIntToPtr(unit->builder, LLVMBuildPtrToInt(unit->builder, address, unit->i64, ""), unit->pointer,
                             "");
}

/* Adds what holds an image because `user` takes one. */
static void follow_image(struct list *images, LLVMValueRef image, LLVMValueRef user)
{
    LLVMValueRef callee = callee_of(user);
    if (callee && !LLVMIsDeclaration(callee)) {
        for (unsigned i = 0; i < input_count(user); i++)
            if (LLVMGetOperand(user, i) == image)
                list_add_once(images, LLVMGetParam(callee, i));
    } else if (is_pointer(LLVMTypeOf(user))) {
        list_add_once(images, user);
    }
}

/* The language lets no image be stored, so each use of one is in sight. */
void load_images_generically(struct unit *unit)
{
    struct list images = {0};
    for (unsigned i = 0; i < unit->info->argument_count; i++)
        if (unit->info->arguments[i].kind == ARGUMENT_IMAGE)
            list_add(&images, LLVMGetParam(unit->kernel, i));
    FOR_LIST (LLVMValueRef, image, images) {
        struct list users = users_of(image);
        FOR_LIST (LLVMValueRef, user, users) {
            if (opcode_of(user) == LLVMLoad) {
                position_before(unit, user);
                set_address(user, build_generic_address(unit, image));
                add_tag(unit, user, INVARIANT_TAG);
            } else {
                follow_image(&images, image, user);
            }
        }
    }
}
