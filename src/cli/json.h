/* Writing JSON. */
#pragma once

#include <stdio.h>

/* Prints any bytes as a string in quotes, which is also safe inside a page's script. What is not UTF-8 becomes U+FFFD.
 */
void json_string(FILE *stream, const char *text);
