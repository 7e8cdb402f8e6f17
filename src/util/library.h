/* Loading shared objects. A fork waits for these calls: the C library would leave the child its loader's locks in
 * whatever state they were, and the application cannot know that one of our threads is loading code. */
#pragma once

/* NULL on failure, which dlerror explains. */
void *library_open(const char *path);
void library_close(void *library);
