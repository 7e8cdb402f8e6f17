/* Vector functions: their parameters and results, and calls of those that were not inlined. */
#include "compiler/vectorize/widener.h"

/* The types of what stands for a value of `type` that differs in every lane. */
static void add_piece_types(struct list *types, struct tile tile, LLVMTypeRef type)
{
    unsigned components = component_count(type);
    if (tile_size(tile) == 1 && components)
        list_add(types, type);
    else
        for (unsigned i = 0; i < tile_parts(tile) * components; i++)
            list_add(types, LLVMVectorType(component_type(type, i % components), tile.lanes));
}

static LLVMValueRef declare_function(struct unit *unit, const struct widening *widening, struct list *results)
{
    struct list parameters = {0};
    for (unsigned i = 0; i < CONTEXT_PARAMETERS; i++)
        list_add(&parameters, i < PARAMETER_X ? unit->pointer : unit->i64);
    if (widening->masked)
        add_piece_types(&parameters, widening->tile, unit->i1);
    for (unsigned i = 0; i < LLVMCountParams(widening->function); i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(widening->function, i));
        if (parameter_varies(widening->varying_parameters, i))
            add_piece_types(&parameters, widening->tile, type);
        else
            list_add(&parameters, type);
    }
    add_piece_types(results, widening->tile, LLVMGetReturnType(LLVMGlobalGetValueType(widening->function)));
    LLVMTypeRef result =
        widening->assume ? unit->i1
                         : LLVMStructTypeInContext(unit->context, (LLVMTypeRef *)results->items, results->count, false);
    LLVMValueRef function =
        LLVMAddFunction(unit->module, symbol_of(widening->function),
                        LLVMFunctionType(result, (LLVMTypeRef *)parameters.items, parameters.count, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMSetFunctionCallConv(function, LLVMFastCallConv);
    add_attribute(function, LLVMAttributeFunctionIndex, "nounwind", 0);
    add_attribute(function, LLVMAttributeFunctionIndex, is_separate(widening->function) ? "noinline" : "alwaysinline",
                  0);
    return function;
}

static void bind_parameters(struct widener *w, const struct widening *widening)
{
    unsigned next = CONTEXT_PARAMETERS;
    if (widening->masked) {
        w->mask = NEW(LLVMValueRef, tile_parts(w->tile));
        for (unsigned part = 0; part < tile_parts(w->tile); part++)
            w->mask[part] = LLVMGetParam(w->function, next++);
    }
    for (unsigned i = 0; i < LLVMCountParams(w->shapes.function); i++) {
        LLVMValueRef parameter = LLVMGetParam(w->shapes.function, i), *pieces = define_pieces(w, parameter);
        for (unsigned piece = 0; piece < piece_count(w, parameter); piece++)
            pieces[piece] = LLVMGetParam(w->function, next++);
    }
}

/* A copy of the scalar function, made ready for this one widening. */
static struct shapes prepare_copy(const struct vectorizer *vectorizer, const struct widening *widening)
{
    struct unit *unit = vectorizer->unit;
    LLVMValueRef copy = ir_clone_from(LLVMGetEntryBasicBlock(widening->function));
    if (widening->assume && uses_primitive(unit, PRIMITIVE_SOME_RETURNED)) {
        struct list all = instructions_of(copy);
        FOR_LIST (LLVMValueRef, call, all)
            if (primitive_of(call) == PRIMITIVE_SOME_RETURNED)
                replace_instruction(call, integer(unit->i32, 0));
        run_passes(unit, copy, "instsimplify,simplifycfg<no-speculate-blocks>");
    }
    flow_canonicalize(unit, copy);
    struct shapes shapes = {.unit = unit,
                            .function = copy,
                            .tile = widening->tile,
                            .varying_parameters = widening->varying_parameters,
                            .assume = widening->assume};
    analyze_shapes(&shapes);
    if (narrow_addresses(vectorizer, &shapes)) {
        run_passes(unit, copy, "dce");
        ir_canonicalize_loops(copy);
        analyze_shapes(&shapes);
    }
    return shapes;
}

static bool decline_unless_assumptions_hold(struct widener *w)
{
    LLVMValueRef holds = build_assumption_tests(w);
    LLVMBasicBlockRef run = new_block(w->unit, "run"), decline = new_block(w->unit, "decline");
    expect_branch(w->unit, LLVMBuildCondBr(w->builder, holds, run, decline), true);
    LLVMPositionBuilderAtEnd(w->builder, decline);
    LLVMBuildRet(w->builder, integer(w->unit->i1, 0));
    LLVMPositionBuilderAtEnd(w->builder, run);
    return !LLVMIsConstant(holds);
}

LLVMValueRef widen_function(struct vectorizer *vectorizer, struct widening widening)
{
    struct unit *unit = vectorizer->unit;
    LLVMBuilderRef callers_builder = unit->builder;
    unit->builder = LLVMCreateBuilderInContext(unit->context);
    struct list results = {0};
    struct widener w = {.vectorizer = vectorizer,
                        .unit = unit,
                        .builder = unit->builder,
                        .tile = widening.tile,
                        .shapes = prepare_copy(vectorizer, &widening)};
    w.function = declare_function(unit, &widening, &results);
    LLVMPositionBuilderAtEnd(w.builder, LLVMAppendBasicBlockInContext(unit->context, w.function, "entry"));
    LLVMSetCurrentDebugLocation2(w.builder, NULL);
    bind_parameters(&w, &widening);
    if (widening.assume)
        *widening.may_decline = decline_unless_assumptions_hold(&w);
    LLVMValueRef *variables = NEW(LLVMValueRef, results.count);
    FOR_LIST (LLVMTypeRef, type, results)
        variables[type_index] = new_variable(unit, type);
    widen_control_flow(&w, variables);

    LLVMValueRef result =
        widening.assume ? integer(unit->i1, 1) : LLVMGetPoison(LLVMGetReturnType(LLVMGlobalGetValueType(w.function)));
    for (unsigned i = 0; i < results.count; i++)
        result = LLVMBuildInsertValue(w.builder, result, load_variable(unit, variables[i]), i, "");
    LLVMBuildRet(w.builder, result);
    LLVMDisposeBuilder(w.builder);
    unit->builder = callers_builder;
    LLVMDeleteFunction(w.shapes.function);
    return w.function;
}

struct vector_function {
    struct widening widening;
    LLVMValueRef function;
};

static LLVMValueRef vector_function_for(struct vectorizer *vectorizer, struct widening wanted)
{
    FOR_LIST (struct vector_function *, made, vectorizer->vector_functions) {
        struct tile tile = made->widening.tile;
        if (made->widening.function == wanted.function &&
            made->widening.varying_parameters == wanted.varying_parameters && tile.vectors == wanted.tile.vectors &&
            tile.rows == wanted.tile.rows)
            return made->function;
    }
    struct vector_function *made = NEW(struct vector_function, 1);
    *made = (struct vector_function){wanted, widen_function(vectorizer, wanted)};
    list_add(&vectorizer->vector_functions, made);
    return made->function;
}

void widen_call(struct widener *w, LLVMValueRef call)
{
    struct widening widening = {.function = callee_of(call), .tile = w->tile, .masked = tile_size(w->tile) > 1};
    for (unsigned i = 0; i < input_count(call); i++)
        if (!is_uniform(shape_of(&w->shapes, LLVMGetOperand(call, i))))
            widening.varying_parameters |= (uint64_t)1 << min_u64(i, 63);

    note_instruction(w->vectorizer, call, "call is not inlined");
    struct list arguments = {0};
    for (unsigned i = 0; i < CONTEXT_PARAMETERS; i++)
        list_add(&arguments, LLVMGetParam(w->function, i));
    for (unsigned part = 0; widening.masked && part < tile_parts(w->tile); part++)
        list_add(&arguments, w->mask ? w->mask[part] : integer(lanes_of(w, w->unit->i1), 1));
    for (unsigned i = 0; i < input_count(call); i++) {
        LLVMValueRef argument = LLVMGetOperand(call, i);
        unsigned components = component_count(LLVMTypeOf(argument));
        if (!parameter_varies(widening.varying_parameters, i))
            list_add(&arguments, base_of(w, argument, 0));
        else
            for (unsigned piece = 0; piece < tile_parts(w->tile) * components; piece++)
                list_add(&arguments, vector_of(w, argument, piece / components, piece % components));
    }
    LLVMValueRef result =
        build_function_call(w->unit, vector_function_for(w->vectorizer, widening), (LLVMValueRef *)arguments.items);
    LLVMValueRef *pieces = define_pieces(w, call);
    for (unsigned i = 0; i < LLVMCountStructElementTypes(LLVMTypeOf(result)); i++)
        pieces[i] = LLVMBuildExtractValue(w->builder, result, i, "");
}
