/* See compile_request.h. */
#include "formats/compile_request.h"

#include "util/settings.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { DEFAULT_SOURCE_MIB = 64 };

uint64_t source_size_limit(void)
{
    return setting_number(SETTING_SOURCE_MIB, DEFAULT_SOURCE_MIB) << 20;
}

void source_size_explain(struct bytes *text, const char *subject)
{
    bytes_printf(text, "%s the size limit of %u MiB, which WEFT_SOURCE_MIB sets", subject,
                 (unsigned)(source_size_limit() >> 20));
}

/* Both ends are on one machine, so this is in its byte order. */
struct message_header {
    uint64_t type, size;
};

bool message_send(int socket, enum message_type type, struct span body)
{
    struct message_header header = {type, body.size};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body.data, body.size}};
    while (parts[0].iov_len || parts[1].iov_len) {
        ssize_t count = sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        for (int i = 0; i < 2 && count > 0; i++) {
            size_t sent = (size_t)count < parts[i].iov_len ? (size_t)count : parts[i].iov_len;
            parts[i] = (struct iovec){(char *)parts[i].iov_base + sent, parts[i].iov_len - sent};
            count -= (ssize_t)sent;
        }
    }
    return true;
}

static bool receive_all(int socket, char *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(socket, data + done, size - done, MSG_WAITALL);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

bool message_receive(int socket, enum message_type *type, struct bytes *body)
{
    struct message_header header;
    if (!receive_all(socket, (char *)&header, sizeof header))
        return false;
    *type = (enum message_type)header.type;
    body->size = 0;
    char *data = bytes_extend(body, header.size);
    return data && receive_all(socket, data, header.size);
}

void build_request_write(struct bytes *out, const struct build_request *request)
{
    bytes_append_u32(out, request->kind);
    bytes_append_u32(out, request->links);
    bytes_append_string(out, request->options);
    bytes_append_u32(out, request->target.version);
    bytes_append_u64(out, request->target.max_variable_bytes);
    bytes_append_string(out, request->target.extensions);
    bytes_append_string(out, request->target.features);
    bytes_append_block(out, request->inputs.data, request->inputs.size);
}

bool build_request_read(struct span data, struct build_request *request)
{
    struct reader reader = {.rest = data};
    request->kind = read_u32(&reader);
    request->links = read_u32(&reader);
    request->options = read_string(&reader);
    request->target.version = read_u32(&reader);
    request->target.max_variable_bytes = read_u64(&reader);
    request->target.extensions = read_string(&reader);
    request->target.features = read_string(&reader);
    request->inputs = read_block(&reader);
    return !reader.failed;
}

void build_input_write(struct bytes *out, const char *name, struct span contents)
{
    bytes_append_string(out, name);
    bytes_append_block(out, contents.data, contents.size);
}

bool build_input_read(struct reader *reader, struct build_input *input)
{
    input->name = read_string(reader);
    input->contents = read_block(reader);
    return !reader->failed;
}

void code_request_write(struct bytes *out, const struct code_request *request)
{
    bytes_append_block(out, request->ir.data, request->ir.size);
    bytes_append_block(out, request->variant.data, request->variant.size);
    kernel_info_write(out, &request->kernel);
}

bool code_request_read(struct span data, struct code_request *request)
{
    struct reader reader = {.rest = data};
    request->ir = read_block(&reader);
    request->variant = read_block(&reader);
    return kernel_info_read(&reader, &request->kernel);
}

void compile_reply_write(struct bytes *out, const struct compile_reply *reply)
{
    bytes_append_u32(out, reply->status);
    bytes_append_u32(out, reply->repeatable);
    bytes_append_hash(out, reply->compiler);
    bytes_append_block(out, reply->log.data, reply->log.size);
    bytes_append_block(out, reply->result.data, reply->result.size);
}

bool compile_reply_read(struct span data, struct compile_reply *reply)
{
    struct reader reader = {.rest = data};
    reply->status = read_u32(&reader);
    reply->repeatable = read_u32(&reader);
    reply->compiler = read_hash(&reader);
    reply->log = read_block(&reader);
    reply->result = read_block(&reader);
    return !reader.failed;
}

bool compiler_build_of_file(const char *path, struct hash *build)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    char page[4096];
    ssize_t size = pread(file, page, sizeof page, 0);
    close(file);

    /* The end of the note's header, and its name. */
    const struct {
        uint32_t type;
        char name[4];
    } mark = {NT_GNU_BUILD_ID, ELF_NOTE_GNU};
    const char *note = size > 0 ? memmem(page, (size_t)size, &mark, sizeof mark) : NULL;
    if (!note || note + sizeof mark + sizeof build->bytes > page + size)
        return false;
    memcpy(build->bytes, note + sizeof mark, sizeof build->bytes);
    return true;
}
