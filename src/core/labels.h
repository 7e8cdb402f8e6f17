/* What plans and profiles call the root devices. A label follows from the device's place in WEFT_DEVICES, so that it
 * stays the same when another entry, such as a server that is down, gives no device. */
#pragma once

#include "core/backend.h"
#include "formats/plan.h"

enum { DEVICE_LABEL_BYTES = 32 };

/* During discovery, for each entry in turn. `devices` lasts, and `count` may be 0. */
void labels_add_entry(const struct backend *backend, const cl_device_id *devices, unsigned count);

/* The shortest label that tells the device from the others, whichever of those are present. */
void device_label(cl_device_id device, char label[DEVICE_LABEL_BYTES]);
bool device_has_label(cl_device_id device, struct device_label label);
