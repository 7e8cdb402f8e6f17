/* See hash.h. */
#include "util/hash.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct hash hash_span(struct span data)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data.data, data.size));
    struct hash hash;
    memcpy(hash.bytes, canonical.digest, sizeof hash.bytes);
    return hash;
}

bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

void bytes_append_hash(struct bytes *bytes, struct hash hash)
{
    bytes_append(bytes, hash.bytes, sizeof hash.bytes);
}

struct hash read_hash(struct reader *reader)
{
    struct hash hash = {0};
    const void *data = read_bytes(reader, sizeof hash.bytes);
    if (data)
        memcpy(hash.bytes, data, sizeof hash.bytes);
    return hash;
}

void checksum_append(struct bytes *bytes)
{
    bytes_append_hash(bytes, hash_span(bytes_span(bytes)));
}

bool checksum_remove(struct span *data)
{
    if (data->size < sizeof(struct hash))
        return false;
    data->size -= sizeof(struct hash);
    struct reader end = {.rest = {data->data + data->size, sizeof(struct hash)}};
    return hash_equal(read_hash(&end), hash_span(*data));
}
