/* Fuzzes what the library and weft-compile read from each other. The first byte says what the rest is: a request for a
 * build, one for code, all that compilers answer to an application, or the start of the compiler's file. */
#include "program.h"

#include <elf.h>

enum { BUILD_REQUEST, CODE_REQUEST, ANSWERS, COMPILER_FILE, CHOICES };

static void read_build_request(struct span body)
{
    struct build_request request, again;
    struct build_input part;
    if (!build_request_read(body, &request))
        return;
    for (struct reader reader = {.rest = request.inputs}; build_input_read(&reader, &part);)
        require(strlen(part.name) + part.contents.size < body.size && !part.contents.data[part.contents.size]);
    struct bytes written = {0};
    build_request_write(&written, &request);
    require(build_request_read(bytes_span(&written), &again) && span_equal(request.inputs, again.inputs) &&
            strcmp(request.options, again.options) == 0);
    bytes_free(&written);
}

static void read_code_request(struct span body)
{
    struct code_request request = {0};
    struct bytes written = {0};
    if (code_request_read(body, &request))
        code_request_write(&written, &request);
    require(written.size <= body.size);
    free(request.kernel.arguments);
    bytes_free(&written);
}

static void read_compiler_file(struct span contents)
{
    char path[64];
    int file = file_in_memory(contents);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct hash build;
    if (compiler_build_of_file(path, &build))
        require(memmem(contents.data, contents.size, build.bytes, sizeof build.bytes));
    close(file);
}

static void append_message(struct bytes *script, enum message_type type, struct span body)
{
    bytes_append(script, (uint8_t[]){type, (uint8_t)body.size, (uint8_t)(body.size >> 8)}, 3);
    bytes_append(script, body.data, body.size);
}

static void append_reply(struct bytes *script, struct span result)
{
    struct bytes reply = {0};
    compile_reply_write(&reply, &(struct compile_reply){.repeatable = true, .log = {"note", 4}, .result = result});
    append_message(script, MESSAGE_REPLY, bytes_span(&reply));
    bytes_free(&reply);
}

static void save_answers(void)
{
    struct bytes script = {0}, binary = {0};
    write_sample_binary(&binary, false);
    checksum_append(&binary);
    append_message(&script, MESSAGE_OPEN, string_span("present.h"));
    append_message(&script, MESSAGE_OPEN, string_span("absent"));
    append_reply(&script, bytes_span(&binary));
    append_message(&script, MESSAGE_FATAL, string_span("the end"));
    append_reply(&script, string_span("code"));
    compiler_script = (struct reader){.rest = bytes_span(&script)};
    require(use_source() == 1);
    save_written_seed(ANSWERS, &script);
    bytes_free(&binary);
}

static void set_up(void)
{
    setenv("WEFT_CACHE_MIB", "0", 1);
    open_application();
    save_answers();
    struct bytes seed = {0}, parts = {0};
    build_input_write(&parts, "", string_span("source"));
    build_input_write(&parts, "header.h", string_span("header"));
    build_request_write(&seed,
                        &(struct build_request){INPUT_SOURCE, true, "-w", {300, 8, "a ", "b "}, bytes_span(&parts)});
    save_written_seed(BUILD_REQUEST, &seed);
    bytes_free(&parts);
    struct argument_info argument = {.size = 4, .name = "a", .type_name = "int"};
    code_request_write(&seed, &(struct code_request){{"BC", 2}, {"variant", 7}, {"k", "", &argument, 1, 4}});
    save_written_seed(CODE_REQUEST, &seed);
    bytes_append_u32(&seed, NT_GNU_BUILD_ID);
    bytes_printf(&seed, ELF_NOTE_GNU "%c0123456789abcdef", 0);
    save_written_seed(COMPILER_FILE, &seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    unsigned choice = next_byte() % CHOICES;
    struct span body = next_span(size);
    compiler_script = (struct reader){.rest = body};
    if (choice == BUILD_REQUEST)
        read_build_request(body);
    else if (choice == CODE_REQUEST)
        read_code_request(body);
    else if (choice == ANSWERS)
        use_source();
    else
        read_compiler_file(body);
    return 0;
}
