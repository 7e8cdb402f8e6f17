/* Loads and stores. Lanes whose addresses lie close together share a window of whole vectors, and shuffles do the
 * rest; others are gathered or scattered. An inactive lane touches nothing outside the arena. */
#include "compiler/vectorize/access.h"

enum { CACHE_LINE = 64 };

/* The elements from the lowest that a part touches to the highest. */
struct window {
    int64_t start; /* in bytes from the base */
    unsigned length;
    int64_t first[MAX_TILE_LANES]; /* the first element of each lane */
    int64_t *owner;                /* for each element, to the end of its vector: component * lanes + lane, or -1 */
    bool has_gaps, has_overlaps;
};

void relax_alignment(const struct unit *unit, LLVMValueRef access)
{
    unsigned element = LLVMABIAlignmentOfType(unit->layout, scalar_type(accessed_type(access)));
    LLVMSetAlignment(access, (unsigned)min_u64(LLVMGetAlignment(access), min_u64(element, 8)));
}

LLVMValueRef dummy_address(const struct widener *w, LLVMTypeRef type)
{
    return LLVMBuildPointerCast(w->builder, LLVMGetParam(w->function, PARAMETER_ARENA), type, "");
}

LLVMValueRef address_if_row_is_active(const struct widener *w, LLVMValueRef address, unsigned row)
{
    if (!w->mask || w->tile.rows == 1)
        return address;
    LLVMValueRef active = build_any(w->unit, w->mask + (size_t)row * w->tile.vectors, w->tile.vectors);
    return build_select(w->unit, active, address, dummy_address(w, LLVMTypeOf(address)));
}

static bool find_window(const struct access *access, struct window *window)
{
    const int64_t *offsets = part_offsets(access, access->address);
    struct ir_range range = offset_range(offsets, access->lanes);
    int64_t length = (range.high - range.low) / access->element_size + access->components;
    if (length > (int64_t)(access->lanes * round_up(access->components, 4)))
        return false;
    unsigned padded = (unsigned)round_up((uint64_t)length, access->lanes), used = 0;
    *window = (struct window){.start = range.low, .length = (unsigned)length, .owner = NEW(int64_t, padded)};
    for (unsigned i = 0; i < padded; i++)
        window->owner[i] = -1;
    for (unsigned lane = 0; lane < access->lanes; lane++) {
        if ((offsets[lane] - range.low) % access->element_size)
            return false;
        window->first[lane] = (offsets[lane] - range.low) / access->element_size;
        for (unsigned component = 0; component < access->components; component++) {
            int64_t *owner = &window->owner[window->first[lane] + component];
            window->has_overlaps |= *owner >= 0;
            used += *owner < 0;
            *owner = component * access->lanes + lane;
        }
    }
    window->has_gaps = used < padded;
    return true;
}

/* The mask for the window's vector that starts at element `at`. */
static LLVMValueRef window_mask(const struct access *access, const struct window *window, unsigned at)
{
    int64_t picks[MAX_TILE_LANES];
    for (unsigned i = 0; i < access->lanes; i++)
        picks[i] = window->owner[at + i] < 0 ? access->lanes : window->owner[at + i] % access->lanes;
    LLVMTypeRef type = lanes_of(access->w, access->unit->i1);
    return build_shuffle(access->unit, access->mask ? access->mask : integer(type, 1), LLVMConstNull(type), picks,
                         access->lanes);
}

static LLVMValueRef window_address(const struct access *access, const struct window *window, LLVMValueRef base,
                                   unsigned at)
{
    return build_constant_offset(access->unit, base, window->start + at * access->element_size);
}

/* Without slack or a mask, the last vector overlaps the one before, so as to end with the window. */
static void load_window(const struct access *access, const struct window *window, LLVMValueRef base, bool masked,
                        LLVMValueRef *results)
{
    bool exact = !masked && !access->has_slack;
    unsigned step = exact ? (unsigned)min_u64(access->lanes, window->length) : access->lanes;
    unsigned count = (unsigned)divide_up(window->length, step), last = (count - 1) * step;
    unsigned overlap = exact ? count * step - window->length : 0;
    LLVMValueRef *vectors = NEW(LLVMValueRef, count);
    for (unsigned at = 0; at <= last; at += step) {
        LLVMValueRef address = window_address(access, window, base, at == last ? at - overlap : at);
        vectors[at / step] = ir_build_vector_load(access->unit->builder, LLVMVectorType(access->element, step), address,
                                                  masked ? window_mask(access, window, at) : NULL);
    }
    LLVMValueRef all = build_concatenation(access->unit, vectors, count);
    for (unsigned component = 0; component < access->components; component++) {
        int64_t picks[MAX_TILE_LANES];
        for (unsigned lane = 0; lane < access->lanes; lane++) {
            int64_t element = window->first[lane] + component;
            picks[lane] = element < last ? element : element + overlap;
        }
        results[component] = build_shuffle(access->unit, all, NULL, picks, access->lanes);
    }
}

enum store_kind { STORE_PLAIN, STORE_MASKED, STORE_BLENDED };

static void store_window(const struct access *access, const struct window *window, LLVMValueRef base,
                         enum store_kind kind)
{
    LLVMBuilderRef builder = access->unit->builder;
    LLVMValueRef all = stored_components(access);
    for (unsigned at = 0; at < window->length; at += access->lanes) {
        LLVMValueRef vector = build_shuffle(access->unit, all, NULL, window->owner + at, access->lanes);
        LLVMValueRef address = window_address(access, window, base, at);
        LLVMValueRef mask = kind == STORE_PLAIN ? NULL : window_mask(access, window, at);
        if (kind == STORE_BLENDED)
            vector = build_select(access->unit, mask, vector,
                                  ir_build_vector_load(builder, LLVMTypeOf(vector), address, NULL));
        LLVMValueRef store = ir_build_vector_store(builder, vector, address, kind == STORE_MASKED ? mask : NULL);
        if (access->streams) {
            LLVMSetAlignment(store, (unsigned)min_u64(CACHE_LINE, (uint64_t)access->element_size * access->lanes));
            add_tag(access->unit, store, TAG_STREAMING);
        }
    }
}

/* Ends a choice between two ways to do the access. */
static void join_results(const struct access *access, struct choice *choice, LLVMValueRef *results,
                         const LLVMValueRef *others)
{
    LLVMBasicBlockRef ends[] = {choice->first_end, LLVMGetInsertBlock(access->unit->builder)};
    end_choice(access->unit, choice, NULL);
    for (unsigned component = 0; !access->stores && component < access->components; component++) {
        LLVMValueRef values[] = {results[component], others[component]};
        results[component] = LLVMBuildPhi(access->unit->builder, LLVMTypeOf(values[0]), "");
        LLVMAddIncoming(results[component], values, ends, 2);
    }
}

static void move_window(const struct access *access, const struct window *window, LLVMValueRef base,
                        LLVMValueRef *results)
{
    struct unit *unit = access->unit;
    bool can_mask = has_masked_instructions(access) && !window->has_overlaps;
    if (!access->stores && (!access->mask || access->has_slack || can_mask)) {
        load_window(access, window, base, access->mask && !access->has_slack, results);
    } else if (access->stores && !access->mask && !window->has_gaps) {
        store_window(access, window, base, STORE_PLAIN);
    } else if (access->stores && (unit->cpu.mask_registers || access->has_slack)) {
        store_window(access, window, base, unit->cpu.mask_registers ? STORE_MASKED : STORE_BLENDED);
    } else {
        /* Masked stores are slow on some CPUs, and small elements have no masked instructions at all. */
        struct access whole = *access;
        whole.mask = NULL;
        LLVMValueRef *others = NEW(LLVMValueRef, access->components);
        struct choice choice = begin_choice(unit, build_all(unit, access->mask), true);
        move_window(&whole, window, base, results);
        otherwise(unit, &choice, NULL);
        if (can_mask)
            store_window(access, window, base, STORE_MASKED);
        else
            move_lane_by_lane(access, others);
        join_results(access, &choice, results, others);
    }
}

/* Tests whether the active lanes have their likely offsets from the first lane. */
static void move_likely_window(const struct access *access, const struct window *window, LLVMValueRef *results)
{
    struct unit *unit = access->unit;
    LLVMValueRef index = narrow_index(access), tested = index ? index : access->address;
    LLVMValueRef lanes = LLVMBuildFreeze(unit->builder, vector_of(access->w, tested, access->part, 0), "");
    LLVMValueRef base = build_lane(unit, lanes, 0);
    base = build_constant_offset(unit, index ? indexed_address(access, base) : base,
                                 -part_offsets(access, access->address)[0]);
    if (!index)
        lanes = LLVMBuildPtrToInt(unit->builder, lanes, lanes_of(access->w, unit->i64), "");
    LLVMValueRef offsets = build_constants(scalar_type(LLVMTypeOf(lanes)), part_offsets(access, tested), access->lanes);
    LLVMValueRef bases = build_binary(unit, LLVMSub, lanes, offsets);
    LLVMValueRef strays = build_compare(unit, LLVMIntNE, bases, build_slice(unit, bases, 0, 0, access->lanes));
    strays = build_within(unit, access->mask, strays);

    LLVMValueRef *others = NEW(LLVMValueRef, access->components);
    struct choice choice = begin_choice(unit, LLVMBuildNot(unit->builder, build_any(unit, &strays, 1), ""), true);
    move_window(access, window, base, results);
    otherwise(unit, &choice, NULL);
    move_lane_by_lane(access, others);
    join_results(access, &choice, results, others);
}

static void move_part(const struct access *access, LLVMValueRef *results)
{
    const struct shape *shape = shape_of(&access->w->shapes, access->address);
    struct window window;
    bool has_window = shape->form != FORM_VARYING && find_window(access, &window);
    if (has_window && access->stores)
        has_window =
            !window.has_overlaps && (!window.has_gaps || access->has_slack || access->unit->cpu.mask_registers);
    if (!has_window && !is_flat(shape))
        note_instruction(access->w->vectorizer, access->instruction,
                         access->stores ? "store is a scatter" : "load is a gather");
    else if (shape->form == FORM_LIKELY)
        note_instruction(access->w->vectorizer, access->instruction,
                         access->stores ? "store is tested for contiguity, and else a scatter"
                                        : "load is tested for contiguity, and else a gather");
    if (moves_quads(access) && !access->mask && !access->streams && shape->form == FORM_AFFINE &&
        !access->unit->cpu.mask_registers)
        has_window = false;
    if (!has_window)
        move_lane_by_lane(access, results);
    else if (shape->form == FORM_LIKELY)
        move_likely_window(access, &window, results);
    else
        move_window(access, &window, base_of(access->w, access->address, access->part / access->w->tile.vectors),
                    results);
}

/* Some lane is active, so an affine address in the arena is within a row's span of a valid one. */
static bool has_slack(const struct widener *w, LLVMValueRef address, uint64_t size)
{
    const struct shape *shape = shape_of(&w->shapes, address);
    struct ir_range range = offset_range(shape->offsets, tile_width(w->tile));
    uint64_t reach = (uint64_t)(range.high - range.low) + size * w->tile.lanes;
    return shape->form == FORM_AFFINE && !(shape->by_row && w->mask) && reach <= KERNEL_ARENA_PADDING &&
           is_in_arena(address);
}

static void store_flat(const struct widener *w, LLVMValueRef store)
{
    LLVMValueRef value = LLVMGetOperand(store, 0), address = address_of(store);
    bool by_row = shape_of(&w->shapes, value)->by_row || shape_of(&w->shapes, address)->by_row;
    for (unsigned row = 0; row < (by_row ? w->tile.rows : 1); row++) {
        LLVMValueRef inputs[] = {base_of(w, value, row), base_of(w, address, row)};
        if (by_row)
            inputs[1] = address_if_row_is_active(w, inputs[1], row);
        relax_alignment(w->unit, build_copy(w->unit, store, inputs));
    }
}

/* Whether a store fills whole cache lines of a large buffer that the kernel only writes, and only once. */
static bool may_stream(const struct access *access)
{
    const struct widener *w = access->w;
    const struct shape *shape = shape_of(&w->shapes, access->address);
    int64_t size = access->element_size * access->components;
    if (!access->stores || !access->unit->variant->streaming || !w->shapes.assume || w->mask ||
        shape->form != FORM_AFFINE || !shape->offsets || size * tile_width(w->tile) % CACHE_LINE ||
        access->element_size * access->lanes < 16 || !has_tag(access->unit, access->instruction, TAG_WRITE_ONLY))
        return false;
    for (unsigned lane = 0; lane < tile_width(w->tile); lane++)
        if (shape->offsets[lane] != lane * size)
            return false;
    return true;
}

/* Stores past the caches, which saves reading the lines first, if each row starts a line. */
static void stream(struct access access)
{
    const struct widener *w = access.w;
    struct unit *unit = access.unit;
    LLVMValueRef bits = integer(unit->i64, 0);
    for (unsigned row = 0; row < w->tile.rows; row++)
        bits = build_binary(unit, LLVMOr,
                            LLVMBuildPtrToInt(unit->builder, base_of(w, access.address, row), unit->i64, ""), bits);
    bits = build_with_constant(unit, LLVMAnd, bits, CACHE_LINE - 1);
    struct choice choice = begin_choice(unit, build_compare(unit, LLVMIntEQ, bits, integer(unit->i64, 0)), true);
    for (int aligned = 1; aligned >= 0; aligned--) {
        access.streams = aligned;
        for (access.part = 0; access.part < tile_parts(w->tile); access.part++)
            move_part(&access, NULL);
        if (aligned)
            otherwise(unit, &choice, NULL);
    }
    end_choice(unit, &choice, NULL);
    w->vectorizer->has_streaming_stores = true;
}

void widen_access(struct widener *w, LLVMValueRef instruction)
{
    struct unit *unit = w->unit;
    LLVMTypeRef type = accessed_type(instruction), element = scalar_type(type);
    struct access access = {.w = w,
                            .unit = unit,
                            .instruction = instruction,
                            .address = address_of(instruction),
                            .stores = opcode_of(instruction) == LLVMStore,
                            .type = type,
                            .element = element,
                            .lanes = w->tile.lanes,
                            .components = component_count(type),
                            .element_size = (int64_t)size_of(unit, element)};
    const struct shape *shape = shape_of(&w->shapes, access.address);
    if (access.stores && is_flat(shape) && is_flat(shape_of(&w->shapes, LLVMGetOperand(instruction, 0)))) {
        store_flat(w, instruction);
        return;
    }
    if (!access.components || element != component_type(type, 0) || access.element_size > 8 ||
        LLVMSizeOfTypeInBits(unit->layout, element) != 8 * (uint64_t)access.element_size ||
        size_of(unit, type) > KERNEL_ARENA_PADDING) {
        widen_lane_by_lane(w, instruction);
        return;
    }
    if (may_stream(&access)) {
        stream(access);
        return;
    }
    access.has_slack = has_slack(w, access.address, (uint64_t)access.element_size);
    bool any_lane = has_tag(unit, instruction, TAG_ANY_LANE) && shape->form == FORM_AFFINE && shape->offsets;
    LLVMValueRef *pieces = define_pieces(w, instruction);
    for (; access.part < (access.stores ? tile_parts(w->tile) : part_count(w, instruction)); access.part++) {
        if (!any_lane)
            access.mask = access.stores ? mask_of(w, access.part) : mask_for_result(w, instruction, access.part);
        move_part(&access, access.stores ? NULL : pieces + (size_t)access.part * access.components);
    }
}
