/* The outline of a source: a small program that shows which branches of its conditions a compiler takes. Compilers
 * predefine different macros, and none can be asked for them. */
#pragma once

#include "util/bytes.h"

/* Appends the source's conditions and macros, with an empty kernel in each branch and one more at the end. The files
 * that it includes must have been put in; the outline fails to build if it reaches one that was not. Returns false if
 * the source has no branches, so that every compiler reads all of it. */
bool source_outline(struct span source, struct bytes *outline);
