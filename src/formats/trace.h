/* What the library tells `weft profile` and `weft place` about a running program.
 *
 * Each process maps a file of its own in the folder WEFT_TRACE, and writes records into the ring there, so they
 * outlast any end of the process. It holds a lock on that file for as long as it can write. The tool takes records
 * out as the program runs. Both are of one release on one machine: nothing here is stored. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#define TRACE_FILE_PREFIX "ring-"
#define TRACE_MAGIC UINT64_C(0x3145434152544657) /* "WFTRACE1" */

enum { TRACE_RING_BYTES = 2 << 20, TRACE_MAX_RECORD_BYTES = 1 << 18, TRACE_MAX_DEVICES = 512 };
enum { TRACE_NO_DEVICE = TRACE_MAX_DEVICES };

struct trace_ring {
    _Atomic uint64_t magic; /* set once the next two are */
    uint32_t process;
    char program[64];
    /* Counts of bytes that never wrap. Only whole records are published. */
    _Alignas(64) _Atomic uint64_t written;
    _Atomic uint64_t dropped_records;
    _Alignas(64) _Atomic uint64_t taken;
    atomic_bool is_abandoned; /* nobody will take any more */
    _Alignas(64) char bytes[TRACE_RING_BYTES];
};

enum trace_record_type { TRACE_DEVICE, TRACE_BEGIN, TRACE_WAIT, TRACE_END };

/* Comes before each record. */
struct trace_frame {
    uint32_t type, bytes;
};

/* Comes before the first record that uses its number. */
struct trace_device {
    uint32_t number;
    char label[128], name[128];
};

enum activity_kind {
    ACTIVITY_KERNEL,
    ACTIVITY_TRANSFER,  /* a read, write, copy, fill, map or migration that the program asked for */
    ACTIVITY_MIGRATION, /* a transfer that Weft added */
    ACTIVITY_BUILD,     /* of a program, or of a kernel's machine code */
    ACTIVITY_OTHER,     /* markers, barriers, host functions */
    ACTIVITY_KINDS
};

enum build_step { BUILD_PROGRAM, BUILD_CODE, BUILD_CODE_IN_BACKGROUND, BUILD_STEPS };

enum { RANGE_READ = 1, RANGE_WRITTEN = 2, RANGE_OF_HOST_DATA = 4 /* the buffer was created with contents */ };

struct trace_range {
    uint64_t buffer; /* the root object's number in the process, never reused */
    uint64_t offset, size;
    uint64_t flags;
};

/* Followed by its ranges, the ids that it waits for (64 bits each), and a name that ends with a NUL. */
struct trace_begin {
    uint64_t id;     /* unique in the process, and not 0 */
    uint64_t queued; /* all times are clock_nanoseconds */
    uint64_t amount; /* a kernel's work-items, or the bytes that a transfer moves */
    uint32_t kind;
    uint32_t type; /* a cl_command_type, or a build_step */
    uint32_t device;
    uint32_t range_count, wait_count;
};

struct trace_wait {
    uint64_t id, awaited;
};

struct trace_end {
    uint64_t id, started, ended;
    int32_t status;
    uint32_t device; /* that ran it after all, or TRACE_NO_DEVICE */
};

static inline size_t trace_bytes_before_wrap(uint64_t position, size_t size)
{
    size_t room = TRACE_RING_BYTES - position % TRACE_RING_BYTES;
    return size < room ? size : room;
}

static inline void trace_ring_put(struct trace_ring *ring, uint64_t position, const void *data, size_t size)
{
    size_t first = trace_bytes_before_wrap(position, size);
    memcpy(ring->bytes + position % TRACE_RING_BYTES, data, first);
    memcpy(ring->bytes, (const char *)data + first, size - first);
}

static inline void trace_ring_get(const struct trace_ring *ring, uint64_t position, void *data, size_t size)
{
    size_t first = trace_bytes_before_wrap(position, size);
    memcpy(data, ring->bytes + position % TRACE_RING_BYTES, first);
    memcpy((char *)data + first, ring->bytes, size - first);
}
