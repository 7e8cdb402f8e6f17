/* What the library and weft-compile say to each other, on a stream socket that is the compiler's standard input.
 *
 * The library sends one request and the compiler ends it with one reply. In between the compiler may ask for files. */
#pragma once

#include "formats/program_binary.h"

enum message_type {
    MESSAGE_BUILD,    /* a `build_request`; the reply holds a program binary */
    MESSAGE_GENERATE, /* a `code_request`; the reply holds machine code */
    MESSAGE_REPLY,    /* a `compile_reply` */
    MESSAGE_FATAL,    /* in place of a reply: why the compiler is about to end, as text */
    MESSAGE_OPEN,     /* a path */
    MESSAGE_FILE,     /* a hash that is the same under every path to that file, then its contents */
    MESSAGE_NO_FILE,  /* empty */
};

/* Neither raises SIGPIPE. Sending is safe in a signal handler. */
bool message_send(int socket, enum message_type type, struct span body);
/* Replaces the contents of `body`. */
bool message_receive(int socket, enum message_type *type, struct bytes *body);

enum input_kind {
    INPUT_SOURCE, /* OpenCL C, then its embedded headers */
    INPUT_SPIRV,  /* one module, in the machine's byte order */
    INPUT_IR,     /* the portable IR of the objects and libraries to link */
};

/* The device, as OpenCL C sees it. */
struct language_target {
    uint32_t version;                  /* as in __OPENCL_VERSION__ */
    uint64_t max_variable_bytes;       /* CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE */
    const char *extensions, *features; /* each name is followed by a space */
};

struct build_request {
    enum input_kind kind;
    bool links; /* false for clCompileProgram */
    const char *options;
    struct language_target target;
    struct span inputs; /* records from `build_input_write` */
};

struct build_input {
    const char *name;
    struct span contents;
};

struct code_request {
    struct span ir, variant;
    struct kernel_info kernel;
};

enum compile_status { COMPILE_SUCCEEDED, COMPILE_FAILED, COMPILE_BAD_OPTIONS };

struct compile_reply {
    enum compile_status status;
    bool repeatable;      /* false if the result depends on the time of day */
    struct hash compiler; /* its build */
    struct span log, result;
};

/* In bytes. The library checks a request and each file against it, and the compiler what they expand to. */
uint64_t source_size_limit(void);
/* Appends "SUBJECT the size limit of ...", with its value and its setting. */
void source_size_explain(struct bytes *text, const char *subject);

/* What is read points into the input. */

void build_request_write(struct bytes *out, const struct build_request *request);
bool build_request_read(struct span data, struct build_request *request);
void build_input_write(struct bytes *out, const char *name, struct span contents);
/* False after the last. */
bool build_input_read(struct reader *reader, struct build_input *input);

void code_request_write(struct bytes *out, const struct code_request *request);
/* The caller frees `request->kernel.arguments`, also after a failure. */
bool code_request_read(struct span data, struct code_request *request);

void compile_reply_write(struct bytes *out, const struct compile_reply *reply);
bool compile_reply_read(struct span data, struct compile_reply *reply);

/* Tells one build of weft-compile from all others, by the ID that the linker put at the start of the file. */
bool compiler_build_of_file(const char *path, struct hash *build);
