/* A finding, for people and for scripts. */
#pragma once

#include "formats/finding.h"

#include <stdio.h>

void print_finding(FILE *stream, const struct finding *finding);
/* An object, on one line and without its end. */
void print_finding_as_json(FILE *stream, const struct finding *finding);
