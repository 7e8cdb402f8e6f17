/* Fuzzes the file in which a program's kernels leave their findings for `weft check`. The first byte picks the form of
 * the report, and whether the rest is the file or one record. */
#include "command.h"
#include "formats/finding.h"

enum { AS_JSON = 1, ONE_RECORD = 2 };

static struct bytes file;

int __wrap_child_run(struct child *child) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    write_file("", setting_of(child, "WEFT_CHECK"), bytes_span(&file));
    return STATUS_SUCCESS;
}

static void set_up(void)
{
    make_scratch();
    setenv("TMPDIR", scratch, 1);
    struct finding race = {.kind = FINDING_RACE,
                           .kernel = "k",
                           .message = "a \"race\" \xc3\xa9",
                           .dimensions = 2,
                           .witnesses = {{"read by", "a.h", "x = y;", 3}, {"written by", "", "", 0, true}}};
    struct bytes record = {0};
    finding_write(&record, &race);
    bytes_append_block(&file, record.data, record.size);
    bytes_append_block(&file, record.data, record.size);
    save_written_seed(0, &file);
    save_written_seed(AS_JSON | ONE_RECORD, &record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    unsigned choice = next_byte();
    (choice & ONE_RECORD ? bytes_append_block : bytes_append)(&file, input.rest.data, input.rest.size);
    run_words(&check_command, (char *[]){"check", choice & AS_JSON ? "--json" : "--", "program", NULL});
    bytes_free(&file);
    return 0;
}
