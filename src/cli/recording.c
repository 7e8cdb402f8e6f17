/* See recording.h. The rings are the program's memory too, so nothing in them is trusted. */
#include "cli/recording.h"

#include "cli/cli.h"
#include "cli/opencl.h"
#include "util/arithmetic.h"
#include "util/bytes.h"
#include "util/list.h"
#include "util/text.h"
#include "util/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SETTING "WEFT_TRACE="

enum { TICK_MILLISECONDS = 10 };

/* An activity that has begun. */
struct pending {
    struct list link;
    struct bytes waits;
    struct trace_begin begin;
    _Alignas(8) char rest[]; /* of its record */
};

/* One process. */
struct source {
    struct list link;
    int file;
    struct trace_ring *ring;
    uint64_t taken;
    uint32_t number;
    char program[sizeof((struct trace_ring *)0)->program];
    int devices[TRACE_MAX_DEVICES]; /* one more than the position in the recording */
    struct list pending;
    void *pending_by_id; /* a search tree */
};

struct reading {
    struct recording *recording;
    char setting[PATH_MAX];
    DIR *folder;
    int folder_file;
    struct list sources;
    uint64_t began;
};

static const char *name_command(cl_command_type type)
{
    static const struct {
        cl_command_type type;
        const char *name;
    } names[] = {
        {CL_COMMAND_READ_BUFFER, "read buffer"},
        {CL_COMMAND_WRITE_BUFFER, "write buffer"},
        {CL_COMMAND_COPY_BUFFER, "copy buffer"},
        {CL_COMMAND_FILL_BUFFER, "fill buffer"},
        {CL_COMMAND_MAP_BUFFER, "map buffer"},
        {CL_COMMAND_READ_BUFFER_RECT, "read rectangle"},
        {CL_COMMAND_WRITE_BUFFER_RECT, "write rectangle"},
        {CL_COMMAND_COPY_BUFFER_RECT, "copy rectangle"},
        {CL_COMMAND_READ_IMAGE, "read image"},
        {CL_COMMAND_WRITE_IMAGE, "write image"},
        {CL_COMMAND_COPY_IMAGE, "copy image"},
        {CL_COMMAND_FILL_IMAGE, "fill image"},
        {CL_COMMAND_MAP_IMAGE, "map image"},
        {CL_COMMAND_COPY_IMAGE_TO_BUFFER, "copy image to buffer"},
        {CL_COMMAND_COPY_BUFFER_TO_IMAGE, "copy buffer to image"},
        {CL_COMMAND_UNMAP_MEM_OBJECT, "unmap"},
        {CL_COMMAND_MIGRATE_MEM_OBJECTS, "migrate"},
        {CL_COMMAND_SVM_MEMCPY, "copy SVM"},
        {CL_COMMAND_SVM_MEMFILL, "fill SVM"},
        {CL_COMMAND_SVM_MAP, "map SVM"},
        {CL_COMMAND_SVM_UNMAP, "unmap SVM"},
        {CL_COMMAND_SVM_MIGRATE_MEM, "migrate SVM"},
        {CL_COMMAND_SVM_FREE, "free SVM"},
        {CL_COMMAND_MEMCPY_INTEL, "copy unified memory"},
        {CL_COMMAND_MEMFILL_INTEL, "fill unified memory"},
        {CL_COMMAND_ACQUIRE_GL_OBJECTS, "acquire from OpenGL"},
        {CL_COMMAND_RELEASE_GL_OBJECTS, "release to OpenGL"},
        {CL_COMMAND_MARKER, "marker"},
        {CL_COMMAND_BARRIER, "barrier"},
        {CL_COMMAND_NATIVE_KERNEL, "native kernel"},
        {CL_COMMAND_NDRANGE_KERNEL, "empty launch"},
        {CL_COMMAND_COMMAND_BUFFER_KHR, "command buffer"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].type == type)
            return names[i].name;
    return "other command";
}

static struct pending *find_pending(struct source *source, uint64_t id)
{
    uint64_t **node = tfind(&id, &source->pending_by_id, compare_u64);
    return node ? CONTAINER_OF(*node, struct pending, begin.id) : NULL;
}

static uint64_t since_start(const struct reading *reading, uint64_t time)
{
    return max_u64(time, reading->began) - reading->began;
}

/* `end` is NULL if there will be none. */
static void deliver(const struct reading *reading, struct source *source, struct pending *pending,
                    const struct trace_end *end)
{
    const struct trace_begin *begin = &pending->begin;
    const char *name =
        pending->rest + begin->range_count * sizeof(struct trace_range) + begin->wait_count * sizeof(uint64_t);
    uint64_t started = end ? end->started : begin->queued;
    uint32_t device = end && end->device != TRACE_NO_DEVICE ? end->device : begin->device;
    struct activity activity = {
        .kind = begin->kind,
        .type = begin->type,
        .name = *name || begin->kind == ACTIVITY_BUILD ? name : name_command(begin->type),
        .device = device < TRACE_MAX_DEVICES ? source->devices[device] - 1 : -1,
        .outcome = !end                         ? OUTCOME_UNFINISHED
                   : end->status == CL_COMPLETE ? OUTCOME_COMPLETE
                                                : OUTCOME_FAILED,
        .queued = since_start(reading, min_u64(begin->queued, started)),
        .started = since_start(reading, started),
        .ended = since_start(reading, end ? max_u64(end->ended, started) : started),
        .amount = begin->amount,
        .process = source->number,
        .process_id = source->ring->process,
        .program = source->program,
        .id = begin->id,
        .waits = (const uint64_t *)pending->waits.data,
        .wait_count = pending->waits.size / sizeof(uint64_t),
        .ranges = (const struct trace_range *)pending->rest,
        .range_count = begin->range_count,
    };
    reading->recording->take(reading->recording, &activity);
    tdelete(&begin->id, &source->pending_by_id, compare_u64);
    list_remove(&pending->link);
    bytes_free(&pending->waits);
    free(pending);
}

static bool is_whole(const struct pending *pending, size_t rest_bytes)
{
    const struct trace_begin *begin = &pending->begin;
    size_t list_bytes = begin->range_count * sizeof(struct trace_range) + begin->wait_count * sizeof(uint64_t);
    return list_bytes < rest_bytes && !pending->rest[rest_bytes - 1] && begin->kind < ACTIVITY_KINDS &&
           (begin->kind != ACTIVITY_BUILD || begin->type < BUILD_STEPS);
}

static bool take_begin(struct source *source, uint64_t position, size_t bytes)
{
    size_t rest_bytes = bytes - sizeof(struct trace_begin);
    struct pending *pending = bytes > sizeof(struct trace_begin) ? calloc(1, sizeof *pending + rest_bytes) : NULL;
    if (!pending)
        return false;
    struct trace_begin *begin = &pending->begin;
    trace_ring_get(source->ring, position, begin, sizeof *begin);
    trace_ring_get(source->ring, position + sizeof *begin, pending->rest, rest_bytes);
    uint64_t **node = is_whole(pending, rest_bytes) ? tsearch(&begin->id, &source->pending_by_id, compare_u64) : NULL;
    if (!node || *node != &begin->id) {
        free(pending);
        return false;
    }
    list_append(&source->pending, &pending->link);
    bytes_append(&pending->waits, pending->rest + begin->range_count * sizeof(struct trace_range),
                 begin->wait_count * sizeof(uint64_t));
    return true;
}

static bool take_device(struct recording *recording, struct source *source, struct trace_device *device)
{
    device->label[sizeof device->label - 1] = device->name[sizeof device->name - 1] = 0;
    int i = 0;
    while (i < recording->device_count && (strcmp(recording->devices[i].label, device->label) != 0 ||
                                           strcmp(recording->devices[i].name, device->name) != 0))
        i++;
    if (i == TRACE_MAX_DEVICES || device->number >= TRACE_MAX_DEVICES)
        return false;
    if (i == recording->device_count) {
        /* One allocation holds both texts. */
        char *texts = duplicate_bytes(device->label, sizeof device->label + sizeof device->name);
        if (!texts)
            return false;
        recording->devices[recording->device_count++] = (struct recorded_device){texts, texts + sizeof device->label};
    }
    source->devices[device->number] = i + 1;
    return true;
}

static bool take_record(const struct reading *reading, struct source *source, struct trace_frame frame)
{
    uint64_t position = source->taken + sizeof frame;
    if (frame.type == TRACE_BEGIN)
        return take_begin(source, position, frame.bytes);
    if (frame.type == TRACE_DEVICE && frame.bytes == sizeof(struct trace_device)) {
        struct trace_device device;
        trace_ring_get(source->ring, position, &device, sizeof device);
        return take_device(reading->recording, source, &device);
    }
    if (frame.type == TRACE_WAIT && frame.bytes == sizeof(struct trace_wait)) {
        struct trace_wait wait;
        trace_ring_get(source->ring, position, &wait, sizeof wait);
        struct pending *waiter = find_pending(source, wait.id);
        if (waiter)
            bytes_append(&waiter->waits, &wait.awaited, sizeof wait.awaited);
        return true;
    }
    struct trace_end end;
    if (frame.type != TRACE_END || frame.bytes != sizeof end)
        return false;
    trace_ring_get(source->ring, position, &end, sizeof end);
    struct pending *pending = find_pending(source, end.id);
    if (pending)
        deliver(reading, source, pending, &end);
    return true;
}

static void drain(const struct reading *reading, struct source *source)
{
    uint64_t written = source->ring->written;
    while (source->taken != written) {
        struct trace_frame frame;
        trace_ring_get(source->ring, source->taken, &frame, sizeof frame);
        uint64_t left = written - source->taken, bytes = sizeof frame + frame.bytes;
        bool is_framed = left <= TRACE_RING_BYTES && bytes <= min_u64(left, TRACE_MAX_RECORD_BYTES);
        if (!is_framed || !take_record(reading, source, frame))
            reading->recording->lost_records++;
        source->taken += is_framed ? bytes : left;
        atomic_store_explicit(&source->ring->taken, source->taken, memory_order_release);
    }
}

static void close_source(const struct reading *reading, struct source *source)
{
    reading->recording->lost_records += source->ring->dropped_records;
    source->ring->is_abandoned = true;
    for (struct list *link; (link = list_pop(&source->pending));)
        deliver(reading, source, CONTAINER_OF(link, struct pending, link), NULL);
    munmap(source->ring, sizeof *source->ring);
    close(source->file);
    list_remove(&source->link);
    free(source);
}

/* False if the file is not ready, or not yet. */
static bool adopt(struct reading *reading, const char *name)
{
    struct stat status;
    int file = openat(reading->folder_file, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    bool has_size = file >= 0 && fstat(file, &status) == 0 && status.st_size == sizeof(struct trace_ring);
    struct trace_ring *ring =
        has_size ? mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    struct source *source = ring != MAP_FAILED && ring->magic == TRACE_MAGIC ? calloc(1, sizeof *source) : NULL;
    if (!source) {
        if (ring != MAP_FAILED)
            munmap(ring, sizeof *ring);
        if (file >= 0)
            close(file);
        return false;
    }
    source->file = file;
    source->ring = ring;
    source->number = reading->recording->process_count++;
    memcpy(source->program, ring->program, sizeof source->program - 1);
    list_init(&source->pending);
    list_append(&reading->sources, &source->link);
    return true;
}

static void read_all(struct reading *reading, bool is_last_time)
{
    rewinddir(reading->folder);
    for (const struct dirent *entry; (entry = readdir(reading->folder));) {
        if (!starts_with(entry->d_name, TRACE_FILE_PREFIX))
            continue;
        bool is_adopted = adopt(reading, entry->d_name);
        reading->recording->lost_processes += is_last_time && !is_adopted;
        if (is_adopted || is_last_time)
            unlinkat(reading->folder_file, entry->d_name, 0);
    }
    for (struct list *link = reading->sources.next, *next; link != &reading->sources; link = next) {
        next = link->next;
        struct source *source = CONTAINER_OF(link, struct source, link);
        bool has_ended = is_last_time || flock(source->file, LOCK_EX | LOCK_NB) == 0;
        drain(reading, source);
        if (has_ended)
            close_source(reading, source);
    }
}

static void tick(void *reading)
{
    read_all(reading, false);
}

/* Memory is better than a disk, which would be sent every page of the rings over and over. */
static bool make_folder(struct reading *reading)
{
    char *path = reading->setting + strlen(SETTING);
    const char *const places[] = {"/dev/shm", temporary_folder()};
    for (size_t i = 0; i < COUNT_OF(places) && !reading->folder; i++) {
        (void)snprintf(reading->setting, sizeof reading->setting, SETTING "%s/weft-trace-XXXXXX", places[i]);
        if (mkdtemp(path) && !(reading->folder = opendir(path)))
            rmdir(path);
    }
    return reading->folder && (reading->folder_file = dirfd(reading->folder)) >= 0;
}

int recording_run(struct recording *recording, struct child *child)
{
    struct reading reading = {.recording = recording};
    list_init(&reading.sources);
    size_t count = 0;
    while (child->environment && child->environment[count])
        count++;
    const char *environment[count + 2];
    for (size_t i = 0; i < count; i++)
        environment[i] = child->environment[i];
    environment[count] = reading.setting;
    environment[count + 1] = NULL;
    if (!make_folder(&reading))
        return complain(STATUS_FAILURE, "cannot make a folder in %s: %m", temporary_folder());

    struct child traced = *child;
    traced.environment = environment;
    traced.tick = tick;
    traced.data = &reading;
    traced.tick_milliseconds = TICK_MILLISECONDS;
    reading.began = clock_nanoseconds();
    int status = child_run(&traced);
    recording->nanoseconds = clock_nanoseconds() - reading.began;
    child->wait_status = traced.wait_status;
    child->was_interrupted = traced.was_interrupted;
    read_all(&reading, true);
    closedir(reading.folder);
    rmdir(reading.setting + strlen(SETTING));
    return status;
}

void recording_free(struct recording *recording)
{
    for (; recording->device_count; recording->device_count--)
        free((void *)recording->devices[recording->device_count - 1].label);
}
