/* The messages between a remote device and its worker. docs/protocol.md says what each one means.
 *
 * A message is its type, then its fields, each an unsigned LEB128 number, and then data to its end. */
#pragma once

#include "util/bytes.h"

enum {
    WIRE_VERSION = 1,
    WIRE_MAX_DEVICES = 256,
    WIRE_MAX_OBJECTS = 1 << 24,
    WIRE_MAX_PEERS = 512,
    /* Stream number `device * WIRE_DEVICE_STREAMS + slot` is an in-order queue. The upper half of the slots profile. */
    WIRE_DEVICE_STREAMS = 16,
    WIRE_HEAD_BYTES = 256, /* the most that a type and its fields take */
};

enum { WIRE_TIMED = 1, WIRE_PRINTS = 2 };

/* What every command begins with. Its position is the number of commands that its stream has had, itself included. */
struct wire_step {
    uint64_t stream, flags;
};

/* In a buffer, `origin[0]` is an offset. An image has an origin in texels, and no pitches. */
struct wire_place {
    uint64_t object, origin[3], row_pitch, slice_pitch;
};

/* A box of a memory object, which travels tightly packed: as the message's data, or as bulk data under a tag that is
 * not 0. The region counts texels in an image, else bytes. */
struct wire_transfer {
    struct wire_place place;
    uint64_t region[3], size, tag;
};

/* X(TYPE, name, fields). The order gives the types their numbers. */
// clang-format off
#define WIRE_TO_WORKER(X) \
    X(HELLO, hello, uint64_t request, version;) \
    X(ASK_TIME, ask_time, uint64_t asked;) \
    X(CREATE_BUFFER, create_buffer, uint64_t object, device, size;) \
    X(CREATE_PART, create_part, uint64_t object, parent, origin, size;) \
    X(CREATE_IMAGE, create_image, uint64_t object, device, parent, type, channel_order, channel_type, size[3], row_pitch;) \
    X(RELEASE, release, uint64_t object;) \
    X(BUILD, build, uint64_t request, object, device, input_count;) \
    X(FILE, file, uint64_t question, is_found;) \
    X(ASK_BINARY, ask_binary, uint64_t request, program;) \
    X(ASK_SUB_GROUPS, ask_sub_groups, uint64_t request, program, kernel, name, input_count, answer_count, input[3];) \
    X(WAIT, wait, uint64_t stream, position;) \
    X(MARK, mark, struct wire_step step;) \
    X(LAUNCH, launch, struct wire_step step; uint64_t program, kernel, dimensions, offset[3], global[3], local[3];) \
    X(COPY, copy, struct wire_step step; struct wire_place to, from; uint64_t region[3];) \
    X(FILL, fill, struct wire_step step; struct wire_place to; uint64_t region[3];) \
    X(WRITE, write, struct wire_step step; struct wire_transfer transfer; uint64_t peer;) \
    X(READ, read, struct wire_step step; struct wire_transfer transfer;) \
    X(SEND, send, struct wire_transfer transfer; uint64_t peer;) \
    X(ACCEPT_PEER, accept_peer, uint64_t peer;) \
    X(JOIN_PEER, join_peer, uint64_t peer;) \
    X(DROP_PEER, drop_peer, uint64_t peer;)

/* An `error` is an OpenCL error code without its sign, or 0. */
#define WIRE_TO_CLIENT(X) \
    X(REPLY, reply, uint64_t request, error;) \
    X(TIME, time, uint64_t asked, now;) \
    X(ASK_FILE, ask_file, uint64_t question, request;) \
    X(PRINT, print, uint64_t stream;) \
    X(DONE, done, uint64_t stream, position, error, queued, started, ended, now;) \
    X(MISSED, missed, uint64_t stream, position;) \
    X(PEER_AWAITED, peer_awaited, uint64_t peer;) \
    X(PEER_LOST, peer_lost, uint64_t peer;)

#define WIRE_MESSAGES(X) WIRE_TO_WORKER(X) WIRE_TO_CLIENT(X)

enum wire_type {
#define X(TYPE, ...) WIRE_##TYPE,
    WIRE_MESSAGES(X)
#undef X
    WIRE_TYPE_COUNT
};

#define X(TYPE, name, ...) struct wire_##name { __VA_ARGS__ };
WIRE_MESSAGES(X)
#undef X

struct wire_message {
    enum wire_type type;
    union {
#define X(TYPE, name, ...) struct wire_##name name;
        WIRE_MESSAGES(X)
#undef X
    };
    struct span data;
};
// clang-format on

/* Writes all but the data, and returns that part of `head`. */
struct span wire_write_head(const struct wire_message *message, char head[WIRE_HEAD_BYTES]);
/* The message's data points into `input`. */
bool wire_read(struct span input, struct wire_message *message);
const char *wire_type_name(enum wire_type type);

/* The data of a LAUNCH is its arguments. Each is a kind and a number, which for a value is the size of the bytes that
 * follow. */
enum wire_argument_kind {
    WIRE_ARGUMENT_VALUE,
    WIRE_ARGUMENT_NULL,    /* the size of local memory, or of a null buffer's handle */
    WIRE_ARGUMENT_MEMORY,  /* an object */
    WIRE_ARGUMENT_SAMPLER, /* the three arguments of clCreateSampler, in 16 bits each from the lowest */
};

void bytes_append_number(struct bytes *bytes, uint64_t number);
uint64_t read_number(struct reader *reader);
