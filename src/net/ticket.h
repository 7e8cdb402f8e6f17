/* A ticket names one link of one worker, and holds the fresh key under which it is joined and resumed. */
#pragma once

#include "util/bytes.h"

enum { KEY_BYTES = 32, WORKER_ID_BYTES = 16, DEFAULT_GRACE_SECONDS = 20, LONGEST_GRACE_SECONDS = 3600 };

struct ticket {
    uint8_t worker[WORKER_ID_BYTES];
    uint64_t link; /* 0 for the client's own */
    uint8_t secret[KEY_BYTES];
    uint32_t grace_seconds;
    bool plain;
};

void bytes_append_ticket(struct bytes *bytes, const struct ticket *ticket);
/* Marks the reader as failed if the ticket makes no sense. */
struct ticket read_ticket(struct reader *reader);
