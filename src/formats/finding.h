/* What checked kernels tell `weft check`: records that each process appends to the file that WEFT_CHECK names. */
#pragma once

#include "util/bytes.h"
#include "util/hash.h"

enum finding_kind {
    FINDING_NONE, /* only says that the kernel is being checked */
    FINDING_BOUNDS,
    FINDING_BARRIER,
    FINDING_RACE,
    FINDING_KIND_COUNT
};

/* What one work-item did. */
struct witness {
    const char *action; /* such as "written by"; "" if there is no such witness */
    const char *file;   /* "" for the program's own text */
    const char *text;   /* of the line, or "" */
    uint32_t line;      /* 0 if it is unknown */
    bool is_whole_group;
    uint64_t global_id[3], local_id[3];
};

enum { WITNESSES = 2 };

struct finding {
    enum finding_kind kind;
    struct hash identity; /* the same for each time that one fault shows, in any process */
    const char *kernel, *message;
    uint32_t dimensions;
    uint64_t group_id[3];
    struct witness witnesses[WITNESSES];
};

/* A record is a block of util/bytes.h, and these are about its contents. What is read points into `record`. */
void finding_write(struct bytes *record, const struct finding *finding);
bool finding_read(struct span record, struct finding *finding);
