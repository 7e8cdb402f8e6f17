/* See key.h. */
#include "net/key.h"

#include "util/file.h"
#include "util/settings.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static const char family[] = "weft-key-", label[] = "weft-key-1";

bool random_bytes(void *data, size_t size)
{
    ssize_t count;
    while ((count = getrandom(data, size, 0)) < 0 && errno == EINTR) {
    }
    return count == (ssize_t)size;
}

void bytes_append_key(struct bytes *text, const struct key *key)
{
    bytes_printf(text, "%s ", label);
    for (size_t i = 0; i < KEY_BYTES; i++)
        bytes_printf(text, "%02x", key->secret[i]);
    bytes_printf(text, "\n");
}

static bool span_starts_with(struct span text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static bool is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

/* The next word outside comments; empty at the end. */
static struct span next_word(struct reader *reader)
{
    struct span *rest = &reader->rest;
    for (bool in_comment = false; rest->size; read_bytes(reader, 1)) {
        in_comment = *rest->data == '#' || (in_comment && *rest->data != '\n' && *rest->data != '\r');
        if (!in_comment && !is_space(*rest->data))
            break;
    }
    size_t size = 0;
    while (size < rest->size && !is_space(rest->data[size]) && rest->data[size] != '#')
        size++;
    return (struct span){read_bytes(reader, size), size};
}

bool key_parse(struct span text, struct key *key, struct fault *fault)
{
    struct reader reader = {.rest = text};
    if (span_starts_with(text, BYTE_ORDER_MARK))
        read_bytes(&reader, strlen(BYTE_ORDER_MARK));
    struct span first = next_word(&reader), digits = next_word(&reader);
    if (!span_starts_with(first, family))
        return fault_set(fault, "it is not a key; weft keygen makes one");
    if (!span_equal(first, string_span(label)))
        return fault_set(fault, "it is not in format %s, the one that this release reads", label);
    if (digits.size != 2 * KEY_BYTES)
        return fault_set(fault, "it has %zu digits instead of %d", digits.size, 2 * KEY_BYTES);
    for (size_t i = 0; i < KEY_BYTES; i++) {
        int high = hex_digit(digits.data[2 * i]), low = hex_digit(digits.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return fault_set(fault, "its digits are not hexadecimal");
        key->secret[i] = (uint8_t)(high << 4 | low);
    }
    return !next_word(&reader).size || fault_set(fault, "text follows the key; a file holds one key");
}

static bool read_key_file(int file, struct key *key, struct fault *fault)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return fault_set(fault, "it is not a regular file");
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fault_set(fault, "other users have access to it (mode %03o); chmod 600 mends that",
                         status.st_mode & 0777);
    struct bytes text = {0};
    bool parsed = file_read(file, KEY_FILE_LIMIT, &text)
                      ? key_parse(bytes_span(&text), key, fault)
                      : fault_set(fault, "it cannot be read, or is over %d bytes", KEY_FILE_LIMIT);
    if (text.data)
        explicit_bzero(text.data, text.size);
    bytes_free(&text);
    return parsed;
}

bool key_load(const char *path, struct key *key, struct fault *fault)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return fault_set(fault, "cannot open the key %s: %m%s", path, errno == ENOENT ? "; weft keygen makes one" : "");
    bool loaded = read_key_file(file, key, fault);
    close(file);
    return loaded || fault_set(fault, "cannot use the key %s: %s", path, fault->text);
}

bool key_default_path(struct bytes *path, struct fault *fault)
{
    const char *given = setting_text(SETTING_KEY_FILE), *home = secure_getenv("HOME");
    if (given)
        bytes_printf(path, "%s", given);
    else if (home && *home)
        bytes_printf(path, "%s/.config/weft/key", home);
    else
        return fault_set(fault, "there is no key: neither WEFT_KEY_FILE nor HOME is set");
    return !path->failed || fault_set(fault, "out of memory");
}
