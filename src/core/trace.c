/* See trace.h. */
#include "core/trace.h"

#include "core/backend.h"
#include "core/labels.h"
#include "util/log.h"
#include "util/settings.h"
#include "util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MAX_WAITS = 256, MAX_RANGES = 4096, MAX_NAME_BYTES = 1024, PATIENCE_MILLISECONDS = 2000 };

bool trace_is_on;
static char folder[PATH_MAX];

/* Guards `recorder`. No other lock is taken under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recorder {
    bool was_opened;
    struct trace_ring *ring; /* NULL if that failed */
    uint64_t position;       /* in the record being written */
    uint64_t given_up_at;    /* one more than the ring's `taken` when waiting for room last proved useless */
    uint64_t last_id;
    cl_device_id devices[TRACE_MAX_DEVICES];
    uint32_t device_count;
} recorder;

static void start_again_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    recorder = (struct recorder){0};
}

__attribute__((constructor)) static void read_setting(void)
{
    const char *setting = setting_text(SETTING_TRACE);
    trace_is_on = setting && snprintf(folder, sizeof folder, "%s", setting) < (int)sizeof folder &&
                  pthread_atfork(NULL, NULL, start_again_in_child) == 0;
}

/* The mapping keeps the file's lock, so the application never sees a descriptor of ours. */
static struct trace_ring *map_ring(int file)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(struct trace_ring))
        return NULL;
    /* Without its blocks, a full disk would be a signal. */
    if (flock(file, LOCK_EX) != 0 || posix_fallocate(file, 0, sizeof(struct trace_ring)) != 0)
        return NULL;
    struct trace_ring *ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    if (ring == MAP_FAILED)
        return NULL;
    madvise(ring, sizeof *ring, MADV_DONTFORK);
    ring->process = (uint32_t)getpid();
    (void)snprintf(ring->program, sizeof ring->program, "%s", program_invocation_short_name);
    ring->magic = TRACE_MAGIC;
    return ring;
}

static struct trace_ring *open_ring(void)
{
    char path[PATH_MAX + 32];
    (void)snprintf(path, sizeof path, "%s/" TRACE_FILE_PREFIX "XXXXXX", folder);
    int file = mkostemp(path, O_CLOEXEC);
    struct trace_ring *ring = file < 0 ? NULL : map_ring(file);
    if (file >= 0)
        close(file);
    if (!ring)
        log_message(LOG_INFO, "cannot record this process in %s", folder);
    return ring;
}

/* A tool that is merely slow holds the program up. One that is stopped or gone does so only once. */
static bool wait_for_room(struct trace_ring *ring, size_t bytes)
{
    for (int waited = 0; !ring->is_abandoned; waited++) {
        uint64_t taken = ring->taken;
        if (recorder.position + bytes - taken <= TRACE_RING_BYTES)
            return true;
        if (waited == PATIENCE_MILLISECONDS || recorder.given_up_at == taken + 1) {
            recorder.given_up_at = taken + 1;
            break;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    ring->dropped_records++;
    return false;
}

static void put(const void *data, size_t size)
{
    trace_ring_put(recorder.ring, recorder.position, data, size);
    recorder.position += size;
}

/* If this returns true, the caller puts exactly `bytes` and publishes them. */
static bool begin_record(enum trace_record_type type, size_t bytes)
{
    if (!recorder.was_opened)
        recorder.ring = open_ring();
    recorder.was_opened = true;
    struct trace_frame frame = {type, (uint32_t)bytes};
    if (!recorder.ring || !wait_for_room(recorder.ring, sizeof frame + bytes))
        return false;
    put(&frame, sizeof frame);
    return true;
}

static void publish(void)
{
    atomic_store_explicit(&recorder.ring->written, recorder.position, memory_order_release);
}

static bool write_record(enum trace_record_type type, const void *record, size_t bytes)
{
    if (!begin_record(type, bytes))
        return false;
    put(record, bytes);
    publish();
    return true;
}

static uint32_t number_device(cl_device_id device)
{
    if (!device)
        return TRACE_NO_DEVICE;
    struct trace_device record = {0};
    device = device_root(device);
    while (record.number < recorder.device_count && recorder.devices[record.number] != device)
        record.number++;
    if (record.number < recorder.device_count || record.number == TRACE_MAX_DEVICES)
        return record.number;
    device_label(device, record.label);
    (void)snprintf(record.name, sizeof record.name, "%s", device->description.name);
    if (!write_record(TRACE_DEVICE, &record, sizeof record))
        return TRACE_NO_DEVICE;
    recorder.devices[recorder.device_count++] = device;
    return record.number;
}

static void put_range(const struct access *access)
{
    size_t offset = access->offset;
    cl_mem root = memory_root(access->memory, &offset);
    if (!root->trace_id)
        root->trace_id = ++recorder.last_id;
    uint64_t flags = (access->mode & ACCESS_READ ? RANGE_READ : 0) | (access->mode & ACCESS_WRITE ? RANGE_WRITTEN : 0) |
                     (root->flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) ? RANGE_OF_HOST_DATA : 0);
    put(&(struct trace_range){root->trace_id, offset, access->size, flags}, sizeof(struct trace_range));
}

/* Returns the new id. */
static uint64_t write_begin(struct trace_begin *begin, cl_device_id device, const struct access *accesses,
                            const uint64_t *waits, const char *name)
{
    size_t name_bytes = strnlen(name, MAX_NAME_BYTES), wait_bytes = begin->wait_count * sizeof *waits;
    pthread_mutex_lock(&lock);
    begin->id = ++recorder.last_id;
    begin->device = number_device(device);
    if (begin_record(TRACE_BEGIN,
                     sizeof *begin + begin->range_count * sizeof(struct trace_range) + wait_bytes + name_bytes + 1)) {
        put(begin, sizeof *begin);
        for (uint32_t i = 0; i < begin->range_count; i++)
            put_range(&accesses[i]);
        if (wait_bytes)
            put(waits, wait_bytes);
        put(name, name_bytes);
        put("", 1);
        publish();
    }
    pthread_mutex_unlock(&lock);
    return begin->id;
}

static void write_end(struct trace_end end, cl_device_id device)
{
    pthread_mutex_lock(&lock);
    end.device = number_device(device);
    write_record(TRACE_END, &end, sizeof end);
    pthread_mutex_unlock(&lock);
}

static void add_wait(uint64_t waits[MAX_WAITS], uint32_t *count, uint64_t id)
{
    for (uint32_t i = 0; i < *count && *count < MAX_WAITS; i++)
        if (waits[i] == id)
            return;
    if (id && *count < MAX_WAITS)
        waits[(*count)++] = id;
}

static void add_awaited(const struct command *command, uint64_t waits[MAX_WAITS], uint32_t *count)
{
    for (const struct edge *edge = command->awaited; edge; edge = edge->next)
        if (edge->event)
            add_wait(waits, count, edge->event->trace_id);
}

static uint64_t amount_of(const struct command *command)
{
    if (command->kind == COMMAND_KERNEL)
        return launch_items(&command->launch.geometry);
    const struct box *box = &command->transfer.box;
    return command->kind == COMMAND_COPY || command->kind == COMMAND_FILL ? box->row_bytes * box->rows * box->slices
                                                                          : 0;
}

static enum activity_kind kind_of(const struct command *command)
{
    if (command->kind == COMMAND_KERNEL)
        return ACTIVITY_KERNEL;
    bool moves_bytes = command->kind == COMMAND_COPY || command->kind == COMMAND_FILL ||
                       (command->kind == COMMAND_NOTHING && command->access_count);
    return moves_bytes ? ACTIVITY_TRANSFER : ACTIVITY_OTHER;
}

void trace_command(struct command *command, struct waits waits)
{
    cl_command_queue queue = command->event.queue;
    struct trace_begin begin = {.queued = clock_nanoseconds(),
                                .amount = amount_of(command),
                                .kind = kind_of(command),
                                .type = command->event.type,
                                .range_count = (uint32_t)min_u64(command->access_count, MAX_RANGES)};
    uint64_t ids[MAX_WAITS];
    if (queue_is_in_order(queue))
        add_wait(ids, &begin.wait_count, queue->last_traced);
    for (cl_uint i = 0; i < waits.count; i++)
        add_wait(ids, &begin.wait_count, waits.events[i]->trace_id);
    add_awaited(command, ids, &begin.wait_count);
    const char *name = command->kind == COMMAND_KERNEL ? command->launch.kernel->info->name : "";
    cl_device_id device = command->device ? command->device : queue->device;
    queue->last_traced = command->event.trace_id = write_begin(&begin, device, command->accesses, ids, name);
    command->event.profiled = true;
}

static void label_domain(cl_context context, const struct domain *domain, char label[DEVICE_LABEL_BYTES])
{
    (void)snprintf(label, DEVICE_LABEL_BYTES, "host");
    for (cl_uint i = context->worker_count; domain && i-- > 0;)
        if (context->workers[i]->domain == domain)
            device_label(device_root(context->workers[i]), label);
}

void trace_migration(struct command *move)
{
    char source[DEVICE_LABEL_BYTES], target[DEVICE_LABEL_BYTES], name[160];
    label_domain(move->event.context, move->transfer.from.domain, source);
    label_domain(move->event.context, move->transfer.to.domain, target);
    (void)snprintf(name, sizeof name, "%s to %s", source, target);
    struct trace_begin begin = {
        .queued = clock_nanoseconds(), .amount = amount_of(move), .kind = ACTIVITY_MIGRATION, .type = move->event.type};
    uint64_t ids[MAX_WAITS];
    add_awaited(move, ids, &begin.wait_count);
    move->event.trace_id = write_begin(&begin, move->device, NULL, ids, name);
    move->event.profiled = true;
}

void trace_wait(const struct command *command, const struct command *awaited)
{
    struct trace_wait wait = {command->event.trace_id, awaited->event.trace_id};
    pthread_mutex_lock(&lock);
    write_record(TRACE_WAIT, &wait, sizeof wait);
    pthread_mutex_unlock(&lock);
}

void trace_finish(const struct command *command, cl_int status)
{
    const uint64_t *times = command->event.times;
    write_end((struct trace_end){command->event.trace_id, times[TIME_STARTED], times[TIME_ENDED], .status = status},
              command->device);
}

void trace_build(enum build_step step, cl_device_id device, const char *subject, uint64_t started, bool succeeded)
{
    uint64_t ended = clock_nanoseconds();
    struct trace_begin begin = {.queued = started, .kind = ACTIVITY_BUILD, .type = step};
    uint64_t id = write_begin(&begin, device, NULL, NULL, subject);
    write_end((struct trace_end){id, started, ended, .status = succeeded ? CL_COMPLETE : CL_BUILD_PROGRAM_FAILURE},
              NULL);
}

void trace_program(cl_device_id device, const struct executable *result, uint64_t started)
{
    struct bytes names = {0};
    const struct program_info *info = result ? executable_info(result) : NULL;
    for (size_t i = 0; info && i < info->kernel_count && names.size < MAX_NAME_BYTES; i++)
        bytes_printf(&names, "%s%s", i ? ", " : "", info->kernels[i].name);
    trace_build(BUILD_PROGRAM, device, names.data ? names.data : "", started, result);
    bytes_free(&names);
}
