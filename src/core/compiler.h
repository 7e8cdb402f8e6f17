/* What weft-compile makes, from the cache where possible. Every function is thread-safe, and may block. */
#pragma once

#include "core/error.h"
#include "core/executable.h"
#include "formats/compile_request.h"

bool compiler_is_present(void);
/* Whether the compiler would make this code as it is. Without a compiler, any build of this release will do. */
bool compiler_accepts(const struct machine_code *code);
/* Whether requests for the background are piling up. Each holds a thread and a program, so further ones should wait. */
bool compiler_has_backlog(void);

/* Puts a program binary into the empty `binary`. The errors are those of clBuildProgram. */
cl_int compiler_build(const struct build_request *request, struct bytes *binary, struct bytes *log);

/* Appends a `machine_code` record to the empty `record`. `ir_hash` is the hash of the request's IR. */
bool compiler_generate(const struct code_request *request, struct hash ir_hash, enum code_urgency urgency,
                       struct bytes *record, struct bytes *log);
