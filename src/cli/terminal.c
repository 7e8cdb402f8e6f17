/* See terminal.h. */
#include "cli/terminal.h"

#include "cli/cli.h"
#include "util/bytes.h"
#include "util/words.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool shows_progress;

static bool is_capable_terminal(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *style_on(FILE *stream, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",     [STYLE_FAINT] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[31m",
    };
    const char *refusal = getenv("NO_COLOR");
    return (refusal && *refusal) || !is_capable_terminal(stream) ? "" : sequences[style];
}

static void blank_controls(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = ' ';
}

void show_progress(const char *format, ...)
{
    if (!is_capable_terminal(stderr))
        return;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    blank_controls(line);
    /* A line that wraps could not be replaced. */
    struct winsize size = {0};
    int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
    (void)fprintf(stderr, "\r%.*s\033[K", width, line);
    shows_progress = true;
}

void clear_progress(void)
{
    if (shows_progress)
        (void)fputs("\r\033[K", stderr);
    shows_progress = false;
}

int complain(int status, const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    blank_controls(line);
    clear_progress();
    (void)fprintf(stderr, "weft: %s\n", line);
    return status;
}

int printable_bytes(const char *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return bytes[0] >= ' ' && bytes[0] < 0x7f;
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t point = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point >= least[length] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff) ? length : 0;
}

int print_safely(FILE *stream, const char *text)
{
    int columns = 0;
    for (; *text; columns++) {
        int length = printable_bytes(text);
        if (stream)
            (void)fwrite(length ? text : "?", 1, length ? (size_t)length : 1, stream);
        text += length ? length : 1;
    }
    return columns;
}

int text_columns(const char *text)
{
    return print_safely(NULL, text);
}

const char *shell_word(const char *text)
{
    enum { WORDS_KEPT = 4 };
    static struct bytes words[WORDS_KEPT];
    static int count;
    if (*text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:@_")])
        return text;
    struct bytes *word = &words[count++ % WORDS_KEPT];
    bytes_free(word);
    bytes_append_word(word, string_span(text));
    return word->failed ? "''" : word->data;
}

/* `units` ends with NULL. Three significant digits, but for whole numbers of the first unit. */
static struct quantity in_units(double value, double step, const char *const *units)
{
    int unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= step;
    struct quantity result;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    (void)snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

struct quantity as_duration(double nanoseconds)
{
    return in_units(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct quantity as_size(double bytes)
{
    return in_units(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}
