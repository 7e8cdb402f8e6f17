/* Chooses how many work-items run at once, and in what shape. */
#include "compiler/lower/lower.h"
#include "compiler/vectorize/vectorize.h"

static bool ignores_groups(const struct unit *unit)
{
    static const enum primitive telling[] = {
        PRIMITIVE_GROUP_ID,    PRIMITIVE_LOCAL_ID, PRIMITIVE_LOCAL_SIZE,   PRIMITIVE_ENQUEUED_LOCAL_SIZE,
        PRIMITIVE_GROUP_COUNT, PRIMITIVE_BARRIER,  PRIMITIVE_GROUP_SCRATCH};
    for (unsigned i = 0; i < COUNT_OF(telling); i++)
        if (uses_primitive(unit, telling[i]))
            return false;
    for (unsigned i = 0; i < unit->info->argument_count; i++)
        if (unit->info->arguments[i].kind == ARGUMENT_LOCAL)
            return false;
    return !unit->info->sub_group_size && !unit->info->local_bytes;
}

struct plan plan_kernel(struct unit *unit)
{
    unsigned native = unit->cpu.vector_bytes / 4;
    unsigned width = unit->info->sub_group_size ? unit->info->sub_group_size
                     : unit->variant->lanes     ? unit->variant->lanes
                                                : native;
    unsigned lanes = (unsigned)min_u64(width, native);
    struct plan plan = {.general = {lanes, width / lanes, 1},
                        .ignores_groups = ignores_groups(unit),
                        .one_row = !unit->variant->whole_rows};
    if (unit->variant->hot && width > 1)
        plan.fast = plan.general;
    return plan;
}
