/* Tells users, by source line, where vector code is slower than it could be. */
#include "compiler/vectorize/vectorize.h"

#include <stdlib.h>
#include <string.h>

struct note {
    const char *file; /* empty for the program's own source */
    unsigned file_length, line;
    const char *text;
};

void note_instruction(struct vectorizer *vectorizer, LLVMValueRef instruction, const char *text)
{
    if (!vectorizer->takes_notes)
        return;
    struct note *note = NEW(struct note, 1);
    *note = (struct note){.line = LLVMGetDebugLocLine(instruction), .text = text};
    unsigned main_length = 0;
    const char *main = LLVMGetDebugLocFilename(vectorizer->entry, &main_length);
    note->file = LLVMGetDebugLocFilename(instruction, &note->file_length);
    if (!note->file || (main && main_length == note->file_length && memcmp(main, note->file, main_length) == 0)) {
        note->file = "";
        note->file_length = 0;
    }
    list_add(&vectorizer->notes, note);
}

static int compare_notes(const void *first, const void *second)
{
    const struct note *a = *(void *const *)first, *b = *(void *const *)second;
    if (a->file_length != b->file_length)
        return a->file_length < b->file_length ? -1 : 1;
    int order = memcmp(a->file, b->file, a->file_length);
    if (!order && a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return order ? order : strcmp(a->text, b->text);
}

static void describe_plan(const struct vectorizer *vectorizer, struct bytes *text)
{
    const struct plan *plan = &vectorizer->plan;
    struct tile tile = widest_tile(plan);
    bytes_printf(text, "  width %u: ", tile_size(tile));
    if (tile_size(tile) == 1)
        bytes_printf(text, "one work-item at a time");
    else
        bytes_printf(text, "%u vector%s of %u lanes, in %u row%s", tile_parts(tile), tile_parts(tile) == 1 ? "" : "s",
                     tile.lanes, tile.rows, tile.rows == 1 ? "" : "s");
    bytes_printf(text, "%s%s\n", plan->reason ? ", because " : "", plan->reason ? plan->reason : "");
    if (plan->has_second_choice)
        bytes_printf(text, "  a close call: launches will be timed both with and without vectors\n");
    if (plan->ignores_groups)
        bytes_printf(text, "  uses no work-group state, so it runs in whatever groups suit the caches\n");
    if (plan->swaps_loop)
        bytes_printf(text, "  a loop is swapped with the loop over work-items, to sweep memory in order\n");
    else if (vectorizer->region_count > 1)
        bytes_printf(text, "  %u regions between barriers; each work-item keeps %llu bytes across them\n",
                     vectorizer->region_count, (unsigned long long)vectorizer->bytes_per_item);
}

LLVMValueRef build_explanation(struct vectorizer *vectorizer)
{
    struct unit *unit = vectorizer->unit;
    struct list notes = vectorizer->notes;
    struct bytes text = {0};
    describe_plan(vectorizer, &text);
    if (notes.count)
        qsort((void *)notes.items, notes.count, sizeof *notes.items, compare_notes);
    FOR_LIST (const struct note *, note, notes) {
        if (note_index && compare_notes((void *)&notes.items[note_index - 1], (void *)&notes.items[note_index]) == 0)
            continue;
        bytes_printf(&text, "  %.*s%s", (int)note->file_length, note->file, note->file_length ? ", " : "");
        if (note->line)
            bytes_printf(&text, "line %u: %s\n", note->line, note->text);
        else
            bytes_printf(&text, "no single line: %s\n", note->text);
    }
    LLVMValueRef value = LLVMConstStringInContext2(unit->context, text.data, text.size, false);
    bytes_free(&text);
    return new_global(unit, value, true);
}
