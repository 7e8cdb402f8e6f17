/* Ends the compiler's process, with a word to the library, when it crashes or passes a limit. */
#pragma once

#include "formats/compile_request.h"

enum { LIBRARY_SOCKET = 0 };

#define GUARD_TOO_DEEP "the program nests too deeply for the compiler's stack limit, which WEFT_COMPILE_STACK_MIB sets"

/* Calls `serve` on a thread with a large stack, and ends the process when it returns or the socket closes. */
__attribute__((noreturn)) void guard_run(void (*serve)(void));
/* The time limit runs while the compiler is busy. */
void guard_set_busy(bool busy);
/* Says that Clang has come to another token, or with false that it is done. What it takes for any one token is limited,
 * since a macro or a declaration of a few bytes can ask for any amount of memory or time. */
void guard_note_token(bool is_parsing);
uint64_t guard_memory_limit(void);
uint64_t guard_stack_limit(void);
/* The most memory that the process has used so far, in bytes. */
uint64_t guard_peak_memory(void);

/* Sends a message that no last word can cut into. */
void guard_send(enum message_type type, struct span body);
/* Safe in a signal handler. */
__attribute__((noreturn)) void guard_fail(const char *reason);

/* Returns the span, or ends the process if `bytes` ran out of memory. */
struct span guard_bytes(const struct bytes *bytes);
