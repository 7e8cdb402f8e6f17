/* One thread's work on some groups of a checked launch. Nothing in it is shared with other threads. */
#pragma once

#include "devices/cpu/check/check.h"
#include "formats/check_abi.h"
#include "formats/finding.h"

#include <setjmp.h>

/* Stands in for a work-item where the group as a whole copies. */
enum { WHOLE_GROUP = KERNEL_MAX_GROUP_SIZE };

enum { PROBED_PAGES = 64 };

/* bounds.c */
struct bounds {
    struct known_pointer *pointers; /* a hash table */
    size_t pointer_capacity, pointer_count;
    struct check_origin recalled;
    uint64_t usable_pages[2][PROBED_PAGES]; /* for reading and for writing; each is one more than a page's number */
    uint64_t faults;                        /* of this group */
};

/* order.c */
struct order {
    struct item_order *items;
    uint32_t sub_group_size;                   /* a power of two; 1 if the kernel uses no sub-groups */
    uint64_t phase;                            /* rises with each group and each barrier */
    uint32_t arrivals, first_item, first_site; /* at the barrier that ends this phase */
    bool omits_fence;

    uint32_t clock;     /* rises with all that orders accesses */
    uint32_t fenced;    /* accesses from before this time come before all that follow */
    struct cell *cells; /* one for each 1 << cell_shift bytes of local memory */
    size_t cell_count;
    unsigned cell_shift;
};

struct check_run {
    struct check_context context;
    struct command *command;
    const struct kernel_version *version;
    uint64_t group, group_id[3], local_size[3];
    uint32_t item_count;
    struct bounds bounds;
    struct order order;
    sigjmp_buf group_end;
    bool lacks_memory;
};

static inline struct check_run *run_of(struct check_context *context)
{
    return CONTAINER_OF(context, struct check_run, context);
}

static inline struct check_site *site_of(const struct check_run *run, uint64_t site)
{
    return &run->version->checks->sites[site];
}

/* Leaves the kernel's code, where it cannot go on. That code holds nothing that would have to be freed. */
static inline _Noreturn void abandon_group(struct check_run *run)
{
    siglongjmp(run->group_end, 1);
}

/* bounds.c: sets the context's functions. */
void bounds_begin_run(struct check_run *run);
void bounds_begin_group(struct check_run *run);
void bounds_end_run(struct check_run *run);
/* The buffers or the SVM allocation that `pointer` points into; a size of 0 if there are none. */
struct check_origin find_allocation(const struct command *command, uint64_t pointer);

/* order.c: sets the context's functions. False if memory is short. */
bool order_begin_run(struct check_run *run);
void order_begin_group(struct check_run *run);
/* For a group that was not abandoned. */
void order_end_group(struct check_run *run);
void order_end_run(struct check_run *run);

/* report.c */

enum { NO_SITE = UINT32_MAX };

/* What a work-item of the current group did, and where. */
struct deed {
    const char *action; /* NULL to take it from the site's mode */
    uint32_t item, site;
};

struct fault {
    enum finding_kind kind;
    uint64_t object;
    struct deed deeds[WITNESSES];
    unsigned deed_count;
};

/* True for the first caller only, of all threads and launches. */
bool is_first_fault_at(const struct check_run *run, uint64_t site, enum finding_kind kind);
const char *name_object(const struct check_run *run, uint64_t object);
__attribute__((format(printf, 3, 4))) void report_fault(const struct check_run *run, const struct fault *fault,
                                                        const char *format, ...);
