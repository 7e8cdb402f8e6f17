/* A linked program for one kind of device: its portable IR, its kernels' metadata, and their machine code.
 * Compiled objects and libraries take the same form, without kernels. For a foreign device it holds that device's own
 * program in place of the IR and the code.
 *
 * It is counted apart from its `cl_program`, so a background thread may keep one. Every function is thread-safe. */
#pragma once

#include "core/opencl.h"
#include "formats/program_binary.h"

struct executable;

/* Takes the contents of `binary`, also on failure. One that is `imported` gives the same bytes back. */
cl_int executable_create(struct bytes *binary, bool imported, struct executable **result);
/* Takes the device's `program` and the contents of its `report`, also on failure, and adds the report's log to `log`.
 */
cl_int executable_create_foreign(cl_device_id device, void *program, bool is_built, struct bytes *report,
                                 struct bytes *log, struct executable **result);
/* Both do nothing with NULL. */
struct executable *executable_retain(struct executable *executable);
void executable_release(struct executable *executable);

enum binary_type executable_type(const struct executable *executable);
/* False for an object, a library, and a foreign device's binary before its build. */
bool executable_is_runnable(const struct executable *executable);
/* The foreign device's program, or NULL. */
void *executable_foreign(const struct executable *executable);
/* These are constant, and valid as long as the executable. */
struct span executable_ir(const struct executable *executable);
const struct program_info *executable_info(const struct executable *executable);

/* The program binary, with the code that launches needed before the first call that succeeded. Empty if a foreign
 * device has none. */
cl_int executable_binary(struct executable *executable, struct span *binary);

enum code_urgency {
    CODE_NEEDED,     /* a caller waits for it */
    CODE_BACKGROUND, /* uses a compiler process of its own */
    CODE_IF_READY,   /* fails rather than compile */
};

/* Appends the machine code of `kernel` (one of `executable_info`, or its initializer) to `code`: for a CPU, `variant`
 * is a `struct kernel_variant` and the code is a shared object. It comes from the program's binary, the cache or the
 * compiler, and the call blocks with no lock held. On failure, `log` says why. */
bool executable_code(struct executable *executable, const struct kernel_info *kernel, struct span variant,
                     enum code_urgency urgency, struct bytes *code, struct bytes *log);
