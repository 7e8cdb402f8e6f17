/* See spirv.h. */
#include "formats/spirv.h"

#include <byteswap.h>

enum { MAGIC = 0x07230203, HEADER_WORDS = 5, DECORATION_SPEC_ID = 1 };

enum opcode {
    OP_MEMORY_MODEL = 14,
    OP_TYPE_BOOL = 20,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_CONSTANT_FALSE = 42,
    OP_CONSTANT = 43,
    OP_CONSTANT_NULL = 46,
    OP_SPEC_CONSTANT_TRUE = 48,
    OP_SPEC_CONSTANT_FALSE = 49,
    OP_SPEC_CONSTANT = 50,
    OP_FUNCTION = 54,
    OP_DECORATE = 71,
    OP_DECORATE_STRING = 5632,
    OP_MEMBER_DECORATE_STRING = 5633,
};

static uint32_t length_of(const uint32_t *instruction)
{
    return *instruction >> 16;
}

static uint32_t opcode_of(const uint32_t *instruction)
{
    return *instruction & 0xffff;
}

const char *spirv_prepare(struct bytes *module)
{
    uint32_t *words = (uint32_t *)module->data;
    size_t count = module->size / sizeof *words;
    if (count < HEADER_WORDS || (words[0] != MAGIC && words[0] != bswap_32(MAGIC)))
        return "it does not begin with the header of SPIR-V";
    if (module->size % sizeof *words)
        return "its length is not a multiple of four bytes";
    if (words[0] != MAGIC)
        for (size_t i = 0; i < count; i++)
            words[i] = bswap_32(words[i]);
    bool has_model = false;
    for (size_t i = HEADER_WORDS; i < count; i += length_of(&words[i])) {
        if (!length_of(&words[i]) || length_of(&words[i]) > count - i)
            return "an instruction is empty or cut short";
        has_model |= opcode_of(&words[i]) == OP_MEMORY_MODEL;
    }
    return has_model ? NULL : "it has no memory model";
}

/* The instruction after `previous`, or the first, as far as they come before the functions. */
static uint32_t *next_declaration(const struct bytes *module, uint32_t *previous)
{
    uint32_t *next = previous ? previous + length_of(previous) : (uint32_t *)module->data + HEADER_WORDS;
    return (char *)next < module->data + module->size && opcode_of(next) != OP_FUNCTION ? next : NULL;
}

/* An instruction with an opcode in that range, whose word at `position` is `id`. */
static uint32_t *find_definition(const struct bytes *module, enum opcode first, enum opcode last, uint32_t position,
                                 uint32_t id)
{
    for (uint32_t *at = NULL; (at = next_declaration(module, at));)
        if (opcode_of(at) >= first && opcode_of(at) <= last && length_of(at) > position && at[position] == id)
            return at;
    return NULL;
}

/* Finds the next constant with that SpecId, from the decoration after `*decoration` on. Returns its size, or 0. */
static size_t next_constant(const struct bytes *module, uint32_t spec_id, uint32_t **decoration, uint32_t **constant)
{
    for (uint32_t *at; (at = *decoration = next_declaration(module, *decoration));) {
        if (opcode_of(at) != OP_DECORATE || length_of(at) != 4 || at[2] != DECORATION_SPEC_ID || at[3] != spec_id)
            continue;
        *constant = find_definition(module, OP_SPEC_CONSTANT_TRUE, OP_SPEC_CONSTANT, 2, at[1]);
        if (!*constant || opcode_of(*constant) != OP_SPEC_CONSTANT)
            return *constant ? 1 : 0;
        const uint32_t *type = find_definition(module, OP_TYPE_INT, OP_TYPE_FLOAT, 1, (*constant)[1]);
        size_t size = type && length_of(type) > 2 ? type[2] / 8 : 0;
        return length_of(*constant) == 3 + (size + 3) / 4 ? size : 0;
    }
    return 0;
}

size_t spirv_constant_size(const struct bytes *module, uint32_t spec_id)
{
    uint32_t *decoration = NULL, *constant;
    return next_constant(module, spec_id, &decoration, &constant);
}

void spirv_set_constant(struct bytes *module, uint32_t spec_id, const void *value)
{
    size_t size = spirv_constant_size(module, spec_id), own_size;
    for (uint32_t *decoration = NULL, *constant; (own_size = next_constant(module, spec_id, &decoration, &constant));) {
        if (opcode_of(constant) != OP_SPEC_CONSTANT) {
            *constant =
                length_of(constant) << 16 | (*(const char *)value ? OP_SPEC_CONSTANT_TRUE : OP_SPEC_CONSTANT_FALSE);
        } else if (own_size == size) {
            /* A narrow value is padded with zeros, as OpenCL's integer types have no sign. */
            constant[3] = 0;
            memcpy(&constant[3], value, size);
        }
    }
}

static void append_instruction(struct bytes *out, enum opcode opcode, const uint32_t *operands, uint32_t count)
{
    bytes_append(out, &(uint32_t){(count + 1) << 16 | opcode}, sizeof(uint32_t));
    bytes_append(out, operands, count * sizeof *operands);
}

static bool append_scalar_zero(const struct bytes *module, const uint32_t *null, struct bytes *out)
{
    const uint32_t *type =
        length_of(null) == 3 ? find_definition(module, OP_TYPE_BOOL, OP_TYPE_FLOAT, 1, null[1]) : NULL;
    if (!type || (opcode_of(type) != OP_TYPE_BOOL && length_of(type) < 3))
        return false;
    const uint32_t operands[4] = {null[1], null[2]};
    if (opcode_of(type) == OP_TYPE_BOOL)
        append_instruction(out, OP_CONSTANT_FALSE, operands, 2);
    else
        append_instruction(out, OP_CONSTANT, operands, type[2] > 32 ? 4 : 3);
    return true;
}

void spirv_simplify(const struct bytes *module, struct bytes *out)
{
    const uint32_t *at = (const uint32_t *)module->data;
    bytes_append(out, at, HEADER_WORDS * sizeof *at);
    for (at += HEADER_WORDS; (const char *)at < module->data + module->size; at += length_of(at)) {
        uint32_t opcode = opcode_of(at);
        bool replaced = opcode == OP_DECORATE_STRING || opcode == OP_MEMBER_DECORATE_STRING ||
                        (opcode == OP_CONSTANT_NULL && append_scalar_zero(module, at, out));
        if (!replaced)
            bytes_append(out, at, length_of(at) * sizeof *at);
    }
}
