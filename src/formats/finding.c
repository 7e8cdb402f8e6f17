/* See finding.h. */
#include "formats/finding.h"

static void write_ids(struct bytes *record, const uint64_t ids[3])
{
    for (int i = 0; i < 3; i++)
        bytes_append_u64(record, ids[i]);
}

static void read_ids(struct reader *reader, uint64_t ids[3])
{
    for (int i = 0; i < 3; i++)
        ids[i] = read_u64(reader);
}

void finding_write(struct bytes *record, const struct finding *finding)
{
    bytes_append_u32(record, finding->kind);
    bytes_append(record, finding->identity.bytes, sizeof finding->identity.bytes);
    bytes_append_string(record, finding->kernel);
    bytes_append_string(record, finding->message);
    bytes_append_u32(record, finding->dimensions);
    write_ids(record, finding->group_id);
    for (const struct witness *witness = finding->witnesses; witness < finding->witnesses + WITNESSES; witness++) {
        bytes_append_string(record, witness->action);
        bytes_append_string(record, witness->file);
        bytes_append_string(record, witness->text);
        bytes_append_u32(record, witness->line);
        bytes_append_u32(record, witness->is_whole_group);
        write_ids(record, witness->global_id);
        write_ids(record, witness->local_id);
    }
}

bool finding_read(struct span record, struct finding *finding)
{
    struct reader reader = {.rest = record};
    uint32_t kind = read_u32(&reader);
    finding->kind = kind < FINDING_KIND_COUNT ? (enum finding_kind)kind : FINDING_NONE;
    finding->identity = read_hash(&reader);
    finding->kernel = read_string(&reader);
    finding->message = read_string(&reader);
    finding->dimensions = read_u32(&reader);
    read_ids(&reader, finding->group_id);
    for (struct witness *witness = finding->witnesses; witness < finding->witnesses + WITNESSES; witness++) {
        witness->action = read_string(&reader);
        witness->file = read_string(&reader);
        witness->text = read_string(&reader);
        witness->line = read_u32(&reader);
        witness->is_whole_group = read_u32(&reader);
        read_ids(&reader, witness->global_id);
        read_ids(&reader, witness->local_id);
    }
    return !reader.failed && kind < FINDING_KIND_COUNT && finding->dimensions <= 3;
}
