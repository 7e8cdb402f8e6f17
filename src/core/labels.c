/* See labels.h. */
#include "core/labels.h"

#include "util/arithmetic.h"

#include <stdio.h>

enum { MAX_ENTRIES = 2048 };

/* Constant once discovery is over. */
static struct entry {
    const struct backend *backend;
    const cl_device_id *devices;
    unsigned count;
} entries[MAX_ENTRIES];
static size_t entry_count;

/* Among those of the device's kind. An entry without devices counts as one device. */
struct standing {
    unsigned position, entry, index_in_entry;
    unsigned device_count, entry_count;
};

void labels_add_entry(const struct backend *backend, const cl_device_id *devices, unsigned count)
{
    if (entry_count < MAX_ENTRIES)
        entries[entry_count++] = (struct entry){backend, devices, count};
}

static struct standing standing_of(cl_device_id device)
{
    struct standing standing = {0};
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->backend != device->backend)
            continue;
        for (unsigned i = 0; i < entry->count; i++) {
            if (entry->devices[i] != device)
                continue;
            standing.position = standing.device_count + i;
            standing.entry = standing.entry_count;
            standing.index_in_entry = i;
        }
        standing.device_count += (unsigned)max_u64(entry->count, 1);
        standing.entry_count++;
    }
    return standing;
}

void device_label(cl_device_id device, char label[DEVICE_LABEL_BYTES])
{
    struct standing standing = standing_of(device);
    const char *kind = device->backend->name;
    if (standing.entry_count > 1 && standing.device_count > standing.entry_count)
        (void)snprintf(label, DEVICE_LABEL_BYTES, "%s:%u.%u", kind, standing.entry, standing.index_in_entry);
    else
        (void)snprintf(label, DEVICE_LABEL_BYTES, standing.device_count > 1 ? "%s:%u" : "%s", kind, standing.position);
}

bool device_has_label(cl_device_id device, struct device_label label)
{
    struct standing standing = standing_of(device);
    return strcmp(label.kind, device->backend->name) == 0 &&
           (label.names_entry ? label.entry == standing.entry && label.position == standing.index_in_entry
                              : label.position == standing.position);
}
