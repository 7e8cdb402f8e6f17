/* Ends the compiler's process, with a word to the library, when it crashes or passes a limit. */
#pragma once

#include "formats/compile_request.h"

enum { LIBRARY_SOCKET = 0 };

/* Calls `serve` on a thread with a large stack, and ends the process when it returns or the socket closes. */
_Noreturn void guard_run(void (*serve)(void));
/* The time limit runs while the compiler is busy. */
void guard_set_busy(bool busy);
uint64_t guard_memory_limit(void);
/* The most memory that the process has used so far, in bytes. */
uint64_t guard_peak_memory(void);

/* Sends a message that no last word can cut into. */
void guard_send(enum message_type type, struct span body);
/* Safe in a signal handler. */
_Noreturn void guard_fail(const char *reason);

/* Returns the span, or ends the process if `bytes` ran out of memory. */
struct span guard_bytes(const struct bytes *bytes);
