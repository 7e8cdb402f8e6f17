/* The files that a build includes. The library reads them for the compiler, and keeps a list of every path that was
 * tried, with the hash of what it held or its absence, by which a cached build is checked. */
#pragma once

#include "util/bytes.h"

/* Makes the body of a MESSAGE_FILE, or returns false if no plain file is there to read. Adds to `tried` either way.
 * If `answer->failed`, it is unknown what is there, and the build must fail. */
bool includes_read(const char *path, struct bytes *answer, struct bytes *tried);
bool includes_unchanged(struct span tried);

/* Has all files come from `reader` from now on: see clRedirectIncludesWEFT. Only before the first build. */
void includes_redirect(bool (*reader)(const char *path, struct bytes *answer));
bool includes_are_redirected(void);
/* Appends the source with its included files put in. `headers` are the embedded ones, from `build_input_write`.
 * Past the limit on source it appends only an #error, and returns false, as it does when memory runs out. */
bool includes_expand(struct span source, const char *options, struct span headers, struct bytes *out);
