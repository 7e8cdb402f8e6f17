/* Finds the devices that WEFT_DEVICES names, and makes sub-devices. */
#include "core/backend.h"
#include "formats/answers.h"
#include "util/log.h"
#include "util/settings.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 256, OBJECT_TYPE_ROOM = 16 };

struct _cl_platform_id weft_platform;

/* Constant once discovery is over. */
static cl_device_id root_devices[MAX_DEVICES];
static cl_uint root_device_count;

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

static bool discover_entry(const char *entry)
{
    size_t length = strcspn(entry, ":");
    for (const struct backend *const *backend = backends; *backend; backend++)
        if (strlen((*backend)->name) == length && memcmp((*backend)->name, entry, length) == 0)
            return (*backend)->discover(entry[length] ? entry + length + 1 : NULL);
    return false;
}

static char *trim_spaces(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = 0;
    return text;
}

static void discover(void)
{
    const char *setting = setting_text(SETTING_DEVICES);
    if (!setting) {
        for (const struct backend *const *backend = backends; *backend; backend++)
            (*backend)->discover(NULL);
        return;
    }
    char *list = strdup(setting);
    for (char *rest = list; rest;) {
        const char *entry = trim_spaces(strsep(&rest, ","));
        if (*entry && !discover_entry(entry))
            log_message(LOG_ALWAYS, "ignoring \"%s\" in WEFT_DEVICES: there is no such device", entry);
    }
    free(list);
}

cl_uint platform_devices(const cl_device_id **devices)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, discover);
    *devices = root_devices;
    return root_device_count;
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

bool device_has(cl_device_id device, const char *capability)
{
    for (size_t i = 0; i < device->description.capability_count; i++)
        if (strcmp(device->description.capabilities[i].name, capability) == 0)
            return true;
    return false;
}

void device_set_answer(cl_device_id device, cl_device_info name, const void *value, size_t size)
{
    answers_add(&device->description.answers, name, (struct span){value, size});
}

cl_device_id device_root(cl_device_id device)
{
    while (device->parent)
        device = device->parent;
    return device;
}

bool device_can_split(cl_device_id device)
{
    return device->backend->split && device->description.compute_units > 1;
}

static void destroy_sub_device(void *object)
{
    cl_device_id device = object;
    if (device->state)
        device->backend->close(device);
    object_release(device->parent);
    free(device->partition);
    free(device);
}

cl_int device_split(cl_device_id parent, cl_uint first, cl_uint count, const cl_device_partition_property *partition,
                    size_t partition_bytes, cl_device_id *result)
{
    cl_device_id device = malloc(sizeof *device);
    if (!device)
        return OUT_OF_MEMORY();
    *device = (struct _cl_device_id){.backend = parent->backend,
                                     .description = parent->description,
                                     .parent = object_retain(parent),
                                     .partition = duplicate_bytes(partition, partition_bytes),
                                     .partition_bytes = partition_bytes};
    object_init(&device->object, OBJECT_DEVICE, destroy_sub_device);
    device->description.compute_units = count;
    cl_int code = device->partition ? parent->backend->split(parent, first, count, device) : OUT_OF_MEMORY();
    if (code == CL_SUCCESS)
        *result = device;
    else
        object_release(device);
    return code;
}
