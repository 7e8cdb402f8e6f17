/* The host's side of printf in kernels: each launch that prints gets a buffer, which is turned into text afterwards. */
#pragma once

#include "formats/kernel_printf.h"
#include "util/bytes.h"

/* A launch touches only as much of its buffer as it prints. */
enum { PRINTF_BUFFER_BYTES = 16 << 20 };

/* Writes only the header. `buffer` is aligned for it, and `size` includes it. */
void printf_buffer_init(void *buffer, size_t size);

/* Appends the text of the records, as the C locale has it. Returns false if the buffer was damaged; the text up to the
 * damage is kept. */
bool printf_buffer_format(const void *buffer, size_t size, struct bytes *text);

/* Formats the records and writes them to standard output, in one piece. False if memory ran out. */
bool printf_buffer_print(const void *buffer, size_t size);
