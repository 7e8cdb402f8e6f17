/* Loads and stores whose lanes each have an address of their own. */
#include "compiler/vectorize/access.h"

const int64_t *part_offsets(const struct access *access, LLVMValueRef value)
{
    static const int64_t zeros[MAX_TILE_LANES];
    const int64_t *offsets = shape_of(&access->w->shapes, value)->offsets;
    return (offsets ? offsets : zeros) + (size_t)(access->part % access->w->tile.vectors) * access->lanes;
}

LLVMValueRef stored_components(const struct access *access)
{
    LLVMValueRef *vectors = NEW(LLVMValueRef, access->components);
    for (unsigned component = 0; component < access->components; component++)
        vectors[component] = vector_of(access->w, LLVMGetOperand(access->instruction, 0), access->part, component);
    return build_concatenation(access->unit, vectors, access->components);
}

LLVMValueRef narrow_index(const struct access *access)
{
    LLVMValueRef address = access->address;
    if (opcode_of(address) != LLVMGetElementPtr || input_count(address) != 2 ||
        !is_flat(shape_of(&access->w->shapes, LLVMGetOperand(address, 0))) ||
        !has_tag(access->unit, LLVMGetOperand(address, 1), TAG_SMALL_INDEX))
        return NULL;
    return LLVMGetOperand(LLVMGetOperand(address, 1), 0);
}

LLVMValueRef indexed_address(const struct access *access, LLVMValueRef index)
{
    struct unit *unit = access->unit;
    LLVMValueRef base = base_of(access->w, LLVMGetOperand(access->address, 0), access->part / access->w->tile.vectors);
    index = build_resize(unit, index, is_vector(LLVMTypeOf(index)) ? lanes_of(access->w, unit->i64) : unit->i64);
    return LLVMBuildGEP2(unit->builder, LLVMGetGEPSourceElementType(access->address), base, &index, 1, "");
}

static LLVMValueRef address_vector(const struct access *access)
{
    LLVMValueRef index = narrow_index(access);
    return index ? indexed_address(access, vector_of(access->w, index, access->part, 0))
                 : vector_of(access->w, access->address, access->part, 0);
}

static bool is_buffer(const struct widener *w, LLVMValueRef pointer)
{
    return LLVMIsAGlobalVariable(pointer) ||
           (LLVMIsAArgument(pointer) && w->unit->variant->small && !is_separate(w->shapes.function));
}

static void lane_addresses(const struct access *access, LLVMValueRef *addresses)
{
    const struct widener *w = access->w;
    struct unit *unit = access->unit;
    bool masked = access->mask && (access->stores || !access->has_slack);
    if (!masked && shape_of(&w->shapes, access->address)->form == FORM_AFFINE) {
        LLVMValueRef base = base_of(w, access->address, access->part / w->tile.vectors);
        for (unsigned lane = 0; lane < access->lanes; lane++)
            addresses[lane] = build_constant_offset(unit, base, part_offsets(access, access->address)[lane]);
        return;
    }
    LLVMValueRef index = narrow_index(access);
    /* Some lane reads from the buffer, so its start can be read too. */
    if (masked && index && (access->stores || !is_buffer(w, LLVMGetOperand(access->address, 0))))
        index = NULL;
    LLVMValueRef all = index ? vector_of(w, index, access->part, 0) : address_vector(access);
    if (masked && index)
        all = build_select(unit, access->mask, all, LLVMConstNull(LLVMTypeOf(all)));
    else if (masked)
        all = build_select(unit, access->mask, all,
                           build_splat(unit, dummy_address(w, LLVMTypeOf(access->address)), access->lanes));
    for (unsigned lane = 0; lane < access->lanes; lane++)
        addresses[lane] = index ? indexed_address(access, build_lane(unit, all, lane)) : build_lane(unit, all, lane);
}

bool has_masked_instructions(const struct access *access)
{
    const struct cpu_traits *cpu = &access->unit->cpu;
    return cpu->mask_registers || (cpu->masked_memory && access->element_size >= 4);
}

static bool suits_hardware_gather(const struct access *access)
{
    return access->components == 1 && access->element_size >= 4 && has_masked_instructions(access) &&
           LLVMGetAlignment(access->instruction) >= access->element_size &&
           (access->mask || shape_of(&access->w->shapes, access->address)->form != FORM_AFFINE);
}

bool moves_quads(const struct access *access)
{
    return access->element_size == 4 && (access->components % 4 == 0 || (access->components == 3 && !access->stores));
}

static void gather_quads(const struct access *access, const LLVMValueRef *addresses, LLVMValueRef *results)
{
    struct unit *unit = access->unit;
    unsigned count = (unsigned)min_u64(access->components, 4);
    for (unsigned first = 0; first < access->components; first += 4) {
        LLVMValueRef rows[4];
        for (unsigned row = 0; row < 4; row++) {
            LLVMValueRef blocks[MAX_TILE_LANES / 4] = {0};
            for (unsigned lane = row; lane < access->lanes; lane += 4) {
                LLVMValueRef address = build_constant_offset(unit, addresses[lane], 4 * (int64_t)first);
                LLVMValueRef quad =
                    ir_build_vector_load(unit->builder, LLVMVectorType(access->element, count), address, NULL);
                blocks[lane / 4] = build_slice(unit, quad, 0, 1, 4);
            }
            rows[row] = build_concatenation(unit, blocks, access->lanes / 4);
        }
        build_transposition(unit, rows);
        for (unsigned i = 0; i < count; i++)
            results[first + i] = rows[i];
    }
}

static void scatter_quads(const struct access *access, const LLVMValueRef *addresses)
{
    struct unit *unit = access->unit;
    LLVMValueRef *rows = NEW(LLVMValueRef, access->components);
    for (unsigned component = 0; component < access->components; component++)
        rows[component] = vector_of(access->w, LLVMGetOperand(access->instruction, 0), access->part, component);
    for (unsigned first = 0; first < access->components; first += 4)
        build_transposition(unit, rows + first);
    for (unsigned lane = 0; lane < access->lanes; lane++)
        for (unsigned first = 0; first < access->components; first += 4) {
            LLVMValueRef quad = build_slice(unit, rows[first + lane % 4], lane / 4 * 4, 1, 4);
            ir_build_vector_store(unit->builder, quad, build_constant_offset(unit, addresses[lane], 4 * (int64_t)first),
                                  NULL);
        }
}

static void gather(const struct access *access, LLVMValueRef *results)
{
    struct unit *unit = access->unit;
    if (suits_hardware_gather(access)) {
        results[0] = ir_build_vector_load(unit->builder, lanes_of(access->w, access->element), address_vector(access),
                                          access->mask);
        return;
    }
    LLVMValueRef values[MAX_TILE_LANES];
    lane_addresses(access, values);
    if (moves_quads(access)) {
        gather_quads(access, values, results);
        return;
    }
    for (unsigned lane = 0; lane < access->lanes; lane++)
        values[lane] = ir_build_vector_load(unit->builder, access->type, values[lane], NULL);
    if (is_vector(access->type)) {
        LLVMValueRef all = build_concatenation(unit, values, access->lanes);
        for (unsigned component = 0; component < access->components; component++)
            results[component] = build_slice(unit, all, component, access->components, access->lanes);
        return;
    }
    results[0] = LLVMGetPoison(lanes_of(access->w, access->element));
    for (unsigned lane = 0; lane < access->lanes; lane++)
        results[0] = build_insert_component(unit, results[0], values[lane], lane);
}

static void scatter(const struct access *access)
{
    struct unit *unit = access->unit;
    LLVMValueRef all = stored_components(access), addresses[MAX_TILE_LANES];
    if (unit->cpu.mask_registers && suits_hardware_gather(access)) {
        ir_build_vector_store(unit->builder, all, address_vector(access), access->mask);
        return;
    }
    lane_addresses(access, addresses);
    if (moves_quads(access)) {
        scatter_quads(access, addresses);
        return;
    }
    for (unsigned lane = 0; lane < access->lanes; lane++) {
        LLVMValueRef value = is_vector(access->type) ? build_slice(unit, all, lane, access->lanes, access->components)
                                                     : build_lane(unit, all, lane);
        ir_build_vector_store(unit->builder, value, addresses[lane], NULL);
    }
}

void move_lane_by_lane(const struct access *access, LLVMValueRef *results)
{
    if (access->stores)
        scatter(access);
    else
        gather(access, results);
}
