/* See page.h. */
#include "cli/profile/page.h"

#include "cli/json.h"
#include "util/arithmetic.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_BLOCKS = 60000, MAX_ARROWS = 30000 };

/* page.html, in which the data takes the place of this mark. */
#define MARK "@DATA@"
__asm__(".pushsection .rodata\npage_template: .incbin \"" PAGE_PATH "\"\n.byte 0\n.popsection");
extern const char page_template[] __attribute__((visibility("hidden")));

struct block {
    struct slice slice;
    const struct row *row; /* of the part that took longest */
    uint64_t commands, busy;
};

struct arrow {
    struct slice from, to;
};

static int compare_blocks(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    return a->lane != b->lane ? (a->lane > b->lane) - (a->lane < b->lane)
                              : (a->start > b->start) - (a->start < b->start);
}

static void join_neighbours(struct page *page)
{
    struct block *blocks = (struct block *)page->blocks.data, *last = blocks;
    for (const struct block *next = blocks + 1; next < blocks + page->blocks.size / sizeof *blocks; next++) {
        if (next->slice.lane != last->slice.lane || next->slice.end - last->slice.start > page->resolution) {
            *++last = *next;
            continue;
        }
        last->row = next->busy > last->busy ? next->row : last->row;
        last->slice.end = max_u64(last->slice.end, next->slice.end);
        last->commands += next->commands;
        last->busy += next->busy;
    }
    page->blocks.size = (size_t)(last + 1 - blocks) * sizeof *blocks;
}

static void sort_blocks(struct page *page)
{
    if (page->blocks.size)
        qsort(page->blocks.data, page->blocks.size / sizeof(struct block), sizeof(struct block), compare_blocks);
}

static void make_room(struct page *page)
{
    sort_blocks(page);
    for (join_neighbours(page); page->blocks.size > MAX_BLOCKS / 2 * sizeof(struct block); join_neighbours(page))
        page->resolution = page->resolution * 2 + 1;
}

void page_add(struct page *page, const struct row *row, const struct placement *placement)
{
    if (page->blocks.size == MAX_BLOCKS * sizeof(struct block))
        make_room(page);
    struct block block = {placement->slice, row, 1, placement->slice.end - placement->slice.start};
    bytes_append(&page->blocks, &block, sizeof block);
    for (size_t i = 0; i < placement->source_count && page->arrows.size < MAX_ARROWS * sizeof(struct arrow); i++)
        bytes_append(&page->arrows, &(struct arrow){placement->sources[i], placement->slice}, sizeof(struct arrow));
}

static void write_lanes(const struct timeline *timeline, const struct recording *recording, FILE *stream)
{
    for (uint32_t i = 0; i < timeline->lane_count; i++) {
        char name[LANE_NAME_BYTES];
        const struct lane *lane = &timeline->lanes[i];
        (void)fprintf(stream, "%s{\"device\":%d,\"kind\":%d,\"group\":", i ? "," : "", lane->device, lane->kind);
        lane_group_name(lane, recording, name);
        json_string(stream, name);
        (void)fputs(",\"name\":", stream);
        lane_name(lane, name);
        json_string(stream, name);
        (void)fputc('}', stream);
    }
}

static void write_timeline(const struct page *page, FILE *stream)
{
    (void)fputs("\"blocks\":[", stream);
    const struct block *blocks = (const struct block *)page->blocks.data;
    for (size_t i = 0; i < page->blocks.size / sizeof *blocks; i++)
        (void)fprintf(stream, "%s[%u,%" PRIu64 ",%" PRIu64 ",%u,%" PRIu64 ",%" PRIu64 "]", i ? ",\n" : "",
                      blocks[i].slice.lane, blocks[i].slice.start, blocks[i].slice.end - blocks[i].slice.start,
                      blocks[i].row->number, blocks[i].commands, blocks[i].busy);
    (void)fputs("],\n\"arrows\":[", stream);
    const struct arrow *arrows = (const struct arrow *)page->arrows.data;
    for (size_t i = 0; i < page->arrows.size / sizeof *arrows; i++)
        (void)fprintf(stream, "%s[%u,%" PRIu64 ",%u,%" PRIu64 "]", i ? ",\n" : "", arrows[i].from.lane,
                      arrows[i].from.end, arrows[i].to.lane, arrows[i].to.start);
    (void)fprintf(stream, "],\n\"resolution\":%" PRIu64, page->resolution);
}

void page_write(struct page *page, const struct report *report, const struct timeline *timeline, FILE *stream)
{
    const char *mark = strstr(page_template, MARK);
    (void)fprintf(stream, "%.*s{\"report\":", (int)(mark - page_template), page_template);
    report_json(report, stream);
    (void)fputs(",\n\"kinds\":[", stream);
    for (int kind = 0; kind < ACTIVITY_KINDS; kind++)
        (void)fprintf(stream, "%s[\"%s\",\"%s\"]", kind ? "," : "", kind_words[kind].key, kind_words[kind].heading);
    (void)fputs("],\n\"rowNumbers\":[", stream);
    for (size_t i = 0; i < summary_row_count(report->summary); i++)
        (void)fprintf(stream, "%s%u", i ? "," : "", summary_row(report->summary, i)->number);
    (void)fputs("],\n\"lanes\":[", stream);
    write_lanes(timeline, report->recording, stream);
    (void)fputs("],\n", stream);
    sort_blocks(page);
    write_timeline(page, stream);
    (void)fprintf(stream, "}%s", mark + strlen(MARK));
}

void page_free(struct page *page)
{
    bytes_free(&page->blocks);
    bytes_free(&page->arrows);
}
