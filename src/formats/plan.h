/* A plan: the text that says on which device `auto` runs each kernel. docs/devices.md describes it for people. */
#pragma once

#include "util/bytes.h"

enum { PLAN_VERSION = 1, PLAN_MAX_BYTES = 1 << 20 };

#define PLAN_HEADING "weft-plan"

/* Such as "cuda" or "cuda:1": a kind of device, and a position among those of that kind. In "remote:1.0" the
 * position is among the devices of one entry of WEFT_DEVICES. */
struct device_label {
    const char *kind;
    unsigned position;
    bool names_entry;
    unsigned entry; /* among those of that kind */
};

struct plan_entry {
    const char *kernel; /* NULL for all kernels without an entry */
    struct device_label device;
    unsigned line;
};

struct plan {
    struct plan_entry *entries; /* sorted by kernel */
    size_t count;
    char *names;
};

/* On failure the plan is empty, and `problem` has a text such as "line 3: ...". */
bool plan_parse(struct span text, struct plan *plan, struct bytes *problem);
void plan_free(struct plan *plan);
/* The kernel's entry, else the one for all others, else NULL. */
const struct plan_entry *plan_find(const struct plan *plan, const char *kernel);
/* As a plan spells it: in quotes, unless it is a plain word. */
void plan_append_name(struct bytes *text, const char *kernel);
