/* Zeroed memory straight from the system. Its pages cost nothing until they are touched. */
#pragma once

#include <stddef.h>

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

/* NULL on failure. A size that is a multiple of HUGE_PAGE_BYTES is aligned to that, and asks for huge pages. */
void *pages_allocate(size_t size);
/* Likewise, also where the machine could not back them all. */
void *pages_reserve(size_t size);
/* Does nothing with NULL. */
void pages_free(void *pages, size_t size);
