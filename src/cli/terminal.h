/* Output for people: colours and progress where there is a terminal, and sizes and times in readable units. */
#pragma once

#include <stdint.h>
#include <stdio.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* The escape sequence that switches to `style`. It is "" unless `stream` is a terminal and NO_COLOR is unset. */
const char *style_on(FILE *stream, enum style style);

/* Shows a line on standard error, in place of the last one, if that is a terminal. `complain` clears it. */
__attribute__((format(printf, 1, 2))) void show_progress(const char *format, ...);
void clear_progress(void);

/* Prints someone else's text, with '?' for each control character or byte that is not UTF-8. Returns its columns. */
int print_safely(FILE *stream, const char *text);
/* The columns that print_safely would take. */
int text_columns(const char *text);
/* The bytes of the printable UTF-8 character at `text`, or 0 if there is none. */
int printable_bytes(const char *text);
/* `text` as one word for a shell. Lasts for a few calls. */
const char *shell_word(const char *text);

struct quantity {
    char text[24];
};

/* Such as "1.25 ms" and "3.50 MiB". Use `.text` within the calling expression. */
struct quantity as_duration(double nanoseconds);
struct quantity as_size(double bytes);
