/* Why something on the network failed, as one line for a person. */
#pragma once

#include <stdbool.h>

struct fault {
    char text[512];
};

/* Sets the text, with control characters replaced, and returns false. The arguments may include the old text. */
__attribute__((format(printf, 2, 3))) bool fault_set(struct fault *fault, const char *format, ...);
