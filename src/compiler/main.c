/* weft-compile: answers the library's requests, one at a time, until it has been idle for a while. */
#include "compiler/front/build.h"
#include "compiler/guard.h"
#include "compiler/shared_object.h"
#include "compiler/shim/module.h"
#include "compiler/targets/cpu.h"
#include "compiler/targets/ptx.h"

#include <fcntl.h>
#include <llvm-c/Core.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    IDLE_MILLISECONDS = 15000,
    RETIRE_BYTES = 512 << 20, /* a process that grew this large gives its memory back by ending */
};

static struct hash own_build;

static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *argument)
{
    struct outcome *outcome = argument;
    if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError)
        return;
    char *text = LLVMGetDiagInfoDescription(diagnostic);
    bytes_printf(&outcome->log, "error: %s\n", text);
    LLVMDisposeMessage(text);
    outcome->status = COMPILE_FAILED;
}

static bool generate_for_cpu(LLVMModuleRef module, const struct kernel_info *kernel,
                             const struct kernel_variant *variant, struct outcome *outcome)
{
    struct bytes object = {0};
    bool done = cpu_compile_kernel(module, kernel, variant, &object, &outcome->log) &&
                outcome->status == COMPILE_SUCCEEDED &&
                shared_object_link(guard_bytes(&object), &outcome->result, &outcome->log);
    bytes_free(&object);
    return done;
}

static bool generate_code(LLVMContextRef context, const struct code_request *request, struct outcome *outcome)
{
    union {
        struct kernel_variant cpu;
        struct ptx_variant ptx;
    } variant = {0};
    memcpy(&variant, request->variant.data, min_u64(request->variant.size, sizeof variant));
    bool is_ptx = variant.ptx.tag == PTX_VARIANT_TAG;
    if (request->variant.size != (is_ptx ? sizeof variant.ptx : sizeof variant.cpu))
        guard_fail("the library and the compiler are of different releases");

    LLVMModuleRef module = module_read(context, request->ir, request->kernel.name, &outcome->log);
    if (!module)
        return false;
    return is_ptx ? ptx_compile_kernel(module, &request->kernel, &variant.ptx, &outcome->result, &outcome->log)
                  : generate_for_cpu(module, &request->kernel, &variant.cpu, outcome);
}

static bool carry_out(LLVMContextRef context, enum message_type type, struct span body, struct outcome *outcome)
{
    struct build_request build;
    if (type == MESSAGE_BUILD && build_request_read(body, &build))
        return build_program(context, &build, outcome);

    struct code_request code;
    if (type != MESSAGE_GENERATE || !code_request_read(body, &code))
        guard_fail("the library and the compiler are of different releases");
    bool done = generate_code(context, &code, outcome);
    free(code.kernel.arguments);
    return done;
}

static void answer(enum message_type type, struct span body)
{
    /* The context owns every module made in it, so nothing outlives the request. */
    LLVMContextRef context = LLVMContextCreate();
    struct outcome outcome = {.status = COMPILE_SUCCEEDED};
    LLVMContextSetDiagnosticHandler(context, on_diagnostic, &outcome);
    guard_set_busy(true);
    if (!carry_out(context, type, body, &outcome) && outcome.status == COMPILE_SUCCEEDED)
        outcome.status = COMPILE_FAILED;
    guard_set_busy(false);

    struct bytes reply = {0};
    compile_reply_write(&reply, &(struct compile_reply){.status = outcome.status,
                                                        .repeatable = !outcome.read_clock,
                                                        .compiler = own_build,
                                                        .log = guard_bytes(&outcome.log),
                                                        .result = guard_bytes(&outcome.result)});
    guard_send(MESSAGE_REPLY, guard_bytes(&reply));
    bytes_free(&reply);
    bytes_free(&outcome.log);
    bytes_free(&outcome.result);
    LLVMContextDispose(context);
}

static void serve(void)
{
    struct pollfd library = {.fd = LIBRARY_SOCKET, .events = POLLIN};
    struct bytes body = {0};
    enum message_type type;
    while (poll(&library, 1, IDLE_MILLISECONDS) > 0 && message_receive(LIBRARY_SOCKET, &type, &body)) {
        answer(type, bytes_span(&body));
        if (guard_peak_memory() > RETIRE_BYTES)
            break;
    }
    bytes_free(&body);
}

int main(void)
{
    struct stat input;
    if (fstat(LIBRARY_SOCKET, &input) != 0 || !S_ISSOCK(input.st_mode)) {
        fputs("weft-compile " WEFT_VERSION " is Weft's compiler. The library starts it when it is needed.\n", stderr);
        return 2;
    }
    /* The application's files must close when the application closes them. */
    closefrom(STDERR_FILENO + 1);
    /* No other file may get the number of a standard stream that the application had closed. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_WRONLY) != stream)
            return EXIT_FAILURE;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});

    /* Page faults and system calls are most of a small build, so one heap grows in large steps and keeps its pages. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);

    compiler_build_of_file("/proc/self/exe", &own_build);
    guard_run(serve);
}
