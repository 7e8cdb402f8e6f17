/* Links a kernel's machine code for `dlopen`, without a file on any disk. */
#pragma once

#include "util/bytes.h"

/* Appends the shared object that the relocatable ELF `object` becomes. */
bool shared_object_link(struct span object, struct bytes *result, struct bytes *log);
