/* What program objects need for foreign devices. */
#pragma once

#include "core/program.h"

/* An executable that is not built yet. */
cl_int foreign_import(cl_device_id device, struct span binary, struct executable **result);
/* For a build that is in progress. The errors are those of clBuildProgram. */
cl_int foreign_build(cl_program program, const struct program_build *build, const struct build_order *order,
                     struct executable **result, struct bytes *log);

/* A vendor's compiler tells only that a pointer is declared `const`, which a cast can undo. Such an argument counts as
 * unwritten once Weft's own front end, given the same text, has found no write through it. */
bool foreign_wants_proof(const struct program_info *info);
/* Before anyone else can see `info`. */
void foreign_take_proof(const struct program_info *info, const struct program_info *proof);
