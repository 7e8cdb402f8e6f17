/* Fuzzes the ring in which a program leaves its records, and all that `weft profile` and `weft place` make of them. The
 * first byte picks the tool, and the rest is the ring's contents. */
#include "cli/place/place.h"
#include "command.h"

enum { TABLE, JSON_AND_TIMELINES, PLACE, CHOICES };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
int __wrap_child_run(struct child *child)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" TRACE_FILE_PREFIX "1", setting_of(child, "WEFT_TRACE"));
    static struct trace_ring ring = {.magic = TRACE_MAGIC, .program = "program"};
    size_t size = ring.written = min_u64(input.rest.size, TRACE_RING_BYTES);
    memcpy(ring.bytes, input.rest.data, size);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(file_write(file, (struct span){(char *)&ring, offsetof(struct trace_ring, bytes) + size}) &&
            ftruncate(file, sizeof ring) == 0);
    close(file);
    return STATUS_SUCCESS;
}

/* An input then means the same at any time. */
uint64_t __wrap_clock_nanoseconds(void)
{
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void append_record(struct bytes *ring, enum trace_record_type type, const void *record, size_t size)
{
    bytes_append(ring, &(struct trace_frame){type, (uint32_t)size}, sizeof(struct trace_frame));
    bytes_append(ring, record, size);
}

static void append_activity(struct bytes *ring, uint64_t id, enum activity_kind kind, uint32_t device, uint64_t flags)
{
    const struct {
        struct trace_begin begin;
        struct trace_range range;
        uint64_t wait;
        char name[8];
    } record = {{id, 10 * id, 64, kind, 0, device, 1, 1}, {1, 0, 64, flags}, id - 1, "name"};
    append_record(ring, TRACE_BEGIN, &record, sizeof record);
    append_record(ring, TRACE_WAIT, &(struct trace_wait){id, 1}, sizeof(struct trace_wait));
    append_record(ring, TRACE_END, &(struct trace_end){id, 11 * id, 12 * id, 0, TRACE_NO_DEVICE},
                  sizeof(struct trace_end));
}

static void set_up(void)
{
    for (int choice = 0; choice < CHOICES; choice++) {
        struct bytes ring = {0};
        append_record(&ring, TRACE_DEVICE, &(struct trace_device){0, "cpu", "one"}, sizeof(struct trace_device));
        append_record(&ring, TRACE_DEVICE, &(struct trace_device){1, "cuda", "two"}, sizeof(struct trace_device));
        append_activity(&ring, 1, ACTIVITY_BUILD, 0, 0);
        append_activity(&ring, 2, ACTIVITY_TRANSFER, 0, RANGE_WRITTEN);
        append_activity(&ring, 3, ACTIVITY_KERNEL, 0, RANGE_READ | RANGE_WRITTEN);
        append_activity(&ring, 4, ACTIVITY_MIGRATION, 1, 0);
        append_activity(&ring, 5, ACTIVITY_KERNEL, 1, RANGE_READ);
        save_written_seed(choice, &ring);
    }
    /* A kernel that lasts for the clock's whole range, which a double rounds up. */
    struct bytes ring = {0};
    append_record(&ring, TRACE_DEVICE, &(struct trace_device){0, "cpu", "one"}, sizeof(struct trace_device));
    append_activity(&ring, 1, ACTIVITY_KERNEL, 0, 0);
    ring.size -= sizeof(struct trace_frame) + sizeof(struct trace_end);
    append_record(&ring, TRACE_END, &(struct trace_end){1, 11, UINT64_MAX, 0, TRACE_NO_DEVICE},
                  sizeof(struct trace_end));
    save_written_seed(TABLE, &ring);
}

static void place(void)
{
    static struct survey survey;
    static struct decision decision;
    survey = (struct survey){.members = {{"cpu", "one"}, {"cuda", "two"}}, .member_count = 2, .stage_count = 1};
    require(dataflow_init(&survey.dataflow, 16, 16));
    for (; survey.member < survey.member_count; survey.member++) {
        struct recording recording = {.take = survey_take, .data = &survey};
        recording_run(&recording, &(struct child){0});
        recording_free(&recording);
    }
    dataflow_gather(&survey.dataflow);
    memset(&decision, 0, sizeof decision);
    if (survey.stage_count > 1 && decide(&survey, 2, &decision)) {
        write_plan(&decision, stdout);
        write_table(&decision, stdout);
        write_json(&decision, "plan", stdout);
    }
    while (--survey.stage_count)
        free(survey.stages[survey.stage_count].kernel);
    dataflow_free(&survey.dataflow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    unsigned choice = next_byte() % CHOICES;
    if (choice == PLACE)
        place();
    else if (choice == TABLE)
        run_words(&profile_command, (char *[]){"profile", "program", NULL});
    else
        run_words(&profile_command,
                  (char *[]){"profile", "--json", "--trace=/dev/null", "--html=/dev/stderr", "a", NULL});
    return 0;
}
