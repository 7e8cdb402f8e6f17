/* As much of SPIR-V's binary form as Weft needs: its framing, specialisation constants and a few rewrites. */
#pragma once

#include "util/bytes.h"

/* Checks the header and the lengths of the instructions, and brings the words into the machine's byte order. Returns
 * NULL, or what is wrong. The functions below take only a module that passed. */
const char *spirv_prepare(struct bytes *module);

/* The bytes that a value for this SpecId has; 0 if there is no such constant. */
size_t spirv_constant_size(const struct bytes *module, uint32_t spec_id);
/* Makes `value`, of that size, the default of each constant with this SpecId. */
void spirv_set_constant(struct bytes *module, uint32_t spec_id, const void *value);

/* Appends a module that does the same as this valid one, without some forms that older translators abort on. */
void spirv_simplify(const struct bytes *module, struct bytes *out);
