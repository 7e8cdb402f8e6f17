/* The platform, and the root devices that WEFT_DEVICES names. */
#include "core/auto.h"
#include "core/labels.h"
#include "formats/device_list.h"
#include "util/log.h"
#include "util/settings.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 256, OBJECT_TYPE_ROOM = 16 };

struct _cl_platform_id weft_platform;

/* Constant once discovery is over. */
static cl_device_id root_devices[MAX_DEVICES], listed_devices[MAX_DEVICES];
static cl_uint root_device_count, listed_device_count;

cl_device_id platform_add_device(const struct backend *backend)
{
    cl_device_id device = root_device_count < MAX_DEVICES ? calloc(1, sizeof *device) : NULL;
    if (!device)
        return NULL;
    object_init(&device->object, OBJECT_DEVICE, NULL);
    device->backend = backend;
    root_devices[root_device_count++] = device;
    return device;
}

static bool try_entry(const char *entry)
{
    size_t length = strcspn(entry, ":");
    for (const struct backend *const *backend = backends; *backend; backend++) {
        if (!span_equal(string_span((*backend)->name), (struct span){entry, length}))
            continue;
        cl_uint first = root_device_count;
        bool makes_sense = (*backend)->discover(entry[length] ? entry + length + 1 : NULL);
        labels_add_entry(*backend, root_devices + first, root_device_count - first);
        return makes_sense;
    }
    return false;
}

static void discover_entry(const char *entry)
{
    if (!try_entry(entry))
        log_message(LOG_ALWAYS, "ignoring \"%s\" in WEFT_DEVICES: there is no such device", entry);
}

static void discover_defaults(void)
{
    try_entry("cuda");
    try_entry("cpu");
}

/* Gives it the devices from `first` on, and a CPU if there is none among them. Those from `first_hidden` on are for it
 * alone. */
static void complete_auto(cl_device_id device, cl_uint first, cl_uint first_hidden)
{
    bool has_cpu = false;
    for (cl_uint i = first; i < root_device_count; i++)
        has_cpu |= !root_devices[i]->domain && root_devices[i]->backend != &auto_backend;
    if (!has_cpu)
        discover_entry("cpu");
    for (cl_uint i = first_hidden; i < root_device_count; i++)
        root_devices[i]->is_hidden = true;
    device->is_hidden = !auto_adopt(device, root_devices + first, root_devices + root_device_count);
}

static void discover_auto_of(char *members)
{
    cl_device_id device = platform_add_device(&auto_backend);
    cl_uint first = root_device_count;
    for (const char *entry; device && (entry = device_list_take_member(&members));)
        discover_entry(entry);
    if (device)
        complete_auto(device, first, first);
}

/* A plain `auto` takes the list's other devices, or else the default ones. */
static void discover_list(char *rest)
{
    cl_device_id plain_auto = NULL;
    bool has_others = false;
    for (char *entry; (entry = device_list_take(&rest));) {
        bool is_plain_auto = strcmp(entry, "auto") == 0;
        has_others |= !is_plain_auto;
        if (is_plain_auto)
            plain_auto = plain_auto ? plain_auto : platform_add_device(&auto_backend);
        else if (device_list_members(entry))
            discover_auto_of(device_list_members(entry));
        else
            discover_entry(entry);
    }
    cl_uint named_count = root_device_count;
    if (plain_auto && !has_others)
        discover_defaults();
    if (plain_auto)
        complete_auto(plain_auto, 0, named_count);
}

static void discover(void)
{
    /* A child starts again if it was forked while another thread was in here. */
    root_device_count = listed_device_count = 0;
    const char *setting = setting_text(SETTING_DEVICES);
    if (setting || setting_text(SETTING_PLAN)) {
        char *list = strdup(setting ? setting : "auto");
        discover_list(list);
        free(list);
    } else {
        discover_defaults();
    }
    bool has_auto = false;
    for (cl_uint i = 0; i < root_device_count; i++) {
        has_auto |= device_is_auto(root_devices[i]);
        if (!root_devices[i]->is_hidden)
            listed_devices[listed_device_count++] = root_devices[i];
    }
    if (!has_auto && setting_text(SETTING_PLAN))
        log_message(LOG_ALWAYS, "ignoring WEFT_PLAN: only the auto device follows it, and WEFT_DEVICES has none");
}

cl_uint platform_devices(const cl_device_id **devices)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    *devices = listed_devices;
    return listed_device_count;
}

/* The threads and locks behind inherited objects are gone or in an unknown state, so only the roots stay valid. */
static void disown_inherited_objects(void)
{
    object_tag_base += OBJECT_TYPE_ROOM;
    weft_platform.object.tag += OBJECT_TYPE_ROOM;
    for (cl_uint i = 0; i < root_device_count; i++)
        root_devices[i]->object.tag += OBJECT_TYPE_ROOM;
}

void platform_init(const void *dispatch)
{
    object_dispatch = dispatch;
    object_init(&weft_platform.object, OBJECT_PLATFORM, NULL);
    pthread_atfork(NULL, NULL, disown_inherited_objects);
}

void platform_set_dispatch_data(void *dispatch_data)
{
    object_dispatch_data = weft_platform.object.dispatch_data = dispatch_data;
    for (cl_uint i = 0; i < root_device_count; i++)
        root_devices[i]->object.dispatch_data = dispatch_data;
}
