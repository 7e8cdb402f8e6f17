/* The ELF linker as a function. */
#pragma once

#include "util/bytes.h"

/* `arguments` are those of ld.lld, its own name included. */
bool lld_link(const char *const *arguments, size_t count, struct bytes *log);
