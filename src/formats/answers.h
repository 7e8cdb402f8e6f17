/* Answers to OpenCL's queries, kept as bytes: for each, the query's name in 32 bits and a block. */
#pragma once

#include "util/bytes.h"

void answers_add(struct bytes *answers, uint32_t name, struct span value);
/* The first answer to that query. It has no alignment, and a NUL follows it. */
bool answers_find(struct span answers, uint32_t name, struct span *value);
/* An unsigned answer of up to 64 bits; 0 if there is none. */
uint64_t answers_number(struct span answers, uint32_t name);
/* Empty if there is none. */
const char *answers_text(struct span answers, uint32_t name);
