/* 128-bit hashes, for checksums and cache keys. They resist accidents, not attacks. */
#pragma once

#include "util/bytes.h"

struct hash {
    uint8_t bytes[16];
};

/* Stored in program binaries, so the function must never change. */
struct hash hash_span(struct span data);
bool hash_equal(struct hash a, struct hash b);

void bytes_append_hash(struct bytes *bytes, struct hash hash);
struct hash read_hash(struct reader *reader);

/* Appends the hash of all that `bytes` holds. */
void checksum_append(struct bytes *bytes);
/* Takes that hash off the end again. False if it does not match. */
bool checksum_remove(struct span *data);
