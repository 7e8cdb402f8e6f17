/* See compiler.h. */
#include "core/compiler.h"

#include "core/cache.h"
#include "core/compiler_process.h"
#include "core/includes.h"
#include "util/file.h"
#include "util/log.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { MAX_BACKLOG = 4 };

struct identity {
    bool is_known; /* false after a lack of descriptors, or the like */
    bool is_present;
    struct hash build;
};

/* Under this key the cache notes which build filled it last, so that it stays usable without a compiler. */
static struct hash latest_build_key(void)
{
    return hash_span(string_span("the latest compiler of " WEFT_VERSION));
}

static struct identity look_at_compiler(void)
{
    struct identity compiler = {0};
    errno = ENOENT;
    compiler.is_present = compiler_build_of_file(compiler_path(), &compiler.build);
    compiler.is_known = compiler.is_present || file_is_out_of_reach(errno);
    struct bytes latest = {0};
    if (compiler.is_known && !compiler.is_present && cache_load(latest_build_key(), &latest))
        compiler.build = read_hash(&(struct reader){.rest = bytes_span(&latest)});
    bytes_free(&latest);
    return compiler;
}

/* Once known, it stays the same. It takes no lock, which a fork could leave taken. */
static struct identity identify_compiler(void)
{
    static struct identity kept;
    static atomic_bool is_claimed, is_kept;
    if (is_kept)
        return kept;
    struct identity compiler = look_at_compiler();
    if (compiler.is_known && !atomic_exchange(&is_claimed, true)) {
        kept = compiler;
        is_kept = true;
    }
    return compiler;
}

static void note_latest_build(struct hash build)
{
    struct span own = {(const char *)build.bytes, sizeof build.bytes};
    struct bytes latest = {0};
    if (!cache_load(latest_build_key(), &latest) || !span_equal(bytes_span(&latest), own))
        cache_store(latest_build_key(), own);
    bytes_free(&latest);
}

bool compiler_is_present(void)
{
    struct identity compiler = identify_compiler();
    return compiler.is_present || !compiler.is_known;
}

bool compiler_accepts(const struct machine_code *code)
{
    struct identity compiler = identify_compiler();
    return strcmp(code->release, WEFT_VERSION) == 0 && compiler.is_known &&
           (!compiler.is_present || hash_equal(code->compiler, compiler.build));
}

bool compiler_has_backlog(void)
{
    return compiler_process_background_waiters() >= MAX_BACKLOG;
}

static struct hash make_key(enum message_type type, struct hash subject, struct hash details)
{
    const struct hash parts[] = {{{(uint8_t)type}}, identify_compiler().build, subject, details};
    return hash_span((struct span){(const char *)parts, sizeof parts});
}

/* A compiler that was installed while this process ran makes results that do not belong under the old one's keys. */
static void store(struct hash key, const struct compile_reply *reply, const struct bytes *entry)
{
    if (!reply->repeatable || entry->failed || !hash_equal(reply->compiler, identify_compiler().build))
        return;
    cache_store(key, bytes_span(entry));
    note_latest_build(reply->compiler);
}

/* One request and what comes of it. */
struct exchange {
    enum message_type type;
    struct bytes request, answer;
    struct bytes includes;      /* see includes.h */
    struct compile_reply reply; /* points into `answer` */
    int error;                  /* why this side broke off, or 0 */
};

static void exchange_free(struct exchange *exchange)
{
    bytes_free(&exchange->request);
    bytes_free(&exchange->answer);
    bytes_free(&exchange->includes);
}

static bool send_file(int socket, struct exchange *exchange, struct bytes *log)
{
    struct bytes file = {0};
    bool found = includes_read(exchange->answer.data, &file, &exchange->includes);
    int error = errno;
    if (file.failed)
        bytes_printf(log, "error: cannot read %s: %m\n", exchange->answer.data);
    errno = error;
    bool sent = !file.failed && (found ? message_send(socket, MESSAGE_FILE, bytes_span(&file))
                                       : message_send(socket, MESSAGE_NO_FILE, (struct span){0}));
    bytes_free(&file);
    return sent;
}

static bool serve_until_answered(int socket, struct exchange *exchange, enum message_type *last, struct bytes *log)
{
    for (errno = 0; message_receive(socket, last, &exchange->answer); errno = 0) {
        if (*last != MESSAGE_OPEN)
            return true;
        if (!send_file(socket, exchange, log))
            break;
    }
    return false;
}

/* False if the connection broke, or this side had to break it off. */
static bool converse(int socket, struct exchange *exchange, enum message_type *last, struct bytes *log)
{
    exchange->includes.size = 0;
    if (message_send(socket, exchange->type, bytes_span(&exchange->request)) &&
        serve_until_answered(socket, exchange, last, log))
        return true;
    exchange->error = errno == EPIPE || errno == ECONNRESET || errno == EINTR ? 0 : errno;
    return false;
}

static cl_int ask_process(struct compiler_process *process, struct exchange *exchange, struct bytes *log)
{
    enum message_type last;
    /* One that was idle may have ended in the meantime, which says nothing about this request. */
    bool answered = compiler_process_is_connected(process) && converse(process->socket, exchange, &last, log);
    if (!answered && !exchange->error) {
        if (process->id)
            compiler_process_stop(process);
        log_message(LOG_DEBUG, "starting %s", compiler_path());
        int error = compiler_process_start(process);
        if (error) {
            errno = error;
            bytes_printf(log, "error: cannot start the compiler, %s: %m\n", compiler_path());
            return error == ENOENT || error == EACCES ? CL_COMPILER_NOT_AVAILABLE : CL_OUT_OF_RESOURCES;
        }
        answered = converse(process->socket, exchange, &last, log);
    }
    if (answered && last == MESSAGE_REPLY && compile_reply_read(bytes_span(&exchange->answer), &exchange->reply))
        return CL_SUCCESS;

    int status = compiler_process_stop(process);
    if (exchange->answer.failed || exchange->error)
        return exchange->answer.failed || exchange->error == ENOMEM ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
    if (answered && last == MESSAGE_FATAL)
        bytes_printf(log, "error: %s\n", exchange->answer.data);
    else if (WIFSIGNALED(status))
        bytes_printf(log, "error: the compiler was ended by signal %d\n", WTERMSIG(status));
    else
        bytes_printf(log, "error: the compiler ended without an answer\n");
    return CL_BUILD_PROGRAM_FAILURE;
}

static cl_int ask(struct exchange *exchange, bool background, struct bytes *log)
{
    if (exchange->request.failed)
        return CL_OUT_OF_HOST_MEMORY;
    struct compiler_process *process = compiler_process_take(background);
    cl_int code = ask_process(process, exchange, log);
    compiler_process_return(process);
    TRY(code);
    bytes_append(log, exchange->reply.log.data, exchange->reply.log.size);
    return exchange->reply.status == COMPILE_SUCCEEDED     ? CL_SUCCESS
           : exchange->reply.status == COMPILE_BAD_OPTIONS ? CL_INVALID_BUILD_OPTIONS
                                                           : CL_BUILD_PROGRAM_FAILURE;
}

static bool load_build(struct hash key, struct bytes *binary, struct bytes *log)
{
    struct bytes entry = {0};
    if (!cache_load(key, &entry))
        return false;
    struct reader reader = {.rest = bytes_span(&entry)};
    struct span includes = read_block(&reader), messages = read_block(&reader), result = read_block(&reader);
    bool current = !reader.failed && includes_unchanged(includes);
    if (current) {
        bytes_append(log, messages.data, messages.size);
        bytes_append(binary, result.data, result.size);
    }
    bytes_free(&entry);
    return current;
}

static void store_build(struct hash key, const struct exchange *exchange)
{
    struct bytes entry = {.failed = exchange->includes.failed};
    bytes_append_block(&entry, exchange->includes.data, exchange->includes.size);
    bytes_append_block(&entry, exchange->reply.log.data, exchange->reply.log.size);
    bytes_append_block(&entry, exchange->reply.result.data, exchange->reply.result.size);
    store(key, &exchange->reply, &entry);
    bytes_free(&entry);
}

cl_int compiler_build(const struct build_request *request, struct bytes *binary, struct bytes *log)
{
    if (request->kind != INPUT_IR && request->inputs.size + strlen(request->options) > source_size_limit()) {
        source_size_explain(log, "error: the program and its options pass");
        bytes_printf(log, "\n");
        return CL_BUILD_PROGRAM_FAILURE;
    }
    struct exchange exchange = {.type = MESSAGE_BUILD};
    build_request_write(&exchange.request, request);
    struct hash key = make_key(MESSAGE_BUILD, hash_span(bytes_span(&exchange.request)), (struct hash){0});
    cl_int code = CL_SUCCESS;
    if (!exchange.request.failed && load_build(key, binary, log)) {
        log_message(LOG_DEBUG, "found a build in the cache");
    } else if ((code = ask(&exchange, false, log)) == CL_SUCCESS) {
        bytes_append(binary, exchange.reply.result.data, exchange.reply.result.size);
        store_build(key, &exchange);
    }
    exchange_free(&exchange);
    return binary->failed ? CL_OUT_OF_HOST_MEMORY : code;
}

bool compiler_generate(const struct code_request *request, struct hash ir_hash, enum code_urgency urgency,
                       struct bytes *record, struct bytes *log)
{
    struct bytes details = {0};
    bytes_append_block(&details, request->variant.data, request->variant.size);
    kernel_info_write(&details, &request->kernel);
    struct hash key = make_key(MESSAGE_GENERATE, ir_hash, hash_span(bytes_span(&details)));
    bool keyed = !details.failed;
    bytes_free(&details);
    if (keyed && cache_load(key, record))
        return true;
    if (!keyed || urgency == CODE_IF_READY)
        return false;

    struct exchange exchange = {.type = MESSAGE_GENERATE};
    code_request_write(&exchange.request, request);
    bool made = ask(&exchange, urgency == CODE_BACKGROUND, log) == CL_SUCCESS;
    if (made) {
        machine_code_write(record, &(struct machine_code){WEFT_VERSION, exchange.reply.compiler, request->kernel.name,
                                                          request->variant, exchange.reply.result});
        store(key, &exchange.reply, record);
    }
    exchange_free(&exchange);
    return made && !record->failed;
}
