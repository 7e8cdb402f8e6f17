/* Splitting text into words as a shell would, without expanding anything. */
#pragma once

/* Writes the words to `out`, which has room for `text` and its NUL, each with a NUL. Returns their end, or NULL if a
 * quote is left open. */
const char *split_words(const char *text, char *out);
