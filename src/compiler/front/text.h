/* Source text as people save it. */
#pragma once

#include "util/bytes.h"

/* Appends `text` without NULs and byte order marks. For UTF-16 and UTF-32 it appends an #error that says so. */
void text_append_clean(struct bytes *out, struct span text);
