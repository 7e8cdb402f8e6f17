/* Makes a kernel check itself as it runs, for `weft check`. formats/check_abi.h says what the result calls. */
#pragma once

#include "compiler/lower/unit.h"

struct checker {
    struct unit *unit;
    struct list sites, objects; /* constants, for the tables */
    struct map strings;         /* a constant for each file's name */
};

/* The steps, in order. */

/* Before the built-ins are linked: notes what only the source's own form shows. */
void mark_source(struct unit *unit);
/* Before inlining, which must not fold a faulty access away. */
void prepare_checks(struct unit *unit);
/* After inlining, and before any optimisation. */
void check_accesses(struct checker *checker);
/* Once no barrier will be copied any more. Also exports the tables. */
void check_barriers(struct checker *checker);
