/* The kernel's entry point: loops over work-groups, regions and tiles, and calls the vector functions. */
#include "compiler/vectorize/widener.h"

#include <llvm-c/DebugInfo.h>
#include <stddef.h>

enum { ENTRY_LAUNCH, ENTRY_ARENA, ENTRY_FIRST, ENTRY_COUNT };
enum { MOST_CHAINED_REGIONS = 16 };

struct driver {
    struct vectorizer *vectorizer;
    struct unit *unit;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    LLVMValueRef group;                /* the table of the primitives' results */
    LLVMValueRef old_state, new_state; /* these are equal when a region starts */
    LLVMValueRef *arguments;
    LLVMValueRef enqueued_size[3];
    LLVMValueRef size[3], row_pitch; /* with all in one row, if the plan says so */
};

static uint64_t fixed_arena_bytes(const struct vectorizer *vectorizer)
{
    return round_up(vectorizer->local_end, KERNEL_ALIGNMENT);
}

static LLVMValueRef load_at(const struct driver *d, LLVMTypeRef type, LLVMValueRef base, uint64_t offset)
{
    LLVMValueRef load = LLVMBuildLoad2(d->builder, type, build_constant_offset(d->unit, base, (int64_t)offset), "");
    LLVMSetAlignment(load, 1);
    return load;
}

#define LAUNCH_WORD(d, field, dimension) \
    load_at(d, (d)->unit->i64, LLVMGetParam((d)->function, ENTRY_LAUNCH), \
            offsetof(struct kernel_launch, field) + 8 * (size_t)(dimension))
#define LAUNCH_POINTER(d, field, space) \
    load_at(d, LLVMPointerTypeInContext((d)->unit->context, space), LLVMGetParam((d)->function, ENTRY_LAUNCH), \
            offsetof(struct kernel_launch, field))

static void provide(const struct driver *d, enum primitive primitive, unsigned dimension, LLVMValueRef value)
{
    if (uses_primitive(d->unit, primitive) || primitive == PRIMITIVE_GROUP_BASE)
        LLVMBuildStore(d->builder, value,
                       build_constant_offset(d->unit, d->group, group_word_offset(primitive, dimension)));
}

/* Lets LLVM drop the tests of assumptions that the variant's promises settle. */
static LLVMValueRef at_most(const struct driver *d, LLVMValueRef value, uint64_t limit)
{
    return build_with_constant(d->unit, LLVMAnd, value, (int64_t)(UINT64_MAX >> __builtin_clzll(limit)));
}

static void load_arguments(struct driver *d)
{
    struct unit *unit = d->unit;
    LLVMValueRef block = LAUNCH_POINTER(d, arguments, SPACE_PRIVATE);
    d->arguments = NEW(LLVMValueRef, unit->info->argument_count);
    for (unsigned i = 0; i < unit->info->argument_count; i++) {
        const struct argument_info *argument = &unit->info->arguments[i];
        LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(unit->kernel, i));
        LLVMValueRef address = NULL;
        if (argument->kind == ARGUMENT_LOCAL)
            address = build_offset(unit, LLVMGetParam(d->function, ENTRY_ARENA),
                                   build_with_constant(unit, LLVMAdd, load_at(d, unit->i64, block, argument->offset),
                                                       (int64_t)fixed_arena_bytes(d->vectorizer)));
        else if (argument->kind == ARGUMENT_IMAGE || (argument->kind == ARGUMENT_VALUE && is_pointer(type)))
            address = build_constant_offset(unit, block, argument->offset);
        d->arguments[i] =
            address ? LLVMBuildPointerCast(d->builder, address, type, "") : load_at(d, type, block, argument->offset);
    }
}

static void arrange_rows(struct driver *d)
{
    if (!d->vectorizer->plan.one_row)
        return;
    d->size[0] = build_binary(d->unit, LLVMMul, d->size[0], build_binary(d->unit, LLVMMul, d->size[1], d->size[2]));
    d->size[1] = d->size[2] = integer(d->unit->i64, 1);
}

static void describe_launch(struct driver *d)
{
    struct unit *unit = d->unit;
    const struct vectorizer *vectorizer = d->vectorizer;
    for (unsigned i = 0; i < 3; i++) {
        uint32_t known = unit->variant->local_size[i];
        d->size[i] = d->enqueued_size[i] =
            known ? integer(unit->i64, known) : at_most(d, LAUNCH_WORD(d, local_size, i), KERNEL_MAX_GROUP_SIZE);
        provide(d, PRIMITIVE_ENQUEUED_LOCAL_SIZE, i, d->size[i]);
        provide(d, PRIMITIVE_GLOBAL_SIZE, i, LAUNCH_WORD(d, global_size, i));
        provide(d, PRIMITIVE_GLOBAL_OFFSET, i, LAUNCH_WORD(d, global_offset, i));
        provide(d, PRIMITIVE_GROUP_COUNT, i, LAUNCH_WORD(d, group_count, i));
    }
    provide(d, PRIMITIVE_WORK_DIM, 0, build_resize(unit, LAUNCH_WORD(d, work_dim, 0), unit->i32));
    provide(d, PRIMITIVE_PROGRAM_VARIABLES, 0, LAUNCH_POINTER(d, program_variables, SPACE_GLOBAL));
    provide(d, PRIMITIVE_PRINTF_BUFFER, 0, LAUNCH_POINTER(d, printf_buffer, SPACE_GLOBAL));
    provide(d, PRIMITIVE_OLD_STATE, 0, d->old_state);
    provide(d, PRIMITIVE_NEW_STATE, 0, d->new_state);

    arrange_rows(d);
    int64_t width = tile_width(widest_tile(&vectorizer->plan));
    d->row_pitch =
        build_with_constant(unit, LLVMAnd, build_with_constant(unit, LLVMAdd, d->size[0], width - 1), -width);
    LLVMValueRef items = build_binary(unit, LLVMMul, d->row_pitch, build_binary(unit, LLVMMul, d->size[1], d->size[2]));
    LLVMValueRef local_end = build_with_constant(unit, LLVMAdd, LAUNCH_WORD(d, local_argument_bytes, 0),
                                                 (int64_t)fixed_arena_bytes(vectorizer));
    LLVMValueRef items_begin = build_with_constant(unit, LLVMAdd, local_end, KERNEL_ARENA_PADDING);
    provide(d, PRIMITIVE_ITEM_COUNT, 0, items);
    provide(d, PRIMITIVE_LOCAL_BEGIN, 0, integer(unit->i64, (int64_t)vectorizer->local_begin));
    provide(d, PRIMITIVE_LOCAL_END, 0, local_end);
    provide(d, PRIMITIVE_ITEMS_BEGIN, 0, items_begin);
    provide(d, PRIMITIVE_ITEMS_END, 0,
            build_binary(unit, LLVMAdd, items_begin,
                         build_with_constant(unit, LLVMMul, items, (int64_t)vectorizer->bytes_per_item)));
}

static void describe_group(struct driver *d, const LLVMValueRef id_variables[3])
{
    struct unit *unit = d->unit;
    for (unsigned i = 0; i < 3; i++) {
        LLVMValueRef id = load_variable(unit, id_variables[i]);
        LLVMValueRef before = build_binary(unit, LLVMMul, id, d->enqueued_size[i]);
        LLVMValueRef base = build_binary(unit, LLVMAdd, before, LAUNCH_WORD(d, global_offset, i));
        d->size[i] = d->enqueued_size[i];
        if (!unit->variant->local_size[i]) {
            LLVMValueRef left = build_binary(unit, LLVMSub, LAUNCH_WORD(d, global_size, i), before);
            d->size[i] = call_intrinsic(unit, "llvm.umin", unit->i64, d->size[i], left, NULL);
        }
        provide(d, PRIMITIVE_GROUP_ID, i, id);
        provide(d, PRIMITIVE_GROUP_BASE, i, unit->variant->small ? at_most(d, base, KERNEL_SMALL_LIMIT) : base);
        provide(d, PRIMITIVE_LOCAL_SIZE, i, d->size[i]);
    }
    arrange_rows(d);
}

static LLVMValueRef call_tile(const struct driver *d, LLVMValueRef function, const LLVMValueRef at[3],
                              const LLVMValueRef *masks, unsigned mask_count)
{
    struct unit *unit = d->unit;
    LLVMValueRef row = build_binary(unit, LLVMAdd, build_binary(unit, LLVMMul, at[2], d->size[1]), at[1]);
    LLVMValueRef item = build_binary(unit, LLVMAdd, build_binary(unit, LLVMMul, row, d->row_pitch), at[0]);
    LLVMValueRef context[CONTEXT_PARAMETERS] = {
        d->group, LLVMGetParam(d->function, ENTRY_ARENA), at[0], at[1], at[2], item, d->row_pitch};
    struct list arguments = {0};
    for (unsigned i = 0; i < CONTEXT_PARAMETERS; i++)
        list_add(&arguments, context[i]);
    for (unsigned i = 0; i < mask_count; i++)
        list_add(&arguments, masks[i]);
    for (unsigned i = 0; i < unit->info->argument_count; i++)
        list_add(&arguments, d->arguments[i]);
    return build_function_call(unit, function, (LLVMValueRef *)arguments.items);
}

static bool is_known_multiple(LLVMValueRef size, unsigned extent)
{
    int64_t constant = 0;
    return extent == 1 || (constant_of(size, &constant) && constant % extent == 0);
}

/* Runs the general version from `from` up to, but without, `to` in the first two dimensions. */
static void run_general(const struct driver *d, const struct region *region, const LLVMValueRef from[3],
                        const LLVMValueRef to[2])
{
    struct unit *unit = d->unit;
    struct tile tile = d->vectorizer->plan.general;
    d->vectorizer->takes_notes = unit->variant->explain && !d->vectorizer->plan.fast.lanes;
    bool masked = !is_known_multiple(d->size[0], tile_width(tile));
    LLVMValueRef function =
        widen_function(d->vectorizer, (struct widening){.function = region->function, .tile = tile, .masked = masked});
    struct counted_loop y = begin_loop(unit, from[1]), x = begin_loop(unit, from[0]);
    LLVMValueRef masks[MAX_TILE_LANES], at[] = {x.counter, y.counter, from[2]};
    for (unsigned part = 0; masked && part < tile.vectors; part++) {
        int64_t lanes[MAX_TILE_LANES];
        for (unsigned lane = 0; lane < tile.lanes; lane++)
            lanes[lane] = part * tile.lanes + lane;
        LLVMValueRef left = build_resize(unit, build_binary(unit, LLVMSub, d->size[0], x.counter), unit->i32);
        masks[part] = build_compare(unit, LLVMIntSLT, build_constants(unit->i32, lanes, tile.lanes),
                                    build_splat(unit, left, tile.lanes));
    }
    call_tile(d, function, at, masks, masked ? tile.vectors : 0);
    end_loop(unit, x, tile_width(tile), to[0]);
    end_loop(unit, y, 1, to[1]);
}

/* Runs each whole tile through the fast version, and what that declines or leaves over through the general one. */
static void run_tiles(const struct driver *d, const struct region *region, LLVMValueRef z, LLVMValueRef some_returned)
{
    struct unit *unit = d->unit;
    struct tile tile = d->vectorizer->plan.fast;
    bool may_decline = false;
    d->vectorizer->takes_notes = unit->variant->explain;
    LLVMValueRef function = widen_function(
        d->vectorizer,
        (struct widening){.function = region->function, .tile = tile, .assume = true, .may_decline = &may_decline});
    struct counted_loop y = begin_loop(unit, integer(unit->i64, 0)), x = begin_loop(unit, integer(unit->i64, 0));
    LLVMValueRef at[] = {x.counter, y.counter, z}, ends[2];
    LLVMValueRef whole = build_compare(unit, LLVMIntEQ, some_returned, integer(unit->i32, 0));
    for (unsigned i = 0; i < 2; i++) {
        unsigned extent = i ? tile.rows : tile_width(tile);
        ends[i] = build_with_constant(unit, LLVMAdd, at[i], extent);
        if (is_known_multiple(d->size[i], extent))
            continue;
        whole = build_binary(unit, LLVMAnd, whole, build_compare(unit, LLVMIntULE, ends[i], d->size[i]));
        ends[i] = call_intrinsic(unit, "llvm.umin", unit->i64, ends[i], d->size[i], NULL);
    }
    struct choice fits = begin_choice(unit, whole, true);
    otherwise(unit, &fits, call_tile(d, function, at, NULL, 0));
    struct choice done = begin_choice(unit, end_choice(unit, &fits, integer(unit->i1, 0)), true);
    otherwise(unit, &done, NULL);
    if (may_decline || !LLVMIsConstant(whole))
        run_general(d, region, at, ends);
    end_choice(unit, &done, NULL);
    end_loop(unit, x, tile_width(tile), d->size[0]);
    end_loop(unit, y, tile.rows, d->size[1]);
}

static void clear_new_state_word(const struct driver *d, int64_t offset)
{
    LLVMBuildStore(d->builder, integer(d->unit->i32, 0), build_constant_offset(d->unit, d->new_state, offset));
}

static void run_region(const struct driver *d, const struct region *region)
{
    struct unit *unit = d->unit;
    LLVMValueRef zero = integer(unit->i64, 0), some_returned = integer(unit->i32, 0);
    if (d->vectorizer->region_count > 1) {
        clear_new_state_word(d, STATE_NEXT_REGION);
        LLVMBuildMemCpy(d->builder, d->old_state, 8, d->new_state, 8,
                        integer(unit->i64, (int64_t)d->vectorizer->state_bytes));
    }
    if (uses_primitive(unit, PRIMITIVE_SOME_RETURNED)) {
        some_returned = load_at(d, unit->i32, d->old_state, STATE_SOME_RETURNED);
        provide(d, PRIMITIVE_SOME_RETURNED, 0, some_returned);
    }
    struct counted_loop z = begin_loop(unit, zero);
    if (d->vectorizer->plan.fast.lanes)
        run_tiles(d, region, z.counter, some_returned);
    else
        run_general(d, region, (LLVMValueRef[]){zero, zero, z.counter}, d->size);
    end_loop(unit, z, 1, d->size[2]);
}

/* LLVM studies each loop in the light of all the loops that come before it, which takes far too long with hundreds of
 * regions in a row. So those go through one switch, on a value that LLVM cannot follow. */
static LLVMBasicBlockRef build_dispatcher(const struct driver *d, LLVMBasicBlockRef *starts, LLVMBasicBlockRef end)
{
    struct unit *unit = d->unit;
    unsigned count = d->vectorizer->region_count;
    LLVMBasicBlockRef dispatcher = new_block(unit, "dispatch");
    LLVMPositionBuilderAtEnd(d->builder, dispatcher);
    LLVMValueRef number = load_at(d, unit->i32, d->new_state, STATE_NEXT_REGION);
    LLVMSetVolatile(number, true);
    LLVMValueRef choice = LLVMBuildSwitch(d->builder, number, end, count);
    for (unsigned i = 1; i < count; i++)
        LLVMAddCase(choice, integer(unit->i32, i), starts[i]);
    return dispatcher;
}

static void run_regions(const struct driver *d)
{
    struct unit *unit = d->unit;
    const struct vectorizer *vectorizer = d->vectorizer;
    LLVMBasicBlockRef *starts = NEW(LLVMBasicBlockRef, vectorizer->region_count), end = new_block(unit, "group_end");
    for (unsigned i = 0; i < vectorizer->region_count; i++)
        starts[i] = new_block(unit, "region");
    clear_new_state_word(d, STATE_SOME_RETURNED);
    LLVMBuildBr(d->builder, starts[0]);
    bool is_long = vectorizer->region_count > MOST_CHAINED_REGIONS && !unit->variant->local_size[0];
    LLVMBasicBlockRef dispatcher = is_long ? build_dispatcher(d, starts, end) : NULL;
    for (unsigned i = 0; i < vectorizer->region_count; i++) {
        const struct region *region = &vectorizer->regions[i];
        LLVMPositionBuilderAtEnd(d->builder, starts[i]);
        run_region(d, region);
        if (dispatcher) {
            LLVMBuildBr(d->builder, dispatcher);
            continue;
        }
        LLVMValueRef choice = LLVMBuildSwitch(d->builder, load_at(d, unit->i32, d->new_state, STATE_NEXT_REGION), end,
                                              region->next.count);
        FOR_LIST (const struct region *, next, region->next) {
            ptrdiff_t number = next - vectorizer->regions;
            /* Where the region cannot end the kernel, one successor needs no test. */
            if (!region->may_end && next_index == 0)
                LLVMSetSuccessor(choice, 0, starts[number]);
            else
                LLVMAddCase(choice, integer(unit->i32, number), starts[number]);
        }
    }
    LLVMPositionBuilderAtEnd(d->builder, end);
}

static void run_groups(struct driver *d)
{
    struct unit *unit = d->unit;
    LLVMValueRef ids[3], counts[3], rest = LLVMGetParam(d->function, ENTRY_FIRST);
    for (unsigned i = 0; i < 3; i++) {
        ids[i] = new_variable(unit, unit->i64);
        counts[i] = LAUNCH_WORD(d, group_count, i);
        LLVMBuildStore(d->builder, i < 2 ? build_binary(unit, LLVMURem, rest, counts[i]) : rest, ids[i]);
        rest = i < 2 ? build_binary(unit, LLVMUDiv, rest, counts[i]) : NULL;
    }
    struct counted_loop groups = begin_loop(unit, integer(unit->i64, 0));
    describe_group(d, ids);
    run_regions(d);
    LLVMValueRef carry = integer(unit->i1, 1);
    for (unsigned i = 0; i < 3; i++) {
        LLVMValueRef id = LLVMBuildZExt(d->builder, carry, unit->i64, "");
        id = build_binary(unit, LLVMAdd, load_variable(unit, ids[i]), id);
        carry = build_compare(unit, LLVMIntEQ, id, counts[i]);
        LLVMBuildStore(d->builder, build_select(unit, carry, integer(unit->i64, 0), id), ids[i]);
    }
    end_loop(unit, groups, 1, LLVMGetParam(d->function, ENTRY_COUNT));
}

static void export_description(const struct driver *d)
{
    struct unit *unit = d->unit;
    const struct vectorizer *vectorizer = d->vectorizer;
    struct tile tile = widest_tile(&vectorizer->plan);
    uint64_t words[] = {fixed_arena_bytes(vectorizer),
                        vectorizer->bytes_per_item,
                        tile_width(tile),
                        tile_width(tile),
                        tile.rows,
                        vectorizer->plan.ignores_groups,
                        vectorizer->plan.group[0],
                        vectorizer->plan.group[1],
                        vectorizer->plan.decisive_arguments,
                        vectorizer->plan.has_second_choice};
    LLVMValueRef fields[2 + COUNT_OF(words)] = {d->function, unit->variant->explain ? build_explanation(d->vectorizer)
                                                                                    : LLVMConstNull(unit->pointer)};
    _Static_assert(sizeof fields == sizeof(struct kernel_code), "one field for each of `struct kernel_code`");
    for (unsigned i = 0; i < COUNT_OF(words); i++)
        fields[2 + i] = integer(unit->i64, (int64_t)words[i]);
    LLVMValueRef value = LLVMConstStructInContext(unit->context, fields, COUNT_OF(fields), false);
    LLVMValueRef global = LLVMAddGlobal(unit->module, LLVMTypeOf(value), KERNEL_CODE_SYMBOL);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
}

static LLVMValueRef new_table(struct unit *unit, uint64_t bytes)
{
    return new_variable(unit, LLVMArrayType2(unit->i64, divide_up(bytes, 8)));
}

void build_driver(struct vectorizer *vectorizer)
{
    struct unit *unit = vectorizer->unit;
    LLVMTypeRef parameters[] = {unit->pointer, unit->pointer, unit->i64, unit->i64};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), parameters, COUNT_OF(parameters), false);
    /* The entry point takes over the kernel's name and source lines, for debuggers and profilers. The suffix keeps
     * it apart from the C library's functions. */
    struct bytes name = {0};
    bytes_printf(&name, "%s.kernel", unit->info->name);
    struct driver d = {.vectorizer = vectorizer,
                       .unit = unit,
                       .builder = unit->builder,
                       .function = LLVMAddFunction(unit->module, name.failed ? "" : name.data, type)};
    bytes_free(&name);
    vectorizer->entry = d.function;
    LLVMSetValueName2(unit->kernel, "", 0);
    LLVMSetLinkage(unit->kernel, LLVMInternalLinkage);
    LLVMSetLinkage(d.function, LLVMInternalLinkage);
    add_attribute(d.function, LLVMAttributeFunctionIndex, "nounwind", 0);
    add_attribute(d.function, ENTRY_LAUNCH + 1, "noalias", 0);
    add_attribute(d.function, ENTRY_ARENA + 1, "noalias", 0);
    add_attribute(d.function, ENTRY_ARENA + 1, "align", KERNEL_ALIGNMENT);
    LLVMMetadataRef subprogram = LLVMGetSubprogram(unit->kernel);
    LLVMSetSubprogram(unit->kernel, NULL);
    LLVMSetSubprogram(d.function, subprogram);

    LLVMPositionBuilderAtEnd(d.builder, LLVMAppendBasicBlockInContext(unit->context, d.function, "entry"));
    LLVMSetCurrentDebugLocation2(d.builder, NULL);
    d.group = new_table(unit, (uint64_t)group_word_offset(LAST_GROUP_PRIMITIVE, 3));
    d.old_state = new_table(unit, vectorizer->state_bytes);
    d.new_state = new_table(unit, vectorizer->state_bytes);
    load_arguments(&d);
    describe_launch(&d);
    run_groups(&d);
    if (vectorizer->has_streaming_stores && !unit->cpu.is_arm)
        call_intrinsic(unit, "llvm.x86.sse.sfence", LLVMVoidTypeInContext(unit->context), NULL);
    LLVMBuildRetVoid(d.builder);
    export_description(&d);
}
