/* Makes the runtime's calls of the C library fail. It sees every thread, but not the calls of other libraries. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct call {
    const char *function, *step;
    const void *site; /* where it returns to */
};

/* A call is named by its place and not by its number among all, which other threads would shift. */
struct fault_plan {
    enum {
        FAIL_NOTHING,
        FAIL_ONCE,
        FAIL_ONWARDS, /* all later calls too, until the application has seen an error */
    } kind;
    struct call call;
    size_t skipped; /* calls like it that succeed first */
};

static inline bool calls_are_alike(struct call a, struct call b)
{
    return a.site == b.site && a.step == b.step;
}

enum { MAX_RECORDED_CALLS = 1 << 14 };

/* What a process has done, in memory that it shares with its parent. */
struct call_record {
    atomic_size_t count;
    atomic_bool has_failed;
    struct call failed; /* the first */
    struct call calls[MAX_RECORDED_CALLS];
};

void inject_start(struct fault_plan plan, struct call_record *record);
/* Names the part of the application that the following calls belong to. */
void inject_enter_step(const char *step);
bool inject_has_failed(void);
/* No call fails from now on. */
void inject_stop(void);

/* What the runtime has mapped and not yet unmapped. */
size_t inject_mapped_bytes(void);
