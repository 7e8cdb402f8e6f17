/* Fuzzes plans. One that is taken must mean the same once it is written out again. */
#include "formats/plan.h"
#include "input.h"

static void set_up(void)
{
    save_seed(NO_CHOICE, LITERAL("\xef\xbb\xbf" PLAN_HEADING " 1\r\n# comment\n* cpu\nblur cuda:1 # fast\r"
                                 "\"a \\\"b\\\\ \\xc3\\xA9\"\tremote\n\"*\" bridge:0"));
}

static void check_round_trip(const struct plan *plan)
{
    struct bytes text = {0}, problem = {0};
    for (const struct plan_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++) {
        if (entry->kernel)
            plan_append_name(&text, entry->kernel);
        bytes_printf(&text, "%s %s:%u\n", entry->kernel ? "" : "*", entry->device.kind, entry->device.position);
    }
    struct plan again;
    require(plan_parse(bytes_span(&text), &again, &problem) && again.count == plan->count);
    for (const struct plan_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++) {
        const struct plan_entry *found = plan_find(&again, entry->kernel);
        require(found->device.kind == entry->device.kind && found->device.position == entry->device.position);
    }
    plan_free(&again);
    bytes_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    struct plan plan;
    struct bytes problem = {0};
    if (plan_parse(input.rest, &plan, &problem))
        check_round_trip(&plan);
    else
        require(strncmp(problem.data, "line ", 5) == 0 && !plan.count);
    plan_find(&plan, "blur");
    plan_free(&plan);
    bytes_free(&problem);
    return 0;
}
