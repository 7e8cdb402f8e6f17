/* See perfetto.h. */
#include "cli/profile/perfetto.h"

#include "cli/json.h"
#include "util/arithmetic.h"

#include <inttypes.h>

/* The format counts in microseconds. Threads are numbered apart from processes, as on a real system. */
#define TIME "%" PRIu64 ".%03u"
#define MICROSECONDS(nanoseconds) (nanoseconds) / 1000, (unsigned)((nanoseconds) % 1000)
enum { PROGRAM_PROCESS = 1, COMPILER_PROCESS, FIRST_DEVICE_PROCESS, FIRST_THREAD = 1000 };

static FILE *begin(struct perfetto *perfetto)
{
    /* Each write takes a core from the program. */
    static char buffer[1 << 18];
    FILE *stream = perfetto->file.stream;
    if (!perfetto->file.has_begun) {
        (void)setvbuf(stream, buffer, _IOFBF, sizeof buffer);
        (void)fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", output_begin(&perfetto->file));
    }
    return stream;
}

static void begin_event(FILE *stream, char phase, const struct timeline *timeline, uint32_t lane)
{
    (void)fprintf(stream, "{\"ph\":\"%c\",\"pid\":%d,\"tid\":%u,", phase,
                  FIRST_DEVICE_PROCESS + timeline->lanes[lane].device, FIRST_THREAD + lane);
}

static void write_name(FILE *stream, const struct timeline *timeline, uint32_t lane, const char *what, const char *name)
{
    begin_event(stream, 'M', timeline, lane);
    (void)fprintf(stream, "\"name\":\"%s_name\",\"args\":{\"name\":", what);
    json_string(stream, name);
    (void)fputs("}},\n", stream);
}

static void write_slice(FILE *stream, const struct activity *activity, const struct row *row, struct slice slice)
{
    (void)fprintf(stream, "\"cat\":\"%s\",\"ts\":" TIME ",\"dur\":" TIME ",\"name\":", kind_words[row->kind].singular,
                  MICROSECONDS(slice.start), MICROSECONDS(slice.end - slice.start));
    json_string(stream, activity->kind == ACTIVITY_BUILD ? row->name : activity->name);
    (void)fprintf(stream, ",\"args\":{\"process\":%u,\"program\":", activity->process_id);
    json_string(stream, activity->program);
    if (activity->kind == ACTIVITY_BUILD) {
        (void)fputs(",\"kernels\":", stream);
        json_string(stream, activity->name);
    } else {
        (void)fprintf(stream, ",\"waited_ns\":%" PRIu64 ",\"%s\":%" PRIu64, activity->started - activity->queued,
                      activity->kind == ACTIVITY_KERNEL ? "work_items" : "bytes", activity->amount);
    }
    if (activity->outcome != OUTCOME_COMPLETE)
        (void)fprintf(stream, ",\"outcome\":\"%s\"", activity->outcome == OUTCOME_FAILED ? "failed" : "unfinished");
    (void)fputs("}},\n", stream);
}

/* Viewers bind each end of a flow to the slice around it, and drop a flow that runs backwards. */
static void write_arrow(struct perfetto *perfetto, const struct timeline *timeline, struct slice from, struct slice to)
{
    uint64_t leaves = min_u64(from.end - 1, to.start), arrives = to.start + 1;
    if (leaves <= from.start)
        return;
    perfetto->arrow_count++;
    for (int end = 0; end < 2; end++) {
        begin_event(perfetto->file.stream, end ? 'f' : 's', timeline, end ? to.lane : from.lane);
        (void)fprintf(perfetto->file.stream,
                      "\"cat\":\"order\",\"name\":\"wait\",\"id\":%" PRIu64 ",\"ts\":" TIME "%s},\n",
                      perfetto->arrow_count, MICROSECONDS(end ? arrives : leaves), end ? ",\"bp\":\"e\"" : "");
    }
}

void perfetto_add(struct perfetto *perfetto, const struct recording *recording, const struct timeline *timeline,
                  const struct activity *activity, const struct row *row, const struct placement *placement)
{
    FILE *stream = begin(perfetto);
    uint32_t lane = placement->slice.lane;
    if (placement->opens_lane) {
        char name[LANE_NAME_BYTES];
        lane_group_name(&timeline->lanes[lane], recording, name);
        write_name(stream, timeline, lane, "process", name);
        lane_name(&timeline->lanes[lane], name);
        write_name(stream, timeline, lane, "thread", name);
    }
    begin_event(stream, 'X', timeline, lane);
    write_slice(stream, activity, row, placement->slice);
    for (size_t i = 0; i < placement->source_count; i++)
        write_arrow(perfetto, timeline, placement->sources[i], placement->slice);
}

void perfetto_finish(struct perfetto *perfetto, const struct report *report)
{
    FILE *stream = begin(perfetto);
    (void)fprintf(
        stream,
        "{\"ph\":\"M\",\"pid\":%1$d,\"tid\":%1$d,\"name\":\"process_name\",\"args\":{\"name\":\"program\"}},\n"
        "{\"ph\":\"X\",\"pid\":%1$d,\"tid\":%1$d,",
        PROGRAM_PROCESS);
    (void)fprintf(stream,
                  "\"cat\":\"run\",\"ts\":0,\"dur\":" TIME ",\"name\":", MICROSECONDS(report->recording->nanoseconds));
    json_string(stream, report->child->arguments[0]);
    (void)fputs("}\n]}\n", stream);
}
