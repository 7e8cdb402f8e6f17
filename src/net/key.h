/* Pre-shared keys and their files. A file has one line "weft-key-1 HEX", and may have comments and blank lines. */
#pragma once

#include "net/fault.h"
#include "net/ticket.h"

enum { KEY_FILE_LIMIT = 16 << 10 };

struct key {
    uint8_t secret[KEY_BYTES];
};

/* From the system's generator for secrets. */
bool random_bytes(void *data, size_t size);

/* Appends the key's line. */
void bytes_append_key(struct bytes *text, const struct key *key);
bool key_parse(struct span text, struct key *key, struct fault *fault);
/* Refuses a file that is open to other users. */
bool key_load(const char *path, struct key *key, struct fault *fault);
/* Appends the path of WEFT_KEY_FILE, or of its default. */
bool key_default_path(struct bytes *path, struct fault *fault);
