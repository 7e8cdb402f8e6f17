/* Running kernels with checks, for `weft check`. These are all for versions whose variant is `checked`. */
#pragma once

#include "devices/cpu/program.h"

/* Finds the version's tables in its library, and tells the tool that the kernel is being checked. */
bool check_load_version(struct kernel_version *version);
/* At the enqueue, while the kernel object still has this launch's arguments. */
void check_prepare_launch(struct command *command);
/* As cpu_run_groups. */
bool check_run_groups(struct command *command, uint64_t first, uint64_t count);
