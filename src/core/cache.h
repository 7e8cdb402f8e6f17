/* A folder of checksummed files, each named by a hash. It is only ever an optimisation, so nothing here is an error.
 * Files are published by rename, which lets any number of processes share it without locks. */
#pragma once

#include "util/hash.h"

/* `contents` must be empty, and is again after a miss. */
bool cache_load(struct hash key, struct bytes *contents);
void cache_store(struct hash key, struct span contents);
