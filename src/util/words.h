/* Words as a shell has them, with nothing expanded. */
#pragma once

#include "util/bytes.h"

/* Writes the words to `out`, which has room for `text` and its NUL, each with a NUL. Returns their end, or NULL if a
 * quote is left open. */
const char *split_words(const char *text, char *out);
/* In quotes, so that any text is one word. */
void bytes_append_word(struct bytes *line, struct span text);
